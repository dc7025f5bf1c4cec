//! Runs threads beyond the grid, to see whether the kernel's own guard would have let them write.
//!
//! `grid-too-small` needs the next block along x, y or z to pass the guard and write further into a
//! buffer, and the guard to stop later blocks inside it. Spare room alone is no finding, and an
//! `assert` is no guard. Nor is there a finding if:
//!
//! - the kernel reads the grid's size in that dimension, as a grid-stride loop does;
//! - the grid is as large as it can be;
//! - more threads would leave another buffer;
//! - any use of the buffer depends on data.

use super::{Goal, Search, last_where};
use crate::check::geometry::MAX_BLOCKS;
use crate::dry_run::machine::value::Place;
use crate::dry_run::thread::Thread;
use crate::dry_run::usage::{Extent, Origin};

/// Each block that is tried in search of the guard is this many times as far beyond the grid.
const GROWTH: u32 = 32;

/// A grid that ends before the kernel's guard does.
#[derive(Clone, Debug)]
pub(in crate::dry_run) struct ShortGrid {
    /// The buffer that more blocks would write further into.
    pub place: Place,
    pub dimension: usize,
    /// How many blocks the guard lets write.
    pub blocks: u32,
    /// The first thread beyond the grid that would write.
    pub first: Thread,
    pub is_upwards: bool,
    /// The offset of the furthest byte that they were seen to write.
    pub furthest: i64,
    /// All that the thread which writes that byte would touch of the arguments.
    pub touched: Vec<(Place, Extent)>,
}

impl Search<'_> {
    /// `None` if the budget runs out. Nothing that these threads do is taken for the launch's own.
    pub(super) fn short_grids(&mut self) -> Option<Vec<ShortGrid>> {
        let mut found = Vec::new();
        if !self.machine.events.is_complete() {
            return Some(found);
        }
        let real_events = std::mem::take(&mut self.machine.events);
        self.machine.usages.are_final = true;
        // A grid that is as large as it can be is most likely one of several.
        let grid = self.last.block().map(|last| last + 1);
        for dimension in
            (0..3).filter(|&at| self.program.has_guard[at] && grid[at] < MAX_BLOCKS[at])
        {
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
        self.machine.usages.are_final = false;
        let beyond = std::mem::replace(&mut self.machine.events, real_events);
        (!beyond.ran_out_of_steps || !found.is_empty()).then_some(found)
    }

    fn short_grid(&mut self, goal: Goal, place: Place, dimension: usize) -> Option<ShortGrid> {
        let (axis, index_axis) = (Thread::BLOCK_AXES[dimension], Thread::INDEX_AXES[dimension]);
        let (ends, reached) = (*self.ends(goal)?, self.best_score(goal));
        let (size, best) = (self.last.0[axis] + 1, self.best_thread(goal));
        // The first of a block to write may not be its first thread.
        let first_writer = ends.lowest.thread.0[index_axis].min(ends.highest.thread.0[index_axis]);
        let candidates =
            [0, first_writer].map(|index| best.with(axis, size).with(index_axis, index));
        let first = candidates.into_iter().find(|&thread| self.score(goal, thread).is_some())?;
        // In a loop whose stride is the grid's size, given as an argument or a constant, such a thread
        // only repeats the later iterations of a real one. The first block may have another job.
        let mut last_write =
            |block| Some(self.run(first.with(axis, block)).get(goal.usage)?.last_written);
        if (0..size.min(2)).any(|block| last_write(block) == last_write(size)) {
            return None;
        }

        // Beyond this block an `int` for the thread's index overflows, and may pass the guard again.
        let last_for_int = i32::MAX as u32 / (self.last.0[index_axis] + 1);
        let distances = std::iter::successors(Some(1_u32), |distance| distance.checked_mul(GROWTH));
        let blocks = distances.map(|distance| size + distance);
        let (near, far) = (
            blocks.clone().filter(|&block| block < last_for_int),
            blocks.filter(|&block| block > last_for_int),
        );
        let mut tried = near.chain([last_for_int]).chain(far).filter(|&block| block > size);
        let mut writes = |block| self.score(goal, first.with(axis, block)).is_some();
        let stopped = tried.find(|&block| !writes(block))?;
        let last_block = last_where(size, stopped, writes);
        let last = self.climb(goal, first.with(axis, last_block), 3..6);
        let score = self.score(goal, last).filter(|&score| Some(score) > reached)?;

        // An `assert` is no guard, and a thread that could not be followed was not stopped by one.
        let events = &self.machine.events;
        if !events.is_complete() || events.doubt_about(place.origin()).is_some() {
            return None;
        }
        let furthest = if goal.is_upwards { score.saturating_sub(1) } else { -score };
        let (blocks, is_upwards, touched) =
            (last_block + 1, goal.is_upwards, self.touched_by(last));
        Some(ShortGrid { place, dimension, blocks, first, is_upwards, furthest, touched })
    }

    fn touched_by(&mut self, thread: Thread) -> Vec<(Place, Extent)> {
        let extents = self.run(thread).to_vec();
        let usages = self.machine.usages.all.iter().zip(extents);
        let of_arguments = usages.filter_map(|(usage, extents)| match usage.origin {
            Origin::Argument(place) if extents.touched != Extent::NONE => {
                Some((place, extents.touched))
            }
            _ => None,
        });
        of_arguments.collect()
    }
}
