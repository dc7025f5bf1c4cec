//! A test that runs again in a process of its own, since it loses its context or sets the environment.

use std::process::Command;
use std::sync::Arc;

use cudarc::driver::CudaStream;

const CASE: &str = "DEVICE_REPR_TEST_CASE";

/// Makes two tests of each scenario, as [`on_both_drivers`](crate::on_both_drivers) does. A scenario
/// takes a [`Process`].
#[macro_export]
macro_rules! in_child_processes {
    ($($scenario:ident),* $(,)?) => {
        mod simulated {$(
            #[test]
            fn $scenario() {
                super::$scenario(&$crate::child::Process::new(module_path!(), stringify!($scenario)));
            }
        )*}

        mod real {$(
            #[test]
            #[ignore = "needs a GPU"]
            fn $scenario() {
                super::$scenario(&$crate::child::Process::new(module_path!(), stringify!($scenario)));
            }
        )*}
    };
}

/// The process of a test, or one of its children.
#[derive(Debug)]
pub struct Process {
    test: String,
    is_simulated: bool,
}

impl Process {
    pub fn new(module: &str, function: &str) -> Self {
        let (_, within_crate) = module.split_once("::").unwrap();
        let test = format!("{within_crate}::{function}");
        Self { test, is_simulated: module.ends_with("simulated") }
    }

    /// In a child, its case and the default stream. There the simulator leaves it to the library to
    /// report a stopped kernel, as a device does.
    pub fn as_child(&self) -> Option<(String, Arc<CudaStream>)> {
        let case = std::env::var(CASE).ok()?;
        if self.is_simulated {
            std::mem::forget(device_repr_simulator::start().unwrap());
            device_repr::__private::stops::set_reported_by_driver(false);
        }
        Some((case, device_repr::context(0).unwrap().default_stream()))
    }

    /// The command that runs this test again, for `case`.
    pub fn child(&self, case: &str) -> Command {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--nocapture", "--include-ignored", "--exact", &self.test]).env(CASE, case);
        command
    }
}

/// Whether `child` succeeds, and its standard error.
pub fn outcome(child: &mut Command) -> (bool, String) {
    let output = child.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("running 1 test"), "{output:?}");
    (output.status.success(), String::from_utf8(output.stderr).unwrap())
}
