//! Help that fits a refused field's type. None of it is public API.
//!
//! The derive gets a field's layout as `Probe::<T, _>::HINT.layout::<T>()`. For most types `HINT` is
//! that of [`Fallback`], whose `layout` gives the descriptor. A type that we know to be wrong has an
//! inherent `HINT`, which rustc prefers. Its `layout` has a bound that no type meets, and rustc prints
//! that bound's note. The hints are written out because rustc adds a line to every error that passes
//! through a macro.

#![allow(missing_debug_implementations, missing_docs)]
// The hints for `String`, `Vec` and `Box` have no work where those types do not exist.
#![cfg_attr(not(feature = "alloc"), allow(dead_code))]

#[cfg(feature = "alloc")]
use alloc::{boxed::Box, string::String, vec::Vec};
use core::marker::PhantomData;

use crate::descriptor::{Described, DeviceLayout, Layout};
use crate::foreign::opaque_layout;

pub struct Probe<T: ?Sized, const ALLOW_BOOL: bool>(PhantomData<T>);

pub trait Fallback {
    const HINT: Other = Other;
}

impl<T: ?Sized, const ALLOW_BOOL: bool> Fallback for Probe<T, ALLOW_BOOL> {}

/// The fallback for a field that depends on a type parameter.
pub trait GenericFallback {
    const HINT: OtherGeneric = OtherGeneric;
}

impl<T: ?Sized, const ALLOW_BOOL: bool> GenericFallback for Probe<T, ALLOW_BOOL> {}

/// Gives `$ty`, and arrays of it up to two deep, the hint `$hint`. Every impl makes every field
/// slower to compile. Deeper arrays are refused too, only with the general message.
macro_rules! hint {
    ($hint:ident: $([$($generics:tt)*] $ty:ty),+) => {
        $(hint!(@arrays $hint [$($generics)* const ALLOW: bool,] $ty, ALLOW);)+
    };
    (@arrays $hint:ident [$($generics:tt)*] $ty:ty, $allow:tt) => {
        hint!(@one $hint [$($generics)*] $ty, $allow);
        hint!(@one $hint [$($generics)* const L: usize] [$ty; L], $allow);
        hint!(@one $hint [$($generics)* const L: usize, const M: usize] [[$ty; L]; M], $allow);
    };
    (@one $hint:ident [$($generics:tt)*] $ty:ty, $allow:tt) => {
        impl<$($generics)*> Probe<$ty, $allow> {
            pub const HINT: $hint = $hint;
        }
    };
}

macro_rules! hint_by_arity {
    ($(($($t:ident)*))+) => {$(
        hint!(Tuple: [$($t,)* Z,] ($($t,)* Z,));
        hint!(@one Function [$($t,)* Z, const ALLOW: bool] fn($($t),*) -> Z, ALLOW);
        hint!(@one Function [$($t,)* Z, const ALLOW: bool] extern "C" fn($($t),*) -> Z, ALLOW);
        hint!(@one Function [$($t,)* Z, const ALLOW: bool] unsafe extern "C" fn($($t),*) -> Z, ALLOW);
        hint!(@one Function [$($t,)* Z, const ALLOW: bool, const L: usize] [fn($($t),*) -> Z; L], ALLOW);
    )+};
}

hint!(@arrays Bool [] bool, false);
hint!(Char: [] char);
hint!(Reference: [T: ?Sized,] &T, [T: ?Sized,] &mut T);
#[cfg(feature = "alloc")]
hint!(Text: [] String);
#[cfg(feature = "alloc")]
hint!(Vector: [T,] Vec<T>);
#[cfg(feature = "alloc")]
hint!(Boxed: [T: ?Sized,] Box<T>);
hint!(Optional: [T,] Option<T>);
hint_by_arity!(() (A) (A B) (A B C) (A B C D));

pub struct Other;

impl Other {
    pub const fn layout<T: DeviceLayout>(self) -> &'static Layout {
        T::LAYOUT
    }
}

pub struct OtherGeneric;

impl OtherGeneric {
    pub const fn layout<T: Described>(self) -> &'static Layout {
        T::__LAYOUT
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not `bytemuck::Pod`, which `like` and `opaque` need",
    label = "not known to be plain bytes",
    note = "turn on its crate's `bytemuck` feature, or write `unsafe(like = Type)` or `unsafe(opaque)` if any bytes are a valid value and it refers to no host memory; it may have padding only where `Type` does"
)]
pub trait Pod: Copy {}

#[diagnostic::do_not_recommend]
impl<T: bytemuck::Pod> Pod for T {}

pub const fn pod<T: Pod>() -> &'static Layout {
    opaque_layout::<T>()
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` needs `allow_bool` to be a field of a device type",
    label = "only 0 and 1 are valid, and a kernel can write any byte",
    note = "use `u8`, or add `#[device_repr(allow_bool)]` to the field or the type"
)]
pub trait NotBool {}
pub struct Bool;

impl Bool {
    pub const fn layout<T: NotBool>(self) -> &'static Layout {
        opaque_layout::<T>()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` needs a promise to be a field of a device type",
    label = "another thread could store to it while its bytes are copied",
    note = "use the plain integer, on which a kernel's atomic operations work as well",
    note = "or promise that no thread stores to it during a copy or a launch, as in `#[device_repr(unsafe(like = u32))]`"
)]
pub trait NotAtomic {}
pub struct Atomic;

impl Atomic {
    pub const fn layout<T: NotAtomic>(self) -> &'static Layout {
        opaque_layout::<T>()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a device type",
    label = "a `char` is 4 bytes, and not every value is valid",
    note = "use `u8` for a C `char`, or `u32` for a code point"
)]
pub trait NotChar {}
pub struct Char;

impl Char {
    pub const fn layout<T: NotChar>(self) -> &'static Layout {
        opaque_layout::<T>()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a device type",
    label = "a reference points into host memory",
    note = "hold the value itself, or a `DevicePointer<T>` to device memory",
    note = "for a struct that borrows device buffers, use `#[derive(KernelArgument)]` instead"
)]
pub trait NotReference {}
pub struct Reference;

impl Reference {
    pub const fn layout<T: NotReference>(self) -> &'static Layout {
        opaque_layout::<T>()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a device type",
    label = "its text lives on the host's heap",
    note = "use `[u8; N]`, or a `DevicePointer<u8>` and a length"
)]
pub trait NotString {}
pub struct Text;

impl Text {
    pub const fn layout<T: NotString>(self) -> &'static Layout {
        opaque_layout::<T>()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a device type",
    label = "its elements live on the host's heap",
    note = "use `[T; N]`, or upload them and hold a `DevicePointer<T>` and a length"
)]
pub trait NotVec {}
pub struct Vector;

impl Vector {
    pub const fn layout<T: NotVec>(self) -> &'static Layout {
        opaque_layout::<T>()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a device type",
    label = "its content lives on the host's heap",
    note = "hold the value itself, or a `DevicePointer<T>` to device memory"
)]
pub trait NotBox {}
pub struct Boxed;

impl Boxed {
    pub const fn layout<T: NotBox>(self) -> &'static Layout {
        opaque_layout::<T>()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a device type",
    label = "`Option` has no layout that C++ can mirror",
    note = "use `device_repr::DeviceOption<T>`, or a null `DevicePointer<T>`",
    note = "for a struct that borrows device buffers, use `#[derive(KernelArgument)]` instead"
)]
pub trait NotOption {}
pub struct Optional;

impl Optional {
    pub const fn layout<T: NotOption>(self) -> &'static Layout {
        opaque_layout::<T>()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a device type",
    label = "rustc may reorder the elements of a tuple",
    note = "use an array, a vector type such as `Float2`, or a `#[repr(C)]` struct with the derive"
)]
pub trait NotTuple {}
pub struct Tuple;

impl Tuple {
    pub const fn layout<T: NotTuple>(self) -> &'static Layout {
        opaque_layout::<T>()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a device type",
    label = "the device cannot call host code",
    note = "pass an enum, and choose the function in the kernel"
)]
pub trait NotFunction {}
pub struct Function;

impl Function {
    pub const fn layout<T: NotFunction>(self) -> &'static Layout {
        opaque_layout::<T>()
    }
}
