//! The rounding modes, and the operations of IEEE 754 in each.
//!
//! An operation takes values of a format, and gives an `f64` that [`Format::round`] takes to the
//! correctly rounded result. For `f64` that is the result itself. The others have less than half its
//! precision, so that their products are exact, and an inexact quotient or root is never mistaken for
//! one of their numbers or for a tie.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round, StatusAnd};

use super::format::{F64, Format};

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

use Rounding::*;

impl Rounding {
    pub const TO_FLOAT: &[(&str, Self)] =
        &[("rn", Nearest), ("rz", Zero), ("rm", Down), ("rp", Up)];
    pub const TO_INTEGER: &[(&str, Self)] =
        &[("rni", Nearest), ("rzi", Zero), ("rmi", Down), ("rpi", Up)];

    #[inline(always)]
    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Nearest => value.round_ties_even(),
            Zero => value.trunc(),
            Down => value.floor(),
            Up => value.ceil(),
        }
    }

    #[inline(always)]
    pub fn is_towards_zero(self, value: f64) -> bool {
        self == Zero || self == if value < 0.0 { Up } else { Down }
    }

    /// The terms may be any `f64`s whose sum does not overflow.
    #[inline(always)]
    pub fn add(self, format: Format, a: f64, b: f64) -> f64 {
        match (format, self) {
            (F64, Nearest) => a + b,
            (F64, _) => self.soft(|round| soft(a).add_r(soft(b), round)),
            // In this mode alone, terms that cancel give a negative zero.
            (_, Down) => -sum_to_odd(-a, -b),
            _ => sum_to_odd(a, b),
        }
    }

    #[inline(always)]
    pub fn multiply(self, format: Format, a: f64, b: f64) -> f64 {
        match (format, self) {
            (F64, Zero | Down | Up) => self.soft(|round| soft(a).mul_r(soft(b), round)),
            _ => a * b,
        }
    }

    #[inline(always)]
    pub fn multiply_add(self, format: Format, a: f64, b: f64, c: f64) -> f64 {
        match (format, self) {
            (F64, Nearest) => a.mul_add(b, c),
            (F64, _) => self.soft(|round| soft(a).mul_add_r(soft(b), soft(c), round)),
            _ => self.add(format, a * b, c),
        }
    }

    #[inline(always)]
    pub fn divide(self, format: Format, a: f64, b: f64) -> f64 {
        match (format, self) {
            (F64, Zero | Down | Up) => self.soft(|round| soft(a).div_r(soft(b), round)),
            _ => a / b,
        }
    }

    #[inline(always)]
    pub fn square_root(self, format: Format, a: f64) -> f64 {
        let root = a.sqrt();
        match (format, self) {
            (F64, Zero | Down) if Up.multiply(F64, root, root) > a => root.next_down(),
            (F64, Up) if Down.multiply(F64, root, root) < a => root.next_up(),
            _ => root,
        }
    }

    #[inline(never)]
    fn soft(self, operation: impl Fn(Round) -> StatusAnd<Double>) -> f64 {
        let round = match self {
            Nearest => Round::NearestTiesToEven,
            Zero => Round::TowardZero,
            Down => Round::TowardNegative,
            Up => Round::TowardPositive,
        };
        f64::from_bits(operation(round).value.to_bits() as u64)
    }
}

fn soft(value: f64) -> Double {
    Double::from_bits(value.to_bits().into())
}

/// The exact sum, or else its neighbour whose last bit is 1. That bit stands for all that were lost.
#[inline(always)]
fn sum_to_odd(a: f64, b: f64) -> f64 {
    // Knuth's two-sum. The error is exact, or a NaN if the sum is not finite.
    let sum = a + b;
    let from_b = sum - a;
    let error = (a - (sum - from_b)) + (b - from_b);
    let is_too_far = (error < 0.0) != (sum < 0.0);
    let odd = f64::from_bits(sum.to_bits().wrapping_sub(is_too_far.into()) | 1);
    if error.abs() > 0.0 { odd } else { sum }
}
