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
use super::private_context::with_private_context;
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

    /// The address and the read event, with no stream of the user's made to wait.
    pub(super) fn peek(&self, context: &CudaContext) -> Result<Access<'a>, DriverError> {
        on_idle_stream(context, |idle| self.wait_to_read(idle))
    }
}

/// Gives `look` a stream of our own, for asking cudarc about a buffer. The wait that comes with the
/// answer is only the price of looking, so its failure is ignored.
pub(super) fn on_idle_stream<T>(
    context: &CudaContext,
    look: impl FnOnce(&CudaStream) -> T,
) -> Result<T, DriverError> {
    with_private_context(context, |private| {
        let idle = SideStream::new(private)?;
        let seen = look(&idle);
        let _ = private.check_err();
        Ok(seen)
    })
}

/// Takes the event from cudarc's guard, which would record it even if nothing is launched.
///
/// # Safety
///
/// The guard is for a buffer that stays borrowed for `'a`. The event lies in that buffer, and not in
/// any view of it.
#[inline]
pub(super) unsafe fn take_event<'a>(guard: SyncOnDrop) -> Option<&'a CudaEvent> {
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
    /// Or never.
    Outside,
    /// Whatever stream waits for it becomes part of that capture.
    InOpenCapture,
    /// No stream can wait for it until it is recorded again.
    InEndedCapture,
}

/// Finds out where the event that `wait` waits for was last recorded. Querying a captured event
/// spoils its capture, so an idle stream of our own waits for it instead, which harms nothing.
/// `wait` leaves any error in that stream's context, as cudarc's `device_ptr` does.
pub(super) fn last_recorded(
    context: &CudaContext,
    wait: impl FnOnce(&CudaStream),
) -> Result<Recorded, DriverError> {
    with_private_context(context, |private| {
        let idle = SideStream::new(private)?;
        wait(&idle);
        match private.check_err() {
            Err(DriverError(CUresult::CUDA_ERROR_INVALID_VALUE)) => Ok(Recorded::InEndedCapture),
            Err(error) => Err(error),
            Ok(()) if is_capturing(&idle)? => Ok(Recorded::InOpenCapture),
            Ok(()) => Ok(Recorded::Outside),
        }
    })
}

/// Whether the driver would fail `wait` in a capture. It takes an event that was never recorded,
/// which only a capture of our own can tell from one that was. So the user must be capturing already.
pub(super) fn cannot_be_captured(
    context: &CudaContext,
    mut wait: impl FnMut(&CudaStream),
) -> Result<bool, DriverError> {
    match last_recorded(context, &mut wait)? {
        Recorded::InOpenCapture => Ok(false),
        Recorded::InEndedCapture => Ok(true),
        Recorded::Outside => with_private_context(context, |private| {
            let waited = rehearse(private, |stream| {
                wait(stream);
                private.check_err()
            })?;
            match waited {
                Err(DriverError(CUresult::CUDA_ERROR_STREAM_CAPTURE_ISOLATION)) => Ok(true),
                other => other.map(|()| false),
            }
        }),
    }
}

/// A `wait` for the two functions above.
pub(super) fn waiting_for(event: &CudaEvent) -> impl Fn(&CudaStream) {
    |stream| stream.context().record_err(stream.wait(event))
}
