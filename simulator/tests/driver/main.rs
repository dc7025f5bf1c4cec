//! The simulator as a user's test meets it: how it starts, how tests share it, how a fault reaches a
//! test, and the calls of the driver.

// Each launch and raw call here is either right, or wrong in a way that the simulator contains.
#![allow(clippy::undocumented_unsafe_blocks)]

mod calls;
mod faults;
mod images;
mod starting;
mod streams;
mod turns;

use std::process::Command;
use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaModule, CudaSlice, CudaStream, DriverError, LaunchConfig, PushKernelArg,
};

/// `count` stores each thread's index at that index, and `race` stores them all in one place.
const PTX: &str = "
.version 8.0
.target sm_80
.address_size 64
.visible .entry count(.param .u64 out) {
    .reg .b64 %out;
    .reg .b32 %index;
    ld.param.u64 %out, [out];
    mov.u32 %index, %tid.x;
    mad.wide.u32 %out, %index, 4, %out;
    st.u32 [%out], %index;
    ret;
}
.visible .entry race(.param .u64 out) {
    .reg .b64 %out;
    .reg .b32 %index;
    ld.param.u64 %out, [out];
    mov.u32 %index, %tid.x;
    st.u32 [%out], %index;
    ret;
}
.visible .entry endless(.param .u64 out) {
    .reg .b32 %rounds;
    .reg .pred %more;
    mov.u32 %rounds, 1;
again:
    add.u32 %rounds, %rounds, 2;
    setp.ne.u32 %more, %rounds, 0;
    @%more bra again;
    ret;
}
";

const FOUR_THREADS: LaunchConfig =
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (4, 1, 1), shared_mem_bytes: 0 };

struct Device {
    context: Arc<CudaContext>,
    stream: Arc<CudaStream>,
    module: Arc<CudaModule>,
}

impl Device {
    fn open() -> Self {
        let context = CudaContext::new(0).unwrap();
        let module = context.load_module(PTX.into()).unwrap();
        Self { stream: context.default_stream(), context, module }
    }

    /// Queues four threads of `kernel` on a new buffer of `len` elements.
    fn launch(&self, kernel: &str, len: usize) -> Result<CudaSlice<u32>, DriverError> {
        let (kernel, mut out) = (self.module.load_function(kernel)?, self.stream.alloc_zeros(len)?);
        unsafe { self.stream.launch_builder(&kernel).arg(&mut out).launch(FOUR_THREADS) }?;
        Ok(out)
    }

    fn run(&self, kernel: &str, len: usize) -> Result<Vec<u32>, DriverError> {
        self.stream.clone_dtoh(&self.launch(kernel, len)?)
    }

    #[track_caller]
    fn assert_works(&self) {
        assert_eq!(self.run("count", 4).unwrap(), [0, 1, 2, 3]);
    }
}

/// Runs `body` in a process of its own, by running the calling test again, and returns what that has
/// printed. Within that process it returns `None`.
fn alone(environment: &[(&str, &str)], body: impl FnOnce()) -> Option<String> {
    const IS_CHILD: &str = "DEVICE_REPR_TEST_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        body();
        return None;
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args(["--nocapture", "--exact", std::thread::current().name().unwrap()]);
    let output = again.env(IS_CHILD, "1").envs(environment.iter().copied()).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
    Some(text)
}
