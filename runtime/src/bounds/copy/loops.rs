//! Checks a loop's accesses once, before it begins.
//!
//! It takes a loop of one block that counts by a constant step. An address that moves by the same
//! stride in each round stays in its area if it is there in the first round and in the last. Where that
//! cannot be shown, the thread runs a second form of the loop, with a check at each access. So this
//! never stops a launch, and a thread that does stop names the same element.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use device_repr_ptx::integer::{Comparison, IntegerType};
use device_repr_ptx::program::{Block, Guard, Instruction, Opcode, Operand, Register, Symbol};
use device_repr_ptx::{Space, Type};

use super::access::Access;
use super::ahead::Ahead;
use super::block::{Plan, involves_others, write_block};
use super::groups::{Group, groups};
use super::kernel::Kernel;
use super::memory::Bytes;
use super::rounds::{Change, Extension, Rounds};
use super::stops::Stops;
use crate::bounds::code::{Code, Reg, emit};

/// Writes `block` in its two forms if it is such a loop, and returns whether it is.
pub(super) fn write_loop<'k>(
    kernel: &'k Kernel<'k>,
    block: Block,
    code: &mut Code,
    stops: &mut Stops,
) -> bool {
    let range = kernel.program.blocks[block].clone();
    let instructions = &kernel.program.instructions[range.clone()];
    let is_loop = instructions
        .last()
        .is_some_and(|last| last.operands == [Operand::Symbol(Symbol::Block(block))]);
    // The threads of a warp may take different forms. A loop that is not unrolled is mostly a short
    // remainder, for which the check before it would cost more.
    if !is_loop
        || instructions.iter().any(|it| involves_others(it.opcode))
        || kernel.is_not_unrolled(&range)
    {
        return false;
    }
    let Some((unsure, covered)) = check_all_rounds(kernel, range.clone(), code) else {
        return false;
    };

    let (careful, after) = (code.label(), code.label());
    emit!(code, "@{unsure} bra {careful}");
    let plan = Plan { covered, target: Some(code.here()), ..Plan::new(range.clone()) };
    write_block(kernel, &plan, code, stops);
    code.place(after);

    let interrupted = code.set_aside();
    code.place(careful);
    emit!(code, ".pragma \"nounroll\"");
    // A window of one takes the fewest registers, and the two forms have the same number.
    write_block(
        kernel,
        &Plan { window: 1, target: Some(careful), ..Plan::new(range) },
        code,
        stops,
    );
    emit!(code, "bra {after}");
    code.resume(interrupted);
    true
}

/// A predicate that holds unless some accesses are inside in every round, and their positions.
fn check_all_rounds<'k>(
    kernel: &'k Kernel<'k>,
    range: Range<usize>,
    code: &mut Code,
) -> Option<(Reg, HashSet<usize>)> {
    let rounds = Rounds::of(kernel, range.clone());
    let exit = Exit::of(kernel, &rounds, range.clone())?;
    let can_be_covered = |access: &&Access| {
        let is_own_address = access.space == Space::Local
            || access.area().is_some_and(|it| it.space() == Space::Global);
        is_own_address
            && access.fixed_offset.is_none()
            && access.count().is_none()
            && kernel.program.instructions[access.at].guard.is_none()
            && rounds.before(access.base, access.at) != Change::Other
    };
    let groups = groups(
        kernel,
        range.start,
        kernel.accesses[range.clone()].iter().flatten().filter(can_be_covered),
    );
    if groups.is_empty() {
        return None;
    }

    let mut first = Ahead::new(kernel, range.start);
    let in_second = |(register, is_counter): (Register, bool)| {
        (register, is_counter.then(|| first.value(code, register, range.end)).flatten())
    };
    let in_second: HashMap<_, _> = rounds.carried().map(in_second).collect();
    let second = Ahead::with(kernel, range.start, in_second);
    let (last_round, unsure) = exit.last_round(code, &mut first)?;
    let mut check = Check { kernel, code, first, second, last_round, unsure };
    let mut covered = HashSet::new();
    for group in &groups {
        if check.group(group, &rounds).is_some() {
            covered.extend(group.members.iter().map(|(access, _)| access.at));
        }
    }
    (!covered.is_empty()).then_some((check.unsure, covered))
}

struct Check<'c, 'k> {
    kernel: &'k Kernel<'k>,
    code: &'c mut Code,
    /// The values of the first round and of the second. In the second, only counters are known of
    /// what the first hands on, so an address that depends on anything else is not covered.
    first: Ahead<'k>,
    second: Ahead<'k>,
    /// The number of a round that the loop does not get beyond, counted from 0 in 32 bits.
    last_round: Reg,
    unsure: Reg,
}

impl Check<'_, '_> {
    fn group(&mut self, group: &Group, rounds: &Rounds) -> Option<()> {
        let (memory, access, (low, span)) = (&self.kernel.memory, group.first(), group.hull());
        let (base, stride) = self.start_and_step(access.base, access.at)?;
        if let Change::Linear(extensions) = rounds.before(access.base, access.at) {
            extensions.iter().try_for_each(|&extension| self.does_not_wrap(extension))?;
        }
        // With a stride of 32 bits, the product with the rounds cannot overflow.
        self.doubt_unless_short(stride, "cvt.s64.s32");
        let stride = self.code.compute(32, "cvt.u32.u64", &[&stride]);

        let address = self.code.offset(base, access.offset.wrapping_add(low));
        let first = memory.offset_in(self.code, group.area, address, access.space);
        for offset in [first, self.in_last_round(first, stride)] {
            let is_outside = memory.is_outside(self.code, group.area, offset, Bytes::Fixed(span));
            self.unsure = self.code.compute(1, "or.pred", &[&self.unsure, &is_outside]);
        }
        Some(())
    }

    /// An index of 32 bits moves by a constant stride in 64 bits only while it does not wrap.
    fn does_not_wrap(&mut self, Extension { register, at, is_signed }: Extension) -> Option<()> {
        let (start, step) = self.start_and_step(register, at)?;
        let extend = if is_signed { "cvt.s64.s32" } else { "cvt.u64.u32" };
        let start = self.code.compute(64, extend, &[&start]);
        let last = self.in_last_round(start, step);
        self.doubt_unless_short(last, extend);
        Some(())
    }

    /// The value of `register` before the instruction `at` in the first round, and what a round adds.
    fn start_and_step(&mut self, register: Register, at: usize) -> Option<(Reg, Reg)> {
        let start = self.first.value(self.code, register, at)?;
        let (next, bits) = (self.second.value(self.code, register, at)?, start.bits());
        Some((start, self.code.compute(bits, format_args!("sub.s{bits}"), &[&next, &start])))
    }

    /// `start`, after each round has added `step`, which has 32 bits and a sign.
    fn in_last_round(&mut self, start: Reg, step: Reg) -> Reg {
        self.code.compute(64, "mad.wide.s32", &[&step, &self.last_round, &start])
    }

    /// Takes the careful form unless `extend` makes `value` of its low half.
    fn doubt_unless_short(&mut self, value: Reg, extend: &str) {
        let short = self.code.compute(32, "cvt.u32.u64", &[&value]);
        let extended = self.code.compute(64, extend, &[&short]);
        self.unsure = self.code.compute(1, "setp.ne.or.s64", &[&value, &extended, &self.unsure]);
    }
}

/// The loop goes on while `counter` stands to `bound` as `comparison` says, at the instruction `at`.
struct Exit<'k> {
    at: usize,
    counter: Register,
    step: i64,
    comparison: Comparison,
    bound: &'k Operand<'k>,
    ty: IntegerType,
}

impl<'k> Exit<'k> {
    fn of(kernel: &'k Kernel<'k>, rounds: &Rounds, range: Range<usize>) -> Option<Self> {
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
    fn last_round(&self, code: &mut Code, first: &mut Ahead) -> Option<(Reg, Reg)> {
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
