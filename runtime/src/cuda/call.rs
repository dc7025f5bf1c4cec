//! The driver call that queues a kernel.

use std::ffi::c_void;

use cudarc::driver::{CudaStream, DriverError, LaunchConfig, result};

use super::capture::{is_capturing, rehearse};
use super::kernel::Inner;
use crate::error::Result;

/// All that the driver is told of a launch, beside the kernel, the stream and the arguments.
pub(super) struct Call {
    pub config: LaunchConfig,
    pub is_cooperative: bool,
}

impl Call {
    #[inline]
    pub fn is_plain(&self) -> bool {
        !self.is_cooperative
    }
}

impl Inner {
    /// Queues the kernel. If the driver rejects it, the error says why and no capture is spoilt.
    ///
    /// # Safety
    ///
    /// `parameters` are those that `submit` gives, and the contract of `Kernel::launch` holds.
    #[inline]
    pub unsafe fn queue(
        &self,
        stream: &CudaStream,
        call: &Call,
        parameters: &mut [*mut c_void],
    ) -> Result<()> {
        let explain = |error| self.explain(error, stream, call);
        // SAFETY: the two methods have one contract.
        let mut call_driver =
            |stream: &CudaStream| unsafe { self.call_driver(stream, call, parameters) };
        if self.may_be_rejected(stream, call) && is_capturing(stream)? {
            rehearse(stream.context(), &mut call_driver)?.map_err(explain)?;
        }
        call_driver(stream).map_err(explain)
    }

    /// # Safety
    ///
    /// As for [`queue`](Self::queue).
    #[inline]
    unsafe fn call_driver(
        &self,
        stream: &CudaStream,
        call: &Call,
        parameters: &mut [*mut c_void],
    ) -> Result<(), DriverError> {
        let (function, stream) = (self.function.cu_function(), stream.cu_stream());
        let LaunchConfig { grid_dim: grid, block_dim: block, shared_mem_bytes: shared } =
            call.config;
        // SAFETY: each parameter has a pointer to at least its size, or else the evidence is none
        // and the user vouches for that, as for what the kernel does.
        unsafe {
            if call.is_cooperative {
                result::launch_cooperative_kernel(function, grid, block, shared, stream, parameters)
            } else {
                result::launch_kernel(function, grid, block, shared, stream, parameters)
            }
        }
    }
}
