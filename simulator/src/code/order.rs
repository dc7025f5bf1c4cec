//! The order of a function's blocks.
//!
//! When a warp's lanes part, those at the earliest step run first. So they meet again as soon as they
//! can, provided that each block comes after all that lead to it, and a loop before what follows it.

use std::collections::BinaryHeap;

use device_repr_ptx::Result;
use device_repr_ptx::analysis::{Effort, FlowGraph};
use device_repr_ptx::program::Block;

const FIRST: Block = Block::new(0);

/// The blocks that a thread can reach, without the end.
pub fn order(graph: &FlowGraph, effort: &mut Effort) -> Result<Vec<Block>> {
    let ranks = ranks(graph);
    let predecessors = graph.predecessors();
    let leads_on = |from: Block, to: Block| ranks[from].is_some() && ranks[from] < ranks[to];
    let depths = depths(&ranks, &predecessors, effort)?;

    let mut awaited: Vec<_> = (predecessors.iter().enumerate())
        .map(|(to, all)| all.iter().filter(|&&from| leads_on(from, Block::new(to))).count())
        .collect();
    let (mut ready, mut order) = (BinaryHeap::from([(0, 0, FIRST)]), Vec::new());
    // The deepest comes first, so that a loop is finished once it is begun, and then the latest.
    while let Some((.., block)) = ready.pop() {
        order.push(block);
        for (position, &next) in graph.successors(block).iter().enumerate() {
            if leads_on(block, next) && next != graph.end() {
                awaited[next] -= 1;
                if awaited[next] == 0 {
                    // Of two successors, the first is the next block in the text.
                    ready.push((depths[next], 2 * order.len() + usize::from(position == 0), next));
                }
            }
        }
    }
    Ok(order)
}

/// By block: its place in reverse postorder, where only the edges that close a loop lead back.
fn ranks(graph: &FlowGraph) -> Vec<Option<usize>> {
    let mut next_rank = graph.end().index() + 1;
    let (mut ranks, mut is_seen) = (vec![None; next_rank], vec![false; next_rank]);
    let mut path = vec![(FIRST, graph.successors(FIRST).iter())];
    is_seen[FIRST] = true;
    while let Some((block, successors)) = path.last_mut() {
        match successors.next() {
            Some(&next) if std::mem::replace(&mut is_seen[next], true) => {}
            Some(&next) => path.push((next, graph.successors(next).iter())),
            None => {
                next_rank -= 1;
                ranks[*block] = Some(next_rank);
                path.pop();
            }
        }
    }
    ranks
}

/// By block: how many loops it is in. A loop's first block does not count as in it.
fn depths(
    ranks: &[Option<usize>],
    predecessors: &[Vec<Block>],
    effort: &mut Effort,
) -> Result<Vec<usize>> {
    let (mut depths, mut last_loop) = (vec![0; ranks.len()], vec![None; ranks.len()]);
    for (head, entries) in predecessors.iter().enumerate() {
        let mut pending = entries.clone();
        while let Some(block) = pending.pop() {
            if ranks[head].is_some() && ranks[block] > ranks[head] && last_loop[block] != Some(head)
            {
                effort.spend(predecessors[block].len())?;
                (depths[block], last_loop[block]) = (depths[block] + 1, Some(head));
                pending.extend(&predecessors[block]);
            }
        }
    }
    Ok(depths)
}
