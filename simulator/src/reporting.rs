//! How the program learns of a fault, and of why a call is refused.
//!
//! A fault is printed once. From then on it fails the calls that wait or queue work, as in a lost context.
//! If none does, it fails the test itself. The calls of a `Drop` never fail for it, because cudarc keeps
//! their errors in its context, where they would fail the next test that shares that.

use std::collections::HashSet;

use cudarc::driver::sys::CUresult;
use device_repr::__private::stops;

use crate::driver::error_names::explain;
use crate::fault::Rule;
use crate::machine::Machine;
use crate::{Fault, Launch, Result};

#[derive(Default)]
pub struct Reporting {
    /// How many of the faults have been printed.
    printed: usize,
    /// Whether a call has failed for them.
    pub has_told: bool,
    printed_refusals: HashSet<String>,
}

impl Machine {
    /// Prints why a call fails with `error`, and makes that the error's text.
    pub fn refuse(&mut self, error: CUresult, reason: String) -> CUresult {
        explain(error, &reason);
        if !self.reporting.printed_refusals.contains(&reason) {
            eprintln!("device-repr-simulator: {reason}");
            self.reporting.printed_refusals.insert(reason);
        }
        error
    }

    /// The fault that has stopped the devices, if any has.
    pub fn fatal_fault(&self) -> Option<&Fault> {
        self.memory.faults.found.first().filter(|_| !self.hooks.keeps_going)
    }

    /// Ends a call that has waited, or begins one that queues work.
    pub fn fail_after_fault(&mut self) -> Result {
        let Some(fault) = self.fatal_fault() else { return Ok(()) };
        let error = fault.rule.error();
        explain(error, &summary(fault));
        self.reporting.has_told = true;
        Err(error)
    }

    /// Begins a launch. Between two turns, no test would learn of its faults.
    pub fn fail_between_turns(&mut self) -> Result {
        if !self.is_between_turns {
            return Ok(());
        }
        let reason = "a kernel is launched while no test holds the simulator; call `start` in every \
                      test, and keep its result to the end, as in `let _simulator = start()?;`";
        Err(self.refuse(CUresult::CUDA_ERROR_NOT_PERMITTED, reason.to_owned()))
    }

    /// If the fault that has just ended `launch` is that of a bounds check, gives it that report.
    pub fn explain_trap(&mut self, launch: &Launch) {
        // The last parameter of a checked copy begins with the address of its record.
        let record = launch.parameters.last().and_then(|table| table.first_chunk().copied());
        if let Some(fault) = self.memory.faults.found.last_mut()
            && matches!(fault.rule, Rule::Trap | Rule::NullAccess)
            && let Some(stop) = record.and_then(|address| stops::take(u64::from_le_bytes(address)))
        {
            fault.explain_by(stop);
        }
    }

    pub fn print_new_faults(&mut self) {
        let found = &self.memory.faults.found;
        if !self.hooks.keeps_going {
            found[self.reporting.printed..].iter().for_each(|fault| eprintln!("{fault}\n"));
        }
        self.reporting.printed = found.len();
    }

    pub fn take_faults(&mut self) -> Vec<Fault> {
        self.wait_for(&self.queue.end());
        self.print_new_faults();
        (self.reporting.printed, self.reporting.has_told) = (0, false);
        stops::forget();
        std::mem::take(&mut self.memory.faults.found)
    }
}

pub fn summary(fault: &Fault) -> String {
    if let (Some(kernel), Some(_)) = (fault.kernel(), fault.stop()) {
        return format!(
            "kernel `{kernel}` has failed a bounds check; its report is on standard error"
        );
    }
    let place = fault.kernel().map(|kernel| format!(" in kernel `{kernel}`")).unwrap_or_default();
    format!("the simulator found `{}`{place}; its report is on standard error", fault.name())
}
