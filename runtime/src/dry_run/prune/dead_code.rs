//! Removes what no access and no branch depends on, and numbers the remaining registers densely.

use device_repr_ptx::analysis::Effort;
use device_repr_ptx::program::Register;
use device_repr_ptx::{Result, Space};

use crate::dry_run::program::{Instruction, Program, fixed};

pub(super) fn remove(program: &mut Program, effort: &mut Effort) -> Result<()> {
    invert_branches_over_jumps(program);
    let mut live = Live {
        instructions: vec![false; program.instructions.len()],
        registers: vec![false; program.registers.len()],
        is_stack_read: false,
    };
    live.registers[..fixed::COUNT].fill(true);
    effort.spend(program.instructions.len())?;
    while live.grow(program) {
        effort.spend(program.instructions.len())?;
    }
    for compute in program.prologue.iter().rev() {
        if live.registers[compute.to] {
            compute.from.iter().for_each(|&register| live.registers[register] = true);
        }
    }
    keep_instructions(program, &live.instructions);
    keep_registers(program, &live.registers);
    Ok(())
}

/// Makes one branch of a branch over a jump, which is what a function's predicated `ret` becomes.
fn invert_branches_over_jumps(program: &mut Program) {
    let (is_target, instructions) = (program.targets(), &mut program.instructions);
    for at in 0..instructions.len() {
        let Instruction::Branch(mut branch) = instructions[at] else {
            continue;
        };
        let mut next = at + 1;
        while next < instructions.len() && !is_target[next] {
            let Instruction::Jump(target) = instructions[next] else {
                break;
            };
            if branch.target == next + 1 {
                (branch.when, branch.target) = (!branch.when, target);
                instructions[at] = Instruction::Branch(branch);
                instructions[next] = Instruction::nothing(next);
            } else if target != next + 1 {
                break;
            }
            next += 1;
        }
    }
}

struct Live {
    instructions: Vec<bool>,
    registers: Vec<bool>,
    is_stack_read: bool,
}

impl Live {
    /// Marks what the live instructions need, and returns whether it marked any.
    fn grow(&mut self, program: &mut Program) -> bool {
        let mut has_grown = false;
        let mut next_live = program.instructions.len();
        for at in (0..program.instructions.len()).rev() {
            let mut instruction = program.instructions[at];
            if !self.instructions[at] && self.is_needed(&instruction, at, next_live) {
                self.instructions[at] = true;
                has_grown = true;
                instruction
                    .for_each_input(&mut program.accesses, |input| self.registers[*input] = true);
                if let Instruction::Load(load) = instruction {
                    self.is_stack_read |= load.space != Space::Parameter;
                }
            }
            if self.instructions[at] {
                next_live = at;
            }
        }
        has_grown
    }

    fn is_needed(&self, instruction: &Instruction, at: usize, next_live: usize) -> bool {
        // A jump backwards stays even if its loop does nothing, since the loop may never end.
        let matters = |target: usize| target <= at || target > next_live;
        match instruction {
            Instruction::Compute(compute) => self.registers[compute.to],
            Instruction::Load(load) => self.registers[load.value],
            Instruction::Store(_) => self.is_stack_read,
            Instruction::Branch(branch) => matters(branch.target),
            Instruction::Jump(target) => matters(*target),
            Instruction::Access(_)
            | Instruction::Exit
            | Instruction::Fail(_)
            | Instruction::Lost => true,
        }
    }
}

fn keep_instructions(program: &mut Program, is_live: &[bool]) {
    let positions = new_positions(is_live);
    program.instructions = live_items(&program.instructions, is_live);
    for target in program.instructions.iter_mut().filter_map(Instruction::target_mut) {
        *target = positions[*target];
    }
}

fn keep_registers(program: &mut Program, is_live: &[bool]) {
    let positions = new_positions(is_live);
    let renumber = |register: &mut Register| *register = Register::new(positions[*register]);
    program.constants = Default::default();
    program.registers = live_items(&program.registers, is_live);
    program.arguments.retain(|&(register, _)| is_live[register]);
    program.arguments.sort_unstable_by_key(|&(_, read)| read);
    program.arguments.iter_mut().for_each(|(register, _)| renumber(register));
    program.prologue.retain(|compute| is_live[compute.to]);
    for compute in &mut program.prologue {
        renumber(&mut compute.to);
        compute.from.iter_mut().for_each(renumber);
    }
    for instruction in &mut program.instructions {
        instruction.for_each_input(&mut program.accesses, renumber);
        match instruction {
            Instruction::Compute(compute) => renumber(&mut compute.to),
            Instruction::Load(load) => renumber(&mut load.value),
            _ => {}
        }
    }
}

fn live_items<T: Copy>(items: &[T], is_live: &[bool]) -> Vec<T> {
    items.iter().zip(is_live).filter(|&(_, &is_live)| is_live).map(|(&item, _)| item).collect()
}

/// For each item, and for the end, how many live items come before it.
fn new_positions(is_live: &[bool]) -> Vec<usize> {
    let mut positions = vec![0; is_live.len() + 1];
    for (at, &is_live) in is_live.iter().enumerate() {
        positions[at + 1] = positions[at] + usize::from(is_live);
    }
    positions
}
