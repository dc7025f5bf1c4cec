//! `mbarrier` objects. Their state is opaque, so it is kept beside their memory and not in it.

use device_repr_ptx::Space;

use super::copies::Piece;
use super::locate::{Request, Target};
use super::polls::hash_of_read;
use super::regions::Kind;
use super::runner::Runner;
use super::store::Stored;
use super::{Result, cost};
use crate::code::step::{Groups, MBarrier, MBarrierOperation, Source};
use crate::fault::Rule;
use crate::lanes::Lanes;
use crate::race::{How, Knowledge, Mark, Scope, Time, WarpNumber};

#[derive(Default)]
pub struct MBarrierState {
    phase: u32,
    /// The arrivals that each phase takes.
    expected: i64,
    /// The arrivals and the bytes that this phase still takes.
    pending: i64,
    pending_bytes: i64,
    /// What the arrivals so far knew, and the same when the last phase ended.
    gathered: Knowledge,
    released: Knowledge,
    /// The bulk copies that it counts. They land when a thread sees their phase end.
    copies: Vec<CountedCopy>,
}

struct CountedCopy {
    phase: u32,
    by: WarpNumber,
    time: Time,
    pieces: Vec<Piece>,
}

impl MBarrierState {
    fn end_phase_if_complete(&mut self) {
        if self.pending <= 0 && self.pending_bytes == 0 {
            (self.phase, self.pending) = (self.phase.wrapping_add(1), self.expected);
            self.released = self.gathered.clone();
        }
    }

    /// What an arrival returns. `mbarrier.pending_count` reads the upper half.
    fn token(&self) -> u64 {
        (self.pending as u64) << 32 | u64::from(self.phase)
    }
}

impl Runner<'_, '_> {
    pub fn mbarrier(&mut self, barrier: &MBarrier, lanes: Lanes) -> Result {
        let addresses = self.addresses(&barrier.at, lanes)?;
        self.spend(lanes, cost::LANE_BY_LANE);
        let mut rest = lanes;
        while let Some(first) = rest.lowest() {
            let mut same = rest.those(|lane| addresses[lane] == addresses[first]);
            rest &= !same;
            let request = Request::of(barrier.at.space, How::Update, 8, 1);
            while let Some(target) = self.locate(&addresses, &mut same, &request)? {
                self.use_mbarrier(barrier, &target, target.offsets[first])?;
            }
        }
        if let MBarrierOperation::Test { .. } = barrier.operation {
            let results = &self.get(Source::Slot(barrier.result));
            if results.holds_in(lanes) != lanes {
                let hash = hash_of_read(self.strand.frame.site(), lanes, [&addresses].into_iter());
                self.warp.polls.note(hash);
            }
        }
        Ok(())
    }

    /// All the lanes of `target` use the same one.
    fn use_mbarrier(&mut self, barrier: &MBarrier, target: &Target, offset: usize) -> Result {
        use MBarrierOperation::*;

        let (lanes, warp) = (target.lanes, self.warp.index);
        if let Initialise { count } = barrier.operation {
            return self.initialise_mbarrier(target, offset, count);
        }
        self.check_mbarrier(target, offset)?;
        if let ArriveAfterCopies { .. } = barrier.operation {
            self.land_copies(lanes, Groups::Plain, None, false);
        }
        if let Test { parity } = barrier.operation {
            return self.test_mbarrier(barrier, target, offset, parity);
        }
        let told = self.order().tell(warp, lanes);
        self.state(target, offset).gathered.join(&told);
        for lane in lanes {
            let number = |source: Source| i64::from(self.get(source).values[lane] as u32);
            let (bytes, count, leaves) = match barrier.operation {
                Arrive { bytes, count, leaves } => (number(bytes), number(count), leaves),
                CompleteBytes(bytes) => (-number(bytes), 0, false),
                ArriveAfterCopies { counts } => (0, counts.into(), false),
                _ => {
                    self.grid.regions.all[target.region].mbarriers.remove(&offset);
                    break;
                }
            };
            let state = self.state(target, offset);
            let token = state.token();
            state.expected -= if leaves { count } else { 0 };
            (state.pending, state.pending_bytes) =
                (state.pending - count, state.pending_bytes + bytes);
            state.end_phase_if_complete();
            self.slot(barrier.result).set_lane(lane, token, None);
        }
        self.grid.signals += 1;
        Ok(())
    }

    fn initialise_mbarrier(&mut self, target: &Target, offset: usize, count: Source) -> Result {
        if self.grid.regions.all[target.region].kind != Kind::Shared || target.bytes == 0 {
            let fault = self.fault(Rule::UnknownAddress, target.lanes);
            return Err(self
                .grid
                .stop(fault.saying("the kernel makes an `mbarrier` outside shared memory")));
        }
        let mark = Mark::new(self.strand.frame.site(), How::Store, None);
        for lane in target.lanes {
            let (count, mut stored) = (self.get(count).values[lane] as u32, Stored::default());
            stored.push(8, count.into(), None);
            self.put(target.region, offset, lane, &stored, mark, None)?;
            let (expected, pending) = (count.into(), count.into());
            *self.state(target, offset) = MBarrierState { expected, pending, ..Default::default() };
        }
        Ok(())
    }

    /// Every use has to come after the `mbarrier.init`.
    fn check_mbarrier(&mut self, target: &Target, offset: usize) -> Result {
        if self.grid.regions.all[target.region].mbarriers.contains_key(&offset) {
            return self.note_read(target, 0..8, Some(Scope::Device), None);
        }
        let fault = self
            .fault(Rule::UninitialisedRead, target.lanes)
            .saying("the kernel uses an `mbarrier` that no thread has initialised")
            .advising("put a barrier between `mbarrier.init` and its first use by another thread");
        Err(self.grid.stop(fault))
    }

    fn test_mbarrier(
        &mut self,
        barrier: &MBarrier,
        target: &Target,
        offset: usize,
        parity: Source,
    ) -> Result {
        self.require(parity, target.lanes, 1, "which phase is awaited")?;
        let odd = self.get(parity).holds_in(target.lanes);
        let state = self.state(target, offset);
        let over = if state.phase.is_multiple_of(2) { odd } else { target.lanes & !odd };
        if !over.is_empty() {
            let (phase, released) = (state.phase, state.released.clone());
            let landed: Vec<_> = state.copies.extract_if(.., |copy| copy.phase != phase).collect();
            for copy in landed {
                copy.pieces
                    .iter()
                    .for_each(|piece| piece.land(&mut self.grid.regions, copy.by, copy.time));
            }
            let (warp, learners) = (self.warp.index, self.with_departed(over));
            self.order().learn(warp, learners, &released);
        }
        self.slot(barrier.result).fill(target.lanes, 0);
        self.slot(barrier.result).fill(over, 1);
        Ok(())
    }

    /// Counts the `bytes` of a bulk copy that `lane` has just made.
    pub fn count_copy(
        &mut self,
        barrier: u64,
        lane: usize,
        bytes: u64,
        pieces: Vec<Piece>,
    ) -> Result {
        let target =
            self.locate_one(lane, barrier, &Request::of(Space::Cluster, How::Update, 8, 1))?;
        self.check_mbarrier(&target, target.offsets[lane])?;
        let (by, warp) = (self.number(), self.warp.index);
        let (time, told) = (self.order().view(warp).time, self.order().tell(warp, target.lanes));
        let state = self.state(&target, target.offsets[lane]);
        state.gathered.join(&told);
        state.copies.push(CountedCopy { phase: state.phase, by, time, pieces });
        state.pending_bytes -= bytes as i64;
        state.end_phase_if_complete();
        self.grid.signals += 1;
        Ok(())
    }

    fn state(&mut self, target: &Target, offset: usize) -> &mut MBarrierState {
        self.grid.regions.all[target.region].mbarriers.entry(offset).or_default()
    }
}
