#![doc = include_str!("../README.md")]
#![deny(missing_docs)]

// `libraries` makes cudarc's calls arrive in `driver`. Two rules make faults of ordering deterministic:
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
