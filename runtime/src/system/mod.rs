//! Files, threads and processes. Nothing here knows of CUDA.

pub(crate) mod file;
#[cfg(feature = "nvcc")]
pub(crate) mod metadata;
#[cfg(feature = "binaries")]
pub(crate) mod parallel;
#[cfg(all(feature = "cli", target_os = "linux"))]
pub(crate) mod supervise;
