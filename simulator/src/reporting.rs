//! How the program learns of a fault, and of why a call is refused.
//!
//! A fault is printed once, and fails the calls that wait. When one of those has failed, so do the calls
//! that queue work, as in a lost context. Calls that free something never fail for it, because cudarc
//! keeps the error of a `Drop` in its context, where it would fail the next test that shares that.

use std::collections::HashSet;

use cudarc::driver::sys::CUresult;

use crate::driver::error_names::explain;
use crate::machine::Machine;
use crate::{Fault, Result};

#[derive(Default)]
pub struct Reporting {
    /// How many of the faults have been printed.
    printed: usize,
    told: Told,
    printed_refusals: HashSet<String>,
}

/// Whether a call has failed for the faults.
#[derive(Clone, Copy, Default, PartialEq)]
enum Told {
    #[default]
    No,
    /// Only the last call has, and it was a wait for an event.
    ByEvent,
    Yes,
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

    /// Ends a call that has waited.
    pub fn fail_after_fault(&mut self) -> Result {
        let Some(fault) = self.fatal_fault() else { return Ok(()) };
        let error = fault.rule.error();
        explain(error, &summary(fault));
        self.reporting.told = Told::Yes;
        Err(error)
    }

    /// Ends a wait for an event. cudarc makes one when it drops pinned or unified memory, so it fails
    /// only if nothing else has.
    pub fn fail_once_after_fault(&mut self) -> Result {
        if self.reporting.told == Told::Yes {
            return Ok(());
        }
        self.fail_after_fault().inspect_err(|_| self.reporting.told = Told::ByEvent)
    }

    /// Begins a call that queues work.
    pub fn fail_if_lost(&mut self) -> Result {
        if self.reporting.told == Told::Yes { self.fail_after_fault() } else { Ok(()) }
    }

    /// A wait for an event that a free follows at once was a `Drop`'s, so no one has seen its error.
    pub fn note_next_call(&mut self, name: &str) {
        if self.reporting.told == Told::ByEvent {
            let is_free = matches!(name, "cuMemFree" | "cuMemFreeHost");
            self.reporting.told = if is_free { Told::No } else { Told::Yes };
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
        (self.reporting.printed, self.reporting.told) = (0, Told::No);
        std::mem::take(&mut self.memory.faults.found)
    }

    /// Takes the faults, and sums up the first if no call has failed for it.
    pub fn take_unseen_fault(&mut self) -> Option<String> {
        let is_unseen = self.reporting.told == Told::No && !self.hooks.keeps_going;
        self.take_faults().first().filter(|_| is_unseen).map(summary)
    }
}

fn summary(fault: &Fault) -> String {
    let place = fault.kernel().map(|kernel| format!(" in kernel `{kernel}`")).unwrap_or_default();
    format!("the simulator found `{}`{place}; its report is on standard error", fault.name())
}
