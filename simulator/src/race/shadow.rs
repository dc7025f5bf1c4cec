//! The latest accesses to each byte of one piece of memory, during one launch. It is kept by pages,
//! since a launch may touch little of a large buffer.

use std::ops::Range;

use super::page::{PAGE, Page};
use super::{How, Mark, Record, Time, View, WarpNumber};
use crate::lanes::{Lanes, WARP};
use crate::memory::{Offsets, Use};

/// In every method, the `bytes` of an access are a power of two, and its offset is a multiple of them.
pub struct Shadow {
    /// By page: one more than its position among `pages`, or 0 if nothing has touched it.
    positions: Vec<u32>,
    pages: Vec<Page>,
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

    /// The page that has `offset`, with records that are narrow enough for `bytes`.
    #[inline(always)]
    fn page(&mut self, offset: usize, bytes: usize) -> &mut Page {
        let number = offset / PAGE;
        if self.positions[number] == 0 {
            self.pages.push(Page::new(number, bytes));
            self.positions[number] = self.pages.len() as u32;
        }
        let page = &mut self.pages[self.positions[number] as usize - 1];
        page.narrow_to(bytes);
        page
    }

    /// Notes a `read`, which is `start` bytes past each lane's offset, and returns the first race.
    pub fn read(
        &mut self,
        view: &View,
        read: Record,
        offsets: &Offsets,
        start: usize,
        bytes: usize,
    ) -> Option<Conflict> {
        let (mut conflict, mut lanes) = (None, read.lanes);
        while let Some(first) = lanes.lowest() {
            let page = self.page(offsets[first] + start, bytes);
            let is_within =
                offsets.step.is_some() && (offsets[WARP - 1] + start) / PAGE == page.number;
            if is_within && page.needs_no_more_reads(view, read.mark) {
                break;
            }
            while let Some(lane) = lanes.lowest()
                && (offsets[lane] + start) / PAGE == page.number
            {
                let mut same = if offsets.step == Some(0) { lanes } else { Lanes::only(lane) };
                lanes &= !same;
                while let Some(next) = lanes.lowest().filter(|&next| offsets[next] == offsets[lane])
                {
                    (same, lanes) = (same | Lanes::only(next), lanes & !Lanes::only(next));
                }
                let new = Record { lanes: same, ..read };
                for at in page.records(offsets[lane] + start, bytes) {
                    if !page.has_only_earlier_writes(at, view) {
                        page.check_read(at, view, new, &mut conflict);
                    }
                    page.note_read(at, view, lane, new);
                }
            }
        }
        conflict
    }

    /// Notes a write by `lanes` in their order, for as long as all earlier accesses come before each.
    /// Returns the lanes that are left, for [`write`](Self::write).
    pub fn write_ordered(
        &mut self,
        view: &View,
        mark: Mark,
        mut lanes: Lanes,
        offsets: &Offsets,
        bytes: usize,
    ) -> Lanes {
        while let Some(first) = lanes.lowest() {
            let page = self.page(offsets[first], bytes);
            while let Some(lane) =
                lanes.lowest().filter(|&lane| offsets[lane] / PAGE == page.number)
            {
                let records = page.records(offsets[lane], bytes);
                if !page.has_only_earlier_accesses(records.clone(), view, lane) {
                    return lanes;
                }
                let new =
                    Record { warp: view.warp, lanes: Lanes::only(lane), time: view.time, mark };
                records.for_each(|at| page.note_sole_write(at, new));
                lanes.next();
            }
        }
        lanes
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
        let page = self.page(offset, bytes);
        let (lane, mut conflict) = (new.lanes.lowest()?, None);
        for at in page.records(offset, bytes) {
            let kept = page.offset(at)..page.offset(at + 1);
            if let Some(earlier) = page.write(at, view, lane, new, || keeps(kept.clone())) {
                conflict.get_or_insert(Conflict { offset: page.offset(at), lane, earlier });
            }
        }
        conflict
    }

    /// Gives a read or a store of an asynchronous copy by `warp` the time at which it has landed.
    pub fn land(&mut self, offset: usize, bytes: usize, how: How, warp: WarpNumber, time: Time) {
        let page = self.page(offset, bytes);
        page.land(page.records(offset, bytes), how, warp, time);
    }

    /// The bytes that the launch has used in one way, in order.
    pub fn footprint(&self, how: Use) -> Vec<Range<usize>> {
        let mut pages: Vec<_> = self.pages.iter().collect();
        pages.sort_by_key(|page| page.number);
        let mut ranges = Vec::<Range<usize>>::new();
        for page in pages {
            let mut at = 0;
            for run in page.latest(how).chunk_by(|a, b| a.lanes.is_empty() == b.lanes.is_empty()) {
                let bytes = page.offset(at)..page.offset(at + run.len());
                at += run.len();
                match ranges.last_mut() {
                    _ if run[0].lanes.is_empty() => {}
                    Some(last) if last.end == bytes.start => last.end = bytes.end,
                    _ => ranges.push(bytes),
                }
            }
        }
        ranges
    }

    /// One that has used a byte in one way.
    pub fn user(&self, how: Use, offset: usize) -> Option<Record> {
        let page = &self.pages[(self.positions[offset / PAGE] as usize).checked_sub(1)?];
        page.latest(how).get(page.records(offset, 1).start).copied()
    }
}
