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

fn is_argument<A: ::device_repr::BuilderArgument>() {}

fn main() {
    is_argument::<Batch<f32, 3>>();
    is_argument::<&mut Batch<f32, 0>>();
}
