//! `set`, and `setp` of floats.

use std::cmp::Ordering::{Equal, Greater, Less};

use device_repr_ptx::integer::Comparison;

use super::calculation::{Inputs, WarpLoop, by_parts, own_loops};
use super::float::format::{F32, F64};
use super::float::{NumberType, Output};
use super::{Calculation, Dependence};
use crate::modifiers::Modifiers;

use NumberType::{Float, Integer};

/// The outcomes of a comparison that pass it, a bit for each.
type Outcomes = u8;
const LESS: Outcomes = 1;
const EQUAL: Outcomes = 2;
const GREATER: Outcomes = 4;
/// One side is a NaN.
const UNORDERED: Outcomes = 8;

/// A comparison of the first two inputs.
#[derive(Clone, Copy, PartialEq)]
struct Test {
    outcomes: Outcomes,
    ty: NumberType,
    flushes: bool,
}

/// How an outcome is combined with the predicate in the third input.
type Combine = fn(bool, bool) -> bool;

const SINGLE: (NumberType, bool) = (Float(F32.single()), false);
const FLUSHED: (NumberType, bool) = (Float(F32.single()), true);
const DOUBLE: (NumberType, bool) = (Float(F64.single()), false);

const COMMON: &[(Test, WarpLoop)] = own_loops!(Test::new:
    EQUAL => [SINGLE, FLUSHED, DOUBLE],
    LESS => [SINGLE, FLUSHED, DOUBLE],
    GREATER => [SINGLE, FLUSHED, DOUBLE],
    LESS | EQUAL => [SINGLE],
    GREATER | EQUAL => [SINGLE],
    UNORDERED | LESS => [SINGLE],
    UNORDERED | GREATER => [SINGLE],
    UNORDERED | LESS | EQUAL => [SINGLE],
    UNORDERED | GREATER | EQUAL => [SINGLE],
    UNORDERED | LESS | GREATER => [SINGLE],
);

/// `setp`. A second result is the opposite of the first, or of a pair, that of the high halves.
pub fn set_predicates(
    words: &mut Modifiers,
    results: usize,
    inputs: usize,
) -> Option<Vec<Calculation>> {
    let (test, combine) = parse(words, inputs)?;
    let Float(ty) = test.ty else { return None };
    let predicate = |dependence, test: Test, shift: u8| {
        Calculation::new(dependence, move |[a, b, c, _]| {
            combine(test.holds(a >> shift, b >> shift), c & 1 == 1).into()
        })
    };
    let bits = ty.format.bits();
    let mut first = predicate(Dependence::of_parts(ty.count, (bits, 1)), test, 0);
    if inputs == 2 {
        first = first.faster(test, COMMON);
    }
    let opposite = Test { outcomes: !test.outcomes, ..test };
    match (results, ty.count) {
        (1, _) => Some(vec![first]),
        (2, 1) => Some(vec![first, predicate(Dependence::Whole, opposite, 0)]),
        (2, 2) => Some(vec![first, predicate(Dependence::Whole, test, bits)]),
        _ => None,
    }
}

/// `set`, whose result is 1.0 or all ones where the test holds, and else zero.
pub fn set(words: &mut Modifiers, inputs: usize) -> Option<Calculation> {
    let to = words.take(NumberType::parse)?;
    let (test, combine) = parse(words, inputs)?;
    let count = test.ty.count();
    let (truth, result_bits) = match to {
        Integer(to) => (u64::MAX, to.bits / count),
        Float(to) if to.count == count => (Output::PLAIN.bits(to.format, 1.0, 0), to.format.bits()),
        Float(_) => return None,
    };
    let bits = (test.ty.bits(), result_bits);
    let dependence =
        if inputs == 2 { Dependence::of_parts(count, bits) } else { Dependence::Whole };
    Some(Calculation::new(dependence, move |inputs| {
        let holds = |a, b| combine(test.holds(a, b), inputs[2] & 1 == 1);
        by_parts(inputs, count, bits, |[a, b, _]| if holds(a, b) { truth } else { 0 })
    }))
}

fn parse(words: &mut Modifiers, inputs: usize) -> Option<(Test, Combine)> {
    let test = Test {
        outcomes: words.take(outcomes)?,
        ty: words.take(NumberType::parse)?,
        flushes: words.flag("ftz"),
    };
    let operators: [(_, Combine); 3] =
        [("and", |a, b| a & b), ("or", |a, b| a | b), ("xor", |a, b| a ^ b)];
    match (words.choice(&operators), inputs) {
        (None, 2) => Some((test, |holds, _| holds)),
        (Some(combine), 3) => Some((test, combine)),
        _ => None,
    }
}

fn outcomes(word: &str) -> Option<Outcomes> {
    let ordered = |word| {
        let comparison = Comparison::parse(word)?;
        let all = [(Less, LESS), (Equal, EQUAL), (Greater, GREATER)].into_iter();
        Some(all.filter(|&(ordering, _)| comparison.holds(ordering)).map(|(_, bit)| bit).sum())
    };
    match (word, word.strip_suffix('u')) {
        ("num", _) => Some(LESS | EQUAL | GREATER),
        ("nan", _) => Some(UNORDERED),
        (_, Some(word)) => ordered(word).map(|outcomes| outcomes | UNORDERED),
        (_, None) => ordered(word),
    }
}

impl Test {
    const fn new(outcomes: Outcomes, (ty, flushes): (NumberType, bool)) -> Self {
        Self { outcomes, ty, flushes }
    }

    #[inline(always)]
    fn result(self, [a, b, ..]: Inputs) -> u64 {
        self.holds(a, b).into()
    }

    #[inline(always)]
    fn holds(self, a: u64, b: u64) -> bool {
        let ordering = match self.ty {
            Integer(ty) => Some(ty.number(a).cmp(&ty.number(b))),
            Float(ty) => {
                let a = ty.format.value(ty.format.flushed(self.flushes, a));
                a.partial_cmp(&ty.format.value(ty.format.flushed(self.flushes, b)))
            }
        };
        let outcome = match ordering {
            Some(Less) => LESS,
            Some(Equal) => EQUAL,
            Some(Greater) => GREATER,
            None => UNORDERED,
        };
        self.outcomes & outcome != 0
    }
}
