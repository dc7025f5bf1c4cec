//! Types that make a header use everything it can write.

#![allow(dead_code, missing_debug_implementations)]

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::num::Wrapping;
use std::sync::atomic::AtomicU32;

use device_repr::{DeviceOption, DevicePointer, DeviceRepr, Float3, Int2, best_aligned};
use num_complex::Complex;

#[derive(Clone, Copy, DeviceRepr)]
#[repr(i64)]
pub enum Extreme {
    Least = i64::MIN,
    NULL = 0,
}

#[derive(Clone, Copy, DeviceRepr)]
#[repr(C, packed(2))]
pub struct Packed(u8, f64);

#[derive(DeviceRepr)]
#[repr(C)]
pub union Word {
    packed: Packed,
    bytes: [u8; 3],
}

#[derive(DeviceRepr)]
#[repr(C)]
pub struct Circle {
    radius: f32,
}

#[derive(DeviceRepr)]
#[repr(C, u16)]
pub enum Figure {
    Circle(Circle) = 7,
    Tag(Circle, u64),
    Figure,
}

#[derive(DeviceRepr)]
#[repr(u8)]
pub enum Staggered {
    Tag(u8, u16),
    Data { wide: f64 },
}

#[derive(DeviceRepr)]
#[repr(C)]
pub struct Empty;

#[derive(DeviceRepr)]
#[repr(C, align(32))]
pub struct Graph<T, const N: i32> {
    first: u8,
    aligner: [u64; 0],
    class: u8,
    #[device_repr(opaque)]
    foreign: [u32; 2],
    edges: DevicePointer<[Edge; 2]>,
    marker: PhantomData<T>,
    empty: Empty,
}

#[derive(DeviceRepr)]
#[repr(C)]
pub struct Edge {
    owner: *const *mut Graph<[u8; 2], -1>,
    any: DevicePointer<c_void>,
    nothing: DevicePointer<Empty>,
    extreme: DevicePointer<Extreme>,
}

#[derive(DeviceRepr)]
#[repr(C)]
pub struct Wrapped {
    scratch: MaybeUninit<[Int2; 2]>,
    perhaps: [MaybeUninit<bool>; 3],
    later: DevicePointer<MaybeUninit<Wrapped>>,
    circle: ManuallyDrop<Circle>,
    hash: Wrapping<u32>,
    counter: DevicePointer<AtomicU32>,
    #[device_repr(unsafe(like = u32))]
    hits: AtomicU32,
    #[device_repr(like = Float3)]
    lanes: [f32; 3],
}

#[derive(DeviceRepr)]
#[repr(C)]
pub struct World {
    graph: Graph<[u8; 2], -1>,
    words: [[Word; 2]; 3],
    figure: DeviceOption<Figure>,
    staggered: Staggered,
    point: best_aligned!(Float3),
    row: best_aligned!([Int2; 5]),
    z: Complex<f64>,
    wide: i128,
    sizes: [usize; 1],
    step: isize,
    wrapped: Wrapped,
    #[device_repr(allow_bool)]
    default: bool,
}

/// Stands in place of the type that the bindings of `kernels/bindings/shapes.cu` would generate.
#[derive(Clone, Copy, Debug, PartialEq, DeviceRepr)]
#[repr(C)]
pub struct Physics {
    pub gravity: f32,
    pub steps: u32,
}
