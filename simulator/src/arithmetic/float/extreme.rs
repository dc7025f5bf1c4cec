//! `min` and `max` of floats.

use super::format::{F16, F32, F64, FloatType};
use crate::arithmetic::calculation::{Inputs, WarpLoop, by_parts, own_loops};
use crate::arithmetic::{Calculation, Dependence};
use crate::modifiers::Modifiers;

#[derive(Clone, Copy, PartialEq)]
pub struct Extreme {
    is_maximum: bool,
    ty: FloatType,
    flushes: bool,
    /// `.NaN`: one NaN makes the result a NaN. Otherwise the other input is taken.
    spreads_nan: bool,
    /// `.abs`.
    is_of_magnitudes: bool,
    /// `.xorsign`.
    multiplies_signs: bool,
    has_third_input: bool,
}

const COMMON: &[(Extreme, WarpLoop)] = own_loops!(Extreme::new:
    false => [(F32.single(), false), (F32.single(), true), (F64.single(), false)],
    true => [(F32.single(), false), (F32.single(), true), (F64.single(), false), (F16.pair(), false)],
);

pub fn calculation(is_maximum: bool, words: &mut Modifiers, inputs: usize) -> Option<Calculation> {
    let ty = words.take(FloatType::parse).filter(|_| matches!(inputs, 2 | 3))?;
    let extreme = Extreme {
        spreads_nan: words.flag("NaN"),
        is_of_magnitudes: words.flag("abs"),
        multiplies_signs: inputs == 2 && words.flag("xorsign"),
        has_third_input: inputs == 3,
        ..Extreme::new(is_maximum, (ty, words.flag("ftz")))
    };
    let dependence = Dependence::of_parts(ty.count, (ty.format.bits(), ty.format.bits()));
    Some(Calculation::new(dependence, move |it| extreme.result(it)).faster(extreme, COMMON))
}

impl Extreme {
    pub const fn new(is_maximum: bool, (ty, flushes): (FloatType, bool)) -> Self {
        Self {
            is_maximum,
            ty,
            flushes,
            spreads_nan: false,
            is_of_magnitudes: false,
            multiplies_signs: false,
            has_third_input: false,
        }
    }

    #[inline(always)]
    pub fn result(self, inputs: Inputs) -> u64 {
        let bits = self.ty.format.bits();
        by_parts(
            inputs,
            self.ty.count,
            (bits, bits),
            #[inline(always)]
            |[a, b, c]| {
                let of_two = self.of_two(a, b);
                if self.has_third_input { self.of_two(of_two, c) } else { of_two }
            },
        )
    }

    #[inline(always)]
    fn of_two(self, a: u64, b: u64) -> u64 {
        let format = self.ty.format;
        let sign = if self.multiplies_signs { (a ^ b) & format.sign() } else { 0 };
        let input = |bits| {
            let bits = format.flushed(self.flushes, bits);
            if self.is_of_magnitudes { format.magnitude(bits) } else { bits }
        };
        let (a, b) = (input(a), input(b));
        // This order has -0 before +0.
        let rank = |bits| {
            let magnitude = format.magnitude(bits) as i64;
            if bits & format.sign() == 0 { magnitude } else { !magnitude }
        };
        match (format.is_nan(a), format.is_nan(b)) {
            (false, false) => sign | if (rank(a) > rank(b)) == self.is_maximum { a } else { b },
            (false, true) if !self.spreads_nan => sign | a,
            (true, false) if !self.spreads_nan => sign | b,
            _ => format.nan_from([b, a, 0]),
        }
    }
}
