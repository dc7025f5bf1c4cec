//! Arguments whose types have no layout.

use std::ffi::c_void;

use cudarc::driver::CudaStream;

use super::buffer::Buffer;
use super::sealed::{Borrows, Sealed};
use super::{Argument, Role, Slot, Spec};
use crate::DevicePointer;
use crate::layout::derive::promised;

/// Passes a value whose type has only cudarc's `DeviceRepr`. Its size and alignment are checked.
#[derive(Debug)]
pub struct Opaque<'a, T>(pub &'a T);

impl<T> Sealed for Opaque<'_, T> {}
impl<T: cudarc::driver::DeviceRepr> Borrows for Opaque<'_, T> {}

impl<T: cudarc::driver::DeviceRepr> Argument for Opaque<'_, T> {
    const SPEC: &'static Spec = &Spec::new(promised::<T>(), Role::Value);

    #[inline]
    fn __slot(&mut self, _: &CudaStream) -> Slot {
        Slot::value(Self::SPEC, std::ptr::from_ref::<T>(self.0).cast())
    }
}

/// Passes a reference to a buffer of any element as a `void*`. The element is not checked.
#[derive(Debug)]
pub struct OpaqueBuffer<B>(pub B);

impl<B> Sealed for OpaqueBuffer<B> {}
impl<B: Buffer> Borrows for OpaqueBuffer<B> {}

impl<B: Buffer> Argument for OpaqueBuffer<B> {
    const SPEC: &'static Spec = &Spec::buffer::<B, DevicePointer<c_void>>();

    #[inline]
    fn __slot(&mut self, stream: &CudaStream) -> Slot {
        self.0.slot(Self::SPEC, stream)
    }
}
