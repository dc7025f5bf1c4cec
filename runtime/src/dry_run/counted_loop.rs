//! A loop without branches that only counts, so that its iterations can be counted and need not run.

use device_repr_ptx::integer::{Comparison, IntegerType, Operation};
use device_repr_ptx::program::Register;
use smallvec::SmallVec;

use super::program::{Branch, Compute, Instruction, Program};

/// The most instructions in a loop that is looked at.
pub(super) const LONGEST_BODY: usize = 512;

#[derive(Clone)]
pub(super) struct CountedLoop {
    /// Every register whose value an iteration takes from the one before.
    pub counters: Vec<Counter>,
    /// The two sides of the test at the loop's end. Neither is written after the test.
    pub sides: [Register; 2],
    pub ty: IntegerType,
    how: Comparison,
    /// The outcome for which the loop goes on.
    when: bool,
    /// One side stays. The other, which has this position, moves with this one of the counters.
    pub moving_side: usize,
    pub moving_counter: usize,
}

/// Each iteration adds the `steps`, which the loop does not write, to `register`.
#[derive(Clone)]
pub(super) struct Counter {
    pub register: Register,
    pub steps: SmallVec<[Register; 2]>,
    /// The width of those sums. It is 0 if there are none.
    pub bits: u8,
}

impl CountedLoop {
    /// The loop of `body` and `latch`. A thread has to enter it at the top.
    pub fn new(body: &[Instruction], latch: &Branch, program: &Program) -> Option<Self> {
        let written: Vec<_> = body.iter().filter_map(Instruction::written).collect();
        // What each write so far has made of a counter, where it is no more than a sum.
        let mut sums: Vec<(Register, Option<Counter>)> = Vec::new();
        let (mut carried, mut test) = (Vec::new(), None);
        for instruction in body {
            let mut read = |register| match sums.iter().rfind(|(to, _)| *to == register) {
                Some((_, sum)) => sum.clone(),
                None if written.contains(&register) => {
                    carried.push(register);
                    Some(Counter { register, steps: SmallVec::new(), bits: 0 })
                }
                None => None,
            };
            let compute = match *instruction {
                Instruction::Access(id) => {
                    _ = [program.accesses[id].address, program.accesses[id].size].map(read);
                    continue;
                }
                Instruction::Compute(compute) => compute,
                _ => return None,
            };
            let [a, b, _] = compute.from.map(&mut read);
            if compute.to == latch.condition {
                test = Some((compute, [a.clone(), b.clone()]));
            }
            test.take_if(|(test, _)| test.from.contains(&compute.to));
            sums.push((compute.to, sum(&compute, [a, b], &written)));
        }

        carried.sort_unstable();
        carried.dedup();
        let at_end = |register| {
            sums.iter()
                .rfind(|(to, _)| *to == register)?
                .1
                .clone()
                .filter(|sum| sum.register == register)
        };
        let counters: Vec<_> = carried.into_iter().map(at_end).collect::<Option<_>>()?;
        let (Compute { operation: Operation::Compare(how), ty, from: [a, b, _], .. }, tested) =
            test?
        else {
            return None;
        };
        let moving_side = [b, a].iter().position(|other| !written.contains(other))?;
        let moving = tested[moving_side].as_ref().filter(|sum| [0, ty.bits].contains(&sum.bits))?;
        let moving_counter =
            counters.iter().position(|it| it.register == moving.register && it.bits == ty.bits)?;
        Some(Self {
            counters,
            sides: [a, b],
            ty,
            how,
            when: latch.when,
            moving_side,
            moving_counter,
        })
    }

    /// The most iterations that follow one after which the loop goes on, unless a side wraps. Each side
    /// is now between two numbers, and the moving one grows by `step`.
    pub fn iterations_left(&self, [a, b]: [(i64, i64); 2], step: i64) -> Option<i64> {
        // The first side less the second grows by this.
        let slope = if self.moving_side == 0 { step } else { step.checked_neg()? };
        let goes_on = |difference: i64| self.how.holds(difference.cmp(&0)) == self.when;
        // The most that the difference has to change by to be 0.
        let gap = if slope > 0 { b.1.checked_sub(a.0)? } else { a.1.checked_sub(b.0)? };
        let step = slope.checked_abs().filter(|&step| step > 0 && gap >= 0)?;
        match (goes_on(0), goes_on(slope)) {
            (false, true) if a.0 == a.1 && b.0 == b.1 && gap > 0 && gap % step == 0 => {
                Some(gap / step)
            }
            (_, true) => None,
            (true, false) => (gap / step).checked_add(1),
            (false, false) => Some((gap - 1).max(0) / step + 1),
        }
    }
}

impl Counter {
    /// What an iteration adds, given the `bits` of each register that holds a known number.
    pub fn step(&self, bits: impl Fn(Register) -> Option<u64>) -> Option<i64> {
        let number =
            |&step: &Register| Some(IntegerType::signed(self.bits).extend(bits(step)?) as i64);
        self.steps.iter().try_fold(0_i64, |sum, step| sum.checked_add(number(step)?))
    }
}

/// The result of `compute`, if it only copies a counter or adds to it what the loop does not write.
fn sum(compute: &Compute, inputs: [Option<Counter>; 2], written: &[Register]) -> Option<Counter> {
    let (mut counter, step) = match (compute.operation, inputs) {
        (Operation::Copy, [a, _]) => return a,
        (Operation::Add, [Some(a), _]) => (a, compute.from[1]),
        (Operation::Add, [_, Some(b)]) => (b, compute.from[0]),
        _ => return None,
    };
    let bits = compute.ty.bits;
    counter.steps.push(step);
    let is_plain = bits >= 32 && [0, bits].contains(&counter.bits) && !written.contains(&step);
    is_plain.then_some(Counter { bits, ..counter })
}
