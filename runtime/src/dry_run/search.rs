//! Chooses which threads to run: those that seem to reach furthest into each buffer.
//!
//! A poor choice can only miss an access. Whichever threads run, what they do is real.

use std::ops::Range;

use super::launch::Launch;
use super::machine::{Machine, Observations};
use super::program::Program;
use super::usage::{Extents, Origin, Thread, Usage};

/// On an axis of at most this many threads, all are tried unless the score rises evenly to the end.
const SHORT_AXIS: u32 = 32;

pub(super) fn explore(program: &Program, launch: &Launch) -> Observations {
    let (grid, block) = (launch.geometry.grid, launch.geometry.block);
    if grid.contains(&0) || block.contains(&0) {
        return Observations::default();
    }
    let last = Thread::new(grid.map(|size| size - 1), block.map(|size| size - 1));
    let machine = Machine::new(program, launch);
    let (runs, extents) = (Vec::with_capacity(32), Vec::with_capacity(128));
    let mut search = Search { machine, last, runs, extents };
    for thread in first_threads(last) {
        search.run(thread);
    }
    // Buffers go first, in case the budget runs out. A climb can add origins to the list.
    for is_shared in [false, true] {
        let mut usage = 0;
        while let Some(Usage { origin, .. }) = search.machine.seen.usages.all.get(usage) {
            if matches!(origin, Origin::Shared(_)) == is_shared {
                search.pursue(Goal { usage, is_upwards: true, only_writes: false });
                // What lies before a shared variable is not known, so going there is no finding.
                if !is_shared {
                    search.pursue(Goal { usage, is_upwards: false, only_writes: false });
                }
            }
            usage += 1;
        }
    }
    // A read may leave its view and a write may not, so the furthest read says nothing of the writes.
    for usage in 0..search.machine.seen.usages.len() {
        if let Usage { origin: Origin::Argument(_), is_read: true, written: Some(_), .. } =
            search.machine.seen.usages.all[usage]
        {
            for is_upwards in [true, false] {
                search.pursue(Goal { usage, is_upwards, only_writes: true });
            }
        }
    }
    search.machine.seen
}

/// The first and the last thread, and two inner ones for kernels that leave out a border.
fn first_threads(last: Thread) -> [Thread; 4] {
    let second = Thread::new([0; 3], last.index().map(|index| index.min(1)));
    let middle = Thread(last.0.map(|index| index / 2));
    [Thread([0; 6]), last, second, middle]
}

/// One end of the memory behind one origin.
#[derive(Clone, Copy)]
struct Goal {
    usage: usize,
    is_upwards: bool,
    only_writes: bool,
}

/// How far a thread gets towards a goal. `None`, the lowest, is for one that makes no such access.
type Score = Option<i128>;

struct Search<'a> {
    machine: Machine<'a>,
    last: Thread,
    /// The threads that have run, by rank, and where their part of `extents` is.
    runs: Vec<(u128, Range<usize>)>,
    extents: Vec<Extents>,
}

impl Search<'_> {
    /// Runs `thread` unless it has run before, and returns what it touches of each origin.
    fn run(&mut self, thread: Thread) -> &[Extents] {
        if !self.machine.spend(2) {
            return &[];
        }
        let rank = thread.rank(self.last);
        let position = match self.runs.binary_search_by_key(&rank, |(rank, _)| *rank) {
            Ok(found) => return &self.extents[self.runs[found].1.clone()],
            Err(position) => position,
        };
        self.machine.run(thread);
        let start = self.extents.len();
        let extents = &mut self.machine.seen.usages.extents;
        self.extents.extend_from_slice(extents);
        extents.fill(Extents::default());
        self.runs.insert(position, (rank, start..self.extents.len()));
        self.machine.spend((self.extents.len() - start) / 4 + self.runs.len() / 32);
        &self.extents[start..]
    }

    fn score(&mut self, goal: Goal, thread: Thread) -> Score {
        let extents = self.run(thread).get(goal.usage)?;
        let (start, end) = if goal.only_writes { extents.written? } else { extents.touched? };
        Some(if goal.is_upwards { i128::from(end) } else { -i128::from(start) })
    }

    fn best_thread(&self, goal: Goal) -> Thread {
        let usage = &self.machine.seen.usages.all[goal.usage];
        let ends = usage.written.filter(|_| goal.only_writes).unwrap_or(usage.ends);
        if goal.is_upwards { ends.highest.thread } else { ends.lowest.thread }
    }

    /// Climbs from the first thread, and again from the best so far if that climb did not find it.
    fn pursue(&mut self, goal: Goal) {
        let reached = self.climb(goal, Thread([0; 6]));
        let best = self.best_thread(goal);
        if self.score(goal, best) > self.score(goal, reached) {
            self.climb(goal, best);
        }
    }

    fn climb(&mut self, goal: Goal, mut thread: Thread) -> Thread {
        for axis in 0..6 {
            if thread.0[axis] < self.last.0[axis] && self.score(goal, thread).is_some() {
                let stride = self.stride(goal, thread, axis);
                let moves = (self.last.0[axis] - thread.0[axis]) / stride;
                let best =
                    best_move(moves, |count| self.score(goal, thread.moved(axis, count * stride)));
                thread = thread.moved(axis, best * stride);
            }
        }
        thread
    }

    /// The distance along `axis` to the next thread that makes the access. Often only the first lane
    /// of each warp does, or of each part of a warp.
    fn stride(&mut self, goal: Goal, thread: Thread, axis: usize) -> u32 {
        let room = self.last.0[axis] - thread.0[axis];
        let mut takes_part = |stride| self.score(goal, thread.moved(axis, stride)).is_some();
        if axis != Thread::INDEX_X || takes_part(1) {
            return 1;
        }
        let mut stride = 1 << room.min(32).ilog2();
        if !takes_part(stride) {
            return 1;
        }
        while takes_part(stride / 2) {
            stride /= 2;
        }
        stride
    }
}

/// The number of moves, from 0 to `most`, that seems to score best. `most` is at least 1.
fn best_move(most: u32, mut score_at: impl FnMut(u32) -> Score) -> u32 {
    let (Some(first), Some(second)) = (score_at(0), score_at(1)) else {
        return if score_at(most) > score_at(0) { most } else { 0 };
    };
    let slope = second - first;
    let on_ramp = |count: u32| Some(first + slope * i128::from(count));
    if slope < 0 {
        return if score_at(most) > Some(first) { most } else { 0 };
    }

    // The score may rise, in steps of any size, until a guard such as `i < n` ends it.
    let mut peak = Some(first);
    let best = last_where(0, most, |count| {
        let score = score_at(count);
        peak = peak.max(score);
        score == peak
    });
    if peak == Some(first) {
        // Where the axis makes no difference, staying leaves the most room on the other axes.
        return 0;
    }
    let is_even = peak == on_ramp(best);
    if most < SHORT_AXIS && !(is_even && best == most) {
        return (0..=most).max_by_key(|&count| score_at(count)).unwrap_or(best);
    }
    // It may rise evenly and fall back again and again, as with `i % columns`.
    if slope > 0 && !is_even {
        let end_of_ramp = last_where(1, most, |count| score_at(count) == on_ramp(count));
        if on_ramp(end_of_ramp) > peak {
            return end_of_ramp;
        }
    }
    best
}

/// Bisects for the last value up to `high` that passes `test`, given that `low` does.
fn last_where(mut low: u32, mut high: u32, mut test: impl FnMut(u32) -> bool) -> u32 {
    if test(high) {
        return high;
    }
    while high - low > 1 {
        let middle = low + (high - low) / 2;
        if test(middle) {
            low = middle;
        } else {
            high = middle;
        }
    }
    low
}
