//! The derive and the layout descriptors of [`device-repr`](https://docs.rs/device-repr), for a
//! crate that holds only shared types or is compiled for the device.
//!
//! It is `no_std` and needs no allocator. `device-repr` re-exports all of it, so a type that is
//! derived here can be passed to a kernel there.
//!
//! ```
//! use device_repr_core::{DeviceLayout, DeviceRepr, Float4};
//!
//! #[derive(DeviceRepr)]
//! #[repr(C)]
//! struct Body { mass: f32, velocity: Float4 }
//!
//! assert_eq!(Body::LAYOUT.fields()[1].offset(), 16);
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | `alloc` | a [`Layout`]'s `name`, `padding` and `Display` |
//! | `half`, `f8`, `num-complex` | layouts for those crates' numbers |
//! | `cudarc` | cudarc's traits for derived types. It needs `std`, and `device-repr` turns it on. |

#![no_std]
#![deny(missing_docs)]
// On docs.rs, each item shows the feature that it needs.
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "alloc")]
extern crate alloc;

mod aligned;
mod atomic;
mod borrowing;
mod builtin;
mod derive;
mod descriptor;
#[cfg(feature = "alloc")]
mod display;
mod foreign;
mod hints;
mod message;
mod option;
#[cfg(feature = "alloc")]
mod padding;
mod passing;
mod pointer;
mod stand_ins;
mod vector;
mod wrappers;

pub use aligned::{Align, Aligned, Alignment};
pub use descriptor::{DeviceLayout, Field, Layout, Variant};
/// Checks that a type is plain bytes with a defined layout, and implements [`DeviceLayout`] for it.
///
/// It is [`device_repr::DeviceRepr`](https://docs.rs/device-repr/latest/device_repr/derive.DeviceRepr.html),
/// with the same attributes, for a crate that depends on this one alone.
pub use device_repr_derive::CoreDeviceRepr as DeviceRepr;
pub use option::DeviceOption;
pub use pointer::DevicePointer;
pub use vector::*;

/// For the derive's output and for `device-repr`. Not public API.
#[doc(hidden)]
pub mod __private {
    #[cfg(feature = "cudarc")]
    pub use cudarc;
    pub use memoffset::offset_of;

    pub use crate::__implement as implement;
    pub use crate::aligned::{ALIGNED_NAME, MAX_ALIGN, best_align};
    pub use crate::borrowing::*;
    pub use crate::derive::*;
    pub use crate::descriptor::{
        Described, DeviceLayout, Field, Kind, Layout, LayoutDetails, Scalar,
    };
    #[cfg(feature = "alloc")]
    pub use crate::display::{Bytes, Outline};
    pub use crate::foreign::{PodBytes, like, opaque_layout};
    pub use crate::hints::{Fallback, GenericFallback, Pod, Probe, pod};
    #[cfg(feature = "alloc")]
    pub use crate::padding::gaps;
    pub use crate::passing::{AsBorrows, AsReference, AsValue, Composite, Passed};
    pub use crate::stand_ins::*;

    /// Every vector type that needs no feature.
    pub const VECTORS: &[&Layout] = crate::vector::ALL;
}
