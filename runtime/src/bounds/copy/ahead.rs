//! Computes a register's value before the kernel does, by repeating the instructions that lead to it.

use std::collections::HashMap;

use device_repr_ptx::Type;
use device_repr_ptx::integer::Comparison;
use device_repr_ptx::program::{Instruction, Opcode, Operand, Register, Symbol};

use super::kernel::Kernel;
use crate::bounds::code::{Code, Reg, Statement, operand_text};

/// The longest chain of instructions that is repeated, and the most that are for one value.
const MAX_DEPTH: usize = 32;
const MAX_STEPS: usize = 256;

/// Looks ahead within a block, from the point at which code is being added.
pub(super) struct Ahead<'k> {
    kernel: &'k Kernel<'k>,
    /// The instruction that comes next.
    from: usize,
    /// Registers that are taken to have other values at `from`, or unknown ones.
    replaced: HashMap<Register, Option<Reg>>,
    /// The results of the instructions that have been repeated, by position.
    results: HashMap<usize, Option<Reg>>,
    /// How many instructions have been looked at for the present value.
    steps: usize,
}

impl<'k> Ahead<'k> {
    pub fn new(kernel: &'k Kernel<'k>, from: usize) -> Self {
        Self::with(kernel, from, HashMap::new())
    }

    pub fn with(
        kernel: &'k Kernel<'k>,
        from: usize,
        replaced: HashMap<Register, Option<Reg>>,
    ) -> Self {
        Self { kernel, from, replaced, results: HashMap::new(), steps: 0 }
    }

    /// A register that nothing else writes, with the value that `register` will have just before the
    /// instruction `at`. `None` if that depends on more than arithmetic.
    pub fn value(&mut self, code: &mut Code, register: Register, at: usize) -> Option<Reg> {
        self.steps = 0;
        let value = self.find(code, register, at, 0)?;
        Some(code.hold(value.bits(), value))
    }

    /// The same for an operand. A number takes a register of so many `bits`.
    pub fn operand(
        &mut self,
        code: &mut Code,
        operand: &Operand,
        bits: u8,
        at: usize,
    ) -> Option<Reg> {
        match *operand {
            Operand::Symbol(Symbol::Register(register)) => self.value(code, register, at),
            Operand::Not(symbol) => {
                let value = self.operand(code, &Operand::Symbol(symbol), 1, at)?;
                Some(code.compute(1, "not.pred", &[&value]))
            }
            _ if at != self.from && !operand.symbols().is_empty() => None,
            _ => Some(code.hold(bits, operand_text(operand, &|symbol| self.kernel.name(symbol)))),
        }
    }

    /// A predicate that holds if the instruction `at` will run. `Some(None)` if it has no guard.
    pub fn guard(&mut self, code: &mut Code, at: usize) -> Option<Option<Reg>> {
        let Some(guard) = self.kernel.program.instructions[at].guard else { return Some(None) };
        let operand = if guard.when {
            Operand::Symbol(guard.predicate)
        } else {
            Operand::Not(guard.predicate)
        };
        self.operand(code, &operand, 1, at).map(Some)
    }

    fn find(
        &mut self,
        code: &mut Code,
        register: Register,
        at: usize,
        depth: usize,
    ) -> Option<Reg> {
        let Some(writer) = self.kernel.last_writer(register, self.from..at) else {
            return self
                .replaced
                .get(&register)
                .copied()
                .unwrap_or(Some(self.kernel.registers[register]));
        };
        if let Some(&known) = self.results.get(&writer) {
            return known;
        }
        let result = self.repeat(code, writer, depth);
        self.results.insert(writer, result);
        result
    }

    fn repeat(&mut self, code: &mut Code, at: usize, depth: usize) -> Option<Reg> {
        let (kernel, instruction) = (self.kernel, &self.kernel.program.instructions[at]);
        self.steps += 1;
        let result = repeatable_result(instruction)
            .filter(|_| depth < MAX_DEPTH && self.steps <= MAX_STEPS)?;
        let inputs =
            instruction.reads().map(|read| Some((read, self.find(code, read, at, depth + 1)?)));
        let inputs = inputs.collect::<Option<Vec<_>>>()?;
        let mut statement = Statement::of(instruction, &|symbol| {
            let input = inputs.iter().find(|&&(read, _)| symbol == Symbol::Register(read));
            input.map_or_else(|| kernel.name(symbol), |(_, value)| value.to_string())
        });
        let value = code.register(kernel.registers[result].bits());
        statement.operands[0] = value.to_string();
        code.add(statement);
        Some(value)
    }
}

/// The one result of an instruction that has no other effect, and gives the same whenever it runs.
/// A division is none, since its result for zero is not defined.
pub(super) fn repeatable_result(instruction: &Instruction) -> Option<Register> {
    use Opcode::*;

    let is_arithmetic = matches!(
        instruction.opcode,
        Add | And
            | Bfe
            | Bfi
            | Cvt
            | Cvta
            | Mad
            | Max
            | Min
            | Mov
            | Mul
            | Neg
            | Not
            | Or
            | Selp
            | Setp
            | Shl
            | Shr
            | Sub
            | Xor
    );
    let is_plain = |modifier: &&str| {
        Type::parse(modifier).is_some_and(|ty| ty.integer().is_some())
            || Comparison::parse(modifier).is_some()
            || matches!(*modifier, "wide" | "and" | "or" | "to" | "local" | "param")
    };
    let is_steady = |symbol| match symbol {
        Symbol::Special(name) => {
            matches!(name, "%tid" | "%ntid" | "%ctaid" | "%nctaid" | "%laneid")
        }
        _ => true,
    };
    match &instruction.operands[..] {
        [Operand::Symbol(Symbol::Register(result)), inputs @ ..]
            if is_arithmetic
                && instruction.guard.is_none()
                && instruction.modifiers.iter().all(is_plain)
                && inputs.iter().flat_map(Operand::symbols).all(is_steady) =>
        {
            Some(*result)
        }
        _ => None,
    }
}
