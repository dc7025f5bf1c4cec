//! The setting of a test that calls the driver, which is the simulated one or a real one.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use cudarc::driver::{CudaContext, CudaStream, DriverError, LaunchConfig, result};
use device_repr::{Arguments, Error, Finding, Kernel, Module, RawLaunch, Report, Result};
use device_repr_simulator::Simulator;

use crate::fixtures::DEVICE;

/// One thread.
pub const ONE: LaunchConfig = shape((1, 1, 1), (1, 1, 1));

pub const fn shape(grid_dim: (u32, u32, u32), block_dim: (u32, u32, u32)) -> LaunchConfig {
    LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 }
}

/// A user's own driver call, for `launch_raw`.
pub fn queue(raw: RawLaunch) -> Result<(), DriverError> {
    let LaunchConfig { grid_dim: grid, block_dim: block, shared_mem_bytes: shared } = raw.config;
    // SAFETY: only `launch_raw` makes a `RawLaunch`, and its caller vouches for the kernel.
    unsafe { result::launch_kernel(raw.function, grid, block, shared, raw.stream, raw.parameters) }
}

/// Makes two tests of each scenario, which is a function that takes a [`Gpu`]: `simulated::NAME`,
/// and `real::NAME`, which is ignored unless it is asked for.
#[macro_export]
macro_rules! on_both_drivers {
    ($($scenario:ident),* $(,)?) => {
        #[allow(dead_code)]
        pub const SCENARIOS: &[fn(&$crate::gpu::Gpu)] = &[$($scenario),*];

        mod simulated {$(
            #[test]
            fn $scenario() {
                super::$scenario(&$crate::gpu::Gpu::simulated());
            }
        )*}

        mod real {$(
            #[test]
            #[ignore = "needs a GPU"]
            fn $scenario() {
                super::$scenario(&$crate::gpu::Gpu::real());
            }
        )*}
    };
}

/// The simulated driver, as new. It keeps a log, and no call fails for a fault.
pub fn simulator() -> Simulator {
    choose_driver("simulated");
    let simulator = device_repr_simulator::start().unwrap();
    assert!(simulator.is_simulated(), "the tests for a GPU are chosen with `--ignored`");
    simulator.reset();
    simulator.set_registers("hungry", 108);
    simulator.keep_going();
    simulator.keep_log();
    simulator
}

fn choose_driver(wanted: &'static str) {
    static CHOSEN: OnceLock<&str> = OnceLock::new();
    let chosen = *CHOSEN.get_or_init(|| wanted);
    assert_eq!(
        chosen, wanted,
        "a process has one driver; use `--ignored`, not `--include-ignored`"
    );
}

/// The first device, with `kernels/device.cu` loaded. Tests take turns with it, since a capture
/// needs the context to itself.
///
/// Dropping it fails the test if an error is left in the context, or the simulator has seen a fault.
#[derive(Debug)]
pub struct Gpu {
    pub context: Arc<CudaContext>,
    /// The default stream.
    pub stream: Arc<CudaStream>,
    pub module: Module,
    refusals: Mutex<Vec<Finding>>,
    /// Last, so that it sees the others go.
    driver: Driver,
}

#[derive(Debug)]
enum Driver {
    Simulated(Simulator),
    Real { _turn: MutexGuard<'static, ()> },
}

impl Gpu {
    pub fn simulated() -> Self {
        Self::on(simulator())
    }

    /// On a [`simulator`] that the test has set up.
    pub fn on(simulator: Simulator) -> Self {
        Self::open(Driver::Simulated(simulator))
    }

    pub fn real() -> Self {
        static TURNS: Mutex<()> = Mutex::new(());
        choose_driver("real");
        Self::open(Driver::Real { _turn: TURNS.lock().unwrap_or_else(PoisonError::into_inner) })
    }

    /// For a test that is ignored because it needs NVIDIA's compilers. It runs on a GPU, unless
    /// `DEVICE_REPR_SIMULATOR` is 1.
    pub fn with_tools() -> Self {
        let is_simulated =
            std::env::var_os("DEVICE_REPR_SIMULATOR").is_some_and(|value| value == "1");
        if is_simulated { Self::simulated() } else { Self::real() }
    }

    fn open(driver: Driver) -> Self {
        let context = device_repr::context(0).unwrap();
        let (stream, module) = (context.default_stream(), Module::load(&context, DEVICE).unwrap());
        Self { context, stream, module, refusals: Mutex::default(), driver }
    }

    pub fn is_simulated(&self) -> bool {
        matches!(self.driver, Driver::Simulated(_))
    }

    /// # Panics
    ///
    /// On a real driver.
    pub fn simulator(&self) -> &Simulator {
        match &self.driver {
            Driver::Simulated(simulator) => simulator,
            Driver::Real { .. } => panic!("this test is only for the simulator"),
        }
    }

    /// For a launch that has to be let through, though the simulator cannot run it.
    #[track_caller]
    pub fn expect_fault(&self, name: &str) {
        let faults = self.simulator().take_faults();
        assert_eq!(Vec::from_iter(faults.iter().map(|fault| fault.name())), [name]);
    }

    pub fn kernel(&self, name: &str) -> Kernel {
        self.module.kernel(name).unwrap()
    }

    pub fn new_stream(&self) -> Arc<CudaStream> {
        self.context.new_stream().unwrap()
    }

    /// Turns off cudarc's ordering of streams by events, which leaves that to the test.
    pub fn stop_tracking(&self) {
        // SAFETY: a test that calls this orders its streams, and the simulator checks that it does.
        unsafe { self.context.disable_event_tracking() };
    }

    /// Launches one thread and waits for it.
    pub fn run(&self, name: &str, arguments: impl Arguments) -> Result<()> {
        // SAFETY: the tests pass buffers as large as one thread needs, and the simulator checks that.
        unsafe { self.kernel(name).launch(&self.stream, ONE, arguments) }?;
        Ok(self.stream.synchronize()?)
    }

    /// Asserts that `result` is a refusal for exactly `names`, and that the context still works.
    #[track_caller]
    pub fn refused<T>(&self, result: Result<T>, names: &[&str]) -> Refusal {
        let report = match result {
            Err(Error::Refused(report)) => report,
            other => panic!("expected {names:?}, got {:?}", other.map(drop)),
        };
        println!("{report}");
        let found: Vec<_> = report.findings().iter().map(|finding| finding.name()).collect();
        assert_eq!(found, names);
        self.refusals.lock().unwrap().extend_from_slice(report.findings());

        let mut out = self.stream.alloc_zeros::<i32>(1).unwrap();
        self.run("narrow", (&mut out, 42)).unwrap();
        assert_eq!(self.stream.clone_dtoh(&out).unwrap(), [42]);
        Refusal(report)
    }

    /// The findings that [`refused`](Self::refused) has seen.
    pub fn refusals(&self) -> Vec<Finding> {
        self.refusals.lock().unwrap().clone()
    }
}

/// The report of a refused launch. Unlike a `Report`, it may be left unused.
#[derive(Debug)]
pub struct Refusal(pub Report);

impl Refusal {
    /// The first finding.
    pub fn finding(&self) -> &Finding {
        &self.0.findings()[0]
    }

    /// The first finding's help.
    pub fn help(&self) -> &str {
        self.finding().help().unwrap()
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.context.check_err().expect("no error is left in the context");
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let Self::Simulated(simulator) = self else { return };
        let faults = simulator.take_faults();
        for fault in &faults {
            eprintln!("fault: {fault}");
        }
        assert!(faults.is_empty() || std::thread::panicking(), "the simulator has seen faults");
    }
}
