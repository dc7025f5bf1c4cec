//! Argument lists that are built at run time.

use std::fmt;
use std::marker::PhantomData;

use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{CudaEvent, CudaStream, LaunchConfig};
use smallvec::SmallVec;

use super::kernel::Inner;
use super::submit::{INLINE, Options};
use crate::argument::{BuilderArgument, Slot};
use crate::error::Result;

/// cudarc's `LaunchArgs`, checked. Up to 32 arguments, it allocates nothing.
// It holds plain borrows and has no `Drop`, so an argument may be declared after the builder.
pub struct Builder<'a> {
    kernel: &'a Inner,
    stream: &'a CudaStream,
    timing: Option<CUevent_flags>,
    slots: SmallVec<[Slot; INLINE]>,
    borrows: PhantomData<&'a ()>,
}

impl<'a> Builder<'a> {
    #[inline(always)]
    pub(super) fn new(kernel: &'a Inner, stream: &'a CudaStream) -> Self {
        Self { kernel, stream, timing: None, slots: SmallVec::new(), borrows: PhantomData }
    }

    /// Appends an [`Argument`](crate::Argument). A value goes by reference. Where cudarc tracks
    /// events, the stream is made to wait for a buffer now.
    #[inline(always)]
    pub fn arg(&mut self, mut argument: impl BuilderArgument + 'a) -> &mut Self {
        self.slots.push(argument.__slot(self.stream));
        self
    }

    /// Makes a launch return events from just before and just after the kernel, for timing.
    pub fn record_kernel_launch(&mut self, flags: CUevent_flags) -> &mut Self {
        self.timing = Some(flags);
        self
    }

    /// Checks the arguments and queues the kernel.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::launch`](crate::Kernel::launch).
    ///
    /// # Errors
    ///
    /// As for [`Kernel::launch`](crate::Kernel::launch).
    #[inline(always)]
    pub unsafe fn launch(
        &mut self,
        config: LaunchConfig,
    ) -> Result<Option<(CudaEvent, CudaEvent)>> {
        let options = Options { cooperative: false, timing: self.timing };
        // SAFETY: the arguments are borrowed for `'a`, and the rest is our own contract.
        unsafe {
            if self.timing.is_none()
                && self.kernel.is_ordinary(self.stream)
                && self.kernel.submit_quickly(self.stream, config, &self.slots)
            {
                return Ok(None);
            }
            self.kernel.submit(self.stream, config, &self.slots, options)
        }
    }

    /// [`launch`](Self::launch), with all blocks resident at once so that they can synchronise.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::launch`](crate::Kernel::launch).
    ///
    /// # Errors
    ///
    /// As for [`Kernel::launch`](crate::Kernel::launch).
    #[inline]
    pub unsafe fn launch_cooperative(
        &mut self,
        config: LaunchConfig,
    ) -> Result<Option<(CudaEvent, CudaEvent)>> {
        let options = Options { cooperative: true, timing: self.timing };
        // SAFETY: the arguments are borrowed for `'a`, and the rest is our own contract.
        unsafe { self.kernel.submit(self.stream, config, &self.slots, options) }
    }

    /// Checks the arguments' types and values and launches nothing, for those who go on to call
    /// `cuLaunchKernelEx` themselves.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`](crate::Error::Refused) if a launch would be refused for its arguments.
    pub fn check(&mut self) -> Result<()> {
        // SAFETY: the arguments are borrowed for `'a`.
        unsafe { self.kernel.prepare(self.stream, &self.slots, &mut SmallVec::new()) }
    }
}

impl fmt::Debug for Builder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arguments: Vec<_> = self.slots.iter().map(|slot| slot.spec.layout.name()).collect();
        let mut builder = f.debug_struct("Builder");
        builder
            .field("kernel", &self.kernel.signature.name())
            .field("arguments", &arguments)
            .finish()
    }
}
