//! What each kind of C++ parameter takes.
//!
//! Every trait has the parameter's name as its last type argument, so that a compile error can say
//! it. Bindings declare an empty type for each name. No trait here is trusted: a launch checks its
//! arguments however it was compiled.

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, UnifiedSlice, UnifiedView, UnifiedViewMut};
use device_repr_core::{DeviceLayout, DevicePointer};

use super::explicit::{AssumeConst, Null};
use crate::argument::{Argument, InPlace, OpaqueBuffer};

/// What a `const T*` takes: a `&` slice or view of `T`, an `Option` of one, a [`DevicePointer<T>`],
/// or [`Null`].
#[diagnostic::on_unimplemented(
    message = "`{Name}` is a `const` pointer, which takes a `&` buffer of `{T}`, not `{Self}`",
    label = "not a `&` buffer of `{T}`",
    note = "pass `&buffer` or `&view`, an `Option` of one, a `DevicePointer<{T}>`, or `Null`",
    note = "write `&*buffer` if you hold a `&mut`",
    note = "if the buffer has other numbers, upload them as `{T}`, or convert them with a `device_repr::Copier`",
    note = "only if its bytes already are `{T}`s, as four `f32`s are a `Float4`, pass `&device_repr::cast(buffer.slice(..))?`"
)]
pub trait ConstPointer<T, Name>: Argument {}

/// What a `T*` takes: a `&mut` slice or view of `T`, an `Option` of one, a `&` one in
/// [`AssumeConst`], a [`DevicePointer<T>`], or [`Null`].
#[diagnostic::on_unimplemented(
    message = "`{Name}` is a pointer that the kernel may write through, which takes a `&mut` buffer of `{T}`, not `{Self}`",
    label = "not a `&mut` buffer of `{T}`",
    note = "pass `&mut buffer` or `&mut view`, an `Option` of one, a `DevicePointer<{T}>`, or `Null`",
    note = "write `&mut *buffer` if you hold a `&mut` already",
    note = "if the buffer has other numbers, make it one of `{T}`, or convert it with a `device_repr::Copier`",
    note = "only if its bytes already are `{T}`s, as four `f32`s are a `Float4`, pass `&mut device_repr::cast_mut(buffer.slice_mut(..))?`",
    note = "if the kernel only reads it, make the pointer `const`, or pass `AssumeConst(&buffer)`"
)]
pub trait MutPointer<T, Name>: Argument {}

/// What a `const void*` takes: as a [`ConstPointer`], of any element.
#[diagnostic::on_unimplemented(
    message = "`{Name}` is a `const` pointer, which takes a `&` buffer of any element, not `{Self}`",
    label = "not a `&` buffer",
    note = "pass `&buffer` or `&view`, an `Option` of one, a `DevicePointer`, or `Null`",
    note = "a buffer whose element has no `#[derive(DeviceRepr)]` goes in `OpaqueBuffer(&buffer)`"
)]
pub trait ConstVoidPointer<Name>: Argument {}

/// What a `void*` takes: as a [`MutPointer`], of any element.
#[diagnostic::on_unimplemented(
    message = "`{Name}` is a pointer that the kernel may write through, which takes a `&mut` buffer of any element, not `{Self}`",
    label = "not a `&mut` buffer",
    note = "pass `&mut buffer` or `&mut view`, an `Option` of one, a `DevicePointer`, or `Null`",
    note = "if the kernel only reads it, make the pointer `const`, or pass `AssumeConst(&buffer)`",
    note = "a buffer whose element has no `#[derive(DeviceRepr)]` goes in `OpaqueBuffer(&mut buffer)`"
)]
pub trait MutVoidPointer<Name>: Argument {}

/// What a pointer takes of which neither the element nor `const` is known, as in Triton's PTX.
#[diagnostic::on_unimplemented(
    message = "`{Name}` is a pointer, which takes a buffer, not `{Self}`",
    label = "not a buffer",
    note = "pass `&mut buffer` if the kernel writes it and `&buffer` if not, a `DevicePointer`, or `Null`"
)]
pub trait AnyPointer<Name>: Argument {}

/// What an integer of `BITS` bits takes whose sign is not known, as in plain PTX.
#[diagnostic::on_unimplemented(
    message = "`{Name}` is an integer of {BITS} bits, which cannot take `{Self}`",
    label = "not an integer of {BITS} bits",
    note = "pass an `i{BITS}` or a `u{BITS}`, whichever the kernel's source has"
)]
pub trait AnyInteger<const BITS: u32, Name>: Argument {}

/// What a `.u64` of plain PTX takes, which may be a pointer or an integer.
#[diagnostic::on_unimplemented(
    message = "`{Name}` is a pointer or an integer of 64 bits, which cannot take `{Self}`",
    label = "neither a buffer nor an integer of 64 bits",
    note = "pass a reference to a buffer, a `DevicePointer`, `Null`, or an `i64`, `u64`, `isize` or `usize`"
)]
pub trait PointerOrInteger<Name>: Argument {}

/// What a struct `S` with pointers takes: an `S`, whose pointers are [`DevicePointer`]s, or the form
/// of it that borrows buffers. For `Scene`, bindings call that form `SceneBorrowed`. A pointer with a
/// length also takes a [`Span`](crate::Span) or a [`SpanMut`](crate::SpanMut).
///
/// Implement it for a [`KernelArgument`](crate::KernelArgument) struct of your own to pass that. Its
/// fields are then checked at launch.
#[diagnostic::on_unimplemented(
    message = "`{Name}` takes `{S}`, or the form of it that borrows buffers, not `{Self}`",
    label = "not a form of `{S}`",
    note = "the form that borrows buffers has `Borrowed` after its name, and goes by value or by `&mut`",
    note = "a pointer with a length also takes a `Span` if the pointer is `const`, and a `SpanMut` if not",
    note = "for a span of vectors from a buffer of their numbers, use the view that `device_repr::cast` or `cast_mut` gives",
    note = "a `KernelArgument` struct of your own goes to `kernels.kernel_of(..)?.launch`"
)]
pub trait PassesAs<S, Name>: Argument {}

impl<'a, A: PassesAs<S, Name>, S, Name> PassesAs<S, Name> for &'a mut A where &'a mut A: Argument {}

/// Lets a type be given to each pointer that has no element.
macro_rules! void_pointers_take {
    ($void:ident: $ty:ty $(where T: $bound:ident)?) => {
        #[diagnostic::do_not_recommend]
        impl<T $(: $bound)?, Name> $void<Name> for $ty {}
        #[diagnostic::do_not_recommend]
        impl<T $(: $bound)?, Name> AnyPointer<Name> for $ty {}
        #[diagnostic::do_not_recommend]
        impl<T $(: $bound)?, Name> PointerOrInteger<Name> for $ty {}
    };
}

/// Lets each type, which has the element `T`, be given to each of the pointers.
macro_rules! pointers_take {
    ($typed:ident, $void:ident: $($ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: DeviceLayout, Name> $typed<T, Name> for $ty {}
        void_pointers_take!($void: $ty where T: DeviceLayout);
    )*};
}

macro_rules! readable {
    ($($buffer:ty),*) => {$(
        pointers_take!(ConstPointer, ConstVoidPointer: &$buffer, Option<&$buffer>);
        pointers_take!(MutPointer, MutVoidPointer: AssumeConst<&$buffer>);
        void_pointers_take!(ConstVoidPointer: OpaqueBuffer<&$buffer>);
    )*};
}

macro_rules! writable {
    ($($buffer:ty),*) => {$(
        pointers_take!(MutPointer, MutVoidPointer: &mut $buffer, Option<&mut $buffer>);
        void_pointers_take!(MutVoidPointer: OpaqueBuffer<&mut $buffer>);
    )*};
}

readable!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);
readable!(UnifiedSlice<T>, UnifiedView<'_, T>, UnifiedViewMut<'_, T>);
writable!(CudaSlice<T>, CudaViewMut<'_, T>, UnifiedSlice<T>, UnifiedViewMut<'_, T>);

/// Lets a buffer that is used in place be given to each of the pointers.
macro_rules! in_place {
    ($($ty:ty),*) => {$(
        pointers_take!(MutPointer, MutVoidPointer: $ty);
        #[diagnostic::do_not_recommend]
        impl<T: DeviceLayout, Name> ConstPointer<T, Name> for $ty {}
        #[diagnostic::do_not_recommend]
        impl<T: DeviceLayout, Name> ConstVoidPointer<Name> for $ty {}
    )*};
}

in_place!(&InPlace<'_, T>, Option<&InPlace<'_, T>>);

/// Lets a raw address and null be given to each of the pointers.
macro_rules! addresses {
    ($($pointer:ident $(<$element:ident>)?),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T, Name> $pointer<$($element,)? Name> for DevicePointer<T> where Self: Argument {}
        #[diagnostic::do_not_recommend]
        impl<$($element,)? Name> $pointer<$($element,)? Name> for Null {}
    )*};
}

addresses!(ConstPointer<T>, MutPointer<T>);
addresses!(ConstVoidPointer, MutVoidPointer, AnyPointer, PointerOrInteger);

macro_rules! integers {
    ($($parameter:path: $($integer:ty),*;)*) => {$($(
        #[diagnostic::do_not_recommend]
        impl<Name> $parameter for $integer {}
    )*)*};
}

integers! {
    AnyInteger<8, Name>: i8, u8, bool;
    AnyInteger<16, Name>: i16, u16;
    AnyInteger<32, Name>: i32, u32;
    PointerOrInteger<Name>: i64, u64, isize, usize;
}
