//! Loads, and what any read gives.

use std::ops::Range;

use device_repr_ptx::Space;
use device_repr_ptx::integer::IntegerType;

use super::Result;
use super::doubt::{Cause, Doubt, Origin};
use super::locate::{Request, Target};
use super::polls::hash_of_read;
use super::regions::Kind;
use super::runner::Runner;
use crate::code::step::{Load, Source};
use crate::lanes::{Lanes, Row};
use crate::memory::contents::{UNWRITTEN, low_bytes};
use crate::race::{How, Mark, Record, Scope, Time};

impl Runner<'_, '_> {
    #[inline(never)]
    pub fn load(&mut self, load: &Load, lanes: Lanes) -> Result {
        let (addresses, size) = (self.addresses(&load.from, lanes)?, load.element.bytes());
        let scope = load.ordering.scope;
        let request = Request::of(load.from.space, How::Read, size, load.to.len());
        let request = Request { may_be_widened: scope.is_none(), ..request };
        let mut rest = lanes;
        while let Some(target) = self.locate(&addresses, &mut rest, &request)? {
            if target.bytes == request.bytes && load.to.iter().all(Option::is_some) {
                self.note_read(&target, 0..request.bytes, scope, None)?;
            } else {
                let used = (0..load.to.len()).filter(|&element| load.to[element].is_some());
                for start in
                    used.map(|element| element * size).filter(|start| start + size <= target.bytes)
                {
                    self.note_read(&target, start..start + size, scope, None)?;
                }
            }
            for (element, &to) in load.to.iter().enumerate() {
                let Some(to) = to else { continue };
                self.fetch(
                    &target,
                    &addresses,
                    element * size,
                    load.element,
                    to.index() + self.strand.frame.registers,
                );
            }
            if scope.is_some() {
                self.observe(&target, &load.ordering);
            }
        }
        if scope.is_some() {
            let results = load.to.iter().flatten().map(|&to| &self.get(Source::Slot(to)).values);
            let hash = hash_of_read(self.strand.frame.site(), lanes, results.chain([&addresses]));
            self.warp.polls.note(hash);
        }
        Ok(())
    }

    /// Sets a register to the element that lies `start` bytes into each lane's access.
    #[inline(always)]
    fn fetch(
        &mut self,
        target: &Target,
        addresses: &Row,
        start: usize,
        element: IntegerType,
        register: usize,
    ) {
        let (contents, size) = (&self.grid.regions.all[target.region].contents, element.bytes());
        let mut doubtful = target.lanes;
        if start + size <= target.bytes {
            let to = &mut self.warp.registers[register];
            contents.bytes.gather(&target.offsets, start, size, target.lanes, &mut to.values);
            if element.is_signed {
                target.lanes.each(|lane| to.values[lane] = element.extend(to.values[lane]));
            }
            to.doubtful &= !target.lanes;
            doubtful = contents.unwritten_in(&target.offsets, start, size, target.lanes);
        }
        for lane in doubtful {
            let (value, doubt) = self.element(target, lane, addresses[lane], start, size);
            let doubt = doubt.map(|doubt| Doubt { bits: element.extend(doubt.bits), ..doubt });
            self.warp.registers[register].set_lane(lane, element.extend(value), doubt);
        }
    }

    /// The `size` bytes that lie `start` bytes into the access which `lane` makes at `address`.
    pub fn element(
        &self,
        target: &Target,
        lane: usize,
        address: u64,
        start: usize,
        size: usize,
    ) -> (u64, Option<Doubt>) {
        let (region, address) = (&self.grid.regions.all[target.region], address + start as u64);
        let (inside, garbage) =
            (target.bytes.saturating_sub(start).min(size), u64::from_le_bytes([UNWRITTEN; 8]));
        let (mut value, mut doubt) = (0, None);
        if inside > 0 {
            let offset = target.offsets[lane] + start;
            value = region.contents.bytes.number(offset, inside);
            doubt = region.doubt(offset, inside, || self.origin(Cause::Unwritten, address, size));
        }
        if inside < size && target.bytes > 0 {
            let origin = self.origin(Cause::Outside, address + inside as u64, size);
            let doubt = doubt.get_or_insert(Doubt { bits: 0, origin });
            doubt.bits |= low_bytes(size) & !low_bytes(inside);
        }
        let bits = doubt.map_or(0, |doubt| doubt.bits);
        (value & !bits | garbage & bits, doubt)
    }

    pub fn origin(&self, cause: Cause, address: u64, element_bytes: usize) -> Origin {
        let (site, element_bytes) = (self.strand.frame.site(), element_bytes as u8);
        Origin { cause, address, element_bytes, site, is_computed: false }
    }

    /// A byte for `printf`, which is checked only for its address.
    pub fn peek(&mut self, lane: usize, address: u64) -> Result<u8> {
        let target =
            self.locate_one(lane, address, &Request::of(Space::Generic, How::Read, 1, 1))?;
        Ok(self.element(&target, lane, address, 0, 1).0 as u8)
    }

    /// Checks a read of a `part` of each lane's access for races. It is made now, or at `time`.
    #[inline(always)]
    pub fn note_read(
        &mut self,
        target: &Target,
        part: Range<usize>,
        scope: Option<Scope>,
        time: Option<Time>,
    ) -> Result {
        let region = &mut self.grid.regions.all[target.region];
        if region.kind == Kind::Private {
            return Ok(());
        }
        let view = self.blocks[self.warp.rank].order.view(self.warp.index);
        let mark = Mark::new(self.strand.frame.site(), How::Read, scope);
        let read =
            Record { warp: view.warp, lanes: target.lanes, time: time.unwrap_or(view.time), mark };
        match region.shadow.read(&view, read, &target.offsets, part.start, part.len()) {
            None => Ok(()),
            Some(conflict) => self.race(target.region, conflict, mark),
        }
    }
}
