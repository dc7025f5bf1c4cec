//! The instructions on integers: the operations that `expand` gives, and the few forms that it lacks.

mod dot_product;
mod operation;
mod video;

use device_repr_ptx::integer::{IntegerType, Operation};
use device_repr_ptx::program::Opcode;
pub use operation::integer;
use operation::{S16, S32, U16, U32, result};

use super::calculation::{Inputs, by_parts};
use super::{Calculation, Dependence};
use crate::modifiers::Modifiers;

pub fn calculation(opcode: Opcode, words: &mut Modifiers, inputs: usize) -> Option<Calculation> {
    match (opcode, inputs) {
        (Opcode::Add, 2) => packed_or_clamped(Operation::Add, words),
        (Opcode::Min, 2) => packed_or_clamped(Operation::Minimum, words),
        (Opcode::Max, 2) => packed_or_clamped(Operation::Maximum, words),
        (Opcode::Mad, 3) => saturated_high_product(S32, 32, words),
        (Opcode::Mad24, 3) => saturated_high_product(IntegerType::signed(24), 16, words),
        (Opcode::Dp4a, 3) => dot_product::calculation(4, 0, words),
        (Opcode::Dp2a, 3) => {
            dot_product::calculation(2, words.choice(&[("lo", 0), ("hi", 16)])?, words)
        }
        (Opcode::Fns, 3) if words.flag("b32") => Some(Calculation::new(Dependence::Whole, nth_bit)),
        (Opcode::Cvt, 2 | 3) if words.flag("pack") => pack(words, inputs),
        (_, 3) => video::calculation(opcode, words),
        _ => None,
    }
}

/// The forms for pairs of 16 bits, and those with `.relu`.
fn packed_or_clamped(operation: Operation, words: &mut Modifiers) -> Option<Calculation> {
    let is_clamped = operation != Operation::Add && words.flag("relu");
    let ty = match words.choice(&[("u16x2", U16), ("s16x2", S16), ("s32", S32)])? {
        S32 if !is_clamped => return None,
        ty => ty,
    };
    let (count, bits) = (32 / ty.bits, (ty.bits, ty.bits));
    Some(Calculation::new(Dependence::of_parts(count, bits), move |inputs| {
        by_parts(inputs, count, bits, |[a, b, _]| {
            let part = result(operation, ty, [a, b, 0]);
            if is_clamped && ty.number(part) < 0 { 0 } else { part }
        })
    }))
}

/// `mad.hi.sat.s32` and `mad24.hi.sat.s32`.
fn saturated_high_product(
    factor: IntegerType,
    dropped_bits: u8,
    words: &mut Modifiers,
) -> Option<Calculation> {
    let sum = move |[a, b, c, _]: Inputs| {
        saturated(S32, ((factor.number(a) * factor.number(b)) >> dropped_bits) + S32.number(c))
    };
    let is_named = ["hi", "sat", "s32"].iter().all(|word| words.flag(word));
    is_named.then(|| Calculation::new(Dependence::Whole, sum))
}

/// `fns`: the position of the set bit that is `offset` set bits from `base`, which counts as the first.
fn nth_bit([mask, base, offset, _]: Inputs) -> u64 {
    let (base, offset) = (U32.extend(base), offset as i32);
    let set = (0..32).filter(|position| mask >> position & 1 == 1);
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    let found = match offset {
        i32::MIN => Some(0),
        _ if base >= 32 => None,
        0 => set.into_iter().find(|&position| position == base),
        1.. => set.filter(|&position| position >= base).nth(skipped),
        _ => set.filter(|&position| position <= base).nth_back(skipped),
    };
    found.unwrap_or(u64::MAX)
}

/// `cvt.pack`: `a` above `b`, each saturated, and `c` above both.
fn pack(words: &mut Modifiers, inputs: usize) -> Option<Calculation> {
    let to = words.take(|word| {
        let is_signed = word.starts_with('s');
        let bits = word.strip_prefix(['s', 'u'])?.parse().ok()?;
        matches!(bits, 2 | 4 | 8 | 16).then_some(IntegerType { bits, is_signed })
    })?;
    let dependence = match (to.bits, inputs) {
        (16, 2) => Dependence::Packed { result_bits: 16 },
        (..16, 3) if words.flag("b32") => Dependence::Whole,
        _ => return None,
    };
    let part = move |input| IntegerType::unsigned(to.bits).extend(saturated(to, S32.number(input)));
    let pack = move |[a, b, c, _]: Inputs| (c << to.bits | part(a)) << to.bits | part(b);
    (words.flag("sat") && words.flag("s32")).then(|| Calculation::new(dependence, pack))
}

fn word_type(words: &mut Modifiers) -> Option<IntegerType> {
    words.choice(&[("u32", U32), ("s32", S32)])
}

fn saturated(ty: IntegerType, number: i128) -> u64 {
    number.clamp(ty.min(), ty.max()) as u64
}
