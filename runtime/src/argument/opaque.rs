//! Arguments whose types have no layout.

use std::ffi::c_void;

use cudarc::driver::CudaStream;
use device_repr_core::__private::{AsBorrows, Passed, promised};
use device_repr_core::DevicePointer;

use super::buffer::Buffer;
use super::{Argument, Pass, Role, Slot, Spec};

/// Passes a value whose type has only cudarc's `DeviceRepr`. Its size and alignment are checked.
#[derive(Debug)]
pub struct Opaque<'a, T>(pub &'a T);

impl<T> Passed for Opaque<'_, T> {
    type __As = AsBorrows;
}

impl<T: cudarc::driver::DeviceRepr> Pass<AsBorrows> for Opaque<'_, T> {
    const SPEC: &'static Spec = &Spec::new(promised::<T>(), Role::Value);

    #[inline]
    fn __slot(&mut self, _: &CudaStream) -> Slot {
        Slot::value(<Self as Argument>::SPEC, std::ptr::from_ref::<T>(self.0).cast())
    }
}

/// Passes a reference to a buffer of any element as a `void*`. The element is not checked.
#[derive(Debug)]
pub struct OpaqueBuffer<B>(pub B);

impl<B> Passed for OpaqueBuffer<B> {
    type __As = AsBorrows;
}

impl<B: Buffer> Pass<AsBorrows> for OpaqueBuffer<B> {
    const SPEC: &'static Spec = &Spec::buffer::<B, DevicePointer<c_void>>();

    #[inline]
    fn __slot(&mut self, stream: &CudaStream) -> Slot {
        self.0.slot(<Self as Argument>::SPEC, stream)
    }
}
