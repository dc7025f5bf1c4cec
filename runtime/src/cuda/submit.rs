//! The path that any launch can take: the first, a refused one, or one with events.

use std::ffi::c_void;

use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{CudaEvent, CudaStream, LaunchConfig, result};
use smallvec::SmallVec;

use super::kernel::Inner;
use super::tracking;
use crate::argument::Slot;
use crate::argument::slot::Value;
use crate::error::{Error, Result};

/// How many arguments need no allocation.
pub(super) const INLINE: usize = 32;

/// One pointer for each parameter. A packed buffer would be no faster, and from alignment 32 up
/// the driver's offsets differ from C's.
type Parameters = SmallVec<[*mut c_void; INLINE + 1]>;

#[derive(Clone, Copy, Default)]
pub(super) struct Options {
    pub cooperative: bool,
    pub timing: Option<CUevent_flags>,
}

impl Inner {
    /// # Safety
    ///
    /// The slots' arguments are still borrowed, and the contract of `Kernel::launch` holds.
    pub unsafe fn submit(
        &self,
        stream: &CudaStream,
        config: LaunchConfig,
        slots: &[Slot],
        options: Options,
    ) -> Result<Option<(CudaEvent, CudaEvent)>> {
        let mut parameters = Parameters::new();
        // SAFETY: by our contract.
        unsafe { self.prepare(stream, slots, &mut parameters) }?;
        let time = || options.timing.map(|flags| stream.record_event(Some(flags))).transpose();
        let start = time()?;
        let launch = match options.cooperative {
            true => result::launch_cooperative_kernel,
            false => result::launch_kernel,
        };
        let LaunchConfig { grid_dim: grid, block_dim: block, shared_mem_bytes: shared } = config;
        // SAFETY: `prepare` gave each parameter a pointer to at least its size, valid while `slots`
        // is, or else the evidence is none and our caller vouches for that.
        unsafe {
            launch(
                self.function.cu_function(),
                grid,
                block,
                shared,
                stream.cu_stream(),
                &mut parameters,
            )
        }
        .map_err(|error| self.explain(error, stream, config, options.cooperative))?;
        let end = time();
        // SAFETY: by our contract.
        slots.iter().try_for_each(|slot| unsafe { tracking::after(slot, stream) })?;
        Ok(start.zip(end?))
    }

    /// Checks the arguments, makes `stream` wait for the buffers, fills `parameters`, and makes
    /// the stream's context current.
    ///
    /// # Safety
    ///
    /// The slots' arguments are still borrowed.
    pub unsafe fn prepare(
        &self,
        stream: &CudaStream,
        slots: &[Slot],
        parameters: &mut Parameters,
    ) -> Result<()> {
        let plan = self.plans.get(slots, &self.signature, &self.policy);
        if plan.is_refused {
            return Err(Error::Refused(plan.report.clone()));
        }
        // SAFETY: by our contract, and the plan is this list's.
        unsafe {
            slots.iter().try_for_each(|slot| tracking::before(slot, stream))?;
            self.inspect(plan, slots)?;
        }
        parameters.extend(slots.iter().map(Slot::parameter));
        for &at in &plan.scratch {
            parameters.insert(at, Value::ZERO.parameter());
        }
        // This also returns any error that the waits left in the context.
        Ok(stream.context().bind_to_thread()?)
    }

    #[inline]
    pub fn is_foreign(&self, stream: &CudaStream) -> bool {
        stream.context().cu_ctx() != self.context.cu_ctx()
    }
}
