//! Which cluster runs next, and which of its warps.
//!
//! One cluster runs to its end before the next begins, so a launch takes the memory of one. Only while
//! all that have begun wait for memory to change do more begin, up to what the device would hold.

use std::collections::HashSet;

use super::cluster::{Cluster, volume};
use super::polls::mix;
use super::runner::{Runner, Turn};
use super::warp::{State, Strand};
use super::{Grid, Result};
use crate::fault::{Rule, Trap};
use crate::race::WarpNumber;

/// A device promises no order of blocks, so each run of so many begins backwards. It does begin them
/// roughly in order, which the look-back of CUB's scans relies on.
const WAVE: u64 = 8;

/// The rounds of a cluster's warps without a signal, after which another cluster gets its turn.
const PATIENCE: u32 = 2;

/// The steps after which another gets its turn all the same, since a thread that waits may also signal.
const LONGEST_WAIT: u64 = 1 << 16;

pub const END_THE_WAIT: &str = "see that some thread makes that change; a block can wait only for blocks that \
                                the device holds at the same time, and never for the host or for another launch";

enum Outcome {
    Ended,
    /// A thread waits for another cluster.
    Waits,
    Busy,
}

impl Grid<'_> {
    pub fn run_clusters(&mut self) -> Result {
        if self.job.code.is_empty() {
            return Ok(());
        }
        let (count, ranks) = (volume(self.job.clusters()), volume(self.job.cluster_size()));
        if count * ranks > WarpNumber::BLOCKS {
            return Err(self.too_many_blocks(count * ranks));
        }
        let room = (u64::from(self.job.resident_blocks) / ranks).max(2 * WAVE) as usize;
        let mut unbegun = order(count);
        let (mut resident, mut ended) = (Vec::new(), Vec::new());
        let (mut all_wait, mut states) = (true, HashSet::new());
        loop {
            // Twice as many each time, so that a whole grid's barrier takes few rounds.
            let more = if all_wait { resident.len().max(1).min(room - resident.len()) } else { 0 };
            let before = resident.len();
            for number in unbegun.by_ref().take(more) {
                resident.push(self.begin(number as u32, ended.pop())?);
            }
            if resident.is_empty() {
                return Ok(());
            }
            if !all_wait || resident.len() > before {
                self.changes = None;
            } else if self.changes.replace(0) != Some(0) {
                states.clear();
            } else if !states.insert(self.fingerprint(&resident)) {
                return Err(self.spin_deadlock(&resident));
            }

            let signals = self.signals;
            all_wait = true;
            for mut cluster in std::mem::take(&mut resident) {
                let outcome = self.turn(&mut cluster)?;
                all_wait &= matches!(outcome, Outcome::Waits);
                if let Outcome::Ended = outcome {
                    self.last_step = self.steps.saturating_add(self.job.step_limit);
                    ended.push(cluster);
                } else {
                    resident.push(cluster);
                }
            }
            if signals != self.signals {
                self.changes = None;
            }
            all_wait |= resident.is_empty();
        }
    }

    fn begin(&mut self, number: u32, ended: Option<Cluster>) -> Result<Cluster> {
        let mut cluster = Cluster::new(self, number, ended);
        for warp in &mut cluster.warps {
            Runner::new(self, &mut cluster.blocks, &mut cluster.barrier, warp).begin()?;
        }
        Ok(cluster)
    }

    fn turn(&mut self, cluster: &mut Cluster) -> Result<Outcome> {
        let (mut rounds_without_signal, last_step) = (0, self.steps + LONGEST_WAIT);
        loop {
            let (signals, mut round) = (self.signals, Turn::default());
            for warp in cluster.warps.iter_mut().filter(|warp| !warp.alive.is_empty()) {
                Runner::new(self, &mut cluster.blocks, &mut cluster.barrier, warp)
                    .turn(&mut round)?;
            }
            if cluster.blocks.iter().all(|block| block.live_warps == 0) {
                return Ok(Outcome::Ended);
            }
            if !round.has_run {
                return Err(self.deadlock(cluster));
            }
            if round.was_cut_short {
                return Ok(Outcome::Busy);
            }
            rounds_without_signal = if signals == self.signals {
                rounds_without_signal + u32::from(round.has_polled)
            } else {
                0
            };
            if rounds_without_signal == PATIENCE {
                return Ok(Outcome::Waits);
            }
            if round.has_polled && signals != self.signals && self.steps > last_step {
                return Ok(Outcome::Busy);
            }
        }
    }

    /// Beside memory, all that decides what the launch does next. If it comes twice, it will come for ever.
    fn fingerprint(&mut self, resident: &[Cluster]) -> u64 {
        let warps = resident.iter().flat_map(|cluster| &cluster.warps);
        warps.fold(0, |hash, warp| {
            self.steps += warp.registers.len() as u64;
            let places =
                warp.strands.iter().flat_map(|strand| [strand.lanes.0, strand.frame.site().0]);
            let values = warp.registers.iter().flat_map(|register| &register.values);
            places.map(u64::from).chain(values.copied()).fold(hash, mix)
        })
    }

    fn too_many_blocks(&mut self, blocks: u64) -> Trap {
        let message = format!(
            "the grid has {blocks} blocks, and the simulator runs at most {}",
            WarpNumber::BLOCKS
        );
        self.stop(
            self.fault(Rule::SimulatorLimit).saying(message).advising("test with a smaller launch"),
        )
    }

    fn deadlock(&mut self, cluster: &Cluster) -> Trap {
        let mut fault = self.fault(Rule::Deadlock);
        let mut shown = Vec::new();
        for warp in &cluster.warps {
            for strand in &warp.strands {
                let what = match strand.state {
                    State::AwaitsLanes => "for the lanes in its mask",
                    State::AtBarrier => "for the rest of its warp",
                    State::AwaitsCluster => "for its cluster",
                    _ => "for other warps",
                };
                if shown.len() < 4 && !shown.contains(&(strand.frame.site(), what)) {
                    shown.push((strand.frame.site(), what));
                    let number = WarpNumber::new(cluster.blocks[warp.rank].number, warp.index);
                    fault = fault.witness(self.waiting(number, strand, what));
                }
            }
        }
        let help = "every thread that a barrier or a mask counts has to reach it, or to return";
        self.stop(
            fault.saying("the threads of a block all wait, and none can go on").advising(help),
        )
    }

    fn spin_deadlock(&mut self, resident: &[Cluster]) -> Trap {
        let mut pollers = resident.iter().flat_map(|cluster| {
            cluster.warps.iter().flat_map(|warp| {
                let number = WarpNumber::new(cluster.blocks[warp.rank].number, warp.index);
                warp.strands
                    .iter()
                    .filter(|strand| strand.can_run())
                    .map(move |strand| (number, strand))
            })
        });
        let witness =
            pollers.next().map(|(number, strand)| self.waiting(number, strand, "in a loop"));
        let fault =
            witness.into_iter().fold(self.fault(Rule::Deadlock), |fault, it| fault.witness(it));
        self.stop(
            fault
                .saying("threads wait for memory to change, and no thread can change it")
                .advising(END_THE_WAIT),
        )
    }

    fn waiting(&self, warp: WarpNumber, strand: &Strand, what: &str) -> String {
        let thread = self.job.thread(warp, strand.lanes.lowest().unwrap_or(0));
        format!("{thread} waits {what}, {}", self.job.place(&self.sites, strand.frame.site()))
    }
}

/// The order in which `count` clusters begin. A kernel that forgets to wait for the others mostly gives
/// the last word to its first block or its last, so neither of those comes last.
fn order(count: u64) -> impl Iterator<Item = u64> {
    let waves = (count / WAVE).max(1);
    let end = move |wave: u64| if wave + 1 == waves { count } else { (wave + 1) * WAVE };
    let backwards = (0..waves).flat_map(move |wave| (wave * WAVE..end(wave)).rev());
    backwards.map(move |number| if count > 2 && number < 2 { 1 - number } else { number })
}
