//! One warp's turn: its strands, one after another, each step by step.

use super::barrier::ClusterBarrier;
use super::cluster::Block;
use super::doubt::spread;
use super::register::Register;
use super::sites::KERNEL;
use super::warp::{Frame, State, Strand, Warp};
use super::{Grid, Result, cost};
use crate::arithmetic::Calculation;
use crate::code::step::{Action, Slot, Source, Step};
use crate::fault::Rule;
use crate::lanes::{Lanes, Row, WARP};
use crate::race::{Order, Site, WarpNumber};

/// The steps after which a strand lets others run, in case it waits for them in a way that we cannot see.
const LONGEST_RUN: u64 = 1 << 20;

pub struct Runner<'r, 'a> {
    pub grid: &'r mut Grid<'a>,
    /// Of its cluster, by rank.
    pub blocks: &'r mut [Block],
    pub cluster_barrier: &'r mut ClusterBarrier,
    pub warp: &'r mut Warp,
    /// The one that is running.
    pub strand: Strand,
    scratch: Row,
}

/// What some warps did in their turns.
#[derive(Default)]
pub struct Turn {
    pub has_run: bool,
    /// One stopped because it waits for memory to change.
    pub has_polled: bool,
    /// One stopped because it had run for long.
    pub was_cut_short: bool,
}

impl<'r, 'a> Runner<'r, 'a> {
    pub fn new(
        grid: &'r mut Grid<'a>,
        blocks: &'r mut [Block],
        cluster_barrier: &'r mut ClusterBarrier,
        warp: &'r mut Warp,
    ) -> Self {
        let frame = Frame {
            function: KERNEL,
            at: 0,
            first_site: Site(0),
            registers: 0,
            stack_start: 0,
            stack_bytes: 0,
        };
        let strand = Strand { lanes: warp.alive, frame, callers: Vec::new(), state: State::Ready };
        Self { grid, blocks, cluster_barrier, warp, strand, scratch: [0; WARP] }
    }

    /// Puts the warp at the kernel's first step.
    pub fn begin(mut self) -> Result {
        self.enter_frame()?;
        self.park(self.strand.lanes, State::Ready);
        Ok(())
    }

    /// Runs until each strand has left, waits or has yielded.
    pub fn turn(mut self, turn: &mut Turn) -> Result {
        for strand in self.warp.strands.iter_mut().filter(|strand| strand.can_run()) {
            strand.state = State::Ready;
        }
        loop {
            if self.warp.strands.iter().any(|strand| !strand.can_run()) {
                turn.has_run |= self.end_collectives()? | self.end_barriers()?;
            }
            let Some(strand) = self.warp.next_strand() else { return Ok(()) };
            (self.strand, turn.has_run) = (strand, true);
            self.run_strand(turn)?;
            if !self.strand.lanes.is_empty() {
                let callers = std::mem::take(&mut self.strand.callers);
                self.warp.strands.push(Strand { callers, ..self.strand });
            }
        }
    }

    /// Runs until the strand has no lanes, yields, or has to let another go first.
    fn run_strand(&mut self, turn: &mut Turn) -> Result {
        let (mut steps, mut meeting) = (self.steps(), self.warp.next_meeting(&self.strand));
        let last_step = self.grid.steps + LONGEST_RUN;
        while self.strand.frame.at < meeting {
            let step = &steps[self.strand.frame.at];
            self.grid.steps += 1;
            let lanes = self.guarded(step)?;
            if lanes.is_empty() || self.on_values(step, lanes)? {
                self.strand.frame.at += 1;
                continue;
            }
            let (from, others) = (self.strand.frame, self.warp.strands.len());
            self.on_control(step, lanes)?;
            if self.strand.lanes.is_empty() {
                break;
            }
            let is_same_frame = self.strand.frame.registers == from.registers;
            if !is_same_frame || self.strand.frame.at <= from.at {
                if self.grid.steps > self.grid.last_step {
                    return Err(self.endless());
                }
                let has_polled = is_same_frame && self.warp.polls.take_waiting();
                if has_polled || self.grid.steps > last_step {
                    turn.has_polled |= has_polled;
                    turn.was_cut_short |= !has_polled;
                    self.strand.state = State::Yielded;
                    break;
                }
            }
            if self.warp.strands.len() != others || !is_same_frame && others > 0 {
                break;
            }
            (steps, meeting) = (self.steps(), meeting.min(self.warp.next_meeting(&self.strand)));
        }
        Ok(())
    }

    #[inline(always)]
    fn guarded(&mut self, step: &Step) -> Result<Lanes> {
        let lanes = self.strand.lanes;
        let Some((predicate, when)) = step.guard else { return Ok(lanes) };
        self.require_for_branch(predicate, lanes, 1)?;
        let holds = self.get(predicate).holds_in(lanes);
        Ok(if when { holds } else { lanes & !holds })
    }

    /// Runs a step after which all lanes go on to the next. Returns false for any other.
    #[inline(always)]
    fn on_values(&mut self, step: &'a Step, lanes: Lanes) -> Result<bool> {
        match &step.action {
            Action::Calculate { to, inputs, calculation } => {
                self.calculate(*to, inputs, calculation, lanes)
            }
            Action::Special { to, which } => self.special(*to, *which, lanes),
            Action::Load(load) => self.load(load, lanes)?,
            Action::Store(store) => self.store(store, lanes)?,
            Action::Atomic(atomic) => self.atomic(atomic, lanes)?,
            Action::Fence(scope) => {
                self.spend(lanes, cost::FENCE);
                let warp = self.warp.index;
                self.order().acquire(warp, lanes, *scope);
                self.order().release(warp, lanes, *scope);
            }
            Action::Copy(copy) => self.copy(copy, lanes)?,
            Action::CommitCopies(groups) => self.warp.copies[*groups as usize].commit(lanes),
            Action::AwaitCopies { groups, latest, only_reads } => {
                self.land_copies(lanes, *groups, Some(*latest), *only_reads);
            }
            Action::MBarrier(barrier) => self.mbarrier(barrier, lanes)?,
            Action::ArriveInCluster => self.arrive_in_cluster(lanes),
            Action::Reserve { to, bytes, align } => self.reserve(*to, *bytes, *align, lanes)?,
            Action::Release(end) => self.release(*end, lanes),
            Action::Collective(collective) => return self.meet_at_once(collective, lanes),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn on_control(&mut self, step: &'a Step, lanes: Lanes) -> Result {
        if lanes != self.strand.lanes {
            let mut skipping = self.strand.split(self.strand.lanes & !lanes);
            skipping.frame.at += 1;
            self.warp.strands.push(skipping);
        }
        match &step.action {
            Action::Jump(target) => self.strand.frame.at = *target,
            Action::JumpBy { index, targets } => self.jump_by(*index, targets)?,
            Action::Call(call) => self.call(call)?,
            Action::Return if !self.strand.callers.is_empty() => self.leave_frame(),
            Action::Return | Action::Exit => self.exit(),
            Action::Collective(collective) => {
                self.require(collective.members, lanes, u32::MAX.into(), "a mask of lanes")?;
                self.park(lanes, State::AwaitsLanes);
            }
            Action::Barrier(_) => self.park(lanes, State::AtBarrier),
            Action::AwaitCluster => self.park(lanes, State::AwaitsCluster),
            Action::NotSimulated(instruction) => return Err(self.not_simulated(instruction)),
            _ => {
                let fault = self.fault(Rule::Trap, lanes).saying("the kernel runs `trap`");
                return Err(self.grid.stop(fault));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn calculate(
        &mut self,
        to: Slot,
        inputs: &[Source; 4],
        calculation: &Calculation,
        lanes: Lanes,
    ) {
        let registers = &mut self.warp.registers[self.strand.frame.registers..];
        let get = |source: Source| match source {
            Source::Slot(slot) => &registers[slot],
            Source::Constant(constant) => &self.grid.constants[constant],
        };
        let [a, b, c, d] = [get(inputs[0]), get(inputs[1]), get(inputs[2]), get(inputs[3])];
        calculation.run([&a.values, &b.values, &c.values, &d.values], lanes, &mut self.scratch);
        let doubtful = lanes & (a.doubtful | b.doubtful | c.doubtful | d.doubtful);
        if !doubtful.is_empty() {
            self.spread_doubts(to, inputs, calculation, doubtful);
        }
        self.warp.registers[self.strand.frame.registers + to.index()]
            .set(lanes & !doubtful, &self.scratch);
    }

    #[cold]
    fn spread_doubts(
        &mut self,
        to: Slot,
        inputs: &[Source; 4],
        calculation: &Calculation,
        lanes: Lanes,
    ) {
        self.spend(lanes, cost::LANE_BY_LANE);
        let frame = self.strand.frame;
        let lacks_start = self.steps()[frame.at].lacks_start;
        for lane in lanes {
            let values = inputs.map(|input| self.get(input).values[lane]);
            let doubts =
                inputs.map(|input| Some(self.get(input).doubt(lane)?.read_at(frame.site())));
            let doubt = spread(calculation.dependence, values, doubts).map(|doubt| {
                if lacks_start && doubt.origin.is_computed { doubt.accumulated() } else { doubt }
            });
            let value = self.scratch[lane];
            self.slot(to).set_lane(lane, value, doubt);
        }
    }

    fn jump_by(&mut self, index: Source, targets: &[usize]) -> Result {
        self.require_for_branch(index, self.strand.lanes, u32::MAX.into())?;
        let chosen = self.keep_lanes_that_agree(index, u32::MAX.into());
        let Some(&target) = targets.get(chosen as usize) else {
            let message = format!("the kernel branches to case {chosen} of {}", targets.len());
            return Err(self.grid.stop(self.fault(Rule::Trap, self.strand.lanes).saying(message)));
        };
        self.strand.frame.at = target;
        Ok(())
    }

    /// Returns some `bits` of the first lane's value. Lanes with other bits take this step later.
    pub fn keep_lanes_that_agree(&mut self, source: Source, bits: u64) -> u64 {
        let (values, lanes) = (&self.get(source).values, self.strand.lanes);
        let first = values[lanes.lowest().unwrap_or(0)] & bits;
        let others = lanes.those(|lane| values[lane] & bits != first);
        if !others.is_empty() {
            self.park(others, State::Ready);
        }
        first
    }

    /// Takes `lanes` out of the running strand, and leaves them at this step.
    pub fn park(&mut self, lanes: Lanes, state: State) {
        let parked = self.strand.split(lanes);
        self.warp.strands.push(Strand { state, ..parked });
    }

    /// Fails if any of `bits` was never written, since they decide `what`.
    #[inline(always)]
    pub fn require(&mut self, source: Source, lanes: Lanes, bits: u64, what: &str) -> Result {
        match self.get(source).first_doubt(lanes, bits) {
            None => Ok(()),
            Some((lane, doubt)) => {
                self.use_of_unwritten(lane, doubt.origin, &format!("decides {what}"))
            }
        }
    }

    #[inline(always)]
    fn require_for_branch(&mut self, source: Source, lanes: Lanes, bits: u64) -> Result {
        let register = self.get(source);
        let doubtful = lanes & register.doubtful;
        if doubtful.is_empty() {
            return Ok(());
        }
        let counts = |lane| register.doubt(lane).is_some_and(|it| !self.is_excused(it.origin));
        self.require(source, doubtful.those(counts), bits, "a branch")
    }

    #[inline(always)]
    pub fn get(&self, source: Source) -> &Register {
        self.get_in(&self.strand.frame, source)
    }

    #[inline(always)]
    pub fn get_in(&self, frame: &Frame, source: Source) -> &Register {
        match source {
            Source::Slot(slot) => &self.warp.registers[frame.registers + slot.index()],
            Source::Constant(constant) => &self.grid.constants[constant],
        }
    }

    #[inline(always)]
    pub fn slot(&mut self, slot: Slot) -> &mut Register {
        &mut self.warp.registers[self.strand.frame.registers + slot.index()]
    }

    fn steps(&self) -> &'a [Step] {
        &self.grid.job.code.functions[self.strand.frame.function].steps
    }

    /// What a frame is about to do.
    pub fn action_of(&self, frame: &Frame) -> &'a Action {
        &self.grid.job.code.functions[frame.function].steps[frame.at].action
    }

    pub fn block(&mut self) -> &mut Block {
        &mut self.blocks[self.warp.rank]
    }

    pub fn order(&mut self) -> &mut Order {
        &mut self.block().order
    }

    pub fn number(&self) -> WarpNumber {
        WarpNumber::new(self.blocks[self.warp.rank].number, self.warp.index)
    }

    /// `lanes`, or all 32 if only lanes that have left are missing.
    pub fn with_departed(&self, lanes: Lanes) -> Lanes {
        if lanes.includes(self.warp.alive) { Lanes::ALL } else { lanes }
    }
}
