//! `cvt`, where either side is a float.

use device_repr_ptx::integer::IntegerType;

use super::format::{BF16, E4M3, F16, F32, F64, Format, TF32};
use super::output::{Clamp, Output};
use super::rounding::Rounding;
use super::{NumberType, scale};
use crate::arithmetic::calculation::{Inputs, WarpLoop, by_parts, own_loops};
use crate::arithmetic::{Calculation, Dependence};
use crate::modifiers::Modifiers;

use NumberType::{Float, Integer};

/// The low bits of an `f32` that a `tf32` lacks.
const TF32_PADDING: u8 = 13;

#[derive(Clone, Copy, PartialEq)]
struct Conversion {
    from: NumberType,
    to: NumberType,
    /// Whether it rounds to an integer.
    is_integral: bool,
    /// Here `.ftz` concerns only a side that is an `f32`.
    output: Output,
}

const SINGLE: NumberType = Float(F32.single());
const DOUBLE: NumberType = Float(F64.single());
const HALF: NumberType = Float(F16.single());
const BFLOAT: NumberType = Float(BF16.single());
const HALVES: NumberType = Float(F16.pair());
const S32: NumberType = Integer(IntegerType::signed(32));
const U32: NumberType = Integer(IntegerType::U32);

/// Whether a conversion is integral, and its output.
type How = (bool, Output);
const NEAREST: How = (false, Output::PLAIN);
const SATURATED: How = (false, Output { clamp: Clamp::Unit, ..Output::PLAIN });
const FINITE: How = (false, Output { is_finite: true, ..Output::PLAIN });
const ROUNDED: How = (true, Output::PLAIN);
const TRUNCATED: How = (true, Output { rounding: Rounding::Zero, ..Output::PLAIN });
const FLOORED: How = (true, Output { rounding: Rounding::Down, ..Output::PLAIN });

const COMMON: &[(Conversion, WarpLoop)] = own_loops!(Conversion::new:
    (SINGLE, NEAREST) => [DOUBLE, HALF, BFLOAT, HALVES, Float(BF16.pair())],
    (SINGLE, SATURATED) => [SINGLE],
    (SINGLE, FINITE) => [Float(E4M3.pair())],
    (SINGLE, ROUNDED) => [SINGLE, S32],
    (SINGLE, TRUNCATED) => [SINGLE, S32, U32],
    (SINGLE, FLOORED) => [SINGLE],
    (DOUBLE, NEAREST) => [SINGLE],
    (HALF, NEAREST) => [SINGLE],
    (BFLOAT, NEAREST) => [SINGLE],
    (Float(E4M3.pair()), NEAREST) => [HALVES],
    (S32, NEAREST) => [SINGLE, DOUBLE],
    (U32, NEAREST) => [SINGLE, DOUBLE],
    (Integer(IntegerType::signed(16)), NEAREST) => [SINGLE],
    (Integer(IntegerType::unsigned(16)), NEAREST) => [SINGLE],
);

pub fn calculation(words: &mut Modifiers, inputs: usize) -> Option<Calculation> {
    if words.any(|word| word == scale::TYPE) {
        return scale::calculation(words, inputs);
    }
    let (to, from) = (words.take(NumberType::parse)?, words.take(NumberType::parse)?);
    let is_finite = words.flag("satfinite");
    if (to, from, inputs) == (Float(TF32.single()), SINGLE, 1) && words.flag("rna") {
        return Some(Calculation::new(Dependence::Whole, move |[a, ..]| tf32_away(a, is_finite)));
    }
    let integral = words.choice(Rounding::TO_INTEGER);
    let rounding = integral.or_else(|| words.choice(Rounding::TO_FLOAT));
    let output = Output {
        rounding: rounding.unwrap_or(Rounding::Nearest),
        // With a directed rounding, a GPU makes the least `f16` of what it should have flushed.
        flushes: words.flag("ftz") && to != HALF,
        clamp: words.choice(Clamp::WORDS).unwrap_or(Clamp::None),
        is_finite,
    };
    let is_valid = match (to, from) {
        (Integer(_), _) => integral.is_some() && output.clamp != Clamp::NotNegative && !is_finite,
        (_, Integer(_)) => integral.is_none() && rounding.is_some(),
        _ => to == from || integral.is_none() && (rounding.is_some() || to.bits() >= from.bits()),
    };
    let dependence = match (to.count(), from.count(), inputs) {
        _ if !is_valid || from == Float(TF32.single()) => return None,
        (1, 1, 1) => Dependence::Whole,
        (2, 2, 1) => Dependence::Parts { input_bits: from.bits(), result_bits: to.bits() },
        (2, 1, 2) if from == SINGLE => Dependence::Packed { result_bits: to.bits() },
        _ => return None,
    };
    let conversion = Conversion::new((from, (integral.is_some(), output)), to);
    let calculation = Calculation::new(dependence, move |it| conversion.result(it));
    Some(calculation.faster(conversion, COMMON))
}

impl Conversion {
    const fn new((from, (is_integral, output)): (NumberType, How), to: NumberType) -> Self {
        Self { from, to, is_integral, output }
    }

    #[inline(always)]
    fn result(self, [a, b, ..]: Inputs) -> u64 {
        let (from, to) = match (self.from, self.to) {
            (Float(from), Integer(to)) => return self.float_to_integer(from.format, to, a),
            (from, to) => (from, to),
        };
        // Two inputs are the parts of one, with the first above.
        let whole =
            if to.count() > from.count() { a << 32 | IntegerType::U32.extend(b) } else { a };
        by_parts(
            [whole, 0, 0, 0],
            to.count(),
            (from.bits(), to.bits()),
            #[inline(always)]
            |[part, ..]| match (from, to) {
                (Float(from), Float(to)) => self.float_to_float(from.format, to.format, part),
                (Integer(from), Float(to)) => self.integer_to_float(from, to.format, part),
                (_, Integer(_)) => unreachable!("one side is a float"),
            },
        )
    }

    #[inline(always)]
    fn float_to_float(self, from: Format, to: Format, bits: u64) -> u64 {
        let flushes = self.output.flushes;
        let only_moves = !self.is_integral && !flushes && self.output.clamp == Clamp::None;
        let nan = match (from, to) {
            (F32, F32) | (F64, F64) if only_moves => return bits,
            (BF16, F32) if only_moves => return bits << 16,
            (F32, F64) if flushes => F64.nan_like(F32, F32.nan()),
            (F64, _) | (_, F64) => to.nan_like(from, bits),
            _ => to.nan(),
        };
        let output = Output { flushes: flushes && to == F32, ..self.output };
        let bits = output.bits(to, self.value(from, bits), nan);
        if to == TF32 { bits << TF32_PADDING } else { bits }
    }

    #[inline(always)]
    fn float_to_integer(self, from: Format, to: IntegerType, bits: u64) -> u64 {
        let value = self.value(from, bits);
        if value.is_nan() {
            if from == F64 || to.bits == 64 { to.extend(1 << (to.bits - 1)) } else { 0 }
        } else if to.is_signed {
            (value as i64).clamp(to.min() as i64, to.max() as i64) as u64
        } else {
            (value as u64).min(to.max() as u64)
        }
    }

    #[inline(always)]
    fn integer_to_float(self, from: IntegerType, to: Format, bits: u64) -> u64 {
        let bits = from.extend(bits);
        let exact =
            |word| if from.is_signed { f64::from(word as i32) } else { f64::from(word as u32) };
        let value = if from.bits == 64 {
            let high = exact(bits >> 32) * (1_u64 << 32) as f64;
            self.output.rounding.add(to, high, f64::from(bits as u32))
        } else {
            exact(bits)
        };
        self.output.bits(to, value, 0)
    }

    #[inline(always)]
    fn value(self, from: Format, bits: u64) -> f64 {
        let value = from.value(from.flushed(self.output.flushes && from == F32, bits));
        if self.is_integral { self.output.rounding.to_integer(value) } else { value }
    }
}

/// `cvt.rna.tf32.f32`, which rounds a tie away from zero. It works on the bits, also of a NaN.
fn tf32_away(bits: u64, is_finite: bool) -> u64 {
    let step = 1 << TF32_PADDING;
    let is_number = |bits| F32.magnitude(bits) <= F32.greatest();
    let bits = IntegerType::U32.extend(bits);
    let rounded = if is_number(bits) { bits + step / 2 } else { bits } & !(step - 1);
    if is_finite && !is_number(rounded) { rounded - step } else { rounded }
}
