//! Orders a launch after other streams' use of its buffers, and before their next.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use crate::Result;
use crate::argument::Slot;

/// Whether both streams come from one `CudaContext` value. Two values may stand for one context of
/// the driver's, and each counts its streams by itself.
#[inline]
pub(super) fn shares_context(a: &CudaStream, b: &CudaStream) -> bool {
    Arc::ptr_eq(a.context(), b.context())
}

/// Whether cudarc would order this launch, although the buffer's own context tracks nothing and so
/// hands us no events. The buffer's stream then stands in for them.
fn needs_join(slot: &Slot, owner: &CudaStream, stream: &CudaStream) -> bool {
    !slot.is_tracked()
        && !shares_context(owner, stream)
        && stream.context().is_managing_stream_synchronization()
}

/// # Safety
///
/// The slot's argument is still borrowed.
pub(super) unsafe fn before(slot: &mut Slot, stream: &CudaStream) -> Result<()> {
    // SAFETY: by our contract.
    unsafe {
        slot.wait(stream);
        match slot.owner() {
            Some(owner) if needs_join(slot, owner, stream) => Ok(stream.join(owner)?),
            _ => Ok(()),
        }
    }
}

/// # Safety
///
/// As for [`before`], which has been called.
pub(super) unsafe fn after(slot: &Slot, stream: &CudaStream) -> Result<()> {
    // SAFETY: by our contract.
    match unsafe { (slot.owner(), slot.event()) } {
        (_, Some(event)) if event.context() == stream.context() => event.record(stream)?,
        // An event can only be recorded in its own context.
        (Some(owner), Some(event)) => owner.join(stream).and_then(|()| event.record(owner))?,
        (Some(owner), None) if needs_join(slot, owner, stream) => owner.join(stream)?,
        _ => {}
    }
    Ok(())
}
