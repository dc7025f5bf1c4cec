//! What the methods of `SafeKernels` take. It serves compile errors and is not trusted: a safe launch
//! checks its arguments however it was compiled.

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, UnifiedSlice, UnifiedView, UnifiedViewMut};
use device_repr_core::__private::AnyBytes;

use super::explicit::{AssumeConst, Null};
use crate::argument::{InPlace, OpaqueBuffer, Span, SpanMut};

/// What a safe method takes for a pointer, or for a struct with pointers: no raw address, and `&mut`
/// buffers only of elements that are [`AnyBytes`].
///
/// If a [`KernelArgument`](crate::KernelArgument) struct of your own has
/// [`PassesAs`](super::parameters::PassesAs), implement this too.
#[diagnostic::on_unimplemented(
    message = "a safe launch takes no raw address, and `{Name}` is given `{Self}`",
    label = "gives `{Name}` no buffer to borrow",
    note = "a safe launch holds a kernel to the buffers that it borrows, and an address has no length and no owner",
    note = "pass a reference to a buffer, or `Null`; for a struct with pointers, pass the form that has `Borrowed` after its name",
    note = "`InPlace` lends one buffer to several parameters",
    note = "to keep the address, launch with `unsafe` through `kernels.unchecked`"
)]
pub trait SafeArgument<Name> {}

/// [`AnyBytes`], one step removed. Without that step, rustc replaces the help for a `&mut` buffer of
/// `bool`s with the advice to borrow the whole struct of arguments.
pub trait Writable {}

impl<T: AnyBytes> Writable for T {}

/// Nothing implements this. It is here for its message.
#[diagnostic::on_unimplemented(
    message = "a safe launch cannot let a kernel write an `OpaqueBuffer`, since some bytes may be no valid value of `{Self}`",
    label = "lends a `&mut` buffer of unknown elements",
    note = "give the element `#[derive(DeviceRepr)]`, and pass `&mut buffer`"
)]
pub trait WritableWhileOpaque {}

// One impl serves every `&mut`, since rustc names the element that is at fault only if one impl fits.
impl<A: SafeArgument<Name>, Name> SafeArgument<Name> for &mut A {}
impl<B: SafeArgument<Name>, Name> SafeArgument<Name> for Option<B> {}
impl<T: Writable, L, Name> SafeArgument<Name> for SpanMut<'_, T, L> {}
impl<T: Writable, Name> SafeArgument<Name> for &InPlace<'_, T> {}

macro_rules! writable {
    ($($buffer:ty),*) => {$(
        impl<T: Writable, Name> SafeArgument<Name> for $buffer {}
        impl<T: WritableWhileOpaque, Name> SafeArgument<Name> for OpaqueBuffer<&mut $buffer> {}
    )*};
}

writable!(CudaSlice<T>, CudaViewMut<'_, T>, UnifiedSlice<T>, UnifiedViewMut<'_, T>);

/// Lets each type be given, whatever its parameters are.
macro_rules! harmless {
    ($(<$($generic:ident),*> $ty:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generic,)* Name> SafeArgument<Name> for $ty {}
    )*};
}

harmless! {
    <T> &CudaSlice<T>;
    <T> &CudaView<'_, T>;
    <T> &CudaViewMut<'_, T>;
    <T> &UnifiedSlice<T>;
    <T> &UnifiedView<'_, T>;
    <T> &UnifiedViewMut<'_, T>;
    <B> AssumeConst<B>;
    <B> OpaqueBuffer<&B>;
    <T, L> Span<'_, T, L>;
    <> Null;
    // In plain PTX, a parameter of 64 bits may be a pointer or an integer.
    <> i64;
    <> u64;
    <> isize;
    <> usize;
    // A forgotten `&` has an error of its own, and must not get a second one about addresses.
    <T> CudaView<'_, T>;
    <T> UnifiedView<'_, T>;
}
