//! From a kernel's statements, and those of the functions that it calls, to one [`Program`].

mod arithmetic;
mod calls;
mod certain_uses;
mod memory;
mod modifiers;
mod names;
mod special;
mod used_bits;
mod widened;

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use calls::CallParameter;
use names::{Scope, Symbol};
use widened::CheckedLoad;

use super::machine::integer::{Comparison, IntegerType, Operation};
use super::machine::value::Value;
use super::program::{
    ArgumentRead, Branch, Compute, Instruction, Program, Register, Unreadable, fixed,
};
use super::syntax::function::{Function, ParsedInstruction, SourceLine, Statement};
use super::syntax::operand::Operand;
use super::syntax::outline::Outline;

type Result<T> = std::result::Result<T, Unreadable>;

/// The most instructions that a kernel may come to, with all that is inlined into it.
const MAX_INSTRUCTIONS: usize = 1_000_000;

/// A position among the instructions that may not be known yet. Branches hold these until the end.
type Label = usize;

/// Lowers the kernel that is at `extent` in `text`.
pub(super) fn lower(text: &str, outline: &Outline, extent: Range<usize>) -> Result<Program> {
    let kernel = Function::parse(text, extent)?;
    let mut lowering = Lowering::new(text, outline);
    lowering.program.required_block = kernel.required_block;
    lowering.frame.scopes.push(Scope::of_kernel(&kernel)?);
    lowering.statements(&kernel.statements)?;
    Ok(lowering.finish())
}

struct Lowering<'a> {
    text: &'a str,
    outline: &'a Outline,
    program: Program,
    frame: Frame<'a>,
    /// Where each label is, once that is known.
    labels: Vec<usize>,
    constants: HashMap<Value, Register>,
    arguments: HashMap<ArgumentRead, Register>,
    /// The carry flag, as an addition and as a subtraction leaves it.
    carry: Register,
    borrow: Register,
    stack_size: u64,
    module_shared: HashMap<&'a str, Symbol<'a>>,
    call_parameters: Vec<CallParameter>,
    /// The functions that have been called so far. `None` for one that cannot be parsed.
    callees: HashMap<&'a str, Option<Rc<Function<'a>>>>,
    /// The functions that are being inlined, outermost first.
    callers: Vec<&'a str>,
    inlined_bytes: usize,
    loads: Vec<CheckedLoad>,
    kernel_file: Option<u32>,
    line: Option<u32>,
}

/// What belongs to the function that is being lowered.
#[derive(Default)]
struct Frame<'a> {
    scopes: Vec<Scope<'a>>,
    /// Where `ret` goes. In the kernel it ends the thread.
    after_call: Option<Label>,
}

impl<'a> Lowering<'a> {
    fn new(text: &'a str, outline: &'a Outline) -> Self {
        // The fixed registers, and the two flags.
        let mut registers = vec![Value::UNKNOWN; fixed::COUNT + 2];
        registers[fixed::ZERO] = Value::number(0);
        Self {
            text,
            outline,
            program: Program { registers, ..Program::default() },
            frame: Frame::default(),
            labels: Vec::new(),
            constants: HashMap::new(),
            arguments: HashMap::new(),
            carry: fixed::COUNT,
            borrow: fixed::COUNT + 1,
            stack_size: 0,
            module_shared: HashMap::new(),
            call_parameters: Vec::new(),
            callees: HashMap::new(),
            callers: Vec::new(),
            inlined_bytes: 0,
            loads: Vec::new(),
            kernel_file: None,
            line: None,
        }
    }

    fn finish(mut self) -> Program {
        self.program.file =
            self.kernel_file.and_then(|file| self.outline.files.get(&file).cloned());
        for instruction in &mut self.program.instructions {
            if let Some(target) = instruction.target_mut() {
                *target = self.labels[*target];
            }
        }
        self.narrow_loads();
        self.program
    }

    fn statements(&mut self, statements: &[Statement<'a>]) -> Result<()> {
        for statement in statements {
            match statement {
                Statement::Open(labels) => self.open_scope(labels)?,
                Statement::Close => _ = self.frame.scopes.pop(),
                Statement::Label(name) => {
                    let label = self.label_called(name)?;
                    self.place_label(label);
                }
                Statement::Targets(name, labels) => {
                    let names = labels.iter().flat_map(Operand::names).collect();
                    self.define(name, Symbol::Targets(names));
                }
                Statement::Declare(name, variable) => self.declare(name, *variable)?,
                Statement::Location(line, inlined_at) => self.set_line(*line, *inlined_at),
                Statement::Instruction(parsed) => self.guarded(parsed)?,
            }
            if self.is_too_large() {
                return Err(Unreadable::too_large());
            }
        }
        Ok(())
    }

    fn is_too_large(&self) -> bool {
        self.program.instructions.len() > MAX_INSTRUCTIONS
    }

    /// Keeps to the kernel's own file: the line that calls `atomicAdd` says more than one inside it.
    fn set_line(&mut self, line: SourceLine, inlined_at: Option<SourceLine>) {
        let file = *self.kernel_file.get_or_insert(line.file);
        if let Some(line) =
            [Some(line), inlined_at].into_iter().flatten().find(|at| at.file == file)
        {
            // Line 0 is for code that the compiler made up.
            self.line = if line.line == 0 { None } else { Some(line.line) };
        }
    }

    /// Lowers an instruction. If it has a predicate, that becomes a branch.
    fn guarded(&mut self, parsed: &ParsedInstruction<'a>) -> Result<()> {
        let Some((predicate, when)) = parsed.guard else {
            return self.instruction(parsed);
        };
        let condition = self.source(&Operand::Name(predicate));
        if let ("bra", [Operand::Name(name)]) = (parsed.opcode, parsed.operands.as_slice()) {
            let target = self.label_called(name)?;
            self.branch(condition, when, target);
            return Ok(());
        }
        let after = self.new_label();
        self.branch(condition, !when, after);
        self.instruction(parsed)?;
        self.place_label(after);
        Ok(())
    }

    fn instruction(&mut self, parsed: &ParsedInstruction<'a>) -> Result<()> {
        match (parsed.opcode, parsed.operands.as_slice()) {
            ("bra", [Operand::Name(name)]) => {
                let target = self.label_called(name)?;
                self.emit(Instruction::Jump(target));
            }
            ("brx", [index, Operand::Name(targets)]) => self.indexed_branch(index, targets)?,
            ("bra" | "brx", _) => self.emit(Instruction::Lost),
            ("ret", _) => {
                self.emit(self.frame.after_call.map_or(Instruction::Exit, Instruction::Jump))
            }
            ("exit" | "trap" | "brkpt", _) => self.emit(Instruction::Exit),
            ("call", _) => self.call(parsed)?,
            ("prefetch" | "prefetchu" | "applypriority" | "nanosleep", _) => {}
            ("bar" | "barrier", _) if !parsed.has("red") => {}
            _ => {
                if self.memory(parsed).is_none() && self.arithmetic(parsed).is_none() {
                    self.not_modelled(parsed);
                }
            }
        }
        Ok(())
    }

    fn indexed_branch(&mut self, index: &Operand<'a>, targets: &'a str) -> Result<()> {
        let Some(Symbol::Targets(names)) = self.find(targets) else {
            return Err(Unreadable::undeclared(targets));
        };
        let index = self.source(index);
        let Some((last, others)) = names.split_last() else {
            return Err(Unreadable::undeclared(targets));
        };
        for (position, name) in others.iter().enumerate() {
            let position = self.number(position as u64);
            let equal = Operation::Compare(Comparison::Equal);
            let is_chosen = self.computed(equal, IntegerType::U32, &[index, position]);
            let target = self.label_called(name)?;
            self.branch(is_chosen, true, target);
        }
        let target = self.label_called(last)?;
        self.emit(Instruction::Jump(target));
        Ok(())
    }

    /// Makes the results unknown. In PTX an instruction's results are its first operand, unless that is an address.
    fn not_modelled(&mut self, parsed: &ParsedInstruction<'a>) {
        let mut inputs = fixed::UNKNOWN;
        for (position, operand) in parsed.operands.iter().enumerate() {
            if operand.is_address() {
                self.unknown_access(parsed, operand);
            } else if position > 0 {
                inputs = self.derived_from(inputs, operand);
            }
        }
        if let Some(results) = parsed.operands.first().filter(|operand| !operand.is_address()) {
            self.forget(results, inputs);
        }
        if parsed.has("cc") {
            self.emit(Instruction::Compute(Compute::unknown(self.carry, fixed::UNKNOWN)));
            self.emit(Instruction::Compute(Compute::unknown(self.borrow, fixed::UNKNOWN)));
        }
    }

    /// An unknown value that may be derived from `other`, or from anything in `operand`.
    fn derived_from(&mut self, mut other: Register, operand: &Operand<'a>) -> Register {
        for name in operand.names() {
            let register = self.source(&Operand::Name(name));
            other = self.computed(Operation::Unknown, IntegerType::U64, &[other, register]);
        }
        other
    }

    /// Makes every register in `operand` unknown, and perhaps derived from `inputs`.
    fn forget(&mut self, operand: &Operand<'a>, inputs: Register) {
        for name in operand.names() {
            if let Some(Symbol::Register { register, .. }) = self.find(name) {
                self.emit(Instruction::Compute(Compute::unknown(register, inputs)));
            }
        }
    }

    fn emit(&mut self, instruction: Instruction) {
        self.program.instructions.push(instruction);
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

    /// [`compute`](Self::compute) into a new register.
    fn computed(&mut self, operation: Operation, ty: IntegerType, inputs: &[Register]) -> Register {
        let to = self.new_register();
        self.compute(to, operation, ty, inputs);
        to
    }

    fn copy(&mut self, to: Register, from: Register) {
        self.compute(to, Operation::Copy, IntegerType::U64, &[from]);
    }

    fn branch(&mut self, condition: Register, when: bool, target: Label) {
        self.emit(Instruction::Branch(Branch { condition, when, target, region: 0 }));
    }

    fn new_register(&mut self) -> Register {
        self.program.registers.push(Value::UNKNOWN);
        self.program.registers.len() - 1
    }

    fn constant(&mut self, value: Value) -> Register {
        if let Some(&register) = self.constants.get(&value) {
            return register;
        }
        let register = self.new_register();
        self.program.registers[register] = value;
        self.constants.insert(value, register);
        register
    }

    fn number(&mut self, bits: u64) -> Register {
        self.constant(Value::number(bits))
    }

    fn new_label(&mut self) -> Label {
        self.labels.push(0);
        self.labels.len() - 1
    }

    /// Makes `label` stand for the next instruction.
    fn place_label(&mut self, label: Label) {
        self.labels[label] = self.program.instructions.len();
    }
}
