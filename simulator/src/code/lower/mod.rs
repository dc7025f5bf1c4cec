//! From a function's instructions to its steps.
//!
//! Each form is matched with all of its modifiers, so that one we do not know is never taken for
//! another. Every method that returns an `Option` gives `None` for such a form.

mod addresses;
mod control;
mod copies;
mod memory;
mod operands;
mod threads;

use std::collections::HashMap;

use device_repr_ptx::Result;
use device_repr_ptx::analysis::{Effort, FlowGraph};
use device_repr_ptx::integer::{self, IntegerType, Operation};
use device_repr_ptx::program::{Block, Instruction, Opcode, Operand, Program, Symbol};

use super::accumulators::without_start;
use super::frame::FrameLayout;
use super::lines::{Line, Lines};
use super::order::order;
use super::shared::SharedLayout;
use super::slots::Slots;
use super::step::{Action, Callee, Constant, Slot, Source, Step};
use super::{Function, Linkage, Reached};
use crate::arithmetic::{self, Calculation};

#[derive(Default)]
pub struct Constants {
    pub values: Vec<u64>,
    positions: HashMap<u64, Constant>,
}

struct Lowering<'l, 'a> {
    linkage: &'l Linkage<'l, 'a>,
    reached: &'l Reached<'l, 'a>,
    shared: &'l SharedLayout,
    constants: &'l mut Constants,

    callee: Callee,
    program: &'l Program<'a>,
    slots: Slots,
    /// By register, if any is read before it is written. See [`Step::lacks_start`].
    lacks_start: Option<Vec<bool>>,
    frame: FrameLayout,
    /// A jump's target is a block until all have been placed.
    steps: Vec<Step>,
    most_temporaries: usize,
    current: Current,
}

/// The instruction that is being lowered.
#[derive(Default)]
struct Current {
    guard: Option<(Source, bool)>,
    line: Option<Line>,
    text_offset: usize,
    lacks_start: bool,
    /// The width of its floats, to which a literal is converted.
    float_bits: Option<u8>,
    temporaries: usize,
    /// What the registers of [`integer::Builder`] stand for. `None` for an operand that has no value.
    values: Vec<Option<Source>>,
    has_failed: bool,
}

pub fn function(
    linkage: &Linkage,
    reached: &Reached,
    shared: &SharedLayout,
    constants: &mut Constants,
    callee: Callee,
) -> Result<Function> {
    let (declared, program) = &reached.programs[callee];
    let graph = FlowGraph::of(program, &mut Effort::default())?;
    let slots = Slots::new(program, &graph);
    let mut lowering = Lowering {
        linkage,
        reached,
        shared,
        constants,
        callee,
        program,
        lacks_start: (!slots.read_unwritten.is_empty()).then(|| without_start(program)),
        slots,
        frame: FrameLayout::new(program, declared.is_kernel),
        steps: Vec::new(),
        most_temporaries: 0,
        current: Current::default(),
    };
    let (lines, of_locations) = Lines::new(&program.locations);
    lowering.blocks(&order(&graph, &mut Effort::default())?, &of_locations);

    let parameters = lowering.signature(&program.parameters);
    let results = lowering.signature(&program.results);
    Ok(Function {
        steps: lowering.steps,
        slots: lowering.slots.count + lowering.most_temporaries,
        read_unwritten: lowering.slots.read_unwritten,
        parameters,
        results,
        frame_bytes: lowering.frame.bytes,
        addressable_from: lowering.frame.addressable_from,
        lines,
    })
}

impl<'a> Lowering<'_, 'a> {
    /// Every return jumps to the one at the end, so that lanes leave a function together.
    fn blocks(&mut self, order: &[Block], lines: &[Option<Line>]) {
        let (program, end) = (self.program, self.program.blocks.len());
        let mut starts = vec![0; end + 1];
        for (position, &block) in order.iter().enumerate() {
            starts[block] = self.steps.len();
            for instruction in &program.instructions[program.blocks[block].clone()] {
                self.instruction(instruction, instruction.location.and_then(|at| lines[at]));
            }
            self.current.guard = None;
            self.emit(Action::Jump(block.index() + 1));
            self.drop_needless_jumps(
                starts[block],
                order.get(position + 1).map_or(end, |next| next.index()),
            );
        }
        starts[end] = self.steps.len();
        self.emit(Action::Return);
        for step in &mut self.steps {
            match &mut step.action {
                Action::Jump(target) => *target = starts[*target],
                Action::JumpBy { targets, .. } => {
                    targets.iter_mut().for_each(|it| *it = starts[*it])
                }
                _ => {}
            }
        }
    }

    /// Of the block that begins at `start`, drops a last jump that no thread reaches or that leads to `next`.
    fn drop_needless_jumps(&mut self, start: usize, next: usize) {
        if let [.., Step { guard: None, action: Action::Jump(_), .. }, _] = self.steps[start..] {
            self.steps.pop();
        }
        self.steps.pop_if(|last| matches!(last.action, Action::Jump(target) if target == next));
    }

    fn instruction(&mut self, instruction: &Instruction<'a>, line: Option<Line>) {
        let float_bits = match instruction.modifiers.last() {
            Some(&"f32") => Some(32),
            Some(&"f64") => Some(64),
            _ => None,
        };
        let (first_step, text_offset) = (self.steps.len(), instruction.span.start);
        let lacks_start =
            self.lacks_start.as_ref().is_some_and(|lacks| instruction.writes().any(|it| lacks[it]));
        self.current = Current { line, text_offset, lacks_start, float_bits, ..Current::default() };
        let outcome = self.guard(instruction).and_then(|()| self.action(instruction));
        if outcome.is_none() || self.current.has_failed {
            self.steps.truncate(first_step);
            let _ = self.guard(instruction);
            let words = self.linkage.module.text[instruction.span.clone()].split_whitespace();
            self.emit(Action::NotSimulated(words.collect::<Vec<_>>().join(" ")));
        }
        self.most_temporaries = self.most_temporaries.max(self.current.temporaries);
    }

    fn guard(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        self.current.guard = None;
        let Some(guard) = instruction.guard else { return Some(()) };
        let mut predicate = self.value(&Operand::Symbol(guard.predicate))?;
        // It has to last through all of the instruction's steps.
        if instruction.writes().any(|written| Symbol::Register(written) == guard.predicate) {
            predicate = self.operate(Operation::Copy, IntegerType::PREDICATE, &[predicate]);
        }
        self.current.guard = Some((predicate, guard.when));
        Some(())
    }

    fn action(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        use Opcode::*;

        match instruction.opcode {
            Ld | Ldu => self.load(instruction),
            St | Red if instruction.has("async") => self.counted_write(instruction),
            St => self.store(instruction),
            Atom | Red => self.atomic(instruction),
            Fence | Membar => self.fence(instruction),
            Cp => self.copy(instruction),
            Mbarrier => self.mbarrier(instruction),
            Cvta | Isspacep | Mapa | Getctarank => self.on_address(instruction),
            Bra | Brx | Ret | Exit | Trap | Brkpt => self.jump(instruction),
            Call => self.call(instruction),
            Alloca | Stacksave | Stackrestore => self.resize_frame(instruction),
            Bar | Barrier => self.barrier(instruction),
            Shfl | Vote | Match | Redux | Elect | Activemask => self.exchange(instruction),
            Mma | Movmatrix | Wmma | Ldmatrix | Stmatrix => self.matrix(instruction),
            Mov if instruction.has("b128") || instruction.lanes() > 1 => {
                self.move_parts(instruction)
            }
            // These change only when things happen, or how fast.
            Nanosleep | Prefetch | Prefetchu | Applypriority | Pmevent | Setmaxnreg
            | Griddepcontrol => Some(()),
            // It lets the bytes be anything, and so also what they were.
            Discard => Some(()),
            Createpolicy => {
                let (to, policy) = (self.slot(instruction.operands.first()?)?, self.constant(0));
                self.operate_into(to, Operation::Copy, IntegerType::U64, &[policy]);
                Some(())
            }
            _ => match arithmetic::calculations(instruction) {
                Some(calculations) => self.calculations(instruction, calculations),
                None => integer::expand(instruction, self).then_some(()),
            },
        }
    }

    fn calculations(&mut self, instruction: &Instruction<'a>, all: Vec<Calculation>) -> Option<()> {
        let (results, inputs) = instruction.operands.split_first()?;
        let inputs = self.values(inputs)?;
        let results = self.slots(results)?;
        if inputs.len() > 4 || results.len() != all.len() {
            return None;
        }
        // The first of two results may be an input of the second.
        let mut targets = results.clone();
        if results.len() > 1 {
            targets.fill_with(|| self.temporary());
        }
        for (&to, calculation) in targets.iter().zip(all) {
            self.calculate(to, calculation, &inputs);
        }
        for (to, from) in results.into_iter().zip(targets).filter(|(to, from)| to != from) {
            self.operate_into(to, Operation::Copy, IntegerType::U64, &[Source::Slot(from)]);
        }
        Some(())
    }

    /// A `mov` of a vector or of 128 bits, whose operands each take several slots.
    fn move_parts(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        let [to, from] = &instruction.operands[..] else { return None };
        let to = self.slots(to)?;
        let from = match *from {
            Operand::Symbol(Symbol::Special(name)) => {
                (0..4).map(|axis| self.along(name, axis)).collect::<Option<_>>()?
            }
            _ => self.values(std::slice::from_ref(from))?,
        };
        // All are read before any is written.
        let (half, word) = (self.constant(32), IntegerType::U64);
        let mut parts = Vec::new();
        if (from.len(), to.len()) == (4, 2) {
            for pair in from.chunks(2) {
                let inputs = [pair[0], self.constant(u32::MAX.into())];
                let low = self.operate(Operation::And, word, &inputs);
                let high = self.operate(Operation::ShiftLeft, word, &[pair[1], half]);
                parts.push(self.operate(Operation::Or, word, &[low, high]));
            }
        } else {
            for &part in &from {
                parts.push(self.operate(Operation::Copy, word, &[part]));
                if (from.len(), to.len()) == (2, 4) {
                    parts.push(self.operate(Operation::ShiftRight, word, &[part, half]));
                }
            }
        }
        for (&to, &part) in to.iter().zip(&parts) {
            self.operate_into(to, Operation::Copy, word, &[part]);
        }
        (to.len() == parts.len()).then_some(())
    }

    fn emit(&mut self, action: Action) {
        let Current { guard, line, text_offset, lacks_start, .. } = self.current;
        self.steps.push(Step { guard, action, line, text_offset, lacks_start });
    }

    fn calculate(&mut self, to: Slot, calculation: Calculation, given: &[Source]) {
        let mut inputs = [self.constant(0); 4];
        inputs[..given.len()].copy_from_slice(given);
        self.emit(Action::Calculate { to, inputs, calculation });
    }

    fn operate_into(&mut self, to: Slot, operation: Operation, ty: IntegerType, inputs: &[Source]) {
        self.calculate(to, arithmetic::integer(operation, ty), inputs);
    }

    fn operate(&mut self, operation: Operation, ty: IntegerType, inputs: &[Source]) -> Source {
        let to = self.temporary();
        self.operate_into(to, operation, ty, inputs);
        Source::Slot(to)
    }

    /// A slot that lasts until the instruction's last step.
    fn temporary(&mut self) -> Slot {
        self.current.temporaries += 1;
        Slot::new(self.slots.count + self.current.temporaries - 1)
    }

    fn constant(&mut self, bits: u64) -> Source {
        let Constants { values, positions } = self.constants;
        Source::Constant(*positions.entry(bits).or_insert_with(|| Constant::push(values, bits)))
    }
}

/// Whether each modifier, without its qualifiers, is among the `known`.
fn has_only(instruction: &Instruction, known: &[&[&str]]) -> bool {
    instruction.modifiers.iter().all(|modifier| {
        let word = modifier.split_once("::").map_or(*modifier, |(word, _)| word);
        known.iter().any(|words| words.contains(&word))
    })
}
