//! Orders a launch among other streams' use of its buffers.
//!
//! The rule is cudarc's. If the launch's `CudaContext` value tracks events, the stream waits for
//! each buffer's last write, and for a `&mut` one its last read, and afterwards the matching event
//! is recorded. Unified memory is always ordered, since the host waits on its event too.
//!
//! A buffer may be of another `CudaContext` value, even on one device, and the two may disagree on
//! tracking. Then we order what cudarc would, and outside captures also what it would leave to race.

use std::sync::Arc;

use cudarc::driver::{CudaEvent, CudaStream, DriverError, LaunchConfig, PushKernelArg, result};

use super::capture::{is_capturing, is_clear_of_captures};
use super::events::{Access, Recorded, last_recorded, tracks_events};
use super::own_kernels::OwnKernels;
use super::stream::{join, make_current};
use crate::argument::Prepared;
use crate::argument::handle::{Handle, UsedBuffer};
use crate::error::Result;

/// The ordering of one launch on `stream`, whose context is current before and after each step.
pub(super) struct Ordering<'a> {
    pub stream: &'a CudaStream,
    pub is_tracked: bool,
    /// Whether any buffer is of another `CudaContext` value than the stream, or is unified.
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
            let is_own = !matches!(buffer.handle, Handle::Unified(_))
                && Arc::ptr_eq(buffer.handle.owner().context(), self.stream.context());
            self.has_others |= !is_own;
            let access = if is_own {
                self.wait(buffer, self.is_tracked)?
            } else {
                self.wait_for_other(buffer)?
            };
            buffer.event = access.event;
            Ok(access.address)
        })
    }

    /// The buffers, unless all are of the stream's own `CudaContext` value.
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
        Ok(access)
    }

    #[inline(never)]
    fn wait_for_other(&self, buffer: &mut UsedBuffer) -> Result<Access<'static>, DriverError> {
        if matches!(buffer.handle, Handle::Unified(_)) {
            return self.wait(buffer, true);
        }
        match (self.is_tracked, tracks_events(buffer.handle.owner())) {
            (true, true) | (false, false) => self.wait(buffer, self.is_tracked),
            (false, true) => self.wait_unless_captured(buffer),
            (true, false) => {
                // cudarc does not wait here, so `wait_for_rest` will.
                let access = buffer.handle.wait_to_use(self.stream);
                buffer.follows_owner = access.event.is_some();
                Ok(access)
            }
        }
    }

    /// For a tracked buffer in a launch that is not. cudarc would neither wait nor record, so we do
    /// that only where no capture, now or later, could suffer from it.
    #[cold]
    fn wait_unless_captured(
        &self,
        buffer: &mut UsedBuffer,
    ) -> Result<Access<'static>, DriverError> {
        let (stream, context) = (self.stream, self.stream.context());
        let mut reading = Access { address: 0, event: None };
        let write = last_recorded(context, |probe| {
            reading = buffer.handle.wait_to_read(probe);
            context.check_err()
        })?;
        let unordered = Access { address: reading.address, event: None };
        let Some(read_event) = reading.event else { return Ok(unordered) };
        let read = last_recorded(context, |probe| probe.wait(read_event))?;
        let is_captured =
            |event| matches!(event, Recorded::InOpenCapture | Recorded::InEndedCapture);
        if is_captured(write) || is_captured(read) || !is_clear_of_captures(stream) {
            return Ok(unordered);
        }

        // We will replace the last read's event, so even a reader has to come after that read.
        stream.wait(read_event)?;
        let access = buffer.handle.wait_to_use(stream);
        context.check_err()?;
        // A later capture can wait for an event only as long as it has never been recorded.
        let replaced = if matches!(buffer.handle, Handle::Mutable(_)) { write } else { read };
        buffer.follows_owner = replaced == Recorded::Never;
        Ok(if buffer.follows_owner { unordered } else { access })
    }

    /// Waits for the buffers whose own contexts do not track events, if this launch's does.
    #[inline(always)]
    pub fn wait_for_rest(&self, launch: &Prepared, own_kernels: &OwnKernels) -> Result<()> {
        if self.is_tracked {
            for buffer in
                self.buffers_of_others(launch).iter().filter(|buffer| buffer.follows_owner)
            {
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
                    && last_recorded(stream.context(), |idle| idle.wait(read))?
                        == Recorded::OutsideCapture
                {
                    stream.wait(read)?;
                }
                // Only cudarc's own launch can reach the write event of a shared view.
                let empty = own_kernels.empty(stream)?;
                let one =
                    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
                // SAFETY: the kernel takes one pointer, and does nothing.
                unsafe { stream.launch_builder(empty.function()).arg(view).launch(one) }?;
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
