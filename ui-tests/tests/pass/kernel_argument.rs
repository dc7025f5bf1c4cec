//! The derive needs no names from its surroundings, and raises no lint.

#![no_implicit_prelude]
#![forbid(unsafe_code)]
#![deny(warnings)]

use ::device_repr::cudarc::driver::CudaSlice;

#[derive(::device_repr::KernelArgument)]
pub struct Empty;

#[derive(::device_repr::KernelArgument)]
pub struct Batch<'a, 'b, T, const N: usize>
where
    T: ::core::marker::Copy,
{
    r#type: [&'a mut CudaSlice<T>; N],
    launch: &'b mut Nested<'a>,
    position: Empty,
}

#[derive(::device_repr::KernelArgument)]
pub struct Nested<'a>(::device_repr::Span<'a, u8>, &'a f32);

/// Fields that differ only in their lifetimes.
#[derive(::device_repr::KernelArgument)]
pub struct Pair<'a, 'b, T> {
    x: &'a CudaSlice<T>,
    y: &'b CudaSlice<T>,
    spans: [::device_repr::Span<'a, T>; 2],
    more_spans: [::device_repr::Span<'b, T>; 2],
}

#[derive(::device_repr::KernelArgument)]
pub struct Spans<'a>(::device_repr::SpanMut<'a, f32>, ::device_repr::Span<'a, f32>);

/// A span from a caller goes into a struct beside one of a shorter borrow.
pub fn shorten<'short, 'long: 'short>(
    y: ::device_repr::SpanMut<'long, f32>,
    x: &'short CudaSlice<f32>,
) -> Spans<'short> {
    Spans(y, ::device_repr::Span::new(x))
}

/// Generic code may know only that the reference is an argument.
pub fn optional<'a, T>(builder: &mut ::device_repr::Builder<'a>, x: ::core::option::Option<&'a CudaSlice<T>>)
where
    &'a CudaSlice<T>: ::device_repr::BuilderArgument,
{
    builder.arg(x);
}

fn is_argument<A: ::device_repr::BuilderArgument>() {}

fn main() {
    is_argument::<Pair<f32>>();
    is_argument::<Batch<f32, 3>>();
    is_argument::<&mut Batch<f32, 0>>();
}
