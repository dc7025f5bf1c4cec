//! Allocating and freeing each kind of memory.

use cudarc::driver::sys::CUmemAttach_flags::{self, *};
use cudarc::driver::sys::CUresult::*;
use cudarc::driver::sys::{CUmemAccess_flags, CUmemAccessDesc};

use super::{Out, answer, exports};
use crate::Result;
use crate::machine::Machine;
use crate::memory::{Allocation, Attachment, Kind};
use crate::queue::Work;
use crate::table::{Handle, new_handle};

/// The most that one allocation can have. It comes out of the host's memory.
const LARGEST: usize = 1 << 30;

impl Machine {
    pub fn allocate(&mut self, kind: Kind, len: usize, context: Handle) -> Result<u64> {
        if len > LARGEST {
            return Err(CUDA_ERROR_OUT_OF_MEMORY);
        }
        Ok(self.memory.allocate(None, kind, len, self.device_of(context)?, context))
    }

    fn allocate_now(&mut self, kind: Kind, len: usize) -> Result<u64> {
        let context = self.current_context()?;
        self.forbid_beside_capture()?;
        if len == 0 {
            return Err(CUDA_ERROR_INVALID_VALUE);
        }
        self.allocate(kind, len, context)
    }

    /// The allocation that starts at `address`.
    fn allocation_at(&mut self, address: u64) -> Result<&mut Allocation> {
        let found = self.memory.find_known(address);
        found.filter(|allocation| allocation.address == address).ok_or(CUDA_ERROR_INVALID_VALUE)
    }

    /// Waits for the allocation's context first, as the driver does.
    pub fn free_now(&mut self, address: u64) -> Result {
        let context = self.allocation_at(address)?.context;
        self.wait_for_context(context)?;
        self.allocation_at(address)?.is_known = false;
        let actor = self.host_actor("free");
        self.memory.end_life(&actor, address).map_err(|_| CUDA_ERROR_INVALID_VALUE)
    }

    /// The driver knows an address from when its allocation is queued until its free is.
    pub fn update_known_addresses(&mut self, work: &Work) {
        let (Work::Allocate(address) | Work::Free(address)) = *work else { return };
        if let Some(allocation) = self.memory.find(address) {
            allocation.is_known = matches!(work, Work::Allocate(_));
        }
    }
}

exports!(
    fn cuMemAlloc_v2(&mut self, address: Out<u64>, len: usize) -> Result {
        answer(address, self.allocate_now(Kind::Plain, len)?)
    }

    fn cuMemHostAlloc(&mut self, address: Out<u64>, len: usize, _flags: u32) -> Result {
        answer(address, self.allocate_now(Kind::Pinned, len)?)
    }

    fn cuMemAllocManaged(
        &mut self,
        address: Out<u64>,
        len: usize,
        flags: CUmemAttach_flags,
    ) -> Result {
        let attachment = match flags {
            CU_MEM_ATTACH_GLOBAL => Attachment::Global,
            CU_MEM_ATTACH_HOST => Attachment::Host,
            CU_MEM_ATTACH_SINGLE => return Err(CUDA_ERROR_INVALID_VALUE),
        };
        answer(address, self.allocate_now(Kind::Unified(attachment), len)?)
    }

    fn cuStreamAttachMemAsync(
        &mut self,
        stream: Handle,
        address: u64,
        _len: usize,
        flags: CUmemAttach_flags,
    ) -> Result {
        let stream = self.resolve_stream(stream)?;
        let Kind::Unified(attachment) = &mut self.allocation_at(address)?.kind else {
            return Err(CUDA_ERROR_INVALID_VALUE);
        };
        *attachment = match flags {
            CU_MEM_ATTACH_GLOBAL => Attachment::Global,
            CU_MEM_ATTACH_HOST => Attachment::Host,
            CU_MEM_ATTACH_SINGLE => Attachment::Stream(stream),
        };
        Ok(())
    }

    fn cuMemFree_v2(&mut self, address: u64) -> Result {
        self.forbid_beside_capture()?;
        if address == 0 { Ok(()) } else { self.free_now(address) }
    }

    fn cuMemFreeHost(&mut self, address: u64) -> Result {
        self.forbid_beside_capture()?;
        self.free_now(address)
    }

    fn cuMemAllocAsync(&mut self, address: Out<u64>, len: usize, stream: Handle) -> Result {
        let (address, stream) = (address.write(0), self.resolve_stream(stream)?);
        let is_captured = self.is_captured(stream)?;
        if !is_captured {
            self.forbid_beside_capture()?;
        }
        if len == 0 {
            return Ok(());
        }
        *address = self.allocate(Kind::Pool, len, self.streams.get(stream)?.context)?;
        // A graph's allocation exists once the graph is launched.
        self.allocation_at(*address)?.is_known = !is_captured;
        self.submit(stream, Work::Allocate(*address))
    }

    fn cuMemFreeAsync(&mut self, address: u64, stream: Handle) -> Result {
        let stream = self.resolve_stream(stream)?;
        if address == 0 {
            return Ok(());
        }
        if self.is_captured(stream)? {
            // A graph can free only what a graph allocates, which is not known yet.
            if self.memory.find(address).is_none_or(|allocation| allocation.is_known) {
                return Err(CUDA_ERROR_INVALID_VALUE);
            }
            return self.submit(stream, Work::Free(address));
        }
        self.forbid_beside_capture()?;
        self.allocation_at(address)?.is_known = false;
        self.submit(stream, Work::Free(address))
    }

    /// The memory itself is made when it is mapped, on the device of the current context.
    fn cuMemCreate(&mut self, handle: Out<Handle>, _len: usize) -> Result {
        answer(handle, new_handle())
    }

    /// A `wanted` address other than 0 is granted if no allocation is there. Ask only for the gap
    /// that follows an earlier reservation.
    fn cuMemAddressReserve(
        &mut self,
        address: Out<u64>,
        len: usize,
        _alignment: usize,
        wanted: u64,
    ) -> Result {
        let is_granted = wanted != 0 && self.memory.find(wanted).is_none();
        answer(address, if is_granted { wanted } else { self.memory.reserve(len) })
    }

    fn cuMemMap(&mut self, address: u64, len: usize) -> Result {
        let context = self.current_context()?;
        let (kind, device) = (Kind::Mapped { has_access: false }, self.device_of(context)?);
        self.memory.allocate(Some(address), kind, len, device, context);
        Ok(())
    }

    fn cuMemSetAccess(&mut self, address: u64, _len: usize, access: &CUmemAccessDesc) -> Result {
        let Kind::Mapped { has_access } = &mut self.allocation_at(address)?.kind else {
            return Err(CUDA_ERROR_INVALID_VALUE);
        };
        *has_access = access.flags != CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_NONE;
        Ok(())
    }
);
