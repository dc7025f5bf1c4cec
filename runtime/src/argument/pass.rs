//! How each sort of argument gives a launch its bytes.

use std::ptr;

use device_repr_core::__private::{AsBorrows, AsReference, AsValue, array_layout};
use device_repr_core::DeviceLayout;

use super::prepared::Prepared;
use super::spec::Spec;

/// What makes a type an [`Argument`](super::Argument). `As` is its sort, which the core crate
/// gives: a value, a reference to a value, or something that borrows buffers.
///
/// # Safety
///
/// `SPEC` truly describes the bytes that `in_place` points to and that `write` writes.
pub unsafe trait Pass<As> {
    /// The argument's type.
    const SPEC: &'static Spec;

    /// Where the bytes that the kernel gets are, if they exist already. Only a value passed without
    /// `&` may point into itself.
    #[inline]
    fn in_place(&self) -> Option<*const u8> {
        None
    }

    /// Writes the bytes that the kernel gets at `position` in the launch's storage, which is zero
    /// there, and gives the launch any buffers.
    ///
    /// # Safety
    ///
    /// The buffers that `self` borrows stay borrowed for as long as `launch` is used.
    unsafe fn write(&mut self, launch: &mut Prepared, position: usize);
}

// SAFETY: the bytes are those of a `T`, which `T::LAYOUT` describes.
unsafe impl<T: DeviceLayout> Pass<AsValue> for T {
    const SPEC: &'static Spec = &Spec::new(T::LAYOUT);

    #[inline]
    fn in_place(&self) -> Option<*const u8> {
        Some(ptr::from_ref::<T>(self).cast())
    }

    #[inline]
    unsafe fn write(&mut self, launch: &mut Prepared, position: usize) {
        launch.write_value::<T>(position, self);
    }
}

// SAFETY: the bytes are those of the `T` referred to, which `T::LAYOUT` describes.
unsafe impl<T: DeviceLayout> Pass<AsReference> for &T {
    const SPEC: &'static Spec = <T as Pass<AsValue>>::SPEC;

    #[inline]
    fn in_place(&self) -> Option<*const u8> {
        Some(ptr::from_ref::<T>(self).cast())
    }

    #[inline]
    unsafe fn write(&mut self, launch: &mut Prepared, position: usize) {
        launch.write_value::<T>(position, self);
    }
}

// SAFETY: each element is written at the offset that the descriptor gives it.
unsafe impl<A: Pass<AsBorrows>, const N: usize> Pass<AsBorrows> for [A; N] {
    const SPEC: &'static Spec = &Spec::new(&array_layout::<Self>(A::SPEC.as_part(), N));

    #[inline]
    unsafe fn write(&mut self, launch: &mut Prepared, position: usize) {
        for (index, element) in self.iter_mut().enumerate() {
            // SAFETY: the elements' buffers are borrowed for as long as the array's are.
            unsafe { element.write(launch, position + index * A::SPEC.layout.size()) };
        }
    }
}

// SAFETY: `SPEC` and the bytes are both those of the `A` referred to, whose own impl matches them.
unsafe impl<A: Pass<AsBorrows>> Pass<AsBorrows> for &mut A {
    const SPEC: &'static Spec = A::SPEC;

    #[inline]
    unsafe fn write(&mut self, launch: &mut Prepared, position: usize) {
        // SAFETY: the argument is borrowed for as long as `self` is, and with it its buffers.
        unsafe { A::write(self, launch, position) }
    }
}
