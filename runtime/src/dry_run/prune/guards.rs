//! In which dimensions a kernel may have a guard that a grid can fall short of.

use device_repr_ptx::Result;
use device_repr_ptx::analysis::Effort;

use crate::dry_run::program::{Instruction, Program, fixed};

/// A kernel that reads the grid's size shares out its work by that, so any grid may be right for it.
pub(super) fn find(program: &mut Program, effort: &mut Effort) -> Result<()> {
    // By register: a bit for each dimension of the block's index that it may depend on.
    let mut dimensions = vec![0_u8; program.registers.len()];
    for (dimension, register) in fixed::BLOCK_INDEX.into_iter().enumerate() {
        dimensions[register] = 1 << dimension;
    }
    let mut is_read = vec![false; program.registers.len()];
    program.prologue.iter().flat_map(|compute| compute.from).for_each(|from| is_read[from] = true);

    let (mut on_stack, mut in_branches, mut has_grown) = (0, 0, true);
    while std::mem::take(&mut has_grown) {
        effort.spend(program.instructions.len())?;
        for instruction in &mut program.instructions {
            let mut inputs = if matches!(instruction, Instruction::Load(_)) { on_stack } else { 0 };
            instruction.for_each_input(&mut program.accesses, |&mut input| {
                is_read[input] = true;
                inputs |= dimensions[input];
            });
            let set = match (&instruction, instruction.written()) {
                (_, Some(register)) => &mut dimensions[register],
                (Instruction::Store(_), _) => &mut on_stack,
                (Instruction::Branch(_), _) => &mut in_branches,
                _ => continue,
            };
            has_grown |= inputs & !*set != 0;
            *set |= inputs;
        }
    }
    program.has_guard = std::array::from_fn(|dimension| {
        in_branches >> dimension & 1 == 1 && !is_read[fixed::GRID_SIZE[dimension]]
    });
    Ok(())
}
