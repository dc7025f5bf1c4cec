//! Modules, kernels and the builder: where the driver is called.

mod binary;
mod builder;
pub(crate) mod driver;
mod explain;
mod kernel;
mod module;
mod plan;
mod quick;
mod submit;
mod symbol;
mod tracking;
mod values;

pub use builder::Builder;
pub use driver::context;
pub use kernel::Kernel;
pub use module::Module;
pub use symbol::Symbol;
