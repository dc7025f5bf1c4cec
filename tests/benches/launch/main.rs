//! The host's time for one launch, raw and in each form.
//!
//!     cargo bench --bench launch              # on a GPU
//!     cargo bench --bench launch -- --stub    # against a driver that does nothing: our own work

// The kernels are empty.
#![allow(clippy::undocumented_unsafe_blocks)]

use std::env;
use std::hint::black_box;
use std::process::Command;

use cudarc::driver::{CudaStream, LaunchConfig, PushKernelArg, sys};
use device_repr::{DevicePointer, Module};
use device_repr_tests::fixtures::DEVICE;
use device_repr_tests::timing::{interleaved, seconds};

const CONFIG: LaunchConfig =
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };

/// Few enough that the driver's queue never fills, which would make every form tie.
const BATCH: usize = 100;
const ROUNDS: usize = 1500;

/// Nanoseconds for each call of a batch that starts on a drained stream.
#[inline(never)]
fn batch(stream: &CudaStream, mut call: impl FnMut()) -> f64 {
    stream.synchronize().unwrap();
    seconds(|| (0..BATCH).for_each(|_| call())) * 1e9 / BATCH as f64
}

fn main() {
    if env::args().any(|argument| argument == "--stub") {
        return rerun_with_stub();
    }
    let context = device_repr::context(0).unwrap();
    let (stream, module) = (&*context.default_stream(), Module::load(&context, DEVICE).unwrap());
    let buffer = context.default_stream().alloc_zeros::<f32>(1).unwrap();
    let (y, a, n, address) = (&buffer, &1.0_f32, &1_u32, DevicePointer::new(&buffer));
    let pointers = [
        (&raw const address).cast(),
        (&raw const address).cast(),
        (&raw const *a).cast(),
        (&raw const *n).cast(),
    ];
    let mut raw: Vec<*mut std::ffi::c_void> = pointers.map(<*const _>::cast_mut).repeat(4);

    println!("ns for each launch, and the ratio to the raw call");
    println!(
        "{:>9} {:>7} {:>15} {:>15} {:>15} {:>15}",
        "arguments", "raw", "raw again", "cudarc", "tuple", "builder"
    );
    macro_rules! row {
        ($count:literal: $($argument:ident)*) => {
            let kernel = module.kernel(concat!("takes_", $count)).unwrap();
            let (function, queue) = (kernel.function().cu_function(), stream.cu_stream());
            let times = interleaved::<5>(ROUNDS, |form| unsafe {
                match form {
                    0 | 1 => batch(stream, || {
                        let no_extra = std::ptr::null_mut();
                        sys::cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, queue, raw.as_mut_ptr(), no_extra).result().unwrap()
                    }),
                    2 => batch(stream, || _ = stream.launch_builder(kernel.function())$(.arg($argument))*.launch(CONFIG).unwrap()),
                    3 => batch(stream, || kernel.launch(stream, CONFIG, ($($argument,)*)).unwrap()),
                    _ => batch(stream, || _ = kernel.builder(stream)$(.arg($argument))*.launch(CONFIG).unwrap()),
                }
            });
            let others: String = times[1..].iter().map(|time| format!(" {time:7.1} {:7.3}", time / times[0])).collect();
            println!("{:9} {:7.1}{others}", $count, times[0]);
        };
    }
    row!(1: y);
    row!(4: y y a n);
    row!(8: y y a n y y a n);
    row!(16: y y a n y y a n y y a n y y a n);

    let [ours, theirs] = interleaved(ROUNDS, |form| match form {
        0 => batch(stream, || drop(black_box(module.kernel(black_box("accumulate"))))),
        _ => batch(stream, || {
            drop(black_box(module.cuda_module().load_function(black_box("accumulate"))))
        }),
    });
    println!(
        "looking a kernel up again: {ours:.1} ns, {:.2} of cudarc's {theirs:.1} ns",
        ours / theirs
    );
}

fn rerun_with_stub() {
    let folder = tempfile::tempdir().unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/launch/stub.rs");
    let mut rustc = Command::new("rustc");
    rustc
        .args(["-O", "--crate-type=cdylib", "--crate-name=cuda", source, "--out-dir"])
        .arg(folder.path());
    device_repr_tests::tools::run(&mut rustc).unwrap();
    assert!(
        Command::new(env::current_exe().unwrap())
            .env("LD_LIBRARY_PATH", folder.path())
            .status()
            .unwrap()
            .success()
    );
}
