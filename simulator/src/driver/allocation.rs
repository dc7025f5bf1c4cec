//! Allocating and freeing each kind of memory.

use cudarc::driver::sys::CUmemAttach_flags::*;
use cudarc::driver::sys::CUresult::*;
use cudarc::driver::sys::{CUmemAccess_flags, CUmemAccessDesc};

use super::{Out, answer, exports};
use crate::Result;
use crate::machine::Machine;
use crate::memory::{Allocation, Attachment, Kind, is_of_host};
use crate::queue::Work;
use crate::table::{Handle, new_handle};

/// From this size on, the host is asked whether it has the memory.
const LARGE: usize = 64 << 20;

// The calls take these flags as a plain number, which may be none of them.
const GLOBAL: u32 = CU_MEM_ATTACH_GLOBAL as u32;
const HOST: u32 = CU_MEM_ATTACH_HOST as u32;
const SINGLE: u32 = CU_MEM_ATTACH_SINGLE as u32;

impl Machine {
    pub fn allocate(&mut self, kind: Kind, len: usize, context: Handle) -> Result<u64> {
        self.take_room(len)?;
        Ok(self.memory.allocate(None, kind, len, self.device_of(context)?, context))
    }

    /// Counts `len` more bytes against the limit.
    fn take_room(&mut self, len: usize) -> Result {
        let limit = self.settings.memory_limit;
        if len > limit.saturating_sub(self.allocated) {
            self.count_allocated();
        }
        if len > limit.saturating_sub(self.allocated) {
            let reason = format!(
                "{len} more bytes do not fit the simulator's memory, which has a limit of {limit} \
                 bytes with {} in use; use smaller buffers, or call `set_memory_limit`",
                self.allocated
            );
            return Err(self.refuse(CUDA_ERROR_OUT_OF_MEMORY, reason));
        }
        // The compiler would assume that an allocation which nothing uses succeeds.
        if len >= LARGE && std::hint::black_box(&mut Vec::<u8>::new()).try_reserve(len).is_err() {
            let reason =
                format!("the host has no {len} bytes for the simulator; use smaller buffers");
            return Err(self.refuse(CUDA_ERROR_OUT_OF_MEMORY, reason));
        }
        self.allocated += len;
        Ok(())
    }

    fn count_allocated(&mut self) {
        let known = self.memory.allocations().filter(|allocation| allocation.is_known);
        self.allocated = known.map(|allocation| allocation.len).sum();
    }

    fn check_unified(&mut self, address: u64) -> Result {
        match self.memory.find_known(address) {
            Some(Allocation { kind: Kind::Unified(_), .. }) => Ok(()),
            _ => Err(CUDA_ERROR_INVALID_VALUE),
        }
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
    pub(super) fn allocation_at(&mut self, address: u64) -> Result<&mut Allocation> {
        let found = self.memory.find_known(address);
        found.filter(|allocation| allocation.address == address).ok_or(CUDA_ERROR_INVALID_VALUE)
    }

    /// Waits for the allocation's context first, as the driver does.
    pub fn free_now(&mut self, address: u64) -> Result {
        let context = self.allocation_at(address)?.context;
        self.wait_for_context(context)?;
        self.allocation_at(address)?.is_known = false;
        let actor = self.host_actor("free");
        self.memory.end_life(&actor, address).map_err(|_| CUDA_ERROR_INVALID_VALUE)?;
        self.remember_freed(address);
        Ok(())
    }

    /// The driver knows an address from when its allocation is queued until its free is.
    pub fn update_known_addresses(&mut self, work: &Work) {
        let (Work::Allocate { address, .. } | Work::Free(address)) = *work else { return };
        if let Some(allocation) = self.memory.find(address) {
            allocation.is_known = matches!(work, Work::Allocate { .. });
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

    fn cuMemAllocManaged(&mut self, address: Out<u64>, len: usize, flags: u32) -> Result {
        let attachment = match flags {
            GLOBAL => Attachment::Global,
            HOST => Attachment::Host,
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        };
        answer(address, self.allocate_now(Kind::Unified(attachment), len)?)
    }

    fn cuStreamAttachMemAsync(
        &mut self,
        stream: Handle,
        address: u64,
        _len: usize,
        flags: u32,
    ) -> Result {
        let stream = self.resolve_stream(stream)?;
        let Kind::Unified(attachment) = &mut self.allocation_at(address)?.kind else {
            return Err(CUDA_ERROR_INVALID_VALUE);
        };
        *attachment = match flags {
            GLOBAL => Attachment::Global,
            HOST => Attachment::Host,
            SINGLE => Attachment::Stream(stream),
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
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

    fn cuMemAllocHost_v2(&mut self, address: Out<u64>, len: usize) -> Result {
        self.cuMemHostAlloc(address, len, 0)
    }

    fn cuMemHostGetDevicePointer_v2(&mut self, on_device: Out<u64>, address: u64) -> Result {
        let found = self.memory.find_known(address).filter(|found| found.kind == Kind::Pinned);
        answer(on_device, found.map(|_| address).ok_or(CUDA_ERROR_INVALID_VALUE)?)
    }

    fn cuMemGetInfo_v2(&mut self, free: Out<usize>, total: Out<usize>) -> Result {
        self.current_context()?;
        self.count_allocated();
        free.write(self.settings.memory_limit.saturating_sub(self.allocated));
        answer(total, self.settings.memory_limit)
    }

    // Advice and prefetches change only the speed.
    fn cuMemAdvise(&mut self, address: u64) -> Result {
        self.check_unified(address)
    }

    fn cuMemAdvise_v2(&mut self, address: u64) -> Result {
        self.check_unified(address)
    }

    fn cuMemPrefetchAsync(&mut self, address: u64) -> Result {
        self.check_unified(address)
    }

    fn cuMemPrefetchAsync_v2(&mut self, address: u64) -> Result {
        self.check_unified(address)
    }

    /// The memory itself is made when it is mapped, on the device of the current context.
    fn cuMemCreate(&mut self, handle: Out<Handle>, _len: usize) -> Result {
        answer(handle, new_handle())
    }

    /// A `wanted` address of a device is granted if no allocation is there. Ask only for the gap
    /// that follows an earlier reservation.
    fn cuMemAddressReserve(
        &mut self,
        address: Out<u64>,
        len: usize,
        _alignment: usize,
        wanted: u64,
    ) -> Result {
        let is_granted = !is_of_host(wanted) && self.memory.find(wanted).is_none();
        answer(address, if is_granted { wanted } else { self.memory.reserve(len) })
    }

    fn cuMemMap(&mut self, address: u64, len: usize) -> Result {
        let context = self.current_context()?;
        self.take_room(len)?;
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
