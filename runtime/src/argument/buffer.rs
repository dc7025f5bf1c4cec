//! cudarc's buffers as arguments.

use std::sync::Arc;

use cudarc::driver::{
    CudaEvent, CudaSlice, CudaStream, CudaView, CudaViewMut, DeviceSlice, SyncOnDrop, UnifiedSlice,
    UnifiedView, UnifiedViewMut,
};
use device_repr_core::__private::AsBorrows;
use device_repr_core::{DeviceLayout, DevicePointer};

use super::pass::Pass;
use super::prepared::Prepared;
use super::spec::{Role, Spec};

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
    /// Its true lifetime is that of the launch's use.
    pub handle: Handle<'static>,
    /// The index of the argument that it is, or is in.
    pub argument: usize,
    /// Where its address goes in the launch's storage.
    pub(super) position: usize,
    /// This and the rest are set at each launch.
    pub address: u64,
    /// The event to record after the kernel. It lives as long as `handle`.
    pub event: Option<&'static CudaEvent>,
    /// Whether the owner's stream stands in for events that the buffer's context does not keep up.
    pub follows_owner: bool,
}

impl UsedBuffer {
    #[inline]
    pub(super) fn new(handle: Handle<'static>, argument: usize, position: usize) -> Self {
        Self { handle, argument, position, address: 0, event: None, follows_owner: false }
    }
}

/// A `&` or `&mut` reference to a cudarc slice or view.
pub trait BufferReference {
    const IS_MUTABLE: bool;

    fn handle(&mut self) -> Handle<'_>;
}

impl Spec {
    pub(super) const fn buffer<B: BufferReference, Pointer: DeviceLayout>() -> Self {
        let role = if B::IS_MUTABLE { Role::MutableBuffer } else { Role::Buffer };
        Self::new(Pointer::LAYOUT, role)
    }
}

const SAME_SIZE: &str = "a view of a buffer's bytes is as large as the buffer";

macro_rules! handle {
    (shared $buffer:expr) => {
        // SAFETY: the view is only ever asked for its address and events, and is never read as bytes.
        Handle::Shared(unsafe { $buffer.transmute($buffer.num_bytes()) }.expect(SAME_SIZE))
    };
    (mutable $buffer:expr) => {{
        let size = $buffer.num_bytes();
        // SAFETY: the view is only ever asked for its address and events, and is never written as bytes.
        Handle::Mutable(unsafe { $buffer.transmute_mut(size) }.expect(SAME_SIZE))
    }};
    (unified $buffer:expr) => {
        Handle::Unified(&$buffer)
    };
}

macro_rules! references {
    ($($reference:ty: $handle:ident, mutable $is_mutable:literal;)*) => {$(
        impl<T> BufferReference for $reference {
            const IS_MUTABLE: bool = $is_mutable;

            #[inline]
            fn handle(&mut self) -> Handle<'_> {
                handle!($handle **self)
            }
        }

        // SAFETY: the launch puts the address of the buffer's first `T` at `position`.
        unsafe impl<T: DeviceLayout> Pass<AsBorrows> for $reference {
            const SPEC: &'static Spec = &Spec::buffer::<Self, DevicePointer<T>>();

            #[inline]
            unsafe fn write(&mut self, launch: &mut Prepared, position: usize) {
                // SAFETY: our caller keeps the buffer borrowed.
                unsafe { launch.write_buffer(position, self.handle()) }
            }
        }
    )*};
}

references! {
    &CudaSlice<T>: shared, mutable false;
    &CudaView<'_, T>: shared, mutable false;
    &CudaViewMut<'_, T>: shared, mutable false;
    &UnifiedSlice<T>: unified, mutable false;
    &UnifiedView<'_, T>: unified, mutable false;
    &UnifiedViewMut<'_, T>: unified, mutable false;
    &mut CudaSlice<T>: mutable, mutable true;
    &mut CudaViewMut<'_, T>: mutable, mutable true;
    &mut UnifiedSlice<T>: unified, mutable true;
    &mut UnifiedViewMut<'_, T>: unified, mutable true;
}

// SAFETY: it is the buffer's pointer, or the storage is left zero, which is a null one.
unsafe impl<B: BufferReference + Pass<AsBorrows>> Pass<AsBorrows> for Option<B> {
    const SPEC: &'static Spec = B::SPEC;

    #[inline]
    unsafe fn write(&mut self, launch: &mut Prepared, position: usize) {
        if let Some(buffer) = self {
            // SAFETY: our caller keeps the buffer borrowed.
            unsafe { buffer.write(launch, position) }
        }
    }
}
