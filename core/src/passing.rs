//! The three ways in which a type goes to a kernel. None of it is public API.
//!
//! `device-repr` takes any `T: DeviceLayout`, any `&T` and cudarc's buffers as arguments. It cannot
//! write those three impls of its own trait, since rustc must assume there that this crate may yet
//! give a buffer a layout. Here rustc knows better, so types are sorted here, and `device-repr`
//! writes one impl for each sort.

use crate::descriptor::DeviceLayout;

/// A type that may be a kernel's argument.
pub trait Passed {
    /// [`AsValue`], [`AsReference`] or [`AsBorrows`].
    type __As;
}

/// A [`DeviceLayout`] type.
#[derive(Debug)]
pub enum AsValue {}

/// A reference to a [`DeviceLayout`] type.
#[derive(Debug)]
pub enum AsReference {}

/// A reference to a buffer, or another argument that has no layout of its own.
#[derive(Debug)]
pub enum AsBorrows {}

/// An argument that can also be passed by `&mut`: a struct of arguments, a span, or an array.
///
/// A reference to a buffer is none, or `&mut &buffer` would look like a write and be ordered as a read.
pub trait Composite: Passed<__As = AsBorrows> {}

impl<A: Passed<__As = AsBorrows>, const N: usize> Composite for [A; N] {}

#[diagnostic::do_not_recommend]
impl<T: DeviceLayout> Passed for &T {
    type __As = AsReference;
}

#[diagnostic::do_not_recommend]
impl<A: Passed, const N: usize> Passed for [A; N] {
    type __As = A::__As;
}

#[diagnostic::do_not_recommend]
impl<A: Passed<__As = AsBorrows>> Passed for Option<A> {
    type __As = AsBorrows;
}

#[diagnostic::do_not_recommend]
impl<A: Composite> Passed for &mut A {
    type __As = AsBorrows;
}

#[cfg(feature = "cudarc")]
mod buffers {
    use cudarc::driver::{
        CudaSlice, CudaView, CudaViewMut, UnifiedSlice, UnifiedView, UnifiedViewMut,
    };

    use super::{AsBorrows, Passed};

    macro_rules! buffers {
        ($($reference:ty,)*) => {$(
            #[diagnostic::do_not_recommend]
            impl<T> Passed for $reference {
                type __As = AsBorrows;
            }
        )*};
    }

    buffers! {
        &CudaSlice<T>,
        &CudaView<'_, T>,
        &CudaViewMut<'_, T>,
        &UnifiedSlice<T>,
        &UnifiedView<'_, T>,
        &UnifiedViewMut<'_, T>,
        &mut CudaSlice<T>,
        &mut CudaViewMut<'_, T>,
        &mut UnifiedSlice<T>,
        &mut UnifiedViewMut<'_, T>,
    }
}
