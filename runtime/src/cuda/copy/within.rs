//! Device to device.

use cudarc::driver::{CudaSlice, DevicePtr, DevicePtrMut, DeviceRepr, result};

use super::buffer_use::BufferUse;
use super::conversion::is_same;
use super::kernels::Converter;
use super::{Conversion, Copier, DeviceConversion};
use crate::cuda::capture::is_capturing;
use crate::cuda::memory::is_unified;
use crate::cuda::stream::wait;
use crate::error::Result;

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
