//! The test that ends a loop, and the round in which it does.

use std::ops::Range;

use device_repr_ptx::Type;
use device_repr_ptx::integer::{Comparison, IntegerType};
use device_repr_ptx::program::{Guard, Instruction, Opcode, Operand, Register, Symbol};

use super::rounds::Rounds;
use crate::bounds::code::{Code, Reg};
use crate::bounds::copy::ahead::Ahead;
use crate::bounds::copy::kernel::Kernel;

/// The loop goes on while `counter` stands to `bound` as `comparison` says, at the instruction `at`.
pub(super) struct Exit<'k> {
    at: usize,
    counter: Register,
    step: i64,
    comparison: Comparison,
    bound: &'k Operand<'k>,
    ty: IntegerType,
}

impl<'k> Exit<'k> {
    pub fn of(kernel: &'k Kernel<'k>, rounds: &Rounds, range: Range<usize>) -> Option<Self> {
        let Guard { predicate, when } = kernel.program.instructions[range.end - 1].guard?;
        let at = kernel.last_writer(predicate.register()?, range)?;
        let Instruction { guard: None, opcode: Opcode::Setp, modifiers, operands, .. } =
            &kernel.program.instructions[at]
        else {
            return None;
        };
        let (&[name, ty], [Operand::Symbol(_), a, b]) = (&modifiers[..], &operands[..]) else {
            return None;
        };
        let ty = Type::parse(ty)?.integer().filter(|ty| matches!(ty.bits, 32 | 64))?;
        // `lo` and its like are unsigned whatever the type says.
        let comparison = Comparison::parse(name)
            .filter(|_| !(ty.is_signed && matches!(name, "lo" | "ls" | "hi" | "hs")))?;
        let comparison = if when { comparison } else { comparison.negated() };
        let (counter, bound, comparison) =
            if rounds.is_fixed(a, at) { (b, a, comparison.swapped()) } else { (a, b, comparison) };
        let &Operand::Symbol(Symbol::Register(counter)) = counter else { return None };
        let step = IntegerType::signed(ty.bits).extend(rounds.constant_step(counter, at)?) as i64;
        let counts = comparison != Comparison::Equal
            && (1..1 << 31).contains(&step.unsigned_abs())
            && kernel.registers[counter].bits() == ty.bits
            && rounds.is_fixed(bound, at);
        counts.then_some(Self { at, counter, step, comparison, bound, ty })
    }

    /// The number of the last round, below 2^31, and a predicate that holds if the loop would go on there.
    ///
    /// The number is only a guess, which may be wrong where the counter wraps. The predicate is the
    /// loop's own test, so it is what makes the number safe to use.
    pub fn last_round(&self, code: &mut Code, first: &mut Ahead) -> Option<(Reg, Reg)> {
        let (bits, size) = (self.ty.bits, self.step.unsigned_abs());
        let start = first.value(code, self.counter, self.at)?;
        let bound = first.operand(code, self.bound, bits, self.at)?;
        let (name, extra) = match self.comparison {
            Comparison::Less => ("lt", size - 1),
            Comparison::LessOrEqual => ("le", size),
            Comparison::Greater => ("gt", size - 1),
            Comparison::GreaterOrEqual => ("ge", size),
            Comparison::NotEqual | Comparison::Equal => ("ne", 0),
        };
        let goes_on = format!("setp.{name}.{}{bits}", if self.ty.is_signed { 's' } else { 'u' });
        let (high, low) = if self.step > 0 { (bound, start) } else { (start, bound) };
        let distance = code.compute(bits, format_args!("sub.s{bits}"), &[&high, &low]);
        let distance = code.compute(bits, format_args!("add.s{bits}"), &[&distance, &extra]);
        let rounds = code.compute(bits, format_args!("div.u{bits}"), &[&distance, &size]);
        let rounds = code.compute(32, format_args!("cvt.u32.u{bits}"), &[&rounds]);
        let rounds = code.compute(32, "and.b32", &[&rounds, &i32::MAX]);
        let has_second = code.compute(1, &goes_on, &[&start, &bound]);
        let last_round = code.compute(32, "selp.b32", &[&rounds, &0, &has_second]);

        let rounds = code.compute(bits, format_args!("cvt.u{bits}.u32"), &[&last_round]);
        let last =
            code.compute(bits, format_args!("mad.lo.s{bits}"), &[&rounds, &self.step, &start]);
        Some((last_round, code.compute(1, &goes_on, &[&last, &bound])))
    }
}
