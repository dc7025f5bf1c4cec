//! A crate that may hold no `unsafe` can have bindings, and make safe launches through them.
#![forbid(unsafe_code)]

use std::mem::MaybeUninit;

use device_repr::bindings::AnyBytes;
use device_repr::cudarc::driver::{CudaSlice, CudaStream, LaunchConfig};
use device_repr::{DeviceLayout, DeviceRepr, Null, Result};

#[path = "../../../tests/kernels/bindings/shapes.rs"]
mod shapes;
use shapes::*;

mod shared_types {
    #[derive(Clone, Copy, Debug, device_repr::DeviceRepr)]
    #[repr(C)]
    pub struct Physics(f32, u32);
}

#[derive(DeviceRepr)]
#[repr(C)]
struct Own<T> {
    values: [T; 2],
    flags: Access,
    maybe: MaybeUninit<Side>,
    #[device_repr(opaque)]
    bytes: [u8; 3],
}

fn write<T: DeviceLayout + AnyBytes>(kernels: &SafeKernels, stream: &CudaStream, out: &mut CudaSlice<T>) -> Result<()> {
    let arguments = CopyBytesArgs { out, in_: Null, num_bytes: 0 };
    kernels.copy_bytes(stream, LaunchConfig::for_num_elems(1), arguments)
}

fn main() {
    let _ = (write::<Own<f32>>, write::<Own<Node>>, write::<Bits>, write::<Word>, write::<PackedVector>);
}
