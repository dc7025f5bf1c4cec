//! A `CudaContext` value of our own for each driver context.
//!
//! cudarc leaves the errors of a buffer's waits in the `CudaContext` value of the waiting stream,
//! where any thread may take them. We provoke such errors to learn about events, and no one else must
//! see those. This value also always tracks events, whatever the user's does.

use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::{CudaContext, DriverError};

/// They are never dropped, which would destroy the driver's contexts, and they keep none alive.
static CONTEXTS: Mutex<Vec<Arc<CudaContext>>> = Mutex::new(Vec::new());

/// Lends `work` our value of the user's `context`, which is current. One thread has it at a time, so
/// `work` must not come back here.
pub(super) fn with_private_context<T>(
    context: &CudaContext,
    work: impl FnOnce(&Arc<CudaContext>) -> Result<T, DriverError>,
) -> Result<T, DriverError> {
    let mut contexts = CONTEXTS.lock().unwrap_or_else(PoisonError::into_inner);
    let private = match contexts.iter().find(|private| ***private == *context) {
        Some(private) => private.clone(),
        None => {
            let private = new_value(context)?;
            contexts.push(private.clone());
            private
        }
    };
    if !private.is_in_multi_stream_mode() {
        start_tracking(&private)?;
    }
    let outcome = work(&private);
    let left_behind = private.check_err();
    outcome.and_then(|value| left_behind.map(|()| value))
}

fn new_value(context: &CudaContext) -> Result<Arc<CudaContext>, DriverError> {
    // SAFETY: the handles are those of a live context, and our caller never drops the new value.
    unsafe {
        CudaContext::from_raw_context(context.ordinal(), context.cu_device(), context.cu_ctx())
    }
}

/// A value tracks events while it has a stream of its own.
fn start_tracking(private: &Arc<CudaContext>) -> Result<(), DriverError> {
    // SAFETY: no buffer is ever allocated in this value. With tracking on, cudarc would synchronise
    // the context for the first stream.
    unsafe { private.disable_event_tracking() };
    let stream = private.new_stream();
    // SAFETY: as above, there is no buffer that could lack its events.
    unsafe { private.enable_event_tracking() };
    stream.map(std::mem::forget)
}
