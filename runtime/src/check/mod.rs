//! Layouts against a signature, into a report: rules, policy and rendering. Pure, with no I/O.

mod compare;
#[cfg(feature = "cudarc")]
pub(crate) mod geometry;
pub(crate) mod guard;
mod help;
mod launch;
mod lint;
mod policy;
mod report;
pub(crate) mod rule;
mod symbol;
mod table;
mod value;

pub use lint::lint;
pub use policy::{Level, Policy};
pub use report::{Finding, Report};
