//! How a loop that waits for memory to change is recognised.

use crate::lanes::{Lanes, Row};
use crate::race::Site;

/// Tells a warp that waits for memory to change from one that works.
#[derive(Default)]
pub struct Polls {
    /// A hash of one earlier atomic read: its site, its addresses and its values.
    sample: u64,
    /// How often that has come again.
    repeats: u32,
    /// The other reads since it last came.
    misses: u64,
    /// The misses after which another read becomes the sample. It doubles each time, so a loop is found
    /// however many places it reads.
    patience: u64,
}

impl Polls {
    pub fn note(&mut self, hash: u64) {
        if hash == self.sample {
            (self.repeats, self.patience, self.misses) = (self.repeats + 1, self.misses, 0);
        } else if self.misses < self.patience {
            self.misses += 1;
        } else {
            *self = Self { sample: hash, repeats: 0, misses: 0, patience: 2 * self.patience + 1 };
        }
    }

    /// Whether it seems to be waiting, since this was last so.
    #[inline(always)]
    pub fn take_waiting(&mut self) -> bool {
        let is_waiting = self.repeats >= 4;
        if is_waiting {
            self.repeats = 0;
        }
        is_waiting
    }
}

/// Of an atomic read at `site`, whose addresses and values are the `rows`.
pub fn hash_of_read<'r>(site: Site, lanes: Lanes, rows: impl Iterator<Item = &'r Row>) -> u64 {
    rows.flat_map(|row| lanes.map(|lane| row[lane])).fold(site.0.into(), mix)
}

/// A step of a hash that needs no strength.
#[inline(always)]
pub fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(23) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
