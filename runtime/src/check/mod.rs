//! Layouts against a signature, into a report: rules, policy and rendering. It needs no driver.

mod assignment;
pub(crate) mod checker;
mod compare;
pub(crate) mod geometry;
pub(crate) mod guard;
mod help;
mod launch;
mod lint;
pub(crate) mod plan;
mod policy;
mod report;
pub(crate) mod rule;
pub(crate) mod symbol;
mod table;

pub use checker::Checker;
pub use lint::lint;
pub use policy::{Level, Policy};
pub use report::{Finding, Report};
