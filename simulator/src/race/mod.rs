//! Races between the threads of one launch.
//!
//! [`Order`] follows PTX's memory model, and knows which accesses come before a thread's next one.
//! [`Shadow`] remembers the latest accesses to each byte. Both lose information only in ways that hide a
//! race, so a race that is reported is one.

mod clock;
mod order;
mod page;
mod record;
mod shadow;

pub use order::{Knowledge, Order, Published, Scope, View};
pub use record::{How, Mark, Record, Site};
pub use shadow::{Conflict, Shadow};

/// Counts the times that a block's threads have synchronised.
pub type Time = u32;

/// A warp's number in its launch: its block's number times 32, plus its own in the block.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WarpNumber(u32);

impl WarpNumber {
    /// The most blocks that can be told apart.
    pub const BLOCKS: u64 = 1 << 27;

    pub fn new(block: u32, warp: usize) -> Self {
        Self(block << 5 | warp as u32)
    }

    #[inline(always)]
    pub fn block(self) -> u32 {
        self.0 >> 5
    }

    pub fn in_block(self) -> usize {
        self.0 as usize % 32
    }

    /// The number of one of its threads in the launch.
    fn thread(self, lane: usize) -> u64 {
        u64::from(self.0) << 5 | lane as u64
    }
}
