//! What is remembered of an access. There are several for each element that a kernel touches.

use super::{Scope, Time, WarpNumber};
use crate::lanes::Lanes;

/// A step, together with the calls that led to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site(pub u32);

impl Site {
    pub const COUNT: u32 = 1 << 26;
}

/// The same access by some lanes of one warp. Without lanes it is no access.
#[derive(Clone, Copy, Default)]
pub struct Record {
    pub warp: WarpNumber,
    pub lanes: Lanes,
    pub time: Time,
    pub mark: Mark,
}

impl Record {
    /// The time of an asynchronous copy that no one has waited for. Nothing is ordered after it.
    pub const IN_FLIGHT: Time = Time::MAX;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum How {
    Read,
    Store,
    /// An atomic's read and write.
    Update,
    CompareAndSwap,
    /// An update whose thread does not look at the old value.
    Reduce,
}

/// An access's site, kind and scope, in one word.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Mark(u32);

impl Mark {
    #[inline(always)]
    pub fn new(site: Site, how: How, scope: Option<Scope>) -> Self {
        Self(site.0 << 6 | (how as u32) << 3 | scope.map_or(3, |scope| scope as u32) << 1)
    }

    pub fn site(self) -> Site {
        Site(self.0 >> 6)
    }

    #[inline(always)]
    pub fn how(self) -> How {
        match self.0 >> 3 & 7 {
            0 => How::Read,
            1 => How::Store,
            2 => How::Update,
            3 => How::CompareAndSwap,
            _ => How::Reduce,
        }
    }

    /// `None` for a plain access.
    #[inline(always)]
    pub fn scope(self) -> Option<Scope> {
        Scope::ALL.get((self.0 >> 1) as usize % 4).copied()
    }

    /// Marks a write that a thread may come after in a way that no record shows.
    pub fn excuse(&mut self) {
        self.0 |= 1;
    }

    #[inline(always)]
    pub fn is_excused(self) -> bool {
        self.0 & 1 == 1
    }
}
