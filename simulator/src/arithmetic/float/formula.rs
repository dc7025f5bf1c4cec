//! The instructions that round a function of their inputs' values: `add`, `fma`, `sqrt`, `sin`...
//!
//! An approximate one gives the nearest number, which is within any error that the ISA states.

use device_repr_ptx::program::Opcode;

use super::format::{BF16, F16, F32, F64, FloatType, Format};
use super::output::{Clamp, Output};
use super::rounding::Rounding;
use crate::arithmetic::calculation::{Inputs, WarpLoop, by_parts, own_loops};
use crate::arithmetic::{Calculation, Dependence};
use crate::modifiers::Modifiers;

#[derive(Clone, Copy, PartialEq)]
pub struct Formula {
    function: Function,
    ty: FloatType,
    /// The format of the inputs before the last. In `add.f32.f16` it is not that of `ty`.
    leading: Format,
    output: Output,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    Add,
    Subtract,
    Multiply,
    MultiplyAdd,
    Divide,
    /// `div.approx`, which multiplies by a reciprocal that is never subnormal.
    DivideQuickly,
    Reciprocal,
    SquareRoot,
    ReciprocalRoot,
    Absolute,
    Negate,
    Sine,
    Cosine,
    Exponential,
    Logarithm,
    HyperbolicTangent,
}

use Function::*;

const SINGLE: (FloatType, Output) = (F32.single(), Output::PLAIN);
const FLUSHED: (FloatType, Output) = (F32.single(), Output::FLUSHED);
const DOUBLE: (FloatType, Output) = (F64.single(), Output::PLAIN);
const HALF: (FloatType, Output) = (F16.single(), Output::PLAIN);
const HALVES: (FloatType, Output) = (F16.pair(), Output::PLAIN);
const BFLOAT: (FloatType, Output) = (BF16.single(), Output::PLAIN);
const BFLOATS: (FloatType, Output) = (BF16.pair(), Output::PLAIN);
/// `expf` has one of these.
const DOWN: (FloatType, Output) =
    (F32.single(), Output { rounding: Rounding::Down, ..Output::PLAIN });

const COMMON: &[(Formula, WarpLoop)] = own_loops!(Formula::new:
    Add => [SINGLE, FLUSHED, DOUBLE, HALF, HALVES, BFLOAT, BFLOATS],
    Subtract => [SINGLE, FLUSHED, DOUBLE, HALF, HALVES],
    Multiply => [SINGLE, FLUSHED, DOUBLE, HALF, HALVES, BFLOAT, BFLOATS],
    MultiplyAdd => [SINGLE, FLUSHED, DOUBLE, HALF, HALVES, BFLOAT, BFLOATS, DOWN],
    Divide => [SINGLE, DOUBLE],
    DivideQuickly => [FLUSHED],
    Reciprocal => [SINGLE, FLUSHED, DOUBLE],
    SquareRoot => [SINGLE, FLUSHED, DOUBLE],
    ReciprocalRoot => [SINGLE, FLUSHED],
    Absolute => [SINGLE, FLUSHED, DOUBLE],
    Negate => [SINGLE, FLUSHED, DOUBLE],
    Exponential => [SINGLE, FLUSHED],
);

pub fn calculation(opcode: Opcode, words: &mut Modifiers, inputs: usize) -> Option<Calculation> {
    let ty = words.take(FloatType::parse)?;
    let rounding = words.choice(Rounding::TO_FLOAT);
    let is_approximate = rounding.is_none() && words.flag("approx");
    let function = match (opcode, inputs, rounding.is_some(), is_approximate) {
        (Opcode::Add, 2, _, false) => Add,
        (Opcode::Sub, 2, _, false) => Subtract,
        (Opcode::Mul, 2, _, false) => Multiply,
        (Opcode::Fma | Opcode::Mad, 3, true, _) => MultiplyAdd,
        (Opcode::Div, 2, true, _) => Divide,
        (Opcode::Div, 2, _, true) if ty.format == F32 => DivideQuickly,
        (Opcode::Div, 2, ..) if words.flag("full") => Divide,
        (Opcode::Rcp, 1, true, _) | (Opcode::Rcp, 1, _, true) => Reciprocal,
        (Opcode::Sqrt, 1, true, _) | (Opcode::Sqrt, 1, _, true) => SquareRoot,
        (Opcode::Rsqrt, 1, _, true) => ReciprocalRoot,
        (Opcode::Abs, 1, false, false) => Absolute,
        (Opcode::Neg, 1, false, false) => Negate,
        (Opcode::Sin, 1, _, true) => Sine,
        (Opcode::Cos, 1, _, true) => Cosine,
        (Opcode::Ex2, 1, _, true) => Exponential,
        (Opcode::Lg2, 1, _, true) => Logarithm,
        (Opcode::Tanh, 1, _, true) => HyperbolicTangent,
        _ => return None,
    };
    let rounding = rounding.unwrap_or(Rounding::Nearest);
    if ty.format.bits() == 16 && rounding != Rounding::Nearest {
        return None;
    }
    // `rcp.rn.ftz.f64` does not flush.
    let flushes = words.flag("ftz") && (ty.format != F64 || is_approximate);
    let mut output = Output { rounding, flushes, ..Output::PLAIN };
    let mut leading = ty.format;
    if matches!(function, Add | Subtract | Multiply | MultiplyAdd) {
        output.clamp = words.choice(Clamp::WORDS).unwrap_or(Clamp::None);
        if ty == F32.single() && function != Multiply {
            leading = words.choice(&[("f16", F16), ("bf16", BF16)]).unwrap_or(F32);
        }
    }
    let formula = Formula { function, ty, leading, output };
    if ty.format == F64 && flushes {
        return Some(Calculation::new(Dependence::Whole, move |[a, ..]| formula.of_high_word(a)));
    }
    let dependence = Dependence::of_parts(ty.count, (ty.format.bits(), ty.format.bits()));
    Some(Calculation::new(dependence, move |it| formula.result(it)).faster(formula, COMMON))
}

impl Formula {
    pub const fn new(function: Function, (ty, output): (FloatType, Output)) -> Self {
        Self { function, ty, leading: ty.format, output }
    }

    #[inline(always)]
    pub fn result(self, inputs: Inputs) -> u64 {
        let bits = self.ty.format.bits();
        by_parts(
            inputs,
            self.ty.count,
            (bits, bits),
            #[inline(always)]
            |inputs| self.of_one_part(inputs),
        )
    }

    #[inline(always)]
    fn of_one_part(self, [a, b, c]: [u64; 3]) -> u64 {
        let Self { function, ty: FloatType { format, .. }, leading, output } = self;
        if (format, leading) == (F32, F32)
            && output == Output::PLAIN
            && let Some(value) = function.of_singles([a, b, c])
        {
            return if value.is_nan() { F32.nan() } else { value.to_bits().into() };
        }
        let nan = format.nan_from(match function {
            Add | Subtract | Multiply => [b, a, 0],
            MultiplyAdd => [b, c, a],
            Divide => [a, b, 0],
            _ => [a, 0, 0],
        });
        let second = if function == MultiplyAdd { leading } else { format };
        let a = leading.value(leading.flushed(output.flushes, a));
        let b = second.value(second.flushed(output.flushes, b));
        let c = format.value(format.flushed(output.flushes, c));
        output.bits(format, function.of(format, output.rounding, [a, b, c]), nan)
    }

    /// The approximations of `f64` that flush read and write only the high 32 bits.
    fn of_high_word(self, a: u64) -> u64 {
        const HIGH: u64 = u64::MAX << 32;
        let result = self.result([a & HIGH, 0, 0, 0]);
        HIGH & if F64.is_nan(result) { F64.nan() } else { result }
    }
}

impl Function {
    /// The value that rounds to the result.
    #[inline(always)]
    fn of(self, format: Format, rounding: Rounding, [a, b, c]: [f64; 3]) -> f64 {
        match self {
            Add => rounding.add(format, a, b),
            Subtract => rounding.add(format, a, -b),
            Multiply => rounding.multiply(format, a, b),
            MultiplyAdd => rounding.multiply_add(format, a, b, c),
            Divide => rounding.divide(format, a, b),
            DivideQuickly if b.abs() > f32::MIN_POSITIVE.recip().into() => a * 0_f64.copysign(b),
            DivideQuickly => a / b,
            Reciprocal => rounding.divide(format, 1.0, a),
            SquareRoot => rounding.square_root(format, a),
            ReciprocalRoot => a.sqrt().recip(),
            Absolute => a.abs(),
            Negate => -a,
            // Those of `std` differ from host to host.
            Sine => libm::sin(a),
            Cosine => libm::cos(a),
            Exponential => libm::exp2(a),
            Logarithm => libm::log2(a),
            HyperbolicTangent => libm::tanh(a),
        }
    }

    /// The nearest `f32`, if the host has an instruction for it.
    #[inline(always)]
    fn of_singles(self, inputs: [u64; 3]) -> Option<f32> {
        let single = |at: usize| f32::from_bits(inputs[at] as u32);
        let (a, b, c) = (single(0), single(1), single(2));
        Some(match self {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            MultiplyAdd => a.mul_add(b, c),
            Divide => a / b,
            Reciprocal => a.recip(),
            SquareRoot => a.sqrt(),
            _ => return None,
        })
    }
}
