//! Orders a launch among other streams' use of its buffers.
//!
//! The rule is cudarc's. If the launch's `CudaContext` value tracks events, the stream waits for
//! each buffer's last write, and for a `&mut` one its last read, and afterwards the matching event
//! is recorded. Unified memory is always ordered, since the host waits on its event too.
//!
//! A buffer may be of another `CudaContext` value, even on one device, and the two may disagree on
//! tracking. Then we order what cudarc would, and outside captures also keep the launch in order with
//! the buffer's owner, the stream that it was allocated on:
//!
//! - If only the launch's value tracks, cudarc's waits and records are made, and the owner and the
//!   launch's stream also wait for each other. A `&` buffer costs an empty kernel, since only
//!   cudarc's own launch can wait for its last write.
//! - If only the buffer's value tracks, the stream waits for the buffer's events, and the owner
//!   waits for the kernel. As in cudarc nothing is recorded, so other streams do not wait.
//!
//! Such launches take turns with the owner, and so with each other. Apart from that and from
//! [`safe`] launches, we order just what cudarc orders, and whatever succeeds there succeeds here
//! unless a finding refuses it. A builder waits when it launches. As in cudarc, it tracks a buffer
//! if the context tracked events when the builder was given that buffer.
//!
//! cudarc keeps one pending error for each `CudaContext` value, and skips a wait while there is
//! one. So a launch can miss a wait if another thread's destructor fails during it, and a third
//! call on that value takes the error before the launch sees it.

pub(super) mod events;
pub(super) mod private_context;
pub(super) mod safe;
pub(super) mod tracked_capture;

use std::sync::Arc;

use cudarc::driver::{CudaEvent, CudaStream, DriverError, LaunchConfig, PushKernelArg, result};

use self::events::{Recorded, last_recorded, tracks_events, waiting_for};
use self::private_context::with_private_context;
use self::tracked_capture::{check_capture, explain_failed_wait};
use crate::argument::Prepared;
use crate::argument::handle::{Handle, Order, UsedBuffer};
use crate::check::Checker;
use crate::cuda::driver::capture::{is_capturing, is_clear_of_captures};
use crate::cuda::driver::context::make_current;
use crate::cuda::driver::stream::join;
use crate::cuda::module::own_kernels::OwnKernels;
use crate::error::Result;
use crate::report::Finding;

/// A kernel that takes one pointer and does nothing.
const EMPTY_PTX: &str = "\
.version 7.4
.target sm_52
.address_size 64
.visible .entry device_repr_wait(.param .u64 buffer) { ret; }
";

/// What turns findings into the error of a kernel's launch, or of a graph's.
pub(crate) trait Refuser {
    /// Makes `finding` name `buffer` as its place.
    fn at_buffer(&self, finding: Finding, launch: &Prepared, buffer: &UsedBuffer) -> Finding;

    /// An error if any of the `findings` refuses the launch.
    fn act_on(&self, findings: Vec<Finding>) -> Result<()>;
}

impl Refuser for Checker {
    fn at_buffer(&self, finding: Finding, launch: &Prepared, buffer: &UsedBuffer) -> Finding {
        Checker::at_buffer(self, finding, launch, buffer)
    }

    #[inline]
    fn act_on(&self, findings: Vec<Finding>) -> Result<()> {
        Checker::act_on(self, findings)
    }
}

/// The ordering of one launch on `stream`, whose context is current before and after each step.
#[derive(Clone, Copy)]
pub(crate) struct Ordering<'a> {
    pub stream: &'a CudaStream,
    is_tracked: bool,
    /// Whether any buffer is special: it is unified, is of another `CudaContext` value than the
    /// stream, or was given to the launch before tracking began or ended.
    pub has_special_buffers: bool,
}

impl<'a> Ordering<'a> {
    /// Gets each buffer's address, which cudarc gives only together with its waits. No event is
    /// recorded, so the launch can still be refused.
    #[inline(always)]
    pub fn begin(
        refuser: &impl Refuser,
        stream: &'a CudaStream,
        launch: &mut Prepared,
    ) -> Result<Self> {
        check_capture(refuser, stream, launch)?;
        let mut this = Self { stream, is_tracked: launch.is_tracked, has_special_buffers: false };
        let filled = launch.fill_addresses(
            #[inline(always)]
            |buffer| this.wait_for(buffer),
        );
        filled.map_err(|error| explain_failed_wait(error, refuser, stream, launch))?;
        Ok(this)
    }

    /// For a launch in a recording, which has waited and has given each buffer its order.
    pub fn in_recording(stream: &'a CudaStream) -> Self {
        Self { stream, is_tracked: true, has_special_buffers: false }
    }

    /// Notes what is left to do for the buffer, and returns its address.
    #[inline(always)]
    fn wait_for(&mut self, buffer: &mut UsedBuffer) -> Result<u64, DriverError> {
        let is_special = buffer.is_tracked != self.is_tracked
            || matches!(buffer.handle, Handle::Unified(_))
            || !Arc::ptr_eq(buffer.handle.owner().context(), self.stream.context());
        let address;
        if is_special {
            self.has_special_buffers = true;
            (address, buffer.order) = self.wait_for_special(buffer)?;
        } else {
            (address, buffer.order) = self.wait(&mut buffer.handle, self.is_tracked)?;
            self.has_special_buffers |= matches!(buffer.order, Order::ByEventAndOwner(_));
        }
        Ok(address)
    }

    /// All the buffers if any of them is special, and none otherwise.
    #[inline]
    pub fn buffers_if_any_is_special<'b>(&self, launch: &'b Prepared) -> &'b [UsedBuffer] {
        if self.has_special_buffers { launch.buffers() } else { &[] }
    }

    /// cudarc's rule, for a buffer whose owner agrees with the launch on tracking. Returns the
    /// buffer's address, and what is left to do for it.
    #[inline(always)]
    fn wait(
        &self,
        handle: &mut Handle<'static>,
        is_tracked: bool,
    ) -> Result<(u64, Order), DriverError> {
        let access = handle.wait_to_use(self.stream);
        if !is_tracked {
            return Ok((access.address, Order::Unordered));
        }
        self.stream.context().check_err()?;
        let Some(event) = access.event else { return Ok((access.address, Order::Unordered)) };
        if matches!(handle, Handle::Unified(_)) || tracks_events(handle.owner()) {
            return Ok((access.address, Order::ByEvent(event)));
        }
        // Another thread has just dropped the last stream, so cudarc may not have waited after all.
        Ok((access.address, Order::ByEventAndOwner(event)))
    }

    #[cold]
    fn wait_for_special(self, buffer: &mut UsedBuffer) -> Result<(u64, Order), DriverError> {
        let handle = &mut buffer.handle;
        if matches!(handle, Handle::Unified(_)) {
            return self.wait(handle, true);
        }
        // Tracking may have begun since a builder was given the buffer.
        let launch_is_tracked =
            buffer.is_tracked || (self.is_tracked && !is_capturing(self.stream)?);
        let owner_is_tracked = tracks_events(handle.owner());
        if launch_is_tracked == owner_is_tracked {
            return self.wait(handle, launch_is_tracked);
        }
        if owner_is_tracked {
            return self.wait_unless_captured(handle);
        }
        // cudarc does not wait here, so `wait_for_rest` will.
        let access = handle.wait_to_use(self.stream);
        Ok((access.address, access.event.map_or(Order::Unordered, Order::ByEventAndOwner)))
    }

    /// For a tracked buffer in a launch that is not. cudarc would neither wait nor record. We wait
    /// where no capture could suffer from it. We do not record, which could fail a later capture,
    /// and hold back the owner instead.
    #[cold]
    fn wait_unless_captured(
        &self,
        handle: &mut Handle<'static>,
    ) -> Result<(u64, Order), DriverError> {
        let (stream, context) = (self.stream, self.stream.context());
        let access = handle.peek(context)?;
        if let Some(last_read) = access.event
            && is_clear_of_captures(stream)
            && last_recorded(context, waiting_for(last_read))? == Recorded::Outside
            && last_recorded(context, |idle| _ = handle.wait_to_read(idle))? == Recorded::Outside
        {
            self.wait(handle, true)?;
            return Ok((access.address, Order::ByOwner));
        }
        Ok((access.address, Order::Unordered))
    }

    /// Waits for the buffers that the launch tracks and their owners do not.
    #[inline(always)]
    pub fn wait_for_rest(&self, launch: &Prepared, own_kernels: &OwnKernels) -> Result<()> {
        for buffer in self.buffers_if_any_is_special(launch) {
            if let Order::ByEventAndOwner(event) = buffer.order {
                self.wait_for_untracked(&buffer.handle, event, own_kernels)?;
            }
        }
        Ok(())
    }

    /// Waits for the buffer's events, which stand for the tracked launches that used it, and for its
    /// owner, which stands for all other uses. `event` is the one that the launch will record.
    #[cold]
    fn wait_for_untracked(
        self,
        handle: &Handle,
        event: &CudaEvent,
        own_kernels: &OwnKernels,
    ) -> Result<()> {
        let (stream, owner) = (self.stream, handle.owner());
        let Some(read) = handle.wait_to_read(stream).event else { return Ok(()) };
        if can_join(stream, owner)? {
            join(stream, owner)?;
        }
        match handle {
            // No launch of another driver context can record this buffer's events, so there the
            // owner's stream has to do.
            Handle::Shared(view) if owner.context() == stream.context() => {
                // The empty kernel will replace the last read's event, even if ours is then rejected.
                if !is_capturing(stream)?
                    && last_recorded(stream.context(), waiting_for(read))? == Recorded::Outside
                {
                    stream.wait(read)?;
                }
                // Only cudarc's own launch can reach the write event of a shared view.
                let empty = own_kernels.get(stream, "device_repr_wait", || EMPTY_PTX.to_owned())?;
                let one =
                    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
                with_private_context(stream.context(), |tracking| {
                    // SAFETY: the stream is of this driver context, and outlives the wrapper.
                    let stream = unsafe { tracking.wrap_borrowed_stream(stream.cu_stream()) };
                    // SAFETY: the kernel takes one pointer, which `view` is, and touches no memory.
                    unsafe { stream.launch_builder(empty.function()).arg(view).launch(one) }
                })?;
            }
            Handle::Mutable(_) => {
                stream.wait(read)?;
                stream.wait(event)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Marks each buffer as in use by the kernel that has just been queued. A failure for one buffer
    /// does not leave the others unmarked.
    #[inline(always)]
    pub fn record(&self, launch: &Prepared) -> Result<(), DriverError> {
        if self.is_tracked || self.has_special_buffers { self.record_each(launch) } else { Ok(()) }
    }

    #[inline(never)]
    fn record_each(self, launch: &Prepared) -> Result<(), DriverError> {
        let mut outcome = Ok(());
        for buffer in launch.buffers() {
            if let Order::ByEvent(event) | Order::ByEventAndOwner(event) = buffer.order {
                outcome = outcome.and(self.record_event(buffer, event));
            }
            if let Order::ByOwner | Order::ByEventAndOwner(_) = buffer.order {
                outcome = outcome.and(self.hold_back_owner(buffer));
            }
        }
        outcome
    }

    fn record_event(&self, buffer: &UsedBuffer, event: &CudaEvent) -> Result<(), DriverError> {
        let (stream, owner) = (self.stream, buffer.handle.owner());
        if event.context() == stream.context() || !can_join(stream, owner)? {
            return record(event, stream);
        }
        // An event can be recorded only in its own driver context.
        let recorded = join(owner, stream).and_then(|()| record(event, owner));
        recorded.and(make_current(stream.context()))
    }

    /// Makes the buffer's owner wait for the kernel.
    #[cold]
    fn hold_back_owner(&self, buffer: &UsedBuffer) -> Result<(), DriverError> {
        let (stream, owner) = (self.stream, buffer.handle.owner());
        if !can_join(stream, owner)? {
            return Ok(());
        }
        join(owner, stream).and(make_current(stream.context()))
    }
}

/// Records `event` even if some thread has left an error in the context, where cudarc's `record`
/// would do nothing. The stream's context is current.
#[inline]
fn record(event: &CudaEvent, stream: &CudaStream) -> Result<(), DriverError> {
    // SAFETY: the event and the stream are borrowed, so both handles are valid.
    // If they are of different contexts, the driver returns an error.
    unsafe { result::event::record(event.cu_event(), stream.cu_stream()) }
}

/// Whether `stream` and a buffer's `owner` can wait for each other. With a capture on either, that
/// would draw the other into the capture or spoil it. The stream's context is current, and stays so.
pub(crate) fn can_join(stream: &CudaStream, owner: &CudaStream) -> Result<bool, DriverError> {
    if !is_clear_of_captures(stream) {
        return Ok(false);
    }
    make_current(owner.context())?;
    let is_clear = is_clear_of_captures(owner);
    make_current(stream.context())?;
    Ok(is_clear)
}
