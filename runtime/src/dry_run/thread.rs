//! The coordinates of a thread.

use std::fmt;

/// The threads in a warp.
pub(super) const WARP: u32 = 32;

/// One thread of a launch, as its block's z, y and x and then its own z, y and x. That is the order
/// in which they usually weigh on an address, heaviest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Thread(pub [u32; 6]);

impl Thread {
    pub const FIRST: Self = Self([0; 6]);
    /// The axes of `blockIdx.x`, `.y` and `.z`.
    pub const BLOCK_AXES: [usize; 3] = [2, 1, 0];
    /// The axes of `threadIdx.x`, `.y` and `.z`.
    pub const INDEX_AXES: [usize; 3] = [5, 4, 3];

    pub fn new([block_x, block_y, block_z]: [u32; 3], [x, y, z]: [u32; 3]) -> Self {
        Self([block_z, block_y, block_x, z, y, x])
    }

    pub fn with(mut self, axis: usize, coordinate: u32) -> Self {
        self.0[axis] = coordinate;
        self
    }

    pub fn block(self) -> [u32; 3] {
        [self.0[2], self.0[1], self.0[0]]
    }

    pub fn index(self) -> [u32; 3] {
        [self.0[5], self.0[4], self.0[3]]
    }

    /// A number that no other thread has, in blocks of the given size.
    #[inline]
    pub fn key(self, size: [u32; 3]) -> u128 {
        self.block()
            .into_iter()
            .fold(self.rank(size).into(), |key, index| key << 32 | u128::from(index))
    }

    /// The thread's position in its block, which has the given size.
    #[inline]
    pub fn rank(self, [width, height, _]: [u32; 3]) -> u32 {
        let [x, y, z] = self.index();
        let row = z.wrapping_mul(height).wrapping_add(y);
        row.wrapping_mul(width).wrapping_add(x)
    }
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [block_z, block_y, block_x, z, y, x] = self.0;
        write!(f, "thread ({x}, {y}, {z}) of block ({block_x}, {block_y}, {block_z})")
    }
}
