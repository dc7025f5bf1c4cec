//! Streams of our own, and the host's waits on any stream.

use std::ops::Deref;
use std::sync::Arc;

use cudarc::driver::sys::{CUevent_flags, CUevent_wait_flags};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};

use super::capture::{BesideCaptures, is_capturing};
use crate::error::{Error, Result};

/// A stream that cudarc does not count. One from `new_stream` would turn on event tracking for every
/// launch in the context.
pub(super) struct SideStream(Arc<CudaStream>);

impl SideStream {
    pub fn new(context: &Arc<CudaContext>) -> Result<Self, DriverError> {
        context.bind_to_thread()?;
        let raw = result::stream::create(result::stream::StreamKind::NonBlocking)?;
        // SAFETY: the stream is this context's, and is destroyed only after the wrapper's last use.
        Ok(Self(unsafe { context.wrap_borrowed_stream(raw) }))
    }
}

impl Deref for SideStream {
    type Target = Arc<CudaStream>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Drop for SideStream {
    fn drop(&mut self) {
        release(self.context(), || {
            // SAFETY: `new` created the stream, and no clone of its wrapper is used after `self` drops.
            unsafe { result::stream::destroy(self.cu_stream()) }
        });
    }
}

/// Frees something in `context`, and leaves any error there, as cudarc's own `Drop`s do.
pub(super) fn release(context: &CudaContext, free: impl FnOnce() -> Result<(), DriverError>) {
    let _beside = BesideCaptures::begin();
    context.record_err(context.bind_to_thread());
    context.record_err(free());
}

/// Makes the stream's context current, unless the stream is being captured: a graph would keep the
/// host address of a copy for longer than it is borrowed.
#[inline]
pub(super) fn begin_host_copy(stream: &CudaStream) -> Result<()> {
    stream.context().bind_to_thread()?;
    if !is_capturing(stream)? {
        return Ok(());
    }
    let problem = "the stream is being captured, and a copy to or from the host cannot go into a graph; \
                   copy before the capture begins or after it ends";
    Err(Error::Copy { problem: problem.to_owned() })
}

/// Waits for the stream, whose context is current. cudarc's `synchronize` returns without waiting
/// if some thread has left an error in the context, and host memory would then still be in use.
#[inline]
pub(super) fn wait(stream: &CudaStream) -> Result<()> {
    let _beside = BesideCaptures::begin();
    // SAFETY: the stream is borrowed, so its handle is valid.
    Ok(unsafe { result::stream::synchronize(stream.cu_stream()) }?)
}

/// Makes the context current. cudarc's `bind_to_thread` does not if some thread has left an error
/// in the context, and what follows a queued kernel must not be skipped.
pub(super) fn make_current(context: &CudaContext) -> Result<(), DriverError> {
    // SAFETY: the context is borrowed, so its handle is valid.
    unsafe { result::ctx::set_current(context.cu_ctx()) }
}

/// Makes `waiter` wait for what is queued on `other`, which may be of another context. It leaves
/// the waiter's context current, and like [`make_current`] it cannot be skipped.
pub(super) fn join(waiter: &CudaStream, other: &CudaStream) -> Result<(), DriverError> {
    make_current(other.context())?;
    let event = result::event::create(CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
    // SAFETY: both streams are alive, each is used with its context current, and the event is ours.
    // The driver keeps a destroyed event for as long as a stream waits for it.
    unsafe {
        let joined = result::event::record(event, other.cu_stream())
            .and(make_current(waiter.context()))
            .and_then(|()| {
                let flags = CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
                result::stream::wait_event(waiter.cu_stream(), event, flags)
            });
        joined.and(result::event::destroy(event))
    }
}
