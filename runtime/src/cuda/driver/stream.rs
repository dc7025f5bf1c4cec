//! Streams of our own, and the copies and waits that can be queued on any stream.

use std::ffi::c_void;
use std::ops::Deref;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUevent_flags, CUevent_wait_flags};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};

use super::capture::{BesideCaptures, is_capturing};
use super::context::{make_current, release};
use crate::error::{Error, Result};

/// A stream that cudarc does not count. One from `new_stream` would turn on event tracking for every
/// launch in the context.
pub(crate) struct SideStream(Arc<CudaStream>);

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

/// Makes the stream's context current, unless the stream is being captured: a graph would keep the
/// host address of a copy for longer than it is borrowed.
#[inline]
pub(crate) fn begin_host_copy(stream: &CudaStream) -> Result<()> {
    stream.context().bind_to_thread()?;
    if !is_capturing(stream)? {
        return Ok(());
    }
    let problem = "the stream is being captured, and a copy to or from the host cannot go into a graph; \
                   copy before the capture begins or after it ends";
    Err(Error::Copy { problem: problem.to_owned() })
}

/// Queues a copy of `bytes` to the device.
///
/// # Safety
///
/// `from` and `to` each point to `bytes` bytes, which stay allocated until the copy is done.
#[inline]
pub(crate) unsafe fn to_device(
    stream: &CudaStream,
    from: *const c_void,
    to: u64,
    bytes: usize,
) -> Result<()> {
    // SAFETY: the caller keeps `bytes` bytes allocated at both ends until the copy is done.
    Ok(unsafe { sys::cuMemcpyHtoDAsync_v2(to, from, bytes, stream.cu_stream()) }.result()?)
}

/// Queues a copy of `bytes` to the host.
///
/// # Safety
///
/// As for [`to_device`].
#[inline]
pub(crate) unsafe fn to_host(
    stream: &CudaStream,
    from: u64,
    to: *mut c_void,
    bytes: usize,
) -> Result<()> {
    // SAFETY: the caller keeps `bytes` bytes allocated at both ends until the copy is done.
    Ok(unsafe { sys::cuMemcpyDtoHAsync_v2(to, from, bytes, stream.cu_stream()) }.result()?)
}

/// Waits for the stream, whose context is current. cudarc's `synchronize` returns without waiting
/// if some thread has left an error in the context, and host memory would then still be in use.
#[inline]
pub(crate) fn wait(stream: &CudaStream) -> Result<()> {
    let _beside = BesideCaptures::begin();
    // SAFETY: the stream is borrowed, so its handle is valid.
    Ok(unsafe { result::stream::synchronize(stream.cu_stream()) }?)
}

/// Makes `waiter` wait for what is queued on `other`, which may be of another context. It leaves
/// the waiter's context current, and like [`make_current`] it cannot be skipped.
pub(crate) fn join(waiter: &CudaStream, other: &CudaStream) -> Result<(), DriverError> {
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
