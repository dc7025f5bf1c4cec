//! The one path of every launch: check it, wait for its buffers, call the driver, record its buffers.

use std::ffi::c_void;

use cudarc::driver::CudaStream;

use super::kernel::Inner;
use super::ordering::Ordering;
use crate::argument::Prepared;
use crate::argument::prepared::Parameters;
use crate::check::geometry::Geometry;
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
        geometry: &Geometry,
        launch: &mut Prepared,
        queue: &mut dyn FnMut(&mut [*mut c_void]) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the two methods have one contract.
        let ordering = unsafe { self.check_and_wait(stream, Some(geometry), launch) }?;
        let mut parameters = Parameters::new();
        launch.list_parameters(&mut parameters);
        queue(&mut parameters)?;
        ordering.record(launch)
    }

    /// All that comes before the driver call. Without a geometry, only the arguments are checked.
    ///
    /// # Safety
    ///
    /// The arguments of `launch` are still borrowed.
    #[inline]
    pub unsafe fn check_and_wait<'a>(
        &self,
        stream: &'a CudaStream,
        geometry: Option<&Geometry>,
        launch: &mut Prepared,
    ) -> Result<Ordering<'a>> {
        // As in cudarc, this also returns any error that a destructor has left in the context.
        stream.context().bind_to_thread()?;
        let plan = self.checker.check_types(launch)?;
        if let Some(geometry) = geometry {
            self.check_geometry(stream, geometry)?;
        }
        let ordering = Ordering::new(stream);
        ordering.take_addresses(launch)?;
        // SAFETY: the plan is the one for `launch`, whose arguments our caller still borrows.
        unsafe { self.check_values(stream, plan, launch) }?;
        ordering.wait_for_rest(launch, &self.own_kernels)?;
        Ok(ordering)
    }
}
