//! Which element types a copy may convert between, and how.

use std::any::TypeId;

use device_repr_core::DeviceLayout;

/// The mode of a [`Copier`](crate::Copier) that converts with `From`, and so loses nothing.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Lossless;

/// The mode of a [`Copier`](crate::Copier) that converts between numbers as `as` does. Halves go
/// through `f32`, and NaN stays NaN.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Lossy;

/// A mode that can convert an `S` to a `D`. It cannot be implemented outside this crate; implement
/// `From` instead.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` copy cannot convert `{S}` to `{D}`",
    label = "no such conversion",
    note = "a copier converts with `From`; between numbers, `copier.lossy()` converts as `as` does",
    note = "to reinterpret the bytes, use `device_repr::cast`"
)]
pub trait Conversion<S, D>: sealed::Mode<S, D> {
    #[doc(hidden)]
    fn convert(value: S) -> D;
}

/// An element that the device itself can copy as a `D`: the same type, or one number as another.
/// It cannot be implemented outside this crate.
#[diagnostic::on_unimplemented(
    message = "the device cannot convert `{Self}` to `{D}`",
    label = "not the same type, nor two numbers of up to 64 bits",
    note = "convert in a kernel of your own, or download and upload again"
)]
pub trait DeviceConversion<D>: sealed::Pair<D> {}

mod sealed {
    pub trait Mode<S, D>: Send + Sync + 'static {}
    pub trait Pair<D> {}

    pub trait As<D> {
        fn cast(self) -> D;
    }
}

use sealed::As;

impl<S, D: From<S>> sealed::Mode<S, D> for Lossless {}
impl<S: As<D>, D> sealed::Mode<S, D> for Lossy {}

#[diagnostic::do_not_recommend]
impl<S, D: From<S>> Conversion<S, D> for Lossless {
    #[inline]
    fn convert(value: S) -> D {
        value.into()
    }
}

#[diagnostic::do_not_recommend]
impl<S: As<D>, D> Conversion<S, D> for Lossy {
    #[inline]
    fn convert(value: S) -> D {
        value.cast()
    }
}

impl<T> As<T> for T {
    #[inline]
    fn cast(self) -> T {
        self
    }
}

impl<T: DeviceLayout> sealed::Pair<T> for T {}

#[diagnostic::do_not_recommend]
impl<S: sealed::Pair<D>, D> DeviceConversion<D> for S {}

/// Calls `$each!(A, B)` for every ordered pair of different types.
macro_rules! pairs {
    ($each:ident:) => {};
    ($each:ident: $first:ty $(, $rest:ty)*) => {
        $($each!($first, $rest); $each!($rest, $first);)*
        pairs!($each: $($rest),*);
    };
}

macro_rules! cast {
    ($from:ty, $to:ty) => {
        cast!($from, $to, |value| value as $to);
    };
    ($from:ty, $to:ty, |$value:ident| $cast:expr) => {
        impl As<$to> for $from {
            #[inline]
            fn cast(self) -> $to {
                let $value = self;
                $cast
            }
        }
    };
}

macro_rules! on_device {
    ($from:ty, $to:ty) => {
        impl sealed::Pair<$to> for $from {}
    };
}

pairs!(cast: i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f32, f64);

#[cfg(not(feature = "half"))]
pairs!(on_device: i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64);

#[cfg(feature = "half")]
mod halves {
    use half::{bf16, f16};

    use super::{As, sealed};

    // `f16::from_f64` rounds differently with and without F16C. Through `f32` it is the same everywhere.
    macro_rules! through_f32 {
        ($($number:ty),*) => {$(
            cast!($number, f16, |value| f16::from_f32(value as f32));
            cast!($number, bf16, |value| bf16::from_f32(value as f32));
            cast!(f16, $number, |value| value.to_f32() as $number);
            cast!(bf16, $number, |value| value.to_f32() as $number);
        )*};
    }

    through_f32!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f32, f64);
    cast!(f16, bf16, |value| bf16::from_f32(value.to_f32()));
    cast!(bf16, f16, |value| f16::from_f32(value.to_f32()));
    pairs!(on_device: i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64, f16, bf16);
}

pub(super) fn is_same<A: 'static, B: 'static>() -> bool {
    TypeId::of::<A>() == TypeId::of::<B>()
}
