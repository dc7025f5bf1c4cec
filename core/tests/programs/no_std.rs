//! A crate of shared types, as one compiled for the device would be. `.ci/users` builds it.

#![no_std]

use device_repr_core::{DeviceLayout, DeviceOption, DevicePointer, DeviceRepr, Float4, best_aligned};

#[derive(DeviceRepr)]
#[repr(C)]
pub struct Body<T> {
    pub mass: T,
    pub velocity: Float4,
    pub next: DevicePointer<Body<T>>,
    pub limit: DeviceOption<best_aligned!([f32; 3])>,
}

const _: () = assert!(Body::<f32>::LAYOUT.fields()[1].offset() == 16);

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
