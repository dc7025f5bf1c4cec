//! Device to device.

use cudarc::driver::{
    CudaContext, CudaSlice, CudaStream, DevicePtr, DevicePtrMut, DeviceRepr, DriverError, result,
};

use super::buffer_use::BufferUse;
use super::conversion::is_same;
use super::kernels::Converter;
use super::{Conversion, Copier, DeviceConversion};
use crate::cuda::capture::is_capturing;
use crate::cuda::events::{Access, cannot_be_captured, on_idle_stream, take_event, waiting_for};
use crate::cuda::memory::is_unified;
use crate::cuda::stream::wait;
use crate::cuda::tracked_capture::TURN_TRACKING_OFF;
use crate::error::{Error, Result};

impl<M> Copier<M> {
    /// Queues a copy of a slice or view into a new buffer, of the same type or of another number.
    ///
    /// # Errors
    ///
    /// See [`Copier`].
    pub fn copy<D, S>(&self, source: &impl DevicePtr<S>) -> Result<CudaSlice<D>>
    where
        M: Conversion<S, D>,
        S: DeviceConversion<D> + 'static,
        D: DeviceRepr + 'static,
    {
        self.filled(source.len(), |target| self.copy_into(source, target))
    }

    /// [`copy`](Self::copy) into a slice or view of the same length.
    ///
    /// # Errors
    ///
    /// See [`Copier`].
    pub fn copy_into<D, S>(
        &self,
        source: &impl DevicePtr<S>,
        target: &mut impl DevicePtrMut<D>,
    ) -> Result<()>
    where
        M: Conversion<S, D>,
        S: DeviceConversion<D> + 'static,
        D: 'static,
    {
        let (stream, len) = (&*self.stream, source.len());
        self.agree(len, target.len(), source)?;
        self.agree(len, target.len(), target)?;
        if source.num_bytes() == 0 {
            return Ok(());
        }
        let converter = if is_same::<S, D>() {
            None
        } else {
            Converter::get::<S, D>(&self.shared.kernels, stream)?
        };
        stream.context().bind_to_thread()?;
        refuse_tracked_capture(stream, source, target)?;
        let (read, written) =
            (BufferUse::reading(source, stream)?, BufferUse::writing(target, stream)?);
        let (from, to) = (read.address, written.address);
        // SAFETY: both hold `len` elements, and by `DeviceConversion` they are of one type unless
        // there is a converter.
        unsafe {
            match converter {
                Some(converter) => converter.queue(stream, from, to, len)?,
                None => {
                    result::memcpy_dtod_async(to, from, len * size_of::<S>(), stream.cu_stream())?
                }
            }
        }
        // With one stream cudarc records no event for the host to wait on, so we wait here.
        let host_can_see = is_unified(from) || is_unified(to);
        if host_can_see && !is_capturing(stream)? { wait(stream) } else { Ok(()) }
    }
}

/// Refuses a copy whose waits would spoil the stream's capture, as a launch is refused.
fn refuse_tracked_capture<S, D>(
    stream: &CudaStream,
    source: &impl DevicePtr<S>,
    target: &mut impl DevicePtrMut<D>,
) -> Result<()> {
    if !is_capturing(stream)? {
        return Ok(());
    }
    let context = stream.context();
    // SAFETY: each guard is for a buffer that stays borrowed until we return.
    let (read, write) = unsafe {
        (
            spoils_capture(context, |probe| {
                let (address, guard) = source.device_ptr(probe);
                Access { address, event: take_event(guard) }
            })?,
            spoils_capture(context, |probe| {
                let (address, guard) = target.device_ptr_mut(probe);
                Access { address, event: take_event(guard) }
            })?,
        )
    };
    if read || write {
        let problem = format!(
            "the stream is being captured, and a graph cannot wait for the event by which cudarc \
             tracks a buffer's earlier use; {TURN_TRACKING_OFF}"
        );
        return Err(Error::Copy { problem });
    }
    Ok(())
}

/// Whether the waits that come with `access` would fail in a capture.
fn spoils_capture<'a>(
    context: &CudaContext,
    mut access: impl FnMut(&CudaStream) -> Access<'a>,
) -> Result<bool, DriverError> {
    let Access { address, event } = on_idle_stream(context, &mut access)?;
    match event {
        None => Ok(false),
        // Unified memory may be attached to the user's stream, and cudarc then lets no other wait.
        Some(event) if is_unified(address) => cannot_be_captured(context, waiting_for(event)),
        Some(_) => cannot_be_captured(context, |probe| _ = access(probe)),
    }
}
