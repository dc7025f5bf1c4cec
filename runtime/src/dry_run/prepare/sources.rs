//! What each register may be derived from, on any path.
//!
//! That shows which loads and stores cannot touch the stack or the parameters, and which buffers an
//! access may touch when the machine has to pass it over.

use super::Effort;
use crate::dry_run::machine::integer::Operation;
use crate::dry_run::machine::value::{Kind, Window};
use crate::dry_run::program::{
    Compute, Instruction, Program, Sources, Space, Transfer, Unreadable, fixed,
};

pub(super) fn find(program: &mut Program, effort: &mut Effort) -> Result<(), Unreadable> {
    let mut flow = Flow::at_start(program);
    while flow.has_grown {
        flow.has_grown = false;
        effort.spend(program.instructions.len())?;
        for instruction in &program.instructions {
            flow.follow(instruction);
        }
    }
    for access in program.accesses.iter_mut().filter(|access| access.space != Space::Shared) {
        access.sources = flow.registers[access.address];
    }
    for (at, instruction) in program.instructions.iter_mut().enumerate() {
        match *instruction {
            Instruction::Load(load)
                if !flow.may_be_stack(&load) && !flow.may_be_parameter(&load) =>
            {
                *instruction = Instruction::Compute(Compute::unknown(load.value, fixed::UNKNOWN));
            }
            Instruction::Store(store) if !flow.may_be_stack(&store) => {
                *instruction = Instruction::nothing(at);
            }
            _ => {}
        }
    }
    Ok(())
}

struct Flow {
    registers: Vec<Sources>,
    /// The sources of all that is stored on the stack.
    stack: Sources,
    /// Whether the address of a local variable may have been stored in other memory.
    has_stack_escaped: bool,
    has_grown: bool,
}

impl Flow {
    fn at_start(program: &Program) -> Self {
        let of_constant = |kind| match kind {
            Kind::Within(Window::Stack { .. }) => Sources::STACK,
            Kind::Within(Window::Parameter(_)) => Sources::PARAMETERS,
            _ => Sources::NONE,
        };
        let mut registers: Vec<_> =
            program.registers.iter().map(|value| of_constant(value.kind)).collect();
        for &(register, read) in &program.arguments {
            registers[register] = Sources::argument(read.place);
        }
        Self { registers, stack: Sources::NONE, has_stack_escaped: false, has_grown: true }
    }

    fn follow(&mut self, instruction: &Instruction) {
        let (sources, to) = match instruction {
            Instruction::Compute(compute) => {
                (self.computed(compute), &mut self.registers[compute.to])
            }
            Instruction::Load(load) => (self.loaded(load), &mut self.registers[load.value]),
            Instruction::Store(store) => {
                let stored = self.registers[store.value];
                if store.space != Space::Local && stored.intersects(Sources::STACK) {
                    self.has_grown |= !self.has_stack_escaped;
                    self.has_stack_escaped = true;
                }
                if !self.may_be_stack(store) {
                    return;
                }
                (stored, &mut self.stack)
            }
            _ => return,
        };
        self.has_grown |= to.with(sources) != *to;
        *to = to.with(sources);
    }

    fn computed(&self, compute: &Compute) -> Sources {
        let [a, b, c] = compute.from;
        let sources = self.registers[a].with(self.registers[b]);
        match compute.operation {
            Operation::Compare(_) => Sources::NONE,
            Operation::Select => sources,
            _ => sources.with(self.registers[c]),
        }
    }

    fn loaded(&self, load: &Transfer) -> Sources {
        let mut sources = Sources::NONE;
        if self.may_be_stack(load) {
            // A parameter whose address is taken passes on its contents through that address.
            sources = self.stack.with(self.registers[load.address].without(Sources::STACK));
        }
        // A narrower value is not followed as a pointer.
        if load.ty.bits == 64 && self.may_be_parameter(load) {
            sources = sources.with(Sources::PARAMETERS);
        }
        if self.has_stack_escaped {
            sources = sources.with(Sources::STACK);
        }
        sources
    }

    fn may_be_stack(&self, transfer: &Transfer) -> bool {
        self.may_be_in(Space::Local, Sources::STACK, transfer)
    }

    fn may_be_parameter(&self, transfer: &Transfer) -> bool {
        self.may_be_in(Space::Parameter, Sources::PARAMETERS, transfer)
    }

    fn may_be_in(&self, space: Space, window: Sources, transfer: &Transfer) -> bool {
        transfer.space == space
            || (transfer.space == Space::Generic
                && self.registers[transfer.address].intersects(window))
    }
}
