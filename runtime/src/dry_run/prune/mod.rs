//! The last pass: cuts a program down to what can affect an address or a branch, and works out what
//! the machine needs in order to pass over a branch on an unknown value.

mod dead_code;
mod dependence;
mod invariants;
mod origins;
mod regions;
mod repeats;

use device_repr_ptx::Result;
use device_repr_ptx::analysis::Effort;

use super::program::{Instruction, Program};

pub(super) fn prune(program: &mut Program) -> Result<()> {
    let mut effort = Effort::default();
    origins::find(program, &mut effort)?;
    invariants::hoist(program);
    repeats::remove(program);
    dead_code::remove(program, &mut effort)?;
    regions::find(program, &mut effort)?;
    let follows_only_the_block = dependence::find(program, &mut effort)?;
    if follows_only_the_block.contains(&true) {
        program.for_known_block =
            Some(Box::new(without(&follows_only_the_block, program.clone())?));
    }
    Ok(())
}

/// `program` without the accesses that are `dropped`, and without what only those need.
fn without(dropped: &[bool], mut program: Program) -> Result<Program> {
    for (at, instruction) in program.instructions.iter_mut().enumerate() {
        if matches!(*instruction, Instruction::Access(id) if dropped[id]) {
            *instruction = Instruction::nothing(at);
        }
    }
    let mut effort = Effort::default();
    program.regions.clear();
    dead_code::remove(&mut program, &mut effort)?;
    regions::find(&mut program, &mut effort)?;
    Ok(program)
}
