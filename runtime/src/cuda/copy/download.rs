//! Device to host.

use std::mem::MaybeUninit;

use cudarc::driver::{DevicePtr, HostSlice};
use device_repr_core::DeviceLayout;

use super::buffer_use::BufferUse;
use super::chunks::{CHUNK, Exact, per_chunk, ranges, share};
use super::conversion::is_same;
use super::kernels::Converter;
use super::pipeline::DeviceEnd;
use super::{Conversion, Copier, MAX_DIRECT_BYTES, MIN_BYTES_FOR_A_KERNEL};
use crate::cuda::driver::memory::{is_pinned, is_unified};
use crate::cuda::driver::stream::{begin_host_copy, to_host, wait};
use crate::error::Result;
use crate::model::LayoutDetails;

/// Where a downloaded `D` goes: over an old one, or where none is yet.
///
/// # Safety
///
/// `Self` has the layout of `D`, and holds a valid `D` after `put`.
unsafe trait Destination<D>: Send {
    fn put(&mut self, value: D);
}

// SAFETY: `Self` is `D`, and `put` assigns a valid one.
unsafe impl<D: Send> Destination<D> for D {
    fn put(&mut self, value: D) {
        *self = value;
    }
}

// SAFETY: `MaybeUninit<D>` has the layout of `D`, and `put` initialises it.
unsafe impl<D: Send> Destination<D> for MaybeUninit<D> {
    fn put(&mut self, value: D) {
        self.write(value);
    }
}

impl<M> Copier<M> {
    /// Copies a slice or view into a new `Vec`.
    ///
    /// # Errors
    ///
    /// See [`Copier`]. An invalid `bool` or enum, at any depth, is an
    /// [`Error::InvalidValue`](crate::Error::InvalidValue); cudarc's own downloads do not look.
    pub fn download<D, S>(&self, source: &impl DevicePtr<S>) -> Result<Vec<D>>
    where
        M: Conversion<S, D>,
        S: DeviceLayout + 'static,
        D: Send + 'static,
    {
        begin_host_copy(&self.stream)?;
        let len = source.len();
        let mut target = Vec::with_capacity(len);
        self.download_slice::<S, D, _>(source, &mut target.spare_capacity_mut()[..len])?;
        // SAFETY: the capacity is at least `len`, and `download_slice` succeeds only once it has
        // written a valid `D` to every element.
        unsafe { target.set_len(len) };
        Ok(target)
    }

    /// [`download`](Self::download) into a slice, an array, a `Vec`, or pinned or unified memory of
    /// the same length.
    ///
    /// # Errors
    ///
    /// As for [`download`](Self::download).
    pub fn download_into<D, S>(
        &self,
        source: &impl DevicePtr<S>,
        target: &mut (impl HostSlice<D> + ?Sized),
    ) -> Result<()>
    where
        M: Conversion<S, D>,
        S: DeviceLayout + 'static,
        D: Send + 'static,
    {
        begin_host_copy(&self.stream)?;
        // Asking for the slice can leave an error in the context, so a refusal comes first.
        self.check_ends(source.len(), target.len(), source)?;
        // SAFETY: the slice is written by the stream, or by the host after it has waited for the stream.
        let (target, _in_use) = unsafe { target.stream_synced_mut_slice(&self.stream) };
        self.download_slice::<S, D, _>(source, target)
    }

    #[inline]
    fn download_slice<S, D, P: Destination<D>>(
        &self,
        source: &impl DevicePtr<S>,
        target: &mut [P],
    ) -> Result<()>
    where
        M: Conversion<S, D>,
        S: DeviceLayout + 'static,
        D: 'static,
    {
        self.check_ends(source.len(), target.len(), source)?;
        let in_use = BufferUse::reading(source, &self.stream)?;
        let address = in_use.address;
        let (len, bytes) = (target.len(), size_of_val(target));
        if len == 0 {
            return Ok(());
        }
        let takes_any_bytes = is_same::<S, D>() && !S::LAYOUT.is_restricted();
        if takes_any_bytes
            && (bytes <= MAX_DIRECT_BYTES || size_of::<S>() > CHUNK || is_pinned(target))
        {
            // SAFETY: both ends are `len` `S`s, for which any bytes are valid. We wait for the copy
            // while both are still borrowed.
            unsafe { to_host(&self.stream, address, target.as_mut_ptr().cast(), bytes) }?;
            return wait(&self.stream);
        }
        // The device converts to what is narrower on the bus. It may not while the host writes a
        // unified target: without concurrent managed access, as on Windows and Jetson, that crashes.
        let converter = if size_of::<D>() < size_of::<S>()
            && bytes >= MIN_BYTES_FOR_A_KERNEL
            && !is_unified(target.as_ptr().addr() as u64)
        {
            Converter::get::<S, D>(&self.shared.kernels, &self.stream)?
        } else {
            None
        };
        let device =
            DeviceEnd { address, element_size: size_of::<S>(), converter: converter.as_ref() };
        let step = per_chunk(if converter.is_some() { size_of::<D>() } else { size_of::<S>() })?;
        let jobs = ranges(len, step).zip(target.chunks_mut(step));
        let mut lease = self.lanes(jobs.len(), &[address])?;
        // SAFETY: the jobs are the source's chunks. What `copy` gets are valid `D`s without drop glue:
        // with a converter, `D` is a number of 1, 2 or 4 bytes, for which any bytes are valid, and
        // otherwise it is `S`, a `DeviceLayout` whose values `download` has validated.
        share(&mut lease.lanes, jobs, |lane, jobs| unsafe {
            if converter.is_some() {
                match size_of::<D>() {
                    1 => device.download(lane, jobs, |to, from: &[[u8; 1]]| copy(from, to)),
                    2 => device.download(lane, jobs, |to, from: &[[u8; 2]]| copy(from, to)),
                    _ => device.download(lane, jobs, |to, from: &[[u8; 4]]| copy(from, to)),
                }
            } else if is_same::<S, D>() {
                device.download(lane, jobs, |to, from: &[S]| copy(from, to))
            } else {
                device.download(lane, jobs, |to, from: &[S]| {
                    for (to, from) in to.iter_mut().zip(from) {
                        to.put(M::convert(take(from)));
                    }
                    Ok(())
                })
            }
        })
    }

    /// Copies a slice or view into the items of an iterator, on this thread.
    ///
    /// # Errors
    ///
    /// As for [`download`](Self::download). An iterator that gives more or fewer items than its `len()`
    /// is an [`Error::IteratorLength`](crate::Error::IteratorLength).
    pub fn download_iter_into<'a, D: 'a, S>(
        &self,
        source: &impl DevicePtr<S>,
        target: impl IntoIterator<Item = &'a mut D, IntoIter: ExactSizeIterator>,
    ) -> Result<()>
    where
        M: Conversion<S, D>,
        S: DeviceLayout,
    {
        begin_host_copy(&self.stream)?;
        let mut target = Exact::new(target.into_iter());
        self.check_ends(source.len(), target.promised, source)?;
        let jobs = ranges(target.promised, per_chunk(size_of::<S>())?).map(|range| (range, ()));
        let in_use = BufferUse::reading(source, &self.stream)?;
        let address = in_use.address;
        let device = DeviceEnd { address, element_size: size_of::<S>(), converter: None };
        let drain =
            |(), from: &[S]| target.zip(from.iter(), |from, to| *to = M::convert(take(from)));
        let mut lease = self.lanes(1, &[address])?;
        // SAFETY: the jobs are the source's chunks, and without a converter they arrive as its `S`s.
        unsafe { device.download(&mut lease.lanes[0], jobs, drain) }?;
        drop(lease);
        target.finish()
    }
}

/// Moves an element out of staging.
#[inline]
fn take<S: DeviceLayout>(element: &S) -> S {
    // SAFETY: a `DeviceLayout` has no drop glue, and each staged element is taken only once.
    unsafe { std::ptr::read(element) }
}

/// Copies the bytes of `from` over those of `to`.
///
/// # Safety
///
/// The bytes of a `B` are a valid `P` without drop glue.
unsafe fn copy<B, P>(from: &[B], to: &mut [P]) -> Result<()> {
    assert_eq!(size_of_val(from), size_of_val(to));
    // SAFETY: the assertion shows that the slices are equally large, and `to` is borrowed mutably, so
    // they do not overlap. The caller promises that the bytes are valid `P`s that need no drop.
    unsafe {
        from.as_ptr().cast::<u8>().copy_to_nonoverlapping(to.as_mut_ptr().cast(), size_of_val(from))
    };
    Ok(())
}
