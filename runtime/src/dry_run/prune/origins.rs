//! What each address may be derived from, on any path.
//!
//! That shows which loads and stores cannot touch the stack or the parameters, and which buffers an
//! access may touch when the machine has to pass it over.

use device_repr_ptx::analysis::{AddressOrigins, Effort, Flow, Origins};
use device_repr_ptx::integer::Operation;
use device_repr_ptx::{Result, Space};

use crate::dry_run::machine::value::{Kind, Value, Window};
use crate::dry_run::program::{Access, Compute, Instruction, Program, Transfer, fixed};

pub(super) fn find(program: &mut Program, effort: &mut Effort) -> Result<()> {
    let origins = AddressOrigins::solve(at_start(program), &flows(program), effort)?;
    let may_be_global =
        |access: &&mut Access| matches!(access.space, Space::Global | Space::Generic);
    for access in program.accesses.iter_mut().filter(may_be_global) {
        access.origins = origins.of_register(access.address);
    }
    for (at, instruction) in program.instructions.iter_mut().enumerate() {
        match *instruction {
            Instruction::Load(Transfer { address, space, value, .. })
                if !origins.may_be_stack(address, space)
                    && !origins.may_be_parameter(address, space) =>
            {
                *instruction = Instruction::Compute(Compute::unknown(value, fixed::UNKNOWN));
            }
            Instruction::Store(store) if !origins.may_be_stack(store.address, store.space) => {
                *instruction = Instruction::nothing(at);
            }
            _ => {}
        }
    }
    Ok(())
}

fn at_start(program: &Program) -> Vec<Origins> {
    let of_constant = |value: &Value| match value.kind {
        Kind::Within(Window::Stack { .. }) => Origins::STACK,
        Kind::Within(Window::Parameter(_)) => Origins::PARAMETERS,
        _ => Origins::NONE,
    };
    let mut registers: Vec<_> = program.registers.iter().map(of_constant).collect();
    for &(register, read) in &program.arguments {
        registers[register] = read.place.origin();
    }
    registers
}

fn flows(program: &Program) -> Vec<Flow> {
    let mut flows = Vec::new();
    for instruction in &program.instructions {
        match *instruction {
            Instruction::Compute(Compute { operation, to, from, .. }) => {
                let inputs = match operation {
                    Operation::Compare(_) => &[],
                    Operation::Select => &from[..2],
                    _ => &from,
                };
                let inputs = inputs.iter().filter(|from| from.index() >= fixed::COUNT);
                flows.extend(inputs.map(|&from| Flow::Derive { to, from }));
            }
            Instruction::Load(Transfer { space, address, ty, value, .. }) => {
                flows.push(Flow::Load { to: value, address, space, bits: ty.bits });
            }
            Instruction::Store(Transfer { space, address, value, .. }) => {
                flows.push(Flow::Store { value, address, space });
            }
            _ => {}
        }
    }
    flows
}
