//! A borrowed buffer with its type erased, as a prepared launch holds it.

use std::sync::Arc;

use cudarc::driver::{CudaEvent, CudaStream, CudaView, CudaViewMut, DeviceSlice, SyncOnDrop};
use device_repr_core::__private::Borrow;
use device_repr_core::Layout;

use crate::model::LayoutDetails;

/// A borrowed buffer with its element type erased.
#[allow(missing_debug_implementations)]
pub enum Handle<'a> {
    Shared(CudaView<'a, u8>),
    Mutable(CudaViewMut<'a, u8>),
    /// cudarc orders every use of unified memory by one event, whether it reads or writes.
    Unified(&'a dyn Unified),
}

/// A unified slice or view. cudarc has no way to view one as bytes.
pub trait Unified {
    fn owner(&self) -> &Arc<CudaStream>;
    fn size(&self) -> usize;
    /// cudarc's `device_ptr`.
    fn wait<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>);
}

impl Handle<'_> {
    /// The stream that the buffer was allocated on, or is attached to.
    #[inline]
    pub(crate) fn owner(&self) -> &Arc<CudaStream> {
        match self {
            Self::Shared(view) => view.stream(),
            Self::Mutable(view) => view.stream(),
            Self::Unified(unified) => unified.owner(),
        }
    }

    /// The size in bytes.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Shared(view) => view.len(),
            Self::Mutable(view) => view.len(),
            Self::Unified(unified) => unified.size(),
        }
    }
}

/// One buffer of a prepared launch.
pub(crate) struct UsedBuffer {
    /// Not really `'static`: the buffer is borrowed for as long as the launch is used.
    pub handle: Handle<'static>,
    /// The layout of the pointer that the kernel gets.
    pub layout: &'static Layout,
    /// The index of the parameter that it is, or is in.
    pub parameter: usize,
    /// Where its address goes in the launch's storage.
    pub(super) position: usize,
    /// Whether the launch's context tracked events when it was given the buffer, which is when
    /// cudarc asks.
    pub is_tracked: bool,
    /// Set at each launch, as `order` is.
    pub address: u64,
    pub order: Order,
}

impl UsedBuffer {
    /// Whether the launch has it with `&mut`.
    #[inline]
    pub fn is_mutable(&self) -> bool {
        self.layout.buffer_borrow().is_some_and(Borrow::is_mutable)
    }

    /// Whether cudarc's rule has the launch wait for the buffer.
    #[inline]
    pub fn is_ordered(&self) -> bool {
        self.is_tracked || matches!(self.handle, Handle::Unified(_))
    }
}

/// How a launch is kept in order with other uses of one buffer. The buffer's owner is the stream
/// that it was allocated on. An event lives as long as the buffer's handle.
#[derive(Clone, Copy)]
pub(crate) enum Order {
    /// The launch is not tracked, or the buffer has no events. Nothing is left to do.
    Unordered,
    /// cudarc's rule: the stream has waited, and this event is recorded after the kernel.
    ByEvent(&'static CudaEvent),
    /// The launch is tracked and the owner is not, so cudarc has not waited. The stream still has to
    /// wait for the events and the owner. After the kernel this event is recorded, and the owner waits.
    ByEventAndOwner(&'static CudaEvent),
    /// The owner is tracked and the launch is not. The stream has waited, nothing is recorded, and
    /// the owner waits for the kernel.
    ByOwner,
}
