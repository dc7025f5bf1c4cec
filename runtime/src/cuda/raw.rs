//! A launch whose driver call is the user's own.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use cudarc::driver::sys::{CUfunction, CUstream};
use cudarc::driver::{CudaStream, LaunchConfig};

use super::call::Call;
use super::kernel::Inner;
use super::options::LaunchOptions;
use super::stream::make_current;
use crate::argument::Prepared;
use crate::error::Result;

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

impl Inner {
    /// [`submit`](Self::submit), with the user's `call` as the call to the driver.
    ///
    /// # Safety
    ///
    /// The arguments of `launch` are still borrowed.
    pub unsafe fn submit_raw<R>(
        &self,
        stream: &CudaStream,
        config: LaunchConfig,
        launch: &mut Prepared,
        call: impl FnOnce(RawLaunch<'_>) -> R,
    ) -> Result<R> {
        let (mut call, mut outcome, mut restored) = (Some(call), None, Ok(()));
        let mut queue = |parameters: &mut [*mut c_void]| {
            let function = self.function.cu_function();
            let raw = RawLaunch { function, stream: stream.cu_stream(), config, parameters };
            // However the call ends it may have queued the kernel, so the buffers are always recorded.
            outcome = call.take().map(|call| catch_unwind(AssertUnwindSafe(|| call(raw))));
            restored = make_current(stream.context());
            Ok(())
        };
        let raw_call = Call { config, options: LaunchOptions::new(), is_raw: true };
        // SAFETY: the caller still borrows the arguments of `launch`.
        let submitted = unsafe { self.submit(stream, &raw_call, launch, &mut queue) };
        let returned = outcome.map(|outcome| outcome.unwrap_or_else(|panic| resume_unwind(panic)));
        submitted?;
        restored?;
        Ok(returned.expect("a launch that was submitted has been queued"))
    }
}
