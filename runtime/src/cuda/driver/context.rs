//! Opening a device, and making its context current.

use std::sync::Arc;

use cudarc::driver::{CudaContext, DriverError, result, sys};

use super::capture::BesideCaptures;
use crate::error::{Error, Result};

/// Stands in for cudarc's function where the user has chosen to link the driver, and cudarc has
/// none. A linked library is present, or the program would not have started.
#[allow(dead_code)]
unsafe fn is_culib_present() -> bool {
    true
}

/// `CudaContext::new`, with an error where that panics because there is no driver.
///
/// # Errors
///
/// If there is no driver, or no device with that ordinal.
pub fn context(ordinal: usize) -> Result<Arc<CudaContext>> {
    // This shadows the stand-in wherever cudarc has the real function.
    #[allow(unused_imports)]
    use sys::*;
    // SAFETY: this loads libcuda, whose initialisers have no preconditions.
    if !unsafe { is_culib_present() } {
        let problem = "the CUDA driver (libcuda) was not found; install NVIDIA's driver".to_owned();
        return Err(Error::Load { problem });
    }
    CudaContext::new(ordinal).map_err(|error| Error::Load {
        problem: format!(
            "CUDA device {ordinal} cannot be opened ({:?}); run `nvidia-smi` to list the devices",
            error.0
        ),
    })
}

/// Makes the context current. cudarc's `bind_to_thread` does not if some thread has left an error
/// in the context, and what follows a queued kernel must not be skipped.
pub(crate) fn make_current(context: &CudaContext) -> Result<(), DriverError> {
    // SAFETY: the context is borrowed, so its handle is valid.
    unsafe { result::ctx::set_current(context.cu_ctx()) }
}

/// Frees something in `context`, and leaves any error there, as cudarc's own `Drop`s do.
pub(crate) fn release(context: &CudaContext, free: impl FnOnce() -> Result<(), DriverError>) {
    let _beside = BesideCaptures::begin();
    context.record_err(make_current(context));
    context.record_err(free());
}
