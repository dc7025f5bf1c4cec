//! A slot for each register. PTX has tens of thousands of registers where few are live at once, and each
//! takes a row in every warp.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use device_repr_ptx::Result;
use device_repr_ptx::analysis::{Effort, FlowGraph, Liveness};
use device_repr_ptx::module::Declaration;
use device_repr_ptx::program::{Block, Program, Register};

use super::step::Slot;

/// Holds the local address of the function's frame.
pub const FRAME: Slot = Slot::new(0);
/// Takes the results that are thrown away.
pub const SINK: Slot = Slot::new(1);
/// The flag of `add.cc` and `sub.cc`, in its two forms.
pub const FLAGS: [Slot; 2] = [Slot::new(2), Slot::new(3)];
const RESERVED: usize = 4;

pub struct Slots {
    /// By register. A vector, or one of 128 bits, has the next slots too.
    pub of_register: Vec<Slot>,
    /// By register: whether anything reads it.
    pub is_read: Vec<bool>,
    /// Those that a thread may read before it writes them, without the flags and the parameters.
    pub read_unwritten: Vec<Slot>,
    pub count: usize,
}

/// How many slots a register takes.
pub fn count_for(register: &Declaration) -> usize {
    usize::from(register.lanes) * usize::from(register.ty.bits).div_ceil(64)
}

impl Slots {
    pub fn new(program: &Program, graph: &FlowGraph) -> Self {
        let mut is_read = vec![false; program.registers.len()];
        // By register: the first and the last instruction at which it may hold a value.
        let mut lives = vec![(usize::MAX, 0); program.registers.len()];
        let mut extend = |register: Register, at: usize| {
            let (first, last) = &mut lives[register];
            (*first, *last) = (at.min(*first), at.max(*last));
        };
        for (at, instruction) in program.instructions.iter().enumerate() {
            instruction.writes().for_each(|register| extend(register, at));
            for register in instruction.reads() {
                extend(register, at);
                is_read[register] = true;
            }
        }
        let mut unwritten = across_blocks(program, graph, &mut extend).unwrap_or_else(|_| {
            let all = read_from_other_blocks(program);
            for &register in &all {
                extend(register, 0);
                extend(register, program.instructions.len());
            }
            all
        });
        let mut is_parameter = vec![false; program.registers.len()];
        for register in program.parameters.iter().filter_map(|symbol| symbol.register()) {
            extend(register, 0);
            is_parameter[register] = true;
        }
        for register in program.results.iter().filter_map(|symbol| symbol.register()) {
            extend(register, 0);
            extend(register, program.instructions.len());
            is_read[register] = true;
        }
        unwritten.retain(|&register| !is_parameter[register]);

        let mut slots = Self {
            of_register: vec![SINK; lives.len()],
            is_read,
            read_unwritten: Vec::new(),
            count: RESERVED,
        };
        slots.assign(program, &lives);
        for register in unwritten {
            let first = slots.of_register[register].index();
            let count = count_for(&program.registers[register]);
            slots.read_unwritten.extend((first..first + count).map(Slot::new));
        }
        slots
    }

    fn assign(&mut self, program: &Program, lives: &[(usize, usize)]) {
        let mut registers: Vec<_> = (0..lives.len()).map(Register::new).collect();
        registers.sort_by_key(|&register| lives[register]);
        let (mut taken, mut free) = (BinaryHeap::new(), Vec::new());
        for register in registers {
            let (first, last) = lives[register];
            while let Some(&Reverse((until, slot))) = taken.peek()
                && until < first
            {
                taken.pop();
                free.push(slot);
            }
            let count = count_for(&program.registers[register]);
            self.of_register[register] = if count > 1 {
                self.add(count)
            } else {
                let slot = free.pop().unwrap_or_else(|| self.add(1));
                taken.push(Reverse((last, slot)));
                slot
            };
        }
    }

    fn add(&mut self, count: usize) -> Slot {
        self.count += count;
        Slot::new(self.count - count)
    }
}

/// Extends each register's life to the ends of the blocks where it is live. Returns those that are live
/// from the start.
fn across_blocks(
    program: &Program,
    graph: &FlowGraph,
    mut extend: impl FnMut(Register, usize),
) -> Result<Vec<Register>> {
    let mut effort = Effort::default();
    let liveness = Liveness::of(program, graph, &mut effort)?;
    for (index, range) in program.blocks.iter().enumerate() {
        let block = Block::new(index);
        liveness.at_start(block).iter().for_each(|&register| extend(register, range.start));
        for &next in graph.successors(block) {
            effort.spend(liveness.at_start(next).len())?;
            liveness.at_start(next).iter().for_each(|&register| extend(register, range.end));
        }
    }
    Ok(liveness.at_start(Block::new(0)).to_vec())
}

/// The registers that a block reads before it writes them. Where a function is too large for an analysis,
/// as a debug build of CUTLASS can be, these count as live throughout.
fn read_from_other_blocks(program: &Program) -> Vec<Register> {
    let (mut written_in, mut all) = (vec![None; program.registers.len()], Vec::new());
    for (index, range) in program.blocks.iter().enumerate() {
        for instruction in &program.instructions[range.clone()] {
            all.extend(instruction.reads().filter(|&register| written_in[register] != Some(index)));
            if instruction.guard.is_none() {
                instruction.writes().for_each(|register| written_in[register] = Some(index));
            }
        }
    }
    all.sort();
    all.dedup();
    all
}
