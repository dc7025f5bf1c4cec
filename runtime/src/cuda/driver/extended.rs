//! `cuLaunchKernelEx`, which cudarc declares only from CUDA 11.8 on.

use std::ffi::c_void;

use cudarc::driver::sys::{CUfunction, CUresult, CUstream};
use cudarc::driver::{DriverError, LaunchConfig};

use super::newer;

/// It returns a `CUresult`, which [`to_result`] makes one of cudarc's.
pub(crate) type LaunchExtended =
    unsafe extern "C" fn(*const Config, CUfunction, *mut *mut c_void, *mut *mut c_void) -> u32;

/// `CUDA_ERROR_INVALID_CLUSTER_SIZE`, which cudarc's enum has only from CUDA 11.8 on.
pub(crate) const INVALID_CLUSTER_SIZE: u32 = 912;

/// The driver's `code` as cudarc's result. A rejected cluster becomes "invalid value", since older
/// bindings have no variant for it.
fn to_result(code: u32) -> Result<(), DriverError> {
    if code == INVALID_CLUSTER_SIZE {
        return Err(DriverError(CUresult::CUDA_ERROR_INVALID_VALUE));
    }
    // SAFETY: any other code is one that `cuLaunchKernel` or `cuLaunchCooperativeKernel` returns too,
    // and cudarc declares those to return this enum.
    unsafe { std::mem::transmute::<u32, CUresult>(code) }.result()
}

/// `CUlaunchConfig`.
#[repr(C)]
pub(crate) struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared: u32,
    stream: CUstream,
    attributes: *const Attribute,
    attribute_count: u32,
}

/// `CUlaunchAttribute`. Its value is a union of 64 bytes, in which ours are all 32-bit numbers.
#[repr(C, align(8))]
pub(crate) struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

// Values of `CUlaunchAttributeID`.
pub(crate) const COOPERATIVE: u32 = 2;
pub(crate) const CLUSTER_DIMENSION: u32 = 4;
pub(crate) const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;
pub(crate) const PRIORITY: u32 = 8;

impl Attribute {
    pub fn new(id: u32, numbers: &[u32]) -> Self {
        let mut value = [0; 16];
        value[..numbers.len()].copy_from_slice(numbers);
        Self { id, padding: 0, value }
    }
}

/// Queues `function`, or fails with "not supported" if the driver is too old.
///
/// # Safety
///
/// As for cudarc's `result::launch_kernel`.
pub(crate) unsafe fn launch_extended(
    function: CUfunction,
    config: LaunchConfig,
    attributes: &[Attribute],
    stream: CUstream,
    parameters: &mut [*mut c_void],
) -> Result<(), DriverError> {
    let missing = DriverError(CUresult::CUDA_ERROR_NOT_SUPPORTED);
    let launch = newer::functions().launch_extended.ok_or(missing)?;
    let config = Config {
        grid: config.grid_dim.into(),
        block: config.block_dim.into(),
        dynamic_shared: config.shared_mem_bytes,
        stream,
        attributes: attributes.as_ptr(),
        attribute_count: attributes.len() as u32,
    };
    // SAFETY: `config` points to `attributes`, which are borrowed. The caller vouches for the rest.
    to_result(unsafe { launch(&config, function, parameters.as_mut_ptr(), std::ptr::null_mut()) })
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use cudarc::driver::sys::CUlaunchAttributeID::*;
    use cudarc::driver::sys::{CUlaunchAttribute, CUlaunchConfig};

    use super::*;

    #[test]
    fn our_declarations_agree_with_those_generated_from_the_header() {
        assert_eq!(size_of::<Config>(), size_of::<CUlaunchConfig>());
        assert_eq!(offset_of!(Config, block), offset_of!(CUlaunchConfig, blockDimX));
        assert_eq!(offset_of!(Config, dynamic_shared), offset_of!(CUlaunchConfig, sharedMemBytes));
        assert_eq!(offset_of!(Config, stream), offset_of!(CUlaunchConfig, hStream));
        assert_eq!(offset_of!(Config, attributes), offset_of!(CUlaunchConfig, attrs));
        assert_eq!(offset_of!(Config, attribute_count), offset_of!(CUlaunchConfig, numAttrs));
        assert_eq!(size_of::<Attribute>(), size_of::<CUlaunchAttribute>());
        assert_eq!(offset_of!(Attribute, value), offset_of!(CUlaunchAttribute, value));
        let ids = [
            CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
            CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
            CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            CU_LAUNCH_ATTRIBUTE_PRIORITY,
        ];
        let ours = [COOPERATIVE, CLUSTER_DIMENSION, PROGRAMMATIC_STREAM_SERIALIZATION, PRIORITY];
        assert_eq!(ids.map(|id| id as u32), ours);
    }
}
