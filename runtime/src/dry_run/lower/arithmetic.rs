//! Integer and predicate instructions, as one or a few [`Operation`]s.
//!
//! Each form is matched with all of its modifiers, so a variant that is not listed has unknown
//! results. Every function here returns `None` for such a form, before it writes any result.

use super::Lowering;
use super::modifiers::{comparison, integer_type};
use crate::dry_run::machine::integer::{Comparison, IntegerType, Operation};
use crate::dry_run::program::{Compute, Instruction, Register, fixed};
use crate::dry_run::syntax::function::ParsedInstruction;
use crate::dry_run::syntax::operand::Operand;

const U32: IntegerType = IntegerType::U32;
const U64: IntegerType = IntegerType::U64;
const S32: IntegerType = IntegerType::signed(32);
const S64: IntegerType = IntegerType::signed(64);
const PREDICATE: IntegerType = IntegerType::PREDICATE;

/// The `lop3` table of `(a & b) | (!a & c)`.
const BLEND: u8 = 0xca;

/// The last of the operations that make up an instruction, with its type and its inputs.
type FinalOperation = (Operation, IntegerType, Vec<Register>);

impl<'a> Lowering<'a> {
    pub(super) fn arithmetic(&mut self, parsed: &ParsedInstruction<'a>) -> Option<()> {
        let (ty, modifiers) = parsed.modifiers.split_last()?;
        let ty = match (parsed.opcode, *ty) {
            // These only move a float's bits.
            ("mov" | "selp", "f32") => U32,
            ("mov" | "selp", "f64") => U64,
            _ => integer_type(ty)?,
        };
        let (result, inputs) = parsed.operands.split_first()?;
        match (parsed.opcode, modifiers, result, inputs) {
            ("mov", [], Operand::List(_), [whole]) => return self.unpack(ty, result, whole),
            ("mov", [], _, [Operand::List(parts)]) => return self.pack(ty, result, parts),
            ("setp", ..) => return self.set_predicates(ty, modifiers, result, inputs),
            ("lop3", [], _, [a, b, c, Operand::Integer(table)]) => {
                let to = self.destination(result)?;
                let inputs = [a, b, c].map(|input| self.source(input));
                self.compute(to, Operation::Logic(*table as u8), ty, &inputs);
                return Some(());
            }
            _ => {}
        }
        let to = self.destination(result)?;
        let inputs = self.inputs(parsed.opcode, ty, inputs);
        if parsed.has("cc") || matches!(parsed.opcode, "addc" | "subc" | "madc") {
            return self.with_carry(parsed.opcode, ty, modifiers, to, &inputs);
        }
        let (operation, ty, inputs) = match direct(parsed.opcode, ty, modifiers, inputs.len()) {
            Some((operation, ty)) => (operation, ty, inputs),
            None => self.composite(parsed.opcode, ty, modifiers, &inputs)?,
        };
        self.compute(to, operation, ty, &inputs);
        Some(())
    }

    /// The register of each input. As a predicate, every constant but 0 is true.
    fn inputs(&mut self, opcode: &str, ty: IntegerType, inputs: &[Operand<'a>]) -> Vec<Register> {
        let mut registers = Vec::new();
        for (position, input) in inputs.iter().enumerate() {
            let is_predicate =
                ty == PREDICATE || (position == 2 && matches!(opcode, "selp" | "setp"));
            registers.push(match *input {
                Operand::Integer(bits) if is_predicate => self.number(u64::from(bits != 0)),
                _ => self.source(input),
            });
        }
        registers
    }

    /// The instructions that take several operations, or a constant.
    fn composite(
        &mut self,
        opcode: &str,
        ty: IntegerType,
        modifiers: &[&str],
        inputs: &[Register],
    ) -> Option<FinalOperation> {
        use Operation::*;

        Some(match (opcode, modifiers, inputs) {
            ("neg", [], &[a]) => (Subtract, ty, vec![fixed::ZERO, a]),
            ("not", [], &[a]) => (Xor, ty, vec![a, self.number(u64::MAX)]),
            // To a float. It reads only the bits of `ty`, which may be fewer than the register has.
            ("cvt", _, &[a]) => (Unknown, U64, vec![self.computed(Convert(ty), ty, &[a])]),
            ("cnot", [], &[a]) => (Compare(Comparison::Equal), ty, vec![a, fixed::ZERO]),
            ("mad", &[half], &[a, b, c]) => {
                let (multiply, _) = direct("mul", ty, &[half], 2)?;
                let product = self.computed(multiply, ty, &[a, b]);
                (Add, if multiply == MultiplyWide { ty.doubled() } else { ty }, vec![product, c])
            }
            ("mul24", &[half], &[a, b]) => (Copy, ty, vec![self.product_24(ty, half, a, b)?]),
            ("mad24", &[half], &[a, b, c]) => (Add, ty, vec![self.product_24(ty, half, a, b)?, c]),
            ("add" | "sub", ["sat"], &[a, b]) if ty == S32 => {
                let inputs = [a, b].map(|input| self.computed(Convert(S32), S64, &[input]));
                let exact =
                    self.computed(if opcode == "add" { Add } else { Subtract }, S64, &inputs);
                (Saturate(S64), S32, vec![exact])
            }
            ("sad", [], &[a, b, c]) => {
                let ends = [Maximum, Minimum].map(|end| self.computed(end, ty, &[a, b]));
                (Add, ty, vec![self.computed(Subtract, ty, &ends), c])
            }
            ("bfi", [], &[field, base, position, length]) => {
                let byte = self.number(0xff);
                let [position, length] =
                    [position, length].map(|input| self.computed(And, U32, &[input, byte]));
                let mask = self.field_mask(ty, position, length);
                let field = self.computed(ShiftLeft, ty, &[field, position]);
                (Logic(BLEND), ty, vec![mask, field, base])
            }
            ("bmsk", &[mode], &[position, length]) if ty == U32 => {
                let position = self.shift_amount(mode, position)?;
                let length = self.shift_amount(mode, length)?;
                (Copy, ty, vec![self.field_mask(ty, position, length)])
            }
            ("szext", &[mode], &[a, length]) if ty.bits == 32 => {
                (ExtractField, ty, vec![a, fixed::ZERO, self.shift_amount(mode, length)?])
            }
            ("bfind", ["shiftamt"], &[a]) => {
                let position = self.computed(HighestBit, ty, &[a]);
                let top = self.number(u64::from(ty.bits) - 1);
                let amount = self.computed(Subtract, U32, &[top, position]);
                let is_zero =
                    self.computed(Compare(Comparison::Less), S32, &[position, fixed::ZERO]);
                (Select, U32, vec![position, amount, is_zero])
            }
            ("shf", &[direction @ ("l" | "r"), mode], &[low, high, amount]) if ty == U32 => {
                let amount = self.shift_amount(mode, amount)?;
                let both = self.packed(U32, &[low, high]);
                if direction == "r" {
                    (Convert(U64), U32, vec![self.computed(ShiftRight, U64, &[both, amount])])
                } else {
                    let shifted = self.computed(ShiftLeft, U64, &[both, amount]);
                    (ShiftRight, U64, vec![shifted, self.number(32)])
                }
            }
            ("slct", [_], &[a, b, c]) if ty == S32 => {
                let not_negative = Compare(Comparison::GreaterOrEqual);
                (Select, U64, vec![a, b, self.computed(not_negative, S32, &[c, fixed::ZERO])])
            }
            ("set", &[how, "u32" | "s32"], &[a, b]) => {
                let holds = self.computed(Compare(comparison(how)?), ty, &[a, b]);
                (Subtract, U32, vec![fixed::ZERO, holds])
            }
            _ => return None,
        })
    }

    fn product_24(
        &mut self,
        ty: IntegerType,
        half: &str,
        a: Register,
        b: Register,
    ) -> Option<Register> {
        let dropped_bits = match half {
            "lo" => self.number(0),
            "hi" => self.number(16),
            _ => return None,
        };
        let narrow = Operation::Convert(IntegerType { bits: 24, ..ty });
        let factors = [a, b].map(|factor| self.computed(narrow, S64, &[factor]));
        let product = self.computed(Operation::Multiply, S64, &factors);
        Some(self.computed(Operation::ShiftRight, S64, &[product, dropped_bits]))
    }

    /// `length` ones, from bit `position` upwards.
    fn field_mask(&mut self, ty: IntegerType, position: Register, length: Register) -> Register {
        let ones = self.number(u64::MAX);
        let above = self.computed(Operation::ShiftLeft, ty, &[ones, length]);
        let below = self.computed(Operation::Xor, ty, &[above, ones]);
        self.computed(Operation::ShiftLeft, ty, &[below, position])
    }

    fn shift_amount(&mut self, mode: &str, amount: Register) -> Option<Register> {
        let (operation, limit) = match mode {
            "clamp" => (Operation::Minimum, self.number(32)),
            "wrap" => (Operation::And, self.number(31)),
            _ => return None,
        };
        Some(self.computed(operation, U32, &[amount, limit]))
    }

    /// `add.cc`, `addc` and the like, from which compilers build 128-bit arithmetic.
    fn with_carry(
        &mut self,
        opcode: &str,
        ty: IntegerType,
        modifiers: &[&str],
        to: Register,
        inputs: &[Register],
    ) -> Option<()> {
        let (a, b) = match (opcode, modifiers, inputs) {
            ("add" | "addc" | "sub" | "subc", [] | ["cc"], &[a, b]) => (a, b),
            (
                "mad" | "madc",
                &[half @ ("lo" | "hi")] | &[half @ ("lo" | "hi"), "cc"],
                &[a, b, c],
            ) => (self.computed(direct("mul", ty, &[half], 2)?.0, ty, &[a, b]), c),
            _ => return None,
        };
        // PTX has one flag, but does not say what an addition finds in it after a subtraction.
        let (operation, overflow, flag, other_flag) = if opcode.starts_with("sub") {
            (Operation::Subtract, Operation::Borrow, self.borrow, self.carry)
        } else {
            (Operation::Add, Operation::Carry, self.carry, self.borrow)
        };
        let flag_in = if opcode.ends_with('c') { flag } else { fixed::ZERO };
        let partial = self.computed(operation, ty, &[a, b]);
        let result = self.computed(operation, ty, &[partial, flag_in]);
        if modifiers.contains(&"cc") {
            self.compute(flag, overflow, ty, &[a, b, flag_in]);
            self.emit(Instruction::Compute(Compute::unknown(other_flag, fixed::UNKNOWN)));
        }
        self.copy(to, result);
        Some(())
    }

    /// `setp`, which may combine its outcome with a predicate, and give the opposite outcome too.
    fn set_predicates(
        &mut self,
        ty: IntegerType,
        modifiers: &[&str],
        results: &Operand<'a>,
        inputs: &[Operand<'a>],
    ) -> Option<()> {
        let results = self.destinations(results)?;
        let inputs = self.inputs("setp", ty, inputs);
        let compare = Operation::Compare(comparison(modifiers.first()?)?);
        let (combine, other) = match (modifiers, inputs.as_slice(), results.as_slice()) {
            ([_], [_, _], &[to]) => {
                self.compute(to, compare, ty, &inputs);
                return Some(());
            }
            ([_], [_, _], [_, _]) => (Operation::Or, fixed::ZERO),
            (&[_, combine @ ("and" | "or" | "xor")], &[_, _, other], [_] | [_, _]) => {
                // A copy, since it may also be the first result.
                let other = self.computed(Operation::Copy, PREDICATE, &[other]);
                (direct(combine, PREDICATE, &[], 2)?.0, other)
            }
            _ => return None,
        };
        let holds = self.computed(compare, ty, &inputs[..2]);
        let one = self.number(1);
        let fails = self.computed(Operation::Xor, PREDICATE, &[holds, one]);
        for (to, outcome) in results.into_iter().zip([holds, fails]) {
            self.compute(to, combine, PREDICATE, &[outcome, other]);
        }
        Some(())
    }

    fn pack(&mut self, ty: IntegerType, result: &Operand<'a>, parts: &[Operand<'a>]) -> Option<()> {
        let part_type = part_type(ty, parts.len())?;
        let to = self.destination(result)?;
        let parts: Vec<_> = parts.iter().map(|part| self.source(part)).collect();
        let whole = self.packed(part_type, &parts);
        self.copy(to, whole);
        Some(())
    }

    /// The `parts` side by side, with the first in the low bits.
    fn packed(&mut self, part_type: IntegerType, parts: &[Register]) -> Register {
        let width = self.number(part_type.bits.into());
        let mut whole = fixed::ZERO;
        for &part in parts.iter().rev() {
            let above = self.computed(Operation::ShiftLeft, U64, &[whole, width]);
            let part = self.computed(Operation::Convert(part_type), U64, &[part]);
            whole = self.computed(Operation::Or, U64, &[above, part]);
        }
        whole
    }

    fn unpack(&mut self, ty: IntegerType, parts: &Operand<'a>, whole: &Operand<'a>) -> Option<()> {
        let parts = self.destinations(parts)?;
        let width = u64::from(part_type(ty, parts.len())?.bits);
        let whole = self.source(whole);
        for (position, to) in (0..).zip(parts) {
            let inputs = [whole, self.number(position * width), self.number(width)];
            self.compute(to, Operation::ExtractField, ty, &inputs);
        }
        Some(())
    }
}

fn part_type(whole: IntegerType, parts: usize) -> Option<IntegerType> {
    match (whole.bits, parts) {
        (16 | 32 | 64, 2) | (32 | 64, 4) => Some(IntegerType::unsigned(whole.bits / parts as u8)),
        _ => None,
    }
}

/// The instructions that are one operation on their inputs. `ty` is their last modifier.
fn direct(
    opcode: &str,
    ty: IntegerType,
    modifiers: &[&str],
    inputs: usize,
) -> Option<(Operation, IntegerType)> {
    let operation = match (opcode, modifiers, inputs) {
        ("cvt", [to], 1) => return Some((Operation::Convert(ty), integer_type(to)?)),
        ("cvt", ["sat", to], 1) => return Some((Operation::Saturate(ty), integer_type(to)?)),
        ("mov", [], 1) | ("cvta", ["global"] | ["to", "global"], 1) => Operation::Copy,
        ("cvta", _, 1) => Operation::ChangeSpace,
        ("selp", [], 3) => Operation::Select,
        ("add", [], 2) => Operation::Add,
        ("sub", [], 2) => Operation::Subtract,
        ("mul", ["lo"], 2) => Operation::Multiply,
        ("mul", ["hi"], 2) => Operation::MultiplyHigh,
        ("mul", ["wide"], 2) if ty.bits <= 32 => Operation::MultiplyWide,
        ("div", [], 2) => Operation::Divide,
        ("rem", [], 2) => Operation::Remainder,
        ("abs", [], 1) => Operation::Absolute,
        ("min", [], 2) => Operation::Minimum,
        ("max", [], 2) => Operation::Maximum,
        ("and", [], 2) => Operation::And,
        ("or", [], 2) => Operation::Or,
        ("xor", [], 2) => Operation::Xor,
        ("shl", [], 2) => Operation::ShiftLeft,
        ("shr", [], 2) => Operation::ShiftRight,
        ("popc", [], 1) => Operation::CountOnes,
        ("clz", [], 1) => Operation::LeadingZeros,
        ("bfind", [], 1) => Operation::HighestBit,
        ("brev", [], 1) => Operation::ReverseBits,
        ("bfe", [], 3) => Operation::ExtractField,
        ("prmt", [], 3) => Operation::Permute,
        _ => return None,
    };
    Some((operation, ty))
}
