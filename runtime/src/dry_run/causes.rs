//! Which values of a launch make an access go too far: those without which it does not.
//!
//! The help of a refusal names them: the arguments, or else the block or the grid, with a smaller
//! value of which the witness's thread would stay inside.

use std::ops::Range;

use super::input::Input;
use super::launch::Launch;
use super::machine::Machine;
use super::program::{ArgumentRead, Program};
use super::thread::Thread;
use super::trace::Trace;
use super::usage::{Extent, Origin, Witness};

/// The most arguments that are tried, and the steps that the machine gets for each try.
const MAX_TRIED: usize = 16;
const STEPS: usize = 24_000;

/// An access of `origin` outside the offsets that it has `room` for.
pub(super) struct Overrun<'a> {
    pub origin: Origin,
    pub witness: &'a Witness,
    pub room: Range<i64>,
}

pub(super) struct Causes<'a> {
    /// The integers for which a smaller one would do. Those that are only a guard come last.
    pub arguments: Vec<&'a Input>,
    /// Whether a block of one thread would do, and no argument would.
    pub block: bool,
    /// Whether a grid of one block would do, and no argument is a guard against that.
    pub grid: bool,
}

/// What the witness's thread does in another launch. The best comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    StaysInside,
    MakesNoAccess,
    OverrunsLess,
    MayOverrun,
}

impl Overrun<'_> {
    pub fn causes<'a>(&self, trace: &'a Trace, program: &Program, launch: &Launch) -> Causes<'a> {
        use Outcome::*;

        let thread = self.witness.thread;
        let with = |read: ArgumentRead, value| {
            let mut changed = launch.clone();
            changed.set(read, value);
            self.outcome(program, &changed, thread)
        };
        let outcome_for = |input: &'a Input| match with(input.read, 1) {
            // With a count of 0 hardly any thread makes an access, whatever the cause.
            OverrunsLess | MayOverrun if with(input.read, 0) == StaysInside => (StaysInside, input),
            outcome => (outcome, input),
        };
        let is_integer =
            |input: &&Input| input.value.is_number() && launch.read(input.read).bits != 0;
        let mut arguments: Vec<_> =
            trace.inputs.iter().filter(is_integer).take(MAX_TRIED).map(outcome_for).collect();
        arguments.sort_by_key(|&(outcome, _)| outcome);

        let (mut one_thread, mut one_block) = (launch.clone(), launch.clone());
        (one_thread.geometry.block, one_block.geometry.grid) = ([1; 3], [1; 3]);
        let helps = |changed: &Launch, thread| {
            changed.geometry != launch.geometry
                && self.outcome(program, changed, thread) < OverrunsLess
        };
        let has = |wanted| arguments.iter().any(|&(outcome, _)| outcome == wanted);
        let has_argument = has(StaysInside) || has(MakesNoAccess);
        let block = !has_argument
            && program.required_block.is_none()
            && helps(&one_thread, Thread::new(thread.block(), [0; 3]));
        let grid = !has(MakesNoAccess) && helps(&one_block, Thread::new([0; 3], thread.index()));
        // Where no one change is enough, those that bring the access nearer are named.
        let worst = if has_argument || block || grid { MakesNoAccess } else { OverrunsLess };
        arguments.retain(|&(outcome, _)| outcome <= worst);
        Causes { arguments: arguments.into_iter().map(|(_, input)| input).collect(), block, grid }
    }

    fn outcome(&self, program: &Program, launch: &Launch, thread: Thread) -> Outcome {
        let mut machine = Machine::new(program, launch, STEPS);
        machine.run(thread);
        let Machine { usages, events, .. } = machine;
        let is_write = program.accesses[self.witness.access].is_write;
        let extents = usages.position(self.origin).map(|position| usages.extents[position]);
        let extent = extents
            .map(|both| if is_write { both.written } else { both.touched })
            .filter(|&it| it != Extent::NONE);
        let excess = |start: i64, end: i64| match self.witness.offset < self.room.start {
            true => self.room.start.saturating_sub(start),
            false => end.saturating_sub(self.room.end),
        };
        match extent.map(|Extent { start, end }| excess(start, end)) {
            _ if events.ran_out_of_steps || events.failure.is_some() => Outcome::MayOverrun,
            None => Outcome::MakesNoAccess,
            Some(..=0) => Outcome::StaysInside,
            Some(now) if now < excess(self.witness.latest_start(), self.witness.end()) => {
                Outcome::OverrunsLess
            }
            Some(_) => Outcome::MayOverrun,
        }
    }
}
