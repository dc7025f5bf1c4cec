//! Orders a copy among other streams' use of its device buffer.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, SyncOnDrop};

use crate::cuda::driver::context::make_current;
use crate::cuda::driver::stream::join;
use crate::cuda::ordering::can_join;
use crate::cuda::ordering::events::tracks_events;
use crate::error::Result;

/// A buffer that `stream` has waited for. Dropping this marks it as in use by the stream.
///
/// cudarc's guard does that, unless the copy's `CudaContext` value tracks events and the buffer's
/// does not. Then the copy's stream and the buffer's owner, the stream that it was allocated on, wait
/// for each other, as they do in a launch.
///
/// Both constructors leave the stream's context current.
pub(super) struct BufferUse<'a> {
    pub address: u64,
    stream: &'a CudaStream,
    /// The buffer's owner, if it has to wait for the copy.
    owner: Option<Arc<CudaStream>>,
    _record: SyncOnDrop<'a>,
}

impl<'a> BufferUse<'a> {
    #[inline]
    pub fn reading<T>(buffer: &'a impl DevicePtr<T>, stream: &'a CudaStream) -> Result<Self> {
        let owner = untracked_owner(buffer.stream(), stream);
        Self::new(buffer.device_ptr(stream), stream, owner)
    }

    #[inline]
    pub fn writing<T>(
        buffer: &'a mut impl DevicePtrMut<T>,
        stream: &'a CudaStream,
    ) -> Result<Self> {
        let owner = untracked_owner(buffer.stream(), stream);
        Self::new(buffer.device_ptr_mut(stream), stream, owner)
    }

    #[inline]
    fn new(
        (address, record): (u64, SyncOnDrop<'a>),
        stream: &'a CudaStream,
        mut owner: Option<Arc<CudaStream>>,
    ) -> Result<Self> {
        // Until the waits are known to have happened, recording would lose the buffer's last use.
        let record = ManuallyDrop::new(record);
        // cudarc leaves any error from its waits in the context.
        stream.context().check_err()?;
        // Each copy has just called its ends' methods, and a user's may have switched contexts.
        make_current(stream.context())?;
        if let Some(own) = &owner {
            let has_events = matches!(*record, SyncOnDrop::Record(Some(_)));
            if has_events && can_join(stream, own)? {
                join(stream, own)?;
            } else {
                owner = None;
            }
        }
        Ok(Self { address, stream, owner, _record: ManuallyDrop::into_inner(record) })
    }
}

#[inline]
fn untracked_owner(owner: &Arc<CudaStream>, stream: &CudaStream) -> Option<Arc<CudaStream>> {
    if tracks_events(stream) && !tracks_events(owner) { Some(owner.clone()) } else { None }
}

impl Drop for BufferUse<'_> {
    #[inline]
    fn drop(&mut self) {
        // A capture may have begun since the copy did.
        if let Some(owner) = &self.owner
            && make_current(self.stream.context()).and_then(|()| can_join(self.stream, owner))
                != Ok(false)
        {
            // A failure is left in the context, as cudarc's guard leaves its own.
            self.stream.context().record_err(join(owner, self.stream));
        }
    }
}
