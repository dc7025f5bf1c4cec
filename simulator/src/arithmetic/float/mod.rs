//! The instructions on floats.

mod convert;
mod extreme;
pub mod format;
pub mod formula;
mod output;
mod rounding;
mod scale;

use device_repr_ptx::integer::IntegerType;
use device_repr_ptx::program::Opcode;
pub use extreme::Extreme;
use format::{F32, F64, FloatType, Format};
pub use output::Output;
pub use rounding::Rounding;

use super::{Calculation, Dependence};
use crate::modifiers::{Modifiers, integer_type};

/// The type of a side of `cvt` or of a comparison.
#[derive(Clone, Copy, PartialEq)]
pub enum NumberType {
    Integer(IntegerType),
    Float(FloatType),
}

impl NumberType {
    pub fn parse(word: &str) -> Option<Self> {
        FloatType::parse_any(word).map(Self::Float).or(integer_type(word).map(Self::Integer))
    }

    /// How many numbers lie side by side.
    #[inline(always)]
    pub fn count(self) -> u8 {
        if let Self::Float(ty) = self { ty.count } else { 1 }
    }

    /// The bits that each takes.
    #[inline(always)]
    pub fn bits(self) -> u8 {
        match self {
            Self::Integer(ty) => ty.bits,
            Self::Float(ty) => ty.format.bits(),
        }
    }
}

/// Whether one of `words` is the type of a float.
pub fn is_named(words: &Modifiers) -> bool {
    words.any(|word| FloatType::parse_any(word).is_some())
}

pub fn calculation(opcode: Opcode, words: &mut Modifiers, inputs: usize) -> Option<Calculation> {
    match (opcode, inputs) {
        (Opcode::Cvt, _) => convert::calculation(words, inputs),
        (Opcode::Min | Opcode::Max, _) => {
            extreme::calculation(opcode == Opcode::Max, words, inputs)
        }
        (Opcode::Copysign, 2) => {
            let format = words.choice(&[("f32", F32), ("f64", F64)])?;
            let copy_sign = move |[a, b, ..]: [u64; 4]| a & format.sign() | format.magnitude(b);
            Some(Calculation::new(Dependence::Whole, copy_sign))
        }
        (Opcode::Testp, 1) => test(words.choice(&[("f32", F32), ("f64", F64)])?, words),
        (Opcode::Slct, 3) => select(words),
        _ => formula::calculation(opcode, words, inputs),
    }
}

/// `testp`. To it, zero is normal.
fn test(format: Format, words: &mut Modifiers) -> Option<Calculation> {
    let (subnormal, infinity) = ((1, format.least_normal() - 1), format.infinity());
    // The least and the greatest magnitude that pass, and whether zero does.
    let ((least, greatest), takes_zero) = words.choice(&[
        ("finite", ((1, format.greatest()), true)),
        ("infinite", ((infinity, infinity), false)),
        ("number", ((1, infinity), true)),
        ("notanumber", ((infinity + 1, format.nan()), false)),
        ("normal", ((format.least_normal(), format.greatest()), true)),
        ("subnormal", (subnormal, false)),
    ])?;
    Some(Calculation::new(Dependence::Whole, move |[a, ..]| match format.magnitude(a) {
        0 => takes_zero.into(),
        magnitude => (least..=greatest).contains(&magnitude).into(),
    }))
}

/// `slct` by the sign of an `f32`. With an `s32` to select by, it is one of `expand`'s.
fn select(words: &mut Modifiers) -> Option<Calculation> {
    words.take(NumberType::parse)?;
    let flushes = words.flag("ftz");
    let select = move |[a, b, c, _]: [u64; 4]| {
        if F32.value(F32.flushed(flushes, c)) >= 0.0 { a } else { b }
    };
    words.flag("f32").then(|| Calculation::new(Dependence::Whole, select))
}
