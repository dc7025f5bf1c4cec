//! Two launches that cudarc would let through, their refusals, and the fix. It needs no GPU.

/// What `device-repr bindings step.ptx` prints. That PTX is nvcc's for `step.cu`, with its types attached.
mod step;

use device_repr::cudarc::driver::{CudaSlice, LaunchConfig};
use device_repr::{Copier, Float4};
use step::{Params, SafeKernels, StepArgs};

mod by_hand {
    /// It looks like the C++ struct, but `float4` is aligned to 16.
    #[derive(device_repr::DeviceRepr)]
    #[repr(C)]
    pub struct Params {
        dt: f32,
        gravity: [f32; 4],
        n: u32,
    }
}

type Arguments<'a, P> = (&'a mut CudaSlice<Float4>, &'a CudaSlice<Float4>, P);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Through the bindings, the struct written by hand would not even compile. Without them, a
    // launch makes this check.
    let step = SafeKernels::STEP.signature()?;
    println!(
        "With a `Params` written by hand:\n\n{}\n",
        step.check::<Arguments<by_hand::Params>>()
    );
    println!("With the generated `Params`:\n\n{}\n", step.check::<Arguments<Params>>());

    let params = Params { dt: 0.01, gravity: Float4::new(0.0, -9.81, 0.0, 0.0), n: 10_000 };
    let config = LaunchConfig::for_num_elems(params.n);

    // The types are right now, but a buffer can still be too short. The kernel's body shows that.
    let mut dry_run = SafeKernels::STEP.dry_run()?;
    let positions = dry_run.buffer_mut::<Float4>(1_000);
    let velocities = dry_run.buffer::<Float4>(10_000);
    let outcome = dry_run.config(config).args(StepArgs { positions, velocities, params }).run()?;
    println!("With 1,000 positions for 10,000 particles:\n\n{}\n", outcome.report());

    let simulator = device_repr_simulator::start_if_no_gpu()?;
    if simulator.is_simulated() {
        println!("With no GPU at hand, the launch is made on the simulator.\n");
    }
    let context = device_repr::context(0)?;
    let velocities: Vec<_> =
        (0..params.n).map(|i| Float4::new(i as f32 / 1e3, 1.0, -2.0, 0.0)).collect();

    let stream = context.default_stream();
    let copier = Copier::new(&stream);
    let mut positions = stream.alloc_zeros::<Float4>(velocities.len())?;
    let on_device: CudaSlice<Float4> = copier.upload(&velocities)?;
    let kernels = SafeKernels::load(&context)?;
    let arguments = StepArgs { positions: &mut positions, velocities: &on_device, params };
    // The kernel runs with bounds checks, and can touch nothing but these two buffers.
    kernels.step(&stream, config, arguments)?;

    let positions: Vec<[f32; 4]> = copier.download(&positions)?;
    let gravity: [f32; 4] = params.gravity.into();
    let mut worst = 0.0_f32;
    for (position, &velocity) in positions.iter().zip(&velocities) {
        for (axis, speed) in <[f32; 4]>::from(velocity).into_iter().enumerate() {
            let error = (position[axis] - (speed + gravity[axis] * params.dt) * params.dt).abs();
            assert!(error < 1e-6, "the kernel and the CPU differ by {error}");
            worst = worst.max(error);
        }
    }
    println!(
        "Stepped {} particles on the {}; the CPU agrees to {worst:e}.",
        params.n,
        context.name()?
    );
    Ok(())
}
