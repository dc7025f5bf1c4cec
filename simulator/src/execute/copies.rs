//! Asynchronous copies.
//!
//! The bytes move at once, but until the thread has waited for them, their store comes before no access.
//! So a read that is too early is a race, whether or not it would have seen the right values.

use super::Result;
use super::access::Stored;
use super::locate::{Request, Target};
use super::regions::RegionId;
use super::runner::Runner;
use crate::address;
use crate::code::step::{AsyncCopy, Completion};
use crate::lanes::{Lanes, Row, WARP};
use crate::race::{How, Mark, Record};

/// A warp's copies that have not landed.
#[derive(Default)]
pub struct Copies {
    /// Each with its group in every lane.
    in_flight: Vec<(Target, [u32; WARP])>,
    /// By lane: the number of the group that is still open.
    groups: [u32; WARP],
}

impl Copies {
    pub fn commit(&mut self, lanes: Lanes) {
        lanes.each(|lane| self.groups[lane] = self.groups[lane].wrapping_add(1));
    }
}

impl Runner<'_, '_> {
    pub fn copy(&mut self, copy: &AsyncCopy, lanes: Lanes) -> Result {
        self.require(copy.read_bytes, lanes, u32::MAX.into(), "the size of a copy")?;
        let counts = self.get(copy.read_bytes).values.map(|count| count & 0xffff_ffff);
        // A lane that reads nothing may give any address.
        let from = self.addresses(&copy.from, lanes.those(|lane| counts[lane] > 0))?;
        let to = self.addresses(&copy.to, lanes)?;
        if let Completion::Group = copy.completion {
            for target in self.copy_piece(copy, lanes, &from, &to, &counts)? {
                self.warp.copies.in_flight.push((target, self.warp.copies.groups));
            }
            return Ok(());
        }
        for lane in lanes {
            let (from, to, bytes) = (from[lane], to[lane], counts[lane]);
            let Completion::Counted(barrier, ranks) = &copy.completion else {
                self.copy_in_bulk(copy, lane, from, to, bytes)?;
                continue;
            };
            let barrier = self.addresses(barrier, Lanes::only(lane))?[lane];
            let places = match *ranks {
                None => vec![[to, barrier]],
                Some(ranks) => Lanes(self.get(ranks).values[lane] as u32 & 0xffff)
                    .map(|rank| [to, barrier].map(|it| address::in_block(it, rank as u64)))
                    .collect(),
            };
            for [to, barrier] in places {
                let pieces = self.copy_in_bulk(copy, lane, from, to, bytes)?;
                self.count_copy(barrier, lane, bytes, pieces)?;
            }
        }
        Ok(())
    }

    /// Returns where each piece went.
    fn copy_in_bulk(
        &mut self,
        copy: &AsyncCopy,
        lane: usize,
        from: u64,
        to: u64,
        bytes: u64,
    ) -> Result<Vec<(RegionId, usize)>> {
        let mut pieces = Vec::new();
        for start in (0..bytes).step_by(16) {
            let [from, to] = [from, to].map(|address| [address.wrapping_add(start); WARP]);
            let targets = self.copy_piece(copy, Lanes::only(lane), &from, &to, &[16; WARP])?;
            pieces.extend(targets.iter().map(|target| (target.region, target.offsets[lane])));
        }
        Ok(pieces)
    }

    /// Copies one piece in each lane, of which it reads as many bytes as `counts` says.
    fn copy_piece(
        &mut self,
        copy: &AsyncCopy,
        lanes: Lanes,
        from: &Row,
        to: &Row,
        counts: &Row,
    ) -> Result<Vec<Target>> {
        let (size, word) = (copy.piece_bytes, copy.piece_bytes.min(8));
        let mut pieces: [Stored; WARP] = Default::default();
        let mut unread = lanes;
        while let Some(first) = unread.lowest() {
            let mut rest = unread.those(|lane| counts[lane] == counts[first]);
            let bytes = size.min(counts[first] as usize);
            unread &= !rest;
            if bytes == 0 {
                rest.for_each(|lane| {
                    (0..size / word).for_each(|_| pieces[lane].push(word, 0, None))
                });
                continue;
            }
            let request = Request { bytes, ..Request::of(copy.from.space, How::Read, 4, size / 4) };
            while let Some(target) = self.locate(from, &mut rest, &request)? {
                let part = 1 << bytes.trailing_zeros();
                for start in (0..target.bytes).step_by(part) {
                    self.note_read(&target, start, part, None)?;
                }
                for (lane, start) in target
                    .lanes
                    .flat_map(|lane| (0..size).step_by(word).map(move |start| (lane, start)))
                {
                    let read = target.bytes.saturating_sub(start).min(word);
                    let (value, doubt) = self.element(&target, lane, from[lane], start, read);
                    pieces[lane].push(word, value, doubt);
                }
            }
        }

        let request = Request::of(copy.to.space, How::Store, 4, size / 4);
        let mark = Mark::new(self.strand.frame.site(), How::Store, None);
        let time = (!matches!(copy.completion, Completion::Immediate)).then_some(Record::IN_FLIGHT);
        let (mut rest, mut targets) = (lanes, Vec::new());
        while let Some(target) = self.locate(to, &mut rest, &request)? {
            if target.bytes > 0 {
                for lane in target.lanes {
                    self.put(target.region, target.offsets[lane], lane, &pieces[lane], mark, time)?;
                }
                targets.push(target);
            }
        }
        Ok(targets)
    }

    /// Lands the copies of `lanes`: all of them, or all but the open group and so many before it.
    pub fn land_copies(&mut self, lanes: Lanes, latest: Option<u32>) {
        let view = self.blocks[self.warp.rank].order.view(self.warp.index);
        let Copies { in_flight, groups } = &mut self.warp.copies;
        in_flight.retain_mut(|(target, own_groups)| {
            let is_due = |lane: usize| {
                latest.is_none_or(|it| groups[lane].wrapping_sub(own_groups[lane]) > it)
            };
            let due = (target.lanes & lanes).those(is_due);
            let shadow = &mut self.grid.regions.all[target.region].shadow;
            due.for_each(|lane| {
                shadow.land(target.offsets[lane], target.bytes, view.warp, view.time)
            });
            target.lanes &= !due;
            !target.lanes.is_empty()
        });
    }
}
