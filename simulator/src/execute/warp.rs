//! A warp, and the strands that its lanes part into.

use std::cmp::Ordering;

use super::copies::Copies;
use super::polls::Polls;
use super::regions::RegionId;
use super::register::Register;
use crate::code::step::Callee;
use crate::lanes::{Lanes, WARP};
use crate::race::Site;

pub struct Warp {
    /// Its block's rank in the cluster.
    pub rank: usize,
    /// Its number in the block.
    pub index: usize,
    /// The lanes that exist and have not left.
    pub alive: Lanes,
    /// All but the one that is running.
    pub strands: Vec<Strand>,
    /// Of all its frames. Strands that are in different functions use the same rows, in their own lanes.
    pub registers: Vec<Register>,
    /// One equal part for each lane.
    pub stack: RegionId,
    /// By their kind of group.
    pub copies: [Copies; 2],
    /// By lane: how often it has arrived at the cluster's barrier.
    pub cluster_arrivals: [u32; WARP],
    pub polls: Polls,
}

/// Lanes that are at the same step, by the same calls.
#[derive(Clone)]
pub struct Strand {
    pub lanes: Lanes,
    pub frame: Frame,
    /// Outermost first. Each is at its call.
    pub callers: Vec<Frame>,
    pub state: State,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Frame {
    pub function: Callee,
    /// The position of its next step.
    pub at: usize,
    pub first_site: Site,
    /// The position of its first slot among the warp's registers.
    pub registers: usize,
    /// Where it lies in each lane's stack.
    pub stack_start: usize,
    pub stack_bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Ready,
    /// It lets the others go first, until the warp's next turn.
    Yielded,
    /// At a collective step, for other lanes.
    AwaitsLanes,
    /// At a barrier, for the rest of its warp.
    AtBarrier,
    /// At a barrier, at which its warp has arrived.
    AwaitsBlock,
    AwaitsCluster,
}

impl Frame {
    #[inline(always)]
    pub fn site(&self) -> Site {
        Site(self.first_site.0 + self.at as u32)
    }
}

impl Strand {
    pub fn can_run(&self) -> bool {
        matches!(self.state, State::Ready | State::Yielded)
    }

    /// Takes `lanes` out of it, as a strand of their own.
    pub fn split(&mut self, lanes: Lanes) -> Self {
        self.lanes &= !lanes;
        Self { lanes, ..self.clone() }
    }

    /// A strand inside a call comes before one that has returned from it.
    fn compare(&self, other: &Self) -> Ordering {
        let place = |frame: &Frame| (frame.function, frame.stack_start, frame.at);
        let own = self.callers.iter().chain([&self.frame]).map(place);
        own.cmp(other.callers.iter().chain([&other.frame]).map(place))
    }
}

impl Warp {
    /// Takes the earliest strand that is ready, joined with all that have reached the same step.
    pub fn next_strand(&mut self) -> Option<Strand> {
        let ready =
            self.strands.iter().enumerate().filter(|(_, strand)| strand.state == State::Ready);
        let (position, _) = ready.min_by(|(_, a), (_, b)| a.compare(b))?;
        let mut next = self.strands.swap_remove(position);
        self.strands.retain(|other| {
            let joins =
                other.can_run() && other.frame.at == next.frame.at && other.compare(&next).is_eq();
            if joins {
                next.lanes |= other.lanes;
                next.frame.stack_bytes = next.frame.stack_bytes.max(other.frame.stack_bytes);
            }
            !joins
        });
        Some(next)
    }

    /// The first later step of its function at which `strand` has to let another catch up or join.
    #[inline(always)]
    pub fn next_meeting(&self, strand: &Strand) -> usize {
        let depth = strand.callers.len();
        let positions = self.strands.iter().filter(|other| other.can_run()).filter_map(|other| {
            let frame = other.callers.iter().chain([&other.frame]).nth(depth)?;
            (frame.first_site == strand.frame.first_site).then_some(frame.at)
        });
        positions.filter(|&at| at > strand.frame.at).min().unwrap_or(usize::MAX)
    }
}
