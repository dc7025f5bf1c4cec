//! The pieces of memory that a launch works on, each with what the checks keep about it.

use std::collections::HashMap;
use std::ops::Range;

use device_repr_ptx::index_type;

use super::doubt::{Doubt, Origin};
use super::mbarrier::MBarrierState;
use super::origins::Origins;
use super::{Grid, Job};
use crate::memory::Use;
use crate::memory::contents::Contents;
use crate::memory::history::Access;
use crate::race::{Published, Shadow};

index_type! {
    pub struct RegionId;
}

pub const PARAMETERS: RegionId = RegionId::new(0);

/// Where a cooperative grid's barrier is. CUDA's headers put a size and a counter there.
pub const GRID_WORKSPACE: u64 = 4 << 56;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Lent by the driver for as long as the launch runs.
    Allocation {
        address: u64,
    },
    GridWorkspace,
    Shared,
    /// The kernel's parameters, or the frames of one warp. No other thread can reach them.
    Private,
}

pub struct Region {
    pub kind: Kind,
    pub contents: Contents,
    pub shadow: Shadow,
    origins: Origins,
    /// By offset, in words.
    pub published: HashMap<usize, Published>,
    pub mbarriers: HashMap<usize, MBarrierState>,
    /// The size of the elements that it was last used as.
    pub element_bytes: usize,
    /// Whether it is a `__constant__` variable.
    pub is_constant: bool,
}

pub struct Regions {
    pub all: Vec<Region>,
    /// By address: the global memory that the launch has used so far.
    global: Vec<(Range<u64>, RegionId)>,
}

impl Region {
    pub fn new(kind: Kind, contents: Contents) -> Self {
        let shadow = Shadow::new(if kind == Kind::Private { 0 } else { contents.len() });
        let (origins, published, mbarriers) = Default::default();
        Self {
            kind,
            contents,
            shadow,
            origins,
            published,
            mbarriers,
            element_bytes: 1,
            is_constant: false,
        }
    }

    pub fn is_global(&self) -> bool {
        matches!(self.kind, Kind::Allocation { .. } | Kind::GridWorkspace)
    }

    /// Makes shared memory ready for another block.
    pub fn reset(&mut self) {
        self.forget(0, self.contents.len());
        self.shadow.clear();
        self.published.clear();
        self.mbarriers.clear();
    }

    pub fn forget(&mut self, offset: usize, len: usize) {
        self.contents.forget(offset, len);
        self.origins.forget(offset, len);
    }

    /// The doubt of the number at `offset`. `here` is its origin, unless it is a copy.
    #[inline(always)]
    pub fn doubt(&self, offset: usize, len: usize, here: impl FnOnce() -> Origin) -> Option<Doubt> {
        let bits = self.contents.unwritten_bits(offset, len);
        if bits == 0 {
            return None;
        }
        let copied = self.origins.get(offset + bits.trailing_zeros() as usize / 8);
        Some(Doubt { bits, origin: copied.unwrap_or_else(here) })
    }

    /// Stores up to 8 bytes.
    #[inline(always)]
    pub fn store(&mut self, offset: usize, len: usize, value: u64, doubt: Option<Doubt>) {
        match doubt {
            None => self.contents.store(offset, len, value, 0),
            Some(doubt) => self.store_doubtful(offset, len, value, doubt),
        }
    }

    #[cold]
    fn store_doubtful(&mut self, offset: usize, len: usize, value: u64, doubt: Doubt) {
        // We would not see the host write its own memory again. And a fault that a test allows
        // is not found a second time.
        let is_settled = match self.kind {
            Kind::Allocation { address } => {
                crate::memory::is_of_host(address) || !doubt.origin.is_only_copied()
            }
            _ => false,
        };
        self.contents.store(offset, len, value, if is_settled { 0 } else { doubt.bits });
        if !self.is_global() {
            (offset..offset + len).for_each(|at| self.origins.set(at, doubt.origin));
        }
    }

    /// Copies bytes within the region, with their doubts.
    pub fn copy_within(&mut self, from: usize, to: usize, len: usize) {
        for at in (0..len).step_by(8) {
            let (from, to, len) = (from + at, to + at, (len - at).min(8));
            let unwritten = self.contents.unwritten_bits(from, len);
            self.contents.store(to, len, self.contents.bytes.number(from, len), unwritten);
        }
        let origins = self.origins.within(from, len);
        self.origins.forget(to, len);
        self.origins.paste(to, origins);
    }

    /// Gives each of `parts` equal parts more room at its end.
    pub fn widen(&mut self, parts: usize, part_bytes: usize) {
        let old =
            std::mem::replace(self, Self::new(self.kind, Contents::unwritten(parts * part_bytes)));
        let old_bytes = old.contents.len() / parts;
        for part in (0..parts).filter(|_| old_bytes > 0) {
            let (from, to) = (part * old_bytes, part * part_bytes);
            self.contents.paste(to, &old.contents.read(from, old_bytes));
            self.origins.paste(to, old.origins.within(from, old_bytes));
        }
    }
}

impl Regions {
    pub fn new(job: &Job) -> Self {
        let ranges = &job.code.parameters;
        let mut parameters = Contents::zeroed(ranges.last().map_or(0, |last| last.end));
        for (range, bytes) in ranges.iter().zip(&job.launch.parameters) {
            parameters.write(range.start, bytes);
        }
        let mut regions =
            Self { all: vec![Region::new(Kind::Private, parameters)], global: Vec::new() };
        if job.launch.is_cooperative {
            regions
                .add_global(GRID_WORKSPACE, Region::new(Kind::GridWorkspace, Contents::zeroed(8)));
        }
        regions
    }

    pub fn add_global(&mut self, address: u64, region: Region) -> RegionId {
        let addresses = address..address + region.contents.len() as u64;
        let id = RegionId::push(&mut self.all, region);
        let position = self.global.partition_point(|(known, _)| known.start < address);
        self.global.insert(position, (addresses, id));
        id
    }

    /// Forgets an allocation that the kernel has freed.
    pub fn remove_global(&mut self, address: u64) {
        if let Ok(position) = self.global.binary_search_by_key(&address, |(known, _)| known.start) {
            let (_, id) = self.global.remove(position);
            self.all[id] = Region::new(Kind::Private, Contents::zeroed(0));
        }
    }

    /// The region that holds a global address, and its first address.
    #[inline(always)]
    pub fn global(&self, address: u64) -> Option<(RegionId, u64)> {
        let (addresses, id) =
            self.global.get(self.global.partition_point(|(it, _)| it.end <= address))?;
        (addresses.start <= address).then_some((*id, addresses.start))
    }
}

impl Grid<'_> {
    /// Gives the driver its allocations back, and tells it which bytes the launch used.
    pub fn return_allocations(mut self) {
        for region in std::mem::take(&mut self.regions.all) {
            let Kind::Allocation { address } = region.kind else { continue };
            let namer = self.names.namer(address, region.contents.len(), region.element_bytes);
            for how in [Use::Write, Use::AtomicWrite, Use::Read, Use::AtomicRead] {
                let bytes = region.shadow.footprint(how);
                if bytes.is_empty() {
                    continue;
                }
                let (job, sites) = (self.job, &self.sites);
                let witness = |offset: usize| {
                    let record = region.shadow.user(how, offset)?;
                    Some(job.witness(
                        sites,
                        record.warp,
                        record.lanes.lowest()?,
                        record.mark.site(),
                    ))
                };
                let (namer, first_witness) = (Some(namer.clone()), witness(bytes[0].start));
                let access = Access { how, bytes, namer, first_witness };
                self.memory.note(job.actor, address, access, witness);
            }
            if let Some(allocation) = self.memory.find(address) {
                allocation.contents = Some(region.contents);
            }
        }
    }
}
