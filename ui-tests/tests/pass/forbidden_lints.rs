//! The derives' output neither trips a lint nor allows one.
#![forbid(dead_code, deprecated, drop_bounds, irrefutable_let_patterns, unused, unsafe_code)]

use device_repr::cudarc::driver::CudaSlice;
use device_repr::{DeviceLayout, DevicePointer, DeviceRepr, Header, KernelArgument};

// Only a kernel reads these fields.
#[derive(DeviceRepr)]
#[repr(C, u8)]
enum Shape {
    Circle { radius: f32 },
}

#[derive(DeviceRepr)]
#[repr(C)]
struct Node<T> {
    value: T,
    next: DevicePointer<Self>,
}

#[derive(KernelArgument)]
struct Scene<'a> {
    shapes: &'a CudaSlice<Shape>,
}

fn main() {
    let node = Node { value: Shape::Circle { radius: 1.0 }, next: DevicePointer::null() };
    assert_eq!(size_of_val(&node), Node::<Shape>::LAYOUT.size());
    Header::definitions().with::<Scene>().generate().unwrap();
}
