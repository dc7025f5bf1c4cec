//! Floats of up to 32 bits, as a tensor core takes them apart and adds them.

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

    pub fn value(self) -> f64 {
        f64::from(self.significand) * power_of_two(self.exponent.clamp(ZERO, -ZERO))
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

/// A format in the manner of IEEE 754.
#[derive(Clone, Copy, PartialEq)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

impl Format {
    pub const E4M3: Self = Self { exponent_bits: 4, fraction_bits: 3 };
    pub const HALF: Self = Self { exponent_bits: 5, fraction_bits: 10 };
    pub const BFLOAT: Self = Self { exponent_bits: 8, fraction_bits: 7 };
    pub const SINGLE: Self = Self { exponent_bits: 8, fraction_bits: 23 };

    #[inline(always)]
    pub fn decode(self, bits: u64) -> Number {
        let (magnitude, one) = (bits & (self.sign() - 1), 1 << self.fraction_bits);
        // `e4m3` has no infinity, and one NaN.
        let least_not_finite = if self == Self::E4M3 { 0x7f } else { self.infinity() };
        let (significand, exponent) = if magnitude == 0 {
            (0.0, ZERO)
        } else if magnitude >= least_not_finite {
            (if magnitude == self.infinity() { f32::INFINITY } else { f32::NAN }, NOT_FINITE)
        } else {
            let above_least = (magnitude >> self.fraction_bits).saturating_sub(1);
            let digits = (magnitude - above_least * one) as i32;
            (digits as f32 / one as f32, self.least_exponent() + above_least as i32)
        };
        let sign = u32::from(bits & self.sign() != 0) << 31;
        Number { significand: f32::from_bits(significand.to_bits() | sign), exponent }
    }

    pub fn nearest(self, value: f64) -> u64 {
        self.encode(value, f64::round_ties_even)
    }

    pub fn towards_zero(self, value: f64) -> u64 {
        self.encode(value, |digits| digits)
    }

    /// `start` plus the products of the `pairs`, in one step of a tensor core. Each term is aligned to
    /// the greatest exponent and cut short, and then they are added exactly. An `f16` is rounded to the
    /// nearest and an `f32` towards zero, and neither is ever a negative zero.
    #[inline]
    pub fn fused_sum<'a>(
        self,
        pairs: impl Iterator<Item = (&'a Number, &'a Number)> + Clone,
        start: Number,
    ) -> u64 {
        let products = || pairs.clone().map(|(a, &b)| a.times(b));
        let least = start.exponent.max(self.least_exponent() - ALIGNMENT_BELOW_LEAST);
        let top = products().fold(least, |top, product| top.max(product.exponent));
        if top > NOT_FINITE / 2 {
            let sum = products().fold(start.significand, |sum, product| sum + product.significand);
            return self.nearest(sum.into());
        }
        let aligned = |term: Number| {
            let exponent = (term.exponent - top + KEPT_BITS).max(-100);
            (term.significand * f32::from_bits(((exponent + 127) as u32) << 23)) as i32
        };
        // Sixteen products of less than 2^27 each fit an `i32`.
        let digits = f64::from(products().map(aligned).sum::<i32>()) + f64::from(aligned(start));
        let sum = digits * power_of_two(top - KEPT_BITS);
        let bits = if self == Self::HALF { self.nearest(sum) } else { self.towards_zero(sum) };
        if bits == self.sign() { 0 } else { bits }
    }

    /// What `round` leaves of a fraction is cut off.
    #[inline(always)]
    fn encode(self, value: f64, round: impl Fn(f64) -> f64) -> u64 {
        if value.is_nan() {
            return self.sign() - 1;
        }
        let exponent = (value.abs().to_bits() >> 52) as i32 - 1023;
        let exponent = exponent.clamp(self.least_exponent(), 2 - self.least_exponent());
        let digits = round(value.abs() * power_of_two(self.fraction_bits as i32 - exponent)) as u32;
        let above_least = (exponent - self.least_exponent()) as u64;
        let magnitude = (above_least << self.fraction_bits) + u64::from(digits);
        magnitude.min(self.infinity()) | if value.is_sign_negative() { self.sign() } else { 0 }
    }

    fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_bits)
    }

    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1))
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
