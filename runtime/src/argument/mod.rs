//! What can be passed to a kernel, and how a list of such arguments becomes one prepared launch.

#[cfg(feature = "cudarc")]
pub(crate) mod bindings;
#[cfg(feature = "cudarc")]
mod buffer;
#[cfg(feature = "cudarc")]
pub(crate) mod handle;
#[cfg(feature = "cudarc")]
mod in_place;
#[cfg(feature = "cudarc")]
mod lent;
mod member;
#[cfg(feature = "cudarc")]
mod opaque;
mod pass;
pub(crate) mod prepared;
#[cfg(feature = "cudarc")]
mod span;
mod spec;
mod triton;
mod tuple;

#[cfg(feature = "cudarc")]
pub use buffer::{Buffer, BufferMut};
use device_repr_core::__private::Passed;
#[cfg(feature = "cudarc")]
pub use in_place::InPlace;
#[cfg(feature = "cudarc")]
pub use lent::Buffers;
#[cfg(feature = "cudarc")]
pub(crate) use lent::{Element, Lent};
pub use member::{Member, member};
#[cfg(feature = "cudarc")]
pub use opaque::{Opaque, OpaqueBuffer};
pub use pass::Pass;
pub use prepared::Prepared;
#[cfg(feature = "cudarc")]
pub use span::{Span, SpanLength, SpanMut};
pub use spec::Spec;
pub(crate) use spec::{BufferField, Given};
pub use triton::TritonScratch;
pub use tuple::{Arguments, Sealed as SealedArguments};

/// Something that a kernel can be given. It cannot be implemented outside this crate.
///
/// | Argument | The kernel gets |
/// |---|---|
/// | a [`DeviceLayout`](crate::DeviceLayout) value, or a reference to one | the value |
/// | `&` or `&mut` of a cudarc slice or view, unified ones too | a pointer |
/// | `&InPlace` | a pointer to a `&mut` buffer that other arguments may share |
/// | an `Option` of such a reference | a pointer, or null |
/// | a `Span` or a `SpanMut` of a buffer | a pointer and a length, as one struct |
/// | a [`KernelArgument`](crate::KernelArgument) struct, or a `&mut` to one | its fields, laid out as C would |
/// | an array of buffers, spans or such structs | that array, by value |
/// | `Opaque(&value)`, `OpaqueBuffer(&buffer)` | the same, for types without a layout |
/// | `AssumeConst(&buffer)` | a pointer, as for `&buffer` |
/// | `Null` | a null pointer |
/// | [`TritonScratch`] | two null pointers |
///
/// cudarc's `CUtensorMap` is such a value. It fits a parameter that is aligned to 64 or to 128,
/// since CUDA 13 raised its alignment and Triton did not.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    label = "not a kernel argument",
    note = "pass a number, a type with `#[derive(DeviceRepr)]`, or a reference to a device buffer",
    note = "a struct that borrows buffers needs `#[derive(KernelArgument)]`, and goes by value or by `&mut`",
    note = "a type that has only cudarc's `DeviceRepr` goes in `Opaque(&value)` or `OpaqueBuffer(&buffer)`"
)]
pub trait Argument: sealed::Sealed {
    #[doc(hidden)]
    const SPEC: &'static Spec;

    /// See [`Pass::in_place`].
    #[doc(hidden)]
    fn __in_place(&self) -> Option<*const u8>;

    /// See [`Pass::write`].
    #[doc(hidden)]
    unsafe fn __write(&mut self, launch: &mut Prepared, position: usize);
}

/// An [`Argument`] that only borrows, and so can wait in a [`Builder`](crate::Builder): any but a
/// value passed without `&`. It cannot be implemented outside this crate.
#[cfg(feature = "cudarc")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be given to a launch builder",
    label = "not a reference to a kernel argument",
    note = "pass `&value` for a number or a type with `#[derive(DeviceRepr)]`, or a reference to a device buffer",
    note = "a struct that borrows buffers needs `#[derive(KernelArgument)]`, and goes by value or by `&mut`",
    note = "a type that has only cudarc's `DeviceRepr` goes in `Opaque(&value)` or `OpaqueBuffer(&buffer)`"
)]
pub trait BuilderArgument: Argument + sealed::Borrows {}

#[cfg(feature = "cudarc")]
#[diagnostic::do_not_recommend]
impl<A: Argument + sealed::Borrows> BuilderArgument for A {}

#[diagnostic::do_not_recommend]
impl<A: Passed + Pass<A::__As>> Argument for A {
    const SPEC: &'static Spec = <A as Pass<A::__As>>::SPEC;

    #[inline]
    fn __in_place(&self) -> Option<*const u8> {
        self.in_place()
    }

    #[inline(always)]
    unsafe fn __write(&mut self, launch: &mut Prepared, position: usize) {
        // SAFETY: the caller keeps the argument's buffers borrowed for as long as `launch` is used.
        unsafe { self.write(launch, position) }
    }
}

mod sealed {
    use super::{Pass, Passed};

    pub trait Sealed {}

    #[diagnostic::do_not_recommend]
    impl<A: Passed + Pass<A::__As>> Sealed for A {}

    /// An argument that only borrows. A prepared launch keeps no pointer into the argument itself.
    #[cfg(feature = "cudarc")]
    pub trait Borrows {}

    #[cfg(feature = "cudarc")]
    impl<A: Passed<__As: BorrowingSort>> Borrows for A {}

    #[cfg(feature = "cudarc")]
    pub trait BorrowingSort {}

    #[cfg(feature = "cudarc")]
    impl BorrowingSort for device_repr_core::__private::AsReference {}

    #[cfg(feature = "cudarc")]
    impl BorrowingSort for device_repr_core::__private::AsBorrows {}
}
