//! How a kernel's faults read.

mod addresses;
mod names;
mod races;
mod threads;
mod unwritten;

pub use names::Names;

use super::runner::Runner;
use super::schedule::END_THE_WAIT;
use crate::fault::{Fault, Rule, Trap};
use crate::lanes::Lanes;
use crate::race::How;

fn verb(how: How) -> &'static str {
    match how {
        How::Read => "reads",
        How::Store => "writes",
        How::Update | How::CompareAndSwap | How::Reduce => "updates",
    }
}

impl Runner<'_, '_> {
    /// A fault of the first of `lanes`, at the running step.
    pub fn fault(&self, rule: Rule, mut lanes: Lanes) -> Fault {
        let (grid, lane) = (&self.grid, lanes.next().unwrap_or(0));
        grid.fault(rule).witness(grid.job.witness(
            &grid.sites,
            self.number(),
            lane,
            self.strand.frame.site(),
        ))
    }

    pub fn not_simulated(&mut self, instruction: &str) -> Trap {
        let instruction = instruction.trim_end_matches(';');
        let help = "run this test on a GPU, with DEVICE_REPR_SIMULATOR=0; \
                    for sm_80, compilers emit little that is not modelled";
        let fault = self.fault(Rule::NotSimulated, self.strand.lanes).advising(help);
        self.grid.stop(fault.saying(format!("the simulator does not model `{instruction:.300}`")))
    }

    pub fn endless(&mut self) -> Trap {
        let limit = self.grid.job.step_limit;
        let mut message =
            format!("the kernel seems endless: no block has ended in {limit} steps of its warps");
        let mut help = "if it does end, test it on less data, or raise the limit with \
                        `Simulator::set_step_limit`"
            .to_owned();
        // A loop that counts its rounds or reads the clock never repeats itself, and so is no sure deadlock.
        if self.grid.changes == Some(0) {
            message += ", which all wait for memory or an `mbarrier` to change";
            help = format!("{END_THE_WAIT}; {help}");
        }
        self.grid.stop(
            self.fault(Rule::SimulatorLimit, self.strand.lanes).saying(message).advising(help),
        )
    }
}
