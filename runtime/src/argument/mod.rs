//! What can be passed to a kernel, and what is known of it at compile time.

#[cfg(feature = "cudarc")]
mod buffer;
#[cfg(feature = "cudarc")]
mod opaque;
#[cfg(feature = "cudarc")]
pub(crate) mod slot;
mod tuple;

use std::ffi::c_void;

#[cfg(feature = "cudarc")]
use cudarc::driver::CudaStream;
#[cfg(feature = "cudarc")]
pub use opaque::{Opaque, OpaqueBuffer};
#[cfg(feature = "cudarc")]
pub(crate) use slot::Slot;
pub use tuple::Arguments;

use device_repr_core::__private::{AsBorrows, AsReference, AsValue, Passed};
use device_repr_core::{DeviceLayout, DevicePointer, Layout};

/// Something that a kernel can be given. It cannot be implemented outside this crate.
///
/// | Argument | The kernel gets |
/// |---|---|
/// | a [`DeviceLayout`] value, or a reference to one | the value |
/// | `&` or `&mut` of a cudarc slice or view, unified ones too | a pointer |
/// | an `Option` of such a reference | a pointer, or null |
/// | `Opaque(&value)`, `OpaqueBuffer(&buffer)` | the same, for types without a layout |
/// | [`TritonScratch`] | two null pointers |
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    label = "not a kernel argument",
    note = "pass a number, a type with `#[derive(DeviceRepr)]`, or a reference to a device buffer",
    note = "a type that has only cudarc's `DeviceRepr` goes in `Opaque(&value)` or `OpaqueBuffer(&buffer)`"
)]
pub trait Argument: sealed::Sealed {
    #[doc(hidden)]
    const SPEC: &'static Spec;

    /// The slot may point into `self`, or, for a [`BuilderArgument`], into what `self` borrows.
    #[cfg(feature = "cudarc")]
    #[doc(hidden)]
    fn __slot(&mut self, stream: &CudaStream) -> Slot;
}

/// An [`Argument`] that only borrows, and so can wait in a [`Builder`](crate::Builder): any but a
/// value passed without `&`. It cannot be implemented outside this crate.
#[cfg(feature = "cudarc")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be given to a launch builder",
    label = "not a reference to a kernel argument",
    note = "pass `&value` for a number or a type with `#[derive(DeviceRepr)]`, or a reference to a device buffer",
    note = "a type that has only cudarc's `DeviceRepr` goes in `Opaque(&value)` or `OpaqueBuffer(&buffer)`"
)]
pub trait BuilderArgument: Argument + sealed::Borrows {}

#[cfg(feature = "cudarc")]
#[diagnostic::do_not_recommend]
impl<A: Argument + sealed::Borrows> BuilderArgument for A {}

mod sealed {
    pub trait Sealed {}

    /// The argument's slot points into what it borrows, and never into the argument itself.
    #[cfg(feature = "cudarc")]
    pub trait Borrows {}

    #[cfg(feature = "cudarc")]
    impl<A: super::Passed<__As: Borrowing>> Borrows for A {}

    /// The sorts of argument that only borrow.
    #[cfg(feature = "cudarc")]
    pub trait Borrowing {}

    #[cfg(feature = "cudarc")]
    impl Borrowing for super::AsReference {}
    #[cfg(feature = "cudarc")]
    impl Borrowing for super::AsBorrows {}
}

/// The compile-time half of an argument.
#[derive(Debug)]
pub struct Spec {
    /// For a buffer, that of a pointer to its element.
    pub(crate) layout: &'static Layout,
    pub(crate) role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(feature = "cudarc"), allow(dead_code))]
pub(crate) enum Role {
    Value,
    Buffer,
    MutableBuffer,
    /// Stands for two parameters.
    Scratch,
}

impl Spec {
    const fn new(layout: &'static Layout, role: Role) -> Self {
        Self { layout, role }
    }
}

/// What makes a type of the sort `As` an [`Argument`].
pub trait Pass<As> {
    const SPEC: &'static Spec;

    #[cfg(feature = "cudarc")]
    fn __slot(&mut self, stream: &CudaStream) -> Slot;
}

#[diagnostic::do_not_recommend]
impl<A: Passed + Pass<A::__As>> sealed::Sealed for A {}

#[diagnostic::do_not_recommend]
impl<A: Passed + Pass<A::__As>> Argument for A {
    const SPEC: &'static Spec = <A as Pass<A::__As>>::SPEC;

    #[cfg(feature = "cudarc")]
    #[inline]
    fn __slot(&mut self, stream: &CudaStream) -> Slot {
        Pass::__slot(self, stream)
    }
}

impl<T: DeviceLayout> Pass<AsValue> for T {
    const SPEC: &'static Spec = &Spec::new(T::LAYOUT, Role::Value);

    #[cfg(feature = "cudarc")]
    #[inline]
    fn __slot(&mut self, _: &CudaStream) -> Slot {
        Slot::value(<Self as Argument>::SPEC, std::ptr::from_ref(self).cast())
    }
}

impl<T: DeviceLayout> Pass<AsReference> for &T {
    const SPEC: &'static Spec = <T as Argument>::SPEC;

    #[cfg(feature = "cudarc")]
    #[inline]
    fn __slot(&mut self, _: &CudaStream) -> Slot {
        Slot::value(<Self as Argument>::SPEC, std::ptr::from_ref::<T>(self).cast())
    }
}

/// Fills the two scratch pointers that Triton 3.6 appends to a kernel's parameters with null.
///
/// That is right while the kernel's metadata gives `global_scratch_size` and
/// `profile_scratch_size` as 0. Otherwise pass buffers in their place.
#[derive(Clone, Copy, Debug)]
pub struct TritonScratch;

impl Passed for TritonScratch {
    type __As = AsBorrows;
}

impl Pass<AsBorrows> for TritonScratch {
    const SPEC: &'static Spec = &Spec::new(DevicePointer::<c_void>::LAYOUT, Role::Scratch);

    #[cfg(feature = "cudarc")]
    #[inline]
    fn __slot(&mut self, _: &CudaStream) -> Slot {
        Slot::null(<Self as Argument>::SPEC)
    }
}
