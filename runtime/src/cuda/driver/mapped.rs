//! Host memory that kernels write while the host reads it.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use cudarc::driver::{CudaContext, DriverError, result, sys};

use super::capture::BesideCaptures;
use super::context::{make_current, release};

/// Pinned words that kernels of every context can reach. They can still be read once the context is
/// lost, and go only with the context itself, which this keeps.
pub(crate) struct MappedWords {
    pub context: Arc<CudaContext>,
    words: NonNull<[AtomicU64]>,
    device_address: u64,
}

// SAFETY: the pointer owns atomics, which any thread may use, and any thread may free them.
unsafe impl Send for MappedWords {}
// SAFETY: as for `Send`.
unsafe impl Sync for MappedWords {}

impl MappedWords {
    /// `len` zeros. The context is current.
    pub fn new(context: &Arc<CudaContext>, len: usize) -> Result<Self, DriverError> {
        let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the memory is written below, before anything reads it.
        let start = unsafe { result::malloc_host(len * size_of::<u64>(), flags) }?;
        let first = NonNull::new(start.cast::<AtomicU64>())
            .ok_or(DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY))?;
        // SAFETY: the allocation has `len` words, and the driver aligns it for any type.
        unsafe { first.write_bytes(0, len) };
        let words = NonNull::slice_from_raw_parts(first, len);
        let mut this = Self { context: context.clone(), words, device_address: 0 };
        // SAFETY: `start` is mapped memory, and the driver writes one address to the field.
        unsafe { sys::cuMemHostGetDevicePointer_v2(&mut this.device_address, start, 0) }
            .result()?;
        Ok(this)
    }

    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: they are initialised, and stay allocated until `self` is dropped or the driver's
        // handlers run at exit. `stops` reads none from then on.
        unsafe { self.words.as_ref() }
    }

    #[inline]
    pub fn device_address(&self) -> u64 {
        self.device_address
    }
}

impl Drop for MappedWords {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it, and the driver waits for the context's kernels before it frees.
        release(&self.context, || unsafe { result::free_host(self.words.as_ptr().cast()) });
    }
}

/// Waits for all that is queued in `context`, as the driver does before it frees such memory.
/// `synchronize` fails while any thread captures, and spoils that capture, so it is the last resort.
pub(crate) fn wait_for_device(context: &Arc<CudaContext>) -> Result<(), DriverError> {
    let _beside = BesideCaptures::begin();
    make_current(context)?;
    MappedWords::new(context, 1).map(drop).or_else(|_| result::ctx::synchronize())
}
