//! The approximate instructions, each held to the error that the ISA states.

use std::f64::consts::PI;

use half::{bf16, f16};

use super::kernel::{Forms, split};
use super::values::{Float, bits};
use crate::case::Case;

/// The error that a result may have, as a power of two.
#[derive(Clone, Copy)]
enum Error {
    Relative(f64),
    Absolute(f64),
    /// Absolute for a result below 1, and else relative.
    Either(f64),
    /// That of `sin` and `cos`, which grows with the angle.
    ByAngle,
}

use Error::*;

type Function = fn(f64, f64) -> f64;

const FORMS: &[(&str, &str, Function, Error)] = &[
    ("div.approx(|.ftz).T %r, %a, %b;", "f32", quick_quotient, Relative(-22.0)),
    ("div.full(|.ftz).T %r, %a, %b;", "f32", |a, b| a / b, Relative(-22.0)),
    ("rcp.approx(|.ftz).T %r, %a;", "f32", |a, _| a.recip(), Relative(-23.0)),
    ("sqrt.approx(|.ftz).T %r, %a;", "f32", |a, _| a.sqrt(), Relative(-23.0)),
    ("rsqrt.approx(|.ftz).T %r, %a;", "f32", |a, _| a.sqrt().recip(), Relative(-22.9)),
    ("sin.approx(|.ftz).T %r, %a;", "f32", |a, _| a.sin(), ByAngle),
    ("cos.approx(|.ftz).T %r, %a;", "f32", |a, _| a.cos(), ByAngle),
    ("lg2.approx(|.ftz).T %r, %a;", "f32", |a, _| a.log2(), Either(-22.0)),
    ("ex2.approx(|.ftz).T %r, %a;", "f32", |a, _| a.exp2(), Relative(-22.0)),
    ("ex2.approx.T %r, %a;", "f16 f16x2", |a, _| a.exp2(), Relative(-9.9)),
    ("ex2.approx.ftz.T %r, %a;", "bf16 bf16x2", |a, _| a.exp2(), Relative(-7.0)),
    ("tanh.approx.T %r, %a;", "f32", |a, _| a.tanh(), Relative(-11.0)),
    ("tanh.approx.T %r, %a;", "f16 f16x2", |a, _| a.tanh(), Absolute(-10.987)),
    // The ISA says -8, which a GPU misses by a hair.
    ("tanh.approx.T %r, %a;", "bf16 bf16x2", |a, _| a.tanh(), Absolute(-7.99)),
    // The ISA gives no figures for these. The last two have 20 bits of fraction.
    ("rsqrt.approx.T %r, %a;", "f64", |a, _| a.sqrt().recip(), Relative(-51.0)),
    ("rsqrt.approx.ftz.T %r, %a;", "f64", |a, _| high_word(a).sqrt().recip(), Relative(-19.5)),
    ("rcp.approx.ftz.T %r, %a;", "f64", |a, _| high_word(a).recip(), Relative(-19.5)),
];

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for &(text, types, function, error) in FORMS {
        for ty in types.split(' ') {
            let forms = Forms::new(text.split_once(".T").unwrap().0, ty, "T T", &[text]);
            let case = forms.case();
            let judge = move |input: &[u8], output: &[u8]| {
                let inputs = split(input);
                for (text, results) in forms.texts.iter().zip(split(output)) {
                    let check = Check { ty, function, error, flushes: text.contains("ftz") };
                    for (row, result) in results.into_iter().enumerate() {
                        let (a, b) = (inputs[0][row], inputs[1][row]);
                        if !check.accepts(a, b, result) {
                            return Err(format!("`{text}` makes {result:#x} of {a:#x} and {b:#x}"));
                        }
                    }
                }
                Ok(())
            };
            cases.push(Case { judge: Some(Box::new(judge)), ..case });
        }
    }
    cases
}

/// A divisor whose reciprocal is subnormal counts as infinite.
fn quick_quotient(a: f64, b: f64) -> f64 {
    a / if b.abs() > 126_f64.exp2() { b * f64::INFINITY } else { b }
}

fn high_word(value: f64) -> f64 {
    f64::from_bits(value.to_bits() >> 32 << 32)
}

#[derive(Clone, Copy)]
struct Check {
    ty: &'static str,
    function: Function,
    error: Error,
    flushes: bool,
}

impl Check {
    fn accepts(self, a: u64, b: u64, result: u64) -> bool {
        if let Some(ty) = self.ty.strip_suffix("x2") {
            let half = |at: u32| Self { ty, ..self }.accepts(a >> at, b >> at, result >> at);
            return half(0) && half(bits(ty));
        }
        let float = Float::parse(self.ty).unwrap();
        let normal = self.value(1 << float.1);
        let greatest = self.value(float.sign() - (1 << float.1) - 1);
        let flushed = |it: f64| if self.flushes && it.abs() < normal { it * 0.0 } else { it };
        let (a, b, result) = (flushed(self.value(a)), flushed(self.value(b)), self.value(result));
        let exact = (self.function)(a, b);
        if exact.is_nan() || result.is_nan() {
            return exact.is_nan() && result.is_nan();
        }
        if exact == 0.0 || exact.is_infinite() {
            return result.to_bits() == exact.to_bits();
        }
        let (exact, result) = (exact.clamp(-greatest, greatest), result.clamp(-greatest, greatest));
        let allowed = match self.error {
            Relative(power) => power.exp2() * exact.abs().max(normal),
            Absolute(power) => power.exp2(),
            Either(power) => power.exp2() * exact.abs().max(1.0),
            ByAngle if a.abs() <= 2.0 * PI => (-20.5_f64).exp2(),
            ByAngle if a.abs() <= 100.0 * PI => (-14.7_f64).exp2(),
            ByAngle => 2.0,
        };
        let may_be_flushed = self.flushes && exact.abs() < normal + allowed;
        flushed(result) == result
            && ((result - exact).abs() <= allowed || may_be_flushed && result == 0.0)
    }

    fn value(self, bits: u64) -> f64 {
        match self.ty {
            "f16" => f16::from_bits(bits as u16).into(),
            "bf16" => bf16::from_bits(bits as u16).into(),
            "f32" => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }
}
