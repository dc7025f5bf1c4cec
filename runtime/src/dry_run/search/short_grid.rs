//! Runs threads beyond the grid, to see whether the kernel's own guard would have let them write.

use super::{Goal, Search, last_where};
use crate::dry_run::machine::value::Place;
use crate::dry_run::thread::Thread;
use crate::dry_run::usage::Origin;

/// Each block that is tried in search of the guard is this many times as far beyond the grid.
const GROWTH: u32 = 32;

/// A grid that ends before the kernel's guard does.
#[derive(Clone, Copy, Debug)]
pub(in crate::dry_run) struct ShortGrid {
    /// The buffer that more blocks would write further into.
    pub place: Place,
    pub dimension: usize,
    /// How many blocks the guard lets write.
    pub blocks: u32,
    /// The first thread beyond the grid that would write.
    pub first: Thread,
    pub is_upwards: bool,
    /// The offset of the furthest byte that they would write.
    pub furthest: i64,
}

impl Search<'_> {
    /// It comes last, since nothing that these threads do may be taken for the launch's own.
    pub(super) fn short_grids(&mut self) -> Vec<ShortGrid> {
        let mut found = Vec::new();
        if !self.machine.events.is_complete() {
            return found;
        }
        let real_events = std::mem::take(&mut self.machine.events);
        self.machine.usages.are_final = true;
        for dimension in (0..3).filter(|&dimension| self.program.has_guard[dimension]) {
            for usage in 0..self.machine.usages.all.len() {
                // The launch's own threads may write further where that is in doubt.
                if let Origin::Argument(place) = self.machine.usages.all[usage].origin
                    && real_events.doubt_about(place.origin()).is_none()
                {
                    let goals = [true, false].map(|is_upwards| Goal {
                        usage,
                        is_upwards,
                        only_writes: true,
                    });
                    found.extend(
                        goals.into_iter().find_map(|goal| self.short_grid(goal, place, dimension)),
                    );
                }
            }
        }
        self.machine.events = real_events;
        found
    }

    fn short_grid(&mut self, goal: Goal, place: Place, dimension: usize) -> Option<ShortGrid> {
        let (axis, index_axis) = (Thread::BLOCK_AXES[dimension], Thread::INDEX_AXES[dimension]);
        let (ends, reached) = (*self.ends(goal)?, self.best_score(goal));
        let (size, best) = (self.last.0[axis] + 1, self.best_thread(goal));
        // The first of a block to write may not be its first thread.
        let first_writer = ends.lowest.thread.0[index_axis].min(ends.highest.thread.0[index_axis]);
        let mut candidates = [0, first_writer]
            .into_iter()
            .map(|index| best.with(axis, size).with(index_axis, index));
        let first = candidates.find(|&thread| self.score(goal, thread) > reached)?;

        // Further out, the thread's index in the grid would overflow.
        let limit = i32::MAX as u32 / (self.last.0[index_axis] + 1);
        let mut writes = |block| self.score(goal, first.with(axis, block)).is_some();
        let distances = std::iter::successors(Some(1_u32), |distance| distance.checked_mul(GROWTH));
        let blocks = distances.map(|distance| size.saturating_add(distance));
        let mut tried =
            blocks.take_while(|&block| block < limit).chain((size < limit).then_some(limit));
        let stopped = tried.find(|&block| !writes(block))?;
        let last_block = last_where(size, stopped, writes);
        let last = self.climb(goal, first.with(axis, last_block), 3..6);
        let score = self.score(goal, last).filter(|&score| Some(score) > reached)?;

        // A thread that could not be followed was not stopped by a guard.
        let events = &self.machine.events;
        let is_certain = !events.is_cut_short() && events.doubt_about(place.origin()).is_none();
        let furthest = if goal.is_upwards { score.saturating_sub(1) } else { -score };
        let (blocks, is_upwards) = (last_block + 1, goal.is_upwards);
        is_certain.then_some(ShortGrid { place, dimension, blocks, first, is_upwards, furthest })
    }
}
