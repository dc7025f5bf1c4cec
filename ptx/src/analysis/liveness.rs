//! Which registers may still be read.

use super::{Effort, FlowGraph};
use crate::Result;
use crate::program::{Block, Program, Register};

/// A register is *live* at a point if some path from there reads it before it certainly writes it.
#[derive(Debug)]
pub struct Liveness {
    /// By block, with the end.
    at_start: Vec<Vec<Register>>,
}

impl Liveness {
    /// The liveness in `program`, whose graph is `graph`. The function's results are read at its end.
    pub fn of(program: &Program, graph: &FlowGraph, effort: &mut Effort) -> Result<Self> {
        // By register: the blocks that read the value that it comes with, and those that replace it.
        let mut readers = vec![Vec::new(); program.registers.len()];
        let mut writers = readers.clone();
        for (index, range) in program.blocks.iter().enumerate() {
            let block = Block::new(index);
            for instruction in &program.instructions[range.clone()] {
                let is_incoming = |&register: &Register| writers[register].last() != Some(&block);
                instruction.reads().filter(is_incoming).for_each(|read| readers[read].push(block));
                if instruction.guard.is_none() {
                    instruction.writes().for_each(|written| writers[written].push(block));
                }
            }
        }
        for result in program.results.iter().filter_map(|result| result.register()) {
            readers[result].push(graph.end());
        }

        let predecessors = graph.predecessors();
        let mut at_start = vec![Vec::new(); predecessors.len()];
        for (index, mut pending) in readers.into_iter().enumerate() {
            let register = Register::new(index);
            while let Some(block) = pending.pop() {
                if at_start[block].last() != Some(&register) {
                    effort.spend(1 + predecessors[block].len())?;
                    at_start[block].push(register);
                    let keeps = |before: &&Block| writers[register].binary_search(before).is_err();
                    pending.extend(predecessors[block].iter().filter(keeps));
                }
            }
        }
        Ok(Self { at_start })
    }

    /// The registers that are live where `block` begins, in order. Of the first block, those that are
    /// no parameters may be read without ever being written.
    pub fn at_start(&self, block: Block) -> &[Register] {
        &self.at_start[block]
    }
}
