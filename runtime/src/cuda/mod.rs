//! Every call to the driver: modules, launches, stream ordering, graphs, symbols, copies and the self-test.

pub(crate) mod bindings;
pub(crate) mod checked;
mod copy;
mod driver;
mod graph;
mod launch;
pub(crate) mod module;
mod ordering;
mod self_test;

pub use checked::stops::stopped;
pub use copy::{Conversion, Copier, DeviceConversion, Lossless, Lossy, Pending, cast, cast_mut};
pub use driver::context::context;
pub use graph::Graph;
pub use launch::{Builder, Kernel, LaunchOptions, RawLaunch, SafeBuilder, SafeKernel};
pub use module::{Module, ModuleOptions, Symbol};
pub use self_test::{self_test, self_test_against};
