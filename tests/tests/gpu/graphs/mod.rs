//! `Graph`. The simulator reports each race and each use of freed memory, and on a GPU `slow_fill` lets
//! whatever does not wait for it run first.

mod contents;
mod cublas;
mod failures;
pub mod refusals;
mod replay;
mod stops;
pub mod update;

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream};
use device_repr::{Argument, Error, Graph, Result};
use device_repr_tests::gpu::{Gpu, ONE};

use crate::safe_forms::{download, upload};

/// A buffer of one element for each of the `values`.
fn floats<const N: usize>(gpu: &Gpu, values: [f32; N]) -> [CudaSlice<f32>; N] {
    let buffers = values.map(|value| upload(gpu, &[value]));
    gpu.stream.synchronize().unwrap();
    buffers
}

/// The first element of each of the `buffers`.
fn firsts<const N: usize>(gpu: &Gpu, buffers: [&CudaSlice<f32>; N]) -> [f32; N] {
    buffers.map(|buffer| download(gpu, buffer)[0])
}

/// A safe launch of `y[0] += a * x[0]`.
fn add(gpu: &Gpu, stream: &CudaStream, y: impl Argument, x: impl Argument, a: f32) -> Result<()> {
    gpu.module.safe_kernel("add")?.launch(stream, ONE, (y, x, a, 1_u32))
}

/// A safe launch of `y[0] = value`.
fn slow_fill(gpu: &Gpu, stream: &CudaStream, y: impl Argument, value: f32) -> Result<()> {
    gpu.module.safe_kernel("slow_fill")?.launch(stream, ONE, (y, value))
}

/// A graph of `y[0] += x[0]`.
fn record_sum(gpu: &Gpu, y: &mut CudaSlice<f32>, x: &CudaSlice<f32>) -> Graph {
    Graph::record(&gpu.stream, (y, x), |stream, (mut y, x)| add(gpu, stream, &mut y, &x, 1.0))
        .unwrap()
}

/// Calls `scenario` with the default stream while cudarc tracks no events, and then with one that makes it.
fn untracked_and_tracked(gpu: &Gpu, scenario: impl Fn(&Arc<CudaStream>)) {
    scenario(&gpu.stream);
    println!("with tracking:");
    scenario(&gpu.new_stream());
}

/// Asserts that `result` is an error of a graph or of a copy, and has the `words`.
#[track_caller]
fn assert_says<T>(result: Result<T>, words: &str) {
    let error = result.map(drop).expect_err(words);
    println!("{error}");
    assert!(matches!(error, Error::Graph { .. } | Error::Copy { .. }), "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

/// Asserts that no capture is open, and that the two buffers still serve in a launch and in a graph.
#[track_caller]
fn assert_usable(gpu: &Gpu, stream: &Arc<CudaStream>, y: &mut CudaSlice<f32>, x: &CudaSlice<f32>) {
    gpu.context.synchronize().unwrap();
    let [before, step] = firsts(gpu, [y, x]);
    add(gpu, stream, &mut *y, x, 1.0).unwrap();
    record_sum(gpu, y, x).launch(stream, (&mut *y, x)).unwrap();
    assert_eq!(firsts(gpu, [y]), [before + 2.0 * step]);
}
