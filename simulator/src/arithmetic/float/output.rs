//! The modifiers that make a result's bits of its value.

use super::format::Format;
use super::rounding::Rounding;

#[derive(Clone, Copy, PartialEq)]
pub struct Output {
    pub rounding: Rounding,
    /// `.ftz`.
    pub flushes: bool,
    pub clamp: Clamp,
    /// `.satfinite`.
    pub is_finite: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Clamp {
    None,
    /// `.sat`: from 0 to 1, and 0 for a NaN.
    Unit,
    /// `.relu`.
    NotNegative,
}

impl Clamp {
    pub const WORDS: &[(&str, Self)] = &[("sat", Self::Unit), ("relu", Self::NotNegative)];
}

impl Output {
    pub const PLAIN: Self =
        Self { rounding: Rounding::Nearest, flushes: false, clamp: Clamp::None, is_finite: false };
    pub const FLUSHED: Self = Self { flushes: true, ..Self::PLAIN };

    /// The bits of `value`, or `nan` if it is one.
    #[inline(always)]
    pub fn bits(self, format: Format, value: f64, nan: u64) -> u64 {
        let value = match self.clamp {
            Clamp::Unit if value > 0.0 => value.min(1.0),
            Clamp::Unit => 0.0,
            Clamp::NotNegative if value <= 0.0 => 0.0,
            Clamp::NotNegative | Clamp::None => value,
        };
        let bits = format.round(value, self.rounding);
        let sign = bits & format.sign();
        if value.is_nan() {
            nan
        } else if self.flushes && self.is_tiny(format, value) {
            sign
        } else if self.is_finite {
            sign | format.magnitude(bits).min(format.greatest())
        } else {
            bits
        }
    }

    /// Whether `value` is less than normal when it is rounded with a normal number's precision.
    #[inline(always)]
    fn is_tiny(self, format: Format, value: f64) -> bool {
        format.magnitude(format.round(2.0 * value, self.rounding)) < 2 * format.least_normal()
    }
}
