//! Tests that need an NVIDIA GPU of compute capability 9.0 or more, with nvcc and NVRTC.
//! `cargo test --release --test gpu -- --ignored` runs them.

// Every launch here is of a kernel in `kernels/device.cu`, with buffers as large as it needs.
#![allow(clippy::undocumented_unsafe_blocks)]

mod arguments;
mod conversions;
mod copies;
mod geometry;
mod modules;
mod self_test;
mod streams;
mod values;

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, LaunchConfig};
use device_repr::{Arguments, Error, Kernel, Module, Result};
use device_repr_tests::fixtures::DEVICE;

const ONE: LaunchConfig = shape((1, 1, 1), (1, 1, 1));

const fn shape(grid_dim: (u32, u32, u32), block_dim: (u32, u32, u32)) -> LaunchConfig {
    LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 }
}

struct Gpu {
    context: Arc<CudaContext>,
    stream: Arc<CudaStream>,
    module: Module,
    /// The tests share the device's context, and a graph capture needs it to itself.
    _turn: std::sync::MutexGuard<'static, ()>,
}

impl Gpu {
    fn new() -> Self {
        static TURNS: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _turn = TURNS.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let context = device_repr::context(0).unwrap();
        Self {
            stream: context.default_stream(),
            module: Module::load(&context, DEVICE).unwrap(),
            context,
            _turn,
        }
    }

    fn kernel(&self, name: &str) -> Kernel {
        self.module.kernel(name).unwrap()
    }

    /// Launches one thread and waits for it.
    fn run(&self, name: &str, arguments: impl Arguments) -> Result<()> {
        unsafe { self.kernel(name).launch(&self.stream, ONE, arguments) }?;
        Ok(self.stream.synchronize()?)
    }

    /// Asserts that `result` is a refusal for exactly `names`, and that the context still works.
    #[track_caller]
    fn refused<T>(&self, result: Result<T>, names: &[&str]) -> String {
        let report = match result {
            Err(Error::Refused(report)) => report,
            other => panic!("expected {names:?}, got {:?}", other.map(drop)),
        };
        println!("{report}");
        assert_eq!(
            report.findings().iter().map(|finding| finding.name()).collect::<Vec<_>>(),
            names
        );
        let mut out = self.stream.alloc_zeros::<i32>(1).unwrap();
        self.run("narrow", (&mut out, 42)).unwrap();
        assert_eq!(self.stream.clone_dtoh(&out).unwrap(), [42]);
        report.to_string()
    }
}
