//! How each value of a loop of one block changes from one round to the next.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use device_repr_ptx::Type;
use device_repr_ptx::program::{Instruction, Opcode, Operand, Register, Symbol};

use crate::bounds::copy::ahead::repeatable_result;
use crate::bounds::copy::kernel::Kernel;

/// An address with more extensions than this is checked in each round.
const MOST_EXTENSIONS: usize = 4;

/// A *counter* is a register to which each round adds the same amount. The two variants in the middle
/// mean what they say only if the registers that they come from are counters.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Change {
    /// It is the same in every round.
    Fixed,
    /// It is what this register held when the round began, plus a fixed amount, which may be a constant.
    Plus(Register, Option<u64>),
    /// Each round adds the same amount to it, for as long as none of these wraps.
    Linear(Vec<Extension>),
    Other,
}

use Change::{Fixed, Linear, Other, Plus};

/// The instruction `at` extends `register` from 32 bits to 64.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Extension {
    pub register: Register,
    pub at: usize,
    pub is_signed: bool,
}

pub(super) struct Rounds<'k> {
    kernel: &'k Kernel<'k>,
    range: Range<usize>,
    /// By the position of an instruction.
    results: HashMap<usize, Change>,
}

impl<'k> Rounds<'k> {
    pub fn of(kernel: &'k Kernel<'k>, range: Range<usize>) -> Self {
        let mut rounds = Self { kernel, range: range.clone(), results: HashMap::new() };
        for at in range {
            let change = rounds.result(&kernel.program.instructions[at], at);
            rounds.results.insert(at, change.unwrap_or(Other));
        }
        rounds
    }

    /// How the value changes that `register` has just before the instruction `at`.
    pub fn before(&self, register: Register, at: usize) -> Change {
        match self.kernel.last_writer(register, self.range.start..at) {
            Some(writer) => self.results[&writer].clone(),
            None if self.kernel.last_writer(register, self.range.clone()).is_some() => {
                Plus(register, Some(0))
            }
            None => Fixed,
        }
    }

    pub fn is_fixed(&self, operand: &Operand, at: usize) -> bool {
        self.of_operand(operand, at) == Fixed
    }

    /// What each round adds to the value that `register` has before `at`, if that is a constant.
    pub fn constant_step(&self, register: Register, at: usize) -> Option<u64> {
        let Plus(counter, _) = self.before(register, at) else { return None };
        match self.before(counter, self.range.end) {
            Plus(same, step) if same == counter => step,
            _ => None,
        }
    }

    /// The registers that a round takes from the one before, and whether each is a counter.
    pub fn carried(&self) -> impl Iterator<Item = (Register, bool)> {
        let reads = self.range.clone().flat_map(|at| {
            let is_carried = move |&read: &Register| {
                self.kernel.last_writer(read, self.range.start..at).is_none()
                    && self.before(read, at) != Fixed
            };
            self.kernel.program.instructions[at].reads().filter(is_carried)
        });
        let is_counter =
            |it| matches!(self.before(it, self.range.end), Plus(same, _) if same == it);
        reads.collect::<BTreeSet<_>>().into_iter().map(move |it| (it, is_counter(it)))
    }

    fn of_operand(&self, operand: &Operand, at: usize) -> Change {
        match *operand {
            Operand::Symbol(Symbol::Register(register)) => self.before(register, at),
            Operand::Integer(_) => Fixed,
            _ => Other,
        }
    }

    fn result(&self, instruction: &Instruction, at: usize) -> Option<Change> {
        use Opcode::{Add, Cvt, Mad, Mov, Mul, Shl, Sub};

        let bits = self.kernel.registers[repeatable_result(instruction)?].bits();
        if instruction.reads().all(|read| self.before(read, at) == Fixed) {
            return Some(Fixed);
        }
        // A register that is wider than its type is cut or extended, which is not followed.
        let input = |position: usize, bits: u8| match instruction.operands.get(position)? {
            &Operand::Symbol(Symbol::Register(it)) if self.kernel.registers[it].bits() != bits => {
                None
            }
            operand => Some(self.of_operand(operand, at)),
        };
        let constant = |position: usize| match instruction.operands.get(position) {
            Some(&Operand::Integer(number)) => Some(number),
            _ => None,
        };
        let extended = |position: usize, ty: &str| match (
            input(position, 32)?,
            &instruction.operands[position],
        ) {
            (Fixed, _) => Some(Fixed),
            (change, &Operand::Symbol(Symbol::Register(register))) => {
                sum(change, Linear(vec![Extension { register, at, is_signed: ty == "s32" }]), None)
            }
            _ => None,
        };
        let is_own =
            |ty: &str| matches!(bits, 32 | 64) && Type::parse(ty).is_some_and(|ty| ty.bits == bits);
        match (instruction.opcode, &instruction.modifiers[..], bits) {
            (Mov, &[ty], _) if is_own(ty) => input(1, bits),
            (Add, &[ty], _) if is_own(ty) => {
                sum(input(1, bits)?, input(2, bits)?, constant(1).or(constant(2)))
            }
            (Sub, &[ty], _) if is_own(ty) => sum(
                input(1, bits)?,
                product(input(2, bits)?, Fixed)?,
                constant(2).map(u64::wrapping_neg),
            ),
            (Shl, &[ty], _) if is_own(ty) && input(2, 32)? == Fixed => {
                product(input(1, bits)?, Fixed)
            }
            (Mul, &["lo", ty], _) if is_own(ty) => product(input(1, bits)?, input(2, bits)?),
            (Mad, &["lo", ty], _) if is_own(ty) => {
                sum(product(input(1, bits)?, input(2, bits)?)?, input(3, bits)?, None)
            }
            (Mul, &["wide", ty @ ("s32" | "u32")], 64) => {
                product(extended(1, ty)?, extended(2, ty)?)
            }
            (Mad, &["wide", ty @ ("s32" | "u32")], 64) => {
                sum(product(extended(1, ty)?, extended(2, ty)?)?, input(3, 64)?, None)
            }
            (Cvt, &["s64" | "u64", ty @ ("s32" | "u32")], 64) => extended(1, ty),
            (Cvt, &["s32" | "u32", "s64" | "u64"], 32) => product(input(1, 64)?, Fixed),
            _ => None,
        }
    }
}

/// How `a + b` changes, of which one is this `constant` if it is given.
fn sum(a: Change, b: Change, constant: Option<u64>) -> Option<Change> {
    match (a, b) {
        (Fixed, Fixed) => Some(Fixed),
        (Plus(register, amount), Fixed) | (Fixed, Plus(register, amount)) => Some(Plus(
            register,
            amount.zip(constant).map(|(amount, more)| amount.wrapping_add(more)),
        )),
        (a, b) => {
            let mut all = extensions(a)?;
            let more: Vec<_> = extensions(b)?.into_iter().filter(|it| !all.contains(it)).collect();
            all.extend(more);
            (all.len() <= MOST_EXTENSIONS).then_some(Linear(all))
        }
    }
}

fn product(a: Change, b: Change) -> Option<Change> {
    match (a, b) {
        (Fixed, Fixed) => Some(Fixed),
        (changing, Fixed) | (Fixed, changing) => extensions(changing).map(Linear),
        _ => None,
    }
}

fn extensions(change: Change) -> Option<Vec<Extension>> {
    match change {
        Fixed | Plus(..) => Some(Vec::new()),
        Linear(extensions) => Some(extensions),
        Other => None,
    }
}
