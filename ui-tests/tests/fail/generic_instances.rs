use device_repr::{DeviceLayout, DeviceRepr};

#[derive(DeviceRepr)]
#[device_repr(max_align = 64)]
#[repr(C, align(64))]
struct Wide(u8);

#[derive(DeviceRepr)]
#[repr(C)]
struct Wrapper<T> {
    value: T,
}

fn main() {
    println!("{}{}", Wrapper::<Wide>::LAYOUT, Wrapper::<[bool; 2]>::LAYOUT);
}
