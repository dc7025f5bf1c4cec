//! For each branch, where its arms meet again, and what can happen before they do.
//!
//! They meet at the branch's immediate post-dominator: the first instruction that lies on every
//! path from the branch to the thread's end. A trap, an exit, a call that is not followed and a loop
//! with no way out all count as that end, so nothing after a branch that may lead to one is certain.

use super::Effort;
use crate::dry_run::program::{Instruction, Program, Region, Sources, Unreadable};

pub(super) fn find(program: &mut Program, effort: &mut Effort) -> Result<(), Unreadable> {
    let graph = Graph::new(&program.instructions);
    let joins = graph.post_dominators(effort)?;
    let mut visited_for = vec![usize::MAX; program.instructions.len()];
    for (at, &join) in joins[..graph.end].iter().enumerate() {
        if let Instruction::Branch(branch) = &mut program.instructions[at] {
            branch.region = program.regions.len();
            let members = graph.between(at, join, &mut visited_for);
            let region = summarise(program, &members, join);
            // What is kept costs memory as well as time.
            effort.spend(members.len() + 8 * region.written.len() + 32 * region.stores.len())?;
            program.regions.push(region);
        }
    }
    Ok(())
}

fn summarise(program: &Program, members: &[usize], join: usize) -> Region {
    let mut region = Region { join, ..Region::default() };
    let goes_on = join < program.instructions.len();
    for &at in members {
        match &program.instructions[at] {
            Instruction::Access(index) => {
                region.sources = region.sources.with(program.accesses[*index].sources);
            }
            Instruction::Lost => region.sources = Sources::ALL,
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

/// The instructions by position, and one more node after them for the thread's end.
struct Graph {
    /// An instruction with one successor has it twice.
    successors: Vec<[usize; 2]>,
    end: usize,
}

impl Graph {
    fn new(instructions: &[Instruction]) -> Self {
        let end = instructions.len();
        let successors =
            instructions.iter().enumerate().map(|(at, instruction)| match instruction {
                Instruction::Branch(branch) => [at + 1, branch.target],
                Instruction::Jump(target) => [*target; 2],
                Instruction::Exit | Instruction::Lost => [end; 2],
                _ => [at + 1; 2],
            });
        Self { successors: successors.collect(), end }
    }

    /// The nodes that can reach the end, in the postorder of a search backwards from there.
    fn postorder(&self) -> Vec<usize> {
        let mut predecessors = vec![Vec::new(); self.end + 1];
        for (at, &[first, second]) in self.successors.iter().enumerate() {
            predecessors[first].push(at);
            if second != first {
                predecessors[second].push(at);
            }
        }
        let mut is_seen = vec![false; self.end + 1];
        let (mut path, mut order) = (vec![self.end], Vec::new());
        while let Some(&node) = path.last() {
            let Some(predecessor) = predecessors[node].pop() else {
                order.push(node);
                path.pop();
                continue;
            };
            if !std::mem::replace(&mut is_seen[predecessor], true) {
                path.push(predecessor);
            }
        }
        order
    }

    /// The iterative algorithm of Cooper, Harvey and Kennedy, on the reversed graph.
    fn post_dominators(&self, effort: &mut Effort) -> Result<Vec<usize>, Unreadable> {
        let order = self.postorder();
        let mut ranks = vec![None; self.end + 1];
        for (rank, &node) in order.iter().enumerate() {
            ranks[node] = Some(rank);
        }
        // A node that cannot reach the end stands for the end.
        let or_end = |node: usize| if ranks[node].is_some() { node } else { self.end };
        let mut joins = vec![None; self.end + 1];
        joins[self.end] = Some(self.end);
        let mut has_changed = true;
        while has_changed {
            has_changed = false;
            effort.spend(order.len())?;
            for &node in order.iter().rev().skip(1) {
                let [mut a, mut b] = self.successors[node].map(or_end);
                // A successor that has not been visited yet says nothing so far.
                if joins[a].is_none() {
                    a = b;
                } else if joins[b].is_none() {
                    b = a;
                }
                while a != b {
                    effort.spend(1)?;
                    let earlier = if ranks[a] < ranks[b] { &mut a } else { &mut b };
                    *earlier = joins[*earlier].unwrap_or(self.end);
                }
                has_changed |= joins[node].replace(a) != Some(a);
            }
        }
        Ok(joins.into_iter().map(|join| join.unwrap_or(self.end)).collect())
    }

    /// The instructions that can run after `branch` and before `join`.
    fn between(&self, branch: usize, join: usize, visited_for: &mut [usize]) -> Vec<usize> {
        let mut members = Vec::new();
        let mut pending = self.successors[branch].to_vec();
        while let Some(node) = pending.pop() {
            if node != join && node != self.end && visited_for[node] != branch {
                visited_for[node] = branch;
                members.push(node);
                pending.extend(self.successors[node]);
            }
        }
        members
    }
}
