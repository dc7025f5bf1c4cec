//! Random elements that reach the corners of a tensor core's arithmetic.

use super::bits;
use crate::random::Random;

/// What the floats of one product are like.
#[derive(Clone, Copy, PartialEq)]
pub enum Mix {
    /// Terms cancel.
    NearOne,
    /// Terms lose their low bits.
    Spread,
    AnyBits,
    /// Subnormal factors, and sums near the least normal.
    Small,
    /// Sums of subnormal size, from a C of zero.
    Tiny,
    /// A few powers of two of that size, whose sums are ties.
    Ties,
    /// Sums overflow, and some elements are not finite.
    Huge,
    /// Mostly zeros, of either sign.
    Zeros,
}

impl Mix {
    pub const ALL: [Self; 8] = {
        use Mix::*;
        [NearOne, Spread, AnyBits, Small, Tiny, Ties, Huge, Zeros]
    };
}

/// A register full of elements of A or B, or of C.
pub fn register(random: &mut Random, ty: &str, mix: Mix, is_c: bool) -> u64 {
    let (exponent_bits, fraction_bits) = match ty {
        "e4m3" => (4, 3),
        "e5m2" => (5, 2),
        "f16" => (5, 10),
        "bf16" => (8, 7),
        "tf32" | "f32" => (8, 23),
        "f64" => (11, 52),
        // Half of these are about to overflow.
        "s32" if random.one_in(2) => return (1 << 31) - 300 + random.u64() % 600,
        _ => return random.u32().into(),
    };
    let element = |at| float(random, exponent_bits, fraction_bits, mix, is_c) << (at * bits(ty));
    (0..32_usize.div_ceil(bits(ty))).map(element).sum()
}

fn float(random: &mut Random, exponent_bits: u32, fraction_bits: u32, mix: Mix, is_c: bool) -> u64 {
    let (last, bias) = ((1 << exponent_bits) - 1, (1 << (exponent_bits - 1)) - 1);
    let sign = (random.u64() & 1) << (exponent_bits + fraction_bits);
    let fraction = random.u64() >> (64 - fraction_bits);
    let one_bit = 1 << random.below(fraction_bits as usize);
    // The square of a factor with this exponent is the least normal.
    let root = bias / 2;
    let (exponents, fraction): (_, u64) = match mix {
        Mix::NearOne => (bias - 2..=bias + 2, fraction),
        Mix::Spread => (bias - 7..=bias + 6, fraction),
        Mix::AnyBits => (0..=last, fraction),
        Mix::Small if is_c || random.one_in(8) => (0..=1, fraction / one_bit),
        Mix::Small => (root - 3..=root + 3, fraction),
        Mix::Tiny | Mix::Ties if is_c => return sign,
        Mix::Tiny => (root - 13..=root - 3, fraction),
        Mix::Ties if random.one_in(2) => return sign,
        Mix::Ties if random.one_in(2) => (0..=0, random.pick(&[1, 2])),
        Mix::Ties => (root - 5..=root - 4, 0),
        Mix::Huge if random.one_in(50) => (last..=last, random.pick(&[0, 0, 1, fraction])),
        Mix::Huge if random.one_in(20) => return sign,
        Mix::Huge if is_c => (last - 3..=last - 1, fraction),
        Mix::Huge => (bias + root - 3..=bias + root + 1, fraction),
        Mix::Zeros if random.one_in(6) => (0..=bias, fraction),
        Mix::Zeros => return sign,
    };
    let exponent: i32 = exponents.start() + random.below(exponents.clone().count()) as i32;
    sign | (exponent.max(0) as u64) << fraction_bits | fraction
}
