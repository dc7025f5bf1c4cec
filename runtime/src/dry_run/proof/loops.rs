//! Takes all the remaining iterations of a counted loop as one.

use device_repr_ptx::integer::{IntegerType, Operation};
use device_repr_ptx::program::Register;
use smallvec::SmallVec;

use super::range::Range;
use super::walk::{Registers, Visit, Walk, assume};
use crate::dry_run::program::{Branch, Compute, Instruction};

/// What a register is after an iteration: what a `counter` was before it, plus `added`.
#[derive(Clone, Copy)]
struct Sum {
    counter: Register,
    added: i64,
}

/// Each register that an iteration writes, and its sum if it is one.
type Sums = SmallVec<[(Register, Option<Sum>); 16]>;

impl<'a> Walk<'a> {
    /// `latch`, which is at `at`, may go back to the top of a loop. If the loop has no other branch and
    /// only counts, this leaves the registers as they may be after it, and returns `true`.
    pub(super) fn finish_counted_loop(
        &mut self,
        latch: &Branch,
        at: usize,
        registers: &mut Registers<'a>,
        visit: &mut Visit,
    ) -> Option<bool> {
        let body = &self.program.instructions[latch.target..at];
        let is_plain =
            |instruction| matches!(instruction, &Instruction::Compute(_) | &Instruction::Access(_));
        let Some(test) = registers[latch.condition]
            .from
            .filter(|_| body.len() < 64 && body.iter().all(is_plain))
        else {
            return Some(false);
        };
        self.spend(body.len())?;
        let Some((counters, iterations)) = self.count(body, test, latch.when, registers) else {
            return Some(false);
        };

        let mut inside = registers.clone();
        for &Sum { counter, added } in &counters {
            let distance = Range::numbers(0, iterations - 1).times(Range::numbers(added, added))?;
            inside[counter].range = moved(inside[counter].range, distance)?;
        }
        assume(latch.condition, latch.when, &mut inside, 1);
        self.until(latch.target, at, &mut inside, visit)?;
        // The count holds only if neither side of the test has overflowed.
        inside[test.from[0]].range.read(test.ty).and(inside[test.from[1]].range.read(test.ty))?;
        for register in body.iter().filter_map(Instruction::written) {
            let range = registers[register].range.or(inside[register].range);
            registers[register] = inside[register];
            (registers[register].range, registers[register].from) = (range, None);
        }
        Some(true)
    }

    /// What each iteration adds to each register that it takes from the one before, and the most
    /// iterations that are left. The loop goes on while `test` gives `when`.
    fn count(
        &self,
        body: &[Instruction],
        test: &Compute,
        when: bool,
        registers: &Registers,
    ) -> Option<(SmallVec<[Sum; 8]>, i64)> {
        let written: SmallVec<[Register; 32]> =
            body.iter().filter_map(Instruction::written).collect();
        let is_written = |register| written.contains(&register);
        let (mut sums, mut carried) = (Sums::new(), SmallVec::<[Register; 8]>::new());
        let mut tested = None;
        for instruction in body {
            let mut read = |register| match sums.iter().rfind(|(written, _)| *written == register) {
                Some(&(_, sum)) => sum,
                None if is_written(register) => {
                    carried.push(register);
                    Some(Sum { counter: register, added: 0 })
                }
                None => None,
            };
            match instruction {
                Instruction::Access(id) => {
                    _ = [self.program.accesses[*id].address, self.program.accesses[*id].size]
                        .map(read)
                }
                Instruction::Compute(compute) => {
                    let [a, b, _] = compute.from.map(&mut read);
                    let constant = |input: usize| {
                        let range = registers[compute.from[input]]
                            .range
                            .read(IntegerType::signed(compute.ty.bits))?;
                        (range.low == range.high && !is_written(compute.from[input]))
                            .then_some(range.low)
                    };
                    let plus = |sum: Sum, added: Option<i64>| {
                        Some(Sum { added: sum.added.checked_add(added?)?, ..sum })
                    };
                    let sum = match (compute.operation, a, b) {
                        (Operation::Copy, a, _) => a,
                        (Operation::Add, Some(a), _) => plus(a, constant(1)),
                        (Operation::Add, _, Some(b)) => plus(b, constant(0)),
                        _ => None,
                    };
                    if std::ptr::eq(compute, test) {
                        tested = Some([a, b]);
                    } else if test.from.contains(&compute.to) {
                        tested = None;
                    }
                    sums.push((compute.to, sum));
                }
                _ => return None,
            }
        }
        carried.sort_unstable();
        carried.dedup();
        let at_end = |register| {
            sums.iter()
                .rfind(|(written, _)| *written == register)?
                .1
                .filter(|sum| sum.counter == register)
        };
        let counters = carried.into_iter().map(at_end).collect::<Option<_>>()?;
        let slope = |input: usize| match tested?[input] {
            Some(sum) => Some(at_end(sum.counter)?.added),
            None => (!is_written(test.from[input])).then_some(0),
        };
        let slope = match (slope(0)?, slope(1)?) {
            (slope, 0) => slope,
            (0, slope) => slope.checked_neg()?,
            _ => return None,
        };
        Some((counters, iterations_left(test, when, slope, registers)?))
    }
}

/// The difference of the two sides of `test` grows by `slope` in each iteration.
fn iterations_left(test: &Compute, when: bool, slope: i64, registers: &Registers) -> Option<i64> {
    let Operation::Compare(how) = test.operation else { return None };
    let (a, b) = (
        registers[test.from[0]].range.read(test.ty)?,
        registers[test.from[1]].range.read(test.ty)?,
    );
    let goes_on = |difference: i64| how.holds(difference.cmp(&0)) == when;
    // The most that the difference has to change by to be 0.
    let gap = if slope > 0 { b.high.checked_sub(a.low)? } else { a.high.checked_sub(b.low)? };
    let step = slope.checked_abs().filter(|&step| step > 0 && gap >= 0)?;
    let is_exact = a.low == a.high && b.low == b.high && gap % step == 0;
    match (goes_on(0), goes_on(slope)) {
        (false, true) if is_exact && gap > 0 => Some(gap / step),
        (_, true) => None,
        (true, false) => (gap / step).checked_add(1),
        (false, false) => Some((gap - 1).max(0) / step + 1),
    }
}

/// Any value stays any value, and an unknown one unknown.
fn moved(range: Range, distance: Range) -> Option<Range> {
    if range.is_none() || range == Range::ANY { Some(range) } else { range.plus(distance) }
}
