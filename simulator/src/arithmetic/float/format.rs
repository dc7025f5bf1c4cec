//! The formats of floats. An `f64` holds every value of each exactly.

use super::rounding::Rounding;

/// A sign, an exponent and a fraction, in the low bits of a register.
#[derive(Clone, Copy, PartialEq)]
pub struct Format {
    exponent_bits: u8,
    fraction_bits: u8,
    specials: Specials,
}

/// What a format has besides finite numbers.
#[derive(Clone, Copy, PartialEq)]
enum Specials {
    /// As in IEEE 754, the greatest exponent is for infinities and NaNs.
    Ieee,
    /// All ones is a NaN.
    Nan,
    None,
}

pub const F64: Format = Format::new(11, 52, Specials::Ieee);
pub const F32: Format = Format::new(8, 23, Specials::Ieee);
/// In a register it has the place of an `f32`'s high bits.
pub const TF32: Format = Format::new(8, 10, Specials::Ieee);
pub const BF16: Format = Format::new(8, 7, Specials::Ieee);
pub const F16: Format = Format::new(5, 10, Specials::Ieee);
pub const E5M2: Format = Format::new(5, 2, Specials::Ieee);
pub const E4M3: Format = Format::new(4, 3, Specials::Nan);
const E3M2: Format = Format::new(3, 2, Specials::None);
const E2M3: Format = Format::new(2, 3, Specials::None);
const E2M1: Format = Format::new(2, 1, Specials::None);

/// One float, or two side by side.
#[derive(Clone, Copy, PartialEq)]
pub struct FloatType {
    pub format: Format,
    pub count: u8,
}

impl FloatType {
    /// The types that arithmetic takes.
    pub fn parse(word: &str) -> Option<Self> {
        Some(match word {
            "f64" => F64.single(),
            "f32" => F32.single(),
            "f32x2" => F32.pair(),
            "bf16" => BF16.single(),
            "bf16x2" => BF16.pair(),
            "f16" => F16.single(),
            "f16x2" => F16.pair(),
            _ => return None,
        })
    }

    /// Also those that only `cvt` takes.
    pub fn parse_any(word: &str) -> Option<Self> {
        Some(match word {
            "tf32" => TF32.single(),
            "e5m2x2" => E5M2.pair(),
            "e4m3x2" => E4M3.pair(),
            "e3m2x2" => E3M2.pair(),
            "e2m3x2" => E2M3.pair(),
            "e2m1x2" => E2M1.pair(),
            _ => return Self::parse(word),
        })
    }
}

impl Format {
    const fn new(exponent_bits: u8, fraction_bits: u8, specials: Specials) -> Self {
        Self { exponent_bits, fraction_bits, specials }
    }

    pub const fn single(self) -> FloatType {
        FloatType { format: self, count: 1 }
    }

    pub const fn pair(self) -> FloatType {
        FloatType { format: self, count: 2 }
    }

    /// The bits that a value takes in a register, with any padding.
    #[inline]
    pub fn bits(self) -> u8 {
        (1 + self.exponent_bits + self.fraction_bits).next_power_of_two()
    }

    /// The sign bit.
    #[inline]
    pub fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    #[inline]
    pub fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign() - 1)
    }

    /// The bits of the least normal number.
    #[inline]
    pub fn least_normal(self) -> u64 {
        1 << self.fraction_bits
    }

    /// The bits of the greatest finite number.
    #[inline]
    pub fn greatest(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.sign() - self.least_normal() - 1,
            Specials::Nan => self.sign() - 2,
            Specials::None => self.sign() - 1,
        }
    }

    /// The bits of infinity, or of the greatest number if there is none.
    #[inline]
    pub fn infinity(self) -> u64 {
        self.greatest() + u64::from(self.specials == Specials::Ieee)
    }

    /// The canonical NaN, or the greatest number if there is none.
    #[inline]
    pub fn nan(self) -> u64 {
        self.sign() - 1
    }

    #[inline]
    pub fn is_nan(self, bits: u64) -> bool {
        self.magnitude(bits) > self.infinity()
    }

    /// The NaN that an operation gives. Only in `f64` is it made from an input: the first that is one.
    #[inline]
    pub fn nan_from(self, inputs: [u64; 3]) -> u64 {
        if self != F64 {
            return self.nan();
        }
        let or_else = |other, &input| if self.is_nan(input) { input } else { other };
        inputs.iter().rfold(self.sign() | self.infinity(), or_else) | self.quiet_bit()
    }

    /// A quiet NaN with the sign of `nan`, and as much of its fraction as fits.
    #[inline]
    pub fn nan_like(self, from: Self, nan: u64) -> u64 {
        let fraction = nan << (64 - from.fraction_bits) >> (64 - self.fraction_bits);
        self.signed(nan & from.sign() != 0, self.infinity() | self.quiet_bit() | fraction)
    }

    /// A zero of the same sign in place of a subnormal, if `flushes`.
    #[inline]
    pub fn flushed(self, flushes: bool, bits: u64) -> u64 {
        let is_lost = flushes && self.magnitude(bits) < self.least_normal();
        if is_lost { bits & self.sign() } else { bits }
    }

    /// The value of `bits`. Of a NaN it keeps nothing.
    #[inline(always)]
    pub fn value(self, bits: u64) -> f64 {
        match self {
            F64 => return f64::from_bits(bits),
            F32 => return f32::from_bits(bits as u32).into(),
            BF16 => return f32::from_bits((bits as u32) << 16).into(),
            _ => {}
        }
        // This undoes `round`.
        let magnitude = self.magnitude(bits);
        let binades = (magnitude >> self.fraction_bits).saturating_sub(1);
        let steps = magnitude.wrapping_sub(binades << self.fraction_bits);
        let step = power_of_two(binades as i64 + self.least_exponent() - self.precision());
        let value = match magnitude {
            _ if self.is_nan(bits) => f64::NAN,
            _ if magnitude > self.greatest() => f64::INFINITY,
            _ => f64::from(steps as i32) * step,
        };
        if bits & self.sign() == 0 { value } else { -value }
    }

    /// The bits that `value` rounds to. It is not a NaN.
    ///
    /// A magnitude's bits count the numbers below it: those of each whole binade (the stretch from one
    /// power of two to the next), and then the steps within its own.
    #[inline(always)]
    pub fn round(self, value: f64, rounding: Rounding) -> u64 {
        match (self, rounding) {
            (F64, _) => return value.to_bits(),
            (F32, Rounding::Nearest) => return (value as f32).to_bits().into(),
            _ => {}
        }
        // Every format overflows at this, and the steps below stay few.
        let bounded = value.clamp(-power_of_two(200), power_of_two(200));
        let exponent = self.exponent_of(bounded);
        let steps = rounding.to_integer(bounded * power_of_two(self.precision() - exponent)).abs();
        // A cast would do, but is not vectorised.
        let steps = (steps + power_of_two(52)).to_bits() & u64::from(u32::MAX);
        let binades = (exponent - self.least_exponent()) as u64;
        let may_be_infinite = value.is_infinite() || !rounding.is_towards_zero(value);
        let limit = if may_be_infinite { self.infinity() } else { self.greatest() };
        self.signed(value.is_sign_negative(), limit.min((binades << self.fraction_bits) + steps))
    }

    #[inline]
    fn signed(self, is_negative: bool, magnitude: u64) -> u64 {
        if is_negative { self.sign() | magnitude } else { magnitude }
    }

    #[inline]
    fn quiet_bit(self) -> u64 {
        self.least_normal() / 2
    }

    /// The exponent with which it holds a finite `value`.
    #[inline]
    pub fn exponent_of(self, value: f64) -> i64 {
        ((value.abs().to_bits() >> 52) as i64 - 1023).max(self.least_exponent())
    }

    /// The exponent of the least normal number.
    #[inline]
    pub fn least_exponent(self) -> i64 {
        2 - (1 << (self.exponent_bits - 1))
    }

    #[inline]
    fn precision(self) -> i64 {
        self.fraction_bits.into()
    }
}

#[inline]
pub fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
