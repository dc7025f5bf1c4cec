//! Checks what Rust passes to a CUDA kernel against what the kernel reads.

#![warn(missing_docs)]

mod argument;
mod check;
#[cfg(feature = "cudarc")]
mod copy;
mod error;
mod header;
#[cfg(feature = "cudarc")]
mod launch;
mod layout;
mod signature;
#[cfg(any(feature = "cudarc", feature = "nvcc"))]
pub mod toolchain;

/// The cudarc that this release is built on, whose types are in the API.
#[cfg(feature = "cudarc")]
pub use cudarc;
pub use device_repr_derive::DeviceRepr;

pub use argument::{Argument, Arguments, TritonScratch};
#[cfg(feature = "cudarc")]
pub use argument::{BuilderArgument, Opaque, OpaqueBuffer};
pub use check::{Finding, Level, Policy, Report, lint};
#[cfg(feature = "cudarc")]
pub use copy::{Conversion, Copier, DeviceConversion, Lossless, Lossy, Pending, cast, cast_mut};
pub use error::{Error, Result};
pub use header::Header;
#[cfg(feature = "cudarc")]
pub use header::{self_test, self_test_against};
#[cfg(feature = "cudarc")]
pub use launch::{Builder, Kernel, Module, Symbol, context};
pub use layout::vector::*;
pub use layout::{
    Align, Aligned, Alignment, DeviceLayout, DeviceOption, DevicePointer, Field, Layout, Variant,
};
pub use signature::{
    Evidence, LaunchBounds, Parameter, Signature, Signatures, SymbolSignature, annotate,
};

/// For the derive's output. Not public API.
#[doc(hidden)]
pub mod __private {
    pub use memoffset::offset_of;

    pub use crate::__implement as implement;
    pub use crate::layout::derive::*;
    pub use crate::layout::hints::{Fallback, Pod, Probe, pod};
    pub use crate::layout::{DeviceLayout, Field, Kind, Layout, Value, best_align};
}
