//! The barriers of a block and of a cluster, at which a thread that has left no longer counts.

use super::Result;
use super::cluster::Block;
use super::doubt::Doubt;
use super::runner::Runner;
use super::warp::{State, Strand};
use crate::code::step::{Action, Vote};
use crate::fault::Rule;
use crate::lanes::{Lanes, WARP};
use crate::race::Knowledge;

/// One of a block's named barriers, since it was last released.
#[derive(Default)]
pub struct BlockBarrier {
    /// The warps that it takes, where an instruction says so.
    expected: Option<u32>,
    arrived: u32,
    /// A bit for each warp that has arrived and waits.
    waiting: u32,
    tally: Tally,
    /// Of the warps that have arrived and gone on.
    gathered: Knowledge,
}

/// The predicates of a `bar.red`.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    threads: u32,
    holding: u32,
    doubt: Option<Doubt>,
}

pub struct ClusterBarrier {
    /// How often it has been released.
    phase: u32,
    live_threads: usize,
    missing_threads: usize,
    gathered: Knowledge,
    released: Knowledge,
}

impl ClusterBarrier {
    pub fn new(threads: usize) -> Self {
        let (gathered, released) = Default::default();
        Self { phase: 0, live_threads: threads, missing_threads: threads, gathered, released }
    }

    fn count(&mut self, arrivals: usize) {
        self.missing_threads -= arrivals;
        if self.missing_threads == 0 {
            (self.phase, self.missing_threads) = (self.phase + 1, self.live_threads);
            self.released = self.gathered.clone();
        }
    }
}

impl Block {
    fn release_if_complete(&mut self, number: usize) {
        let barrier = &mut self.barriers[number];
        let is_whole = barrier.waiting != 0 && barrier.waiting.count_ones() == self.live_warps;
        if !is_whole && barrier.expected.is_none_or(|expected| barrier.arrived < expected) {
            return;
        }
        let BlockBarrier { arrived, waiting, tally, mut gathered, .. } = std::mem::take(barrier);
        // The set is of warps, not of lanes.
        let warps = Lanes(waiting);
        // A warp that arrived and then left is not ordered by what it did in between.
        if is_whole && arrived == waiting.count_ones() {
            self.order.join_block();
        } else {
            warps.for_each(|warp| gathered.join(&self.order.tell(warp, Lanes::ALL)));
            warps.for_each(|warp| self.order.learn(warp, Lanes::ALL, &gathered));
        }
        warps.for_each(|warp| self.released[warp] = Some(tally));
    }
}

impl<'a> Runner<'_, 'a> {
    pub fn exit(&mut self) {
        let lanes = std::mem::take(&mut self.strand.lanes);
        self.warp.alive &= !lanes;
        self.grid.signals += 1;
        if self.blocks.len() > 1 {
            let (warp, barrier) = (self.warp.index, &mut *self.cluster_barrier);
            barrier.gathered.join(&self.blocks[self.warp.rank].order.tell(warp, lanes));
        }
        let missing =
            lanes.those(|lane| self.warp.cluster_arrivals[lane] <= self.cluster_barrier.phase);
        self.cluster_barrier.live_threads -= lanes.0.count_ones() as usize;
        self.cluster_barrier.count(missing.0.count_ones() as usize);
        if self.warp.alive.is_empty() {
            let block = self.block();
            block.live_warps -= 1;
            (0..block.barriers.len()).for_each(|number| block.release_if_complete(number));
        }
    }

    pub fn arrive_in_cluster(&mut self, lanes: Lanes) {
        let (warp, phase) = (self.warp.index, self.cluster_barrier.phase);
        let (new, tellers) = (
            lanes.those(|lane| self.warp.cluster_arrivals[lane] <= phase),
            self.with_departed(lanes),
        );
        new.for_each(|lane| self.warp.cluster_arrivals[lane] = phase + 1);
        let told = self.order().tell(warp, tellers);
        self.cluster_barrier.gathered.join(&told);
        self.cluster_barrier.count(new.0.count_ones() as usize);
        self.grid.signals += 1;
    }

    /// Moves the warp's strands on from barriers, as far as it can. Returns whether it did anything.
    pub fn end_barriers(&mut self) -> Result<bool> {
        let arrives = self.warp.strands.iter().all(|strand| strand.state == State::AtBarrier);
        if arrives {
            self.arrive()?;
        }
        let (index, mut has_moved) = (self.warp.index, arrives);
        let tally = self.block().released[index].take();
        for position in 0..self.warp.strands.len() {
            let Strand { lanes, frame, state, .. } = self.warp.strands[position];
            let is_released =
                |lane: usize| self.warp.cluster_arrivals[lane] <= self.cluster_barrier.phase;
            if let (State::AwaitsBlock, Some(tally), Action::Barrier(barrier)) =
                (state, tally, self.action_of(&frame))
            {
                if let Some((vote, _, to)) = barrier.reduction {
                    let (value, to) = (
                        tally.result(vote),
                        &mut self.warp.registers[frame.registers + to.index()],
                    );
                    lanes.for_each(|lane| to.set_lane(lane, value, tally.doubt));
                }
            } else if state == State::AwaitsCluster && lanes.those(is_released) == lanes {
                let learners = self.with_departed(lanes);
                self.blocks[self.warp.rank].order.learn(
                    index,
                    learners,
                    &self.cluster_barrier.released,
                );
            } else {
                continue;
            }
            let strand = &mut self.warp.strands[position];
            (strand.state, strand.frame.at, has_moved) = (State::Ready, frame.at + 1, true);
        }
        Ok(has_moved)
    }

    /// All of the warp's lanes are at barriers. The ISA wants an aligned one to be one instruction for the
    /// whole block, but devices count by warps, and kernels rely on that.
    fn arrive(&mut self) -> Result {
        let (mut tally, mut first) = (Tally::default(), None);
        for position in 0..self.warp.strands.len() {
            let Strand { lanes, frame, .. } = self.warp.strands[position];
            let Action::Barrier(barrier) = self.action_of(&frame) else { continue };
            (self.strand.lanes, self.strand.frame) = (lanes, frame);
            self.require(barrier.number, lanes, 15, "which barrier is awaited")?;
            let lane = lanes.lowest().unwrap_or(0);
            let number = self.get(barrier.number).values[lane] as usize % 16;
            let threads = barrier.threads.map(|threads| self.get(threads).values[lane] as u32);
            let (first_barrier, first_number, _) = *first.get_or_insert((barrier, number, threads));
            let must_be_one = barrier.is_aligned || first_barrier.is_aligned;
            if number != first_number || must_be_one && !std::ptr::eq(barrier, first_barrier) {
                self.divergence(position)?;
            }
            tally.threads += lanes.0.count_ones();
            if let Some((_, predicate, _)) = barrier.reduction {
                tally.holding += self.get(predicate).holds_in(lanes).0.count_ones();
                let doubt = self
                    .get(predicate)
                    .first_doubt(lanes, 1)
                    .map(|(_, doubt)| doubt.computed(u64::MAX));
                tally.doubt = tally.doubt.or(doubt);
            }
            self.warp.strands[position].state = State::AwaitsBlock;
        }
        let Some((barrier, number, threads)) = first else { return Ok(()) };

        let (warp, block) = (self.warp.index, self.block());
        let state = &mut block.barriers[number];
        state.expected = threads.map(|threads| threads.div_ceil(WARP as u32)).or(state.expected);
        state.arrived += 1;
        state.tally.threads += tally.threads;
        state.tally.holding += tally.holding;
        state.tally.doubt = state.tally.doubt.or(tally.doubt);
        if barrier.waits {
            state.waiting |= 1 << warp;
        } else {
            state.gathered.join(&block.order.tell(warp, Lanes::ALL));
            block.released[warp] = Some(tally);
        }
        block.release_if_complete(number);
        Ok(())
    }

    fn divergence(&mut self, position: usize) -> Result {
        if self.grid.allows(Rule::BarrierDivergence) {
            return Ok(());
        }
        let mut fault = self.grid.fault(Rule::BarrierDivergence);
        for strand in [0, position].map(|position| &self.warp.strands[position]) {
            let lane = strand.lanes.lowest().unwrap_or(0);
            fault = fault.witness(self.grid.job.witness(
                &self.grid.sites,
                self.number(),
                lane,
                strand.frame.site(),
            ));
        }
        let fault = fault.saying("two threads of one warp wait at different barriers").advising(
            "move the barrier out of the branch, so that every thread reaches the same one",
        );
        Err(self.grid.stop(fault))
    }
}

impl Tally {
    fn result(&self, vote: Vote) -> u64 {
        match vote {
            Vote::All => (self.holding == self.threads).into(),
            Vote::Any => (self.holding > 0).into(),
            _ => self.holding.into(),
        }
    }
}
