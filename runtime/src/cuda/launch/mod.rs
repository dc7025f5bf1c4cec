//! Kernels, and the forms of launch. Each form ends in `launcher`.

mod builder;
pub(super) mod call;
mod dry_run;
mod function;
mod kernel;
mod launcher;
mod options;
mod safe;
mod traces;

pub use builder::Builder;
pub use call::RawLaunch;
pub use kernel::Kernel;
pub use options::LaunchOptions;
pub use safe::{SafeBuilder, SafeKernel};
