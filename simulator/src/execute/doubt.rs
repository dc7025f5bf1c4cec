//! How memory and registers that were never written spread through a kernel's values, bit by bit.
//!
//! Kernels copy such bits all the time, as padding or as the rows past a tile's end, and then mask
//! or select them away. So a doubt is a fault only once it decides something.

use device_repr_ptx::integer::{Comparison, IntegerType, Operation, apply};

use crate::arithmetic::Dependence;
use crate::race::Site;

#[derive(Clone, Copy)]
pub struct Doubt {
    /// The bits of the value that could be anything.
    pub bits: u64,
    pub origin: Origin,
}

/// The step that first gave a value which was never written.
#[derive(Clone, Copy)]
pub struct Origin {
    pub cause: Cause,
    /// In its generic form.
    pub address: u64,
    pub element_bytes: u8,
    pub site: Site,
    /// Whether more has been done to the value than to move its bits.
    pub is_computed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    Unwritten,
    /// The part of a wide load that lies past the end.
    Outside,
    /// No load, but an exchange with a lane that takes no part. The address is that lane.
    AbsentLane,
    /// An exchange whose mask leaves out the lane that makes it. The address is that lane.
    OutsideMask,
    /// No load, but a register that the thread has not written. It has no address.
    Variable(Stage),
}

/// What has been done with a variable that has no value.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// No calculation has read it, so it has no site yet.
    Unread,
    Read,
    /// It has gone into an accumulator that has no start, or into a product of matrices.
    Accumulated,
}

impl Origin {
    /// Whether an optimiser may have made up all that was done with the value.
    pub fn may_be_speculated(self) -> bool {
        matches!(self.cause, Cause::Variable(Stage::Unread | Stage::Read))
    }

    /// Whether the value may be stored to global memory, as padding is.
    pub fn is_only_copied(self) -> bool {
        !self.is_computed && !matches!(self.cause, Cause::Outside | Cause::OutsideMask)
    }
}

impl Doubt {
    /// That of a register which the thread has not written.
    pub const OF_VARIABLE: Self = Self {
        bits: u64::MAX,
        origin: Origin {
            cause: Cause::Variable(Stage::Unread),
            address: 0,
            element_bytes: 0,
            site: Site(0),
            is_computed: false,
        },
    };

    /// As a step at `site` reads it. A variable's site moves on until something is computed from
    /// it, since the copies before that are mostly the compiler's own.
    pub fn read_at(mut self, site: Site) -> Self {
        if self.origin.may_be_speculated() && !self.origin.is_computed {
            (self.origin.cause, self.origin.site) = (Cause::Variable(Stage::Read), site);
        }
        self
    }

    /// A variable's doubt, once it is sure that the source computes with that variable.
    pub fn accumulated(mut self) -> Self {
        if let Cause::Variable(stage) = &mut self.origin.cause {
            *stage = Stage::Accumulated;
        }
        self
    }

    /// What is left of it among `bits`.
    #[inline(always)]
    pub fn within(self, bits: u64) -> Option<Self> {
        (self.bits & bits != 0).then_some(Self { bits: self.bits & bits, ..self })
    }

    /// The doubt of `bits` that are computed from the value.
    pub fn computed(self, bits: u64) -> Self {
        Self { bits, origin: Origin { is_computed: true, ..self.origin } }
    }
}

/// The doubt of a calculation's result in one lane.
pub fn spread(
    dependence: Dependence,
    values: [u64; 4],
    doubts: [Option<Doubt>; 4],
) -> Option<Doubt> {
    let bits = doubts.map(|doubt| doubt.map_or(0, |doubt| doubt.bits));
    let any = bits.into_iter().fold(0, |all, bits| all | bits);
    let ones = |count: u8| !u64::MAX.unbounded_shl(count.into());
    // A doubt that may be excused must not hide one that is not.
    let mut first = doubts.into_iter().flatten().min_by_key(|it| it.origin.may_be_speculated())?;
    let result = match dependence {
        Dependence::Whole => u64::MAX,
        Dependence::Parts { input_bits, result_bits } => (0..64 / input_bits.max(result_bits))
            .filter(|part| any >> (part * input_bits) & ones(input_bits) != 0)
            .map(|part| ones(result_bits) << (part * result_bits))
            .sum(),
        Dependence::Packed { .. } if bits[2] | bits[3] != 0 => u64::MAX,
        Dependence::Packed { result_bits } => {
            let part = |input: u64| if input == 0 { 0 } else { ones(result_bits) };
            part(bits[0]) << result_bits | part(bits[1])
        }
        Dependence::Integer(Operation::Select, _) if bits[2] & 1 == 0 => {
            return doubts[usize::from(values[2] & 1 == 0)];
        }
        Dependence::Integer(Operation::Select, _) => {
            first = doubts[2]?;
            // Where the two are the same, it does not matter which is chosen.
            let differing = values[0] ^ values[1] | bits[0] | bits[1];
            // Compilers copy a `bool` out of a predicate by choosing between 1 and 0.
            if differing == 1 {
                return Some(Doubt { bits: 1, ..first });
            }
            differing
        }
        Dependence::Integer(operation, ty) => match moved_bits(operation, ty, values, bits) {
            Some(moved) if is_scaling(operation, ty, values[1], bits[0]) => moved,
            Some(bits) => {
                // Of parts that are packed together, a computed one makes the whole computed.
                let origin = doubts.into_iter().flatten().filter(|doubt| doubt.origin.is_computed);
                let origin = origin.min_by_key(|doubt| doubt.origin.may_be_speculated());
                return Some(Doubt { bits, ..origin.unwrap_or(first) });
            }
            None => computed_bits(operation, ty, values, bits),
        },
    };
    Some(first.computed(result))
}

/// Whether a shift is arithmetic, as in `x * 2`. One that packs moves whole bytes, or a value that is
/// written in part.
fn is_scaling(operation: Operation, ty: IntegerType, by: u64, bits: u64) -> bool {
    let count = match operation {
        Operation::ShiftLeft | Operation::ShiftRight => by as u32,
        Operation::MultiplyWide => by.trailing_zeros(),
        _ => 0,
    };
    !count.is_multiple_of(8) && ty.extend(!bits) == 0
}

/// For the operations with which compilers copy, pack and unpack. `None` for any other.
fn moved_bits(
    operation: Operation,
    ty: IntegerType,
    values: [u64; 4],
    bits: [u64; 4],
) -> Option<u64> {
    let ([a, b, c, _], [in_a, in_b, in_c, _]) = (values, bits);
    let on_bits = |b: u64| apply(operation, ty, in_a, b, c);
    Some(match operation {
        Operation::Copy | Operation::Convert(_) | Operation::ReverseBits => on_bits(0)?,
        Operation::ShiftLeft | Operation::ShiftRight | Operation::ExtractField
            if (in_b | in_c) as u32 == 0 =>
        {
            on_bits(b)?
        }
        Operation::Permute if in_c as u16 == 0 => on_bits(in_b)?,
        // Compilers widen and shift in one step.
        Operation::MultiplyWide if in_b == 0 && ty.extend(b).is_power_of_two() => on_bits(b)?,
        // They also pack by adding parts that have no bit in common.
        Operation::Add
            if ty.extend((a | in_a) & (b | in_b)) == 0 && ty.extend(!(in_a | in_b)) != 0 =>
        {
            ty.extend(in_a | in_b)
        }
        Operation::And | Operation::Or | Operation::Logic(_) => {
            // A bit is in doubt if any choice of the doubtful ones gives another result.
            let choose = |value: u64, bits: u64, flips: u8| {
                if flips & 1 == 1 { value ^ bits } else { value }
            };
            let result = |choice: u8| {
                let inputs = [
                    choose(a, in_a, choice),
                    choose(b, in_b, choice >> 1),
                    choose(c, in_c, choice >> 2),
                ];
                apply(operation, ty, inputs[0], inputs[1], inputs[2]).unwrap_or(0)
            };
            (1..8).fold(0, |differing, choice| differing | result(choice) ^ result(0))
        }
        _ => return None,
    })
}

fn computed_bits(operation: Operation, ty: IntegerType, values: [u64; 4], bits: [u64; 4]) -> u64 {
    let width = IntegerType::unsigned(ty.bits);
    let ([a, b], [in_a, in_b]) =
        ([0, 1].map(|at| values[at]), [0, 1].map(|at| width.extend(bits[at])));
    // The least and the greatest value that each may have.
    let sign = u64::from(ty.is_signed) << (ty.bits - 1);
    let [(least_a, most_a), (least_b, most_b)] = [(a, in_a), (b, in_b)]
        .map(|(value, bits)| (value & !bits | bits & sign, (value | bits) & !(bits & sign)));
    let result = |a: u64, b: u64| apply(operation, ty, a, b, 0).unwrap_or(0);
    let upwards = |bits: u64| bits | bits.wrapping_neg();
    let is_zero = |value: u64, bits: u64| width.extend(value) | bits == 0;
    match operation {
        Operation::Xor => ty.extend(in_a | in_b),
        Operation::Add => {
            ty.extend(result(a & !in_a, b & !in_b) ^ result(a | in_a, b | in_b) | in_a | in_b)
        }
        Operation::Subtract => {
            ty.extend(result(a & !in_a, b | in_b) ^ result(a | in_a, b & !in_b) | in_a | in_b)
        }
        Operation::Multiply | Operation::MultiplyWide | Operation::MultiplyHigh
            if is_zero(a, in_a) || is_zero(b, in_b) =>
        {
            0
        }
        Operation::Multiply => ty.extend(upwards(in_a | in_b)),
        Operation::Compare(Comparison::Equal | Comparison::NotEqual) => {
            u64::from(in_a | in_b != 0 && width.extend(a ^ b) & !(in_a | in_b) == 0)
        }
        Operation::Compare(_) => result(least_a, most_b) ^ result(most_a, least_b),
        Operation::Minimum | Operation::Maximum
            if result(least_a, least_b) == result(most_a, most_b) =>
        {
            0
        }
        // It reads a wider type than it gives.
        Operation::Saturate(_) => u64::MAX,
        _ if in_a | in_b | width.extend(bits[2]) == 0 => 0,
        Operation::MultiplyWide => u64::MAX,
        _ => ty.extend(u64::MAX),
    }
}
