//! What `atom` and `red` leave in memory.

use device_repr_ptx::Space;
use device_repr_ptx::integer::{IntegerType, Operation};
use device_repr_ptx::program::Instruction;

use super::calculation::Inputs;
use super::float::format::{F32, F64, FloatType};
use super::float::formula::{Formula, Function};
use super::float::{Extreme, Output};
use super::{Calculation, Dependence, Modifiers, integer};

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

/// The new value, from the old one and the operands.
type Update = fn([u64; 3]) -> u64;

/// What an atomic leaves in memory, from the old value and then its own operands. Of a vector, it
/// works on one element. `None` if the form is not modelled.
///
/// The fourth input is 1 where a generic address is in shared memory, which adds floats differently.
pub fn atomic(instruction: &Instruction) -> Option<Calculation> {
    let mut words = Modifiers::of(instruction);
    for word in ACCESS {
        words.flag(word);
    }
    let is_shared = matches!(words.take(Space::parse), Some(Space::Shared | Space::Cluster));
    let calculation = match words.take(FloatType::parse) {
        Some(ty) => of_floats(ty, is_shared, &mut words)?,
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
    let others: [(_, Update); 4] = [
        ("exch", |[_, new, _]| new),
        ("cas", |[old, expected, new]| if old == expected { new } else { old }),
        ("inc", |[old, limit, _]| if old >= limit { 0 } else { old + 1 }),
        ("dec", |[old, limit, _]| if old == 0 || old > limit { limit } else { old - 1 }),
    ];
    let update = words.choice(&others)?;
    let update = move |[a, b, c, _]: Inputs| update([a, b, c].map(|input| ty.extend(input)));
    Some(Calculation::new(Dependence::Whole, update))
}

fn of_floats(ty: FloatType, is_shared: bool, words: &mut Modifiers) -> Option<Calculation> {
    let bits = ty.format.bits();
    if bits == 16 && !words.flag("noftz") {
        return None;
    }
    let dependence = Dependence::of_parts(ty.count, (bits, bits));
    if let Some(is_maximum) = words.choice(&[("min", false), ("max", true)]) {
        let extreme = Extreme::new(is_maximum, (ty, false));
        return Some(Calculation::new(dependence, move |inputs| extreme.result(inputs)));
    }
    let sum = move |[old, new, _, is_in_shared]: Inputs| {
        let is_global = !is_shared && is_in_shared & 1 == 0;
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
