//! Wrappers, flags and `like` fields against what nvcc made of `kernels/field_types.cu`.

#![allow(dead_code)]

use std::mem::{ManuallyDrop, MaybeUninit};
use std::num::{Saturating, Wrapping};
use std::sync::atomic::{AtomicU32, AtomicU64};

use bytemuck::{Pod, Zeroable};
use cudarc::driver::{CudaSlice, ValidAsZeroBits};
use device_repr::{
    Arguments, DeviceLayout, DevicePointer, DeviceRepr, Float3, Float4, KernelArgument, Signatures,
};
use device_repr_tests::fixtures::FIELD_TYPES;

use crate::names;

fn findings<A: Arguments>(kernel: &str) -> Vec<&'static str> {
    let report = Signatures::from_ptx(FIELD_TYPES).unwrap().kernel(kernel).unwrap().check::<A>();
    println!("{report}");
    names(&report)
}

#[derive(DeviceRepr)]
#[repr(C)]
struct Counter<Hash = Wrapping<u32>, Scratch = MaybeUninit<[f32; 2]>, Total = AtomicU32> {
    #[device_repr(unsafe(like = u32))]
    hits: AtomicU32,
    hash: Hash,
    scratch: Scratch,
    total: DevicePointer<Total>,
}

#[test]
fn a_wrapper_is_checked_as_its_content() {
    fn count<C: DeviceLayout>() -> Vec<&'static str> {
        findings::<(C, DevicePointer<MaybeUninit<f32>>)>("count")
    }
    assert_eq!(count::<Counter>(), [""; 0]);
    assert_eq!(count::<Counter<Saturating<u32>, [MaybeUninit<f32>; 2]>>(), [""; 0]);
    assert_eq!(count::<ManuallyDrop<Counter>>(), [""; 0]);
    assert_eq!(count::<MaybeUninit<Counter>>(), [""; 0]);

    assert_eq!(count::<Counter<Wrapping<f32>>>(), ["field-kind"]);
    assert_eq!(count::<Counter<u32, MaybeUninit<[i32; 2]>>>(), ["field-kind"]);
    assert_eq!(count::<Counter<u32, [f32; 2], AtomicU64>>(), ["buffer-element"]);
    assert_eq!(findings::<(Counter, DevicePointer<MaybeUninit<i32>>)>("count"), ["buffer-element"]);
}

#[test]
fn a_maybe_uninit_adds_nothing_to_a_path() {
    type Wrong = Counter<u32, MaybeUninit<[i32; 2]>>;
    let signatures = Signatures::from_ptx(FIELD_TYPES).unwrap();
    let count = signatures.kernel("count").unwrap();
    let report = count.check::<(Wrong, DevicePointer<MaybeUninit<i32>>)>();
    let paths: Vec<_> = report.findings().iter().map(|finding| finding.path()).collect();
    assert_eq!(paths, [Some("counter.scratch[0]"), Some("out[]")], "{report}");
}

#[test]
fn zero_is_a_valid_maybe_uninit_of_anything() {
    #[derive(DeviceRepr)]
    #[repr(u8)]
    enum NoZero {
        One = 1,
    }
    fn zeroable<T: ValidAsZeroBits>() {}
    zeroable::<Counter<u32, MaybeUninit<NoZero>>>();
}

/// Stands for a type of another crate, which has `Pod` and no layout.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Foreign<T>(T);

#[derive(Clone, Copy, DeviceRepr)]
#[repr(transparent)]
struct Flags(u32);

bitflags::bitflags! {
    impl Flags: u32 {
        const FLIPPED = 1;
    }
}

#[derive(DeviceRepr)]
#[repr(C)]
struct Camera<Lane = f32> {
    #[device_repr(like = [Float4; 4])]
    view: Foreign<[Float4; 4]>,
    #[device_repr(like = "Float3")]
    eye: Foreign<[f32; 3]>,
    #[device_repr(like = [Lane; 3])]
    up: Foreign<[Lane; 3]>,
    flags: Flags,
}

#[test]
fn a_like_field_is_checked_lane_by_lane() {
    assert_eq!(findings::<(Camera, DevicePointer<Float3>, Float3)>("look_at"), [""; 0]);
    assert_eq!(findings::<(Camera<u32>, DevicePointer<Float3>, Float3)>("look_at"), ["field-kind"]);
}

#[test]
fn a_struct_of_buffers_takes_a_like_field() {
    #[derive(KernelArgument)]
    struct Move<'a, Lane> {
        points: &'a mut CudaSlice<Float3>,
        #[device_repr(like = [Lane; 3])]
        shift: Foreign<[Lane; 3]>,
    }
    assert_eq!(findings::<(Move<f32>,)>("move_points"), [""; 0]);
    assert!(findings::<(Move<i32>,)>("move_points").contains(&"field-kind"));
}

#[test]
fn a_variant_places_a_like_field_where_rustc_does() {
    #[derive(DeviceRepr)]
    #[repr(C, u8)]
    enum Shape {
        Ball(#[device_repr(like = Float4)] Foreign<Float4>),
    }
    let shape = Shape::Ball(Foreign::zeroed());
    let Shape::Ball(field) = &shape;
    let offset = std::ptr::from_ref(field).addr() - std::ptr::from_ref(&shape).addr();
    assert_eq!(Shape::LAYOUT.variants()[0].fields()[0].offset(), offset);
}
