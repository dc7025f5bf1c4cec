//! The memory that a random kernel indexes. Each region gets its size only once the oracle has seen the
//! kernel's accesses, so that those lie at its very edge, or just past it.

use std::ops::Range;

use fastrand::Rng;

use super::oracle::{Access, End, Trace};
use crate::bounds::launch::Loan;

/// The kernel's parameters for buffers of this kind.
pub const BUFFERS: usize = 12;
/// The size of the parameter `record`.
const RECORD_BYTES: i64 = 256;

#[derive(Clone, Copy)]
pub struct Region {
    pub kind: Kind,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Buffer,
    Variable,
    Constant,
    Local,
    Parameter,
    Shared,
}

/// All accesses to a region are of one sort, so that no result depends on the order of threads.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Read,
    Write,
    Add,
}

impl Kind {
    /// Each as often as it should come.
    pub const OFTEN: [Self; 12] = {
        use Kind::*;
        [
            Buffer, Buffer, Buffer, Buffer, Buffer, Buffer, Buffer, Variable, Constant, Local,
            Parameter, Shared,
        ]
    };

    /// How many of them a kernel can have.
    pub fn most(self) -> usize {
        if self == Self::Buffer { BUFFERS } else { 1 }
    }

    pub fn space(self) -> &'static str {
        match self {
            Self::Buffer | Self::Variable => ".global",
            Self::Constant => ".const",
            Self::Local => ".local",
            Self::Parameter => ".param",
            Self::Shared => ".shared",
        }
    }

    /// Whether ptxas takes such an access, and a safe launch checks it.
    pub fn allows(self, role: Role, is_generic: bool) -> bool {
        match self {
            Self::Buffer | Self::Variable => true,
            Self::Constant | Self::Parameter => {
                role == Role::Read || is_generic && role == Role::Write
            }
            Self::Local => role != Role::Add,
            Self::Shared => role == Role::Read && is_generic,
        }
    }

    /// How far from the first access another can be, and still be made room for.
    fn reach(self) -> u64 {
        if self == Self::Buffer { 8192 } else { 256 }
    }
}

/// The oracle's address for the pointer to a region, which need not point to the region's start.
pub fn zero_of(region: usize) -> u64 {
    (region as u64 + 1) << 40
}

/// Where a region lies, and how it is lent.
#[derive(Clone, Debug)]
pub struct Extent {
    /// From the region's pointer.
    pub bytes: Range<i64>,
    /// What the region's start has to be a multiple of.
    pub align: i64,
    pub loan: Loan,
}

/// The offset of an access from the pointer to `region`, if an index of 32 bits could lead there.
fn offset(region: usize, access: &Access) -> Option<i64> {
    let offset = access.address.wrapping_sub(zero_of(region)) as i64;
    (offset.unsigned_abs() < 1 << 39).then_some(offset)
}

/// Extents that just hold the `traces`, but for one that is often made wrong.
pub fn fit(regions: &[Region], traces: &[Trace], random: &mut Rng) -> Vec<Extent> {
    let victim = random.usize(..2 * regions.len());
    let fit = |(index, region): (usize, &Region)| {
        // An endless loop has to leave its region.
        let first = |trace: &Trace| if trace.end == End::Never { 8 } else { usize::MAX };
        let accesses = traces.iter().flat_map(|trace| trace.accesses.iter().take(first(trace)));
        let own =
            Vec::from_iter(accesses.filter_map(|access| Some((offset(index, access)?, access))));
        let mut extent = region.holding(&own, random);
        if index == victim && region.kind != Kind::Shared {
            region.spoil(&mut extent, random);
        }
        extent
    };
    regions.iter().enumerate().map(fit).collect()
}

impl Region {
    fn holding(self, accesses: &[(i64, &Access)], random: &mut Rng) -> Extent {
        let can_be_written = !matches!(self.kind, Kind::Constant | Kind::Parameter);
        let is_mutable = can_be_written && (self.role != Role::Read || random.bool());
        let mut loan = if is_mutable { Loan::Mutable } else { Loan::Shared };
        let first = accesses.first().map_or(0, |&(offset, _)| offset);
        let near = accesses.iter().filter(|(offset, _)| offset.abs_diff(first) < self.kind.reach());
        let align = accesses.iter().map(|(_, access)| access.align as i64).max().unwrap_or(16);
        let mut start = near.clone().map(|&(offset, _)| offset).min().unwrap_or(0);
        let mut end =
            near.clone().map(|(offset, access)| offset + access.bytes as i64).max().unwrap_or(0);
        if near.count() < accesses.len() {
            // Leave room for where the others would be, had their index not wrapped.
            (start, end) = (start - 512, end + 512);
        } else if (0..64).contains(&start) && random.u8(..3) == 0 {
            start = 0;
        }
        start &= -align;
        match self.kind {
            Kind::Buffer if accesses.is_empty() && random.bool() => loan = Loan::Null,
            Kind::Buffer => {}
            Kind::Parameter => {
                if random.bool() {
                    start = (end + align - 1 - RECORD_BYTES) & -align;
                }
                end = start + RECORD_BYTES;
            }
            _ => end = end.max(start + 1),
        }
        Extent { bytes: start..end, align, loan }
    }

    fn spoil(self, Extent { bytes, align, loan }: &mut Extent, random: &mut Rng) {
        let (is_buffer, element) = (self.kind == Kind::Buffer, *align);
        match random.u8(..10) {
            _ if self.kind == Kind::Parameter => {
                let shift = if random.bool() { element } else { -element };
                *bytes = bytes.start + shift..bytes.end + shift;
            }
            0 if is_buffer => *loan = Loan::Null,
            1 if is_buffer => bytes.end = bytes.start,
            2 | 3 if is_buffer && self.role != Role::Read => *loan = Loan::Shared,
            2..=5 => bytes.start += element,
            6 | 7 => bytes.end -= element,
            _ => bytes.end -= 1,
        }
        bytes.end = bytes.end.max(bytes.start + i64::from(!is_buffer));
    }
}

/// Whether the launch has to stop. `None` if the promise leaves that open, or if it may never end.
pub fn must_stop(regions: &[Region], extents: &[Extent], traces: &[Trace]) -> Option<bool> {
    let mut must_stop = false;
    for trace in traces {
        let mut stops = trace.end == End::JumpsPastTable;
        for access in &trace.accesses {
            if access.address % access.align != 0 {
                return None;
            }
            let owner = (0..regions.len()).find_map(|index| Some((index, offset(index, access)?)));
            let is_allowed = owner.is_some_and(|(index, offset)| {
                let Extent { ref bytes, loan, .. } = extents[index];
                let may_write = loan == Loan::Mutable
                    || matches!(regions[index].kind, Kind::Variable | Kind::Local);
                let is_within = bytes.start <= offset && offset + access.bytes as i64 <= bytes.end;
                is_within && loan != Loan::Null && (may_write || !access.is_write)
            });
            if !is_allowed
                && owner.is_some_and(|(index, offset)| {
                    is_open(regions[index].kind, &extents[index], offset)
                })
            {
                return None;
            }
            stops |= !is_allowed;
        }
        if trace.end == End::Never && !stops {
            return None;
        }
        must_stop |= stops;
    }
    Some(must_stop)
}

/// Whether a safe launch may let an access at `offset` pass, though that is outside its region.
fn is_open(kind: Kind, extent: &Extent, offset: i64) -> bool {
    match kind {
        // A bad index into shared memory is the device's to catch.
        Kind::Shared => true,
        // It is in an earlier parameter, which an address of no known origin may read.
        Kind::Parameter => (1..=RECORD_BYTES).contains(&(extent.bytes.start - offset)),
        _ => false,
    }
}
