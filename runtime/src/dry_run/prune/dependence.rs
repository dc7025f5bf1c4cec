//! What of a launch each branch and each variable's accesses may depend on, by data or by control.

use std::mem::replace;

use device_repr_ptx::Result;
use device_repr_ptx::analysis::Effort;
use device_repr_ptx::integer::Operation;

use crate::dry_run::program::{Compute, Instruction, Program, fixed};

/// A set of things that a value may depend on. Its lowest three bits are for the block's index in
/// x, y and z, and those from [`FIRST_VARIABLE`] on are for the addresses of variables.
type Sources = u64;

/// The arguments, and the geometry apart from the size of a block.
const VALUES: Sources = 1 << 3;
const LAUNCH: Sources = VALUES | 0b111;
/// An operation that mixes the bits of a number.
const SCRAMBLING: Sources = 1 << 4;
const FIRST_VARIABLE: usize = 5;

/// Returns for each access whether it is to variables that follow only the block.
pub(super) fn find(program: &mut Program, effort: &mut Effort) -> Result<Vec<bool>> {
    let mut sources = at_start(program);
    let mut is_read = vec![false; sources.len()];
    for compute in &program.prologue {
        for from in compute.from {
            is_read[from] = true;
            sources[compute.to] |= sources[from];
        }
    }
    // By position: whether the launch may decide if a thread gets there.
    let mut is_controlled = vec![false; program.instructions.len()];
    let (mut of_accesses, mut of_regions) =
        (vec![0; program.accesses.len()], vec![0; program.regions.len()]);
    let mut on_stack = 0;
    // It goes through the instructions in order, and round each loop until no set grows. So a
    // register that a late loop counts with is still free of that loop's sources before it.
    let (mut at, mut growths, mut growths_at_jump) = (0, 0, vec![0; program.instructions.len()]);
    while let Some(mut instruction) = program.instructions.get(at).copied() {
        effort.spend(1)?;
        let mut inputs = if is_controlled[at] { VALUES } else { 0 };
        instruction.for_each_input(&mut program.accesses, |&mut input| {
            is_read[input] = true;
            inputs |= sources[input];
        });
        let set = match instruction {
            Instruction::Compute(compute) => {
                inputs |= if scrambles(&compute, program) { SCRAMBLING } else { 0 };
                Some(&mut sources[compute.to])
            }
            Instruction::Load(load) => {
                // It may also be a load of an argument.
                inputs |= on_stack | VALUES;
                Some(&mut sources[load.value])
            }
            Instruction::Store(_) => Some(&mut on_stack),
            Instruction::Access(id) => Some(&mut of_accesses[id]),
            Instruction::Branch(branch) if inputs & LAUNCH != 0 => {
                let region = branch.region as usize;
                if of_regions[region] == 0 {
                    effort.spend(program.regions[region].span.len() / 16)?;
                    is_controlled[program.regions[region].span.clone()].fill(true);
                }
                Some(&mut of_regions[region])
            }
            _ => None,
        };
        if let Some(set) = set.filter(|set| inputs & !**set != 0) {
            *set |= inputs;
            growths += 1;
        }
        at = match instruction.target_mut() {
            Some(&mut top)
                if top <= at && replace(&mut growths_at_jump[at], growths) != growths =>
            {
                top
            }
            _ => at + 1,
        };
    }

    let in_branches = of_regions.iter().fold(0, |all, sources| all | sources);
    // A kernel that reads the grid's size shares out its work by that, so any grid may be right for it.
    program.has_guard = std::array::from_fn(|dimension| {
        in_branches >> dimension & 1 == 1 && !is_read[fixed::GRID_SIZE[dimension]]
    });
    let with_launch = of_accesses
        .iter()
        .filter(|&sources| sources & LAUNCH != 0)
        .fold(0, |all, sources| all | sources);
    for (index, variable) in program.variables.iter_mut().enumerate() {
        variable.follows_only_the_block = with_launch & of_variable(index) == 0;
    }
    program.scrambles = with_launch & SCRAMBLING != 0;
    let of_accesses = of_accesses.iter().map(|sources| sources & !SCRAMBLING);
    Ok(of_accesses.map(|sources| sources != 0 && sources & with_launch == 0).collect())
}

fn scrambles(compute: &Compute, program: &Program) -> bool {
    let second = program.registers[compute.from[1]];
    match compute.operation {
        // With all bits set it is a negation, as in the count of a loop's iterations.
        Operation::Xor => compute.ty.bits > 1 && !(second.is_number() && second.bits as i32 == -1),
        Operation::Logic(_) | Operation::ReverseBits => true,
        _ => false,
    }
}

fn at_start(program: &Program) -> Vec<Sources> {
    let addresses = program.registers.iter().map(|value| value.kind.variable());
    let mut sources: Vec<_> =
        addresses.map(|index| index.map_or(0, |index| of_variable(index.into()))).collect();
    for (dimension, register) in fixed::BLOCK_INDEX.into_iter().enumerate() {
        sources[register] = 1 << dimension;
    }
    let geometry =
        fixed::GRID_SIZE.into_iter().chain(fixed::CLUSTER_SIZE).chain([fixed::DYNAMIC_SHARED]);
    for register in geometry.chain(program.arguments.iter().map(|&(register, _)| register)) {
        sources[register] = VALUES;
    }
    sources
}

/// Two variables may share a bit.
fn of_variable(index: usize) -> Sources {
    1 << (FIRST_VARIABLE + index % (Sources::BITS as usize - FIRST_VARIABLE))
}
