//! Moves chunks through a lane, so that the host's work overlaps the bus's.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::Range;

use device_repr_core::DeviceLayout;

use super::kernels::Converter;
use super::staging::{Lane, Stage};
use crate::cuda::driver::stream::{to_device, to_host};
use crate::error::Result;
use crate::model::validity::validate;

/// A device buffer, and the conversion between its elements and those on the bus, if any.
#[derive(Clone, Copy)]
pub(super) struct DeviceEnd<'a> {
    pub address: u64,
    pub element_size: usize,
    pub converter: Option<&'a Converter>,
}

impl DeviceEnd<'_> {
    /// The address of the first element of `range`.
    fn at(&self, range: &Range<usize>) -> u64 {
        self.address + (range.start * self.element_size) as u64
    }

    /// Queues a copy from `host` to the elements `range`. `Bus` is their type on the way.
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
        let bytes = range.len() * size_of::<Bus>();
        let Some(converter) = self.converter else {
            // SAFETY: the caller keeps `bytes` at `host` until the stage is idle. `Bus` is the
            // element, so `range` is as many bytes of the buffer.
            return unsafe { to_device(stage.stream(), host, self.at(range), bytes) };
        };
        let scratch = stage.scratch()?;
        // SAFETY: the caller keeps `bytes` at `host` until the stage is idle, and they fit the chunk
        // of scratch. The converter reads those `Bus`es, and writes `range`, which is in the buffer.
        unsafe {
            to_device(stage.stream(), host, scratch, bytes)?;
            converter.queue(stage.stream(), scratch, self.at(range), range.len())
        }
    }

    /// Queues a copy from the elements `range` to `host`. `Bus` is their type on the way.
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
        let bytes = range.len() * size_of::<Bus>();
        let Some(converter) = self.converter else {
            // SAFETY: the caller keeps room for `bytes` at `host` until the stage is idle. `Bus` is
            // the element, so `range` is as many bytes of the buffer.
            return unsafe { to_host(stage.stream(), self.at(range), host, bytes) };
        };
        let scratch = stage.scratch()?;
        // SAFETY: the converter reads `range`, which is in the buffer, and its `Bus`es fit the chunk
        // of scratch. The caller keeps room for them at `host` until the stage is idle.
        unsafe {
            converter.queue(stage.stream(), self.at(range), scratch, range.len())?;
            to_host(stage.stream(), scratch, host, bytes)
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
            // SAFETY: the caller's ranges are chunks of the buffer, and `fill` has just initialised
            // this one in the stage. `Stage::host` waits for the transfer before it lends that again.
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
                // SAFETY: the caller's ranges are chunks of the buffer, and a stage has room for one.
                // `Stage::host` waits for the transfer before anything reads the stage.
                unsafe { self.fetch::<Bus>(ahead, ahead.host_address(), range) }?;
            }
            if let Some((range, job)) = arriving {
                let staged = behind.host(range.len())?;
                // SAFETY: `host` has waited for the transfer, which has written every byte.
                drain(job, unsafe { validate(staged, range.start) }?)?;
            }
            if next.is_none() {
                return Ok(());
            }
            arriving = next;
            std::mem::swap(&mut ahead, &mut behind);
        }
    }
}
