//! What the driver knows of an address. None of these calls disturbs a capture.

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUpointer_attribute::{self, *};
use cudarc::driver::sys::{self, CUmemorytype};
use cudarc::driver::{CudaContext, CudaStream};

use super::capture::is_clear_of_captures;
use super::heap::may_have_heap;
use super::introspection::device_attribute;
use crate::dry_run::verdict::{Location, Memory};

/// A pointer's attributes of at most eight bytes, each 0 if the driver does not know the pointer.
/// The call for one attribute would fail then, which compute-sanitizer reports.
#[inline]
fn attributes<const N: usize>(
    address: u64,
    mut names: [CUpointer_attribute; N],
) -> Option<[u64; N]> {
    let mut values = [0_u64; N];
    let mut places = values.each_mut().map(|value| std::ptr::from_mut(value).cast());
    // SAFETY: the driver does not dereference the address. Both arrays have `N` elements, and each
    // attribute that this file asks for fits the eight bytes that its pointer leads to. The driver
    // promises nothing for memory that has gone back to a pool. We ask about such an address only for
    // a launch whose kernel would use it, which that launch's caller has promised not to make.
    let asked = unsafe {
        sys::cuPointerGetAttributes(N as u32, names.as_mut_ptr(), places.as_mut_ptr(), address)
    };
    asked.result().ok()?;
    Some(values)
}

/// Whether the bus reaches `slice` directly, because it is pinned or unified.
#[inline]
pub(crate) fn is_pinned<T>(slice: &[T]) -> bool {
    let address = slice.as_ptr().addr() as u64;
    attributes(address, [CU_POINTER_ATTRIBUTE_MEMORY_TYPE]).is_some_and(|[kind]| kind != 0)
}

/// Whether an upload from `address` surely goes through the driver's own staging. That takes pageable
/// memory, and a device that does not share the host's page tables, as one beside a Grace CPU does.
#[inline]
pub(crate) fn is_staged_by_driver(context: &CudaContext, address: u64) -> bool {
    attributes(address, [CU_POINTER_ATTRIBUTE_MEMORY_TYPE]) == Some([0])
        && device_attribute(
            context,
            CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
        ) == Ok(0)
}

/// Whether both the host and the device can use the memory at `address`.
#[inline]
pub(crate) fn is_unified(address: u64) -> bool {
    attributes(address, [CU_POINTER_ATTRIBUTE_IS_MANAGED])
        .is_some_and(|[is_managed]| is_managed != 0)
}

/// Whether kernels of the current context can use `address`. That holds for all memory on the same
/// device, and for a peer's once access is enabled.
pub(crate) fn is_reachable(address: u64) -> bool {
    if attributes(address, [CU_POINTER_ATTRIBUTE_MEMORY_TYPE]) == Some([0]) {
        return false;
    }
    let ask = |attribute| {
        let mut value = 0_u64;
        // SAFETY: the driver does not dereference the address, and both attributes below fit `value`.
        unsafe { sys::cuPointerGetAttribute((&raw mut value).cast(), attribute, address) }
            .result()
            .map(|()| value)
    };
    // It is this call's failure that the driver documents as "no kernel here can access it".
    ask(CU_POINTER_ATTRIBUTE_DEVICE_POINTER).is_ok()
        && ask(CU_POINTER_ATTRIBUTE_ACCESS_FLAGS) != Ok(0)
}

/// Memory as a kernel that is launched on `stream` will find it. The stream's context is current.
pub(crate) struct DriverMemory<'a> {
    pub stream: &'a CudaStream,
    /// Whether the launch may go into a graph by other means than a capture.
    pub may_run_later: bool,
}

impl Memory for DriverMemory<'_> {
    fn locate(&self, address: u64) -> Location {
        // This range is all that was reserved, where `cuMemGetAddressRange` gives one mapping in it.
        let names = [
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
            CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        ];
        let Some([kind, start, size]) = attributes(address, names) else {
            return Location::CannotTell;
        };
        if kind != 0 && size != 0 {
            return Location::Allocation { start, size };
        }
        let is_reserved = kind != 0 || size != 0;
        // What a graph allocates is unknown to the driver until the graph has been launched.
        let may_be_in_graph = self.may_run_later || !is_clear_of_captures(self.stream);
        let context = self.stream.context();
        // Under HMM or on Grace, a device can use any of the host's memory.
        let may_be_on_host =
            device_attribute(context, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) != Ok(0);
        if is_reserved || may_be_in_graph || may_be_on_host || may_have_heap(context) {
            Location::CannotTell
        } else {
            Location::Inaccessible
        }
    }

    fn may_join_neighbour(&self, address: u64) -> bool {
        let names = [
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_CONTEXT,
            CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
        ];
        let Some([kind, context, pool]) = attributes(address, names) else { return true };
        // Host memory can be registered in pieces, and what `cuMemMap` maps has no context or pool.
        kind == CUmemorytype::CU_MEMORYTYPE_HOST as u64 || (context == 0 && pool == 0)
    }
}
