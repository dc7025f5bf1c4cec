//! Two devices, each with the limits of an H100.

use cudarc::driver::sys::CUdevice_attribute::{self, *};
use cudarc::driver::sys::CUresult;

use super::{Out, answer, exports};
use crate::Result;
use crate::machine::Machine;

const DEVICES: i32 = 2;

/// The index of `device`, if there is such a device.
pub fn index(device: i32) -> Result<usize> {
    if !(0..DEVICES).contains(&device) {
        return Err(CUresult::CUDA_ERROR_INVALID_DEVICE);
    }
    Ok(device as usize)
}

impl Machine {
    pub fn attribute(&self, attribute: CUdevice_attribute) -> u32 {
        if let Some(value) = self.settings.attributes.get(&attribute) {
            return value.cast_unsigned();
        }
        match attribute {
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => 9,
            CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => 132,
            CU_DEVICE_ATTRIBUTE_WARP_SIZE => 32,

            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X => i32::MAX.cast_unsigned(),
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y | CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z => 65_535,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X | CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y => 1024,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z => 64,

            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK => 1024,
            CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK => 65_536,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK => 48 << 10,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => 227 << 10,
            CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK => 1 << 10,

            CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR => 32,
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR => 2048,
            CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR => 65_536,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR => 228 << 10,

            CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH
            | CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS
            | CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH
            | CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY
            | CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING => 1,
            _ => 0,
        }
    }
}

exports!(
    fn cuDeviceGetCount(&mut self, count: Out<i32>) -> Result {
        answer(count, DEVICES)
    }

    fn cuDeviceGet(&mut self, device: Out<i32>, ordinal: i32) -> Result {
        index(ordinal)?;
        answer(device, ordinal)
    }

    fn cuDeviceGetAttribute(
        &mut self,
        value: Out<u32>,
        attribute: CUdevice_attribute,
        device: i32,
    ) -> Result {
        index(device)?;
        answer(value, self.attribute(attribute))
    }
);
