//! What the derive's output calls. None of it is public API.

#![allow(missing_docs)]

use core::marker::PhantomData;

use crate::descriptor::{DeviceLayout, Field, Kind, Layout, Scalar, Variant};
use crate::message::Message;

/// Implements our traits, and cudarc's where there is cudarc. `ours` is for foreign types, for
/// which we cannot implement cudarc's, and `layout` for arrays, which `passing.rs` sorts itself.
#[doc(hidden)]
#[macro_export]
macro_rules! __implement {
    ($(#[$attr:meta])* layout [$($generics:tt)*] $ty:ty, [$($bounds:tt)*], zero [$($zero:tt)*], $layout:expr) => {
        $(#[$attr])*
        // SAFETY: the caller's layout is true; see `DeviceLayout`.
        #[automatically_derived]
        unsafe impl $($generics)* $crate::DeviceLayout for $ty where $($bounds)* {
            const LAYOUT: &'static $crate::Layout = $layout;
        }
        // SAFETY: the caller's predicates hold only where zero is valid.
        #[automatically_derived]
        unsafe impl $($generics)* $crate::__private::ZeroValid for $ty where $($bounds)* $($zero)* {}
    };
    ($(#[$attr:meta])* ours [$($generics:tt)*] $ty:ty, [$($bounds:tt)*], zero $zero:tt, $layout:expr) => {
        $crate::__implement!($(#[$attr])* layout [$($generics)*] $ty, [$($bounds)*], zero $zero, $layout);
        #[automatically_derived]
        impl $($generics)* $crate::__private::Passed for $ty where $($bounds)* {
            type __As = $crate::__private::AsValue;
        }
    };
    ($(#[$attr:meta])* [$($generics:tt)*] $ty:ty, $bounds:tt, zero $zero:tt, $layout:expr) => {
        $crate::__implement!($(#[$attr])* ours [$($generics)*] $ty, $bounds, zero $zero, $layout);
        $crate::__implement_cudarc!([$($generics)*] $ty, $bounds);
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
        // SAFETY: `ZeroValid` promises the same.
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
            .text("` has drop glue, and a copy of its bytes would be dropped twice; ")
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

pub const fn number<T: DeviceLayout>(name: &'static str, offset: usize) -> Field {
    Field { name, offset, layout: T::LAYOUT }
}

/// A field's descriptor. It catches the `bool`s that the hints cannot see: those of a type
/// parameter.
#[track_caller]
pub const fn field(
    name: &'static str,
    offset: usize,
    layout: &'static Layout,
    allow_bool: bool,
) -> Field {
    let mut element = layout;
    while let Kind::Array(inner, _) = element.kind {
        element = inner;
    }
    if matches!(element.kind, Kind::Scalar(Scalar::Bool)) && !allow_bool {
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

/// The descriptor of a type whose contents are not described.
pub const fn promised<T>() -> &'static Layout {
    const { &Layout::new::<T>(Kind::Opaque) }
}

/// The tag of a `repr(C)` enum: an `int`, unless the values need more.
pub const fn c_tag(mut values: &[i128]) -> &'static Layout {
    let (mut signed, mut unsigned) = (true, true);
    while let [value, rest @ ..] = values {
        signed &= *value == *value as i32 as i128;
        unsigned &= *value == *value as u32 as i128;
        values = rest;
    }
    match (signed, unsigned) {
        (true, _) => i32::LAYOUT,
        (_, true) => u32::LAYOUT,
        _ => i64::LAYOUT,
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

/// cudarc's `ValidAsZeroBits`, which we cannot implement for pointers or `PhantomData`.
///
/// # Safety
///
/// Zero bytes are a valid value of the type, or of the one that a wrapper below stands for.
pub unsafe trait ZeroValid {}

/// `T`, if a zero tag selects it.
#[derive(Debug)]
pub struct When<const SELECTED: bool, T>(PhantomData<T>);
/// An opaque field of type `T`.
#[derive(Debug)]
pub struct Foreign<T>(PhantomData<T>);
/// What a zero tag selects in an enum without such a variant.
#[derive(Debug)]
pub enum NoVariant {}

// SAFETY: the zeroed value holds no `T`.
unsafe impl<T> ZeroValid for When<false, T> {}
// SAFETY: by the bound.
unsafe impl<T: ZeroValid> ZeroValid for When<true, T> {}
// SAFETY: `Zeroable` promises the same.
unsafe impl<T: bytemuck::Zeroable> ZeroValid for Foreign<T> {}
