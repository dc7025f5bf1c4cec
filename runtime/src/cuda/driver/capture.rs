//! Keeps graph captures intact. Many ordinary calls to the driver would spoil one: the driver would
//! invalidate it, and it would end in an error and not in a graph.

use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUstreamCaptureMode, CUstreamCaptureStatus};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};

use super::stream::SideStream;

const RELAXED: CUstreamCaptureMode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;

/// Whether what is queued on `stream` goes into a graph. The stream's context is current.
#[inline]
pub(crate) fn is_capturing(stream: &CudaStream) -> Result<bool, DriverError> {
    // The default stream cannot be captured.
    if stream.cu_stream().is_null() {
        return Ok(false);
    }
    // SAFETY: the stream is borrowed, so its handle is valid.
    let status = unsafe { result::stream::is_capturing(stream.cu_stream()) }?;
    Ok(status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}

/// Whether `stream` can be used without touching a capture. Using the default stream spoils the
/// capture of any stream that synchronises with it, and the driver then fails this query.
pub(crate) fn is_clear_of_captures(stream: &CudaStream) -> bool {
    // SAFETY: the stream is borrowed, so its handle is valid.
    let status = unsafe { result::stream::is_capturing(stream.cu_stream()) };
    status == Ok(CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}

/// While it lives, this thread may wait, allocate, free and unload during others' captures.
///
/// By default the driver fails those calls while any thread captures in the global mode, and spoils
/// that capture, since the call might have been meant for the graph. Ours never are.
pub(crate) struct BesideCaptures {
    /// The thread's mode before, if the driver has exchanged it.
    previous: Option<CUstreamCaptureMode>,
    this_thread: PhantomData<*const ()>,
}

impl BesideCaptures {
    #[inline]
    pub fn begin() -> Self {
        Self { previous: exchange_mode(RELAXED), this_thread: PhantomData }
    }
}

impl Drop for BesideCaptures {
    #[inline]
    fn drop(&mut self) {
        if let Some(previous) = self.previous {
            exchange_mode(previous);
        }
    }
}

#[inline]
fn exchange_mode(mut mode: CUstreamCaptureMode) -> Option<CUstreamCaptureMode> {
    // SAFETY: the pointer is to a local, to which the driver writes another of the modes.
    unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) }.result().ok()?;
    Some(mode)
}

/// Makes `call` in a capture of our own, which is then thrown away. Nothing runs, and the result
/// is the driver's own verdict on making the call in the user's capture.
///
/// The outer error is a failure to set that up. No thread can synchronise the context during any
/// capture, so this is only for when the user is capturing too.
pub(crate) fn rehearse<T>(
    context: &Arc<CudaContext>,
    call: impl FnOnce(&CudaStream) -> T,
) -> Result<T, DriverError> {
    let stream = SideStream::new(context)?;
    // SAFETY: the handle is valid while `stream` lives, and no other code can be using that stream.
    unsafe { result::stream::begin_capture(stream.cu_stream(), RELAXED) }?;
    let verdict = call(&stream);
    // SAFETY: the handle is still valid, and the capture that ends is the one begun above. If `call`
    // has spoilt it, this returns an error and there is no graph to destroy.
    if let Ok(graph) = unsafe { result::stream::end_capture(stream.cu_stream()) } {
        // SAFETY: the graph is ours, and was never instantiated.
        unsafe { result::graph::destroy(graph) }?;
    }
    Ok(verdict)
}
