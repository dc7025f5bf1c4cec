//! The accesses worth keeping of all that the threads make: for each origin, the extreme ones.

use std::fmt;

use super::launch::Launch;
use super::machine::value::Place;
use super::program::AccessId;

/// One thread of a launch, as its block's z, y and x and then its own z, y and x. That is the order
/// in which they usually weigh on an address, heaviest first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Thread(pub [u32; 6]);

impl Thread {
    /// The axis of `threadIdx.x`.
    pub const INDEX_X: usize = 5;

    pub fn new([block_x, block_y, block_z]: [u32; 3], [x, y, z]: [u32; 3]) -> Self {
        Self([block_z, block_y, block_x, z, y, x])
    }

    pub fn moved(mut self, axis: usize, distance: u32) -> Self {
        self.0[axis] += distance;
        self
    }

    pub fn block(self) -> [u32; 3] {
        [self.0[2], self.0[1], self.0[0]]
    }

    pub fn index(self) -> [u32; 3] {
        [self.0[5], self.0[4], self.0[3]]
    }

    /// The thread's position among all those of a launch that ends with `last`.
    pub fn rank(self, last: Self) -> u128 {
        let mut rank = 0_u128;
        for axis in 0..6 {
            let size = last.0[axis] as u128 + 1;
            rank = rank.wrapping_mul(size).wrapping_add(self.0[axis] as u128);
        }
        rank
    }

    /// The thread's position in its warp, in blocks of the given size.
    pub fn lane(self, [width, height, _]: [u32; 3]) -> u32 {
        let [x, y, z] = self.index();
        let row = z.wrapping_mul(height).wrapping_add(y);
        row.wrapping_mul(width).wrapping_add(x) % 32
    }
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [block_z, block_y, block_x, z, y, x] = self.0;
        write!(f, "thread ({x}, {y}, {z}) of block ({block_x}, {block_y}, {block_z})")
    }
}

/// What an address is derived from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Origin {
    Argument(Place),
    /// The variable with this index in the program's list.
    Shared(u16),
}

/// An access that a thread certainly makes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Witness {
    pub thread: Thread,
    /// In bytes from the origin.
    pub offset: i64,
    pub size: u32,
    /// How much later a widened load's source may have started to read.
    pub doubtful: u8,
    pub access: AccessId,
}

impl Witness {
    /// The access certainly starts no later than this.
    pub fn latest_start(&self) -> i64 {
        self.offset.saturating_add(self.doubtful.into())
    }

    /// The offset of the byte after the access.
    pub fn end(&self) -> i64 {
        self.offset.saturating_add(self.size as i64)
    }

    /// The same access, counted from `distance` bytes before the origin.
    pub fn shifted(&self, distance: i64) -> Self {
        Self { offset: self.offset.wrapping_add(distance), ..*self }
    }

    pub fn first_and_last_address(&self, origin: u64) -> [u64; 2] {
        [self.offset, self.end() - 1].map(|offset| origin.wrapping_add_signed(offset))
    }
}

/// The two accesses that reach furthest, one each way.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ends {
    pub lowest: Witness,
    pub highest: Witness,
}

impl Ends {
    fn new(access: Witness) -> Self {
        Self { lowest: access, highest: access }
    }

    #[inline]
    fn include(&mut self, access: Witness) {
        if access.latest_start() < self.lowest.latest_start() {
            self.lowest = access;
        }
        if access.end() > self.highest.end() {
            self.highest = access;
        }
    }

    /// The same accesses, counted from `distance` bytes before the origin.
    #[inline]
    pub fn shifted(&self, distance: i64) -> Self {
        Self { lowest: self.lowest.shifted(distance), highest: self.highest.shifted(distance) }
    }
}

/// How the threads use the memory behind one origin.
#[derive(Clone, Debug)]
pub(super) struct Usage {
    pub origin: Origin,
    /// The origin's address in the launch that ran.
    base: u64,
    /// Of all accesses.
    pub ends: Ends,
    /// Of the writes alone, since a read that goes further must not hide them.
    pub written: Option<Ends>,
    pub is_read: bool,
    pub misaligned: Option<Witness>,
}

/// The offsets of the first byte that one thread touches, and of the byte after its last.
pub(super) type Extent = Option<(i64, i64)>;

/// What one thread does with the memory behind one origin.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extents {
    pub touched: Extent,
    pub written: Extent,
}

#[derive(Debug, Default)]
pub(super) struct Usages {
    pub all: Vec<Usage>,
    /// For each of `all`, what the thread that is running has done.
    pub extents: Vec<Extents>,
}

impl Usages {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// Takes an access whose `offset` is still an address, and returns its origin's usage and the
    /// access relative to that origin.
    #[inline]
    pub fn record(
        &mut self,
        origin: Origin,
        mut access: Witness,
        is_write: bool,
        launch: &Launch,
    ) -> (&mut Usage, Witness) {
        let position = self.all.iter().position(|usage| usage.origin == origin);
        let base = match (position, origin) {
            (Some(position), _) => self.all[position].base,
            (None, Origin::Argument(place)) => launch.address_at(place),
            (None, Origin::Shared(_)) => 0,
        };
        access.offset = access.offset.wrapping_sub(base as i64);
        let position = position.unwrap_or_else(|| {
            let (ends, is_read) = (Ends::new(access), false);
            self.all.push(Usage { origin, base, ends, written: None, is_read, misaligned: None });
            self.extents.push(Extents::default());
            self.all.len() - 1
        });

        let (usage, extents) = (&mut self.all[position], &mut self.extents[position]);
        usage.ends.include(access);
        widen(&mut extents.touched, &access);
        if is_write {
            usage.written.get_or_insert(Ends::new(access)).include(access);
            widen(&mut extents.written, &access);
        } else {
            usage.is_read = true;
        }
        (usage, access)
    }
}

#[inline]
fn widen(extent: &mut Extent, access: &Witness) {
    let (start, end) = (access.offset, access.end());
    *extent = match *extent {
        Some((lowest, highest)) => Some((lowest.min(start), highest.max(end))),
        None => Some((start, end)),
    };
}
