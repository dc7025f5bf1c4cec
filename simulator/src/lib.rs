#![doc = include_str!("../README.md")]
#![deny(missing_docs)]

// A call passes through the folders in this order:
//
// - `libraries` has a small shared library with the driver's name, which the build script compiles
//   and `start` loads before cudarc looks. It passes each call back to the program.
// - `driver` has the driver's calls and objects, and work waits in `queue`.
// - `memory` has the allocations, which of their bits are written, and which work has used them.
// - `code` makes steps of a kernel and its callees, once. Registers share slots, and blocks lie in
//   an order in which parted lanes meet again.
// - `execute` runs a warp's lanes together, earliest step first, and one block at a time unless it
//   waits for another.
// - `arithmetic` and `matrix` say what an instruction computes, and know nothing of memory or
//   threads.
// - `race` knows which accesses come before a thread's next one, and the latest accesses to each
//   byte.
//
// Two rules make faults of ordering deterministic:
//
// - Work runs as late as it may, which is when the host waits for it. So a host that reads
//   without waiting always sees stale data.
// - Each operation carries a vector clock of all that it is ordered after. Two operations that
//   touch the same bytes in no order are a fault, whichever happens to run first.

mod address;
mod arithmetic;
mod clock;
mod code;
mod control;
mod driver;
mod entry;
mod error;
mod execute;
mod fault;
mod freed;
mod hooks;
mod image;
mod lanes;
mod libraries;
mod machine;
mod matrix;
mod memory;
mod modifiers;
mod printf;
mod queue;
mod race;
mod reporting;
mod table;
mod turn;

pub use control::{Simulator, start, start_if_no_gpu};
#[doc(hidden)]
pub use driver::launch::Launch;
pub use error::Error;
use fault::Trap;
pub use fault::{Fault, Operation};

/// What a driver call returns.
type Result<T = (), E = cudarc::driver::sys::CUresult> = std::result::Result<T, E>;
