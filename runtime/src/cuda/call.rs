//! The driver call that queues a kernel.

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaStream, DriverError, LaunchConfig, result};

use super::capture::{is_capturing, rehearse};
use super::extended::{Config, to_result};
use super::kernel::Inner;
use super::newer;
use super::options::LaunchOptions;
use crate::check::geometry::Geometry;
use crate::error::Result;

/// All that the driver is told of a launch, beside the kernel, the stream and the arguments.
pub(super) struct Call {
    pub config: LaunchConfig,
    pub options: LaunchOptions,
    /// Whether the call to the driver is the user's own.
    pub is_raw: bool,
}

impl Call {
    #[inline]
    pub fn new(config: LaunchConfig, options: LaunchOptions) -> Self {
        Self { config, options, is_raw: false }
    }

    #[inline]
    pub fn geometry(&self) -> Geometry {
        Geometry {
            grid: self.config.grid_dim.into(),
            block: self.config.block_dim.into(),
            cluster: self.options.cluster,
            dynamic_shared: self.config.shared_mem_bytes,
        }
    }
}

impl Inner {
    /// Queues the kernel. If the driver rejects it, the error says why and no capture is spoilt.
    ///
    /// # Safety
    ///
    /// `parameters` are those that `submit` has checked, and the user has vouched for what the kernel
    /// does with them, as `Kernel::launch` demands.
    #[inline]
    pub unsafe fn queue(
        &self,
        stream: &CudaStream,
        call: &Call,
        parameters: &mut [*mut c_void],
    ) -> Result<()> {
        let explain = |error| self.explain(error, stream, call);
        // SAFETY: the parameters are checked, and the user has vouched for the kernel. A rehearsal
        // on another stream runs nothing.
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
    #[inline(always)]
    unsafe fn call_driver(
        &self,
        stream: &CudaStream,
        Call { config, options, .. }: &Call,
        parameters: &mut [*mut c_void],
    ) -> Result<(), DriverError> {
        let (function, stream) = (self.function.cu_function(), stream.cu_stream());
        let LaunchConfig { grid_dim: grid, block_dim: block, shared_mem_bytes: shared } = *config;
        // SAFETY: the check has shown that each of the kernel's parameters has a pointer to at least
        // its size. Where there was no evidence, the user has vouched for that, as for what the
        // kernel does. `self` keeps the function loaded, and the stream is borrowed.
        unsafe {
            if options.is_extended() {
                let missing = DriverError(CUresult::CUDA_ERROR_NOT_SUPPORTED);
                let launch = newer::functions().launch_extended.ok_or(missing)?;
                Config::with(*config, options, stream, |config| {
                    to_result(launch(config, function, parameters.as_mut_ptr(), ptr::null_mut()))
                })
            } else if options.is_cooperative {
                result::launch_cooperative_kernel(function, grid, block, shared, stream, parameters)
            } else {
                result::launch_kernel(function, grid, block, shared, stream, parameters)
            }
        }
    }
}
