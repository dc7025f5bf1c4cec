//! Refuses a launch whose waits would spoil a graph capture.
//!
//! A capturing stream cannot wait for an event that was recorded before the capture, and with
//! cudarc's event tracking nearly every buffer has one. The driver has a flag that would make such
//! a wait part of the graph, but it needs the event, and cudarc shows no one the write event of a
//! `&` buffer. A graph that waited for only some of its buffers would race silently.
//!
//! Since that event is private, these tracked captures are not refused, and fail as in cudarc:
//!
//! - a `&` buffer whose own `CudaContext` value does not track;
//! - a second stream that one buffer's event draws into the capture, and that then waits for an
//!   older event;
//! - a copy into a buffer that was read before the capture, and whose write was recorded in the
//!   capture without a wait, as happens when tracking is switched on midway.
//!
//! A tracked capture does succeed where no buffer has been used before it. It leaves the buffers
//! with events that no stream can wait for, so their next launch is refused too.

use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaStream, DriverError};

use super::Refuser;
use super::events::{Recorded, Use, Wait, any_awaited_event, cannot_be_captured, last_recorded};
use crate::argument::Prepared;
use crate::argument::handle::Handle;
use crate::cuda::driver::capture::is_capturing;
use crate::error::{Error, Result};
use crate::report::{Finding, Rule};

pub(crate) const TURN_TRACKING_OFF: &str = "use `Graph::record`; or call \
    `unsafe { context.disable_event_tracking() }` before the capture, and order other streams' use of the \
    graph's buffers yourself";

const PASS_UNIFIED_BY_ADDRESS: &str = "cudarc always tracks unified memory; make a `DevicePointer` to \
    it before the capture, pass that, and synchronise before the host reads";

/// Refuses `launch` if the stream is being captured and cannot wait for one of its buffers. The
/// stream's context is current.
#[inline(always)]
pub(super) fn check_capture(
    refuser: &impl Refuser,
    stream: &CudaStream,
    launch: &mut Prepared,
) -> Result<()> {
    if launch.has_ordered_buffers && is_capturing(stream)? {
        return check_captured_waits(refuser, stream, launch);
    }
    Ok(())
}

#[cold]
fn check_captured_waits(
    refuser: &impl Refuser,
    stream: &CudaStream,
    launch: &mut Prepared,
) -> Result<()> {
    let message = "the stream is being captured, and a graph cannot wait for the event by which \
                   cudarc tracks this buffer's earlier use";
    let is_faulty = |wait: Wait| cannot_be_captured(stream.context(), wait);
    // These findings are fatal, so no policy lets the launch go on.
    refuser.act_on(find_events(refuser, stream, launch, message, is_faulty)?)
}

/// A refusal if a wait has failed for an event of a capture that has ended, and otherwise `error`.
#[cold]
pub(super) fn explain_failed_wait(
    error: DriverError,
    refuser: &impl Refuser,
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
    let findings = find_events(refuser, stream, launch, message, has_ended).unwrap_or_default();
    refuser.act_on(findings).err().unwrap_or(error.into())
}

/// A finding for each buffer with an event that the launch would wait for, and that `is_faulty`.
#[cold]
fn find_events(
    refuser: &impl Refuser,
    stream: &CudaStream,
    launch: &mut Prepared,
    message: &str,
    is_faulty: impl Fn(Wait) -> Result<bool, DriverError>,
) -> Result<Vec<Finding>, DriverError> {
    let mut findings = Vec::new();
    for index in 0..launch.buffers().len() {
        let buffer = launch.buffer_mut(index);
        if !buffer.is_ordered() {
            continue;
        }
        let handle = &mut buffer.handle;
        let (how, help) = match handle {
            Handle::Unified(_) => (Use::Unified, PASS_UNIFIED_BY_ADDRESS),
            Handle::Shared(_) => (Use::Read, TURN_TRACKING_OFF),
            Handle::Mutable(_) => {
                let last_read = handle.peek(stream.context())?.event;
                (Use::Write { last_read }, TURN_TRACKING_OFF)
            }
        };
        let access = |probe: &CudaStream| handle.wait_to_use(probe);
        if any_awaited_event(stream.context(), how, access, &is_faulty)? {
            let finding = Finding::new(Rule::TrackedCapture, message, help);
            findings.push(refuser.at_buffer(finding, launch, &launch.buffers()[index]));
        }
    }
    Ok(findings)
}
