//! The accesses worth keeping of all that the threads make: for each origin, the extreme ones.

use super::launch::Launch;
use super::machine::value::Place;
use super::program::AccessId;
use super::thread::Thread;

/// What an address is derived from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Origin {
    Argument(Place),
    /// The variable with this index in the program's list.
    Variable(u16),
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

/// An access whose index has wrapped in 32 bits.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wrapped {
    pub witness: Witness,
    /// The bytes from where it is to where it would have been.
    pub shortfall: i64,
}

impl Wrapped {
    /// The access as it would have been.
    pub fn meant(&self) -> Witness {
        Witness { offset: self.witness.offset.saturating_add(self.shortfall), ..self.witness }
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
    pub misaligned: Option<Witness>,
    /// Of those that have wrapped, the two that would have been nearest and furthest.
    pub wrapped: Option<Box<[Wrapped; 2]>>,
}

impl Usage {
    /// The same usage by the first block, which every launch has.
    pub fn in_first_block(&self) -> Self {
        let moved = |witness: Witness| Witness {
            thread: Thread::new([0; 3], witness.thread.index()),
            ..witness
        };
        let both = |ends: Ends| Ends { lowest: moved(ends.lowest), highest: moved(ends.highest) };
        let (written, misaligned) = (self.written.map(both), self.misaligned.map(moved));
        Self { ends: both(self.ends), written, misaligned, wrapped: None, ..*self }
    }

    #[cold]
    pub fn include_wrapped(&mut self, witness: Witness, shortfall: i64) {
        let new = Wrapped { witness, shortfall };
        let [nearest, furthest] = &mut **self.wrapped.get_or_insert_with(|| Box::new([new; 2]));
        if new.meant().offset < nearest.meant().offset {
            *nearest = new;
        }
        if new.meant().end() > furthest.meant().end() {
            *furthest = new;
        }
    }
}

/// The offsets of the first byte that one thread touches, and of the byte after its last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Extent {
    pub start: i64,
    pub end: i64,
}

impl Extent {
    pub const NONE: Self = Self { start: i64::MAX, end: i64::MIN };

    #[inline]
    fn include(&mut self, access: &Witness) {
        (self.start, self.end) =
            (self.start.min(access.latest_start()), self.end.max(access.end()));
    }
}

/// What one thread does with the memory behind one origin.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extents {
    pub touched: Extent,
    pub written: Extent,
    /// The offset of its last write, if it has made any.
    pub last_written: i64,
}

impl Extents {
    const NONE: Self =
        Self { touched: Extent::NONE, written: Extent::NONE, last_written: i64::MIN };
}

#[derive(Debug, Default)]
pub(super) struct Usages {
    pub all: Vec<Usage>,
    /// For each of `all`, what the latest thread has done.
    pub extents: Vec<Extents>,
    /// Whether the threads that run are none of the launch's, so that `all` stays as it is.
    pub are_final: bool,
}

impl Usages {
    pub fn start_thread(&mut self) {
        self.extents.fill(Extents::NONE);
    }

    pub fn position(&self, origin: Origin) -> Option<usize> {
        self.all.iter().position(|usage| usage.origin == origin)
    }

    /// Takes an access whose `offset` is still an address, if its origin is an argument. Returns that
    /// origin's usage and the access relative to it, unless the usages are final.
    #[inline]
    pub fn record(
        &mut self,
        origin: Origin,
        mut access: Witness,
        is_write: bool,
        launch: &Launch,
    ) -> Option<(&mut Usage, Witness)> {
        let position = self.position(origin).or_else(|| self.add(origin, access, launch))?;
        let (usage, extents) = (&mut self.all[position], &mut self.extents[position]);
        access.offset = access.offset.wrapping_sub(usage.base as i64);
        extents.touched.include(&access);
        if is_write {
            extents.written.include(&access);
            extents.last_written = access.offset;
        }
        if self.are_final {
            return None;
        }
        usage.ends.include(access);
        if is_write {
            usage.written.get_or_insert_with(|| Ends::new(access)).include(access);
        }
        Some((usage, access))
    }

    #[cold]
    fn add(&mut self, origin: Origin, first: Witness, launch: &Launch) -> Option<usize> {
        if self.are_final {
            return None;
        }
        let base = match origin {
            Origin::Argument(place) => launch.address_at(place),
            Origin::Variable(_) => 0,
        };
        let ends = Ends::new(first.shifted((base as i64).wrapping_neg()));
        self.all.push(Usage { origin, base, ends, written: None, misaligned: None, wrapped: None });
        self.extents.push(Extents::NONE);
        Some(self.all.len() - 1)
    }
}
