//! glam's and nalgebra's values in fields, arguments and buffers, through their `bytemuck` features.
//!
//! The kernels are in `kernels/field_types.cu`. This launches them, so it needs a GPU.

use std::error::Error;
use std::sync::Arc;

use device_repr::cudarc::driver::{CudaSlice, CudaStream, LaunchConfig};
use device_repr::{DeviceRepr, Float3, Float4, KernelArgument, Module};
use device_repr_tests::fixtures::FIELD_TYPES;
use glam::{Mat4, Vec3};
use nalgebra::Vector3;

/// A field says what it is like.
#[derive(DeviceRepr)]
#[repr(C)]
struct Camera {
    #[device_repr(like = [Float4; 4])]
    view: Mat4,
    #[device_repr(like = Float3)]
    eye: Vec3,
    #[device_repr(like = [f32; 3])]
    up: Vector3<f32>,
    flags: u32,
}

/// So does a field of a struct that borrows buffers.
#[derive(KernelArgument)]
struct Move<'a> {
    points: &'a mut CudaSlice<Float3>,
    #[device_repr(like = Float3)]
    shift: Vector3<f32>,
}

/// Launches both kernels on `points`, and returns what they made of them.
fn run(stream: &Arc<CudaStream>, points: &[Vec3]) -> Result<Vec<Vec3>, Box<dyn Error>> {
    let module = Module::load(stream.context(), FIELD_TYPES)?;
    let block_dim = (points.len() as u32, 1, 1);
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim, shared_mem_bytes: 0 };

    // A buffer holds our type, and bytemuck views the host's slice as that without a copy.
    let mut buffer = stream.clone_htod(bytemuck::cast_slice::<Vec3, Float3>(points))?;
    // An argument is converted.
    let shift = Float3::from(Vec3::X.to_array());
    let camera = Camera { view: Mat4::IDENTITY, eye: Vec3::Y, up: Vector3::z(), flags: 0 };
    // SAFETY: the kernel writes one point for each thread, and there are as many threads as points.
    unsafe { module.kernel("look_at")?.launch(stream, config, (camera, &mut buffer, shift)) }?;

    let arguments = (Move { points: &mut buffer, shift: Vector3::new(0.5, 0.0, 0.0) },);
    // SAFETY: this kernel too writes one point for each thread.
    unsafe { module.kernel("move_points")?.launch(stream, config, arguments) }?;

    let mut moved = vec![Vec3::ZERO; points.len()];
    stream.memcpy_dtoh(&buffer, bytemuck::cast_slice_mut::<Vec3, Float3>(&mut moved))?;
    Ok(moved)
}

fn main() -> Result<(), Box<dyn Error>> {
    let stream = device_repr::context(0)?.default_stream();
    println!("{:?}", run(&stream, &[Vec3::ZERO, Vec3::ONE])?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use device_repr_tests::gpu::Gpu;

    use super::*;

    device_repr_tests::on_both_drivers! { the_values_reach_the_kernels }

    fn the_values_reach_the_kernels(gpu: &Gpu) {
        let moved = run(&gpu.stream, &[Vec3::ZERO, Vec3::ONE]).unwrap();
        assert_eq!(moved, [Vec3::new(4.5, 0.0, 0.0), Vec3::new(4.5, 1.0, 1.0)]);
    }
}
