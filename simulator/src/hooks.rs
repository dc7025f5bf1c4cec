//! What only the tests of device-repr itself need. None of it is public API.

use std::collections::HashMap;

use cudarc::driver::sys::{CUdevice_attribute, CUresult};

use crate::memory::Use;
use crate::{Launch, Simulator, driver};

#[derive(Default)]
pub struct Hooks {
    pub keeps_going: bool,
    pub log: Option<Log>,
    pub registers: HashMap<String, u32>,
    pub failure: Option<Failure>,
    /// The PTX that every binary is taken to hold.
    pub code_of_binaries: Option<String>,
}

#[derive(Default)]
pub struct Log {
    pub calls: Vec<&'static str>,
    pub failed_calls: Vec<&'static str>,
    pub launches: Vec<Launch>,
}

/// A call that is going to fail.
pub struct Failure {
    pub call: String,
    /// How many calls of that name succeed first.
    pub skip: usize,
    pub error: CUresult,
    /// Whether the later calls of that name fail too.
    pub repeats: bool,
}

#[doc(hidden)]
impl Simulator {
    /// Says how many registers ptxas gives a thread of `kernel`, in the modules loaded from now on.
    pub fn set_registers(&self, kernel: &str, registers: u32) {
        self.with(|machine| machine.hooks.registers.insert(kernel.to_owned(), registers));
    }

    /// Destroys all that earlier tests have left, and forgets this test's choices.
    pub fn reset(&self) {
        self.with(|machine| *machine = Default::default());
    }

    /// Makes faults wait in silence to be taken. No call fails for one, and later kernels still run.
    pub fn keep_going(&self) {
        self.with(|machine| machine.hooks.keeps_going = true);
    }

    /// Reports each pair of operations that race, where one pair would show the mistake.
    pub fn report_every_race(&self) {
        self.with(|machine| machine.memory.faults.wants_every_race = true);
    }

    /// Overrides an attribute of both devices.
    pub fn set_attribute(&self, attribute: CUdevice_attribute, value: i32) {
        self.with(|machine| machine.settings.attributes.insert(attribute as u32, value));
    }

    /// Sets the driver's version, such as 12020 for CUDA 12.2. The calls of later versions then fail
    /// as not supported.
    pub fn set_driver_version(&self, version: i32) {
        self.with(|machine| machine.settings.driver_version = version);
    }

    /// Runs `ptx` in place of every binary that is loaded from now on, whatever that holds.
    pub fn set_code_of_binaries(&self, ptx: &str) {
        self.with(|machine| machine.hooks.code_of_binaries = Some(ptx.to_owned()));
    }

    /// Labels the work that is queued from now on, so that a fault can name it.
    pub fn set_label(&self, label: usize) {
        self.with(|machine| machine.label = Some(label));
    }

    /// Makes one call return `error` and do nothing, after `skip` calls of that name have gone
    /// through. The name has no suffix such as `_v2`.
    pub fn fail(&self, call: &str, skip: usize, error: CUresult) {
        let failure = Failure { call: call.to_owned(), skip, error, repeats: false };
        self.with(|machine| machine.hooks.failure = Some(failure));
    }

    /// Makes every call of that name return `error` and do nothing.
    pub fn keep_failing(&self, call: &str, error: CUresult) {
        let failure = Failure { call: call.to_owned(), skip: 0, error, repeats: true };
        self.with(|machine| machine.hooks.failure = Some(failure));
    }

    /// Withdraws the failure, if it is still to come.
    pub fn cancel_failure(&self) {
        self.with(|machine| machine.hooks.failure = None);
    }

    /// Starts to note calls and launches, for the next three methods.
    pub fn keep_log(&self) {
        self.with(|machine| machine.hooks.log = Some(Log::default()));
    }

    /// The names of the calls since this was last asked.
    pub fn take_calls(&self) -> Vec<&'static str> {
        self.take_from_log(|log| &mut log.calls)
    }

    /// The names of the calls that have returned an error since this was last asked.
    pub fn take_failed_calls(&self) -> Vec<&'static str> {
        self.take_from_log(|log| &mut log.failed_calls)
    }

    /// The launches that were queued or captured since this was last asked.
    pub fn take_launches(&self) -> Vec<Launch> {
        self.take_from_log(|log| &mut log.launches)
    }

    fn take_from_log<T>(&self, part: fn(&mut Log) -> &mut Vec<T>) -> Vec<T> {
        self.with(|machine| {
            std::mem::take(part(machine.hooks.log.as_mut().expect("a log is kept")))
        })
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
        self.with(|machine| {
            let (actor, address) = (machine.host_actor("host"), elements.as_ptr().addr() as u64);
            // A trap has been reported as a fault.
            let _ = machine.memory.touch(&actor, address, size_of_val(elements), how);
        });
    }

    /// Whether this thread is within a driver call, so that an allocator can leave that out of a count.
    pub fn is_in_call() -> bool {
        driver::IS_IN_CALL.get()
    }
}
