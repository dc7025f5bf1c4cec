//! Generic types that lead back to themselves where the derive cannot see the pointer.
#![deny(warnings)]
#![allow(dead_code)]

use device_repr::{DeviceLayout, DeviceOption, DevicePointer, DeviceRepr};

type Link<T> = DevicePointer<Node<T>>;

#[derive(DeviceRepr)]
#[repr(C)]
struct Node<T> {
    value: T,
    next: Link<T>,
    children: [DeviceOption<Link<T>>; 2],
}

type Alias<T> = DevicePointer<T>;

#[derive(DeviceRepr)]
#[repr(transparent)]
struct Handle<T>(DevicePointer<T>);

#[derive(DeviceRepr)]
#[repr(C)]
struct Vertex<T: Copy> {
    position: [T; 3],
    edge: Handle<Edge<T>>,
}

#[derive(DeviceRepr)]
#[repr(C)]
struct Edge<T: Copy> {
    from: Alias<Vertex<T>>,
    next: Handle<Self>,
}

// These ask more of a parameter than its layout.

#[derive(DeviceRepr)]
#[repr(C)]
struct Bytes<T>(#[device_repr(opaque)] T);

#[derive(DeviceRepr)]
#[repr(C)]
struct Both<T>(T, Bytes<T>, DeviceOption<Bytes<T>>, DevicePointer<Bytes<T>>);

trait Real {
    type Pair;
}

impl Real for f32 {
    type Pair = [f32; 2];
}

#[derive(DeviceRepr)]
#[repr(C)]
struct Point<T: Real>(T::Pair);

#[derive(DeviceRepr)]
#[repr(C)]
struct Mass<T: Real>(T, Point<T>);

#[derive(DeviceRepr)]
#[repr(C)]
struct Arc<Weight: DeviceLayout, To: DeviceLayout>(Weight, DevicePointer<To>);

#[derive(DeviceRepr)]
#[repr(C)]
struct Graph<T: DeviceLayout>(Arc<T, Graph<T>>);

macro_rules! pair {
    ($ty:ty) => { [$ty; 2] };
}

#[derive(DeviceRepr)]
#[repr(C)]
struct FromMacro<T>(T, pair!(T));

fn size_of_node<T: DeviceLayout>() -> usize {
    Node::<T>::LAYOUT.size()
}

fn main() {
    assert_eq!(size_of_node::<u8>(), 48);
    assert_eq!(Node::<u8>::LAYOUT.fields()[1].layout().pointee().unwrap().name(), "Node<u8>");
    assert_eq!(Edge::<f32>::LAYOUT.fields()[0].layout().pointee().unwrap().name(), "Vertex<f32>");
    assert_eq!(Both::<u32>::LAYOUT.size(), 24);
    assert_eq!(Mass::<f32>::LAYOUT.size(), 12);
    assert_eq!(Graph::<f32>::LAYOUT.size(), 16);
    assert_eq!(FromMacro::<f32>::LAYOUT.size(), 12);
}
