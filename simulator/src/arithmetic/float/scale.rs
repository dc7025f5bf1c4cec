//! `cvt` to and from `ue8m0`, a scale factor. It is an `f32`'s exponent alone, and all ones is a NaN.

use super::format::{BF16, F32, FloatType};
use crate::arithmetic::calculation::by_parts;
use crate::arithmetic::{Calculation, Dependence};
use crate::modifiers::Modifiers;

pub const TYPE: &str = "ue8m0x2";
const NAN: u64 = 0xff;

pub fn calculation(words: &mut Modifiers, inputs: usize) -> Option<Calculation> {
    // The type's word comes first if it is the result's.
    let is_result = words.choice(&[(TYPE, true), ("bf16x2", false)])?;
    if !is_result {
        let is_valid = words.flag(TYPE) && words.flag("rn") && inputs == 1;
        let widen = |inputs| by_parts(inputs, 2, (8, 16), |[scale, ..]| to_bfloat(scale & 0xff));
        return is_valid.then(|| Calculation::new(Dependence::of_parts(2, (8, 16)), widen));
    }
    let rounds_up = words.choice(&[("rz", false), ("rp", true)])?;
    let limit = if words.flag("satfinite") { NAN - 1 } else { NAN };
    let scale = move |single| from_single(single, rounds_up, limit);
    match (words.take(FloatType::parse)?, inputs) {
        (from, 2) if from == F32.single() => {
            let narrow = move |[a, b, ..]: [u64; 4]| scale(a) << 8 | scale(b);
            Some(Calculation::new(Dependence::Packed { result_bits: 8 }, narrow))
        }
        (from, 1) if from == BF16.pair() => {
            let narrow = move |inputs| by_parts(inputs, 2, (16, 8), |[a, ..]| scale(a << 16));
            Some(Calculation::new(Dependence::of_parts(2, (16, 8)), narrow))
        }
        _ => None,
    }
}

fn from_single(bits: u64, rounds_up: bool, limit: u64) -> u64 {
    let (magnitude, binade) = (F32.magnitude(bits), F32.least_normal());
    match magnitude {
        _ if F32.is_nan(bits) => NAN,
        // The least scale is half the least normal `f32`.
        _ if rounds_up && magnitude > binade / 2 => magnitude.div_ceil(binade).min(limit),
        _ => (magnitude / binade).min(limit),
    }
}

fn to_bfloat(scale: u64) -> u64 {
    match scale {
        0 => BF16.least_normal() / 2,
        NAN => BF16.nan(),
        _ => scale * BF16.least_normal(),
    }
}
