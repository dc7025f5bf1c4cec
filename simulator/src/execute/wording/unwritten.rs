//! A use of a value that was never written.

use super::addresses::{overrun_help, overrun_rule};
use crate::execute::Result;
use crate::execute::doubt::{Cause, Origin};
use crate::execute::runner::Runner;
use crate::fault::{Rule, Trap};
use crate::lanes::Lanes;

const WRITE_FIRST: &str =
    "write it first; `alloc` leaves a buffer unwritten, and shared and local memory begin so";
const JOIN_THE_MASK: &str = "put every lane that runs the shuffle in its mask";
const TAKE_PART: &str =
    "have every lane that is read take part and be in the mask, or leave that value unused";

/// What lies past the end is an overrun as well, and a test may allow either.
fn rules_against(origin: Origin) -> impl Iterator<Item = Rule> {
    let overrun = (origin.cause == Cause::Outside).then(|| overrun_rule(origin.address));
    overrun.into_iter().chain([Rule::UninitialisedRead])
}

impl Runner<'_, '_> {
    /// Whether the test allows every use of a value with this `origin`.
    #[cold]
    pub fn may_use(&self, origin: Origin) -> bool {
        rules_against(origin).all(|rule| self.grid.allows(rule))
    }

    /// The running step is about to let a value with this `origin` count. `how` says in what way.
    #[cold]
    pub fn use_of_unwritten(&mut self, lane: usize, origin: Origin, how: &str) -> Result {
        if self.may_use(origin) {
            return Ok(());
        }
        let named = self.grid.name(origin.address, origin.element_bytes.into());
        let (title, element) = (&named.title, named.element(origin.address));
        let other_lane = origin.address;
        let (what, help) = match origin.cause {
            Cause::Unwritten => {
                (format!("{title}: {element} was never written"), WRITE_FIRST.to_owned())
            }
            Cause::Outside => (
                format!("{title}: a wide load reads {element}, past the end"),
                overrun_help(&named, origin.address),
            ),
            Cause::OutsideMask => (
                format!("lane {other_lane} makes a shuffle whose mask leaves it out"),
                JOIN_THE_MASK.to_owned(),
            ),
            Cause::AbsentLane => (
                format!("a shuffle reads lane {other_lane}, which takes no part"),
                TAKE_PART.to_owned(),
            ),
        };
        let value = if origin.is_computed { "a value computed from it" } else { "its value" };
        let read = format!("it was read {}", self.grid.job.place(&self.grid.sites, origin.site));

        for rule in rules_against(origin) {
            if !self.grid.allows(rule) {
                let fault = self.fault(rule, Lanes::only(lane)).witness(&read).advising(&help);
                self.grid.stop(fault.saying(format!("{what}, and {value} {how}")));
            }
        }
        Err(Trap)
    }
}
