//! CUDA's vector types in Rust, with their sizes and alignments.
//!
//! `[f32; 4]` is aligned to 4 and `float4` to 16, so a struct with one is not laid out as a struct
//! with the other. CUDA's `long` vectors are left out, since their width depends on the host; use
//! the `LongLong` ones.

use crate::derive::field;
use crate::descriptor::{DeviceLayout, Kind, Layout};

macro_rules! vector {
    ($(#[$attr:meta])* $name:ident $cuda:literal $align:literal $scalar:ty,
        $len:literal: $($lane:ident)+) => {
        $(#[$attr])*
        #[doc = concat!("CUDA's `", $cuda, "`, aligned to ", $align, ".")]
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[repr(C, align($align))]
        pub struct $name {
            $(#[doc = concat!("The lane `", stringify!($lane), "`.")] pub $lane: $scalar,)+
        }

        impl $name {
            /// A vector of these lanes.
            pub const fn new($($lane: $scalar),+) -> Self {
                Self { $($lane),+ }
            }
        }

        impl From<[$scalar; $len]> for $name {
            fn from([$($lane),+]: [$scalar; $len]) -> Self {
                Self { $($lane),+ }
            }
        }

        impl From<$name> for [$scalar; $len] {
            fn from(vector: $name) -> Self {
                [$(vector.$lane),+]
            }
        }

        const _: () = assert!(size_of::<$name>() == size_of::<[$scalar; $len]>());
        // SAFETY: every lane is a number, for which zero bytes are a valid value.
        unsafe impl bytemuck::Zeroable for $name {}
        // SAFETY: every lane is a number, and the assertion above rules out padding.
        unsafe impl bytemuck::Pod for $name {}

        crate::__implement!(#[diagnostic::do_not_recommend]
            [] $name, [], described [], zero [], any [], &Layout::new::<Self>(Kind::Struct(&[$(
            field(stringify!($lane), core::mem::offset_of!(Self, $lane), <$scalar>::LAYOUT, false)
        ),+])).known_as($cuda));
    };
}

macro_rules! vectors {
    ($($scalar:ty: $n1:ident $c1:tt $a1:tt, $n2:ident $c2:tt $a2:tt,
        $n3:ident $c3:tt, $n4:ident $c4:tt $a4:tt;)*) => {
        $(
            vector!($n1 $c1 $a1 $scalar, 1: x);
            vector!($n2 $c2 $a2 $scalar, 2: x y);
            vector!($n3 $c3 $a1 $scalar, 3: x y z);
            vector!($n4 $c4 $a4 $scalar, 4: x y z w);
        )*

        /// Every vector type that needs no feature.
        pub(crate) const ALL: &[&Layout] = &[$($n1::LAYOUT, $n2::LAYOUT, $n3::LAYOUT, $n4::LAYOUT,)*];
    };
}

vectors! {
    i8: Char1 "char1" 1, Char2 "char2" 2, Char3 "char3", Char4 "char4" 4;
    u8: UChar1 "uchar1" 1, UChar2 "uchar2" 2, UChar3 "uchar3", UChar4 "uchar4" 4;
    i16: Short1 "short1" 2, Short2 "short2" 4, Short3 "short3", Short4 "short4" 8;
    u16: UShort1 "ushort1" 2, UShort2 "ushort2" 4, UShort3 "ushort3", UShort4 "ushort4" 8;
    i32: Int1 "int1" 4, Int2 "int2" 8, Int3 "int3", Int4 "int4" 16;
    u32: UInt1 "uint1" 4, UInt2 "uint2" 8, UInt3 "uint3", UInt4 "uint4" 16;
    i64: LongLong1 "longlong1" 8, LongLong2 "longlong2" 16,
        LongLong3 "longlong3", LongLong4 "longlong4" 16;
    u64: ULongLong1 "ulonglong1" 8, ULongLong2 "ulonglong2" 16,
        ULongLong3 "ulonglong3", ULongLong4 "ulonglong4" 16;
    f32: Float1 "float1" 4, Float2 "float2" 8, Float3 "float3", Float4 "float4" 16;
    f64: Double1 "double1" 8, Double2 "double2" 16, Double3 "double3", Double4 "double4" 16;
}

// rustdoc shows the feature of an item, but not that of a call to a macro. So the `cfg` is passed in.
#[cfg(feature = "half")]
vector!(#[cfg(feature = "half")] Half2 "__half2" 4 half::f16, 2: x y);
#[cfg(feature = "half")]
vector!(#[cfg(feature = "half")] BFloat162 "__nv_bfloat162" 4 half::bf16, 2: x y);
