//! A test's handle on the simulator.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fmt;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use cudarc::driver::sys::{CUdevice_attribute, CUresult};
use libloading::Library;

use crate::machine::{Failure, Machine};
use crate::memory::Use;
use crate::{Fault, HostKernel, Launch};

/// The sole use of the simulated driver, which a process has one of.
pub struct Simulator {
    machine: &'static Mutex<Machine>,
    _turn: MutexGuard<'static, ()>,
}

impl Simulator {
    /// Waits until no other test has the simulator, and resets it. From the first call on, it is
    /// the process's CUDA driver. `kernels` gives the implementation for a kernel's mangled name.
    ///
    /// # Panics
    ///
    /// If the process has loaded another driver, or if the shared library is not beside the program.
    pub fn start(kernels: fn(&str) -> HostKernel) -> Self {
        static TURNS: Mutex<()> = Mutex::new(());
        static MACHINE: LazyLock<&Mutex<Machine>> = LazyLock::new(load);

        let _turn = TURNS.lock().unwrap_or_else(PoisonError::into_inner);
        let simulator = Self { machine: *MACHINE, _turn };
        *simulator.machine() = Machine::default();
        simulator.machine().settings.kernels = kernels;
        simulator
    }

    fn machine(&self) -> MutexGuard<'_, Machine> {
        self.machine.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Overrides an attribute of both devices.
    pub fn set_attribute(&self, attribute: CUdevice_attribute, value: i32) {
        self.machine().settings.attributes.insert(attribute, value);
    }

    /// Sets the driver's version, such as 12020 for CUDA 12.2. The calls of later versions then fail
    /// as not supported.
    pub fn set_driver_version(&self, version: i32) {
        self.machine().settings.driver_version = version;
    }

    /// Labels the work that is queued from now on, so that a [`Fault`] can name it.
    pub fn set_label(&self, label: usize) {
        self.machine().label = Some(label);
    }

    /// Makes one call return `error` and do nothing, after `skip` calls of that name have gone
    /// through. The name has no suffix such as `_v2`.
    pub fn fail(&self, call: &str, skip: usize, error: CUresult) {
        let failure = Failure { call: call.to_owned(), skip, error, repeats: false };
        self.machine().settings.failure = Some(failure);
    }

    /// Makes every call of that name return `error` and do nothing.
    pub fn keep_failing(&self, call: &str, error: CUresult) {
        let failure = Failure { call: call.to_owned(), skip: 0, error, repeats: true };
        self.machine().settings.failure = Some(failure);
    }

    /// Withdraws the failure, if it is still to come.
    pub fn cancel_failure(&self) {
        self.machine().settings.failure = None;
    }

    /// The names of the calls since this was last asked.
    pub fn take_calls(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.machine().calls)
    }

    /// The names of the calls that have returned an error since this was last asked.
    pub fn take_failed_calls(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.machine().failed_calls)
    }

    /// The launches that were queued or captured since this was last asked.
    pub fn take_launches(&self) -> Vec<Launch> {
        std::mem::take(&mut self.machine().launches)
    }

    /// Runs all the work that is queued, and returns the faults since this was last asked.
    pub fn take_faults(&self) -> Vec<Fault> {
        let mut machine = self.machine();
        let end = machine.queue.end();
        machine.wait_for(&end);
        std::mem::take(&mut machine.memory.faults.found)
    }

    /// Declares that the host reads pinned or unified memory now, which no driver can see.
    pub fn host_reads<T>(&self, elements: &[T]) {
        self.host_uses(elements, Use::Read);
    }

    /// Declares that the host writes pinned or unified memory now.
    pub fn host_writes<T>(&self, elements: &[T]) {
        self.host_uses(elements, Use::Write);
    }

    fn host_uses<T>(&self, elements: &[T], how: Use) {
        let mut machine = self.machine();
        let (actor, address) = (machine.host_actor("host"), elements.as_ptr().addr() as u64);
        // A trap has been reported as a fault.
        let _ = machine.memory.touch(&actor, address, size_of_val(elements), how);
    }
}

/// Loads the shared library, which cargo puts beside a test's executable, and returns its state.
fn load() -> &'static Mutex<Machine> {
    let name = format!("{DLL_PREFIX}{}{DLL_SUFFIX}", env!("CARGO_CRATE_NAME"));
    let program = std::env::current_exe().expect("the program has a path");
    let mut path = program.with_file_name(&name);
    if !path.exists() {
        // An example's tests run from a folder of their own.
        path = program.with_file_name("../deps").join(name);
    }
    // SAFETY: the library is this crate, which has no initialisers.
    let library = unsafe { Library::new(&path) }
        .unwrap_or_else(|error| panic!("the simulator is not at {}: {error}", path.display()));
    // It is never unloaded.
    std::mem::forget(library);

    // SAFETY: this name finds the library above, or else a real driver that is loaded already.
    let driver = unsafe { Library::new("libcuda.so") }.expect("the simulator answers to the name");
    type Accessor = extern "C" fn() -> &'static Mutex<Machine>;
    // SAFETY: that is the function's type. One run of rustc builds both libraries, so they agree on
    // the layout of `Machine`, and both allocate from the system's allocator.
    let machine = unsafe { driver.get::<Accessor>("simulated_machine") }
        .expect("a process has one driver; run the tests for a GPU apart, with `--ignored`");
    machine()
}

impl fmt::Debug for Simulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulator").finish_non_exhaustive()
    }
}
