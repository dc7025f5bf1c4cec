//! cudarc's buffers as arguments.

use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::{
    CudaEvent, CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice,
    SyncOnDrop, UnifiedSlice, UnifiedView, UnifiedViewMut,
};

use super::sealed::{Borrows, Sealed};
use super::slot::{Bound, Wait};
use super::{Argument, Role, Slot, Spec};
use crate::{DeviceLayout, DevicePointer};

/// A reference to a cudarc buffer.
pub trait Buffer {
    const MUTABLE: bool;

    /// The slot points to the buffer, not to the reference.
    fn slot(&mut self, spec: &'static Spec) -> Slot;
}

impl Spec {
    pub(super) const fn buffer<B: Buffer, Pointer: DeviceLayout>() -> Self {
        let role = if B::MUTABLE { Role::MutableBuffer } else { Role::Buffer };
        Self::new(Pointer::LAYOUT, role)
    }
}

/// Whether a launch has to wait for the buffer's events and record them. The host waits on a
/// unified buffer's event before it reads, so there it has to even with one stream.
#[inline]
fn is_tracked<T>(buffer: &impl DeviceSlice<T>, unified: bool) -> bool {
    unified || buffer.stream().context().is_managing_stream_synchronization()
}

/// # Safety
///
/// `buffer` is a live `B`.
unsafe fn wait<B: DevicePtr<T>, T>(
    buffer: *const (),
    stream: &CudaStream,
) -> (u64, *const CudaEvent) {
    // SAFETY: by our contract.
    disarm(unsafe { &*buffer.cast::<B>() }.device_ptr(stream))
}

/// # Safety
///
/// `buffer` is a live `B`, borrowed exclusively.
unsafe fn wait_mut<B: DevicePtrMut<T>, T>(
    buffer: *const (),
    stream: &CudaStream,
) -> (u64, *const CudaEvent) {
    // SAFETY: by our contract.
    disarm(unsafe { &mut *buffer.cast_mut().cast::<B>() }.device_ptr_mut(stream))
}

/// Takes the event from cudarc's guard, to be recorded only if there is a launch.
fn disarm((address, guard): (u64, SyncOnDrop)) -> (u64, *const CudaEvent) {
    match *ManuallyDrop::new(guard) {
        SyncOnDrop::Record(Some((event, _))) => (address, event),
        _ => (address, ptr::null()),
    }
}

macro_rules! buffers {
    ($($reference:ty: $buffer:ty, $wait:ident, mutable $mutable:literal, unified $unified:literal;)*) => {$(
        impl<T> Buffer for $reference {
            const MUTABLE: bool = $mutable;

            #[inline(always)]
            fn slot(&mut self, spec: &'static Spec) -> Slot {
                let wait = is_tracked(&**self, $unified).then_some($wait::<$buffer, T> as Wait);
                let (owner, is_empty) = (Arc::as_ptr(DeviceSlice::stream(&**self)), self.is_empty());
                let address = wait.map_or_else(|| DevicePointer::new(&**self).address(), |_| 0);
                let data: *const $buffer = buffers!(@address $wait self);
                Slot::buffer(spec, data.cast(), Bound { address, is_empty, owner, wait, event: ptr::null() })
            }
        }

        impl<T> Sealed for $reference {}

        impl<T: DeviceLayout> Borrows for $reference {}

        #[diagnostic::do_not_recommend]
        impl<T: DeviceLayout> Argument for $reference {
            const SPEC: &'static Spec = &Spec::buffer::<Self, DevicePointer<T>>();

            #[inline(always)]
            fn __slot(&mut self) -> Slot {
                self.slot(Self::SPEC)
            }
        }
    )*};
    (@address wait $reference:ident) => { &raw const **$reference };
    (@address wait_mut $reference:ident) => { &raw mut **$reference };
}

buffers! {
    &CudaSlice<T>: CudaSlice<T>, wait, mutable false, unified false;
    &CudaView<'_, T>: CudaView<'_, T>, wait, mutable false, unified false;
    &CudaViewMut<'_, T>: CudaViewMut<'_, T>, wait, mutable false, unified false;
    &UnifiedSlice<T>: UnifiedSlice<T>, wait, mutable false, unified true;
    &UnifiedView<'_, T>: UnifiedView<'_, T>, wait, mutable false, unified true;
    &UnifiedViewMut<'_, T>: UnifiedViewMut<'_, T>, wait, mutable false, unified true;
    &mut CudaSlice<T>: CudaSlice<T>, wait_mut, mutable true, unified false;
    &mut CudaViewMut<'_, T>: CudaViewMut<'_, T>, wait_mut, mutable true, unified false;
    &mut UnifiedSlice<T>: UnifiedSlice<T>, wait_mut, mutable true, unified true;
    &mut UnifiedViewMut<'_, T>: UnifiedViewMut<'_, T>, wait_mut, mutable true, unified true;
}

impl<B: Buffer> Sealed for Option<B> {}

impl<B: Buffer + Argument> Borrows for Option<B> {}

#[diagnostic::do_not_recommend]
impl<B: Buffer + Argument> Argument for Option<B> {
    const SPEC: &'static Spec = B::SPEC;

    #[inline]
    fn __slot(&mut self) -> Slot {
        match self {
            Some(buffer) => buffer.slot(Self::SPEC),
            None => Slot::null(Self::SPEC),
        }
    }
}
