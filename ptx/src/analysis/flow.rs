//! Which block may follow which, and where the arms of a branch meet again.

use super::Effort;
use crate::Result;
use crate::program::{Block, Operand, Program, Symbol};

/// The blocks, and one more after them for the function's end.
#[derive(Debug)]
pub struct FlowGraph {
    /// Every block's successors, one block after another.
    edges: Vec<Block>,
    /// Where each block's are among `edges`, and then where the last block's end.
    starts: Vec<usize>,
}

impl FlowGraph {
    /// The graph of `program`. A call is taken to return.
    pub fn of(program: &Program, effort: &mut Effort) -> Result<Self> {
        let end = Block::new(program.blocks.len());
        let mut successors = Vec::new();
        for (index, range) in program.blocks.iter().enumerate() {
            let last = program.instructions[range.clone()].last();
            let mut blocks = match last.map(|last| (last.ends_function(), &last.operands[..])) {
                Some((true, _)) => vec![end],
                Some((_, [Operand::Symbol(Symbol::Block(target))])) => vec![*target],
                Some((_, [_, Operand::Symbol(Symbol::Targets(list))])) => {
                    program.target_lists[*list].iter().filter_map(|target| target.block()).collect()
                }
                _ => Vec::new(),
            };
            if blocks.is_empty() || last.is_some_and(|last| last.guard.is_some()) {
                blocks.insert(0, Block::new(index + 1));
            }
            // An edge costs memory as well as time.
            effort.spend(16 * blocks.len())?;
            successors.push(blocks);
        }
        Ok(Self::new(successors))
    }

    /// The graph whose blocks have these `successors`, each at least one. None is past the end.
    pub fn new(successors: impl IntoIterator<Item: IntoIterator<Item = Block>>) -> Self {
        let (mut edges, mut starts) = (Vec::new(), vec![0]);
        for of_block in successors {
            edges.extend(of_block);
            starts.push(edges.len());
        }
        Self { edges, starts }
    }

    /// Where a return, an exit and a trap all lead. It has no instructions and no successors.
    pub fn end(&self) -> Block {
        Block::new(self.starts.len() - 1)
    }

    /// What may run next after `block`.
    pub fn successors(&self, block: Block) -> &[Block] {
        let after = self.starts.get(block.index() + 1).copied().unwrap_or(self.edges.len());
        &self.edges[self.starts[block]..after]
    }

    /// By block, with the end: what may run just before it.
    pub fn predecessors(&self) -> Vec<Vec<Block>> {
        let mut predecessors = vec![Vec::new(); self.starts.len()];
        for block in (0..self.end().index()).map(Block::new) {
            self.successors(block).iter().for_each(|&next| predecessors[next].push(block));
        }
        predecessors
    }

    /// By block: its immediate post-dominator, which is the first block that lies on every path from
    /// it to the end. A loop with no way out counts as the end.
    ///
    /// This is the iterative algorithm of Cooper, Harvey and Kennedy, on the reversed graph.
    pub fn post_dominators(&self, effort: &mut Effort) -> Result<Vec<Block>> {
        let (order, end) = (self.postorder(), self.end());
        let mut ranks = vec![None; self.starts.len()];
        for (rank, &block) in order.iter().enumerate() {
            ranks[block] = Some(rank);
        }
        let mut joins = vec![None; self.starts.len()];
        joins[end] = Some(end);
        let mut has_changed = true;
        while has_changed {
            has_changed = false;
            effort.spend(self.edges.len())?;
            for &block in order.iter().rev().skip(1) {
                let successors = self.successors(block).iter();
                let or_end = successors.map(|&next| if ranks[next].is_some() { next } else { end });
                let mut join = None;
                // A successor that has not been visited yet says nothing so far.
                for mut a in or_end.filter(|&next| joins[next].is_some()) {
                    let mut b = join.unwrap_or(a);
                    while a != b {
                        effort.spend(1)?;
                        let earlier = if ranks[a] < ranks[b] { &mut a } else { &mut b };
                        *earlier = joins[*earlier].unwrap_or(end);
                    }
                    join = Some(a);
                }
                has_changed |= std::mem::replace(&mut joins[block], join) != join;
            }
        }
        Ok(joins[..end.index()].iter().map(|join| join.unwrap_or(end)).collect())
    }

    /// The blocks that can reach the end, in the postorder of a search backwards from there.
    fn postorder(&self) -> Vec<Block> {
        let mut predecessors = self.predecessors();
        let mut is_seen = vec![false; self.starts.len()];
        let (mut path, mut order) = (vec![self.end()], Vec::new());
        while let Some(&block) = path.last() {
            let Some(predecessor) = predecessors[block].pop() else {
                order.push(block);
                path.pop();
                continue;
            };
            if !std::mem::replace(&mut is_seen[predecessor], true) {
                path.push(predecessor);
            }
        }
        order
    }
}
