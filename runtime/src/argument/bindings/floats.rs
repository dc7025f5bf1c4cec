//! CUDA's 16-bit and 8-bit floats, as generated bindings name them.
//!
//! A build script cannot see which features the program gives this crate, so the bindings use these
//! names either way. Without its feature, each is a stand-in whose own name says what to turn on.

#![allow(non_camel_case_types)]

macro_rules! floats {
    ($($feature:literal $cuda:literal $name:ident = $real:ty, or $stand_in:ident;)*) => {$(
        #[doc = concat!("CUDA's `", $cuda, "`. Without the feature `", $feature, "`, it can only be zero.")]
        #[cfg(feature = $feature)]
        pub type $name = $real;
        #[doc = concat!("CUDA's `", $cuda, "`. Without the feature `", $feature, "`, it can only be zero.")]
        #[cfg(not(feature = $feature))]
        pub type $name = device_repr_core::__private::$stand_in;
    )*};
}

floats! {
    "half" "__half" f16 = half::f16, or F16NeedsFeatureHalf;
    "half" "__nv_bfloat16" bf16 = half::bf16, or Bf16NeedsFeatureHalf;
    "half" "__half2" Half2 = device_repr_core::Half2, or Half2NeedsFeatureHalf;
    "half" "__nv_bfloat162" BFloat162 = device_repr_core::BFloat162, or BFloat162NeedsFeatureHalf;
    "f8" "__nv_fp8_e4m3" F8E4M3 = float8::F8E4M3, or F8E4M3NeedsFeatureF8;
    "f8" "__nv_fp8_e5m2" F8E5M2 = float8::F8E5M2, or F8E5M2NeedsFeatureF8;
}
