//! Floats of up to 32 bits, as a tensor core takes them apart and adds them.

use crate::arithmetic::Rounding;
use crate::arithmetic::format::{F16, F32, Format, power_of_two};

/// The bits that a tensor core keeps below the point of the term with the greatest exponent.
const KEPT_BITS: i32 = 25;

/// How far below the least exponent of its format a sum may align its terms.
const ALIGNMENT_BELOW_LEAST: i32 = 7;

/// The exponents of zero, and of infinity and NaN. A product with such a factor stays far outside
/// the range of the others, and that of zero and infinity is not finite.
const ZERO: i32 = -1_000;
const NOT_FINITE: i32 = 10_000;

/// `significand * 2^exponent`. A subnormal keeps the least exponent of its format.
#[derive(Clone, Copy)]
pub struct Number {
    significand: f32,
    exponent: i32,
}

impl Number {
    pub const ZERO: Self = Self { significand: 0.0, exponent: ZERO };

    #[inline(always)]
    pub fn decode(format: Format, bits: u64) -> Self {
        let value = format.value(bits);
        if value == 0.0 || !value.is_finite() {
            return Self {
                significand: value as f32,
                exponent: if value == 0.0 { ZERO } else { NOT_FINITE },
            };
        }
        let exponent = format.exponent_of(value);
        Self { significand: (value * power_of_two(-exponent)) as f32, exponent: exponent as i32 }
    }

    pub fn value(self) -> f64 {
        f64::from(self.significand) * power_of_two(self.exponent.clamp(ZERO, -ZERO).into())
    }

    /// Exact, since no factor has more than 11 bits.
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self {
            significand: self.significand * other.significand,
            exponent: self.exponent + other.exponent,
        }
    }
}

pub fn nearest(format: Format, value: f64) -> u64 {
    if value.is_nan() { format.nan() } else { format.round(value, Rounding::Nearest) }
}

/// `start` plus the products of the `pairs`, in one step of a tensor core. Each term is aligned to the
/// greatest exponent and cut short, and then they are added exactly. An `f16` is rounded to the nearest
/// and an `f32` towards zero, though it can still overflow. Neither is ever a negative zero.
#[inline]
pub fn fused_sum<'a>(
    format: Format,
    pairs: impl Iterator<Item = (&'a Number, &'a Number)> + Clone,
    start: Number,
) -> u64 {
    let products = || pairs.clone().map(|(a, &b)| a.times(b));
    let least = start.exponent.max(format.least_exponent() as i32 - ALIGNMENT_BELOW_LEAST);
    let top = products().fold(least, |top, product| top.max(product.exponent));
    if top > NOT_FINITE / 2 {
        let sum = products().fold(start.significand, |sum, product| sum + product.significand);
        return nearest(format, sum.into());
    }
    let aligned = |term: Number| {
        let exponent = (term.exponent - top + KEPT_BITS).max(-100);
        (term.significand * f32::from_bits(((exponent + 127) as u32) << 23)) as i32
    };
    // Sixteen products of less than 2^27 each fit an `i32`.
    let digits = f64::from(products().map(aligned).sum::<i32>()) + f64::from(aligned(start));
    let sum = digits * power_of_two((top - KEPT_BITS).into());
    let is_cut = format != F16 && sum.abs() < power_of_two(f32::MAX_EXP.into());
    let bits = if is_cut { F32.round(sum, Rounding::Zero) } else { nearest(format, sum) };
    if bits == format.sign() { 0 } else { bits }
}
