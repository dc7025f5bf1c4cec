//! Layouts against a signature, under a policy, into a report. It needs no driver.

mod assignment;
mod checker;
mod compare;
pub(crate) mod geometry;
pub(crate) mod guard;
mod help;
mod launch;
mod lint;
#[cfg(feature = "cudarc")]
pub(crate) mod loans;
pub(crate) mod plan;
mod policy;
pub(crate) mod symbol;
mod table;

pub use checker::Checker;
pub use lint::lint;
pub use policy::Policy;
