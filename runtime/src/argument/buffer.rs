//! cudarc's buffers as arguments.

use std::ptr;

use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice,
    UnifiedSlice, UnifiedView, UnifiedViewMut,
};

use super::sealed::Sealed;
use super::{Argument, BuilderArgument, Role, Slot, Spec};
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

/// The host waits on a unified buffer's event before it reads, so that is recorded even where
/// there is only one stream.
#[inline]
fn records(stream: &CudaStream, unified: bool) -> bool {
    unified || stream.context().is_managing_stream_synchronization()
}

/// # Safety
///
/// The slot's data is a live `B`.
unsafe fn bind<B: DevicePtr<T>, T, const UNIFIED: bool>(slot: &mut Slot, stream: &CudaStream) {
    // SAFETY: by our contract.
    let buffer = unsafe { &*slot.data.cast::<B>() };
    let owner = buffer.stream();
    slot.keep(buffer.device_ptr(stream), owner, buffer.is_empty(), records(owner, UNIFIED));
}

/// # Safety
///
/// The slot's data is a live `B`, borrowed exclusively.
unsafe fn bind_mut<B: DevicePtrMut<T>, T, const UNIFIED: bool>(
    slot: &mut Slot,
    stream: &CudaStream,
) {
    // SAFETY: by our contract.
    let buffer = unsafe { &mut *slot.data.cast_mut().cast::<B>() };
    // SAFETY: the stream is behind an `Arc` that the buffer keeps, so borrowing the buffer again
    // leaves it alone.
    let owner = unsafe { &*ptr::from_ref::<CudaStream>(DeviceSlice::stream(buffer)) };
    let is_empty = buffer.is_empty();
    slot.keep(buffer.device_ptr_mut(stream), owner, is_empty, records(owner, UNIFIED));
}

macro_rules! buffers {
    ($($reference:ty: $buffer:ty, $bind:ident, mutable $mutable:literal, unified $unified:literal;)*) => {$(
        impl<T> Buffer for $reference {
            const MUTABLE: bool = $mutable;

            #[inline]
            fn slot(&mut self, spec: &'static Spec) -> Slot {
                let buffer: *const $buffer = buffers!(@address $bind self);
                Slot::new(spec, buffer.cast(), Some($bind::<$buffer, T, $unified>))
            }
        }

        impl<T> Sealed for $reference {}

        #[diagnostic::do_not_recommend]
        impl<T: DeviceLayout> BuilderArgument for $reference {}

        #[diagnostic::do_not_recommend]
        impl<T: DeviceLayout> Argument for $reference {
            const SPEC: &'static Spec = &Spec::buffer::<Self, DevicePointer<T>>();

            #[inline]
            fn __slot(&mut self) -> Slot {
                self.slot(Self::SPEC)
            }
        }
    )*};
    (@address bind $reference:ident) => { &raw const **$reference };
    (@address bind_mut $reference:ident) => { &raw mut **$reference };
}

buffers! {
    &CudaSlice<T>: CudaSlice<T>, bind, mutable false, unified false;
    &CudaView<'_, T>: CudaView<'_, T>, bind, mutable false, unified false;
    &CudaViewMut<'_, T>: CudaViewMut<'_, T>, bind, mutable false, unified false;
    &UnifiedSlice<T>: UnifiedSlice<T>, bind, mutable false, unified true;
    &UnifiedView<'_, T>: UnifiedView<'_, T>, bind, mutable false, unified true;
    &UnifiedViewMut<'_, T>: UnifiedViewMut<'_, T>, bind, mutable false, unified true;
    &mut CudaSlice<T>: CudaSlice<T>, bind_mut, mutable true, unified false;
    &mut CudaViewMut<'_, T>: CudaViewMut<'_, T>, bind_mut, mutable true, unified false;
    &mut UnifiedSlice<T>: UnifiedSlice<T>, bind_mut, mutable true, unified true;
    &mut UnifiedViewMut<'_, T>: UnifiedViewMut<'_, T>, bind_mut, mutable true, unified true;
}

impl<B: Buffer> Sealed for Option<B> {}

#[diagnostic::do_not_recommend]
impl<B: Buffer + Argument> BuilderArgument for Option<B> {}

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
