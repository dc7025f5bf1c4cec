//! The latest accesses to each byte of one piece of memory, during one launch.
//!
//! Of the accesses of one kind that are in no order among themselves, it keeps the latest and the one
//! that is furthest from that: in another block, or else in another warp. No barrier can order both
//! before a thread without ordering the rest, so with barriers alone no race is missed. Where fences or
//! named barriers order just those two, a race with a third is.

use std::ops::Range;

use super::{How, Mark, Record, Time, View, WarpNumber};
use crate::lanes::Lanes;
use crate::memory::Use;

const PAGE: usize = 1024;

/// The plane of the latest record of each kind. The one after it has the furthest.
const READS: usize = 0;
/// The two are there together only if they stored the same value.
const WRITES: usize = 2;
const ATOMIC_READS: usize = 4;
/// It needs no second, since an atomic comes after the write whose value it reads.
const ATOMIC_WRITE: usize = 6;

pub struct Shadow {
    /// By page: one more than its position among `pages`, or 0 if nothing has touched it.
    positions: Vec<u32>,
    pages: Vec<Page>,
}

struct Page {
    number: usize,
    /// A record stands for `1 << shift` bytes, which is the narrowest access so far.
    shift: u32,
    /// Each is empty until it has a record.
    planes: [Box<[Record]>; 7],
}

/// An earlier access that one lane's access races with.
pub struct Conflict {
    pub offset: usize,
    pub lane: usize,
    /// With only the lanes that race.
    pub earlier: Record,
}

impl Shadow {
    pub fn new(len: usize) -> Self {
        Self { positions: vec![0; len.div_ceil(PAGE)], pages: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.pages.drain(..).for_each(|page| self.positions[page.number] = 0);
    }

    /// The page of `bytes` at `offset`, which are a power of two and aligned, and their records in it.
    #[inline(always)]
    fn records(&mut self, offset: usize, bytes: usize) -> (&mut Page, Range<usize>) {
        let (number, shift) = (offset / PAGE, bytes.trailing_zeros());
        if self.positions[number] == 0 {
            self.add_page(number, shift);
        }
        let page = &mut self.pages[self.positions[number] as usize - 1];
        if shift < page.shift {
            page.narrow(shift);
        }
        let first = (offset % PAGE) >> page.shift;
        let records = first..first + (bytes >> page.shift);
        (page, records)
    }

    #[cold]
    fn add_page(&mut self, number: usize, shift: u32) {
        self.pages.push(Page { number, shift, planes: Default::default() });
        self.positions[number] = self.pages.len() as u32;
    }

    /// Notes a read by `lanes`, each `start` bytes past its offset, and returns the first race.
    pub fn read(
        &mut self,
        view: &View,
        mark: Mark,
        lanes: Lanes,
        offsets: &[usize; 32],
        start: usize,
        bytes: usize,
    ) -> Option<Conflict> {
        let mut conflict = None;
        let plane = if mark.scope().is_some() { ATOMIC_READS } else { READS };
        for lane in lanes {
            let (page, records) = self.records(offsets[lane] + start, bytes);
            let new = Record { warp: view.warp, lanes: Lanes::only(lane), time: view.time, mark };
            let has_writes =
                !(page.planes[WRITES].is_empty() && page.planes[ATOMIC_WRITE].is_empty());
            for at in records {
                if has_writes && let Some(earlier) = page.write_before_read(at, view, lane, mark) {
                    conflict.get_or_insert(Conflict { offset: page.offset(at), lane, earlier });
                }
                page.remember(plane, at, view, lane, new);
            }
        }
        conflict
    }

    /// Notes a write by the one lane of `new`, and returns the first race. `keeps` says whether it leaves
    /// some of its bytes as they are.
    #[inline(always)]
    pub fn write(
        &mut self,
        view: &View,
        new: Record,
        offset: usize,
        bytes: usize,
        keeps: impl Fn(Range<usize>) -> bool,
    ) -> Option<Conflict> {
        let (page, records) = self.records(offset, bytes);
        let (lane, mut conflict) = (new.lanes.0.trailing_zeros() as usize, None);
        for at in records {
            let kept = page.offset(at)..page.offset(at + 1);
            if let Some(earlier) = page.write(at, view, lane, new, || keeps(kept.clone())) {
                conflict.get_or_insert(Conflict { offset: page.offset(at), lane, earlier });
            }
        }
        conflict
    }

    /// Gives an asynchronous copy by `warp` the time at which it has landed.
    pub fn land(&mut self, offset: usize, bytes: usize, warp: WarpNumber, time: Time) {
        let (page, records) = self.records(offset, bytes);
        let planes = page.planes[WRITES..][..2].iter_mut();
        for record in planes.filter_map(|plane| plane.get_mut(records.clone())).flatten() {
            if record.warp == warp && record.time == Record::IN_FLIGHT {
                record.time = time;
            }
        }
    }

    /// The bytes that the launch has used in one way, in order.
    pub fn footprint(&self, how: Use) -> Vec<Range<usize>> {
        let mut pages: Vec<_> = self.pages.iter().collect();
        pages.sort_by_key(|page| page.number);
        let mut ranges = Vec::<Range<usize>>::new();
        for page in pages {
            let used = page.planes[plane_of(how)].iter().enumerate();
            for (at, _) in used.filter(|(_, record)| !record.lanes.is_empty()) {
                match ranges.last_mut() {
                    Some(last) if last.end == page.offset(at) => last.end = page.offset(at + 1),
                    _ => ranges.push(page.offset(at)..page.offset(at + 1)),
                }
            }
        }
        ranges
    }

    /// The last to use a byte in one way.
    pub fn user(&self, how: Use, offset: usize) -> Option<Record> {
        let page = &self.pages[(self.positions[offset / PAGE] as usize).checked_sub(1)?];
        Some(page.get(plane_of(how), (offset % PAGE) >> page.shift))
    }
}

fn plane_of(how: Use) -> usize {
    match how {
        Use::Read => READS,
        Use::Write | Use::Free => WRITES,
        Use::AtomicRead => ATOMIC_READS,
        Use::AtomicWrite => ATOMIC_WRITE,
    }
}

impl Page {
    #[inline(always)]
    fn offset(&self, at: usize) -> usize {
        self.number * PAGE + (at << self.shift)
    }

    #[cold]
    fn narrow(&mut self, shift: u32) {
        let copies = 1 << (self.shift - shift);
        for plane in &mut self.planes {
            *plane = plane.iter().flat_map(|&record| std::iter::repeat_n(record, copies)).collect();
        }
        self.shift = shift;
    }

    #[inline(always)]
    fn get(&self, plane: usize, at: usize) -> Record {
        self.planes[plane].get(at).copied().unwrap_or_default()
    }

    #[inline(always)]
    fn get_mut(&mut self, plane: usize, at: usize) -> &mut Record {
        if self.planes[plane].is_empty() {
            self.add_plane(plane);
        }
        &mut self.planes[plane][at]
    }

    #[cold]
    fn add_plane(&mut self, plane: usize) {
        self.planes[plane] = vec![Record::default(); PAGE >> self.shift].into();
    }

    /// A record, with only those lanes that do not come before `lane`. `None` if all do.
    #[inline(always)]
    fn unordered(&self, plane: usize, at: usize, view: &View, lane: usize) -> Option<Record> {
        let record = self.planes[plane].get(at)?;
        let lanes = view.unordered(record, lane);
        (!lanes.is_empty()).then_some(Record { lanes, ..*record })
    }

    /// Makes `new` the latest of its kind. Returns whether an access was forgotten that is not before it.
    #[inline(always)]
    fn remember(&mut self, plane: usize, at: usize, view: &View, lane: usize, new: Record) -> bool {
        let latest = self.get_mut(plane, at);
        if (latest.warp, latest.time, latest.mark) == (new.warp, new.time, new.mark) {
            latest.lanes |= new.lanes;
            return false;
        }
        let old = std::mem::replace(latest, new);
        let distance = |record: &Record| match record.warp {
            _ if view.unordered(record, lane).is_empty() => 0,
            warp if warp == new.warp => 1,
            warp if warp.block() == new.warp.block() => 2,
            _ => 3,
        };
        let old_distance = distance(&old);
        if old_distance == 0 {
            return false;
        }
        let furthest = self.get_mut(plane + 1, at);
        let furthest_distance = distance(furthest);
        if old_distance > furthest_distance {
            *furthest = old;
        }
        furthest_distance > 0
    }

    #[inline(always)]
    fn write_before_read(
        &mut self,
        at: usize,
        view: &View,
        lane: usize,
        mark: Mark,
    ) -> Option<Record> {
        if let Some(earlier) = self.unordered(WRITES, at, view, lane) {
            // Of several stores of one value, it is enough to come after one.
            let (latest, furthest) = (self.get(WRITES, at), self.get(WRITES + 1, at));
            let follows_one =
                earlier.lanes != latest.lanes || view.unordered(&furthest, lane) != furthest.lanes;
            if !(follows_one || furthest.mark.is_excused()) {
                return Some(earlier);
            }
        }
        let earlier = self.unordered(ATOMIC_WRITE, at, view, lane)?;
        match mark.scope() {
            Some(scope) if view.is_atomic_with(scope, &earlier) => {
                // A write comes before all that follows an atomic read of it.
                self.get_mut(ATOMIC_WRITE, at).mark.excuse();
                None
            }
            // A loop around a compare-and-swap begins with a plain read, whose value is only a guess.
            None if earlier.mark.is_excused() || earlier.mark.how() == How::CompareAndSwap => None,
            _ => Some(earlier),
        }
    }

    #[inline(always)]
    fn write(
        &mut self,
        at: usize,
        view: &View,
        lane: usize,
        new: Record,
        keeps_value: impl Fn() -> bool,
    ) -> Option<Record> {
        let (scope, how) = (new.mark.scope(), new.mark.how());
        let find = |planes: Range<usize>, races: &dyn Fn(&Record) -> bool| {
            planes.filter_map(|plane| self.unordered(plane, at, view, lane)).find(|it| races(it))
        };
        let is_plain_to =
            |earlier: &Record| scope.is_none_or(|scope| !view.is_atomic_with(scope, earlier));
        let write = find(WRITES..WRITES + 2, &|_| true).or_else(|| {
            let is_seen = |earlier: &Record| scope.is_none() && earlier.mark.is_excused();
            find(ATOMIC_WRITE..ATOMIC_WRITE + 1, &|earlier| {
                is_plain_to(earlier) && !is_seen(earlier)
            })
        });
        let repeats = write.is_some_and(|earlier| {
            how == How::Store && earlier.mark.how() == How::Store && keeps_value()
        });
        // What a repeated store races with, the first one has been checked against.
        let earlier = if repeats {
            None
        } else {
            write
                .or_else(|| find(READS..READS + 2, &|_| how != How::CompareAndSwap))
                .or_else(|| find(ATOMIC_READS..ATOMIC_READS + 2, &is_plain_to))
        };

        if scope.is_some() {
            *self.get_mut(ATOMIC_WRITE, at) = new;
        } else if !repeats {
            *self.get_mut(WRITES, at) = new;
            if let Some(furthest) = self.planes[WRITES + 1].get_mut(at) {
                *furthest = Record::default();
            }
        } else if self.get(WRITES + 1, at).mark.is_excused()
            | self.remember(WRITES, at, view, lane, new)
        {
            self.get_mut(WRITES + 1, at).mark.excuse();
        }
        earlier
    }
}
