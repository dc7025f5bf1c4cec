//! Argument lists that are built at run time.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{CudaEvent, CudaStream, LaunchConfig};
use device_repr_core::__private::has_buffers;

use super::call::{Call, RawLaunch, Timing};
use super::launcher::Launcher;
use super::options::LaunchOptions;
use crate::argument::{BuilderArgument, Prepared, Spec};
use crate::cuda::ordering::events::tracks_events;
use crate::error::Result;

/// cudarc's `LaunchArgs`, checked. It allocates nothing for up to 32 arguments, unless they hold over
/// 64 buffers, or their structs of buffers take about 4 KiB in all.
// It has no `Drop` that names `'a`, so an argument may be declared after the builder.
pub struct Builder<'a> {
    launcher: &'a Launcher,
    stream: &'a CudaStream,
    timing: Option<CUevent_flags>,
    launch: Prepared,
}

// The host never reads or writes what the buffers hold, so a panic leaves nothing half done.
impl UnwindSafe for Builder<'_> {}
impl RefUnwindSafe for Builder<'_> {}

impl<'a> Builder<'a> {
    #[inline]
    pub(super) fn new(launcher: &'a Launcher, stream: &'a CudaStream) -> Self {
        Self { launcher, stream, timing: None, launch: Prepared::new() }
    }

    /// Appends an [`Argument`](crate::Argument). A value goes by reference. As in cudarc, the stream
    /// waits for a buffer at each launch, and not now.
    #[inline(always)]
    pub fn arg(&mut self, mut argument: impl BuilderArgument + 'a) -> &mut Self {
        if has_buffers(spec_of(&argument).layout) {
            self.update_tracking();
        }
        // SAFETY: a `BuilderArgument` is no value passed without `&`, and what it borrows is
        // borrowed for `'a`, beyond which the builder cannot be used.
        unsafe { self.launch.push(&mut argument) };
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
    #[inline]
    pub unsafe fn launch(
        &mut self,
        config: LaunchConfig,
    ) -> Result<Option<(CudaEvent, CudaEvent)>> {
        // SAFETY: the caller vouches for what the kernel does with these arguments and this grid.
        unsafe { self.launch_with(config, LaunchOptions::new()) }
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
        // SAFETY: the caller vouches for what the kernel does with these arguments and this grid.
        unsafe { self.launch_with(config, LaunchOptions::new().cooperative()) }
    }

    /// [`launch`](Self::launch) with options.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::launch`](crate::Kernel::launch).
    ///
    /// # Errors
    ///
    /// As for [`Kernel::launch_with`](crate::Kernel::launch_with).
    #[inline(always)]
    pub unsafe fn launch_with(
        &mut self,
        config: LaunchConfig,
        options: LaunchOptions,
    ) -> Result<Option<(CudaEvent, CudaEvent)>> {
        self.update_tracking();
        let call = Call { stream: self.stream, config, options, is_raw: false };
        // SAFETY: the arguments are borrowed for `'a`, which lasts as long as the builder, and the
        // caller vouches for what the kernel does.
        let mut launch = |timing| unsafe { self.launcher.launch(&call, &mut self.launch, timing) };
        let Some(flags) = self.timing else { return launch(None).map(|()| None) };
        let mut timing = Timing { flags, start: None, end: None };
        launch(Some(&mut timing))?;
        Ok(timing.start.zip(timing.end))
    }

    /// [`Kernel::launch_raw`](crate::Kernel::launch_raw) with these arguments. It records no
    /// events for timing.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::launch_raw`](crate::Kernel::launch_raw).
    ///
    /// # Errors
    ///
    /// As for [`Kernel::launch_raw`](crate::Kernel::launch_raw).
    pub unsafe fn launch_raw<R>(
        &mut self,
        config: LaunchConfig,
        call: impl FnOnce(RawLaunch<'_>) -> R,
    ) -> Result<R> {
        self.update_tracking();
        // SAFETY: the arguments are borrowed for `'a`, which lasts as long as the builder.
        unsafe { self.launcher.launch_raw(self.stream, config, &mut self.launch, call) }
    }

    /// Checks the arguments' types and values, and does not launch the kernel.
    ///
    /// The stream waits for the buffers as it would for a launch, but nothing marks them as in use
    /// afterwards. For a driver call of your own, [`launch_raw`](Self::launch_raw) does both.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`](crate::Error::Refused) if a launch would be refused for its arguments' types
    /// or values. There is no grid here, so there is no dry run.
    pub fn check(&mut self) -> Result<()> {
        self.update_tracking();
        // SAFETY: the arguments are borrowed for `'a`, which lasts as long as the builder.
        unsafe { self.launcher.check_and_wait(self.stream, None, &mut self.launch) }?;
        Ok(())
    }

    /// Event tracking can begin or end between any two calls on a builder.
    #[inline]
    fn update_tracking(&mut self) {
        self.launch.is_tracked = tracks_events(self.stream);
    }
}

const fn spec_of<A: BuilderArgument>(_: &A) -> &'static Spec {
    A::SPEC
}

impl fmt::Debug for Builder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("kernel", &self.launcher.checker.signature().name())
            .field("arguments", &self.launch)
            .finish()
    }
}
