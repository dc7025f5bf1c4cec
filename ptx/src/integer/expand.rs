//! Integer and predicate instructions, as one or a few [`Operation`]s.
//!
//! Each form is matched with all of its modifiers, so a variant that is not listed is not taken for
//! another. Every function here returns `None` for such a form, before it writes any result.

use super::{Comparison, IntegerType, Operation};
use crate::Type;
use crate::program::{Instruction, Opcode, Operand, Register};

/// What [`expand`] gives its operations to. The registers are the builder's own, and not the program's.
pub trait Builder<'a> {
    /// The register that holds the value of `operand`.
    fn source(&mut self, operand: &Operand<'a>) -> Register;
    /// The register that `operand` names as a result. `None` unless it is a whole register or `_`.
    fn destination(&mut self, operand: &Operand<'a>) -> Option<Register>;
    /// A register that holds `bits`.
    fn number(&mut self, bits: u64) -> Register;
    /// A register that nothing else uses.
    fn new_register(&mut self) -> Register;
    /// The register that holds `flag` from one instruction to the next.
    fn flag(&mut self, flag: Flag) -> Register;
    /// Adds `to = operation(inputs)`, in the type `ty`. There are at most three; the others are zero.
    fn compute(&mut self, to: Register, operation: Operation, ty: IntegerType, inputs: &[Register]);

    /// [`compute`](Self::compute) into a new register.
    fn computed(&mut self, operation: Operation, ty: IntegerType, inputs: &[Register]) -> Register {
        let to = self.new_register();
        self.compute(to, operation, ty, inputs);
        to
    }

    /// Adds `to = from`.
    fn copy(&mut self, to: Register, from: Register) {
        self.compute(to, Operation::Copy, U64, &[from]);
    }

    /// The [`destination`](Self::destination) of each item of `operand`.
    fn destinations(&mut self, operand: &Operand<'a>) -> Option<Vec<Register>> {
        operand.items().iter().map(|item| self.destination(item)).collect()
    }
}

/// PTX has one carry flag, but does not say what an addition finds in it after a subtraction.
#[derive(Clone, Copy, Debug)]
pub enum Flag {
    /// The flag as an addition leaves it.
    Carry,
    /// The flag as a subtraction leaves it.
    Borrow,
}

/// Gives `builder` the operations of `instruction`, without its guard. Returns whether it is an
/// integer instruction whose form is known. If not, none of its results has been written.
pub fn expand<'a>(instruction: &Instruction<'a>, builder: &mut dyn Builder<'a>) -> bool {
    builder.arithmetic(instruction).is_some()
}

const U32: IntegerType = IntegerType::U32;
const U64: IntegerType = IntegerType::U64;
const S32: IntegerType = IntegerType::signed(32);
const S64: IntegerType = IntegerType::signed(64);
const PREDICATE: IntegerType = IntegerType::PREDICATE;

/// The `lop3` table of `(a & b) | (!a & c)`.
const BLEND: u8 = 0xca;

/// The last of the operations that make up an instruction, with its type and its inputs.
type FinalOperation = (Operation, IntegerType, Vec<Register>);

impl<'a> dyn Builder<'a> + '_ {
    fn arithmetic(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        if let (Opcode::Prmt, ["b32", mode]) = (instruction.opcode, &instruction.modifiers[..]) {
            return self.permute_by_mode(mode, &instruction.operands);
        }
        let (ty, modifiers) = instruction.modifiers.split_last()?;
        let ty = match (instruction.opcode, *ty) {
            // These only move a float's bits.
            (Opcode::Mov | Opcode::Selp, "f32") => U32,
            (Opcode::Mov | Opcode::Selp, "f64") => U64,
            _ => integer_type(ty)?,
        };
        let (result, inputs) = instruction.operands.split_first()?;
        match (instruction.opcode, modifiers, result, inputs) {
            (Opcode::Mov, [], Operand::List(_), [whole]) => return self.unpack(ty, result, whole),
            (Opcode::Mov, [], _, [Operand::List(parts)]) => return self.pack(ty, result, parts),
            (Opcode::Setp, ..) => return self.set_predicates(ty, modifiers, result, inputs),
            (Opcode::Lop3, [], _, [a, b, c, Operand::Integer(table)]) => {
                let to = self.destination(result)?;
                let inputs = [a, b, c].map(|input| self.source(input));
                self.compute(to, Operation::Logic(*table as u8), ty, &inputs);
                return Some(());
            }
            (Opcode::Lop3, [combine], ..) => return self.logic_and_test(combine, result, inputs),
            _ => {}
        }
        let to = self.destination(result)?;
        let inputs = self.inputs(instruction.opcode, ty, inputs);
        if instruction.has("cc") || takes_carry(instruction.opcode) {
            return self.with_carry(instruction.opcode, ty, modifiers, to, &inputs);
        }
        let (operation, ty, inputs) = match direct(instruction.opcode, ty, modifiers, inputs.len())
        {
            Some((operation, ty)) => (operation, ty, inputs),
            None => self.composite(instruction.opcode, ty, modifiers, &inputs)?,
        };
        self.compute(to, operation, ty, &inputs);
        Some(())
    }

    /// The register of each input. As a predicate, every constant but 0 is true.
    fn inputs(&mut self, opcode: Opcode, ty: IntegerType, inputs: &[Operand<'a>]) -> Vec<Register> {
        let mut registers = Vec::new();
        for (position, input) in inputs.iter().enumerate() {
            let is_predicate =
                ty == PREDICATE || (position == 2 && matches!(opcode, Opcode::Selp | Opcode::Setp));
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
        opcode: Opcode,
        ty: IntegerType,
        modifiers: &[&str],
        inputs: &[Register],
    ) -> Option<FinalOperation> {
        use Operation::*;

        let zero = self.number(0);
        Some(match (opcode, modifiers, inputs) {
            (Opcode::Neg, [], &[a]) => (Subtract, ty, vec![zero, a]),
            (Opcode::Not, [], &[a]) => (Xor, ty, vec![a, self.number(u64::MAX)]),
            // To a float. It reads only the bits of `ty`, which may be fewer than the register has.
            (Opcode::Cvt, _, &[a]) => (Unknown, U64, vec![self.computed(Convert(ty), ty, &[a])]),
            (Opcode::Cnot, [], &[a]) => (Compare(Comparison::Equal), ty, vec![a, zero]),
            (Opcode::Mad, &[half], &[a, b, c]) => {
                let (multiply, _) = direct(Opcode::Mul, ty, &[half], 2)?;
                let product = self.computed(multiply, ty, &[a, b]);
                (Add, if multiply == MultiplyWide { ty.doubled() } else { ty }, vec![product, c])
            }
            (Opcode::Mul24, &[half], &[a, b]) => (Copy, ty, vec![self.product_24(ty, half, a, b)?]),
            (Opcode::Mad24, &[half], &[a, b, c]) => {
                (Add, ty, vec![self.product_24(ty, half, a, b)?, c])
            }
            (Opcode::Add | Opcode::Sub, ["sat"], &[a, b]) if ty == S32 => {
                let inputs = [a, b].map(|input| self.computed(Convert(S32), S64, &[input]));
                let exact =
                    self.computed(if opcode == Opcode::Add { Add } else { Subtract }, S64, &inputs);
                (Saturate(S64), S32, vec![exact])
            }
            (Opcode::Sad, [], &[a, b, c]) => {
                let ends = [Maximum, Minimum].map(|end| self.computed(end, ty, &[a, b]));
                (Add, ty, vec![self.computed(Subtract, ty, &ends), c])
            }
            (Opcode::Bfi, [], &[field, base, position, length]) => {
                // Both are meant to be below 256. Past that, this is what a device does.
                let used = self.number(if ty.bits == 32 { 0xff } else { u64::MAX });
                let [position, length] =
                    [position, length].map(|input| self.computed(And, U32, &[input, used]));
                let mask = self.field_mask(ty, position, length);
                let field = self.computed(ShiftLeft, ty, &[field, position]);
                (Logic(BLEND), ty, vec![mask, field, base])
            }
            (Opcode::Bmsk, &[mode], &[position, length]) if ty == U32 => {
                let position = self.shift_amount(mode, position)?;
                let length = self.shift_amount(mode, length)?;
                (Copy, ty, vec![self.field_mask(ty, position, length)])
            }
            (Opcode::Szext, &[mode], &[a, length]) if ty.bits == 32 => {
                (ExtractField, ty, vec![a, zero, self.shift_amount(mode, length)?])
            }
            (Opcode::Bfind, ["shiftamt"], &[a]) => {
                let position = self.computed(HighestBit, ty, &[a]);
                let top = self.number(u64::from(ty.bits) - 1);
                let amount = self.computed(Subtract, U32, &[top, position]);
                let is_zero = self.computed(Compare(Comparison::Less), S32, &[position, zero]);
                (Select, U32, vec![position, amount, is_zero])
            }
            (Opcode::Shf, &[direction @ ("l" | "r"), mode], &[low, high, amount]) if ty == U32 => {
                let amount = self.shift_amount(mode, amount)?;
                let both = self.packed(U32, &[low, high]);
                if direction == "r" {
                    (Convert(U64), U32, vec![self.computed(ShiftRight, U64, &[both, amount])])
                } else {
                    let shifted = self.computed(ShiftLeft, U64, &[both, amount]);
                    (ShiftRight, U64, vec![shifted, self.number(32)])
                }
            }
            (Opcode::Slct, [_], &[a, b, c]) if ty == S32 => {
                let not_negative = Compare(Comparison::GreaterOrEqual);
                (Select, U64, vec![a, b, self.computed(not_negative, S32, &[c, zero])])
            }
            (Opcode::Set, &[how, "u32" | "s32"], &[a, b]) => {
                let holds = self.computed(Compare(Comparison::parse(how)?), ty, &[a, b]);
                (Subtract, U32, vec![zero, holds])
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
        opcode: Opcode,
        ty: IntegerType,
        modifiers: &[&str],
        to: Register,
        inputs: &[Register],
    ) -> Option<()> {
        let (a, b) = match (opcode, modifiers, inputs) {
            (Opcode::Add | Opcode::Addc | Opcode::Sub | Opcode::Subc, [] | ["cc"], &[a, b]) => {
                (a, b)
            }
            (
                Opcode::Mad | Opcode::Madc,
                &[half @ ("lo" | "hi")] | &[half @ ("lo" | "hi"), "cc"],
                &[a, b, c],
            ) => (self.computed(direct(Opcode::Mul, ty, &[half], 2)?.0, ty, &[a, b]), c),
            _ => return None,
        };
        let (operation, overflow, flag, other_flag) =
            if matches!(opcode, Opcode::Sub | Opcode::Subc) {
                (Operation::Subtract, Operation::Borrow, Flag::Borrow, Flag::Carry)
            } else {
                (Operation::Add, Operation::Carry, Flag::Carry, Flag::Borrow)
            };
        let (flag, other_flag) = (self.flag(flag), self.flag(other_flag));
        let flag_in = if takes_carry(opcode) { flag } else { self.number(0) };
        let partial = self.computed(operation, ty, &[a, b]);
        let result = self.computed(operation, ty, &[partial, flag_in]);
        if modifiers.contains(&"cc") {
            self.compute(flag, overflow, ty, &[a, b, flag_in]);
            self.compute(other_flag, Operation::Unknown, U64, &[]);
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
        let inputs = self.inputs(Opcode::Setp, ty, inputs);
        let compare = Operation::Compare(Comparison::parse(modifiers.first()?)?);
        let (combine, other) = match (modifiers, inputs.as_slice(), results.as_slice()) {
            ([_], [_, _], &[to]) => {
                self.compute(to, compare, ty, &inputs);
                return Some(());
            }
            ([_], [_, _], [_, _]) => (Operation::Or, self.number(0)),
            (&[_, combine], &[_, _, other], [_] | [_, _]) => {
                // A copy, since it may also be the first result.
                let other = self.computed(Operation::Copy, PREDICATE, &[other]);
                (direct(Opcode::parse(combine), PREDICATE, &[], 2)?.0, other)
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

    /// `lop3` with a second result, which combines a predicate with whether the first is not zero.
    fn logic_and_test(
        &mut self,
        combine: &str,
        results: &Operand<'a>,
        inputs: &[Operand<'a>],
    ) -> Option<()> {
        let [a, b, c, Operand::Integer(table), other] = inputs else { return None };
        let [to, predicate] = self.destinations(results)?[..] else { return None };
        let (combine, _) = direct(Opcode::parse(combine), PREDICATE, &[], 2)?;
        let other = self.inputs(Opcode::Lop3, PREDICATE, std::slice::from_ref(other))[0];
        let inputs = [a, b, c].map(|input| self.source(input));
        let result = self.computed(Operation::Logic(*table as u8), U32, &inputs);
        let zero = self.number(0);
        let is_set = self.computed(Operation::Compare(Comparison::NotEqual), U32, &[result, zero]);
        self.compute(predicate, combine, PREDICATE, &[is_set, other]);
        self.copy(to, result);
        Some(())
    }

    /// `prmt` with a mode, where the two low bits of the last input choose one of four selectors.
    fn permute_by_mode(&mut self, mode: &str, operands: &[Operand<'a>]) -> Option<()> {
        let selectors = self.number(match mode {
            "f4e" => 0x6543_5432_4321_3210,
            "b4e" => 0x0123_7012_6701_5670,
            "rc8" => 0x3333_2222_1111_0000,
            "ecl" => 0x3333_3222_3211_3210,
            "ecr" => 0x3210_2210_1110_0000,
            "rc16" => 0x3232_1010_3232_1010,
            _ => return None,
        });
        let [result, a, b, choice] = operands else { return None };
        let to = self.destination(result)?;
        let [a, b, choice] = [a, b, choice].map(|input| self.source(input));
        let [three, four] = [3, 4].map(|bits| self.number(bits));
        let choice = self.computed(Operation::And, U32, &[choice, three]);
        let position = self.computed(Operation::ShiftLeft, U32, &[choice, four]);
        let selector = self.computed(Operation::ShiftRight, U64, &[selectors, position]);
        self.compute(to, Operation::Permute, U32, &[a, b, selector]);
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
        let mut whole = self.number(0);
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

fn takes_carry(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::Addc | Opcode::Subc | Opcode::Madc)
}

fn integer_type(word: &str) -> Option<IntegerType> {
    Type::parse(word)?.integer()
}

fn part_type(whole: IntegerType, parts: usize) -> Option<IntegerType> {
    match (whole.bits, parts) {
        (16 | 32 | 64, 2) | (32 | 64, 4) => Some(IntegerType::unsigned(whole.bits / parts as u8)),
        _ => None,
    }
}

/// The instructions that are one operation on their inputs. `ty` is their last modifier.
fn direct(
    opcode: Opcode,
    ty: IntegerType,
    modifiers: &[&str],
    inputs: usize,
) -> Option<(Operation, IntegerType)> {
    let operation = match (opcode, modifiers, inputs) {
        (Opcode::Cvt, [to], 1) => return Some((Operation::Convert(ty), integer_type(to)?)),
        (Opcode::Cvt, ["sat", to], 1) => return Some((Operation::Saturate(ty), integer_type(to)?)),
        (Opcode::Mov, [], 1) | (Opcode::Cvta, ["global"] | ["to", "global"], 1) => Operation::Copy,
        (Opcode::Cvta, _, 1) => Operation::ChangeSpace,
        (Opcode::Selp, [], 3) => Operation::Select,
        (Opcode::Add, [], 2) => Operation::Add,
        (Opcode::Sub, [], 2) => Operation::Subtract,
        (Opcode::Mul, ["lo"], 2) => Operation::Multiply,
        (Opcode::Mul, ["hi"], 2) => Operation::MultiplyHigh,
        (Opcode::Mul, ["wide"], 2) if ty.bits <= 32 => Operation::MultiplyWide,
        (Opcode::Div, [], 2) => Operation::Divide,
        (Opcode::Rem, [], 2) => Operation::Remainder,
        (Opcode::Abs, [], 1) => Operation::Absolute,
        (Opcode::Min, [], 2) => Operation::Minimum,
        (Opcode::Max, [], 2) => Operation::Maximum,
        (Opcode::And, [], 2) => Operation::And,
        (Opcode::Or, [], 2) => Operation::Or,
        (Opcode::Xor, [], 2) => Operation::Xor,
        (Opcode::Shl, [], 2) => Operation::ShiftLeft,
        (Opcode::Shr, [], 2) => Operation::ShiftRight,
        (Opcode::Popc, [], 1) => Operation::CountOnes,
        (Opcode::Clz, [], 1) => Operation::LeadingZeros,
        (Opcode::Bfind, [], 1) => Operation::HighestBit,
        (Opcode::Brev, [], 1) => Operation::ReverseBits,
        (Opcode::Bfe, [], 3) => Operation::ExtractField,
        (Opcode::Prmt, [], 3) => Operation::Permute,
        _ => return None,
    };
    Some((operation, ty))
}
