//! `CudaContext` values of our own for a user's driver context.
//!
//! cudarc leaves the errors of a buffer's waits in the `CudaContext` value of the waiting stream,
//! where any thread may take them. We provoke such errors to learn about events, and no one else must
//! see those. These values also always track events, whatever the user's does.

use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::{CudaContext, DriverError};

/// The values that no one is using. None is ever dropped, and none keeps its driver context alive.
static IDLE: Mutex<Vec<Arc<CudaContext>>> = Mutex::new(Vec::new());

/// Lends `work` a `CudaContext` value for the same driver context as `context`, which is current. No
/// one else uses that value meanwhile.
pub(crate) fn with_private_context<T>(
    context: &CudaContext,
    work: impl FnOnce(&Arc<CudaContext>) -> Result<T, DriverError>,
) -> Result<T, DriverError> {
    let lock = || IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    let idle = lock().extract_if(.., |private| **private == *context).next();
    let private = match idle {
        Some(private) => private,
        None => new_value(context).and_then(|new| start_tracking(&new).map(|()| new))?,
    };
    let outcome = work(&private);
    let left_behind = private.check_err();
    lock().push(private);
    let value = outcome?;
    left_behind?;
    Ok(value)
}

/// A value that is never dropped, for the driver context of `context`, which is current.
pub(crate) fn new_value(context: &CudaContext) -> Result<Arc<CudaContext>, DriverError> {
    // SAFETY: the handles are those of a live context. cudarc means the new value to own it, but the
    // value holds only handles, and acts as an owner only when it is dropped. We leak it below. The
    // constructor would drop it only on failing to make the context current, which it is already.
    let private = unsafe {
        CudaContext::from_raw_context(context.ordinal(), context.cu_device(), context.cu_ctx())
    }?;
    std::mem::forget(private.clone());
    Ok(private)
}

/// Makes a new value track events, which it does while it has a stream of its own.
pub(crate) fn start_tracking(private: &Arc<CudaContext>) -> Result<(), DriverError> {
    // With tracking on, cudarc would synchronise the context for the first stream.
    // SAFETY: the value has no buffers yet, so none can lose its ordering.
    unsafe { private.disable_event_tracking() };
    let stream = private.new_stream();
    // SAFETY: no buffer was allocated in this value while tracking was off, so none lacks its events.
    unsafe { private.enable_event_tracking() };
    std::mem::forget(stream?);
    Ok(())
}
