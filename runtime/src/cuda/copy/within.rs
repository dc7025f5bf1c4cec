//! Device to device.

use cudarc::driver::{
    CudaSlice, CudaStream, DevicePtr, DevicePtrMut, DeviceRepr, DriverError, result,
};

use super::buffer_use::BufferUse;
use super::conversion::is_same;
use super::kernels::Converter;
use super::{Conversion, Copier, DeviceConversion};
use crate::cuda::driver::capture::is_capturing;
use crate::cuda::driver::memory::is_unified;
use crate::cuda::driver::node::range;
use crate::cuda::driver::stream::wait;
use crate::cuda::graph::recording::Recording;
use crate::cuda::ordering::events::{
    Access, Use, any_awaited_event, cannot_be_captured, tracks_events, without_waiting,
};
use crate::cuda::ordering::tracked_capture::TURN_TRACKING_OFF;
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
        self.check_ends(len, target.len(), source)?;
        self.check_ends(len, target.len(), target)?;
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
        // SAFETY: both buffers have been checked to hold `len` elements, which is not 0, and `ends` are
        // those elements' bytes. `DeviceConversion` holds only for one type, or for two numbers, and those
        // have a converter.
        unsafe {
            match (converter, Recording::of(stream)?) {
                (Some(converter), None) => converter.queue(stream, from, to, len)?,
                (Some(converter), Some(recording)) => {
                    let ends = [range(from, len * size_of::<S>()), range(to, len * size_of::<D>())];
                    converter.record(&recording, stream, ends, len)?
                }
                (None, _) => {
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
    let (source_is_tracked, target_is_tracked) =
        (tracks_events(source.stream()), tracks_events(target.stream()));
    // SAFETY: the guard is for `source`, which stays borrowed until we return.
    let read = |probe: &CudaStream| unsafe { Access::new(source.device_ptr(probe)) };
    // SAFETY: the guard is for `target`, which stays borrowed until we return.
    let write = |probe: &CudaStream| unsafe { Access::new(target.device_ptr_mut(probe)) };
    if spoils_capture(stream, Use::Read, source_is_tracked, read)?
        || spoils_capture(stream, Use::Write { last_read: None }, target_is_tracked, write)?
    {
        let problem = format!(
            "the stream is being captured, and a graph cannot wait for the event by which cudarc \
             tracks a buffer's earlier use; {TURN_TRACKING_OFF}"
        );
        return Err(Error::Copy { problem });
    }
    Ok(())
}

/// Whether the waits that come with `access` would fail in the capture of `stream`. `is_tracked` is
/// whether the buffer's own `CudaContext` value tracks events.
fn spoils_capture<'a>(
    stream: &CudaStream,
    mut how: Use,
    is_tracked: bool,
    mut access: impl FnMut(&CudaStream) -> Access<'a>,
) -> Result<bool, DriverError> {
    let context = stream.context();
    if is_unified(without_waiting(context, &mut access)?.address) {
        how = Use::Unified;
    } else if !is_tracked {
        return Ok(false);
    }
    any_awaited_event(context, how, access, |wait| cannot_be_captured(context, wait))
}
