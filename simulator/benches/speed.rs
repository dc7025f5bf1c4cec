//! The simulator's time for a launch, with every check on, as a ratio to the same work in scalar Rust.
//!
//! `cargo bench --bench speed -- NAME` times only the rows whose names contain `NAME`.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

const ROUNDS: usize = 7;

type Work = fn(out: &mut [f32], a: &[f32], b: &[f32], n: usize);

/// A kernel, its size, its block, and what it does. One with a square block works on squares.
const ROWS: &[(&str, usize, (u32, u32), Work)] = &[
    ("naive_product", 128, (32, 8), product),
    ("naive_product", 256, (32, 8), product),
    ("naive_product", 512, (32, 8), product),
    ("tiled_product", 256, (16, 16), product),
    ("add", 1 << 20, (256, 1), add),
    ("add", 1 << 23, (256, 1), add),
    ("dot", 1 << 20, (256, 1), dot),
    ("dot", 1 << 23, (256, 1), dot),
    ("histogram", 1 << 20, (256, 1), histogram),
];

fn product(out: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    for row in 0..n {
        for column in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[row * n + k] * b[k * n + column];
            }
            out[row * n + column] = sum;
        }
    }
}

fn add(out: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    for i in 0..n {
        out[i] = a[i] + b[i];
    }
}

fn dot(out: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    out[0] += (0..n).map(|i| a[i] * b[i]).sum::<f32>();
}

fn histogram(out: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    for i in 0..n {
        out[a[i] as usize] += b[i];
    }
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn main() -> Result<(), Box<dyn Error>> {
    let wanted = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    let _simulator = device_repr_simulator::start()?;
    let context = CudaContext::new(0)?;
    let module = context.load_module(Ptx::from_src(include_str!("speed.ptx")))?;
    let stream = context.default_stream();

    println!("| Kernel | Size | Simulator, ms | Rust, ms | Ratio |\n|---|---|---|---|---|");
    for &(name, n, (x, y), work) in
        ROWS.iter().filter(|row| format!("{} {}", row.0, row.1).contains(&wanted))
    {
        let rows = if y == 1 { 1 } else { n };
        // Small whole numbers, whose sums are exact in any order.
        let a: Vec<_> = (0..n * rows).map(|i| (i * 7 % 13) as f32).collect();
        let b: Vec<_> = (0..n * rows).map(|i| (i % 3) as f32 - 1.0).collect();
        let (on_device_a, on_device_b) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
        let function = module.load_function(name)?;
        let grid_dim = (n as u32 / x, rows as u32 / y, 1);
        let config = LaunchConfig { grid_dim, block_dim: (x, y, 1), shared_mem_bytes: 0 };

        let (mut simulated, mut native) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let (mut on_device, size) = (stream.alloc_zeros::<f32>(a.len())?, n as i32);
            let mut expected = stream.clone_dtoh(&on_device)?;
            let start = Instant::now();
            let mut builder = stream.launch_builder(&function);
            builder.arg(&mut on_device).arg(&on_device_a).arg(&on_device_b).arg(&size);
            // SAFETY: each kernel takes these four, and the simulator checks its accesses.
            unsafe { builder.launch(config) }?;
            stream.synchronize()?;
            simulated.push(start.elapsed().as_secs_f64() * 1e3);

            let start = Instant::now();
            work(black_box(&mut expected), black_box(&a), black_box(&b), black_box(n));
            native.push(start.elapsed().as_secs_f64() * 1e3);
            assert!(stream.clone_dtoh(&on_device)? == expected, "`{name}` differs from Rust");
        }
        let (simulated, native) = (median(simulated), median(native));
        println!("| `{name}` | {n} | {simulated:.1} | {native:.2} | {:.1} |", simulated / native);
    }
    Ok(())
}
