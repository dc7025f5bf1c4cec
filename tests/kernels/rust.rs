// Kernels written in Rust. `scripts/regenerate-rust` builds them.

#![no_std]
#![feature(abi_ptx)]
#![allow(improper_ctypes_definitions, improper_gpu_kernel_arg, unknown_lints, unused_variables)]

use device_repr_core::{DeviceOption, DevicePointer, Float4};

pub mod geometry {
    #[repr(C)]
    pub struct Params {
        pub dt: f32,
        pub n: u32,
    }

    #[repr(C, align(16))]
    pub struct Wide {
        pub lanes: [f32; 4],
    }
}

#[repr(i16)]
pub enum Mode {
    Off = -1,
    On = 1,
}

#[repr(C, u8)]
pub enum Shape {
    Empty,
    Circle { radius: f32 },
    Grid { rows: u32, gap: f32 },
}

#[repr(u8)]
pub enum Packed {
    Small(u8),
    Large(u32),
}

#[repr(C)]
pub struct Optional<'a> {
    pub input: Option<&'a f32>,
    pub count: core::num::NonZeroU32,
    pub letter: char,
    pub marker: core::marker::PhantomData<u64>,
}

#[unsafe(no_mangle)]
pub extern "ptx-kernel" fn step(y: *mut f32, x: *const geometry::Wide, params: geometry::Params) {}

#[unsafe(no_mangle)]
pub extern "ptx-kernel" fn switch(mode: Mode, gain: f32, on: bool, n: usize) {}

#[unsafe(no_mangle)]
pub extern "ptx-kernel" fn draw(shape: Shape) {}

#[unsafe(no_mangle)]
pub extern "ptx-kernel" fn unpack(packed: Packed) {}

#[unsafe(no_mangle)]
pub extern "ptx-kernel" fn optional(fields: Optional, output: Option<&mut f32>) {}

#[unsafe(no_mangle)]
pub extern "ptx-kernel" fn slices(x: &[f32], y: &mut f32, count: Option<u32>) {}

#[unsafe(no_mangle)]
pub static DEFAULTS: geometry::Params = geometry::Params { dt: 0.5, n: 3 };

#[repr(transparent)]
pub struct Metres(f32);

#[repr(C)]
pub struct Shared {
    pub colour: Float4,
    pub pixels: DevicePointer<f32>,
    pub limit: DeviceOption<u32>,
}

#[unsafe(no_mangle)]
pub extern "ptx-kernel" fn shared(fields: Shared, length: Metres, counts: DevicePointer<u32>) {}
