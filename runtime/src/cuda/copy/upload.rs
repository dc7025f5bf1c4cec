//! Host to device.

use std::mem::MaybeUninit;

use cudarc::driver::{CudaSlice, DevicePtrMut, DeviceRepr, HostSlice, SyncOnDrop};
use device_repr_core::DeviceLayout;

use super::buffer_use::BufferUse;
use super::chunks::{CHUNK, Exact, per_chunk, ranges, share};
use super::conversion::is_same;
use super::kernels::Converter;
use super::pipeline::DeviceEnd;
use super::{Conversion, Copier, MAX_DIRECT_BYTES, MIN_BYTES_FOR_A_KERNEL};
use crate::cuda::driver::context::make_current;
use crate::cuda::driver::memory::{is_pinned, is_staged_by_driver, is_unified};
use crate::cuda::driver::stream::{begin_host_copy, to_device, wait};
use crate::error::Result;

/// Up to this many bytes the driver does not wait for a pageable copy, so converting into a temporary
/// is quicker than our staging.
const MAX_TEMPORARY_BYTES: usize = 64 << 10;

impl<M> Copier<M> {
    /// Copies a slice, an array, a `Vec`, or pinned or unified memory into a new buffer.
    ///
    /// # Errors
    ///
    /// See [`Copier`].
    pub fn upload<D, S>(&self, source: &(impl HostSlice<S> + ?Sized)) -> Result<CudaSlice<D>>
    where
        M: Conversion<S, D>,
        S: Clone + Sync + 'static,
        D: DeviceLayout + DeviceRepr + 'static,
    {
        self.filled(source.len(), |target| self.upload_into(source, target))
    }

    /// [`upload`](Self::upload) into a slice or view of the same length.
    ///
    /// # Errors
    ///
    /// See [`Copier`].
    pub fn upload_into<D, S>(
        &self,
        source: &(impl HostSlice<S> + ?Sized),
        target: &mut impl DevicePtrMut<D>,
    ) -> Result<()>
    where
        M: Conversion<S, D>,
        S: Clone + Sync + 'static,
        D: DeviceLayout + 'static,
    {
        let stream = &*self.stream;
        begin_host_copy(stream)?;
        // Asking for the slice can leave an error in the context, so a refusal comes first.
        self.check_ends(source.len(), target.len(), target)?;
        // SAFETY: the slice is read by the stream, or by the host after it has waited for the stream.
        let (source, source_in_use) = unsafe { source.stream_synced_slice(stream) };
        let is_at_rest = matches!(source_in_use, SyncOnDrop::Sync(None));
        // A `HostSlice` of the user's own may give another length than it has said.
        self.check_ends(source.len(), target.len(), target)?;
        let in_use = BufferUse::writing(target, stream)?;
        let address = in_use.address;
        // SAFETY: the target's length has just been checked against the source's, and `in_use` keeps
        // the target borrowed.
        unsafe { self.upload_slice::<S, D>(source, is_at_rest, address) }
    }

    /// A source that `is_at_rest` can be read now. Another may still be written by the stream.
    ///
    /// # Safety
    ///
    /// `address` has room for `source.len()` `D`s.
    #[inline]
    unsafe fn upload_slice<S, D>(&self, source: &[S], is_at_rest: bool, address: u64) -> Result<()>
    where
        M: Conversion<S, D>,
        S: Clone + Sync + 'static,
        D: DeviceLayout + 'static,
    {
        if source.is_empty() || size_of::<D>() == 0 {
            return Ok(());
        }
        let bytes = size_of_val(source);
        if is_same::<S, D>()
            && (bytes <= MAX_DIRECT_BYTES || size_of::<D>() > CHUNK || is_pinned(source))
        {
            // SAFETY: `address` has room for `source.len()` `D`s, and `S` is `D`.
            return unsafe { self.upload_directly(source, address) };
        }
        if is_at_rest && source.len() * size_of::<D>() <= MAX_TEMPORARY_BYTES {
            let converted: Vec<D> = source.iter().cloned().map(M::convert).collect();
            // A conversion of the user's own may have made another context current.
            make_current(self.stream.context())?;
            // SAFETY: `address` has room for `source.len()` `D`s, which is what `converted` holds.
            return unsafe { self.upload_directly(&converted, address) };
        }
        let is_pinned = is_pinned(source);
        // The device converts what is narrower on the bus, and what the host may be slow to read.
        let widens = size_of::<S>() < size_of::<D>();
        let converter = if is_pinned || (widens && bytes >= MIN_BYTES_FOR_A_KERNEL) {
            Converter::get::<S, D>(&self.shared.kernels, &self.stream)?
        } else {
            None
        };
        let device =
            DeviceEnd { address, element_size: size_of::<D>(), converter: converter.as_ref() };
        let step = per_chunk(if converter.is_some() { size_of::<S>() } else { size_of::<D>() })?;
        let jobs = ranges(source.len(), step).zip(source.chunks(step));
        let mut lease = self.lanes(jobs.len(), &[address, source.as_ptr().addr() as u64])?;
        if converter.is_some() && is_pinned {
            // The bus reaches the source, so it needs no staging on the host.
            let mut stages: Vec<_> = lease.lanes.iter_mut().flatten().collect();
            let stage_count = stages.len();
            for (turn, (range, from)) in jobs.enumerate() {
                let stage = &mut *stages[turn % stage_count];
                // SAFETY: `range` is a chunk of the target, and `from` holds that many `S`s, which
                // the converter takes. The lease waits while the source is still borrowed.
                unsafe { device.send::<S>(stage, from.as_ptr().cast(), &range) }?;
            }
            return lease.finish();
        }
        // SAFETY: the jobs are the target's chunks, and `copy` and `convert` write all that they are
        // given. What they write is the converter's source, or else the target's element.
        share(&mut lease.lanes, jobs, |lane, jobs| unsafe {
            if converter.is_some() {
                device.upload(lane, jobs, copy::<S, S>)
            } else if is_same::<S, D>() {
                device.upload(lane, jobs, copy::<S, D>)
            } else {
                device.upload(lane, jobs, convert::<M, S, D>)
            }
        })?;
        lease.finish()
    }

    /// Uploads `source` with one call to the driver. The stream's context is current.
    ///
    /// # Safety
    ///
    /// `address` has room for `source`.
    #[inline]
    unsafe fn upload_directly<T>(&self, source: &[T], address: u64) -> Result<()> {
        // SAFETY: `address` has room for `source`, which is not read after we return. What the driver
        // has to stage, it has read by the time it returns, as cudarc assumes too. For any other
        // memory we wait below.
        unsafe { to_device(&self.stream, source.as_ptr().cast(), address, size_of_val(source)) }?;
        let is_read = is_staged_by_driver(self.stream.context(), source.as_ptr().addr() as u64);
        if is_read && !is_unified(address) { Ok(()) } else { wait(&self.stream) }
    }

    /// Copies the items of an iterator into a new buffer, on this thread.
    ///
    /// # Errors
    ///
    /// See [`Copier`]. An iterator that gives more or fewer items than its `len()` is an
    /// [`Error::IteratorLength`](crate::Error::IteratorLength).
    pub fn upload_iter<D, S>(
        &self,
        source: impl IntoIterator<Item = S, IntoIter: ExactSizeIterator>,
    ) -> Result<CudaSlice<D>>
    where
        M: Conversion<S, D>,
        D: DeviceLayout + DeviceRepr,
    {
        let source = source.into_iter();
        self.filled(source.len(), |target| self.upload_iter_into(source, target))
    }

    /// [`upload_iter`](Self::upload_iter) into a slice or view of the same length.
    ///
    /// # Errors
    ///
    /// As for [`upload_iter`](Self::upload_iter).
    pub fn upload_iter_into<D, S>(
        &self,
        source: impl IntoIterator<Item = S, IntoIter: ExactSizeIterator>,
        target: &mut impl DevicePtrMut<D>,
    ) -> Result<()>
    where
        M: Conversion<S, D>,
        D: DeviceLayout,
    {
        let mut source = Exact::new(source.into_iter());
        begin_host_copy(&self.stream)?;
        self.check_ends(source.promised, target.len(), target)?;
        let jobs = ranges(source.promised, per_chunk(size_of::<D>())?).map(|range| (range, ()));
        let in_use = BufferUse::writing(target, &self.stream)?;
        let address = in_use.address;
        let device = DeviceEnd { address, element_size: size_of::<D>(), converter: None };
        let mut lease = self.lanes(1, &[address])?;
        let fill = |(), to: &mut [MaybeUninit<D>]| {
            source.zip(to.iter_mut(), |to, item| _ = to.write(M::convert(item)))
        };
        // SAFETY: the jobs are the target's chunks, and `zip` fails unless it has filled them.
        unsafe { device.upload(&mut lease.lanes[0], jobs, fill) }?;
        lease.finish()?;
        source.finish()
    }
}

/// Copies the bytes of `from`. `S` and `D` are one type.
fn copy<S: 'static, D: 'static>(from: &[S], to: &mut [MaybeUninit<D>]) -> Result<()> {
    assert!(is_same::<S, D>() && from.len() == to.len());
    // SAFETY: the assertion shows that the slices have one type and length, and `to` is borrowed
    // mutably, so they do not overlap. The copies are only sent as bytes, and are never dropped.
    unsafe { from.as_ptr().copy_to_nonoverlapping(to.as_mut_ptr().cast(), from.len()) };
    Ok(())
}

fn convert<M: Conversion<S, D>, S: Clone, D>(from: &[S], to: &mut [MaybeUninit<D>]) -> Result<()> {
    for (to, from) in to.iter_mut().zip(from) {
        to.write(M::convert(from.clone()));
    }
    Ok(())
}
