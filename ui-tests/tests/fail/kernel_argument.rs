use device_repr::cudarc::driver::CudaSlice;
use device_repr::{KernelArgument, TritonScratch};

#[derive(KernelArgument)]
struct Fields<'a> {
    host: &'a [f32],
    owned: CudaSlice<f32>,
}

#[derive(KernelArgument)]
enum Choice {
    Left,
}

#[derive(KernelArgument)]
#[repr(C, packed)]
struct Packed(u8, u32);

#[derive(KernelArgument)]
struct Scratch(TritonScratch);

#[derive(KernelArgument)]
struct Swaps<'a>(&'a mut CudaSlice<f32>);

impl Drop for Swaps<'_> {
    fn drop(&mut self) {}
}

#[derive(KernelArgument)]
#[device_repr(allow_bool)]
struct NeedlessAllowBool(bool);

#[derive(KernelArgument)]
struct OnlyForDeviceRepr(#[device_repr(opaque)] u32, #[device_repr(unsafe(like = u32))] u32);

fn main() {}
