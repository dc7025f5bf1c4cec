//! Tries the threads near the best ones one by one, for the patterns that no climb follows.

use super::{Goal, Score, Search};
use crate::dry_run::thread::{Thread, WARP};
use crate::dry_run::usage::{Extent, Origin};

impl Search<'_> {
    /// Scans until the machine has taken `last_step` steps. Returns whether that found more than
    /// the climbs, or lanes in an order in which they could miss something in another launch.
    pub(super) fn scan(&mut self, last_step: usize) -> bool {
        let before = self.progress();
        for thread in self.best_threads() {
            for axis in 0..6 {
                // A short axis, or the thread's own warp.
                let first = thread.0[axis] / WARP * WARP;
                if self.last.0[axis] < WARP || axis == Thread::INDEX_AXES[0] {
                    for coordinate in first..=self.last.0[axis].min(first + (WARP - 1)) {
                        if self.machine.steps() < last_step {
                            self.run(thread.with(axis, coordinate));
                        }
                    }
                }
            }
        }
        let mut has_permuted_lanes = false;
        for block in self.blocks_to_scan() {
            has_permuted_lanes |= self.scan_block(block, last_step);
        }
        has_permuted_lanes || self.progress() != before
    }

    fn goals(&self) -> impl Iterator<Item = Goal> + use<> {
        let usages = self.machine.usages.all.len();
        let kinds = [(true, false), (false, false), (true, true), (false, true)];
        kinds.into_iter().flat_map(move |(is_upwards, only_writes)| {
            (0..usages).map(move |usage| Goal { usage, is_upwards, only_writes })
        })
    }

    /// How far the threads get towards each goal, and whether one fails.
    fn progress(&self) -> (Vec<Score>, bool) {
        (
            self.goals().map(|goal| self.best_score(goal)).collect(),
            self.machine.events.failure.is_some(),
        )
    }

    fn best_threads(&self) -> Vec<Thread> {
        without_repeats(self.goals().map(|goal| self.best_thread(goal)))
    }

    /// The block after a best thread's may have a few threads before a guard, and in any place.
    fn blocks_to_scan(&self) -> Vec<[u32; 3]> {
        let (best, last) = (self.best_threads(), self.last.block());
        let blocks = best.iter().map(|thread| thread.block());
        let next = blocks.clone().filter(|&[x, ..]| x < last[0]).map(|[x, y, z]| [x + 1, y, z]);
        without_repeats(blocks.chain([last, [0; 3]]).chain(next))
    }

    /// Returns whether the block's threads take the elements of some buffer in a permuted order.
    fn scan_block(&mut self, block: [u32; 3], last_step: usize) -> bool {
        let [last_x, last_y, last_z] = self.last.index();
        let rows = (0..=last_z).flat_map(|z| (0..=last_y).map(move |y| (y, z)));
        // By usage: how far each thread gets that takes part.
        let mut ends = vec![Vec::new(); self.machine.usages.all.len()];
        for index in rows.flat_map(|(y, z)| (0..=last_x).map(move |x| [x, y, z])) {
            if self.machine.steps() >= last_step {
                break;
            }
            self.machine.run(Thread::new(block, index));
            self.machine.spend(ends.len());
            for (ends, extents) in ends.iter_mut().zip(&self.machine.usages.extents) {
                ends.extend((extents.touched != Extent::NONE).then_some(extents.touched.end));
            }
        }
        // With more rows than one, a transposition of the threads is an even climb along each axis.
        let usages = ends.into_iter().zip(&self.machine.usages.all);
        let mut of_buffers =
            usages.filter(|(_, usage)| matches!(usage.origin, Origin::Argument(_)));
        (last_y, last_z) == (0, 0) && of_buffers.any(|(ends, _)| is_permuted(ends))
    }
}

/// Whether `ends` are evenly spaced, in an order that is more than a reversal or a rotation.
fn is_permuted(mut ends: Vec<i64>) -> bool {
    let falls = ends.windows(2).filter(|pair| pair[1] < pair[0]).count();
    if falls < 2 || ends.len() - falls <= 2 {
        return false;
    }
    ends.sort_unstable();
    let gap = |pair: &[i64]| pair[1].wrapping_sub(pair[0]);
    ends.windows(2).all(|pair| gap(pair) != 0 && gap(pair) == gap(&ends))
}

fn without_repeats<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut distinct = Vec::new();
    for item in items {
        if !distinct.contains(&item) {
            distinct.push(item);
        }
    }
    distinct
}
