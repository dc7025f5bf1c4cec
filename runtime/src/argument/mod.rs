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

use crate::layout::Value;
use crate::{DeviceLayout, DevicePointer, Layout};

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

#[diagnostic::do_not_recommend]
impl<V: Value> sealed::Sealed for V {}

#[diagnostic::do_not_recommend]
impl<V: Value> Argument for V {
    const SPEC: &'static Spec = &Spec::new(V::__Type::LAYOUT, Role::Value);

    #[cfg(feature = "cudarc")]
    #[inline]
    fn __slot(&mut self, _: &CudaStream) -> Slot {
        Slot::value(Self::SPEC, V::__address(self))
    }
}

#[cfg(feature = "cudarc")]
impl<T: DeviceLayout> sealed::Borrows for &T {}

/// Fills the two scratch pointers that Triton 3.6 appends to a kernel's parameters with null.
///
/// That is right while the kernel's metadata gives `global_scratch_size` and
/// `profile_scratch_size` as 0. Otherwise pass buffers in their place.
#[derive(Clone, Copy, Debug)]
pub struct TritonScratch;

impl sealed::Sealed for TritonScratch {}

impl Argument for TritonScratch {
    const SPEC: &'static Spec = &Spec::new(DevicePointer::<c_void>::LAYOUT, Role::Scratch);

    #[cfg(feature = "cudarc")]
    #[inline]
    fn __slot(&mut self, _: &CudaStream) -> Slot {
        Slot::null(Self::SPEC)
    }
}

#[cfg(feature = "cudarc")]
impl sealed::Borrows for TritonScratch {}
