//! Blurs an image and keeps what is bright. Edit a kernel's parameters, and rustc points to its call.

#![forbid(unsafe_code)]

use device_repr::cudarc::driver::LaunchConfig;
use image::{BlurArgs, Extent, SafeKernels, ThresholdArgs};

device_repr::include_bindings!(mod image);

/// Both files include `extent.h`, and share its one Rust type.
const EXTENT: Extent = Extent { width: 8, height: 2 };
const PIXELS: usize = (EXTENT.width * EXTENT.height) as usize;
const CONFIG: LaunchConfig =
    LaunchConfig { grid_dim: (1, 2, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };

fn main() -> device_repr::Result<()> {
    let context = match device_repr::context(0) {
        Ok(context) => context,
        Err(error) => {
            println!("The bindings compile, but nothing is launched: {error}.");
            return Ok(());
        }
    };
    let (stream, kernels) = (context.default_stream(), SafeKernels::load(&context)?);
    let mut dot = [0.0_f32; PIXELS];
    dot[3] = 3.0;
    let (dot, mut pixels) = (stream.clone_htod(&dot)?, stream.alloc_zeros::<f32>(PIXELS)?);

    kernels.blur(&stream, CONFIG, BlurArgs { out: &mut pixels, in_: &dot, extent: EXTENT })?;
    let arguments = ThresholdArgs { pixels: &mut pixels, extent: EXTENT, level: 0.5 };
    kernels.threshold(&stream, CONFIG, arguments)?;
    let pixels = stream.clone_dtoh(&pixels)?;
    println!("{pixels:?}");
    assert_eq!(pixels[..8], [0.0, 0.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0]);
    Ok(())
}

#[test]
fn the_blur_stays_within_its_buffers() -> device_repr::Result<()> {
    let mut dry_run = SafeKernels::BLUR.dry_run()?;
    let (out, in_) = (dry_run.buffer_mut::<f32>(PIXELS), dry_run.buffer::<f32>(PIXELS));
    let outcome = dry_run.config(CONFIG).args(BlurArgs { out, in_, extent: EXTENT }).run()?;
    assert!(outcome.report().findings().is_empty(), "{}", outcome.report());
    Ok(())
}

#[test]
fn the_program_runs_on_the_simulator() -> Result<(), Box<dyn std::error::Error>> {
    let _simulator = device_repr_simulator::start()?;
    Ok(main()?)
}
