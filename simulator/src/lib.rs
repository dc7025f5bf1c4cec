//! A stand-in for the CUDA driver, for tests. `docs/testing.md` says what it models.
//!
//! The crate is built twice over. As a shared library it exports the calls in `driver/`, and cudarc
//! loads it as `libcuda.so`. As a Rust library it gives a test the [`Simulator`], which loads the
//! shared library and works on the same state.
//!
//! Two rules make faults of ordering deterministic:
//!
//! - Work runs as late as it may, which is when the host waits for it. So a host that reads
//!   without waiting always sees stale data.
//! - Each operation carries a vector clock of all that it is ordered after. Two operations that
//!   touch the same bytes in no order are a [`Fault`], whichever happens to run first.

mod arithmetic;
mod clock;
mod control;
mod driver;
mod execution;
mod fault;
mod image;
mod lanes;
mod machine;
mod matrix;
mod memory;
mod printf;
mod ptx;
mod queue;
mod table;

pub use control::Simulator;
pub use driver::launch::Launch;
pub use execution::{Execution, HostKernel};
pub use fault::{Fault, Operation, Trap};

/// What a driver call returns.
type Result<T = (), E = cudarc::driver::sys::CUresult> = std::result::Result<T, E>;
