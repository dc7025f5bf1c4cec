//! Kernels and launches for the tests of the dry run.

pub mod arithmetic;
pub mod cases;
pub mod indexing;
pub mod robustness;
