//! Descriptors of the language's types, and of other crates' numbers.

use core::marker::PhantomData;

use crate::derive::{AnyBytes, ZeroValid};
use crate::descriptor::{Described, DeviceLayout, Kind, Layout, Scalar};

/// A `cfg` is also passed on to the impls, since only there does rustdoc show it.
macro_rules! scalars {
    ($($(#[$attr:meta])* $ty:ty => $scalar:ident $cuda:literal,)*) => {$(
        $(#[$attr])*
        crate::__implement!($(#[$attr])* #[diagnostic::do_not_recommend]
            ours [] $ty, [], described [], zero [], any [],
            &Layout::new::<Self>(Kind::Scalar(Scalar::$scalar)).known_as($cuda));
    )*};
}

crate::__implement!(#[diagnostic::do_not_recommend]
    ours [] bool, [], described [], zero [], any never,
    &Layout::new::<Self>(Kind::Scalar(Scalar::Bool)).known_as("bool"));

scalars! {
    i8 => Signed "signed char",
    i16 => Signed "short",
    i32 => Signed "int",
    i64 => Signed "long long",
    i128 => Signed "__int128",
    isize => Signed "ptrdiff_t",
    u8 => Unsigned "unsigned char",
    u16 => Unsigned "unsigned short",
    u32 => Unsigned "unsigned int",
    u64 => Unsigned "unsigned long long",
    u128 => Unsigned "unsigned __int128",
    usize => Unsigned "size_t",
    f32 => Float "float",
    f64 => Float "double",
    #[cfg(feature = "half")] half::f16 => Float "__half",
    #[cfg(feature = "half")] half::bf16 => BFloat "__nv_bfloat16",
    #[cfg(feature = "f8")] float8::F8E4M3 => E4M3 "__nv_fp8_e4m3",
    #[cfg(feature = "f8")] float8::F8E5M2 => E5M2 "__nv_fp8_e5m2",
}

crate::__implement!(#[diagnostic::do_not_recommend]
    layout [<T, const N: usize>] [T; N], [T: DeviceLayout,], described [T: Described,],
    zero [T: ZeroValid], any [T: AnyBytes],
    &Layout::new::<Self>(Kind::Array(T::__LAYOUT, N)));

crate::__implement!(#[diagnostic::do_not_recommend]
    ours [<T: ?Sized>] PhantomData<T>, [], described [], zero [], any [],
    &Layout::new::<Self>(Kind::Struct(&[])));

crate::__implement!(#[diagnostic::do_not_recommend]
    ours [] (), [], described [], zero [], any [], &Layout::new::<Self>(Kind::Struct(&[])));

// Described as it is: a pair aligned as one `T`, where `float2` and `double2` are aligned as both.
#[cfg(feature = "num-complex")]
crate::__implement!(#[cfg(feature = "num-complex")] #[diagnostic::do_not_recommend]
    ours [<T>] num_complex::Complex<T>, [T: DeviceLayout,], described [T: Described,],
    zero [T: ZeroValid], any [T: AnyBytes],
&Layout::new::<Self>(Kind::Struct(&[
    crate::derive::field("re", core::mem::offset_of!(Self, re), T::__LAYOUT, false),
    crate::derive::field("im", core::mem::offset_of!(Self, im), T::__LAYOUT, false),
])));

/// cudarc has `CUtensorMap` only from CUDA 12 on, and a user's features choose that version. Where
/// it exists, the glob import hides the empty struct below. Elsewhere the impls go to that struct.
#[cfg(feature = "cudarc")]
mod tensor_map {
    use crate::descriptor::{Kind, Layout};

    #[allow(dead_code)]
    struct CUtensorMap;

    const _: () = {
        #[allow(unused_imports)]
        use cudarc::driver::sys::*;
        #[allow(dead_code)]
        type Map = CUtensorMap;
        crate::__implement!(#[diagnostic::do_not_recommend]
            ours [] Map, [], described [], zero [], any [],
            &Layout::new::<Self>(Kind::Opaque).known_as("CUtensorMap"));
    };
}
