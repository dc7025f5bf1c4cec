//! The driver call that queues a kernel: ours, or the user's own.

use std::ffi::c_void;

use cudarc::driver::sys::{CUevent_flags, CUfunction, CUstream};
use cudarc::driver::{CudaEvent, CudaFunction, CudaStream, DriverError, LaunchConfig, result};

use super::options::LaunchOptions;
use crate::check::geometry::Geometry;
use crate::cuda::driver::extended::launch_extended;

/// A checked launch in the driver's terms, for a call of your own; see
/// [`Kernel::launch_raw`](crate::Kernel::launch_raw).
#[derive(Debug)]
#[non_exhaustive]
pub struct RawLaunch<'a> {
    /// The kernel.
    pub function: CUfunction,
    /// The stream, whose context is current and which has waited for the buffers.
    pub stream: CUstream,
    /// The grid, block and shared memory that were checked.
    pub config: LaunchConfig,
    /// The driver's `kernelParams`: a pointer to each parameter's bytes. They are for reading only,
    /// need not be aligned, and are valid until your call returns.
    pub parameters: &'a mut [*mut c_void],
}

/// All that the driver is told of a launch, beside the kernel and the arguments.
pub(in crate::cuda) struct Call<'a> {
    pub stream: &'a CudaStream,
    pub config: LaunchConfig,
    pub options: LaunchOptions,
    /// Whether the call to the driver is the user's own.
    pub is_raw: bool,
}

/// The events from just before and just after a kernel, for a launch that asks for them.
pub(super) struct Timing {
    pub flags: CUevent_flags,
    pub start: Option<CudaEvent>,
    pub end: Option<CudaEvent>,
}

impl Call<'_> {
    #[inline]
    pub fn geometry(&self) -> Geometry {
        Geometry {
            grid: self.config.grid_dim.into(),
            block: self.config.block_dim.into(),
            cluster: self.options.cluster,
            dynamic_shared: self.config.shared_mem_bytes,
        }
    }

    /// Makes the call on `stream`, which in a rehearsal is not its own.
    ///
    /// # Safety
    ///
    /// `parameters` have been checked against `function`, and the user has vouched for the kernel or it
    /// is the copy of an admitted safe launch.
    #[inline(always)]
    pub unsafe fn make(
        &self,
        function: &CudaFunction,
        stream: &CudaStream,
        parameters: &mut [*mut c_void],
    ) -> Result<(), DriverError> {
        let (function, stream) = (function.cu_function(), stream.cu_stream());
        let LaunchConfig { grid_dim: grid, block_dim: block, shared_mem_bytes: shared } =
            self.config;
        // SAFETY: the check has shown that each of the kernel's parameters has a pointer to at least
        // its size. Where there was no evidence, the user has vouched for that, as for what the
        // kernel does. The function and the stream are borrowed, so both handles are valid.
        unsafe {
            if self.options.is_plain() {
                result::launch_kernel(function, grid, block, shared, stream, parameters)
            } else {
                self.make_with_options(function, stream, parameters)
            }
        }
    }

    /// # Safety
    ///
    /// As for [`make`](Self::make), and both handles are valid.
    #[cold]
    unsafe fn make_with_options(
        &self,
        function: CUfunction,
        stream: CUstream,
        parameters: &mut [*mut c_void],
    ) -> Result<(), DriverError> {
        let Self { config, options, .. } = self;
        let LaunchConfig { grid_dim: grid, block_dim: block, shared_mem_bytes: shared } = *config;
        // SAFETY: the caller vouches for the handles, the parameters and the kernel.
        unsafe {
            if options.is_extended() {
                launch_extended(function, *config, &options.attributes(), stream, parameters)
            } else {
                result::launch_cooperative_kernel(function, grid, block, shared, stream, parameters)
            }
        }
    }
}
