//! Atomics, and what atomic writes pass on to atomic reads.

use device_repr_ptx::integer::Operation;

use super::doubt::{Doubt, spread};
use super::locate::{Request, Target};
use super::polls::hash_of_read;
use super::regions::Kind;
use super::register::Register;
use super::runner::Runner;
use super::store::Stored;
use super::{Result, cost};
use crate::arithmetic::{Calculation, Dependence};
use crate::code::step::{Atomic, Ordering, Update};
use crate::lanes::{Lanes, WARP};
use crate::memory::contents::low_bytes;
use crate::race::{How, Mark};

impl Runner<'_, '_> {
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
            let hash = hash_of_read(
                self.strand.frame.site(),
                lanes,
                olds.iter().map(|old| &old.values).chain([&addresses]),
            );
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
                (value, doubt) = (result[lane], spread(calculation.dependence, values, doubts));
            }
            // An `or` only moves bits, but into a word that nothing has written it is a missing reset.
            if let Update::Calculate(Calculation { dependence, .. }) = &atomic.update
                && let Dependence::Integer(Operation::Or, _) = dependence
                && old.doubt(lane).is_some_and(|old| !old.bits & low_bytes(size) == 0)
            {
                doubt = doubt.map(|doubt| doubt.computed(doubt.bits));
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
    pub fn end_publication(&mut self, target: &Target) {
        let published = &mut self.grid.regions.all[target.region].published;
        if target.bytes >= 4 && !published.is_empty() {
            target.lanes.for_each(|lane| _ = published.remove(&(target.offsets[lane] / 4)));
        }
    }

    /// After an atomic write: lets those who read it learn what its lanes knew at their last fence.
    pub fn publish(&mut self, target: &Target, ordering: &Ordering) {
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

    pub fn observe(&mut self, target: &Target, ordering: &Ordering) {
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
}
