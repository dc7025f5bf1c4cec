//! Loads, stores and atomics.

use std::ops::Range;

use device_repr_ptx::Space;
use device_repr_ptx::integer::IntegerType;

use super::doubt::{Cause, Doubt, Origin};
use super::locate::{Request, Target};
use super::regions::{Kind, RegionId};
use super::register::Register;
use super::runner::Runner;
use super::{Result, cost};
use crate::code::step::{Atomic, Load, Ordering, Source, Store, Update};
use crate::lanes::{Lanes, Row, WARP};
use crate::memory::contents::{UNWRITTEN, low_bytes};
use crate::race::{How, Mark, Record, Scope, Time};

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

/// A step of a hash that needs no strength.
#[inline(always)]
pub fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(23) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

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
            let hash = self.hash_of_poll(lanes, results.chain([&addresses]));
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

    #[inline(never)]
    pub fn store(&mut self, store: &Store, lanes: Lanes) -> Result {
        let (addresses, size) = (self.addresses(&store.to, lanes)?, store.element_bytes);
        let request = Request::of(store.to.space, How::Store, size, store.values.len());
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
    #[inline(always)]
    pub fn put(
        &mut self,
        id: RegionId,
        offset: usize,
        lane: usize,
        stored: &Stored,
        mark: Mark,
        time: Option<Time>,
    ) -> Result {
        if self.grid.regions.all[id].is_global()
            && let Some((_, _, doubt)) =
                (stored.doubts.iter()).find(|(.., doubt)| !doubt.origin.is_only_copied())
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

    #[inline(never)]
    pub fn atomic(&mut self, atomic: &Atomic, lanes: Lanes) -> Result {
        let (addresses, size) = (self.addresses(&atomic.at, lanes)?, atomic.element.bytes());
        let how = match atomic.update {
            Update::CompareAndSwap(_) => How::CompareAndSwap,
            _ if atomic.is_seen => How::Update,
            _ => How::Reduce,
        };
        let request = Request::of(atomic.at.space, how, size, atomic.operands.len());
        let mark = Mark::new(self.strand.frame.site(), how, atomic.ordering.scope);
        self.spend(lanes, cost::LANE_BY_LANE);
        let mut olds = vec![Register::default(); atomic.operands.len()];
        let (mut rest, mut stored) = (lanes, Stored::default());
        while let Some(target) = self.locate(&addresses, &mut rest, &request)? {
            let is_global = self.grid.regions.all[target.region].is_global();
            for lane in target.lanes.filter(|_| target.bytes > 0) {
                for (element, old) in olds.iter_mut().enumerate() {
                    let (value, doubt) =
                        self.element(&target, lane, addresses[lane], element * size, size);
                    old.set_lane(lane, atomic.element.extend(value), doubt);
                }
                stored.clear();
                self.update(atomic, &olds, lane, is_global, &mut stored);
                self.put(target.region, target.offsets[lane], lane, &stored, mark, None)?;
            }
            // What a lane has stored, the lanes after it may have read.
            self.publish(&target, &atomic.ordering);
            if !atomic.results.is_empty() {
                self.observe(&target, &atomic.ordering);
            }
        }
        for (&to, old) in atomic.results.iter().zip(&olds) {
            self.slot(to).copy_from(lanes, old);
        }
        if atomic.is_seen {
            let hash =
                self.hash_of_poll(lanes, olds.iter().map(|old| &old.values).chain([&addresses]));
            self.warp.polls.note(hash);
        }
        Ok(())
    }

    /// What an atomic leaves in memory.
    fn update(
        &mut self,
        atomic: &Atomic,
        olds: &[Register],
        lane: usize,
        is_global: bool,
        stored: &mut Stored,
    ) {
        let size = atomic.element.bytes();
        let mut computed = None;
        let mut is_swapped = true;
        if let Update::CompareAndSwap(expected) = &atomic.update {
            for (old, expected) in
                olds.iter().zip(expected.iter().map(|&expected| self.get(expected)))
            {
                is_swapped &= (old.values[lane] ^ expected.values[lane]) & low_bytes(size) == 0;
                let doubt = old.doubt(lane).or(expected.doubt(lane));
                computed = computed.or(doubt.and_then(|doubt| doubt.within(low_bytes(size))));
            }
        }
        for (old, &operand) in olds.iter().zip(&atomic.operands) {
            let new = if is_swapped { self.get(operand) } else { old };
            let (mut value, mut doubt) = (new.values[lane], new.doubt(lane));
            if let Update::Calculate(calculation) = &atomic.update {
                let mut result = [0; WARP];
                let is_global = if is_global { &[1; WARP] } else { &[0; WARP] };
                calculation.run(
                    [&old.values, &new.values, is_global, is_global],
                    Lanes::only(lane),
                    &mut result,
                );
                let (values, doubts) =
                    ([old.values[lane], value, 0, 0], [old.doubt(lane), doubt, None, None]);
                (value, doubt) =
                    (result[lane], super::doubt::spread(calculation.dependence, values, doubts));
            }
            // Of a word that a loop swaps for the sake of one half, the other half is only copied.
            stored.push(
                size,
                value,
                doubt.or(computed.map(|doubt: Doubt| doubt.computed(doubt.bits))),
            );
        }
    }

    /// Unlike an update, a store passes on nothing that earlier writes have published. Narrower
    /// stores share their word's entry with others, and so leave it.
    fn end_publication(&mut self, target: &Target) {
        let published = &mut self.grid.regions.all[target.region].published;
        if target.bytes >= 4 && !published.is_empty() {
            target.lanes.for_each(|lane| _ = published.remove(&(target.offsets[lane] / 4)));
        }
    }

    /// After an atomic write: lets those who read it learn what its lanes knew at their last fence.
    fn publish(&mut self, target: &Target, ordering: &Ordering) {
        let (order, warp) = (&mut self.blocks[self.warp.rank].order, self.warp.index);
        if let Some(scope) = ordering.scope.filter(|_| ordering.releases) {
            order.release(warp, target.lanes, scope);
        }
        let region = &mut self.grid.regions.all[target.region];
        if region.kind != Kind::Private && target.bytes > 0 && order.has_fenced(warp) {
            for lane in target.lanes {
                order.publish(
                    warp,
                    lane,
                    region.published.entry(target.offsets[lane] / 4).or_default(),
                );
            }
        }
    }

    fn observe(&mut self, target: &Target, ordering: &Ordering) {
        let (order, warp) = (&mut self.blocks[self.warp.rank].order, self.warp.index);
        let published = &self.grid.regions.all[target.region].published;
        for lane in target.lanes.filter(|_| !published.is_empty()) {
            let words = target.offsets[lane] / 4..(target.offsets[lane] + target.bytes).div_ceil(4);
            words
                .filter_map(|word| published.get(&word))
                .for_each(|place| order.observe(warp, lane, place));
        }
        if let Some(scope) = ordering.scope.filter(|_| ordering.acquires) {
            order.acquire(warp, target.lanes, scope);
        }
    }

    pub fn hash_of_poll<'r>(&self, lanes: Lanes, rows: impl Iterator<Item = &'r Row>) -> u64 {
        let values = rows.flat_map(|row| lanes.map(|lane| row[lane]));
        values.fold(self.strand.frame.site().0.into(), mix)
    }
}
