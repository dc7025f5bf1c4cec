//! What the checks of a safe launch cost on the device, as CSV. It needs a GPU of compute capability 9.0.
//!
//!     CUDA_CACHE_DISABLE=1 cargo bench --bench bounds -- [KERNEL...]
//!
//! A first launch is timed on the host, from the kernel's lookup until the launch is queued. For a safe
//! one that includes compiling the checked copy, unless the driver's cache has it.

mod contest;

use contest::{Contest, Form};
use cudarc::driver::LaunchConfig;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use device_repr::{Module, Result, TritonScratch};
use device_repr_tests::fixtures::{TIMED, TRITON_MATMUL};
use device_repr_tests::gpu::shape;
use fastrand::Rng;
use half::f16;

/// Times a kernel whose output `y` has `len` elements, with the tuple of `arguments`.
macro_rules! time {
    ($contest:ident, $module:ident, $name:literal, $config:expr, $y:ident: [$ty:ty; $len:expr], $arguments:expr) => {
        $contest.run::<$ty>(&$module, $name, $len as usize, |form, stream, $y| match form {
            // SAFETY: the kernel stays within these buffers, as its safe launch shows.
            Form::Unchecked(kernel) => unsafe { kernel.launch(stream, $config, $arguments) },
            Form::Safe(kernel) => kernel.launch(stream, $config, $arguments),
        })?
    };
}

fn main() -> Result<()> {
    let context = device_repr::context(0)?;
    let stream = context.default_stream();
    let mut contest = Contest::new(&stream);
    let mut random = Rng::with_seed(1);
    let module = Module::load(&context, TIMED)?;

    let floats = Vec::from_iter((0..1 << 26).map(|_| random.f32() * 2.0 - 1.0));
    let x = stream.clone_htod(&floats)?;
    let mut indices =
        |len, below| stream.clone_htod(&Vec::from_iter((0..len).map(|_| random.i32(0..below))));

    let n = 1_u32 << 26;
    time!(contest, module, "saxpy", row(n / 256), y: [f32; n], (y, &x, 2.5_f32, n));
    time!(contest, module, "copy4", row(2112), y: [f32; n], (y, &x, n / 4));

    let (table, ids) = (x.slice(..50_000 * 1024), indices(n / 1024, 50_000)?);
    time!(contest, module, "gather", row(n / 256), y: [f32; n], (y, &table, &ids, 1024_u32, n));
    time!(contest, module, "transpose", tiles(256, 256), y: [f32; n], (y, &x, 8192));

    // Sums of these are exact, so that the order of the atomics does not matter.
    let whole = stream.clone_htod(&Vec::from_iter(floats.iter().map(|x| x.signum())))?;
    time!(contest, module, "reduce", row(1056), y: [f32; 1], (y, &whole, n));
    time!(contest, module, "softmax", row(65_536 / 8), y: [f32; n], (y, &x, 1024));

    let rows = 1 << 19;
    let starts = stream.clone_htod(&Vec::from_iter((0..=rows).map(|row| row * 64)))?;
    let columns = indices(rows as u32 * 64, rows)?;
    let (values, vector) = (x.slice(..columns.len()), x.slice(x.len() - rows as usize..));
    time!(contest, module, "spmv", row(rows as u32 / 8), y: [f32; rows], (y, &starts, &columns, &values, &vector, rows));
    time!(contest, module, "stencil", tiles(256, 1024), y: [f32; n], (y, &x, 8192));

    let bins = indices(1 << 24, 1 << 16)?;
    time!(contest, module, "histogram", row(2112), y: [u32; 1 << 16], (y, &bins, 1_u32 << 24));

    let factors = |len: usize| (x.slice(..len), x.slice(len..2 * len));
    let (a, b) = factors(2048 * 2048);
    time!(contest, module, "naive_gemm", tiles(64, 256), y: [f32; a.len()], (y, &a, &b, 2048));
    let ((a, b), config) = (factors(4096 * 4096), shape((32, 32, 1), (256, 1, 1)));
    time!(contest, module, "tiled_gemm", config, y: [f32; a.len()], (y, &a, &b, 4096));

    let bodies = x.slice(..4 << 17);
    time!(contest, module, "nbody", row(512), y: [f32; bodies.len()], (y, &bodies, 8192));

    let triton = Module::load(&context, TRITON_MATMUL)?;
    let config = LaunchConfig { shared_mem_bytes: 147_456, ..shape((32, 16, 1), (256, 1, 1)) };
    let most_shared = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    triton
        .kernel("matmul")?
        .function()
        .set_attribute(most_shared, config.shared_mem_bytes as i32)?;
    let halves = Vec::from_iter(floats[..2 << 24].iter().map(|&x| f16::from_f32(x)));
    let (a, b) = (stream.clone_htod(&halves[..1 << 24])?, stream.clone_htod(&halves[1 << 24..])?);
    time!(contest, triton, "matmul", config, y: [f16; a.len()], (&a, &b, y, 4096, 4096, 4096, TritonScratch));

    contest.finish();
    Ok(())
}

/// So many blocks of 256 threads.
fn row(blocks: u32) -> LaunchConfig {
    shape((blocks, 1, 1), (256, 1, 1))
}

/// So many blocks of 32 by 8 threads.
fn tiles(across: u32, down: u32) -> LaunchConfig {
    shape((across, down, 1), (32, 8, 1))
}
