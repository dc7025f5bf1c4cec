//! A use of a value that was never written.

use super::addresses::{overrun_help, overrun_rule};
use crate::execute::Result;
use crate::execute::doubt::{Cause, Origin, Stage};
use crate::execute::runner::Runner;
use crate::fault::{Rule, Trap};
use crate::lanes::Lanes;

const WRITE_FIRST: &str =
    "write it first; `alloc` leaves a buffer unwritten, and shared and local memory begin so";
const GIVE_A_VALUE: &str = "give the variable a value where it is declared, as in `float sum = 0;`";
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

    /// Whether an optimiser may have made correct code branch on such a value, or store it.
    #[cold]
    pub fn is_excused(&self, origin: Origin) -> bool {
        origin.may_be_speculated() && !self.grid.job.code.is_debug
    }

    /// The running step is about to let a value with this `origin` count. `how` says in what way.
    #[cold]
    pub fn use_of_unwritten(&mut self, lane: usize, origin: Origin, how: &str) -> Result {
        if self.may_use(origin) {
            return Ok(());
        }
        let (what, help) = self.mistake_and_help(origin);
        let value = if origin.is_computed { "a value computed from it" } else { "its value" };
        let place = self.grid.job.place(&self.grid.sites, origin.site);

        for rule in rules_against(origin) {
            if !self.grid.allows(rule) {
                let mut fault = self.fault(rule, Lanes::only(lane)).advising(&help);
                if origin.cause != Cause::Variable(Stage::Unread) {
                    fault = fault.witness(format!("it was read {place}"));
                }
                self.grid.stop(fault.saying(format!("{what}, and {value} {how}")));
            }
        }
        Err(Trap)
    }

    fn mistake_and_help(&mut self, origin: Origin) -> (String, String) {
        let other_lane = origin.address;
        match origin.cause {
            Cause::Unwritten | Cause::Outside => {
                let named = self.grid.name(origin.address, origin.element_bytes.into());
                let (title, element) = (&named.title, named.element(origin.address));
                if origin.cause == Cause::Unwritten {
                    return (format!("{title}: {element} was never written"), WRITE_FIRST.into());
                }
                let help = overrun_help(&named, origin.address);
                (format!("{title}: a wide load reads {element}, past the end"), help)
            }
            Cause::OutsideMask => (
                format!("lane {other_lane} makes a shuffle whose mask leaves it out"),
                JOIN_THE_MASK.into(),
            ),
            Cause::AbsentLane => (
                format!("a shuffle reads lane {other_lane}, which takes no part"),
                TAKE_PART.into(),
            ),
            Cause::Variable(_) => {
                ("a variable is used before it is given a value".into(), GIVE_A_VALUE.into())
            }
        }
    }
}
