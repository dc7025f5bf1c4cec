//! Where the lanes of one access are in a piece of memory.

use crate::lanes::WARP;

pub struct Offsets {
    /// Only those of the lanes that take part mean anything.
    pub of_lane: [usize; WARP],
    /// If all lanes take part, and each is the same distance past the one before: that distance. It is 0
    /// or the size of the access. Most accesses are so, and are checked and made in one piece.
    pub step: Option<usize>,
}

impl std::ops::Index<usize> for Offsets {
    type Output = usize;

    #[inline(always)]
    fn index(&self, lane: usize) -> &usize {
        &self.of_lane[lane]
    }
}
