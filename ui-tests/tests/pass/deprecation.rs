//! The derive's own uses of what is deprecated give no warning.
#![deny(warnings)]
#![allow(dead_code)]

use device_repr::DeviceRepr;

#[deprecated]
#[derive(DeviceRepr)]
#[repr(C)]
struct Old(u32);

#[derive(DeviceRepr)]
#[repr(C)]
struct Holds(#[allow(deprecated)] Old);

#[derive(DeviceRepr)]
#[repr(C, u8)]
enum Partly {
    #[deprecated]
    Gone(u8),
    Kept {
        #[deprecated]
        field: u8,
    },
}

fn main() {}
