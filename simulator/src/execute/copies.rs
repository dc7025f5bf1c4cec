//! Asynchronous copies.
//!
//! The bytes move at once, but until a thread has waited for a copy, its read and its store come before
//! no other access. So a use that is too early is a race, whether or not it saw the right values.

use super::locate::{Request, Target};
use super::regions::{Kind, RegionId, Regions};
use super::runner::Runner;
use super::store::Stored;
use super::{Result, cost};
use crate::address;
use crate::code::step::{AsyncCopy, Completion, Groups};
use crate::lanes::{Lanes, Row, WARP};
use crate::race::{How, Mark, Record, Time, WarpNumber};

/// A warp's copies of one kind that have not landed.
#[derive(Default)]
pub struct Copies {
    /// Each with its group.
    in_flight: Vec<(Piece, u32)>,
    /// By lane: the number of the group that is still open.
    groups: [u32; WARP],
}

/// One access of one lane's copy.
pub struct Piece {
    lane: usize,
    how: How,
    region: RegionId,
    offset: usize,
    bytes: usize,
}

impl Copies {
    pub fn commit(&mut self, lanes: Lanes) {
        lanes.each(|lane| self.groups[lane] = self.groups[lane].wrapping_add(1));
    }
}

impl Piece {
    fn of(target: &Target, how: How, start: usize, bytes: usize) -> impl Iterator<Item = Self> {
        let (region, offsets) = (target.region, &target.offsets);
        target.lanes.map(move |lane| Self {
            lane,
            how,
            region,
            offset: offsets[lane] + start,
            bytes,
        })
    }

    pub fn land(&self, regions: &mut Regions, by: WarpNumber, time: Time) {
        let region = &mut regions.all[self.region];
        if region.kind != Kind::Private {
            region.shadow.land(self.offset, self.bytes, self.how, by, time);
        }
    }
}

impl Runner<'_, '_> {
    pub fn copy(&mut self, copy: &AsyncCopy, lanes: Lanes) -> Result {
        self.require(copy.read_bytes, lanes, u32::MAX.into(), "the size of a copy")?;
        let counts = self.get(copy.read_bytes).values.map(|count| count & 0xffff_ffff);
        // A lane that reads nothing may give any address.
        let from = self.addresses(&copy.from, lanes.those(|lane| counts[lane] > 0))?;
        let to = self.addresses(&copy.to, lanes)?;
        let mut pieces = Vec::new();
        let groups = match copy.completion {
            Completion::Group(Groups::Plain) => {
                self.copy_piece(copy, lanes, [&from, &to], &counts, &mut pieces)?;
                Groups::Plain
            }
            Completion::Group(Groups::Bulk) => {
                for lane in lanes {
                    pieces.extend(self.copy_in_bulk(
                        copy,
                        lane,
                        [from[lane], to[lane]],
                        counts[lane],
                    )?);
                }
                Groups::Bulk
            }
            Completion::Counted(barrier, ranks) => {
                let barriers = self.addresses(&barrier, lanes)?;
                for lane in lanes {
                    let own = [to[lane], barriers[lane]];
                    let places = match ranks {
                        None => vec![own],
                        Some(ranks) => Lanes(self.get(ranks).values[lane] as u32 & 0xffff)
                            .map(|rank| own.map(|it| address::in_block(it, rank as u64)))
                            .collect(),
                    };
                    for [to, barrier] in places {
                        let pieces =
                            self.copy_in_bulk(copy, lane, [from[lane], to], counts[lane])?;
                        self.count_copy(barrier, lane, counts[lane], pieces)?;
                    }
                }
                return Ok(());
            }
        };
        let Copies { in_flight, groups } = &mut self.warp.copies[groups as usize];
        for piece in pieces {
            let group = groups[piece.lane];
            in_flight.push((piece, group));
        }
        Ok(())
    }

    fn copy_in_bulk(
        &mut self,
        copy: &AsyncCopy,
        lane: usize,
        ends: [u64; 2],
        bytes: u64,
    ) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        for start in (0..bytes).step_by(16) {
            let [from, to] = ends.map(|address| [address.wrapping_add(start); WARP]);
            self.copy_piece(copy, Lanes::only(lane), [&from, &to], &[16; WARP], &mut pieces)?;
        }
        Ok(pieces)
    }

    /// Copies one piece in each lane, of which it reads as many bytes as `counts` says.
    fn copy_piece(
        &mut self,
        copy: &AsyncCopy,
        lanes: Lanes,
        [from, to]: [&Row; 2],
        counts: &Row,
        pieces: &mut Vec<Piece>,
    ) -> Result {
        let (size, word) = (copy.piece_bytes, copy.piece_bytes.min(8));
        self.spend(lanes, cost::COPY);
        let mut copied: [Stored; WARP] = Default::default();
        let mut unread = lanes;
        while let Some(first) = unread.lowest() {
            let mut rest = unread.those(|lane| counts[lane] == counts[first]);
            let bytes = size.min(counts[first] as usize);
            unread &= !rest;
            if bytes == 0 {
                rest.for_each(|lane| {
                    (0..size / word).for_each(|_| copied[lane].push(word, 0, None))
                });
                continue;
            }
            let request = Request { bytes, ..Request::of(copy.from.space, How::Read, 4, size / 4) };
            while let Some(target) = self.locate(from, &mut rest, &request)? {
                let part = 1 << bytes.trailing_zeros();
                for start in (0..target.bytes).step_by(part) {
                    self.note_read(&target, start..start + part, None, Some(Record::IN_FLIGHT))?;
                    pieces.extend(Piece::of(&target, How::Read, start, part));
                }
                for lane in target.lanes {
                    for start in (0..size).step_by(word) {
                        let read = target.bytes.saturating_sub(start).min(word);
                        let (value, doubt) = self.element(&target, lane, from[lane], start, read);
                        copied[lane].push(word, value, doubt);
                    }
                }
            }
        }

        let request = Request::of(copy.to.space, How::Store, 4, size / 4);
        let (mark, mut rest) = (Mark::new(self.strand.frame.site(), How::Store, None), lanes);
        while let Some(target) = self.locate(to, &mut rest, &request)? {
            if target.bytes > 0 {
                for lane in target.lanes {
                    self.put(
                        target.region,
                        target.offsets[lane],
                        lane,
                        &copied[lane],
                        mark,
                        Some(Record::IN_FLIGHT),
                    )?;
                }
                pieces.extend(Piece::of(&target, How::Store, 0, size));
            }
        }
        Ok(())
    }

    /// Lands the copies of `lanes`: all of them, or all but the open group and so many before it.
    pub fn land_copies(
        &mut self,
        lanes: Lanes,
        kind: Groups,
        latest: Option<u32>,
        only_reads: bool,
    ) {
        let view = self.blocks[self.warp.rank].order.view(self.warp.index);
        let Copies { in_flight, groups } = &mut self.warp.copies[kind as usize];
        in_flight.retain(|(piece, group)| {
            let is_due = lanes.has(piece.lane)
                && latest.is_none_or(|it| groups[piece.lane].wrapping_sub(*group) > it);
            let lands = is_due && (piece.how == How::Read || !only_reads);
            if lands {
                piece.land(&mut self.grid.regions, view.warp, view.time);
            }
            !lands
        });
    }
}
