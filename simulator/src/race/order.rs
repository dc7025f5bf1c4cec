//! Which accesses come before a thread's next one.
//!
//! Nearly all order comes from barriers of a whole block or a whole warp, and each of those is one
//! number. Clocks hold the rest: named barriers, parts of a warp, and what fences and atomics pass on.

use super::clock::{Clock, Span};
use super::{Record, Time, WarpNumber};
use crate::lanes::{Lanes, WARP};

/// The threads that an atomic or a fence is for. A launch never sees further than its device.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Scope {
    Block,
    Cluster,
    Device,
}

impl Scope {
    pub const ALL: [Self; 3] = [Self::Block, Self::Cluster, Self::Device];

    /// The indices of this scope and of those within it.
    fn and_narrower(self) -> std::ops::RangeInclusive<usize> {
        0..=self as usize
    }

    /// A number that two blocks share if they are within this scope of each other.
    pub(super) fn group(self, block: u32, cluster_size: u32) -> u32 {
        match self {
            Self::Block => block,
            Self::Cluster => block / cluster_size,
            Self::Device => 0,
        }
    }
}

/// What a barrier passes from one thread to another.
///
/// PTX wants a fence and its atomic in one thread. Kernels often put a barrier between the two, which
/// works on every device, so a barrier passes on either half.
#[derive(Clone, Default)]
pub struct Knowledge {
    known: Clock,
    /// By scope: what was known at the last fence, and so what an atomic write publishes.
    fenced: [Clock; 3],
    /// By scope: what atomic reads have seen published, and so what the next fence makes known.
    observed: [Clock; 3],
}

impl Knowledge {
    pub fn join(&mut self, other: &Self) {
        self.known.join(&other.known);
        for scope in Scope::Device.and_narrower() {
            self.fenced[scope].join(&other.fenced[scope]);
            self.observed[scope].join(&other.observed[scope]);
        }
    }
}

/// What the atomic writes to one place have published: by scope, to which group, and what.
#[derive(Default)]
pub struct Published([(u32, Clock); 3]);

/// What all the threads of a block or of a warp know.
#[derive(Default)]
struct Common {
    /// When they last met. Each knows what the others did before then.
    met: Time,
    knowledge: Knowledge,
}

#[derive(Default)]
struct WarpOrder {
    common: Common,
    /// By lane, or empty while no lane knows more than the warp.
    lanes: Vec<Knowledge>,
}

/// The order among one block's threads, and what they know of other blocks.
pub struct Order {
    block: u32,
    cluster_size: u32,
    time: Time,
    common: Common,
    warps: Vec<WarpOrder>,
}

impl Order {
    pub fn new(block: u32, cluster_size: u32, warps: usize) -> Self {
        let warps = (0..warps).map(|_| WarpOrder::default()).collect();
        Self { block, cluster_size, time: 0, common: Common::default(), warps }
    }

    fn tick(&mut self) -> Time {
        self.time = (self.time + 1).min(Record::IN_FLIGHT - 1);
        self.time
    }

    /// All of the block's threads have met.
    pub fn join_block(&mut self) {
        self.common.met = self.tick();
        for warp in &mut self.warps {
            self.common.knowledge.join(&std::mem::take(&mut warp.common.knowledge));
            warp.lanes.drain(..).for_each(|lane| self.common.knowledge.join(&lane));
        }
    }

    /// All of a warp's threads have met.
    pub fn join_warp(&mut self, warp: usize) {
        self.warps[warp].common.met = self.tick();
        let WarpOrder { common, lanes } = &mut self.warps[warp];
        lanes.drain(..).for_each(|lane| common.knowledge.join(&lane));
    }

    /// `lanes` have traded values. PTX lets that order nothing, and here it orders none of their own
    /// accesses. But CUDA's headers have one lane acquire for the others, which works on every device.
    #[inline(always)]
    pub fn share(&mut self, warp: usize, lanes: Lanes) {
        if !self.warps[warp].lanes.is_empty() {
            let mut all = Knowledge::default();
            lanes.for_each(|lane| all.join(&self.warps[warp].lanes[lane]));
            if lanes == Lanes::ALL {
                self.warps[warp].lanes.clear();
            }
            self.learn(warp, lanes, &all);
        }
    }

    /// All that `lanes` have done and know, for another thread to [`learn`](Self::learn).
    pub fn tell(&mut self, warp: usize, lanes: Lanes) -> Knowledge {
        let (mut told, now) = (self.common_to(warp), self.tick());
        told.known.join(&clock_of(WarpNumber::new(self.block, warp), lanes, now));
        lanes.filter_map(|lane| self.warps[warp].lanes.get(lane)).for_each(|own| told.join(own));
        told
    }

    /// `lanes` may name some that have left, and so be the whole warp.
    pub fn learn(&mut self, warp: usize, lanes: Lanes, told: &Knowledge) {
        if lanes == Lanes::ALL {
            self.warps[warp].common.knowledge.join(told);
        } else {
            lanes.for_each(|lane| self.own(warp, lane).join(told));
        }
    }

    /// The half of a fence that comes after an atomic read.
    pub fn acquire(&mut self, warp: usize, lanes: Lanes, scope: Scope) {
        let seen = |knowledge: &Knowledge| {
            let mut all = Clock::default();
            knowledge.observed[scope.and_narrower()].iter().for_each(|clock| all.join(clock));
            all
        };
        let mut common = seen(&self.common.knowledge);
        common.join(&seen(&self.warps[warp].common.knowledge));
        if common.is_empty() && self.warps[warp].lanes.is_empty() {
            return;
        }
        for lane in lanes {
            let own = self.own(warp, lane);
            own.known.join(&seen(own));
            own.known.join(&common);
        }
    }

    /// The half of a fence that comes before an atomic write.
    pub fn release(&mut self, warp: usize, lanes: Lanes, scope: Scope) {
        let (common, now) = (self.common_to(warp).known, self.tick());
        for lane in lanes {
            let mut all = clock_of(WarpNumber::new(self.block, warp), Lanes::only(lane), now);
            let own = self.own(warp, lane);
            all.join(&own.known);
            all.join(&common);
            own.fenced[scope.and_narrower()].fill(all);
        }
    }

    /// Whether an atomic write by the warp may have anything to publish.
    pub fn has_fenced(&self, warp: usize) -> bool {
        let WarpOrder { common, lanes } = &self.warps[warp];
        let mut all = [&self.common.knowledge, &common.knowledge].into_iter().chain(lanes);
        all.any(|knowledge| !knowledge.fenced[0].is_empty())
    }

    /// An atomic write by one lane.
    pub fn publish(&self, warp: usize, lane: usize, place: &mut Published) {
        let WarpOrder { common, lanes } = &self.warps[warp];
        for (scope, (group, clock)) in Scope::ALL.into_iter().zip(&mut place.0) {
            let own_group = scope.group(self.block, self.cluster_size);
            if std::mem::replace(group, own_group) != own_group {
                *clock = Clock::default();
            }
            let all =
                [&self.common.knowledge, &common.knowledge].into_iter().chain(lanes.get(lane));
            all.for_each(|knowledge| clock.join(&knowledge.fenced[scope as usize]));
        }
    }

    /// An atomic read by one lane.
    pub fn observe(&mut self, warp: usize, lane: usize, place: &Published) {
        for (scope, (group, clock)) in Scope::ALL.into_iter().zip(&place.0) {
            if *group == scope.group(self.block, self.cluster_size) {
                self.own(warp, lane).observed[scope as usize].join(clock);
            }
        }
    }

    fn own(&mut self, warp: usize, lane: usize) -> &mut Knowledge {
        self.warps[warp].lanes.resize_with(WARP, Knowledge::default);
        &mut self.warps[warp].lanes[lane]
    }

    /// What every lane of a warp knows.
    fn common_to(&self, warp: usize) -> Knowledge {
        let first = WarpNumber::new(self.block, warp).thread(0);
        let mut all = self.common.knowledge.clone();
        all.join(&self.warps[warp].common.knowledge);
        all.known.join(&Clock::of(Span::around(first, 10), self.common.met));
        all.known.join(&Clock::of(Span::around(first, 5), self.warps[warp].common.met));
        all
    }

    #[inline(always)]
    pub fn view(&self, warp: usize) -> View<'_> {
        let WarpOrder { common, lanes } = &self.warps[warp];
        let clocks = [&self.common.knowledge.known, &common.knowledge.known];
        View {
            warp: WarpNumber::new(self.block, warp),
            time: self.time,
            cluster_size: self.cluster_size,
            block_met: self.common.met,
            warp_met: common.met,
            has_clocks: !(clocks[0].is_empty() && clocks[1].is_empty() && lanes.is_empty()),
            clocks,
            lanes,
        }
    }
}

fn clock_of(warp: WarpNumber, mut lanes: Lanes, time: Time) -> Clock {
    let mut clock = Clock::default();
    while let Some(first) = lanes.lowest() {
        let level = (lanes.0 >> first).trailing_ones().ilog2().min(first.trailing_zeros());
        clock.join(&Clock::of(Span::around(warp.thread(first), level), time));
        lanes &= !Lanes::first(first + (1 << level));
    }
    clock
}

/// What one warp knows, at one access.
#[derive(Clone, Copy)]
pub struct View<'o> {
    pub warp: WarpNumber,
    pub time: Time,
    cluster_size: u32,
    block_met: Time,
    warp_met: Time,
    /// Whether it knows more than barriers say.
    pub has_clocks: bool,
    clocks: [&'o Clock; 2],
    lanes: &'o [Knowledge],
}

/// How far an earlier access is from being ordered before a thread's.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Distance {
    Ordered,
    SameWarp,
    SameBlock,
    OtherBlock,
}

impl View<'_> {
    /// Whether the access is none, or came before the last barrier of the whole block.
    #[inline(always)]
    pub fn is_before_barrier(&self, record: &Record) -> bool {
        record.time < self.block_met && record.warp.block() == self.warp.block()
            || record.lanes.is_empty()
    }

    #[inline(always)]
    pub fn distance(&self, record: &Record, lane: usize) -> Distance {
        match record.warp {
            _ if self.unordered(record, lane).is_empty() => Distance::Ordered,
            warp if warp == self.warp => Distance::SameWarp,
            warp if warp.block() == self.warp.block() => Distance::SameBlock,
            _ => Distance::OtherBlock,
        }
    }

    /// Those of the record's lanes whose access does not come before the next one of `lane`.
    #[inline(always)]
    pub fn unordered(&self, record: &Record, lane: usize) -> Lanes {
        let mut lanes = record.lanes;
        if record.warp.block() == self.warp.block() {
            if record.time < self.block_met {
                return Lanes::NONE;
            }
            if record.warp == self.warp && record.time != Record::IN_FLIGHT {
                if record.time < self.warp_met {
                    return Lanes::NONE;
                }
                lanes &= !Lanes::only(lane);
            }
        }
        if self.has_clocks && !lanes.is_empty() { self.unknown(record, lanes, lane) } else { lanes }
    }

    #[inline(never)]
    fn unknown(&self, record: &Record, lanes: Lanes, lane: usize) -> Lanes {
        let knows = |other: usize, level: u32| {
            let threads = Span::around(record.warp.thread(other), level);
            let mut clocks =
                self.clocks.into_iter().chain(self.lanes.get(lane).map(|own| &own.known));
            clocks.any(|clock| clock.knows(threads, record.time))
        };
        if knows(0, 5) { Lanes::NONE } else { lanes.those(|other| !knows(other, 0)) }
    }

    /// Whether an atomic access with `scope` is atomic with the recorded one.
    #[inline(always)]
    pub fn is_atomic_with(&self, scope: Scope, record: &Record) -> bool {
        record.mark.scope().is_some_and(|other| {
            let narrower = if other < scope { other } else { scope };
            let group = |warp: WarpNumber| narrower.group(warp.block(), self.cluster_size);
            group(self.warp) == group(record.warp)
        })
    }
}
