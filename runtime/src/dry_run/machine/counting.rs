//! Skips to the last iteration of a loop that only counts, by arithmetic.

use device_repr_ptx::integer::{IntegerType, Operation};
use device_repr_ptx::program::Register;
use smallvec::SmallVec;

use super::Machine;
use super::value::{self, Kind, Value};
use crate::dry_run::counted_loop::CountedLoop;

/// Fewer iterations than this are run.
const WORTH_SKIPPING: i64 = 4;

/// Counting passes over a wrap in the middle of a loop, where a trial stops before it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Counting {
    Unused,
    Used,
    /// A thread has wrapped since it was used.
    Off,
}

impl Machine<'_> {
    /// Called at the end of an iteration that is not the last. `None` if the rest cannot be counted,
    /// or if a counter would wrap.
    #[inline(never)]
    pub(super) fn skip_counted(
        &mut self,
        counted: &CountedLoop,
        registers: &mut [Value],
    ) -> Option<()> {
        if self.counting == Counting::Off || self.wraps.is_active() {
            return None;
        }
        self.steps += 3;
        let number = |register: Register| {
            registers[register].is_number().then_some(registers[register].bits)
        };
        let [a, b] = counted.sides.map(|side| i64::try_from(counted.ty.number(number(side)?)).ok());
        let (sides, step) = ([a?, b?], counted.counters[counted.moving_counter].step(number)?);
        let left = counted.iterations_left(sides.map(|side| (side, side)), step)?;
        if left < WORTH_SKIPPING {
            return Some(());
        }
        if wraps(counted.ty, sides[counted.moving_side] as u64, step.checked_mul(left)?) {
            return None;
        }

        self.steps += 5 * counted.counters.len();
        let mut moved = SmallVec::<[(Register, Value); 16]>::new();
        for counter in counted.counters.iter().filter(|counter| counter.bits > 0) {
            let (now, ty) = (registers[counter.register], IntegerType::signed(counter.bits));
            if now.kind != Kind::Unknown {
                let distance = counter.step(number)?.checked_mul(left - 1)?;
                if wraps(ty, now.bits, distance) {
                    return None;
                }
                let [distance, zero] = [distance as u64, 0].map(Value::number);
                let later = value::evaluate(Operation::Add, ty, now, distance, zero);
                moved.push((counter.register, later));
            }
        }
        moved.into_iter().for_each(|(register, value)| registers[register] = value);
        self.counting = Counting::Used;
        Some(())
    }
}

fn wraps(ty: IntegerType, bits: u64, distance: i64) -> bool {
    !(ty.min()..=ty.max()).contains(&(ty.number(bits) + i128::from(distance)))
}
