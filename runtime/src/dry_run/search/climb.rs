//! Moves from a thread towards a goal, along one axis after another, by bisection.

use std::ops::Range;

use super::{Goal, Score, Search, last_where};
use crate::dry_run::thread::{Thread, WARP};

/// The threads at even distances from one, along one axis.
#[derive(Clone, Copy)]
struct Ray {
    from: Thread,
    axis: usize,
    /// The distance of one move.
    step: i32,
    moves: u32,
}

impl Ray {
    fn after(self, moves: u32) -> Thread {
        let distance = moves.wrapping_mul(self.step as u32);
        self.from.with(self.axis, self.from.0[self.axis].wrapping_add(distance))
    }

    /// Every `stride`th of its threads.
    fn strided(self, stride: u32) -> Self {
        Self { step: self.step * stride as i32, moves: self.moves / stride, ..self }
    }
}

impl Search<'_> {
    /// Climbs from the first thread, and again from the best so far if that climb did not find it.
    pub(super) fn pursue(&mut self, goal: Goal) {
        if !goal.is_upwards && self.is_first_lowest(goal) {
            return;
        }
        let reached = self.climb(goal, Thread::FIRST, 0..6);
        if self.score(goal, reached) >= self.best_score(goal) {
            return;
        }
        self.climb(goal, self.best_thread(goal), 0..6);
        // A thread from the middle of its block has no twin in a block that a guard cuts short.
        for (block_axis, index_axis) in Thread::BLOCK_AXES.into_iter().zip(Thread::INDEX_AXES) {
            let (best, best_score) = (self.best_thread(goal), self.best_score(goal));
            let block = best.0[block_axis];
            let after = (block < self.last.0[block_axis]).then(|| (block + 1, 0));
            let before = block.checked_sub(1).map(|block| (block, self.last.0[index_axis]));
            for (block, index) in after.into_iter().chain(before) {
                let nearest = best.with(block_axis, block).with(index_axis, index);
                if self.score(goal, nearest) > best_score {
                    self.climb(goal, nearest, index_axis..6);
                }
            }
        }
    }

    /// Addresses mostly rise along every axis, which one step along each shows.
    fn is_first_lowest(&mut self, goal: Goal) -> bool {
        for axis in 0..6 {
            if self.last.0[axis] > 0 {
                self.run(Thread::FIRST.with(axis, 1));
            }
        }
        self.best_thread(goal) == Thread::FIRST
    }

    pub(super) fn climb(&mut self, goal: Goal, mut from: Thread, axes: Range<usize>) -> Thread {
        let Some(mut score) = self.score(goal, from) else { return from };
        for axis in axes {
            for (step, moves) in [(1, self.last.0[axis] - from.0[axis]), (-1, from.0[axis])] {
                let best = self.best_on(goal, Ray { from, axis, step, moves }, score);
                if best != from {
                    (from, score) = (best, self.score(goal, best).unwrap_or(score));
                    break;
                }
            }
        }
        from
    }

    /// The thread of `ray` that seems to score best. Its first thread has the score `first`.
    fn best_on(&mut self, goal: Goal, ray: Ray, first: i64) -> Thread {
        if ray.moves == 0 {
            return ray.from;
        }
        let (second, last) =
            (self.score(goal, ray.after(1)), self.score(goal, ray.after(ray.moves)));
        if second.is_some_and(|second| second < first || last == on_ramp(first, second, ray.moves))
        {
            return if last > Some(first) { ray.after(ray.moves) } else { ray.from };
        }
        if ray.axis != Thread::INDEX_AXES[0] || ray.moves < WARP {
            return self.bisect(goal, ray, first);
        }
        // A warp and a lane often mean different things, such as a row and a column.
        let from = self.bisect(goal, ray.strided(WARP), first);
        let moves = (ray.moves - from.0[ray.axis].abs_diff(ray.from.0[ray.axis])).min(WARP - 1);
        match self.score(goal, from) {
            Some(first) if moves > 0 => self.bisect(goal, Ray { from, moves, ..ray }, first),
            _ => from,
        }
    }

    fn bisect(&mut self, goal: Goal, mut ray: Ray, first: i64) -> Thread {
        // Often only the first thread of each part of a warp or a block makes the access.
        let mut takes_part = |moves| self.score(goal, ray.after(moves)).is_some();
        if ray.axis == Thread::INDEX_AXES[0] && !takes_part(1) {
            let mut stride = 1 << ray.moves.min(WARP).ilog2();
            if !takes_part(stride) {
                return ray.from;
            }
            while stride > 1 && takes_part(stride / 2) {
                stride /= 2;
            }
            ray = ray.strided(stride);
        }
        ray.after(best_move(first, ray.moves, |moves| self.score(goal, ray.after(moves))))
    }
}

/// The score after so many `moves`, if it goes on as it does from the `first` to the `second`.
fn on_ramp(first: i64, second: i64, moves: u32) -> Score {
    Some(first.wrapping_add(second.wrapping_sub(first).wrapping_mul(moves.into())))
}

/// The number of moves, from 0 to `most`, that seems to score best. `most` is at least 1.
fn best_move(first: i64, most: u32, mut score_at: impl FnMut(u32) -> Score) -> u32 {
    let Some(second) = score_at(1).filter(|&second| second >= first) else {
        return if score_at(most) > Some(first) { most } else { 0 };
    };
    // The score may rise, in steps of any size, until a guard such as `i < n` ends it.
    let mut peak = Some(second);
    let best = last_where(1, most, |moves| {
        let score = score_at(moves);
        peak = peak.max(score);
        score == peak
    });
    if peak == Some(first) {
        // Where the axis makes no difference, staying leaves the most room on the other axes.
        return 0;
    }
    // It may rise evenly and fall back again and again, as with `i % columns`.
    let ramp = |moves| on_ramp(first, second, moves);
    if peak < ramp(best) {
        let end_of_ramp = last_where(1, most, |moves| score_at(moves) == ramp(moves));
        if ramp(end_of_ramp) > peak {
            return end_of_ramp;
        }
    }
    best
}
