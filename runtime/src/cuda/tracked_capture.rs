//! Refuses a launch whose waits would spoil a graph capture.
//!
//! A capturing stream cannot wait for an event that was recorded before the capture, and with
//! cudarc's event tracking nearly every buffer has one. The driver has a flag that would make such
//! a wait part of the graph, but it needs the event, and cudarc shows no one the write event of a
//! `&` buffer. A graph that waited for only some of its buffers would race without a word.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaEvent, CudaStream, DriverError};

use super::capture::is_capturing;
use super::events::{Recorded, last_recorded, tracks_events};
use super::kernel::Inner;
use super::ordering::Ordering;
use super::stream::SideStream;
use crate::argument::Prepared;
use crate::argument::handle::Handle;
use crate::check::Finding;
use crate::check::rule::Rule;
use crate::error::Result;

impl Inner {
    /// The stream's context is current.
    #[inline]
    pub fn check_capture(&self, ordering: &Ordering, launch: &mut Prepared) -> Result<()> {
        let will_wait = launch.buffers().iter().any(|buffer| is_ordered(&buffer.handle, ordering));
        if will_wait && is_capturing(ordering.stream)? {
            self.check_captured_waits(ordering, launch)
        } else {
            Ok(())
        }
    }

    #[cold]
    fn check_captured_waits(&self, ordering: &Ordering, launch: &mut Prepared) -> Result<()> {
        let mut findings = Vec::new();
        for index in 0..launch.buffers().len() {
            let handle = &mut launch.buffer_mut(index).handle;
            if is_ordered(handle, ordering)
                && has_event_from_outside(ordering.stream.context(), handle)?
            {
                findings.push(self.at_buffer(finding(handle), launch, &launch.buffers()[index]));
            }
        }
        if findings.is_empty() { Ok(()) } else { Err(self.checker.refusal(findings)) }
    }
}

/// Whether cudarc's rule has the launch wait for the buffer.
#[inline]
fn is_ordered(handle: &Handle, ordering: &Ordering) -> bool {
    ordering.is_tracked || matches!(handle, Handle::Unified(_))
}

/// Whether a launch would wait for an event of the buffer's that no capture can wait for.
fn has_event_from_outside(
    context: &Arc<CudaContext>,
    handle: &mut Handle,
) -> Result<bool, DriverError> {
    let idle = SideStream::new(context)?;
    let shown = handle.wait_to_read(&idle).event;
    // That wait was only the price of seeing the event. Whatever is wrong with it shows again below.
    let _ = context.check_err();
    let is_outside = |event: Option<&CudaEvent>| match event {
        Some(event) => cannot_be_captured(context, |stream| stream.wait(event)),
        None => Ok(false),
    };
    let write_is_outside = |handle: &Handle| {
        cannot_be_captured(context, |stream| {
            handle.wait_to_read(stream);
            context.check_err()
        })
    };
    match handle {
        Handle::Unified(_) => is_outside(shown),
        // If its own context does not track, cudarc hides the event, and the driver will judge.
        Handle::Shared(_) => write_is_outside(handle),
        Handle::Mutable(_) => {
            if tracks_events(handle.owner()) {
                return Ok(is_outside(shown)? || write_is_outside(handle)?);
            }
            // cudarc does not wait for this buffer, so it can safely be asked for the write event.
            Ok(is_outside(shown)? || is_outside(handle.wait_to_use(&idle).event)?)
        }
    }
}

/// Whether the driver would fail `wait` in a capture.
fn cannot_be_captured(
    context: &Arc<CudaContext>,
    wait: impl Fn(&CudaStream) -> Result<(), DriverError>,
) -> Result<bool, DriverError> {
    let recorded = last_recorded(context, wait)?;
    Ok(matches!(recorded, Recorded::OutsideCapture | Recorded::InEndedCapture))
}

fn finding(handle: &Handle) -> Finding {
    let message = "the stream is being captured, and a graph cannot wait for the event by which \
                   cudarc tracks this buffer's earlier use";
    let help = if matches!(handle, Handle::Unified(_)) {
        "cudarc always tracks unified memory; make a `DevicePointer` to it before the capture, pass \
         that, and synchronise before the host reads"
    } else {
        "call `unsafe { context.disable_event_tracking() }` before the capture, and order other \
         streams' use of the graph's buffers yourself"
    };
    Finding::new(Rule::TrackedCapture, message).with_help(help.to_owned())
}
