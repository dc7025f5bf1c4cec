//! How a row of A, a column of B and an element of C make an element of D.

use std::iter::zip;

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};

use super::float::{Number, fused_sum, nearest};
use super::form::Element;
use crate::arithmetic::format::{BF16, E4M3, F16, F32, Format};

/// The arithmetic of one family of types.
pub trait Sum {
    /// An element of A or B, made ready for all the sums that it is part of.
    type Factor: Copy;

    fn factor(element: Element, bits: u64) -> Self::Factor;

    /// The bits of an element of D.
    fn sum(&self, a: &[Self::Factor], b: &[Self::Factor], c: u64) -> u64;
}

#[derive(Clone, Copy)]
pub enum Integers {
    Wrapping,
    Saturating,
    /// `xor.popc`. `and.popc` is a plain product of bits.
    Differing,
}

impl Sum for Integers {
    type Factor = i16;

    fn factor(element: Element, bits: u64) -> i16 {
        match element {
            Element::S4 => (bits as i16) << 12 >> 12,
            Element::S8 => (bits as i8).into(),
            _ => bits as i16,
        }
    }

    fn sum(&self, a: &[i16], b: &[i16], c: u64) -> u64 {
        let pairs = a.iter().zip(b).map(|(&a, &b)| (i32::from(a), i32::from(b)));
        let c = c as i32;
        (match self {
            Self::Wrapping => c.wrapping_add(pairs.map(|(a, b)| a * b).sum()),
            Self::Saturating => c.saturating_add(pairs.map(|(a, b)| a * b).sum()),
            Self::Differing => c.wrapping_add(pairs.map(|(a, b)| a ^ b).sum()),
        }) as u64
    }
}

/// One fused multiply-add after the other.
pub struct Doubles(pub Round);

impl Sum for Doubles {
    type Factor = f64;

    fn factor(_: Element, bits: u64) -> f64 {
        f64::from_bits(bits)
    }

    fn sum(&self, a: &[f64], b: &[f64], c: u64) -> u64 {
        let step = |sum: f64, (&a, &b): (&f64, &f64)| {
            let result = if self.0 == Round::NearestTiesToEven {
                a.mul_add(b, sum)
            } else {
                let [a, b, sum] = [a, b, sum].map(|it| Double::from_bits(it.to_bits().into()));
                f64::from_bits(a.mul_add_r(b, sum, self.0).value.to_bits() as u64)
            };
            if !result.is_nan() {
                return result;
            }
            // Hosts differ in which NaN they give.
            let nan = [b, sum, a].into_iter().find(|it| it.is_nan());
            f64::from_bits(nan.map_or(0xfff8 << 48, |nan| nan.to_bits() | 1 << 51))
        };
        a.iter().zip(b).fold(f64::from_bits(c), step).to_bits()
    }
}

pub struct Floats {
    pub steps: Steps,
    pub c: Format,
    pub d: Format,
}

/// What ptxas makes of a product of floats for sm_90.
#[derive(Clone, Copy)]
pub enum Steps {
    /// The tensor core adds so many products to C at a time.
    Fused(usize),
    /// For 8-bit floats, the tensor core sums the low half of each register and then the high one.
    /// C is added last.
    Halves,
    /// For `m8n8k4`, the products are summed as `f32`, and C is added last.
    Scalar,
}

impl Sum for Floats {
    type Factor = Number;

    #[inline]
    fn factor(element: Element, bits: u64) -> Number {
        match element {
            // The tensor core gets these as `f16`, in which none is subnormal.
            Element::E4M3 => Number::decode(F16, nearest(F16, E4M3.value(bits))),
            Element::E5M2 => Number::decode(F16, bits << 8),
            Element::BF16 => Number::decode(BF16, bits),
            Element::TF32 => Number::decode(F32, bits & !0x1fff),
            _ => Number::decode(F16, bits),
        }
    }

    fn sum(&self, a: &[Number], b: &[Number], c: u64) -> u64 {
        let c = Number::decode(self.c, c);
        let format = if self.c == self.d { self.c } else { F32 };
        let sum = match self.steps {
            Steps::Fused(count) if count == a.len() && self.c == self.d => {
                return fused_sum(format, zip(a, b), c);
            }
            Steps::Fused(count) => {
                let c = Number::decode(format, nearest(format, c.value()));
                let chunks = a.chunks(count).zip(b.chunks(count));
                chunks
                    .fold(c, |sum, (a, b)| {
                        Number::decode(format, fused_sum(format, zip(a, b), sum))
                    })
                    .value()
            }
            Steps::Halves => {
                let registers = zip(a.as_chunks::<4>().0, b.as_chunks::<4>().0);
                let half = |at| {
                    registers.clone().flat_map(move |(a, b)| zip(&a[at..at + 2], &b[at..at + 2]))
                };
                let low = Number::decode(format, fused_sum(format, half(0), Number::ZERO));
                Number::decode(format, fused_sum(format, half(2), low)).value() + c.value()
            }
            Steps::Scalar => {
                let products = a.iter().zip(b).map(|(a, b)| (a.value() * b.value()) as f32);
                // For an `f16` the first step is a multiplication, which keeps a negative zero.
                let zero = if self.d == F16 { -0.0 } else { 0.0 };
                (products.fold(zero, |sum, product| sum + product) + c.value() as f32).into()
            }
        };
        nearest(self.d, sum)
    }
}

/// Whether any bit of any term is set, which `spread` asks.
pub struct AnyBit;

impl Sum for AnyBit {
    type Factor = bool;

    fn factor(_: Element, bits: u64) -> bool {
        bits != 0
    }

    fn sum(&self, a: &[bool], b: &[bool], c: u64) -> u64 {
        if c != 0 || a.contains(&true) || b.contains(&true) { u64::MAX } else { 0 }
    }
}
