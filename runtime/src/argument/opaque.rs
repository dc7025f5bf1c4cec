//! Arguments whose types have no layout.

use std::ffi::c_void;

use device_repr_core::__private::{AsBorrows, Passed, buffer_layout, opaque_layout};
use device_repr_core::{DeviceLayout, DevicePointer};

use super::buffer::BufferReference;
use super::pass::Pass;
use super::prepared::Prepared;
use super::spec::Spec;

/// Passes a value whose type has only cudarc's `DeviceRepr`. Its size and alignment are checked.
#[derive(Debug)]
pub struct Opaque<'a, T>(pub &'a T);

impl<T> Passed for Opaque<'_, T> {
    type __As = AsBorrows;
}

// SAFETY: the bytes are those of the `T` referred to, and the layout claims only its size and alignment.
unsafe impl<T: cudarc::driver::DeviceRepr> Pass<AsBorrows> for Opaque<'_, T> {
    const SPEC: &'static Spec = &Spec::new(opaque_layout::<T>());

    #[inline]
    fn in_place(&self) -> Option<*const u8> {
        Some(std::ptr::from_ref::<T>(self.0).cast())
    }

    #[inline]
    unsafe fn write(&mut self, launch: &mut Prepared, position: usize) {
        launch.write_value::<T>(position, self.0);
    }
}

/// Passes a reference to a buffer as a `void*`, whatever the type of its elements. That type is not
/// checked.
#[derive(Debug)]
pub struct OpaqueBuffer<B>(pub B);

impl<B> Passed for OpaqueBuffer<B> {
    type __As = AsBorrows;
}

// SAFETY: the launch puts the buffer's address at `position`.
unsafe impl<B: BufferReference> Pass<AsBorrows> for OpaqueBuffer<B> {
    const SPEC: &'static Spec =
        &Spec::new(&buffer_layout(DevicePointer::<c_void>::LAYOUT, B::BORROW));

    #[inline]
    unsafe fn write(&mut self, launch: &mut Prepared, position: usize) {
        // SAFETY: the caller keeps the buffer borrowed for as long as `launch` is used.
        unsafe { launch.write_buffer(position, Self::SPEC.layout, self.0.handle()) }
    }
}
