//! cudarc's buffers as arguments.

use std::sync::Arc;

use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice,
    UnifiedSlice, UnifiedView, UnifiedViewMut,
};
use device_repr_core::__private::AsBorrows;
use device_repr_core::{DeviceLayout, DevicePointer};

use super::slot::{self, Content};
use super::{Argument, Pass, Role, Slot, Spec};

/// A reference to a cudarc buffer.
pub trait Buffer {
    const MUTABLE: bool;

    /// Where cudarc tracks events, this makes `stream` wait for the buffer.
    fn slot(&mut self, spec: &'static Spec, stream: &CudaStream) -> Slot;
}

impl Spec {
    pub(super) const fn buffer<B: Buffer, Pointer: DeviceLayout>() -> Self {
        let role = if B::MUTABLE { Role::MutableBuffer } else { Role::Buffer };
        Self::new(Pointer::LAYOUT, role)
    }
}

macro_rules! buffers {
    ($($reference:ty: $pointer:ident, mutable $mutable:literal, unified $unified:literal;)*) => {$(
        impl<T> Buffer for $reference {
            const MUTABLE: bool = $mutable;

            #[inline(always)]
            fn slot(&mut self, spec: &'static Spec, stream: &CudaStream) -> Slot {
                let owner = DeviceSlice::stream(&**self);
                let is_ordinary = !$unified && Arc::ptr_eq(owner.context(), stream.context());
                let (owner, is_empty) = (Arc::as_ptr(owner), self.is_empty());
                let (address, guard) = self.$pointer(stream);
                let (event, is_unified) = (slot::Buffer::disarm(guard), $unified);
                let buffer = slot::Buffer { address, owner, event, is_ordinary, is_unified, is_empty };
                Slot { spec, content: Content::Buffer(buffer) }
            }
        }



        #[diagnostic::do_not_recommend]
        impl<T: DeviceLayout> Pass<AsBorrows> for $reference {
            const SPEC: &'static Spec = &Spec::buffer::<Self, DevicePointer<T>>();

            #[inline(always)]
            fn __slot(&mut self, stream: &CudaStream) -> Slot {
                self.slot(<Self as Argument>::SPEC, stream)
            }
        }
    )*};
}

buffers! {
    &CudaSlice<T>: device_ptr, mutable false, unified false;
    &CudaView<'_, T>: device_ptr, mutable false, unified false;
    &CudaViewMut<'_, T>: device_ptr, mutable false, unified false;
    &UnifiedSlice<T>: device_ptr, mutable false, unified true;
    &UnifiedView<'_, T>: device_ptr, mutable false, unified true;
    &UnifiedViewMut<'_, T>: device_ptr, mutable false, unified true;
    &mut CudaSlice<T>: device_ptr_mut, mutable true, unified false;
    &mut CudaViewMut<'_, T>: device_ptr_mut, mutable true, unified false;
    &mut UnifiedSlice<T>: device_ptr_mut, mutable true, unified true;
    &mut UnifiedViewMut<'_, T>: device_ptr_mut, mutable true, unified true;
}

#[diagnostic::do_not_recommend]
impl<B: Buffer + Pass<AsBorrows>> Pass<AsBorrows> for Option<B> {
    const SPEC: &'static Spec = B::SPEC;

    #[inline]
    fn __slot(&mut self, stream: &CudaStream) -> Slot {
        match self {
            Some(buffer) => buffer.slot(B::SPEC, stream),
            None => Slot::null(B::SPEC),
        }
    }
}
