//! Stores, and what any write does.

use std::ops::Range;

use device_repr_ptx::Space;

use super::Result;
use super::doubt::Doubt;
use super::locate::{Request, Target};
use super::regions::{Kind, RegionId};
use super::runner::Runner;
use crate::code::step::{Source, Store};
use crate::lanes::Lanes;
use crate::memory::contents::low_bytes;
use crate::race::{How, Mark, Record, Time};

/// What one lane stores, in one access.
#[derive(Default)]
pub struct Stored {
    bytes: [u8; 32],
    len: usize,
    /// By offset and size.
    doubts: Vec<(usize, usize, Doubt)>,
}

impl Stored {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.len = 0;
        self.doubts.clear();
    }

    /// Adds the low `len` bytes of `value`.
    #[inline(always)]
    pub fn push(&mut self, len: usize, value: u64, doubt: Option<Doubt>) {
        match self.bytes.get_mut(self.len..self.len + 8) {
            Some(room) => room.copy_from_slice(&value.to_le_bytes()),
            None => self.bytes[self.len..][..len].copy_from_slice(&value.to_le_bytes()[..len]),
        }
        if let Some(doubt) = doubt.and_then(|doubt| doubt.within(low_bytes(len))) {
            self.doubts.push((self.len, len, doubt));
        }
        self.len += len;
    }

    #[inline(always)]
    fn number(&self, offset: usize, len: usize) -> u64 {
        match self.bytes[offset..].first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes) & low_bytes(len),
            None => self.bytes[offset..][..len]
                .iter()
                .rfold(0, |number, &byte| number << 8 | u64::from(byte)),
        }
    }
}

impl Runner<'_, '_> {
    #[inline(never)]
    pub fn store(&mut self, store: &Store, lanes: Lanes) -> Result {
        let (addresses, size) = (self.addresses(&store.to, lanes)?, store.element_bytes);
        let mut request = Request::of(store.to.space, How::Store, size, store.values.len());
        // A device passes arguments in registers, and nvcc misaligns the members of a packed struct there.
        if store.to.space == Space::Parameter {
            request.align = 1;
        }
        let mark = Mark::new(self.strand.frame.site(), How::Store, store.ordering.scope);
        // With gaps, each element is an access of its own.
        let together =
            if store.values.iter().all(Option::is_some) { store.values.len() } else { 1 };
        let (mut rest, mut stored) = (lanes, Stored::default());
        while let Some(target) = self.locate(&addresses, &mut rest, &request)? {
            let rest = if target.bytes == 0 {
                Lanes::NONE
            } else {
                self.store_at_once(store, &target, mark)
            };
            for lane in rest {
                for (position, values) in store.values.chunks(together).enumerate() {
                    stored.clear();
                    for register in values.iter().flatten().map(|&value| self.get(value)) {
                        stored.push(size, register.values[lane], register.doubt(lane));
                    }
                    if stored.len > 0 {
                        self.put(
                            target.region,
                            target.offsets[lane] + position * size,
                            lane,
                            &stored,
                            mark,
                            None,
                        )?;
                    }
                }
            }
            if store.ordering.scope.is_some() {
                self.end_publication(&target);
                self.publish(&target, &store.ordering);
            }
        }
        Ok(())
    }

    /// Makes a plain store for those lanes in which nothing about it needs care. Returns the others.
    fn store_at_once(&mut self, store: &Store, target: &Target, mark: Mark) -> Lanes {
        let is_certain = |value: &Option<Source>| {
            value.is_some_and(|it| (self.get(it).doubtful & target.lanes).is_empty())
        };
        if self.grid.changes.is_some()
            || store.ordering.scope.is_some()
            || !store.values.iter().all(is_certain)
        {
            return target.lanes;
        }
        let (region, mut rest) = (&mut self.grid.regions.all[target.region], Lanes::NONE);
        if region.kind != Kind::Private {
            let view = self.blocks[self.warp.rank].order.view(self.warp.index);
            rest = region.shadow.write_ordered(
                &view,
                mark,
                target.lanes,
                &target.offsets,
                target.bytes,
            );
        }
        for (element, &value) in store.values.iter().flatten().enumerate() {
            let values = match value {
                Source::Slot(slot) => {
                    &self.warp.registers[self.strand.frame.registers + slot.index()].values
                }
                Source::Constant(constant) => &self.grid.constants[constant].values,
            };
            let size = store.element_bytes;
            region.contents.scatter(
                &target.offsets,
                element * size,
                size,
                target.lanes & !rest,
                values,
            );
        }
        rest
    }

    /// Makes one lane's store, now or at the `time` that it gives.
    pub fn put(
        &mut self,
        id: RegionId,
        offset: usize,
        lane: usize,
        stored: &Stored,
        mark: Mark,
        time: Option<Time>,
    ) -> Result {
        let is_global = self.grid.regions.all[id].is_global();
        if is_global
            && let Some((_, _, doubt)) = (stored.doubts.iter())
                .find(|(.., it)| !it.origin.is_only_copied() && !self.is_excused(it.origin))
        {
            self.use_of_unwritten(lane, doubt.origin, "is stored to global memory")?;
        }
        let region = &mut self.grid.regions.all[id];
        if region.kind != Kind::Private {
            let view = self.blocks[self.warp.rank].order.view(self.warp.index);
            let record = Record {
                warp: view.warp,
                lanes: Lanes::only(lane),
                time: time.unwrap_or(view.time),
                mark,
            };
            let keeps = |mut bytes: Range<usize>| {
                bytes.all(|at| region.contents.bytes.number(at, 1) == stored.number(at - offset, 1))
            };
            if let Some(conflict) = region.shadow.write(&view, record, offset, stored.len, keeps) {
                self.race(id, conflict, mark)?;
            }
        }
        let (region, size) = (&mut self.grid.regions.all[id], stored.len.min(8));
        let mut changes = false;
        for at in (0..stored.len).step_by(8) {
            let value = stored.number(at, size);
            changes |= region.contents.bytes.number(offset + at, size) != value;
            region.store(offset + at, size, value, None);
        }
        for &(at, len, doubt) in &stored.doubts {
            // Global memory keeps no origins, so a later use could not be excused.
            if is_global && self.is_excused(doubt.origin) {
                continue;
            }
            // A load would give garbage for the bits in doubt, and they may be right, as in `x - x`.
            if !self.may_use(doubt.origin) {
                let value = stored.number(at, len);
                self.grid.regions.all[id].store(offset + at, len, value, Some(doubt));
            }
        }
        self.grid.changes = self.grid.changes.map(|count| count + u64::from(changes));
        self.grid.signals += u64::from(changes && mark.scope().is_some());
        Ok(())
    }
}
