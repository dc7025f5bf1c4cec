//! What the driver says about an address.

use std::ffi::c_void;

use cudarc::driver::sys::CUmemorytype::{CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST};
use cudarc::driver::sys::CUpointer_attribute::{self, *};
use cudarc::driver::sys::CUresult::*;

use super::{Out, exports};
use crate::Result;
use crate::machine::Machine;
use crate::memory::Kind;

const READ_AND_WRITE: u64 = 3;

impl Machine {
    /// An attribute's value, or `None` if the address has none.
    fn pointer_attribute(
        &mut self,
        attribute: CUpointer_attribute,
        address: u64,
    ) -> Result<Option<u64>> {
        let device = self.current_context().and_then(|context| self.device_of(context));
        let Some(allocation) = self.memory.find_known(address) else { return Ok(None) };
        let is_reachable = device.map(|device| allocation.is_reachable_from(device));
        let value = match attribute {
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE => match allocation.kind {
                Kind::Pinned => CU_MEMORYTYPE_HOST as u64,
                _ => CU_MEMORYTYPE_DEVICE as u64,
            },
            CU_POINTER_ATTRIBUTE_IS_MANAGED => matches!(allocation.kind, Kind::Unified(_)).into(),
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => allocation.device as u64,
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => allocation.address,
            // Only whether there is one is modelled, and not the handle.
            CU_POINTER_ATTRIBUTE_CONTEXT => {
                (!matches!(allocation.kind, Kind::Pool | Kind::Mapped { .. })).into()
            }
            CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE => (allocation.kind == Kind::Pool).into(),
            CU_POINTER_ATTRIBUTE_RANGE_SIZE => allocation.len as u64,
            CU_POINTER_ATTRIBUTE_ACCESS_FLAGS if is_reachable? => READ_AND_WRITE,
            CU_POINTER_ATTRIBUTE_ACCESS_FLAGS => 0,
            CU_POINTER_ATTRIBUTE_DEVICE_POINTER => return Ok(is_reachable?.then_some(address)),
            _ => return Err(self.not_simulated(&format!("`{attribute:?}`"))),
        };
        Ok(Some(value))
    }

    /// # Safety
    ///
    /// `place` has room for the type of `attribute`.
    unsafe fn store(
        &mut self,
        attribute: CUpointer_attribute,
        value: u64,
        place: *mut c_void,
    ) -> Result {
        let width = match attribute {
            CU_POINTER_ATTRIBUTE_DEVICE_POINTER
            | CU_POINTER_ATTRIBUTE_CONTEXT
            | CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE
            | CU_POINTER_ATTRIBUTE_RANGE_START_ADDR
            | CU_POINTER_ATTRIBUTE_RANGE_SIZE => 8,
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE
            | CU_POINTER_ATTRIBUTE_IS_MANAGED
            | CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
            | CU_POINTER_ATTRIBUTE_ACCESS_FLAGS => 4,
            _ => return Err(self.not_simulated(&format!("`{attribute:?}`"))),
        };
        // SAFETY: `width` is the size of the attribute's type, for which the caller gives room.
        unsafe { place.cast::<u8>().copy_from(value.to_le_bytes().as_ptr(), width) };
        Ok(())
    }
}

exports!(
    fn cuMemGetAddressRange_v2(
        &mut self,
        start: Option<Out<u64>>,
        len: Option<Out<usize>>,
        address: u64,
    ) -> Result {
        self.current_context()?;
        let allocation = self.memory.find_known(address).ok_or(CUDA_ERROR_NOT_FOUND)?;
        if allocation.kind == (Kind::Mapped { has_access: false }) {
            return Err(CUDA_ERROR_NOT_FOUND);
        }
        if let Some(start) = start {
            start.write(allocation.address);
        }
        if let Some(len) = len {
            len.write(allocation.len);
        }
        Ok(())
    }

    unsafe fn cuPointerGetAttribute(
        &mut self,
        place: *mut c_void,
        attribute: CUpointer_attribute,
        address: u64,
    ) -> Result {
        let value = self.pointer_attribute(attribute, address)?.ok_or(CUDA_ERROR_INVALID_VALUE)?;
        // SAFETY: the caller gives room for the attribute that it asks for.
        unsafe { self.store(attribute, value, place) }
    }

    /// Unlike the call for one attribute, this one gives zeros for an unknown address.
    unsafe fn cuPointerGetAttributes(
        &mut self,
        count: u32,
        attributes: *const CUpointer_attribute,
        places: *const *mut c_void,
        address: u64,
    ) -> Result {
        for at in 0..count as usize {
            // SAFETY: the caller passes two arrays of `count` elements.
            let (attribute, place) = unsafe { (*attributes.add(at), *places.add(at)) };
            let value = self.pointer_attribute(attribute, address)?.unwrap_or(0);
            // SAFETY: the caller gives room for each attribute that it asks for.
            unsafe { self.store(attribute, value, place) }?;
        }
        Ok(())
    }
);
