//! A warp's 32 lanes: a set of them, and a value in each.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not};

/// The threads in a warp.
pub const WARP: usize = 32;

/// One register in each lane. A value lies in the low bits, and the bits above it mean nothing.
pub type Row = [u64; WARP];

/// Some of a warp's lanes. As an iterator it gives their numbers, lowest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lanes(pub u32);

impl Lanes {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u32::MAX);

    #[inline(always)]
    pub fn only(lane: usize) -> Self {
        Self(1 << lane)
    }

    /// The first `count` lanes, or all of them.
    pub fn first(count: usize) -> Self {
        Self(!u32::MAX.unbounded_shl(count as u32))
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    #[inline(always)]
    pub fn has(self, lane: usize) -> bool {
        self.0 >> lane & 1 == 1
    }

    #[inline(always)]
    pub fn includes(self, other: Self) -> bool {
        (other & !self).is_empty()
    }

    /// The lowest, which stays in the set.
    #[inline(always)]
    pub fn lowest(mut self) -> Option<usize> {
        self.next()
    }

    /// Those for which `holds`.
    #[inline(always)]
    pub fn those(self, mut holds: impl FnMut(usize) -> bool) -> Self {
        let mut found = 0;
        for lane in self {
            found |= u32::from(holds(lane)) << lane;
        }
        Self(found)
    }

    /// Calls `visit` for each lane. The loop over a whole warp is one that the compiler can vectorise.
    #[inline(always)]
    pub fn each(self, mut visit: impl FnMut(usize)) {
        if self == Self::ALL {
            for lane in 0..WARP {
                visit(lane);
            }
        } else {
            for lane in self {
                visit(lane);
            }
        }
    }
}

impl Iterator for Lanes {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        if self.is_empty() {
            return None;
        }
        let lane = self.0.trailing_zeros() as usize % WARP;
        self.0 &= self.0 - 1;
        Some(lane)
    }
}

impl BitAnd for Lanes {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Lanes {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Not for Lanes {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl BitAndAssign for Lanes {
    #[inline(always)]
    fn bitand_assign(&mut self, other: Self) {
        self.0 &= other.0;
    }
}

impl BitOrAssign for Lanes {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
