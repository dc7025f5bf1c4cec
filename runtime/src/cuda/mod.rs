//! Every call to the driver: modules, launches, stream ordering, symbols, copies and the self-test.

mod binary;
mod builder;
mod copy;
pub(crate) mod driver;
mod explain;
mod kernel;
mod module;
mod plan;
mod quick;
mod self_test;
mod submit;
mod symbol;
mod tracking;
mod values;

pub use builder::Builder;
pub use copy::{Conversion, Copier, DeviceConversion, Lossless, Lossy, Pending, cast, cast_mut};
pub use driver::context;
pub use kernel::Kernel;
pub use module::Module;
pub use self_test::{self_test, self_test_against};
pub use symbol::Symbol;
