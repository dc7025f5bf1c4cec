//! The first pass: from a kernel and the functions that it calls, to one [`Program`].

mod calls;
mod frame;
mod memory;
mod special;

use std::collections::HashMap;
use std::rc::Rc;

use calls::Pieces;
use device_repr_ptx::index_type;
use device_repr_ptx::integer::{self, Builder, Comparison, IntegerType, Operation};
use device_repr_ptx::module::{Function, Module, file_name};
use device_repr_ptx::program::{self as ptx, Opcode, Operand, Register, Symbol};
use frame::{Binding, Frame};

use super::lines::Lines;
use super::machine::value::Value;
use super::narrow::asked::Load;
use super::program::{
    ArgumentRead, Branch, Compute, Failure, Instruction, Program, Unreadable, fixed,
};
use crate::image::limits::STATEMENTS;

type Result<T> = std::result::Result<T, Unreadable>;

/// The most instructions that a kernel may come to, with all that is inlined into it.
const MAX_INSTRUCTIONS: usize = 1_000_000;

index_type! {
    /// A position among the instructions that may not be known yet.
    struct Label;
}

/// A kernel's program, and what the kernel's own PTX has become in it.
pub(super) struct Inlined {
    pub program: Program,
    /// The loads that the next pass may narrow.
    pub loads: Vec<Load>,
    /// By the kernel's instruction: the position at which it starts. Its guard is a branch there.
    pub starts: Vec<usize>,
    /// By the kernel's register: the one that stands for it.
    pub registers: Vec<Register>,
}

pub(super) fn inline(module: &Module, kernel: &Function) -> Result<Inlined> {
    if kernel.bounds.grid_counts_clusters {
        return Err(Unreadable("`.blocksareclusters` changes what the grid means".to_owned()));
    }
    let body = ptx::Program::parse(module, kernel, STATEMENTS)?;
    let mut program = Program { required_block: kernel.bounds.required_block, ..Program::new() };
    let mut inliner = Inliner {
        module,
        flags: [program.new_register(), program.new_register()],
        program,
        frame: Frame::default(),
        labels: Vec::new(),
        jumps: Vec::new(),
        arguments: HashMap::new(),
        stack_size: 0,
        module_variables: HashMap::new(),
        call_parameters: Vec::new(),
        callees: HashMap::new(),
        callers: Vec::new(),
        inlined_bytes: 0,
        loads: Vec::new(),
        starts: Vec::new(),
        lines: Lines::default(),
    };
    inliner.frame = inliner.new_frame(&body, None);
    for (index, parameter) in (0..=u16::MAX).zip(&body.parameters) {
        if let &Symbol::Variable(variable) = parameter {
            inliner.frame.variables[variable] = Binding::KernelParameter(index);
        }
    }
    inliner.function(&body)?;
    Ok(inliner.finish())
}

struct Inliner<'m, 'a> {
    module: &'m Module<'a>,
    program: Program,
    frame: Frame,
    /// Where each label is, once that is known.
    labels: Vec<usize>,
    /// The position of each branch and jump, and where it leads.
    jumps: Vec<(usize, Label)>,
    arguments: HashMap<ArgumentRead, Register>,
    /// By [`integer::Flag`].
    flags: [Register; 2],
    stack_size: u64,
    module_variables: HashMap<&'a str, Binding>,
    call_parameters: Vec<Pieces>,
    /// The functions that have been called so far. `None` for one that cannot be parsed.
    callees: HashMap<&'a str, Option<Rc<ptx::Program<'a>>>>,
    /// The functions that are being inlined, outermost first.
    callers: Vec<&'a str>,
    inlined_bytes: usize,
    loads: Vec<Load>,
    starts: Vec<usize>,
    lines: Lines,
}

impl<'a> Inliner<'_, 'a> {
    fn finish(mut self) -> Inlined {
        let path = self.lines.file.and_then(|file| self.module.files.get(&file));
        self.program.file = path.map(|path| file_name(path).to_owned());
        for (at, label) in self.jumps {
            if let Some(target) = self.program.instructions[at].target_mut() {
                *target = self.labels[label];
            }
        }
        let Self { program, loads, starts, frame, .. } = self;
        Inlined { program, loads, starts, registers: frame.registers }
    }

    /// Adds the function whose frame is the current one.
    fn function(&mut self, body: &ptx::Program<'a>) -> Result<()> {
        let mut next_location = 0;
        for (block, range) in body.blocks.iter().enumerate() {
            self.place_label(self.frame.labels[block]);
            for instruction in &body.instructions[range.clone()] {
                let after_location = instruction.location.map_or(0, |last| last.index() + 1);
                body.locations[next_location..after_location]
                    .iter()
                    .for_each(|at| self.lines.set(at));
                next_location = after_location;
                if self.callers.is_empty() {
                    self.starts.push(self.program.instructions.len());
                }
                self.guarded(instruction, body)?;
                if self.is_too_large() {
                    return Err(Unreadable("it is too large".to_owned()));
                }
            }
        }
        Ok(())
    }

    fn is_too_large(&self) -> bool {
        self.program.instructions.len() > MAX_INSTRUCTIONS
    }

    /// Adds an instruction. If it has a guard, that becomes a branch.
    fn guarded(&mut self, instruction: &ptx::Instruction<'a>, body: &ptx::Program) -> Result<()> {
        let Some(guard) = instruction.guard else {
            return self.instruction(instruction, body);
        };
        let condition = self.named(guard.predicate);
        if let [Operand::Symbol(Symbol::Block(target))] = instruction.operands[..] {
            self.branch(condition, guard.when, self.frame.labels[target]);
            return Ok(());
        }
        let after = self.new_label();
        self.branch(condition, !guard.when, after);
        self.instruction(instruction, body)?;
        self.place_label(after);
        Ok(())
    }

    fn instruction(
        &mut self,
        instruction: &ptx::Instruction<'a>,
        body: &ptx::Program,
    ) -> Result<()> {
        use Opcode::*;

        match (instruction.opcode, &instruction.operands[..]) {
            (Bra, &[Operand::Symbol(Symbol::Block(target))]) => {
                self.jump(self.frame.labels[target])
            }
            (Brx, [index, Operand::Symbol(Symbol::Targets(list))]) => {
                self.indexed_branch(index, &body.target_lists[*list]);
            }
            (Trap, _) => self.fail(None),
            (opcode, _) if instruction.ends_function() => match self.frame.after_call {
                Some(after_call) if opcode == Ret => self.jump(after_call),
                _ => self.emit(Instruction::Exit),
            },
            // Without a debugger the thread does not go on.
            (Brkpt, _) => self.emit(Instruction::Exit),
            (Call, operands) => self.call(operands)?,
            (Prefetch | Prefetchu | Applypriority | Nanosleep, _) => {}
            (Bar | Barrier, _) if !instruction.has("red") => {}
            _ => {
                if self.memory(instruction).is_none() && !integer::expand(instruction, self) {
                    self.not_modelled(instruction);
                }
            }
        }
        Ok(())
    }

    fn indexed_branch(&mut self, index: &Operand<'a>, targets: &[Symbol]) {
        let labels = targets.iter().filter_map(|target| Some(self.frame.labels[target.block()?]));
        let mut labels: Vec<_> = labels.collect();
        let (index, Some(last)) = (self.source(index), labels.pop()) else {
            return self.emit(Instruction::Lost);
        };
        for (position, label) in (0..).zip(labels) {
            let (equal, position) = (Operation::Compare(Comparison::Equal), self.number(position));
            let is_chosen = self.computed(equal, IntegerType::U32, &[index, position]);
            self.branch(is_chosen, true, label);
        }
        self.jump(last);
    }

    /// Makes the results unknown.
    fn not_modelled(&mut self, instruction: &ptx::Instruction<'a>) {
        let (results, operands) = instruction.results_and_inputs();
        let mut inputs = fixed::UNKNOWN;
        for operand in operands {
            if operand.is_address() {
                self.unknown_access(instruction, operand);
            } else {
                inputs = self.derived_from(inputs, operand);
            }
        }
        results.iter().for_each(|result| self.forget(result, inputs));
        if instruction.has("cc") {
            self.flags.into_iter().for_each(|flag| self.make_unknown(flag, fixed::UNKNOWN));
        }
    }

    /// An unknown value that may be derived from `other`, or from anything in `operand`.
    fn derived_from(&mut self, mut other: Register, operand: &Operand<'a>) -> Register {
        for symbol in operand.symbols() {
            let register = self.named(symbol);
            other = self.computed(Operation::Unknown, IntegerType::U64, &[other, register]);
        }
        other
    }

    /// Makes every register in `operand` unknown, and perhaps derived from `inputs`.
    fn forget(&mut self, operand: &Operand<'a>, inputs: Register) {
        for register in operand.symbols().into_iter().filter_map(Symbol::register) {
            self.make_unknown(self.frame.registers[register], inputs);
        }
    }

    fn make_unknown(&mut self, register: Register, inputs: Register) {
        self.emit(Instruction::Compute(Compute::unknown(register, inputs)));
    }

    fn emit(&mut self, instruction: Instruction) {
        self.program.instructions.push(instruction);
    }

    fn fail(&mut self, assertion: Option<[Register; 3]>) {
        self.emit(Instruction::Fail(Failure { assertion, line: self.lines.current }));
    }

    fn branch(&mut self, condition: Register, when: bool, target: Label) {
        self.jumps.push((self.program.instructions.len(), target));
        let line = self.lines.current;
        self.emit(Instruction::Branch(Branch { condition, when, target: 0, region: 0, line }));
    }

    fn jump(&mut self, target: Label) {
        self.jumps.push((self.program.instructions.len(), target));
        self.emit(Instruction::Jump(0));
    }

    fn new_label(&mut self) -> Label {
        Label::push(&mut self.labels, 0)
    }

    /// Makes `label` stand for the next instruction.
    fn place_label(&mut self, label: Label) {
        self.labels[label] = self.program.instructions.len();
    }
}

impl<'a> Builder<'a> for Inliner<'_, 'a> {
    fn source(&mut self, operand: &Operand<'a>) -> Register {
        match *operand {
            Operand::Symbol(symbol) => self.named(symbol),
            Operand::Integer(bits) => self.number(bits),
            Operand::Not(symbol) => {
                let inputs = [self.named(symbol), self.number(1)];
                self.computed(Operation::Xor, IntegerType::PREDICATE, &inputs)
            }
            Operand::Sum(symbol, offset) => {
                let inputs = [self.named(symbol), self.number(offset as u64)];
                self.computed(Operation::Add, IntegerType::U64, &inputs)
            }
            Operand::Component(Symbol::Special(name), axis) => {
                self.special_vector(name, axis).unwrap_or(fixed::UNKNOWN)
            }
            _ => self.derived_from(fixed::UNKNOWN, operand),
        }
    }

    fn destination(&mut self, operand: &Operand<'a>) -> Option<Register> {
        match *operand {
            Operand::Sink => Some(self.new_register()),
            Operand::Symbol(Symbol::Register(register)) => Some(self.frame.registers[register]),
            _ => None,
        }
    }

    fn number(&mut self, bits: u64) -> Register {
        self.program.constant(Value::number(bits))
    }

    fn new_register(&mut self) -> Register {
        self.program.new_register()
    }

    fn flag(&mut self, flag: integer::Flag) -> Register {
        self.flags[flag as usize]
    }

    fn compute(
        &mut self,
        to: Register,
        operation: Operation,
        ty: IntegerType,
        inputs: &[Register],
    ) {
        let mut from = [fixed::ZERO; 3];
        from[..inputs.len()].copy_from_slice(inputs);
        self.emit(Instruction::Compute(Compute { operation, ty, to, from }));
    }
}
