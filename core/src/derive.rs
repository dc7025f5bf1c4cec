//! What the derive's output calls. None of it is public API.

#![allow(missing_docs)]

use core::marker::PhantomData;

use crate::descriptor::{DeviceLayout, Field, Kind, Layout, Variant};
use crate::message::Message;

/// Implements the traits of a type that has a layout. A first word leaves some of them out:
///
/// | First word | For | Leaves out |
/// |---|---|---|
/// | none | types of the calling crate | nothing |
/// | `ours` | types of other crates | cudarc's traits, which the orphan rule forbids |
/// | `layout` | arrays | those, and `Passed`, which `passing.rs` implements for all arrays |
///
/// The caller promises that `$layout` describes the type, that the type is as `DeviceLayout` demands
/// wherever `$bounds` hold, and that zero bytes are a valid value wherever `$zero` holds too. `$any` is
/// `never`, or in brackets the further bounds under which the type is [`AnyBytes`].
#[doc(hidden)]
#[macro_export]
macro_rules! __implement {
    ($(#[$attr:meta])* layout [$($generics:tt)*] $ty:ty, [$($bounds:tt)*],
        described [$($described:tt)*], zero [$($zero:tt)*], any $any:tt, $layout:expr) => {
        $(#[$attr])*
        #[automatically_derived]
        impl $($generics)* $crate::__private::Described for $ty where $($described)* {
            const __LAYOUT: &'static $crate::Layout = $layout;
        }
        $(#[$attr])*
        // SAFETY: the macro's caller promises that the descriptor is true, and that under these
        // bounds the type is plain bytes without drop glue.
        #[automatically_derived]
        unsafe impl $($generics)* $crate::DeviceLayout for $ty where $($bounds)* {}
        // SAFETY: the macro's caller promises that zero bytes are a value under these bounds.
        #[automatically_derived]
        unsafe impl $($generics)* $crate::__private::ZeroValid for $ty where $($bounds)* $($zero)* {}
        $crate::__implement_any_bytes!($(#[$attr])* [$($generics)*] $ty, [$($bounds)*], $any);
    };
    ($(#[$attr:meta])* ours [$($generics:tt)*] $ty:ty, [$($bounds:tt)*], $($rest:tt)*) => {
        $crate::__implement!($(#[$attr])* layout [$($generics)*] $ty, [$($bounds)*], $($rest)*);
        #[automatically_derived]
        impl $($generics)* $crate::__private::Passed for $ty where $($bounds)* {
            type __As = $crate::__private::AsValue;
        }
    };
    ($(#[$attr:meta])* [$($generics:tt)*] $ty:ty, $bounds:tt, $($rest:tt)*) => {
        $crate::__implement!($(#[$attr])* ours [$($generics)*] $ty, $bounds, $($rest)*);
        $crate::__implement_cudarc!([$($generics)*] $ty, $bounds);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __implement_any_bytes {
    ($(#[$attr:meta])* [$($generics:tt)*] $ty:ty, $bounds:tt, never) => {};
    ($(#[$attr:meta])* [$($generics:tt)*] $ty:ty, [$($bounds:tt)*], [$($any:tt)*]) => {
        $(#[$attr])*
        #[automatically_derived]
        impl $($generics)* $crate::__private::AnyBytes for $ty where $($bounds)* $($any)* {}
    };
}

// Chosen here and not by a feature of the derive, because a proc-macro crate's features unify
// between a build script and the program.
#[cfg(feature = "cudarc")]
#[doc(hidden)]
#[macro_export]
macro_rules! __implement_cudarc {
    ([$($generics:tt)*] $ty:ty, [$($bounds:tt)*]) => {
        // SAFETY: a `DeviceLayout` type is plain bytes with a defined layout.
        #[automatically_derived]
        unsafe impl $($generics)* $crate::__private::cudarc::driver::DeviceRepr for $ty where $($bounds)* {}
        // SAFETY: `ZeroValid` promises that zero bytes are a valid value.
        #[automatically_derived]
        unsafe impl $($generics)* $crate::__private::cudarc::driver::ValidAsZeroBits for $ty
        where $($bounds)* for<'__zero> Self: $crate::__private::ZeroValid {}
    };
}

#[cfg(not(feature = "cudarc"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __implement_cudarc {
    ($($ignored:tt)*) => {};
}

/// The descriptor of a derived type, unless the type has drop glue or is aligned above `cap`.
#[track_caller]
pub const fn derived<T>(name: &str, cap: usize, kind: Kind) -> Layout {
    if core::mem::needs_drop::<T>() {
        Message::about(name)
            .text("` implements `Drop` or holds a type that does, ")
            .text("and a copy of its bytes would be dropped twice; ")
            .text("move what needs `Drop` to a type that stays on the host")
            .panic();
    }
    check_cap(name, align_of::<T>(), cap);
    Layout::new::<T>(kind)
}

#[track_caller]
pub(crate) const fn check_cap(name: &str, align: usize, cap: usize) {
    if align > cap {
        Message::about(name)
            .text("` is aligned to ")
            .number(align)
            .text(", above its cap of ")
            .number(cap)
            .text("; some CUDA versions corrupt the argument after one aligned above 32, ")
            .text("so lower the alignment or add `#[device_repr(max_align = ")
            .number(align)
            .text(")]`")
            .panic();
    }
}

/// The descriptor of a field that is spelled as a number, or as an array of numbers.
pub const fn number<T: DeviceLayout>(name: &'static str, offset: usize) -> Field {
    Field { name, offset, layout: T::LAYOUT }
}

/// A field's descriptor. It catches the `bool`s that the hints cannot see: those of a type
/// parameter, and those inside a wrapper.
#[track_caller]
pub const fn field(
    name: &'static str,
    offset: usize,
    layout: &'static Layout,
    allow_bool: bool,
) -> Field {
    if layout.is_bool && !allow_bool {
        Message::new()
            .text("field `")
            .text(name)
            .text("` holds a `bool`, for which only 0 and 1 are valid; ")
            .text("use `u8`, or add `#[device_repr(allow_bool)]`")
            .panic();
    }
    Field { name, offset, layout }
}

pub const fn variant(name: &'static str, value: i128, fields: &'static [Field]) -> Variant {
    Variant { name, value, fields }
}

pub const fn layout_of<T: DeviceLayout>() -> &'static Layout {
    T::LAYOUT
}

/// The tag of a `repr(C)` enum: an `int`, unless the values need more.
pub const fn c_tag(mut values: &[i128]) -> &'static Layout {
    let (mut all_fit_i32, mut all_fit_u32) = (true, true);
    while let [value, rest @ ..] = values {
        all_fit_i32 &= *value == *value as i32 as i128;
        all_fit_u32 &= *value == *value as u32 as i128;
        values = rest;
    }
    if all_fit_i32 {
        i32::LAYOUT
    } else if all_fit_u32 {
        u32::LAYOUT
    } else {
        i64::LAYOUT
    }
}

/// The first offset after `tag` that suits all of `fields`.
pub const fn payload_start(tag: &Layout, mut fields: &[Field]) -> usize {
    let mut start = tag.size;
    while let [field, rest @ ..] = fields {
        start = start.next_multiple_of(field.layout.align);
        fields = rest;
    }
    start
}

/// Lays `fields` out from `offset` on, as `repr(C)` does.
pub const fn place<const N: usize>(mut offset: usize, mut fields: [Field; N]) -> [Field; N] {
    let mut index = 0;
    while index < N {
        let field = &mut fields[index];
        field.offset = offset.next_multiple_of(field.layout.align);
        offset = field.offset + field.layout.size;
        index += 1;
    }
    fields
}

pub const fn lacks_zero(mut values: &[i128]) -> bool {
    while let [value, rest @ ..] = values {
        if *value == 0 {
            return false;
        }
        values = rest;
    }
    true
}

/// A type of which any bytes are a valid value, since it holds no `bool` and no enum outside a union.
/// A safe launch lets a kernel write only such elements.
///
/// `#[derive(DeviceRepr)]` implements it wherever it holds. It serves compile errors and is not
/// trusted: a launch goes by the type's [`Layout`].
#[diagnostic::on_unimplemented(
    message = "a safe launch cannot let a kernel write `{Self}`, since some bytes may be no valid value of it",
    label = "lends a `&mut` buffer whose elements are or hold `{Self}`",
    note = "in the kernel and in Rust, use an integer in place of each `bool` and enum that is written; `Bindings::flag_enum` makes an enum one",
    note = "if the kernel only reads the buffer, make the pointer `const`, or pass `AssumeConst(&buffer)`",
    note = "in generic code, add the bound `device_repr::bindings::AnyBytes`"
)]
pub trait AnyBytes {}

/// Stands for cudarc's `ValidAsZeroBits`, which we cannot implement for pointers or `PhantomData`.
///
/// # Safety
///
/// Zero bytes are a valid value of the type, or of the one that a wrapper below stands for.
pub unsafe trait ZeroValid {}

/// A field of type `T` in a variant. `SELECTED` is whether a tag of zero selects that variant.
#[derive(Debug)]
pub struct When<const SELECTED: bool, T>(PhantomData<T>);
/// An opaque field of type `T`.
#[derive(Debug)]
pub struct OpaqueField<T>(PhantomData<T>);
/// What a zero tag selects in an enum without such a variant.
#[derive(Debug)]
pub enum NoVariant {}

// SAFETY: a tag of zero selects another variant, so the zeroed enum holds no `T`.
unsafe impl<T> ZeroValid for When<false, T> {}
// SAFETY: the zeroed enum holds a zeroed `T`, which the bound makes valid.
unsafe impl<T: ZeroValid> ZeroValid for When<true, T> {}
// SAFETY: `Zeroable` promises that zero bytes are a valid `T`.
unsafe impl<T: bytemuck::Zeroable> ZeroValid for OpaqueField<T> {}
