//! Undoes what cudarc's calls in a closure can do to the user's own context and buffers.

use std::ops::RangeInclusive;
use std::sync::Arc;

use cudarc::driver::{CudaContext, DriverError};

use crate::argument::Lent;
use crate::cuda::driver::context::make_current;
use crate::cuda::driver::mapped::wait_for_device;
use crate::cuda::driver::stream::SideStream;
use crate::cuda::ordering::events::{Recorded, last_recorded, waiting_for};

/// Puts right what a spoilt capture may have left in the user's context.
pub(super) fn mend_context(context: &Arc<CudaContext>) {
    /// `CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED` to `CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD`.
    const OF_CAPTURES: RangeInclusive<u32> = 900..=908;
    // A stream that could not wait for a view was not captured, and cudarc went on to use the view.
    _ = wait_for_device(context);
    // cudarc has kept the error of that wait, with which it would fail the user's next call.
    if let Err(error) = context.check_err()
        && !OF_CAPTURES.contains(&(error.0 as u32))
    {
        context.record_err::<()>(Err(error));
    }
}

/// Records again each event of the buffers that a recording has left in its capture, where no stream could
/// wait for it. cudarc does that while it tracks events, if the closure gives it a `&` buffer itself and
/// not the view.
pub(super) fn mend_events(context: &Arc<CudaContext>, lent: &Lent) -> Result<(), DriverError> {
    make_current(context)?;
    for buffer in lent.launch.buffers().iter().filter(|buffer| !buffer.is_mutable()) {
        if let Some(last_read) = buffer.handle.peek(context)?.event
            && last_read.context() == context
            && last_recorded(context, waiting_for(last_read))? == Recorded::InEndedCapture
        {
            // The event no longer stands for the reads before the recording.
            wait_for_device(context)?;
            let idle = SideStream::new(context)?;
            last_read.record(&idle)?;
        }
    }
    Ok(())
}
