//! Refuses a launch whose waits would spoil a graph capture.
//!
//! A capturing stream cannot wait for an event that was recorded before the capture, and with
//! cudarc's event tracking nearly every buffer has one. The driver has a flag that would make such
//! a wait part of the graph, but it needs the event, and cudarc shows no one the write event of a
//! `&` buffer. A graph that waited for only some of its buffers would race without a word.

use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaStream, DriverError};

use super::capture::is_capturing;
use super::events::{Recorded, cannot_be_captured, last_recorded, tracks_events, waiting_for};
use super::kernel::Inner;
use crate::argument::Prepared;
use crate::argument::handle::{Handle, UsedBuffer};
use crate::check::Finding;
use crate::check::rule::Rule;
use crate::error::{Error, Result};

pub(super) const TURN_TRACKING_OFF: &str = "call `unsafe { context.disable_event_tracking() }` before \
    the capture, and order other streams' use of the graph's buffers yourself";

impl Inner {
    /// The stream's context is current.
    #[inline]
    pub fn check_capture(&self, stream: &CudaStream, launch: &mut Prepared) -> Result<()> {
        if !launch.buffers().iter().any(is_ordered) || !is_capturing(stream)? {
            return Ok(());
        }
        let message = "the stream is being captured, and a graph cannot wait for the event by which \
                       cudarc tracks this buffer's earlier use";
        let findings = self.find_events(stream, launch, message, &|wait| {
            cannot_be_captured(stream.context(), wait)
        })?;
        if findings.is_empty() { Ok(()) } else { Err(self.checker.refusal(findings)) }
    }

    /// A refusal if a wait has failed for an event of a capture that has ended, and otherwise `error`.
    #[cold]
    pub fn explain_failed_wait(
        &self,
        error: DriverError,
        stream: &CudaStream,
        launch: &mut Prepared,
    ) -> Error {
        if error.0 != CUresult::CUDA_ERROR_INVALID_VALUE {
            return error.into();
        }
        let message = "cudarc tracked this buffer's last use in a capture that has ended, and no stream \
                       can wait for such an event";
        let has_ended =
            |wait: Wait| Ok(last_recorded(stream.context(), wait)? == Recorded::InEndedCapture);
        match self.find_events(stream, launch, message, &has_ended) {
            Ok(findings) if !findings.is_empty() => self.checker.refusal(findings),
            _ => error.into(),
        }
    }

    /// A finding for each buffer with an event that the launch would wait for, and that `is_faulty`.
    #[cold]
    fn find_events(
        &self,
        stream: &CudaStream,
        launch: &mut Prepared,
        message: &str,
        is_faulty: &EventTest,
    ) -> Result<Vec<Finding>, DriverError> {
        let mut findings = Vec::new();
        for index in 0..launch.buffers().len() {
            let buffer = launch.buffer_mut(index);
            if is_ordered(buffer) && has_event(stream, &mut buffer.handle, is_faulty)? {
                let help = if matches!(buffer.handle, Handle::Unified(_)) {
                    "cudarc always tracks unified memory; make a `DevicePointer` to it before the \
                     capture, pass that, and synchronise before the host reads"
                } else {
                    TURN_TRACKING_OFF
                };
                let finding =
                    Finding::new(Rule::TrackedCapture, message).with_help(help.to_owned());
                findings.push(self.at_buffer(finding, launch, &launch.buffers()[index]));
            }
        }
        Ok(findings)
    }
}

/// Makes a stream wait for one event. That is all that cudarc lets us do with some of them.
type Wait<'a> = &'a dyn Fn(&CudaStream);
type EventTest<'a> = dyn Fn(Wait) -> Result<bool, DriverError> + 'a;

/// Whether cudarc's rule has the launch wait for the buffer.
#[inline]
fn is_ordered(buffer: &UsedBuffer) -> bool {
    buffer.is_tracked || matches!(buffer.handle, Handle::Unified(_))
}

/// Whether `test` holds for any of the buffer's events that a launch on `stream` waits for.
fn has_event(
    stream: &CudaStream,
    handle: &mut Handle,
    test: &EventTest,
) -> Result<bool, DriverError> {
    // The read event, or the only one of unified memory.
    let Some(shown) = handle.peek(stream.context())?.event else { return Ok(false) };
    match handle {
        Handle::Unified(_) => test(&waiting_for(shown)),
        // If its own context does not track, this waits for nothing, and the driver will judge.
        Handle::Shared(_) => test(&|probe| _ = handle.wait_to_read(probe)),
        Handle::Mutable(_) => {
            if test(&waiting_for(shown))? {
                return Ok(true);
            }
            if tracks_events(handle.owner()) {
                return test(&|probe| _ = handle.wait_to_read(probe));
            }
            // cudarc does not wait for this buffer, so it can safely be asked for the write event.
            handle.wait_to_use(stream).event.map_or(Ok(false), |write| test(&waiting_for(write)))
        }
    }
}
