//! Compiles kernels so that their types are attached. Each function runs the optimised build and a
//! debug build, and then [`annotate`](crate::annotate)s the first with the second. If only the debug
//! build fails, the result has no types, and a warning says why.

#[cfg(feature = "bindings")]
pub(crate) mod bindings;
#[cfg(feature = "nvcc")]
mod cargo;
#[cfg(feature = "nvcc")]
pub(crate) mod nvcc;
#[cfg(feature = "cudarc")]
mod nvrtc;
mod warning;

#[cfg(feature = "nvcc")]
pub use nvcc::nvcc;
#[cfg(feature = "cudarc")]
pub(crate) use nvrtc::compile;
#[cfg(feature = "cudarc")]
pub use nvrtc::nvrtc;

use crate::error::Error;

fn compiler_error(problem: impl Into<String>) -> Error {
    Error::Compiler { problem: problem.into() }
}
