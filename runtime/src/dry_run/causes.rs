//! Which values of a launch make an access go too far: those without which it does not.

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

#[derive(Default)]
pub(super) struct Causes<'a> {
    /// The integers for which a smaller one would do. Those that are only a guard come last.
    pub arguments: Vec<&'a Input>,
    /// Whether a block of one thread would do.
    pub block: bool,
    /// Whether a grid of one block would do.
    pub grid: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    StaysInside,
    MakesNoAccess,
    MayOverrun,
}

impl Overrun<'_> {
    pub fn causes<'a>(&self, trace: &'a Trace, program: &Program, launch: &Launch) -> Causes<'a> {
        let thread = self.witness.thread;
        let with = |read: ArgumentRead, value| {
            let mut changed = launch.clone();
            changed.set(read, value);
            self.outcome(program, &changed, thread)
        };
        let mut arguments = Vec::new();
        let is_integer =
            |input: &&Input| input.value.is_number() && launch.read(input.read).bits != 0;
        for input in trace.inputs.iter().filter(is_integer).take(MAX_TRIED) {
            // With a count of 0 hardly any thread makes an access, whatever the cause.
            let outcome = match with(input.read, 1) {
                Outcome::MayOverrun if with(input.read, 0) != Outcome::StaysInside => continue,
                Outcome::MayOverrun => Outcome::StaysInside,
                outcome => outcome,
            };
            arguments.push((outcome, input));
        }
        arguments.sort_by(|(a, _), (b, _)| a.cmp(b));

        let (mut one_thread, mut one_block) = (launch.clone(), launch.clone());
        (one_thread.geometry.block, one_block.geometry.grid) = ([1; 3], [1; 3]);
        let helps = |changed: &Launch, thread| {
            changed.geometry != launch.geometry
                && self.outcome(program, changed, thread) != Outcome::MayOverrun
        };
        Causes {
            arguments: arguments.into_iter().map(|(_, input)| input).collect(),
            block: program.required_block.is_none()
                && helps(&one_thread, Thread::new(thread.block(), [0; 3])),
            grid: helps(&one_block, Thread::new([0; 3], thread.index())),
        }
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
        let is_inside = |Extent { start, end }| {
            if self.witness.offset < self.room.start {
                start >= self.room.start
            } else {
                end <= self.room.end
            }
        };
        match extent {
            _ if events.ran_out_of_steps || events.failure.is_some() => Outcome::MayOverrun,
            Some(extent) if is_inside(extent) => Outcome::StaysInside,
            Some(_) => Outcome::MayOverrun,
            None => Outcome::MakesNoAccess,
        }
    }
}
