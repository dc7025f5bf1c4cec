//! The one path of every launch: check it, wait for its buffers, call the driver, record its buffers.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{CudaEvent, CudaFunction, CudaStream, DriverError, LaunchConfig};

use super::call::{Call, RawLaunch, Timing};
use super::dry_run::DryRunner;
use super::function::Function;
use super::options::LaunchOptions;
use crate::argument::Prepared;
use crate::argument::handle::UsedBuffer;
use crate::argument::prepared::{Extent, Parameters};
use crate::check::Checker;
use crate::check::guard::Guard;
use crate::check::plan::Plan;
use crate::cuda::checked::{Admitted, BoundsChecks, Table};
use crate::cuda::driver::capture::{is_capturing, rehearse};
use crate::cuda::driver::context::make_current;
use crate::cuda::driver::memory::is_reachable;
use crate::cuda::graph::entry::{Entry, check_unrecorded};
use crate::cuda::graph::kernels::Code;
use crate::cuda::graph::recording::Recording;
use crate::cuda::module::own_kernels::OwnKernels;
use crate::cuda::ordering::Ordering;
use crate::error::Result;
use crate::report::{Finding, Level, Rule};

/// All that one kernel keeps for its launches.
pub(super) struct Launcher {
    pub function: Function,
    pub checker: Checker,
    pub dry_runner: Option<DryRunner>,
    /// With these, a launch runs a checked copy of the kernel.
    pub bounds_checks: Option<BoundsChecks>,
    pub own_kernels: OwnKernels,
    /// See [`Original::is_exposed`](crate::cuda::checked::Original::is_exposed).
    pub is_exposed: Arc<AtomicBool>,
}

/// A launch that has passed its checks, and whose stream has waited for its buffers.
pub(super) struct Checked<'a> {
    ordering: Ordering<'a>,
    may_be_rejected: bool,
    /// If the kernel has bounds checks.
    admitted: Option<Admitted<'a>>,
    /// If the stream is part of a graph's recording.
    entry: Option<Box<Entry>>,
}

impl Launcher {
    /// Checks `launch` and queues it. If the driver rejects it, the error says why and no capture is
    /// spoilt. With `timing`, it records the events there.
    ///
    /// # Safety
    ///
    /// The arguments of `launch` are still borrowed, and the user has vouched for what the kernel
    /// does with them, as `Kernel::launch` demands. For a [safe](Self::is_safe) launcher, the checks do.
    pub unsafe fn launch(
        &self,
        call: &Call,
        launch: &mut Prepared,
        mut timing: Option<&mut Timing>,
    ) -> Result<()> {
        let (function, stream) = (&self.function, call.stream);
        // SAFETY: the caller still borrows the arguments of `launch`.
        let Checked { ordering, may_be_rejected, admitted, entry } =
            unsafe { self.check_and_wait(stream, Some(call), launch) }?;
        let mut parameters = Parameters::new();
        launch.list_parameters(&mut parameters);
        let (mut loaded, mut table, mut owners) = (&function.loaded, Table::new(), None);
        if let Some(admitted) = admitted {
            let copy =
                admitted.prepare(&self.checker, call, launch, &mut parameters, &mut table)?;
            (loaded, owners) = (copy.unwrap_or(loaded), admitted.owners);
        }
        if let Some(owners) = owners {
            owners.before_launch(&ordering, &self.checker, launch)?;
        }
        if let Some(Timing { flags, start, .. }) = &mut timing {
            record_time(stream, *flags, start)?;
        }
        if may_be_rejected {
            // SAFETY: the parameters are checked.
            unsafe { self.rehearse_if_captured(loaded, call, &mut parameters) }?;
        }
        // SAFETY: the parameters are checked, and a copy's last is `table`, which has the copy's size and
        // has not moved. The user has vouched for the kernel, or else `loaded` is a safe launch's copy.
        // Then `entry` puts it into a graph that holds its buffers to a loan, or its stream is not
        // captured and its `owners` will keep them.
        let mut queue = || unsafe { call.make(loaded, stream, &mut parameters) };
        let queued = match entry {
            Some(entry) => entry.make(stream, queue),
            None => queue(),
        };
        if let Err(error) = queued {
            return Err(function.explain(error, call, &self.checker));
        }
        // The kernel is queued, so its buffers are recorded even if this fails.
        let ended =
            timing.map_or(Ok(()), |Timing { flags, end, .. }| record_time(stream, *flags, end));
        match owners {
            Some(owners) => owners.after_launch(&ordering, launch)?,
            None => ordering.record(launch)?,
        }
        Ok(ended?)
    }

    /// Whether every launch is a safe one.
    pub fn is_safe(&self) -> bool {
        self.bounds_checks.as_ref().is_some_and(BoundsChecks::is_safe)
    }

    /// Notes that the user is given the function.
    #[inline]
    pub fn expose(&self) {
        // Most calls only read, so that threads do not contend for the flag.
        if !self.is_exposed.load(Relaxed) {
            self.is_exposed.store(true, Relaxed);
        }
    }

    /// Finds out whether the driver takes the call, where a rejection would spoil the user's capture.
    ///
    /// # Safety
    ///
    /// `parameters` have been checked against the kernel.
    #[cold]
    unsafe fn rehearse_if_captured(
        &self,
        loaded: &CudaFunction,
        call: &Call,
        parameters: &mut [*mut c_void],
    ) -> Result<()> {
        if !is_capturing(call.stream)? {
            return Ok(());
        }
        // SAFETY: the parameters are checked, and a rehearsal runs nothing.
        let queue = |on: &CudaStream| unsafe { call.make(loaded, on, parameters) };
        rehearse(call.stream.context(), queue)?
            .map_err(|error| self.function.explain(error, call, &self.checker))
    }

    /// Checks `launch`, and has the user's `queue` give it to the driver.
    ///
    /// # Safety
    ///
    /// The arguments of `launch` are still borrowed.
    pub unsafe fn launch_raw<R>(
        &self,
        stream: &CudaStream,
        config: LaunchConfig,
        launch: &mut Prepared,
        queue: impl FnOnce(RawLaunch<'_>) -> R,
    ) -> Result<R> {
        if let Some(checks) = &self.bounds_checks {
            checks.skip_raw_launch(self.checker.signature());
        }
        // The user's call gets the function, and may set its attributes.
        self.expose();
        let call = Call { stream, config, options: LaunchOptions::new(), is_raw: true };
        // SAFETY: the caller still borrows the arguments of `launch`.
        let Checked { ordering, .. } = unsafe { self.check_and_wait(stream, Some(&call), launch) }?;
        let (function, parameters) = (self.function.loaded.cu_function(), &mut Parameters::new());
        launch.list_parameters(parameters);
        let raw = RawLaunch { function, stream: stream.cu_stream(), config, parameters };
        // However `queue` ends it may have queued the kernel, so the buffers are always recorded.
        let outcome = catch_unwind(AssertUnwindSafe(|| queue(raw)));
        let restored = make_current(stream.context());
        let recorded = ordering.record(launch);
        let returned = outcome.unwrap_or_else(|panic| resume_unwind(panic));
        recorded?;
        restored?;
        Ok(returned)
    }

    /// All that comes before the driver call. Without a `call`, only the arguments are checked.
    ///
    /// # Safety
    ///
    /// The arguments of `launch` are still borrowed.
    #[inline(always)]
    pub unsafe fn check_and_wait<'a>(
        &'a self,
        stream: &'a CudaStream,
        call: Option<&Call>,
        launch: &mut Prepared,
    ) -> Result<Checked<'a>> {
        // This may log, and a logger may make another context current, so it comes first.
        let plan = self.checker.check_types(launch);
        // As in cudarc, an error that a destructor has left in the context is returned before any other.
        stream.context().bind_to_thread()?;
        let plan = plan?;
        let may_be_rejected = match call {
            Some(call) => self.function.check(call, &self.checker)?,
            None => false,
        };
        let recording = Recording::of(stream)?;
        let is_recorded = recording.is_some();
        if !is_recorded {
            check_unrecorded(&self.checker, &self.function.loaded, launch)?;
        }
        let admitted = match &self.bounds_checks {
            Some(checks) => {
                // SAFETY: the caller still borrows the arguments of `launch`.
                Some(unsafe { checks.admit(&self.checker, stream, launch, is_recorded) }?)
            }
            None => None,
        };
        let (ordering, entry) = match recording {
            None => (Ordering::begin(&self.checker, stream, launch)?, None),
            Some(recording) => {
                let options = call.map(|call| call.options);
                let entry = recording.admit(&self.checker, self.code(), stream, options, launch)?;
                (Ordering::in_recording(stream), Some(entry))
            }
        };
        if ordering.has_special_buffers || !plan.is_met_by_addresses(launch) {
            // SAFETY: the plan is the one for `launch`, whose arguments the caller still borrows.
            unsafe { self.check_values(ordering, plan, launch) }?;
        }
        if let (Some(runner), Some(call)) = (&self.dry_runner, call) {
            // SAFETY: the caller still borrows the arguments, and the addresses have been taken.
            unsafe { runner.run(&self.checker, call, launch) }?;
        }
        ordering.wait_for_rest(launch, &self.own_kernels)?;
        Ok(Checked { ordering, may_be_rejected, admitted, entry })
    }

    #[cold]
    fn code(&self) -> Code {
        let copies = self.bounds_checks.as_ref().map(|checks| checks.copies.clone());
        Code { function: self.function.loaded.clone(), copies }
    }

    /// Applies the guards on values, and asks the driver about any that look wrong. The stream's
    /// context is current, and stays so.
    ///
    /// # Safety
    ///
    /// `plan` is the one for `launch`, whose arguments are still borrowed.
    #[cold]
    unsafe fn check_values(
        &self,
        ordering: Ordering,
        plan: &Plan,
        launch: &Prepared,
    ) -> Result<()> {
        let stream = ordering.stream;
        let is_empty_buffer = |&Guard { parameter, offset, .. }: &Guard| {
            launch.extents().any(|extent| extent == Extent { parameter, offset, size: 0 })
        };
        // SAFETY: the caller has passed the plan for `launch`, and still borrows its arguments.
        let mut findings =
            unsafe { self.checker.check_values(plan, launch, is_reachable, is_empty_buffer) };
        for buffer in ordering.buffers_if_any_is_special(launch) {
            if buffer.handle.owner().context().cu_ctx() != stream.context().cu_ctx()
                && buffer.handle.size() > 0
                && self.checker.policy.level(Rule::UnreachableBuffer) != Level::Allow
                && !is_reachable(buffer.address)
            {
                findings.push(self.checker.at_buffer(unreachable(stream, buffer), launch, buffer));
            }
        }
        if findings.is_empty() {
            return Ok(());
        }
        self.checker.act_on(findings)?;
        // A logger may have made another context current.
        Ok(make_current(stream.context())?)
    }
}

#[cold]
fn record_time(
    stream: &CudaStream,
    flags: CUevent_flags,
    event: &mut Option<CudaEvent>,
) -> Result<(), DriverError> {
    *event = Some(stream.record_event(Some(flags))?);
    Ok(())
}

#[cold]
fn unreachable(stream: &CudaStream, buffer: &UsedBuffer) -> Finding {
    let message = format!(
        "the buffer belongs to a context on device {}, and the kernel runs in another, on device {}, \
         which cannot reach that memory",
        buffer.handle.owner().context().ordinal(),
        stream.context().ordinal(),
    );
    let help = "copy the buffer to the kernel's context, or enable peer access";
    Finding::new(Rule::UnreachableBuffer, message, help)
}
