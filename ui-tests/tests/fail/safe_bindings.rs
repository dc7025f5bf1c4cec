use device_repr::cudarc::driver::{CudaSlice, CudaStream, LaunchConfig};
use device_repr::{AssumeConst, DevicePointer, DeviceRepr, Null, OpaqueBuffer};

#[path = "../../../tests/kernels/bindings/shapes.rs"]
mod shapes;
use shapes::*;

mod shared_types {
    #[derive(Clone, Copy, Debug, device_repr::DeviceRepr)]
    #[repr(C)]
    pub struct Physics(f32, u32);
}

fn addresses(kernels: &SafeKernels, stream: &CudaStream, config: LaunchConfig, y: &mut CudaSlice<f32>) {
    // As a parameter, in a struct, and in a struct within the form that borrows.
    kernels.saxpy(stream, config, SaxpyArgs { x: DevicePointer::new(y), y, a: 1.0, n: 1 });
    kernels.mix(stream, config, MixArgs { mix: Mix::default() });
    let mix = MixBorrowed { inputs: [Floats::default(); 2], out: y, gain: 1.0 };
    kernels.mix(stream, config, MixArgs { mix });
}

#[derive(DeviceRepr)]
#[repr(C)]
struct Wall {
    sides: [Side; 2],
}

fn elements(
    kernels: &SafeKernels,
    stream: &CudaStream,
    config: LaunchConfig,
    (flags, sides, walls): (&mut CudaSlice<bool>, &mut CudaSlice<Side>, &mut CudaSlice<Wall>),
) {
    kernels.is_right(stream, config, IsRightArgs { out: &mut *flags, side: AssumeConst(&*sides) });
    kernels.is_right(stream, config, IsRightArgs { out: Null, side: Some(sides) });
    kernels.copy_bytes(stream, config, CopyBytesArgs { out: walls, in_: Null, num_bytes: 0 });
    kernels.copy_bytes(stream, config, CopyBytesArgs { out: OpaqueBuffer(flags), in_: Null, num_bytes: 0 });
}

fn unchecked(kernels: &SafeKernels, stream: &CudaStream, config: LaunchConfig, out: &mut CudaSlice<f32>) {
    kernels.sample_f32(stream, config, SampleF32Args { out: Null, texture: 0 });
    kernels.sample(stream, config, SampleArgs { out, texture: 0 });
}

fn forgotten_borrow(kernels: &SafeKernels, stream: &CudaStream, config: LaunchConfig, y: CudaSlice<f32>) {
    kernels.saxpy(stream, config, SaxpyArgs { y, x: Null, a: 1.0, n: 1 });
}

fn main() {}
