//! Every call to the driver: modules, launches, stream ordering, symbols, copies and the self-test.

mod binary;
mod builder;
mod call;
mod capture;
mod context;
mod copy;
mod dry_run;
mod events;
mod extended;
mod geometry;
mod introspection;
mod kernel;
mod memory;
mod module;
mod module_options;
mod newer;
mod options;
mod ordering;
mod own_kernels;
mod raw;
mod self_test;
mod stream;
mod submit;
mod symbol;
mod tracked_capture;
mod values;

pub use builder::Builder;
pub use context::context;
pub use copy::{Conversion, Copier, DeviceConversion, Lossless, Lossy, Pending, cast, cast_mut};
pub use kernel::Kernel;
pub use module::Module;
pub use module_options::ModuleOptions;
pub use options::LaunchOptions;
pub use raw::RawLaunch;
pub use self_test::{self_test, self_test_against};
pub use symbol::Symbol;
