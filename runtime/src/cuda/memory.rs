//! What the driver knows of an address. None of these calls disturbs a capture.

use cudarc::driver::sys::{self, CUpointer_attribute};

/// A pointer's attribute of at most eight bytes, or 0 if the driver does not know the pointer. The
/// call for one attribute would fail then, which compute-sanitizer reports.
#[inline]
fn attribute(address: u64, mut attribute: CUpointer_attribute) -> u64 {
    let mut value = 0_u64;
    let mut values = [(&raw mut value).cast()];
    // SAFETY: the address is only looked up, and the attributes that we ask for fit `value`.
    let _ = unsafe { sys::cuPointerGetAttributes(1, &mut attribute, values.as_mut_ptr(), address) };
    value
}

/// Whether the bus reaches host memory at `address` directly, because it is pinned or unified.
#[inline]
pub(super) fn is_pinned(address: u64) -> bool {
    attribute(address, CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE) != 0
}

/// Whether both the host and the device can use the memory at `address`.
#[inline]
pub(super) fn is_unified(address: u64) -> bool {
    attribute(address, CUpointer_attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED) != 0
}

/// Whether kernels of the current context can use `address`. That holds for all memory on the same
/// device, and for a peer's once access is enabled.
pub(super) fn is_reachable(address: u64) -> bool {
    let ask = |attribute| {
        let mut value = 0_u64;
        // SAFETY: the address is only looked up, and both attributes fit `value`.
        unsafe { sys::cuPointerGetAttribute((&raw mut value).cast(), attribute, address) }
            .result()
            .map(|()| value)
    };
    // It is this call's failure that the driver documents as "no kernel here can access it".
    ask(CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER).is_ok()
        && ask(CUpointer_attribute::CU_POINTER_ATTRIBUTE_ACCESS_FLAGS) != Ok(0)
}
