//! For each branch, where its arms meet again, and what can happen before they do.
//!
//! They meet at the branch's immediate post-dominator: the first instruction that lies on every
//! path from the branch to the thread's end. A trap, an exit, a call that is not followed and a loop
//! with no way out all count as that end, so nothing after a branch that may lead to one is certain.

use device_repr_ptx::Result;
use device_repr_ptx::analysis::{Effort, FlowGraph, Origins};
use device_repr_ptx::program::Block;

use crate::dry_run::counted_loop::{CountedLoop, LONGEST_BODY};
use crate::dry_run::program::{Instruction, Program, Region};

pub(super) fn find(program: &mut Program, effort: &mut Effort) -> Result<()> {
    let graph = graph_of(&program.instructions);
    let is_target = program.targets();
    let mut visited_for = vec![None; program.instructions.len()];
    for (at, join) in graph.post_dominators(effort)?.into_iter().enumerate() {
        if let Instruction::Branch(branch) = &mut program.instructions[at] {
            branch.region = program.regions.len() as u32;
            let branch = *branch;
            let members = between(&graph, Block::new(at), join, &mut visited_for);
            let mut region = summarise(program, &members, join.index());
            let length = at.checked_sub(branch.target).filter(|&length| length <= LONGEST_BODY);
            if length.is_some() && !is_target[branch.target..=at][1..].contains(&true) {
                region.counted =
                    CountedLoop::new(&program.instructions[branch.target..at], &branch, program);
            }
            // What is kept costs memory as well as time.
            effort.spend(members.len() + 8 * region.written.len() + 32 * region.stores.len())?;
            program.regions.push(region);
        }
    }
    Ok(())
}

fn summarise(program: &Program, members: &[Block], join: usize) -> Region {
    let positions = members.iter().map(|at| at.index());
    let span = positions.clone().min().unwrap_or(0)..positions.max().map_or(0, |last| last + 1);
    let mut region = Region { join, span, ..Region::default() };
    let goes_on = join < program.instructions.len();
    for &at in members {
        match &program.instructions[at] {
            Instruction::Access(index) => {
                region.origins = region.origins.with(program.accesses[*index].origins);
            }
            Instruction::Lost => region.origins = Origins::ALL,
            Instruction::Store(store) if goes_on => region.stores.push(*store),
            other if goes_on => region.written.extend(other.written()),
            // The thread stops at this region, so what the region changes does not matter.
            _ => {}
        }
    }
    region.written.sort_unstable();
    region.written.dedup();
    region
}

/// Each instruction is a block of its own.
fn graph_of(instructions: &[Instruction]) -> FlowGraph {
    FlowGraph::new(instructions.iter().enumerate().map(|(at, instruction)| {
        let (first, second) = match *instruction {
            Instruction::Branch(branch) => (at + 1, Some(branch.target)),
            Instruction::Jump(target) => (target, None),
            _ if instruction.ends_thread() => (instructions.len(), None),
            _ => (at + 1, None),
        };
        [first].into_iter().chain(second).map(Block::new)
    }))
}

/// The instructions that can run after `branch` and before `join`.
fn between(
    graph: &FlowGraph,
    branch: Block,
    join: Block,
    visited_for: &mut [Option<Block>],
) -> Vec<Block> {
    let mut members = Vec::new();
    let mut pending = graph.successors(branch).to_vec();
    while let Some(block) = pending.pop() {
        if block != join
            && block != graph.end()
            && visited_for[block].replace(branch) != Some(branch)
        {
            members.push(block);
            pending.extend(graph.successors(block));
        }
    }
    members
}
