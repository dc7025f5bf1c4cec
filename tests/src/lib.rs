//! What the tests and the benchmarks share.

pub mod cases;
pub mod fixtures;
pub mod robustness;
pub mod shared_types;
pub mod timing;
pub mod tools;

/// The pages of the manual, so that their code is compiled.
#[cfg(doctest)]
mod manual {}
