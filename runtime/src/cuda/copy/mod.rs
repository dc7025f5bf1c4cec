//! Typed copies between host and device.
//!
//! A copy takes the first of these paths that fits. `docs/performance.md` has the figures for which
//! they were kept.
//!
//! 1. One type, with nothing to validate, is one call to the driver if it is up to 8 MiB, or goes
//!    from or to pinned memory.
//! 2. A converted upload of up to 64 KiB is converted into a temporary, and is then one call.
//! 3. Numbers that are narrower on the host cross the bus in the host's type from 256 KiB on, and
//!    the device converts them, unless the host's end of a download is unified. The device also
//!    converts numbers that are uploaded from pinned memory.
//! 4. For any other, up to 12 threads convert chunks of 1 MiB in pinned staging, and each overlaps
//!    its own transfers. Unified memory may be attached to the copier's stream, so it goes through
//!    one thread on that stream.

mod buffer_use;
mod cast;
mod chunks;
mod conversion;
mod download;
mod kernels;
mod pending;
mod pipeline;
mod recorded;
mod staging;
mod upload;
mod within;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DeviceRepr, DeviceSlice};

pub use cast::{cast, cast_mut};
pub use conversion::{Conversion, DeviceConversion, Lossless, Lossy};
pub use pending::Pending;

use crate::cuda::driver::capture::BesideCaptures;
use crate::cuda::driver::memory::is_unified;
use crate::cuda::driver::stream::wait;
use crate::cuda::module::own_kernels::OwnKernels;
use crate::error::{Error, Result};

/// Up to this many bytes, the driver's own staging of pageable memory is as quick as ours.
const MAX_DIRECT_BYTES: usize = 8 << 20;

/// From this many bytes on the bus, converting on the device is quicker than sending the wider type.
const MIN_BYTES_FOR_A_KERNEL: usize = 256 << 10;

/// Copies between host and device on one stream, converting and validating on the way.
///
/// | | Into a new buffer | Into a slice or view | From or to an iterator | Without blocking |
/// |---|---|---|---|---|
/// | to the device | [`upload`](Self::upload) | [`upload_into`](Self::upload_into) | [`upload_iter`](Self::upload_iter), [`upload_iter_into`](Self::upload_iter_into) | [`upload_async`](Self::upload_async) |
/// | to the host | [`download`](Self::download) | [`download_into`](Self::download_into) | [`download_iter_into`](Self::download_iter_into) | [`download_async`](Self::download_async) |
/// | within the device | [`copy`](Self::copy) | [`copy_into`](Self::copy_into) | | blocks only for unified memory |
///
/// Every copy comes after the work queued on the stream before it, and before what is queued after
/// it returns, unless it is one of the two `_async` ones. Keep a copier, or clones of it: it holds
/// the pinned memory through which large copies are staged, and that is slow to allocate.
///
/// ```no_run
/// use device_repr::{Copier, cudarc::driver::CudaSlice};
///
/// let copier = Copier::new(&device_repr::context(0)?.default_stream());
/// let on_device: CudaSlice<f32> = copier.lossy().upload(&[0.1_f64, 0.2])?;
/// let back: Vec<f64> = copier.download(&on_device)?;
/// # Ok::<(), device_repr::Error>(())
/// ```
///
/// A host slice is shared among threads, so its elements are `Clone` and `Sync` for an upload, and
/// `Send` for a download. The iterator forms run on your thread and ask for none of that.
///
/// An upload has read its source when it returns. A direct one waits for the stream for that,
/// unless the driver has had to stage the source itself. So it waits for pinned and unified memory,
/// and for all memory on a device that shares the host's page tables, such as a Grace Hopper.
///
/// A download validates each `bool` and enum tag, and reports the first invalid element. It reads
/// neither padding nor unions, and skips a type for which any bytes are valid. No copy disturbs a
/// graph capture on another stream or thread.
///
/// # What it keeps
///
/// Staging is at most 24 MiB on the host and 24 MiB on the device, whatever the size of a copy. A
/// copy that finds all of it in use by others takes up to 4 MiB more while it runs. No global holds
/// the staging, so dropping the copier lets its context end.
///
/// The kernels that convert numbers ship as PTX, and each is loaded when it is first needed. One
/// that cudarc's `begin_capture` has captured stays loaded, and keeps its context alive, until the
/// program ends, since the graph may outlive the copier.
///
/// # Errors
///
/// A source and a target of different lengths are an [`Error::Length`]. These are an
/// [`Error::Copy`]:
///
/// - a buffer of another context;
/// - in a graph's recording, a buffer that is not one of its views or temporaries, and outside it,
///   one that is;
/// - a copy in a graph's update, or one that the stream's capture cannot hold;
/// - an element of over 1 MiB that would have to be staged.
///
/// After those the target is untouched. After an error that is found midway, the target's elements
/// are valid but unspecified.
pub struct Copier<Mode = Lossless> {
    stream: Arc<CudaStream>,
    shared: Arc<Shared>,
    mode: PhantomData<Mode>,
}

struct Shared {
    pool: staging::Pool,
    kernels: OwnKernels,
}

impl Copier {
    /// A copier for `stream`. It allocates staging as copies need it, and keeps up to 48 MiB of that.
    pub fn new(stream: &Arc<CudaStream>) -> Self {
        let shared = Shared { pool: staging::Pool::new(), kernels: OwnKernels::new() };
        Self { stream: stream.clone(), shared: Arc::new(shared), mode: PhantomData }
    }

    /// This copier, converting between numbers as `as` does.
    pub fn lossy(&self) -> Copier<Lossy> {
        self.on(&self.stream)
    }
}

impl<M> Copier<M> {
    fn on<N>(&self, stream: &Arc<CudaStream>) -> Copier<N> {
        Copier { stream: stream.clone(), shared: self.shared.clone(), mode: PhantomData }
    }

    /// Checks that the lengths of the source and the target agree, and that `buffer`, which is one of
    /// the two, is of the stream's context and recording.
    #[inline]
    fn check_ends<T>(
        &self,
        source: usize,
        target: usize,
        buffer: &impl DeviceSlice<T>,
    ) -> Result<()> {
        if source != target {
            return Err(Error::Length { source, target });
        }
        if buffer.stream().context() != self.stream.context() {
            let problem = "the buffer and the copier's stream belong to different contexts; use a \
                           copier of the buffer's context, or cudarc's `memcpy_dtod` to copy \
                           between contexts";
            return Err(Error::Copy { problem: problem.to_owned() });
        }
        recorded::check_recording(&self.stream, buffer.stream())
    }

    /// Makes a buffer of `len` elements, and returns it only if `fill` has succeeded.
    #[inline]
    fn filled<D: DeviceRepr>(
        &self,
        len: usize,
        fill: impl FnOnce(&mut CudaSlice<D>) -> Result<()>,
    ) -> Result<CudaSlice<D>> {
        if len.checked_mul(size_of::<D>()).is_none() {
            let problem =
                format!("{len} elements are more than any device holds; check the source's length");
            return Err(Error::Copy { problem });
        }
        let _beside = BesideCaptures::begin();
        // SAFETY: the buffer is uninitialised, but is returned only after `fill` has succeeded, and each
        // caller's `fill` then has written every element.
        let mut buffer = unsafe { self.stream.alloc(len) }?;
        fill(&mut buffer)?;
        Ok(buffer)
    }

    /// Waits for the stream's earlier work, and returns staging for a copy of `chunks` chunks. The
    /// device will read or write the memory at each of `addresses`.
    fn lanes(&self, chunks: usize, addresses: &[u64]) -> Result<staging::Lease<'_>> {
        wait(&self.stream)?;
        let (pool, context) = (&self.shared.pool, self.stream.context());
        // Unified memory may be attached to our stream, and then no other may touch it.
        if addresses.iter().copied().any(is_unified) {
            return Ok(pool.lease(context, 1)?.on(&self.stream));
        }
        // A thread pays for itself from about two chunks.
        pool.lease(context, chunks / 2)
    }
}

impl<M> Clone for Copier<M> {
    fn clone(&self) -> Self {
        self.on(&self.stream)
    }
}

impl<M> fmt::Debug for Copier<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Copier").field("stream", &self.stream).finish_non_exhaustive()
    }
}
