//! Orders a launch among other streams' use of its buffers. Making a slot has already waited for
//! whatever the buffer's own context tracks.

use cudarc::driver::{CudaEvent, CudaStream};

use crate::argument::Slot;
use crate::error::Result;

enum Order<'a> {
    /// The host waits on this event before it reads, so it counts even with one stream.
    Unified(&'a CudaEvent),
    Tracked(&'a CudaEvent),
    /// The launch's context tracks events and the buffer's does not, which can happen even for two
    /// `CudaContext` values of one device. The buffer's stream stands in for its events.
    Join,
}

/// # Safety
///
/// The slot's argument is still borrowed.
unsafe fn order<'a>(slot: &'a Slot, stream: &CudaStream) -> Option<(Order<'a>, &'a CudaStream)> {
    // SAFETY: by our contract.
    let (owner, event) = unsafe { slot.buffer()?.origin() };
    let tracks = |stream: &CudaStream| stream.context().is_managing_stream_synchronization();
    let order = match event {
        Some(event) if slot.buffer()?.is_unified => Order::Unified(event),
        Some(event) if tracks(owner) => Order::Tracked(event),
        Some(_) if tracks(stream) => Order::Join,
        _ => return None,
    };
    Some((order, owner))
}

/// # Safety
///
/// The slot's argument is still borrowed.
pub(super) unsafe fn before(slot: &Slot, stream: &CudaStream) -> Result<()> {
    // SAFETY: by our contract.
    match unsafe { order(slot, stream) } {
        // Readers share this event too, so it may have moved since the slot was made.
        Some((Order::Unified(event), _)) => stream.wait(event)?,
        Some((Order::Join, owner)) => stream.join(owner)?,
        _ => {}
    }
    Ok(())
}

/// # Safety
///
/// The slot's argument is still borrowed.
pub(super) unsafe fn after(slot: &Slot, stream: &CudaStream) -> Result<()> {
    // SAFETY: by our contract.
    match unsafe { order(slot, stream) } {
        Some((Order::Unified(event) | Order::Tracked(event), owner)) => {
            if event.context() == stream.context() {
                return Ok(event.record(stream)?);
            }
            // An event can only be recorded in its own context.
            owner.join(stream)?;
            event.record(owner)?;
        }
        Some((Order::Join, owner)) => owner.join(stream)?,
        _ => {}
    }
    Ok(())
}
