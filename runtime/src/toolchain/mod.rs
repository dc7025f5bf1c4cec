//! Compiles kernels so that their types are attached. Each function runs the optimised build and a
//! debug build side by side, and then [`annotate`](crate::annotate)s the first with the second.

#[cfg(feature = "bindings")]
pub(crate) mod bindings;
#[cfg(feature = "nvcc")]
pub(crate) mod nvcc;
#[cfg(feature = "cudarc")]
mod nvrtc;

#[cfg(feature = "nvcc")]
pub use nvcc::nvcc;
#[cfg(feature = "cudarc")]
pub(crate) use nvrtc::compile;
#[cfg(feature = "cudarc")]
pub use nvrtc::nvrtc;
