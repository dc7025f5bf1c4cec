//! What a type looks like: descriptors, and the types that come with one.

mod aligned;
mod builtin;
pub(crate) mod derive;
mod descriptor;
mod display;
pub(crate) mod hints;
mod lower;
pub(crate) mod model;
mod option;
mod pointer;
#[cfg(any(feature = "cudarc", test))]
pub(crate) mod validity;
pub(crate) mod vector;

pub use aligned::{Align, Aligned, Alignment, best_align};
pub(crate) use descriptor::gaps;
pub use descriptor::{DeviceLayout, Field, Kind, Layout, Value, Variant};
pub(crate) use display::{Bytes, Language};
pub use option::DeviceOption;
pub use pointer::DevicePointer;

/// The default cap on alignment. By-value structs aligned to 64 or 128 corrupted the next argument
/// on CUDA 7 to 9.1.
pub(crate) const MAX_ALIGN: usize = 32;
