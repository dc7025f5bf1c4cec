//! Orders a launch among other streams' use of its buffers.
//!
//! The rule is cudarc's. If the launch's `CudaContext` value tracks events, the stream waits for
//! each buffer's last write, and for a `&mut` one its last read, and afterwards the matching event
//! is recorded. Unified memory is always ordered, since the host waits on its event too.
//!
//! A buffer may be of another `CudaContext` value, even on one device, and the two may disagree on
//! tracking. Then we order what cudarc would, and outside captures also keep the launch in order with
//! the buffer's own stream.

use std::sync::Arc;

use cudarc::driver::{CudaEvent, CudaStream, DriverError, LaunchConfig, PushKernelArg, result};

use super::capture::{is_capturing, is_clear_of_captures};
use super::events::{Access, Recorded, last_recorded, tracks_events, waiting_for};
use super::own_kernels::OwnKernels;
use super::private_context::with_private_context;
use super::stream::{join, make_current};
use crate::argument::Prepared;
use crate::argument::handle::{Handle, UsedBuffer};
use crate::error::Result;

/// The ordering of one launch on `stream`, whose context is current before and after each step.
pub(super) struct Ordering<'a> {
    pub stream: &'a CudaStream,
    is_tracked: bool,
    /// Whether any buffer is unified, is of another `CudaContext` value than the stream, or was given
    /// to a builder before tracking began or ended.
    has_others: bool,
}

impl<'a> Ordering<'a> {
    #[inline]
    pub fn new(stream: &'a CudaStream) -> Self {
        Self { stream, is_tracked: tracks_events(stream), has_others: false }
    }

    /// Gets each buffer's address, which cudarc gives only together with its waits. No event is
    /// recorded, so the launch can still be refused.
    #[inline(always)]
    pub fn take_addresses(&mut self, launch: &mut Prepared) -> Result<(), DriverError> {
        launch.fill_addresses(|buffer| {
            buffer.follows_owner = false;
            let is_own = buffer.is_tracked == self.is_tracked
                && !matches!(buffer.handle, Handle::Unified(_))
                && Arc::ptr_eq(buffer.handle.owner().context(), self.stream.context());
            let access = if is_own {
                self.wait(buffer, self.is_tracked)?
            } else {
                self.wait_for_other(buffer)?
            };
            buffer.event = access.event;
            self.has_others |= !is_own || buffer.follows_owner;
            Ok(access.address)
        })
    }

    /// The buffers, if any of them is such another.
    #[inline]
    pub fn buffers_of_others<'b>(&self, launch: &'b Prepared) -> &'b [UsedBuffer] {
        if self.has_others { launch.buffers() } else { &[] }
    }

    /// cudarc's rule, for a buffer on whose tracking it and the launch agree.
    #[inline(always)]
    fn wait(
        &self,
        buffer: &mut UsedBuffer,
        is_tracked: bool,
    ) -> Result<Access<'static>, DriverError> {
        let access = buffer.handle.wait_to_use(self.stream);
        if !is_tracked {
            return Ok(Access { event: None, ..access });
        }
        self.stream.context().check_err()?;
        // If another thread has just dropped the last stream, cudarc may not have waited after all.
        buffer.follows_owner = access.event.is_some()
            && !matches!(buffer.handle, Handle::Unified(_))
            && !tracks_events(buffer.handle.owner());
        Ok(access)
    }

    #[inline(never)]
    fn wait_for_other(&self, buffer: &mut UsedBuffer) -> Result<Access<'static>, DriverError> {
        if matches!(buffer.handle, Handle::Unified(_)) {
            return self.wait(buffer, true);
        }
        // Tracking may have begun since a builder was given the buffer.
        let is_tracked = buffer.is_tracked || (self.is_tracked && !is_capturing(self.stream)?);
        match (is_tracked, tracks_events(buffer.handle.owner())) {
            (true, true) | (false, false) => self.wait(buffer, is_tracked),
            (false, true) => self.wait_unless_captured(buffer),
            (true, false) => {
                // cudarc does not wait here, so `wait_for_rest` will.
                let access = buffer.handle.wait_to_use(self.stream);
                buffer.follows_owner = access.event.is_some();
                Ok(access)
            }
        }
    }

    /// For a tracked buffer in a launch that is not. cudarc would neither wait nor record. We wait
    /// where no capture could suffer from it. We do not record, which could fail a later capture,
    /// and hold back the buffer's own stream instead.
    #[cold]
    fn wait_unless_captured(
        &self,
        buffer: &mut UsedBuffer,
    ) -> Result<Access<'static>, DriverError> {
        let (stream, context) = (self.stream, self.stream.context());
        let Access { address, event } = buffer.handle.peek(context)?;
        if let Some(read) = event
            && is_clear_of_captures(stream)
            && last_recorded(context, waiting_for(read))? == Recorded::Outside
            && last_recorded(context, |idle| _ = buffer.handle.wait_to_read(idle))?
                == Recorded::Outside
        {
            self.wait(buffer, true)?;
            buffer.follows_owner = true;
        }
        Ok(Access { address, event: None })
    }

    /// Waits for the buffers that the launch tracks and their own contexts do not.
    #[inline(always)]
    pub fn wait_for_rest(&self, launch: &Prepared, own_kernels: &OwnKernels) -> Result<()> {
        for buffer in self.buffers_of_others(launch) {
            if buffer.follows_owner && buffer.event.is_some() {
                self.wait_for_untracked(buffer, own_kernels)?;
            }
        }
        Ok(())
    }

    /// The buffer's events know of the tracked launches that used it, and its owner's stream of
    /// all else.
    #[cold]
    fn wait_for_untracked(&self, buffer: &UsedBuffer, own_kernels: &OwnKernels) -> Result<()> {
        let (stream, owner) = (self.stream, buffer.handle.owner());
        let Some(read) = buffer.handle.wait_to_read(stream).event else { return Ok(()) };
        if can_join(stream, owner)? {
            join(stream, owner)?;
        }
        match &buffer.handle {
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
                let empty = own_kernels.empty(stream)?;
                let one =
                    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
                with_private_context(stream.context(), |tracking| {
                    // SAFETY: the stream is of this driver context, and outlives the wrapper.
                    let stream = unsafe { tracking.wrap_borrowed_stream(stream.cu_stream()) };
                    // SAFETY: the kernel takes one pointer, and does nothing.
                    unsafe { stream.launch_builder(empty.function()).arg(view).launch(one) }
                })?;
            }
            Handle::Mutable(_) => {
                for event in [Some(read), buffer.event].into_iter().flatten() {
                    stream.wait(event)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Marks each buffer as in use by the kernel that has just been queued. A failure for one buffer
    /// does not leave the others unmarked.
    #[inline]
    pub fn record(&self, launch: &Prepared) -> Result<()> {
        if !self.is_tracked && !self.has_others {
            return Ok(());
        }
        let mut outcome = Ok(());
        for buffer in launch.buffers() {
            if let Some(event) = buffer.event {
                outcome = outcome.and(self.record_event(buffer, event));
            }
            if buffer.follows_owner {
                outcome = outcome.and(self.hold_back_owner(buffer));
            }
        }
        Ok(outcome?)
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

    /// Makes the buffer's own stream wait for the kernel.
    #[cold]
    fn hold_back_owner(&self, buffer: &UsedBuffer) -> Result<(), DriverError> {
        let (stream, owner) = (self.stream, buffer.handle.owner());
        if !can_join(stream, owner)? {
            return Ok(());
        }
        join(owner, stream).and(make_current(stream.context()))
    }
}

/// cudarc's `record` is skipped if some thread has left an error in the context, and ours is not.
/// The stream's context is current.
#[inline]
fn record(event: &CudaEvent, stream: &CudaStream) -> Result<(), DriverError> {
    // SAFETY: the event and the stream are alive. The driver refuses two of different contexts.
    unsafe { result::event::record(event.cu_event(), stream.cu_stream()) }
}

/// Whether `stream` and a buffer's `owner` can wait for each other. With a capture on either, that
/// would draw the other into the capture or spoil it. The stream's context is current, and stays so.
pub(super) fn can_join(stream: &CudaStream, owner: &CudaStream) -> Result<bool, DriverError> {
    if !is_clear_of_captures(stream) {
        return Ok(false);
    }
    make_current(owner.context())?;
    let is_clear = is_clear_of_captures(owner);
    make_current(stream.context())?;
    Ok(is_clear)
}
