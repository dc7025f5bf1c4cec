use std::mem::ManuallyDrop;
use std::num::{NonZeroU32, Wrapping};
use std::sync::atomic::AtomicU32;

use device_repr::{Aligned, DevicePointer, DeviceRepr, Float4};

#[derive(DeviceRepr)]
#[repr(C)]
struct Shorter(#[device_repr(like = [f32; 4])] [f32; 3]);

#[derive(DeviceRepr)]
#[repr(C)]
struct LessAligned(#[device_repr(like = Float4)] [f32; 4]);

#[derive(DeviceRepr)]
#[repr(C)]
struct NotPod(#[device_repr(like = u32)] NonZeroU32);

#[derive(DeviceRepr)]
#[repr(C)]
struct Atomic(AtomicU32);

#[derive(DeviceRepr)]
#[repr(C)]
struct HidesDrop(ManuallyDrop<String>);

#[derive(DeviceRepr)]
#[repr(C)]
struct AlignedBool(Aligned<[Wrapping<bool>; 2], 4>);

// Having a descriptor does not make a type valid for any bytes.

#[derive(DeviceRepr)]
#[repr(C)]
struct Bytes<T>(#[device_repr(opaque)] T);

#[derive(DeviceRepr)]
#[repr(C)]
struct Pair<A, B>(A, B);

#[derive(DeviceRepr)]
#[repr(C)]
struct Recurs<T>(Pair<Bytes<T>, DevicePointer<Self>>);

#[derive(DeviceRepr)]
#[repr(C)]
struct Holds<T>(T, Bytes<T>);

#[derive(DeviceRepr)]
#[repr(C)]
struct Instance(Holds<device_repr::DeviceOption<u8>>);

fn main() {}
