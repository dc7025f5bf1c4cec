//! Takes all the remaining iterations of a counted loop as one.

use device_repr_ptx::program::Register;

use super::range::Range;
use super::walk::{Registers, Visit, Walk, assume};
use crate::dry_run::counted_loop::{CountedLoop, Counter};
use crate::dry_run::program::Branch;

impl<'a> Walk<'a> {
    /// `latch`, which is at `at`, may go back to the top of a loop. If its iterations can be counted,
    /// this leaves the registers as they may be after the last, and returns `true`.
    pub(super) fn finish_counted_loop(
        &mut self,
        latch: &Branch,
        at: usize,
        registers: &mut Registers<'a>,
        visit: &mut Visit,
    ) -> Option<bool> {
        let Some(counted) = &self.program.regions[latch.region as usize].counted else {
            return Some(false);
        };
        self.spend(2 + 2 * counted.counters.len() + registers.len() / 16)?;
        let Some(mut inside) = in_any_iteration(counted, registers) else {
            return Some(false);
        };
        assume(latch.condition, latch.when, &mut inside, 1);
        self.until(latch.target, at, &mut inside, visit)?;
        // The count holds only if the test's moving side has not overflowed.
        inside[counted.sides[counted.moving_side]].range.read(counted.ty)?;
        for register in
            self.program.instructions[latch.target..at].iter().filter_map(|it| it.written())
        {
            let range = registers[register].range.or(inside[register].range);
            registers[register] = inside[register];
            (registers[register].range, registers[register].from) = (range, None);
        }
        Some(true)
    }
}

/// The registers at the top of any iteration that is left.
fn in_any_iteration<'a>(counted: &CountedLoop, registers: &Registers<'a>) -> Option<Registers<'a>> {
    let number =
        |register: Register| registers[register].range.single().filter(|it| it.is_number());
    let step = |counter: &Counter| counter.step(|register| Some(number(register)?.bits));
    let [a, b] = counted
        .sides
        .map(|side| registers[side].range.read(counted.ty).map(|it| (it.low, it.high)));
    let iterations =
        counted.iterations_left([a?, b?], step(&counted.counters[counted.moving_counter])?)?;
    let mut inside = registers.clone();
    for counter in &counted.counters {
        let range = &mut inside[counter.register].range;
        if !range.is_none() && *range != Range::ANY {
            let step = step(counter)?;
            *range =
                range.plus(Range::numbers(0, iterations - 1).times(Range::numbers(step, step))?)?;
        }
    }
    Some(inside)
}
