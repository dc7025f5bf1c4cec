use device_repr::{Aligned, DeviceRepr, Float4};

#[derive(DeviceRepr)]
#[repr(C, align(64))]
struct Literal<T>(T);

#[derive(DeviceRepr)]
#[device_repr(max_align = 8)]
#[repr(C)]
struct Lowered(Float4);

#[derive(DeviceRepr)]
#[device_repr(max_align = 128)]
#[repr(C, align(128))]
struct Raised(u8);

#[derive(DeviceRepr)]
#[repr(C)]
struct Holder(Raised);

fn past_the_cap(_: Aligned<u8, 64>) {}

fn main() {}
