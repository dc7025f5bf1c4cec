//! From the lanes' addresses to the memory that they name, and the faults of a bad address.

use device_repr_ptx::Space;

use super::Result;
use super::regions::{Kind, PARAMETERS, Region, RegionId};
use super::register::Register;
use super::runner::Runner;
use crate::address::{self, BLOCK_SPAN, FRAME_SPAN, LOCAL, SHARED, window};
use crate::code::step::Address;
use crate::lanes::{Lanes, Row, WARP};
use crate::memory::Offsets;
use crate::race::How;

/// An access by some lanes, before it is known where they go.
#[derive(Clone, Copy)]
pub struct Request {
    pub space: Space,
    pub how: How,
    pub bytes: usize,
    pub align: usize,
    pub element_bytes: usize,
    /// Whether a compiler may have made it wider than the source asked for.
    pub may_be_widened: bool,
}

/// The lanes of an access that go to one region.
pub struct Target {
    pub region: RegionId,
    pub lanes: Lanes,
    pub offsets: Offsets,
    /// How many of the bytes are there. It is less than all for a widened load, and none for a fault that
    /// the test allows.
    pub bytes: usize,
}

/// Addresses that lie side by side in a region.
#[derive(Clone, Copy)]
pub struct Span {
    region: RegionId,
    /// In its generic form.
    pub first: u64,
    pub len: usize,
    /// Of `first`, for lane 0.
    offset: usize,
    lane_stride: usize,
}

impl Request {
    pub fn of(space: Space, how: How, element_bytes: usize, elements: usize) -> Self {
        let bytes = element_bytes * elements;
        Self { space, how, bytes, align: bytes, element_bytes, may_be_widened: false }
    }
}

/// The generic form of the addresses in `base`.
#[inline(always)]
pub fn generic(base: &Register, offset: i64, space: Space) -> Row {
    let mut addresses = base.values;
    addresses.iter_mut().for_each(|address| *address = address.wrapping_add_signed(offset));
    if let Some(window) = window(space) {
        addresses.iter_mut().for_each(|it| *it = address::generic(window, *it));
    }
    addresses
}

/// See [`Offsets::step`].
#[inline(always)]
fn even_step(addresses: &Row, lanes: Lanes, request: &Request) -> Option<usize> {
    let step = addresses[1].wrapping_sub(addresses[0]);
    if lanes != Lanes::ALL
        || step != 0 && (step != request.bytes as u64 || request.bytes < request.align)
    {
        return None;
    }
    let uneven = (1..WARP)
        .fold(0, |uneven, lane| uneven | addresses[lane].wrapping_sub(addresses[lane - 1]) ^ step);
    (uneven == 0).then_some(step as usize)
}

impl Runner<'_, '_> {
    #[inline(always)]
    pub fn addresses(&mut self, address: &Address, lanes: Lanes) -> Result<Row> {
        let bits = if window(address.space).is_some() { u32::MAX.into() } else { u64::MAX };
        self.require(address.base, lanes, bits, "an address")?;
        Ok(generic(self.get(address.base), address.offset, address.space))
    }

    /// Takes the first of `rest` out of it, with all that go to the same place. `None` once it is empty.
    #[inline]
    pub fn locate(
        &mut self,
        addresses: &Row,
        rest: &mut Lanes,
        request: &Request,
    ) -> Result<Option<Target>> {
        let Some(lane) = rest.lowest() else { return Ok(None) };
        let span = self.span(lane, addresses[lane], request)?;
        let mut offsets = Offsets { of_lane: [0; WARP], step: None };
        for (offset, address) in offsets.of_lane.iter_mut().zip(addresses) {
            *offset = (address.wrapping_sub(span.first) as usize).wrapping_add(span.offset);
        }
        if span.lane_stride != 0 {
            for (lane, offset) in offsets.of_lane.iter_mut().enumerate() {
                *offset = offset.wrapping_add(lane * span.lane_stride);
            }
        }
        let mut target =
            Target { region: span.region, lanes: *rest, offsets, bytes: request.bytes };

        // A bit is set here if a lane's access is misaligned, or is not wholly within the span.
        let last = (span.len as u64).wrapping_sub(request.bytes as u64);
        let flaws = |address: u64| {
            let within = address.wrapping_sub(span.first);
            (within | last | last.wrapping_sub(within)) >> 63 | address & (request.align as u64 - 1)
        };
        let (step, mut any_flaws) = (even_step(addresses, *rest, request), 0);
        match step {
            Some(_) => any_flaws = flaws(addresses[0]) | flaws(addresses[WARP - 1]),
            None => rest.each(
                #[inline(always)]
                |lane| any_flaws |= flaws(addresses[lane]),
            ),
        }
        if any_flaws == 0 {
            target.offsets.step = step.filter(|_| span.lane_stride == 0);
        } else {
            target.lanes = rest.those(|lane| flaws(addresses[lane]) == 0);
            if !target.lanes.has(lane) {
                target.lanes = Lanes::only(lane);
                target.bytes = self.bytes_within(lane, addresses[lane], &span, request)?;
            }
        }
        *rest &= !target.lanes;
        self.grid.regions.all[target.region].element_bytes = request.element_bytes;
        Ok(Some(target))
    }

    /// [`locate`](Self::locate) for one lane.
    pub fn locate_one(&mut self, lane: usize, address: u64, request: &Request) -> Result<Target> {
        self.locate(&[address; WARP], &mut Lanes::only(lane), request)?.ok_or(crate::Trap)
    }

    /// For an access that is not simply within its span.
    #[cold]
    fn bytes_within(
        &mut self,
        lane: usize,
        address: u64,
        span: &Span,
        request: &Request,
    ) -> Result<usize> {
        let left = (span.len as u64).saturating_sub(address.wrapping_sub(span.first)) as usize;
        if left > 0 && !address.is_multiple_of(request.align as u64) {
            return Err(self.misaligned(lane, address, request));
        }
        if left > 0 && request.may_be_widened {
            return Ok(left);
        }
        self.overrun(lane, address + left as u64, span, request).map(|()| 0)
    }

    /// The span that `address` is in, or else was meant to be in.
    #[inline(always)]
    fn span(&mut self, lane: usize, address: u64, request: &Request) -> Result<Span> {
        if !matches!(request.space, Space::Global | Space::Const) {
            if address::is_in(SHARED, address) {
                return self.shared_span(lane, address, request);
            }
            if address::is_in(LOCAL, address) {
                if !matches!(request.how, How::Read | How::Store) {
                    return Err(self.forbidden(lane, address, request, "which takes no atomics"));
                }
                return Ok(self.local_span(address, request));
            }
        }
        let (region, first) = match self.grid.regions.global(address) {
            Some(found) => found,
            None => self.borrow_allocation(lane, address, request)?,
        };
        if request.how != How::Read && self.grid.regions.all[region].is_constant {
            return Err(self.forbidden(lane, address, request, "which is constant"));
        }
        let len = self.grid.regions.all[region].contents.len();
        Ok(Span { region, first, len, offset: 0, lane_stride: 0 })
    }

    #[cold]
    fn borrow_allocation(
        &mut self,
        lane: usize,
        address: u64,
        request: &Request,
    ) -> Result<(RegionId, u64)> {
        let device = self.grid.job.launch.device;
        let nearest = self.grid.memory.nearest(address);
        let usable = nearest
            .filter(|it| it.freed_by.is_none() && it.is_reachable_from(device) && it.len > 0);
        let Some(first) = usable.map(|allocation| allocation.address) else {
            return Err(self.unknown_address(lane, address, request));
        };
        if let Some(contents) = self.grid.memory.find(first).and_then(|it| it.contents.take()) {
            let mut region = Region::new(Kind::Allocation { address: first }, contents);
            region.is_constant =
                self.grid.job.code.constant_memory.iter().any(|it| it.start == first);
            self.grid.regions.add_global(first, region);
        }
        self.grid.regions.global(first).ok_or_else(|| self.unknown_address(lane, address, request))
    }

    #[inline(always)]
    fn shared_span(&mut self, lane: usize, address: u64, request: &Request) -> Result<Span> {
        let (job, within) = (self.grid.job, address.wrapping_sub(SHARED));
        // Any other rank comes from a bad index, which is then far outside the block's own arrays.
        let rank = address::rank(within).map(|rank| rank as usize);
        let rank = rank
            .filter(|&rank| within >> 32 == 0 && rank < self.blocks.len() && job.cluster.is_some());
        let block_start = rank.map_or(0, |rank| (rank as u64 + 1) * BLOCK_SPAN);
        let block = &self.blocks[rank.unwrap_or(self.warp.rank)];
        if block.live_warps == 0 {
            return Err(self.block_has_ended(lane, block.number, request));
        }
        let in_block = if (within as i32) < 0 { 0 } else { within - block_start };
        let array = job.code.shared.nearest(in_block, job.launch.shared_memory as usize);
        let region = RegionId::new(block.shared.index() + array);
        let first = SHARED + block_start + job.code.shared.arrays[array].address;
        Ok(Span {
            region,
            first,
            len: self.grid.regions.all[region].contents.len(),
            offset: 0,
            lane_stride: 0,
        })
    }

    #[inline(always)]
    fn local_span(&self, address: u64, request: &Request) -> Span {
        let depth = (address.wrapping_sub(LOCAL) / FRAME_SPAN) as usize;
        if depth == 0 && request.how == How::Read {
            let len = self.grid.regions.all[PARAMETERS].contents.len();
            return Span {
                region: PARAMETERS,
                first: LOCAL + address::frame(0),
                len,
                offset: 0,
                lane_stride: 0,
            };
        }
        // The address of a frame that is gone is outside the one that is running.
        let (depth, frame) = match self.strand.callers.get(depth.wrapping_sub(1)) {
            Some(caller) => (depth, caller),
            None => (self.strand.callers.len() + 1, &self.strand.frame),
        };
        let hidden = match request.space {
            Space::Parameter => 0,
            _ => self.grid.job.code.functions[frame.function].addressable_from,
        };
        Span {
            region: self.warp.stack,
            first: LOCAL + address::frame(depth) + hidden as u64,
            len: frame.stack_bytes - hidden,
            offset: frame.stack_start + hidden,
            lane_stride: self.grid.regions.all[self.warp.stack].contents.len() / WARP,
        }
    }
}
