//! Moves chunks through a lane, so that the host's work overlaps the bus's.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::Range;

use cudarc::driver::{CudaStream, sys};
use device_repr_core::DeviceLayout;

use super::kernels::Converter;
use super::staging::{Lane, Stage};
use crate::error::Result;
use crate::model::validity::validate;

/// A device buffer, and the conversion between its elements and those on the bus, if any.
#[derive(Clone, Copy)]
pub(super) struct Device<'a> {
    pub address: u64,
    pub element_size: usize,
    pub converter: Option<&'a Converter>,
}

/// Queues a copy of `bytes` to the device.
///
/// # Safety
///
/// Both ends hold `bytes`, and stay so until the copy is done.
#[inline]
pub(super) unsafe fn to_device(
    stream: &CudaStream,
    from: *const c_void,
    to: u64,
    bytes: usize,
) -> Result<()> {
    // SAFETY: by our contract.
    Ok(unsafe { sys::cuMemcpyHtoDAsync_v2(to, from, bytes, stream.cu_stream()) }.result()?)
}

/// Queues a copy of `bytes` to the host.
///
/// # Safety
///
/// As for [`to_device`].
#[inline]
pub(super) unsafe fn to_host(
    stream: &CudaStream,
    from: u64,
    to: *mut c_void,
    bytes: usize,
) -> Result<()> {
    // SAFETY: by our contract.
    Ok(unsafe { sys::cuMemcpyDtoHAsync_v2(to, from, bytes, stream.cu_stream()) }.result()?)
}

impl Device<'_> {
    fn at(&self, range: &Range<usize>) -> u64 {
        self.address + (range.start * self.element_size) as u64
    }

    /// Queues the elements `range` from `host`, where they are `Bus`es.
    ///
    /// # Safety
    ///
    /// `range` is within the buffer, is not empty and fits a chunk. `host` holds that many valid
    /// `Bus`es until the stage is idle. `Bus` is the converter's source, or else the element.
    pub unsafe fn send<Bus>(
        &self,
        stage: &mut Stage,
        host: *const c_void,
        range: &Range<usize>,
    ) -> Result<()> {
        let landing = self.converter.map_or(Ok(self.at(range)), |_| stage.scratch())?;
        // SAFETY: by our contract.
        unsafe {
            to_device(stage.stream(), host, landing, range.len() * size_of::<Bus>())?;
            self.converter
                .map_or(Ok(()), |c| c.queue(stage.stream(), landing, self.at(range), range.len()))
        }
    }

    /// Queues the elements `range` to `host`, as `Bus`es.
    ///
    /// # Safety
    ///
    /// As for [`send`](Self::send), but `host` need only have room, and `Bus` is the converter's target.
    pub unsafe fn fetch<Bus>(
        &self,
        stage: &mut Stage,
        host: *mut c_void,
        range: &Range<usize>,
    ) -> Result<()> {
        let start = self.converter.map_or(Ok(self.at(range)), |_| stage.scratch())?;
        // SAFETY: by our contract.
        unsafe {
            self.converter
                .map_or(Ok(()), |c| c.queue(stage.stream(), self.at(range), start, range.len()))?;
            to_host(stage.stream(), start, host, range.len() * size_of::<Bus>())
        }
    }

    /// Has `fill` write each job's chunk, and sends it. The last transfers are still under way.
    ///
    /// # Safety
    ///
    /// As for [`send`](Self::send), and `fill` initialises its whole slice whenever it returns `Ok`.
    pub unsafe fn upload<Bus, J>(
        &self,
        lane: &mut Lane,
        jobs: impl Iterator<Item = (Range<usize>, J)>,
        mut fill: impl FnMut(J, &mut [MaybeUninit<Bus>]) -> Result<()>,
    ) -> Result<()> {
        lane[0].stream().context().bind_to_thread()?;
        for (turn, (range, job)) in jobs.enumerate() {
            let stage = &mut lane[turn % 2];
            fill(job, stage.host(range.len())?)?;
            // SAFETY: by our contract; `host` waits before the buffer is touched again.
            unsafe { self.send::<Bus>(stage, stage.host_address(), &range) }?;
        }
        Ok(())
    }

    /// Fetches each job's chunk, validates it, and hands it to `drain`.
    ///
    /// # Safety
    ///
    /// As for [`fetch`](Self::fetch).
    pub unsafe fn download<Bus: DeviceLayout, J>(
        &self,
        lane: &mut Lane,
        mut jobs: impl Iterator<Item = (Range<usize>, J)>,
        mut drain: impl FnMut(J, &[Bus]) -> Result<()>,
    ) -> Result<()> {
        lane[0].stream().context().bind_to_thread()?;
        let [mut ahead, mut behind] = lane.each_mut();
        let mut arriving: Option<(Range<usize>, J)> = None;
        loop {
            let next = jobs.next();
            if let Some((range, _)) = &next {
                // SAFETY: by our contract; `host` waits before the buffer is read.
                unsafe { self.fetch::<Bus>(ahead, ahead.host_address(), range) }?;
            }
            if let Some((range, job)) = arriving {
                // SAFETY: the transfer has written every byte.
                drain(job, unsafe { validate(behind.host(range.len())?, range.start) }?)?;
            }
            arriving = match next {
                None => return Ok(()),
                next => next,
            };
            std::mem::swap(&mut ahead, &mut behind);
        }
    }
}
