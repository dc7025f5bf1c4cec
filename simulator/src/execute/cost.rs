//! How many steps the slow kinds of work count as, for each lane.
//!
//! So an endless kernel reaches the limit of steps in seconds whatever it does, and before what it leaves
//! behind has filled the host's memory.

use super::runner::Runner;
use crate::lanes::Lanes;

/// An atomic, a use of an `mbarrier`, or a calculation with what was never written.
pub const LANE_BY_LANE: u64 = 1;
pub const FENCE: u64 = 24;
/// It is remembered until a thread waits for it.
pub const COPY: u64 = 16;
/// `printf` and `malloc`. A test's harness keeps what is printed, and we keep what was freed.
pub const PROVIDED_CALL: u64 = 256;
/// A new frame counts as one step for so many bytes.
pub const FRAME_BYTES: usize = 1024;

impl Runner<'_, '_> {
    pub fn spend(&mut self, lanes: Lanes, steps: u64) {
        self.grid.steps += u64::from(lanes.0.count_ones()) * steps;
    }
}
