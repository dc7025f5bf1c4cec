//! A buffer's events, as far as cudarc lets us reach them.
//!
//! cudarc gives each buffer an event for its last read and one for its last write, and both are
//! private. `device_ptr` waits for the write and shows the read event. `device_ptr_mut` waits for
//! both and shows the write event. They wait only if the buffer's own `CudaContext` value tracks
//! events, and they leave any error in the stream's context.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use cudarc::driver::sys::CUresult;
use cudarc::driver::{
    CudaContext, CudaEvent, CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, DriverError,
    SyncOnDrop, UnifiedSlice, UnifiedView, UnifiedViewMut,
};

use super::capture::{is_capturing, rehearse};
use super::stream::SideStream;
use crate::argument::handle::{Handle, Unified};

/// Whether cudarc orders by events what is done on `stream`.
#[inline]
pub(super) fn tracks_events(stream: &CudaStream) -> bool {
    stream.context().is_managing_stream_synchronization()
}

/// What cudarc shows of a buffer when it is asked for the address.
pub(super) struct Access<'a> {
    pub address: u64,
    /// The event that marks this kind of access.
    pub event: Option<&'a CudaEvent>,
}

impl<'a> Handle<'a> {
    /// Makes `stream` wait as a reader of the buffer, if cudarc sees fit. The caller collects any
    /// error from the stream's context.
    #[inline(always)]
    pub(super) fn wait_to_read(&self, stream: &CudaStream) -> Access<'a> {
        let (address, guard) = match self {
            Self::Shared(view) => view.device_ptr(stream),
            Self::Mutable(view) => view.device_ptr(stream),
            Self::Unified(unified) => unified.wait(stream),
        };
        // SAFETY: the guard is for the buffer that this handle borrows for `'a`.
        Access { address, event: unsafe { take_event(guard) } }
    }

    /// [`wait_to_read`](Self::wait_to_read), and for a `&mut` buffer as its writer.
    #[inline(always)]
    pub(super) fn wait_to_use(&mut self, stream: &CudaStream) -> Access<'a> {
        let Self::Mutable(view) = self else { return self.wait_to_read(stream) };
        let (address, guard) = view.device_ptr_mut(stream);
        // SAFETY: the guard is for the buffer that this handle borrows for `'a`.
        Access { address, event: unsafe { take_event(guard) } }
    }
}

/// Takes the event from cudarc's guard, which would record it even if nothing is launched.
///
/// # Safety
///
/// The guard is for a buffer that stays borrowed for `'a`. The event lies in that buffer, and not in
/// any view of it.
#[inline]
unsafe fn take_event<'a>(guard: SyncOnDrop) -> Option<&'a CudaEvent> {
    match *ManuallyDrop::new(guard) {
        // SAFETY: the buffer, and so its event, outlives `'a`.
        SyncOnDrop::Record(Some((event, _))) => Some(unsafe { &*std::ptr::from_ref(event) }),
        _ => None,
    }
}

macro_rules! unified {
    ($($buffer:ty,)*) => {$(
        impl<T> Unified for $buffer {
            fn owner(&self) -> &Arc<CudaStream> {
                DeviceSlice::stream(self)
            }

            fn size(&self) -> usize {
                DeviceSlice::num_bytes(self)
            }

            fn wait<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
                self.device_ptr(stream)
            }
        }
    )*};
}

unified! {
    UnifiedSlice<T>,
    UnifiedView<'_, T>,
    UnifiedViewMut<'_, T>,
}

/// Where an event was last recorded.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Recorded {
    /// Any stream can wait for it, and waits for nothing.
    Never,
    /// A capturing stream cannot wait for it.
    OutsideCapture,
    /// Whatever stream waits for it becomes part of that capture.
    InOpenCapture,
    /// No stream can wait for it until it is recorded again.
    InEndedCapture,
}

/// Finds out where the event that `wait` waits for was last recorded. Querying a captured event
/// spoils its capture, so streams of our own wait for it instead, which harms nothing.
pub(super) fn last_recorded(
    context: &Arc<CudaContext>,
    mut wait: impl FnMut(&CudaStream) -> Result<(), DriverError>,
) -> Result<Recorded, DriverError> {
    let idle = SideStream::new(context)?;
    match wait(&idle) {
        Err(DriverError(CUresult::CUDA_ERROR_INVALID_VALUE)) => {
            return Ok(Recorded::InEndedCapture);
        }
        waited => waited?,
    }
    if is_capturing(&idle)? {
        return Ok(Recorded::InOpenCapture);
    }
    match rehearse(context, wait)? {
        Ok(()) => Ok(Recorded::Never),
        Err(DriverError(CUresult::CUDA_ERROR_STREAM_CAPTURE_ISOLATION)) => {
            Ok(Recorded::OutsideCapture)
        }
        Err(error) => Err(error),
    }
}
