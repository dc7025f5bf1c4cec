//! What generated bindings have in place of CUDA's small floats, where the feature `half` or `f8` is off.
//!
//! Each is described as the real type is, and can only be zero. So bindings compile without the
//! feature, and an error about such a type names what to turn on.

use crate::derive::field;
use crate::descriptor::{DeviceLayout, Kind, Layout, Scalar};

macro_rules! stand_ins {
    ($($name:ident($bits:ty) $cuda:literal $kind:expr;)*) => {$(
        #[doc = concat!("Stands in for `", $cuda, "`.")]
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[repr(transparent)]
        pub struct $name($bits);

        crate::__implement!(#[diagnostic::do_not_recommend]
            [] $name, [], described [], zero [], any [],
            &Layout::new::<Self>($kind).known_as($cuda));
    )*};
}

stand_ins! {
    F16NeedsFeatureHalf(u16) "__half" Kind::Scalar(Scalar::Float);
    Bf16NeedsFeatureHalf(u16) "__nv_bfloat16" Kind::Scalar(Scalar::BFloat);
    Half2NeedsFeatureHalf(u32) "__half2" Kind::Struct(&[
        field("x", 0, F16NeedsFeatureHalf::LAYOUT, false),
        field("y", 2, F16NeedsFeatureHalf::LAYOUT, false),
    ]);
    BFloat162NeedsFeatureHalf(u32) "__nv_bfloat162" Kind::Struct(&[
        field("x", 0, Bf16NeedsFeatureHalf::LAYOUT, false),
        field("y", 2, Bf16NeedsFeatureHalf::LAYOUT, false),
    ]);
    F8E4M3NeedsFeatureF8(u8) "__nv_fp8_e4m3" Kind::Scalar(Scalar::E4M3);
    F8E5M2NeedsFeatureF8(u8) "__nv_fp8_e5m2" Kind::Scalar(Scalar::E5M2);
}
