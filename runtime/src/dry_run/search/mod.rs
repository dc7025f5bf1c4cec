//! Chooses which threads to run: those that seem to reach furthest into each buffer.
//!
//! A poor choice can only miss an access. Whichever threads run, what they do is real.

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
use super::usage::{Ends, Extent, Extents, Origin, Usage, Usages};

/// The steps of a kernel's first launch, which waits for its body to be read anyway, and of a test.
/// A budget counts steps and not time, so that no result depends on a clock.
const FIRST_STEPS: usize = 120_000;
/// The steps of each later launch. They take less than 100 µs in a release build.
const LATER_STEPS: usize = 16_000;

/// What the threads that have run have shown.
#[derive(Debug, Default)]
pub(super) struct Observations {
    pub usages: Vec<Usage>,
    pub events: Events,
    pub reliance: Reliance,
    pub short_grids: Vec<ShortGrid>,
    /// The size of their blocks.
    block: [u32; 3],
    /// Whether a scan, now or earlier, has shown that climbing is not enough for this kernel.
    pub is_irregular: bool,
}

/// `earlier` is from another launch of the kernel, if this is not its first.
pub(super) fn explore(
    program: &Program,
    launch: &Launch,
    earlier: Option<&Observations>,
) -> Observations {
    let (grid, block) = (launch.geometry.grid, launch.geometry.block);
    let was_irregular = earlier.is_some_and(|earlier| earlier.is_irregular);
    if grid.contains(&0) || block.contains(&0) {
        return Observations { is_irregular: was_irregular, ..Observations::default() };
    }
    let steps = if earlier.is_some() { LATER_STEPS } else { FIRST_STEPS };
    let with_same_block =
        earlier.filter(|earlier| earlier.block == block && earlier.events.is_complete());
    let shorter = program.for_known_block.as_deref().filter(|_| with_same_block.is_some());
    let program = shorter.unwrap_or(program);
    let mut search = Search {
        program,
        machine: Machine::new(program, launch, steps),
        block,
        last: Thread::new(grid.map(|size| size - 1), block.map(|size| size - 1)),
        runs: Vec::with_capacity(24),
        extents: Vec::with_capacity(24),
        earlier: earlier.map_or(&[], |earlier| &earlier.usages),
    };
    for thread in first_threads(search.last) {
        search.run(thread);
    }
    search.pursue_all();
    // The scan leaves some steps for what follows.
    let has_found_more = (earlier.is_none() || was_irregular) && search.scan(steps / 4 * 3);
    if has_found_more {
        search.pursue_all();
    }
    let (short_grids, is_irregular) = (search.short_grids(), was_irregular || has_found_more);
    let Machine { usages: Usages { all: mut usages, .. }, events, reliance, .. } = search.machine;
    if let Some(earlier) = with_same_block {
        let is_left_out = |usage: &&Usage| match usage.origin {
            Origin::Variable(index) => program.variables[usize::from(index)].follows_only_the_block,
            Origin::Argument(_) => false,
        };
        usages.extend(earlier.usages.iter().filter(is_left_out).map(Usage::in_first_block));
    }
    Observations { usages, events, reliance, short_grids, block, is_irregular }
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
    /// The usages of an earlier launch, whose best threads are worth a try.
    earlier: &'a [Usage],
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
        if !self.machine.spend(4) {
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
        goal.ends(&self.machine.usages.all[goal.usage])
    }

    fn best_score(&self, goal: Goal) -> Score {
        self.ends(goal).map(|ends| goal.score(ends.lowest.latest_start(), ends.highest.end()))
    }

    fn best_thread(&self, goal: Goal) -> Thread {
        goal.thread(&self.machine.usages.all[goal.usage]).unwrap_or(Thread::FIRST)
    }

    fn best_earlier_thread(&self, goal: Goal) -> Option<Thread> {
        let origin = self.machine.usages.all[goal.usage].origin;
        goal.thread(self.earlier.iter().find(|usage| usage.origin == origin)?)
    }
}

impl Goal {
    fn ends(self, usage: &Usage) -> Option<&Ends> {
        if self.only_writes { usage.written.as_ref() } else { Some(&usage.ends) }
    }

    fn thread(self, usage: &Usage) -> Option<Thread> {
        self.ends(usage)
            .map(|ends| if self.is_upwards { ends.highest.thread } else { ends.lowest.thread })
    }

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
