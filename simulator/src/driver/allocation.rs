//! Allocating and freeing each kind of memory.

use std::ffi::c_void;

use cudarc::driver::sys::CUmemAttach_flags::{self, *};
use cudarc::driver::sys::CUresult::{self, *};
use cudarc::driver::sys::{CUmemAccess_flags, CUmemAccessDesc};

use super::{Out, call};
use crate::Result;
use crate::machine::Machine;
use crate::memory::{Allocation, Attachment, Kind};
use crate::pages::Pages;
use crate::queue::Work;
use crate::table::{Handle, new_handle};

/// The most that one allocation can have. It comes out of the host's memory.
const LARGEST: usize = 1 << 30;

impl Machine {
    pub fn allocate(&mut self, kind: Kind, len: usize, context: Handle) -> Result<u64> {
        if len > LARGEST {
            return Err(CUDA_ERROR_OUT_OF_MEMORY);
        }
        Ok(self.memory.allocate(kind, len, self.device_of(context)?, context))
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

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(address: Out<u64>, len: usize) -> CUresult {
    call("cuMemAlloc", |machine| {
        address.write(machine.allocate_now(Kind::Plain, len)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostAlloc(address: Out<u64>, len: usize, _flags: u32) -> CUresult {
    call("cuMemHostAlloc", |machine| {
        address.write(machine.allocate_now(Kind::Pinned, len)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocManaged(
    address: Out<u64>,
    len: usize,
    flags: CUmemAttach_flags,
) -> CUresult {
    call("cuMemAllocManaged", |machine| {
        let attachment = match flags {
            CU_MEM_ATTACH_GLOBAL => Attachment::Global,
            CU_MEM_ATTACH_HOST => Attachment::Host,
            CU_MEM_ATTACH_SINGLE => return Err(CUDA_ERROR_INVALID_VALUE),
        };
        address.write(machine.allocate_now(Kind::Unified(attachment), len)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamAttachMemAsync(
    stream: Handle,
    address: u64,
    _len: usize,
    flags: CUmemAttach_flags,
) -> CUresult {
    call("cuStreamAttachMemAsync", |machine| {
        let stream = machine.resolve_stream(stream)?;
        let Kind::Unified(attachment) = &mut machine.allocation_at(address)?.kind else {
            return Err(CUDA_ERROR_INVALID_VALUE);
        };
        *attachment = match flags {
            CU_MEM_ATTACH_GLOBAL => Attachment::Global,
            CU_MEM_ATTACH_HOST => Attachment::Host,
            CU_MEM_ATTACH_SINGLE => Attachment::Stream(stream),
        };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: u64) -> CUresult {
    call("cuMemFree", |machine| {
        machine.forbid_beside_capture()?;
        if address == 0 { Ok(()) } else { machine.free_now(address) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeHost(address: u64) -> CUresult {
    call("cuMemFreeHost", |machine| {
        machine.forbid_beside_capture()?;
        machine.free_now(address)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocAsync(address: Out<u64>, len: usize, stream: Handle) -> CUresult {
    call("cuMemAllocAsync", |machine| {
        let (address, stream) = (address.write(0), machine.resolve_stream(stream)?);
        let is_captured = machine.is_captured(stream)?;
        if !is_captured {
            machine.forbid_beside_capture()?;
        }
        if len == 0 {
            return Ok(());
        }
        *address = machine.allocate(Kind::Pool, len, machine.streams.get(stream)?.context)?;
        // A graph's allocation exists once the graph is launched.
        machine.allocation_at(*address)?.is_known = !is_captured;
        machine.submit(stream, Work::Allocate(*address))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeAsync(address: u64, stream: Handle) -> CUresult {
    call("cuMemFreeAsync", |machine| {
        let stream = machine.resolve_stream(stream)?;
        if address == 0 {
            return Ok(());
        }
        if machine.is_captured(stream)? {
            // A graph can free only what a graph allocates, which is not known yet.
            if machine.memory.find(address).is_none_or(|allocation| allocation.is_known) {
                return Err(CUDA_ERROR_INVALID_VALUE);
            }
            return machine.submit(stream, Work::Free(address));
        }
        machine.forbid_beside_capture()?;
        machine.allocation_at(address)?.is_known = false;
        machine.submit(stream, Work::Free(address))
    })
}

/// The memory itself is made when it is mapped, on the device of the current context.
#[unsafe(no_mangle)]
extern "C" fn cuMemCreate(handle: Out<Handle>, _len: usize, _: *const c_void, _: u64) -> CUresult {
    call("cuMemCreate", |_| {
        handle.write(new_handle());
        Ok(())
    })
}

/// A `wanted` address other than 0 is granted if no allocation is there. Ask only for the gap that
/// follows an earlier reservation.
#[unsafe(no_mangle)]
extern "C" fn cuMemAddressReserve(
    address: Out<u64>,
    len: usize,
    _alignment: usize,
    wanted: u64,
) -> CUresult {
    call("cuMemAddressReserve", |machine| {
        let is_granted = wanted != 0 && machine.memory.find(wanted).is_none();
        address.write(if is_granted { wanted } else { machine.memory.reserve(len) });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemMap(address: u64, len: usize) -> CUresult {
    call("cuMemMap", |machine| {
        let context = machine.current_context()?;
        let (kind, device) = (Kind::Mapped { has_access: false }, machine.device_of(context)?);
        machine.memory.insert(Allocation::new(
            address,
            len,
            kind,
            device,
            context,
            Pages::new(len),
        ));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemSetAccess(address: u64, _len: usize, access: &CUmemAccessDesc) -> CUresult {
    call("cuMemSetAccess", |machine| {
        let Kind::Mapped { has_access } = &mut machine.allocation_at(address)?.kind else {
            return Err(CUDA_ERROR_INVALID_VALUE);
        };
        *has_access = access.flags != CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_NONE;
        Ok(())
    })
}
