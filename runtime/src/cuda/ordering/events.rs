//! A buffer's events, as far as cudarc lets us reach them.
//!
//! cudarc gives each buffer an event for its last read and one for its last write, and both are
//! private. `device_ptr` waits for the write and shows the read event. `device_ptr_mut` waits for
//! both and shows the write event. They wait only if the buffer's own `CudaContext` value tracks
//! events, and they leave any error in the stream's context.
//!
//! Unified memory has one event for all uses. Both calls always wait for it, and show it.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use cudarc::driver::sys::CUresult;
use cudarc::driver::{
    CudaContext, CudaEvent, CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, DriverError,
    SyncOnDrop, UnifiedSlice, UnifiedView, UnifiedViewMut,
};

use super::private_context::with_private_context;
use crate::argument::handle::{Handle, Unified};
use crate::cuda::driver::capture::{is_capturing, rehearse};
use crate::cuda::driver::context::make_current;
use crate::cuda::driver::stream::SideStream;

/// Whether cudarc orders by events what is done on `stream`.
#[inline]
pub(crate) fn tracks_events(stream: &CudaStream) -> bool {
    stream.context().is_managing_stream_synchronization()
}

/// What cudarc shows of a buffer when it is asked for the address.
pub(crate) struct Access<'a> {
    pub address: u64,
    /// The event that marks this kind of access.
    pub event: Option<&'a CudaEvent>,
}

impl<'a> Access<'a> {
    /// From what `device_ptr` or `device_ptr_mut` returns. The guard is not dropped, since that would
    /// record the event even if nothing is queued.
    ///
    /// # Safety
    ///
    /// The guard is for a buffer that stays borrowed for `'a`.
    #[inline(always)]
    pub unsafe fn new((address, guard): (u64, SyncOnDrop)) -> Self {
        let event = match *ManuallyDrop::new(guard) {
            // SAFETY: the event lies in the buffer, and not in a view of it, so it outlives `'a`.
            SyncOnDrop::Record(Some((event, _))) => Some(unsafe { &*std::ptr::from_ref(event) }),
            _ => None,
        };
        Self { address, event }
    }
}

impl<'a> Handle<'a> {
    /// Makes `stream` wait as a reader of the buffer, if cudarc sees fit. The caller collects any
    /// error from the stream's context.
    #[inline(always)]
    pub(crate) fn wait_to_read(&self, stream: &CudaStream) -> Access<'a> {
        let answer = match self {
            Self::Shared(view) => view.device_ptr(stream),
            Self::Mutable(view) => view.device_ptr(stream),
            Self::Unified(unified) => unified.wait(stream),
        };
        // SAFETY: the guard is for the buffer that this handle borrows for `'a`.
        unsafe { Access::new(answer) }
    }

    /// [`wait_to_read`](Self::wait_to_read), and for a `&mut` buffer as its writer.
    #[inline(always)]
    pub(crate) fn wait_to_use(&mut self, stream: &CudaStream) -> Access<'a> {
        let Self::Mutable(view) = self else { return self.wait_to_read(stream) };
        // SAFETY: the guard is for the buffer that this handle borrows for `'a`.
        unsafe { Access::new(view.device_ptr_mut(stream)) }
    }

    /// The address and the read event, with no stream made to wait. `context` is current.
    pub(crate) fn peek(&self, context: &CudaContext) -> Result<Access<'a>, DriverError> {
        without_waiting(context, |stream| self.wait_to_read(stream))
    }
}

/// The address of `buffer`, with no stream made to wait. It makes the buffer's context current.
pub(crate) fn address_of<T>(buffer: &impl DevicePtr<T>) -> Result<u64, DriverError> {
    let context = buffer.stream().context();
    make_current(context)?;
    // SAFETY: the guard is for `buffer`, which stays borrowed until we return.
    without_waiting(context, |stream| unsafe { Access::new(buffer.device_ptr(stream)) }.address)
}

/// Gives `ask` a stream on which cudarc shows a buffer's address and event, and waits for nothing.
/// Even on a stream of our own, the two waits of `device_ptr_mut` could spoil a capture.
///
/// cudarc skips a wait while an error is pending in the stream's `CudaContext` value, so we leave
/// one in a value of our own. `context` is current.
pub(crate) fn without_waiting<T>(
    context: &CudaContext,
    ask: impl FnOnce(&CudaStream) -> T,
) -> Result<T, DriverError> {
    with_private_context(context, |private| {
        let stream = private.per_thread_stream();
        private.record_err::<()>(Err(DriverError(CUresult::CUDA_ERROR_NOT_PERMITTED)));
        let answer = ask(&stream);
        // Takes that error out again.
        let _ = private.check_err();
        Ok(answer)
    })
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

/// How a launch or a copy uses a buffer, which decides the events that it waits for.
pub(crate) enum Use<'a> {
    /// It waits for the one event of unified memory.
    Unified,
    /// It waits for the last write.
    Read,
    /// It waits for the last read and the last write. A buffer that is known only as a
    /// `DevicePtrMut` does not show the event of the last read.
    Write { last_read: Option<&'a CudaEvent> },
}

/// Makes a stream wait for an event, and leaves any error in that stream's context. That is all that
/// cudarc lets us do with the events that it does not show.
pub(crate) type Wait<'a> = &'a mut dyn FnMut(&CudaStream);

/// Whether `test` holds for any of the events that a use of a buffer waits for. `access` is cudarc's
/// `device_ptr` for a read, and `device_ptr_mut` for a write. `context` is current.
///
/// The events are tested one at a time. A stream that waited for one from a capture, and then for one
/// from before it, would spoil that capture.
pub(crate) fn any_awaited_event<'a>(
    context: &CudaContext,
    how: Use,
    mut access: impl FnMut(&CudaStream) -> Access<'a>,
    test: impl Fn(Wait) -> Result<bool, DriverError>,
) -> Result<bool, DriverError> {
    let Some(shown) = without_waiting(context, &mut access)?.event else { return Ok(false) };
    let mut wait_as_cudarc_does = |stream: &CudaStream| {
        access(stream);
    };
    match how {
        // It may be attached to the user's stream, and cudarc then lets no other stream wait.
        Use::Unified => test(&mut waiting_for(shown)),
        // If the buffer's own context does not track, this waits for nothing.
        Use::Read => test(&mut wait_as_cudarc_does),
        Use::Write { last_read: Some(last_read) } => {
            Ok(test(&mut waiting_for(shown))? || test(&mut waiting_for(last_read))?)
        }
        // Once the write event has passed by itself, waiting for both is harmless.
        Use::Write { last_read: None } => {
            Ok(test(&mut waiting_for(shown))? || test(&mut wait_as_cudarc_does)?)
        }
    }
}

/// Where an event was last recorded.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Recorded {
    /// In no capture, or never.
    Outside,
    /// Whatever stream waits for it becomes part of that capture.
    InOpenCapture,
    /// No stream can wait for it until it is recorded again.
    InEndedCapture,
}

/// Finds out where the event that `wait` waits for was last recorded. Querying a captured event
/// spoils its capture, so an idle stream of our own waits for it instead, which harms nothing.
/// `wait` leaves any error in that stream's context, as cudarc's `device_ptr` does.
pub(crate) fn last_recorded(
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

/// Whether the driver would fail `wait` in a capture. Call it only while the user is capturing.
///
/// The driver accepts an event that was never recorded, and only a capture of our own can tell such
/// an event from one that was recorded outside any capture.
pub(crate) fn cannot_be_captured(context: &CudaContext, wait: Wait) -> Result<bool, DriverError> {
    match last_recorded(context, &mut *wait)? {
        Recorded::InOpenCapture => Ok(false),
        Recorded::InEndedCapture => Ok(true),
        Recorded::Outside => with_private_context(context, |private| {
            let waited = rehearse(private, |stream| {
                wait(stream);
                private.check_err()
            })?;
            match waited {
                Ok(()) => Ok(false),
                Err(DriverError(CUresult::CUDA_ERROR_STREAM_CAPTURE_ISOLATION)) => Ok(true),
                Err(error) => Err(error),
            }
        }),
    }
}

/// The [`Wait`] for an event that cudarc has shown.
pub(crate) fn waiting_for(event: &CudaEvent) -> impl Fn(&CudaStream) {
    |stream| stream.context().record_err(stream.wait(event))
}
