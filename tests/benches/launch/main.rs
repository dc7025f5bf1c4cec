//! The host's time for one launch, raw and in each form.
//!
//!     cargo bench --bench launch              # on a GPU
//!     cargo bench --bench launch -- --stub    # against a driver that does nothing: our own work

// The kernels are empty, or touch the one element that their buffers have.
#![allow(clippy::undocumented_unsafe_blocks)]

mod bindings;
mod forms;
mod lookups;
mod safe;
#[path = "../stub/mod.rs"]
mod stub;

use std::sync::Arc;

use cudarc::driver::CudaStream;
use device_repr::Module;
use device_repr_tests::fixtures::DEVICE;
use device_repr_tests::timing::seconds;

/// Few enough that the driver's queue never fills, which would make every form tie.
const BATCH: usize = 100;
const ROUNDS: usize = 900;

/// Each set-up has a `CudaContext` value of its own, since that is what tracks events or does not.
struct SetUp {
    stream: Arc<CudaStream>,
    module: Module,
}

impl SetUp {
    fn default_stream() -> Self {
        Self::on(device_repr::context(0).unwrap().default_stream())
    }

    fn new_stream_with_tracking() -> Self {
        Self::on(device_repr::context(0).unwrap().new_stream().unwrap())
    }

    fn new_stream_without_tracking() -> Self {
        let context = device_repr::context(0).unwrap();
        unsafe { context.disable_event_tracking() };
        Self::on(context.new_stream().unwrap())
    }

    fn on(stream: Arc<CudaStream>) -> Self {
        Self { module: Module::load(stream.context(), DEVICE).unwrap(), stream }
    }

    /// Nanoseconds for each call of a batch that starts on a drained stream.
    #[inline(never)]
    fn batch(&self, mut call: impl FnMut()) -> f64 {
        self.stream.synchronize().unwrap();
        seconds(|| (0..BATCH).for_each(|_| call())) * 1e9 / BATCH as f64
    }
}

fn main() {
    if stub::is_asked_for() {
        return stub::rerun();
    }
    let default_stream = SetUp::default_stream();
    println!("ns for each launch, and the ratio to the raw call, which tracks no events");
    forms::table("the default stream", &default_stream);
    forms::table("new_stream, with event tracking", &SetUp::new_stream_with_tracking());
    forms::table("new_stream, without event tracking", &SetUp::new_stream_without_tracking());
    bindings::table("bindings, the default stream", &default_stream);
    bindings::table("bindings, with event tracking", &SetUp::new_stream_with_tracking());
    safe::table("safe launches, the default stream", &SetUp::default_stream());
    safe::table("safe launches, with event tracking", &SetUp::new_stream_with_tracking());
    safe::first_launch(&default_stream);
    println!();
    lookups::argument_lists(&default_stream);
    lookups::dry_run(&default_stream);
    lookups::kernel_by_name(&default_stream);
}
