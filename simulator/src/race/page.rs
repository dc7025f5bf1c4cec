//! The records of one page of memory, and the rules by which an access races with them.
//!
//! Of the accesses of one kind that are in no order among themselves, a page keeps the latest and the one
//! that is furthest from that: in another block, or else in another warp. No barrier can order both
//! before a thread without ordering the rest, so among plain accesses and whole barriers no race is missed.
//! Where fences or named barriers order just those two, a race with a third is.

use std::ops::Range;

use super::order::Distance;
use super::{Conflict, How, Mark, Record, Time, View, WarpNumber};
use crate::memory::Use;

pub const PAGE: usize = 1024;

/// The plane of the latest record of each kind. The one after it has the furthest.
const READS: usize = 0;
/// The two are there together only if they stored the same value.
const WRITES: usize = 2;
const ATOMIC_READS: usize = 4;
/// An atomic comes after the writes whose value it reads. So there are two only while no thread has seen
/// that value, and none can know whose update was the last.
const ATOMIC_WRITES: usize = 6;

pub struct Page {
    pub number: usize,
    /// A record stands for `1 << shift` bytes, which is the narrowest access so far.
    shift: u32,
    /// Each is empty until it has a record.
    planes: [Box<[Record]>; 8],
    /// A bit for each plane that is not empty.
    used: u8,
    /// How many of its bytes have plain reads by two blocks. Any write races with one of those.
    read_by_two: usize,
}

impl Page {
    #[cold]
    pub fn new(number: usize, bytes: usize) -> Self {
        Self {
            number,
            shift: bytes.trailing_zeros(),
            planes: Default::default(),
            used: 0,
            read_by_two: 0,
        }
    }

    /// The offset of the first byte of the record `at`.
    #[inline(always)]
    pub fn offset(&self, at: usize) -> usize {
        self.number * PAGE + (at << self.shift)
    }

    #[inline(always)]
    pub fn records(&self, offset: usize, bytes: usize) -> Range<usize> {
        let first = (offset % PAGE) >> self.shift;
        first..first + (bytes >> self.shift)
    }

    #[inline(always)]
    pub fn narrow_to(&mut self, bytes: usize) {
        if bytes >> self.shift == 0 {
            self.split_records(bytes.trailing_zeros());
        }
    }

    #[cold]
    fn split_records(&mut self, shift: u32) {
        let copies = 1 << (self.shift - shift);
        for plane in &mut self.planes {
            *plane = plane.iter().flat_map(|&record| std::iter::repeat_n(record, copies)).collect();
        }
        self.shift = shift;
    }

    pub fn latest(&self, how: Use) -> &[Record] {
        &self.planes[match how {
            Use::Read => READS,
            Use::Write | Use::Free => WRITES,
            Use::AtomicRead => ATOMIC_READS,
            Use::AtomicWrite => ATOMIC_WRITES,
        }]
    }

    #[inline(always)]
    fn get(&self, plane: usize, at: usize) -> Record {
        self.planes[plane].get(at).copied().unwrap_or_default()
    }

    #[inline(always)]
    fn get_mut(&mut self, plane: usize, at: usize) -> &mut Record {
        if at >= self.planes[plane].len() {
            self.add_plane(plane);
        }
        &mut self.planes[plane][at]
    }

    #[cold]
    fn add_plane(&mut self, plane: usize) {
        self.planes[plane] = vec![Record::default(); PAGE >> self.shift].into();
        self.used |= 1 << plane;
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
        let (old, old_distance) = (*latest, view.distance(latest, lane));
        if old_distance == Distance::Ordered {
            *latest = new;
            return false;
        }
        let furthest = self.get_mut(plane + 1, at);
        // No barrier can order two blocks, so nothing is further apart than these two are.
        if !(view.has_clocks
            || furthest.lanes.is_empty()
            || furthest.warp.block() == old.warp.block())
        {
            return true;
        }
        let furthest_distance = view.distance(furthest, lane);
        if old_distance > furthest_distance {
            *furthest = old;
        }
        if plane == READS && old_distance == Distance::OtherBlock && !view.has_clocks {
            self.read_by_two += 1 << self.shift;
        }
        self.planes[plane][at] = new;
        furthest_distance > Distance::Ordered
    }

    /// Whether a read has nothing to race with here, and would add nothing to the records.
    #[inline(always)]
    pub fn needs_no_more_reads(&self, view: &View, mark: Mark) -> bool {
        self.read_by_two == PAGE
            && self.used >> WRITES == 0
            && !view.has_clocks
            && mark.scope().is_none()
    }

    #[inline(always)]
    pub fn note_read(&mut self, at: usize, view: &View, lane: usize, new: Record) {
        if new.mark.scope().is_some() {
            return self.note_atomic_read(at, view, lane, new);
        }
        if view.has_clocks {
            self.read_by_two = 0;
        }
        self.remember(READS, at, view, lane, new);
    }

    #[inline(never)]
    fn note_atomic_read(&mut self, at: usize, view: &View, lane: usize, new: Record) {
        self.remember(ATOMIC_READS, at, view, lane, new);
    }

    /// Whether barriers alone show that no read by the warp can race here.
    #[inline(always)]
    pub fn has_only_earlier_writes(&self, at: usize, view: &View) -> bool {
        let is_earlier =
            |plane: usize| self.planes[plane].get(at).is_none_or(|it| view.is_before_barrier(it));
        self.used >> WRITES == 0
            || is_earlier(WRITES)
                && (self.used >> ATOMIC_WRITES == 0
                    || is_earlier(ATOMIC_WRITES) && is_earlier(ATOMIC_WRITES + 1))
    }

    /// Gives the race of a read, unless one has been `found` already.
    #[inline(never)]
    pub fn check_read(
        &mut self,
        at: usize,
        view: &View,
        new: Record,
        found: &mut Option<Conflict>,
    ) {
        for lane in new.lanes {
            if let Some(earlier) = self.write_before_read(at, view, lane, new.mark) {
                found.get_or_insert(Conflict { offset: self.offset(at), lane, earlier });
            }
        }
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
        for plane in [ATOMIC_WRITES, ATOMIC_WRITES + 1] {
            let Some(earlier) = self.unordered(plane, at, view, lane) else { continue };
            match mark.scope() {
                // A write comes before all that follows an atomic read of it.
                Some(scope) if view.is_atomic_with(scope, &earlier) => {
                    self.get_mut(plane, at).mark.excuse()
                }
                // A loop around a compare-and-swap begins with a plain read, whose value is only a guess.
                None if earlier.mark.is_excused() || earlier.mark.how() == How::CompareAndSwap => {}
                _ => return Some(earlier),
            }
        }
        None
    }

    #[inline(always)]
    pub fn has_only_earlier_accesses(
        &self,
        records: Range<usize>,
        view: &View,
        lane: usize,
    ) -> bool {
        let mut planes = self.used;
        while planes != 0 {
            for record in &self.planes[planes.trailing_zeros() as usize][records.clone()] {
                if !view.unordered(record, lane).is_empty() {
                    return false;
                }
            }
            planes &= planes - 1;
        }
        true
    }

    /// Notes a write that is not one of several with the same value.
    #[inline(always)]
    pub fn note_sole_write(&mut self, at: usize, new: Record) {
        let plane = if new.mark.scope().is_some() { ATOMIC_WRITES } else { WRITES };
        *self.get_mut(plane, at) = new;
        if let Some(furthest) = self.planes[plane + 1].get_mut(at) {
            *furthest = Record::default();
        }
    }

    /// Notes any write, and returns what it races with.
    #[inline(always)]
    pub fn write(
        &mut self,
        at: usize,
        view: &View,
        lane: usize,
        new: Record,
        keeps_value: impl Fn() -> bool,
    ) -> Option<Record> {
        let (scope, how) = (new.mark.scope(), new.mark.how());
        let get = |plane: usize| self.unordered(plane, at, view, lane);
        let is_plain_to =
            |earlier: &Record| scope.is_none_or(|scope| !view.is_atomic_with(scope, earlier));
        let is_seen = |earlier: &Record| scope.is_none() && earlier.mark.is_excused();
        let atomic = |plane: usize| get(plane).filter(|it| is_plain_to(it) && !is_seen(it));
        // Updates come first, since after one, two stores of one value would seem to differ.
        let mut earlier =
            atomic(ATOMIC_WRITES + 1).or(atomic(ATOMIC_WRITES)).or(get(WRITES)).or(get(WRITES + 1));
        let is_store = |mark: Mark| mark.how() == How::Store;
        // What a store of the same value races with, the first one has been checked against.
        if earlier
            .is_some_and(|earlier| is_store(new.mark) && is_store(earlier.mark) && keeps_value())
        {
            if scope.is_some() {
                self.note_sole_write(at, new);
            } else if self.get(WRITES + 1, at).mark.is_excused()
                | self.remember(WRITES, at, view, lane, new)
            {
                self.get_mut(WRITES + 1, at).mark.excuse();
            }
            return None;
        }
        if earlier.is_none() && how != How::CompareAndSwap {
            earlier = get(READS).or(get(READS + 1));
        }
        if earlier.is_none() {
            earlier =
                get(ATOMIC_READS).filter(is_plain_to).or(get(ATOMIC_READS + 1).filter(is_plain_to));
        }
        if how == How::Reduce {
            self.remember(ATOMIC_WRITES, at, view, lane, new);
        } else {
            self.note_sole_write(at, new);
        }
        earlier
    }

    pub fn land(&mut self, records: Range<usize>, how: How, warp: WarpNumber, time: Time) {
        let planes = self.planes[if how == How::Read { READS } else { WRITES }..][..2].iter_mut();
        for record in planes.filter_map(|plane| plane.get_mut(records.clone())).flatten() {
            if record.warp == warp && record.time == Record::IN_FLIGHT {
                record.time = time;
            }
        }
    }
}
