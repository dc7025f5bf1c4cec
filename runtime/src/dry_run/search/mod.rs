//! Chooses which threads to run: those that seem to reach furthest into each buffer.
//!
//! A poor choice can only miss an access. Whichever threads run, what they do is real.
//!
//! 1. The first, the last and two inner threads run.
//! 2. For each end of each buffer, and of its writes alone, the search *climbs*. It takes a
//!    thread's coordinates in turn, the block's three and then its own, and moves each by bisection
//!    for as long as the buffer is reached further. That finds the last element despite tests such
//!    as `i < n`, borders, strides, pitches and `%`.
//! 3. It *scans*: it runs every thread of the blocks that got furthest, of the ones after them, and
//!    of the first and the last. That finds permuted lanes, and accesses that only a few threads
//!    make.
//!
//! Any search can miss a peak in an irregular pattern of blocks. One that runs out of steps keeps
//! its findings so far, and the report has a note, unless only the scan was cut short.

mod climb;
mod scan;
pub(super) mod short_grid;

use std::ops::Range;

use device_repr_ptx::Space;
use short_grid::ShortGrid;

use super::launch::Launch;
use super::machine::events::Events;
use super::machine::{Machine, Reliance};
use super::program::Program;
use super::thread::Thread;
use super::usage::{Ends, Extent, Extents, Origin, Usage};

/// How much a search may do. It counts steps and not time, so that no result depends on a clock.
#[derive(Clone, Copy)]
pub(super) struct Depth {
    pub steps: usize,
    /// Whether it goes on to try every thread of some blocks.
    pub scans: bool,
}

/// What the threads that have run have shown.
#[derive(Debug, Default)]
pub(super) struct Observations {
    pub usages: Vec<Usage>,
    pub events: Events,
    pub reliance: Reliance,
    pub short_grids: Vec<ShortGrid>,
    /// Whether the budget ran out before those could be found.
    pub is_grid_unchecked: bool,
    /// Whether a scan has shown that climbing is not enough for this kernel.
    pub is_irregular: bool,
}

pub(super) fn explore(program: &Program, launch: &Launch, depth: Depth) -> Observations {
    let (grid, block) = (launch.geometry.grid, launch.geometry.block);
    let last = Thread::new(grid.map(|size| size - 1), block.map(|size| size - 1));
    let machine = Machine::new(program, launch, depth.steps);
    let (runs, extents) = (Vec::with_capacity(24), Vec::with_capacity(72));
    let mut search = Search { program, machine, block, last, runs, extents };
    for thread in first_threads(last) {
        search.run(thread);
    }
    search.pursue_all();
    let mut short_grids = search.short_grids();
    // The scan leaves some steps for what follows.
    let is_irregular = depth.scans && search.scan(depth.steps / 4 * 3);
    if is_irregular {
        search.pursue_all();
    }
    // What the scan has met may explain the grid. The threads that have run need not run again.
    if is_irregular || (depth.scans && short_grids.as_ref().is_some_and(|grids| !grids.is_empty()))
    {
        short_grids = search.short_grids();
    }
    let is_grid_unchecked = short_grids.is_none();
    let short_grids = short_grids.unwrap_or_default();
    let Machine { usages, events, reliance, .. } = search.machine;
    Observations {
        usages: usages.all,
        events,
        reliance,
        short_grids,
        is_grid_unchecked,
        is_irregular,
    }
}

/// The first and the last thread, and two inner ones for kernels that leave out a border.
fn first_threads(last: Thread) -> [Thread; 4] {
    let second = Thread::new([0; 3], last.index().map(|index| index.min(1)));
    let middle = Thread(last.0.map(|index| index / 2));
    [Thread::FIRST, last, second, middle]
}

/// One end of the memory behind one origin.
#[derive(Clone, Copy, Debug)]
struct Goal {
    usage: usize,
    is_upwards: bool,
    only_writes: bool,
}

/// How far a thread gets towards a goal. `None`, the lowest, is for one that makes no such access.
type Score = Option<i64>;

struct Search<'a> {
    program: &'a Program,
    machine: Machine<'a>,
    block: [u32; 3],
    last: Thread,
    /// The keys of the threads that have run, in order, and where their part of `extents` is.
    runs: Vec<(u128, Range<usize>)>,
    extents: Vec<Extents>,
}

impl Search<'_> {
    /// The goals that matter most go first, in case the budget runs out.
    fn pursue_all(&mut self) {
        for (of_arguments, only_writes) in [(true, false), (false, false), (true, true)] {
            for is_upwards in [true, false] {
                // A climb can add origins to the list.
                let mut goal = Goal { usage: 0, is_upwards, only_writes };
                while let Some(usage) = self.machine.usages.all.get(goal.usage) {
                    if matches!(usage.origin, Origin::Argument(_)) == of_arguments
                        && self.is_worth_pursuing(goal)
                    {
                        self.pursue(goal);
                    }
                    goal.usage += 1;
                }
            }
        }
    }

    fn is_worth_pursuing(&self, goal: Goal) -> bool {
        match self.machine.usages.all[goal.usage].origin {
            // Any use of a frame that has been kept is a fault already.
            Origin::Variable(index) => {
                self.program.variables[usize::from(index)].space != Space::Local
            }
            // A read may leave its view and a write may not, so the furthest read hides the writes.
            Origin::Argument(_) if goal.only_writes => {
                let of_writes = self.best_score(goal);
                of_writes.is_some()
                    && of_writes < self.best_score(Goal { only_writes: false, ..goal })
            }
            Origin::Argument(_) => true,
        }
    }

    /// Runs `thread` unless it has run before, and returns what it touches of each origin.
    fn run(&mut self, thread: Thread) -> &[Extents] {
        if !self.machine.spend(6) {
            return &[];
        }
        let key = thread.key(self.block);
        let position = match self.runs.binary_search_by_key(&key, |(key, _)| *key) {
            Ok(found) => return &self.extents[self.runs[found].1.clone()],
            Err(position) => position,
        };
        self.machine.run(thread);
        let start = self.extents.len();
        self.extents.extend_from_slice(&self.machine.usages.extents);
        self.runs.insert(position, (key, start..self.extents.len()));
        self.machine.spend((self.extents.len() - start) / 2 + self.runs.len() / 16);
        &self.extents[start..]
    }

    fn score(&mut self, goal: Goal, thread: Thread) -> Score {
        let extents = self.run(thread).get(goal.usage)?;
        let extent = if goal.only_writes { extents.written } else { extents.touched };
        (extent != Extent::NONE).then(|| goal.score(extent.start, extent.end))
    }

    fn ends(&self, goal: Goal) -> Option<&Ends> {
        let usage = &self.machine.usages.all[goal.usage];
        if goal.only_writes { usage.written.as_ref() } else { Some(&usage.ends) }
    }

    fn best_score(&self, goal: Goal) -> Score {
        self.ends(goal).map(|ends| goal.score(ends.lowest.latest_start(), ends.highest.end()))
    }

    fn best_thread(&self, goal: Goal) -> Thread {
        match self.ends(goal) {
            Some(ends) if goal.is_upwards => ends.highest.thread,
            Some(ends) => ends.lowest.thread,
            None => Thread::FIRST,
        }
    }
}

impl Goal {
    fn score(self, start: i64, end: i64) -> i64 {
        if self.is_upwards { end } else { start.saturating_neg() }
    }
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
