//! The one path of every launch: check it, wait for its buffers, call the driver, record its buffers.

use std::ffi::c_void;

use cudarc::driver::CudaStream;

use super::call::Call;
use super::kernel::Inner;
use super::ordering::Ordering;
use crate::argument::Prepared;
use crate::argument::prepared::Parameters;
use crate::error::Result;

impl Inner {
    /// Checks `launch`, and has `queue` give its parameters to the driver. `queue` fails only if it
    /// has queued nothing, and leaves the stream's context current.
    ///
    /// # Safety
    ///
    /// The arguments of `launch` are still borrowed.
    pub unsafe fn submit(
        &self,
        stream: &CudaStream,
        call: &Call,
        launch: &mut Prepared,
        queue: &mut dyn FnMut(&mut [*mut c_void]) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the caller still borrows the arguments of `launch`.
        let ordering = unsafe { self.check_and_wait(stream, Some(call), launch) }?;
        let mut parameters = Parameters::new();
        launch.list_parameters(&mut parameters);
        queue(&mut parameters)?;
        ordering.record(launch)
    }

    /// All that comes before the driver call. Without a `call`, only the arguments are checked.
    ///
    /// # Safety
    ///
    /// The arguments of `launch` are still borrowed.
    #[inline(always)]
    pub unsafe fn check_and_wait<'a>(
        &self,
        stream: &'a CudaStream,
        call: Option<&Call>,
        launch: &mut Prepared,
    ) -> Result<Ordering<'a>> {
        // This may log, and a logger may make another context current, so it comes first.
        let plan = self.checker.check_types(launch);
        // As in cudarc, an error that a destructor has left in the context is returned before any other.
        stream.context().bind_to_thread()?;
        let plan = plan?;
        if let Some(call) = call {
            self.check_geometry(stream, call)?;
        }
        let mut ordering = Ordering::new(stream, launch);
        self.check_capture(stream, launch)?;
        if let Err(error) = ordering.take_addresses(launch) {
            return Err(self.explain_failed_wait(error, stream, launch));
        }
        // SAFETY: the plan is the one for `launch`, whose arguments the caller still borrows.
        unsafe { self.check_values(&ordering, plan, launch) }?;
        if let (Some(runner), Some(call)) = (&self.dry_runner, call) {
            // SAFETY: the caller still borrows the arguments, and the addresses have been taken.
            unsafe { self.dry_run(runner, stream, call, launch) }?;
        }
        ordering.wait_for_rest(launch, &self.own_kernels)?;
        Ok(ordering)
    }
}
