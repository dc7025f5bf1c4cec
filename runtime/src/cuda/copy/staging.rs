//! Pinned buffers, each with a stream of its own, and the pool that reuses them.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::{CudaContext, CudaStream, result};

use super::chunks::CHUNK;
use crate::cuda::driver::capture::BesideCaptures;
use crate::cuda::driver::context::release;
use crate::cuda::driver::stream::{SideStream, wait};
use crate::error::{Error, Result};

/// The most lanes, and so threads. With two stages each, of one chunk on the host and at most one
/// on the device, staging takes up to 48 MiB.
const MAX_LANES: usize = 12;

/// The pinned memory and the stream through which one chunk at a time passes.
pub(super) struct Stage {
    own: SideStream,
    /// For one lease, a stream to use in place of its own.
    lent: Option<Arc<CudaStream>>,
    host: *mut c_void,
    /// Where the device converts from or to. Allocated on first use.
    scratch: Option<u64>,
}

// SAFETY: only this stage points to its pinned memory, and the driver may be called from any thread.
unsafe impl Send for Stage {}

impl Stage {
    fn new(context: &Arc<CudaContext>) -> Result<Self> {
        let own = SideStream::new(context)?;
        let _beside = BesideCaptures::begin();
        // No flags, since cudarc's default, write-combined memory, is slow to read.
        // SAFETY: the memory is uninitialised, and `host` lends it only as `MaybeUninit`.
        let host = unsafe { result::malloc_host(CHUNK, 0) }?;
        Ok(Self { own, lent: None, host, scratch: None })
    }

    pub fn stream(&self) -> &CudaStream {
        self.lent.as_deref().unwrap_or(&self.own)
    }

    /// The first `len` elements of the pinned buffer, once the transfer that uses it has finished.
    pub fn host<T>(&mut self, len: usize) -> Result<&mut [MaybeUninit<T>]> {
        assert!(len * size_of::<T>() <= CHUNK, "copies are cut into chunks before they are staged");
        if !self.host.cast::<T>().is_aligned() {
            let problem = format!(
                "`{}` is aligned to {} bytes, which is more than the pinned memory that the copy goes \
                 through; give the type a smaller `repr(align)`",
                std::any::type_name::<T>(),
                align_of::<T>()
            );
            return Err(Error::Copy { problem });
        }
        wait(self.stream())?;
        // SAFETY: the range is inside the buffer and aligned, and the device is done with it.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.host.cast(), len) })
    }

    pub fn host_address(&self) -> *mut c_void {
        self.host
    }

    /// One chunk of device memory. The context is current.
    pub fn scratch(&mut self) -> Result<u64> {
        if let Some(address) = self.scratch {
            return Ok(address);
        }
        let _beside = BesideCaptures::begin();
        // SAFETY: the memory is uninitialised, but a transfer or a converter writes each part of it
        // before the other reads that part.
        Ok(*self.scratch.insert(unsafe { result::malloc_sync(CHUNK) }?))
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        release(self.own.context(), || {
            // SAFETY: this stage allocated both, and no transfer uses them: a lease waits for its
            // stages before it lets go of them.
            unsafe {
                let scratch_freed = match self.scratch {
                    Some(address) => result::free_sync(address),
                    None => Ok(()),
                };
                scratch_freed.and(result::free_host(self.host))
            }
        });
    }
}

/// One thread's stages: it works on one while the bus works on the other.
pub(super) type Lane = [Stage; 2];

pub(super) struct Pool {
    /// `None` is a lane that has not been needed yet. Those come first.
    free: Mutex<Vec<Option<Lane>>>,
    threads: usize,
}

/// Lanes in use. Dropping it waits for their transfers, so that none outlives its buffers.
pub(super) struct Lease<'a> {
    pool: &'a Pool,
    /// How many of the pool's lanes it holds. A lane beyond those is freed with the lease.
    taken: usize,
    pub lanes: Vec<Lane>,
}

impl Pool {
    pub fn new() -> Self {
        Self {
            free: Mutex::new((0..MAX_LANES).map(|_| None).collect()),
            threads: std::thread::available_parallelism().map_or(1, usize::from),
        }
    }

    /// Up to `wanted` lanes. If none is free, one that lasts for this lease: waiting could deadlock,
    /// since a user's conversion or iterator may itself copy.
    pub fn lease(&self, context: &Arc<CudaContext>, wanted: usize) -> Result<Lease<'_>> {
        let mut free = self.free.lock().unwrap_or_else(PoisonError::into_inner);
        let available = free.len();
        let taken = wanted.clamp(1, self.threads).min(available);
        let lanes = free.drain(available - taken..).flatten().collect();
        drop(free);
        let mut lease = Lease { pool: self, taken, lanes };
        while lease.lanes.len() < taken.max(1) {
            lease.lanes.push([Stage::new(context)?, Stage::new(context)?]);
        }
        Ok(lease)
    }
}

impl Lease<'_> {
    /// Makes the lanes use `stream`.
    pub fn on(mut self, stream: &Arc<CudaStream>) -> Self {
        for stage in self.lanes.iter_mut().flatten() {
            stage.lent = Some(stream.clone());
        }
        self
    }

    /// Waits for every transfer, and returns the first error.
    pub fn finish(&self) -> Result<()> {
        self.lanes.iter().flatten().map(|stage| wait(stage.stream())).fold(Ok(()), Result::and)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        // Any error has been returned already, or comes second to the one that is.
        let _ = self.finish();
        self.lanes.truncate(self.taken);
        for stage in self.lanes.iter_mut().flatten() {
            stage.lent = None;
        }
        let mut free = self.pool.free.lock().unwrap_or_else(PoisonError::into_inner);
        free.splice(0..0, (self.lanes.len()..self.taken).map(|_| None));
        free.extend(self.lanes.drain(..).map(Some));
    }
}
