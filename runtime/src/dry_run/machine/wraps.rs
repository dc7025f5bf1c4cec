//! What an index would have been, had it not wrapped in 32 bits.
//!
//! PTX adds and multiplies signed and unsigned numbers alike, so each is read as signed, which makes
//! `i + 0xffffffff` a subtraction. From a thread's first overflow on, results that come from one are
//! also computed in 64 bits. Only sums, products and quotients carry that value on. Anything else,
//! such as a remainder, a mask or an `xor`, may be meant for a number that has wrapped.
//!
//! A division or a right shift may also be part of a hash. Through those, a wrap counts only if it
//! is a product of factors below 2^24, the shift is at most 16, and no thread's index would have
//! left the buffer. A wrap is not followed through local memory, where a build without optimisation
//! may keep an index. An access that wraps and leaves its buffer is `out-of-bounds`, not
//! `index-overflow`.

use device_repr_ptx::integer::{IntegerType, Operation};
use device_repr_ptx::program::Register;

use super::value::Value;
use crate::dry_run::program::Compute;

/// A 32-bit number that reads as less than this may as well be a large unsigned one.
const MOST_NEGATIVE: i64 = -(1 << 30);
/// A hash multiplies by this much or more, and a count of rows or columns is less.
const HASH_FACTOR: u64 = 1 << 24;
/// A longer shift to the right takes the top bits of a hash or of a phase, and is no division.
const MOST_FRACTION_BITS: i64 = 16;

#[derive(Clone, Default)]
pub(super) struct Wraps {
    /// By register. It is empty until something overflows.
    unwrapped: Vec<Unwrapped>,
    /// Whether a comparison would have come out otherwise, so that the thread's path might differ.
    has_diverged: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Unwrapped {
    /// The register's own value.
    Same,
    Is {
        number: i64,
        /// Whether it is unlike a hash, whose high bits a shift or a division takes on purpose.
        may_divide: bool,
    },
    Lost,
}

impl Wraps {
    /// Goes back to the state that the prologue left.
    #[inline]
    pub fn reset(&mut self, to: &Self) {
        if self.is_active() {
            self.unwrapped.clone_from(&to.unwrapped);
            self.has_diverged = to.has_diverged;
        }
    }

    #[inline(always)]
    pub fn is_active(&self) -> bool {
        !self.unwrapped.is_empty()
    }

    /// Takes note of `compute`, whose `result` has not yet been written to `registers`.
    pub fn follow(&mut self, compute: &Compute, result: Value, registers: &[Value]) {
        if self.is_active() || is_overflow(compute, registers) {
            self.follow_closely(compute, result, registers);
        }
    }

    #[cold]
    fn follow_closely(&mut self, compute: &Compute, result: Value, registers: &[Value]) {
        self.unwrapped.resize(registers.len(), Unwrapped::Same);
        self.unwrapped[compute.to] = if result.is_exact() {
            self.result(compute, result, registers).unwrap_or(Unwrapped::Lost)
        } else {
            Unwrapped::Same
        };
    }

    fn result(
        &mut self,
        compute: &Compute,
        result: Value,
        registers: &[Value],
    ) -> Option<Unwrapped> {
        use Operation::*;

        let [a, b, c] = compute.from;
        let inputs = [self.unwrapped[a], self.unwrapped[b]];
        let has_overflowed_before = inputs != [Unwrapped::Same; 2];
        match compute.operation {
            Copy => return Some(inputs[0]),
            Select => return Some(inputs[usize::from(registers[c].truth() == Some(false))]),
            _ if !has_overflowed_before && !is_overflow(compute, registers) => {
                return Some(Unwrapped::Same);
            }
            Compare(how) => {
                let [a, b] = [a, b].map(|input| match self.unwrapped[input] {
                    Unwrapped::Is { number, .. } => number.into(),
                    _ => compute.ty.number(registers[input].bits),
                });
                self.has_diverged |= result.truth() != Some(how.holds(a.cmp(&b)));
                return Some(Unwrapped::Same);
            }
            _ => {}
        }
        let has_no_common_bit = registers[a].bits & registers[b].bits == 0;
        let ((a, a_may_divide), (b, b_may_divide)) =
            (self.operand(a, compute.ty, registers)?, self.operand(b, compute.ty, registers)?);
        let may_divide = a_may_divide && b_may_divide;
        // In `x - x / n * n`, which is how a compiler takes a remainder, the overflows cancel.
        let may_cancel = !inputs.contains(&Unwrapped::Same);
        let number = match compute.operation {
            Add if !may_cancel || (a < 0) == (b < 0) => a.checked_add(b)?,
            Or if compute.ty.bits == 32 && has_no_common_bit && !may_cancel => a.checked_add(b)?,
            Subtract if !may_cancel => a.checked_sub(b)?,
            Multiply | MultiplyWide => a.checked_mul(b)?,
            ShiftLeft if (0..32).contains(&b) => a.checked_mul(1 << b)?,
            ShiftRight if may_divide && (0..=MOST_FRACTION_BITS).contains(&b) => a >> b,
            Divide if may_divide => a.checked_div(b)?,
            Convert(from) if compute.ty.bits >= from.bits && from.bits >= 32 => a,
            _ => return None,
        };
        // A shift to the left and back again is a mask.
        let may_divide = may_divide && (has_overflowed_before || compute.operation == Multiply);
        Some(Unwrapped::Is { number, may_divide })
    }

    /// The number in `register`, and whether a result that is made from it may be divided.
    fn operand(
        &self,
        register: Register,
        ty: IntegerType,
        registers: &[Value],
    ) -> Option<(i64, bool)> {
        match self.unwrapped[register] {
            Unwrapped::Is { number, may_divide } => Some((number, may_divide)),
            Unwrapped::Same => {
                let number = IntegerType::signed(ty.bits).extend(registers[register].bits) as i64;
                (number >= MOST_NEGATIVE).then_some((number, number.unsigned_abs() < HASH_FACTOR))
            }
            Unwrapped::Lost => None,
        }
    }

    /// `register` has got a value from memory.
    pub fn forget(&mut self, register: Register) {
        if self.is_active() {
            self.unwrapped[register] = Unwrapped::Same;
        }
    }

    /// A loop has added `slope` to `register` so many `times`.
    pub fn advance(&mut self, register: Register, slope: u64, times: u64) {
        if let Some(Unwrapped::Is { number, .. }) = self.unwrapped.get_mut(register.index()) {
            *number = number.wrapping_add(slope.wrapping_mul(times) as i64);
        }
    }

    /// How many bytes further `address`, which is in `register`, would have been.
    #[inline]
    pub fn shortfall(&self, register: Register, address: Value) -> Option<i64> {
        match self.unwrapped.get(register.index())? {
            Unwrapped::Is { number, .. } if !self.has_diverged => {
                number.checked_sub(address.bits as i64).filter(|&bytes| bytes > 0)
            }
            _ => None,
        }
    }
}

fn is_overflow(compute: &Compute, registers: &[Value]) -> bool {
    let [a, b, _] = compute.from;
    overflows(compute.operation, compute.ty, registers[a].bits, registers[b].bits)
}

/// Whether the result does not fit in 32 bits with a sign, and has to.
#[inline(always)]
pub(in crate::dry_run) fn overflows(operation: Operation, ty: IntegerType, a: u64, b: u64) -> bool {
    let (a, b) = (a as i32, b as i32);
    ty.bits == 32
        && match operation {
            Operation::Add => a.checked_add(b).is_none(),
            Operation::Subtract => a.checked_sub(b).is_none(),
            Operation::Multiply => a.checked_mul(b).is_none(),
            Operation::ShiftLeft => a.wrapping_shl(b as u32).wrapping_shr(b as u32) != a,
            _ => false,
        }
}
