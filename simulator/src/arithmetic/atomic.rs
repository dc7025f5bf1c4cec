//! What `atom` and `red` leave in memory.

use device_repr_ptx::Space;
use device_repr_ptx::integer::{IntegerType, Operation};
use device_repr_ptx::program::Instruction;

use super::calculation::Inputs;
use super::float::format::{F32, F64, FloatType};
use super::float::formula::{Formula, Function};
use super::float::{Extreme, Output};
use super::{Calculation, Dependence, integer};
use crate::modifiers::Modifiers;

/// The modifiers that say how memory is reached, and not what is left there.
const ACCESS: &[&str] = &[
    "relaxed",
    "acquire",
    "release",
    "acq_rel",
    "cta",
    "cluster",
    "gpu",
    "sys",
    "L2::cache_hint",
    "v2",
    "v4",
    "v8",
    "async",
    "mmio",
    "mbarrier::complete_tx::bytes",
];

/// What an atomic leaves in memory, unless it only swaps. Of a vector, it works on one element.
/// `None` if the form is not modelled.
///
/// The inputs are the old value, the operand, and whether the memory is global, which adds floats in
/// its own way.
pub fn atomic(instruction: &Instruction) -> Option<Calculation> {
    let mut words = Modifiers::of(instruction);
    for word in ACCESS {
        words.flag(word);
    }
    words.take(Space::parse);
    let calculation = match words.take(FloatType::parse) {
        Some(ty) => of_floats(ty, &mut words)?,
        None => of_integers(words.integer_type()?, &mut words)?,
    };
    words.are_all_taken().then_some(calculation)
}

fn of_integers(ty: IntegerType, words: &mut Modifiers) -> Option<Calculation> {
    let operations = [
        ("add", Operation::Add),
        ("and", Operation::And),
        ("or", Operation::Or),
        ("xor", Operation::Xor),
        ("min", Operation::Minimum),
        ("max", Operation::Maximum),
    ];
    if let Some(operation) = words.choice(&operations) {
        return Some(integer(operation, ty));
    }
    let counts_up = words.choice(&[("inc", true), ("dec", false)])?;
    Some(Calculation::new(Dependence::Whole, move |[old, limit, ..]| {
        let (old, limit) = (ty.extend(old), ty.extend(limit));
        match counts_up {
            true if old >= limit => 0,
            true => old + 1,
            false if old == 0 || old > limit => limit,
            false => old - 1,
        }
    }))
}

fn of_floats(ty: FloatType, words: &mut Modifiers) -> Option<Calculation> {
    let bits = ty.format.bits();
    if bits == 16 && !words.flag("noftz") {
        return None;
    }
    let dependence = Dependence::of_parts(ty.count, (bits, bits));
    if let Some(is_maximum) = words.choice(&[("min", false), ("max", true)]) {
        let extreme = Extreme::new(is_maximum, (ty, false));
        return Some(Calculation::new(dependence, move |inputs| extreme.result(inputs)));
    }
    let sum = move |[old, new, is_global, _]: Inputs| {
        let is_global = is_global & 1 == 1;
        let output = Output { flushes: is_global && ty.format == F32, ..Output::PLAIN };
        match ty.format {
            // Global memory's own adder does not make a NaN quiet.
            F64 if is_global && F64.is_nan(new) => new,
            F64 if is_global && F64.is_nan(old) => old,
            _ => Formula::new(Function::Add, (ty, output)).result([new, old, 0, 0]),
        }
    };
    words.flag("add").then(|| Calculation::new(dependence, sum))
}
