//! Launches whose driver call is the user's own. `ordering.rs` and `capture.rs` run one as a form.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;

use cudarc::driver::sys::CUresult::CUDA_ERROR_UNKNOWN;
use cudarc::driver::{DriverError, result, sys};
use device_repr::RawLaunch;
use device_repr_tests::gpu::{Gpu, ONE, queue, shape};
use device_repr_tests::on_both_drivers;

use crate::contexts::other_context;
use crate::forms::{Shift, zeros};

on_both_drivers! {
    the_parameters_make_a_kernel_node_of_a_graph,
    a_refusal_never_reaches_the_call,
    the_buffers_are_marked_however_the_call_ends,
}

/// A graph of one node, which has its own copy of the parameters.
fn graph_of(raw: RawLaunch) -> sys::CUgraph {
    let mut kernel: sys::CUDA_KERNEL_NODE_PARAMS = unsafe { std::mem::zeroed() };
    (kernel.func, kernel.kernelParams) = (raw.function, raw.parameters.as_mut_ptr());
    (kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ) = raw.config.grid_dim;
    (kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ) = raw.config.block_dim;
    let (mut graph, mut node) = (ptr::null_mut(), ptr::null_mut());
    unsafe {
        sys::cuGraphCreate(&mut graph, 0).result().unwrap();
        sys::cuGraphAddKernelNode_v2(&mut node, graph, ptr::null(), 0, &kernel).result().unwrap();
    }
    graph
}

fn the_parameters_make_a_kernel_node_of_a_graph(gpu: &Gpu) {
    let (kernel, stream) = (gpu.kernel("shift_struct"), &gpu.stream);
    let (mut y, x) = (zeros(stream, 2), stream.clone_htod(&[1.0_f32, 2.0]).unwrap());
    let (shift, config) = (Shift { y: &mut y, x: &x, a: 10.0, n: 2 }, shape((1, 1, 1), (2, 1, 1)));
    let graph = unsafe { kernel.launch_raw(stream, config, (shift,), graph_of) }.unwrap();
    assert_eq!(stream.clone_dtoh(&y).unwrap(), [0.0, 0.0]);
    unsafe {
        let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        let instance = result::graph::instantiate(graph, flags).unwrap();
        result::graph::launch(instance, stream.cu_stream()).unwrap();
        result::graph::exec_destroy(instance).unwrap();
        result::graph::destroy(graph).unwrap();
    }
    assert_eq!(stream.clone_dtoh(&y).unwrap(), [11.0, 12.0]);
}

fn a_refusal_never_reaches_the_call(gpu: &Gpu) {
    let (narrow, stream) = (gpu.kernel("narrow"), &gpu.stream);
    let mut out = stream.alloc_zeros::<i32>(1).unwrap();
    let never = |_: RawLaunch| panic!("the launch was to be refused");
    let wrong_type = unsafe { narrow.launch_raw(stream, ONE, (&mut out, 1.0_f32), never) };
    gpu.refused(wrong_type, &["argument-kind"]);
    let mut builder = narrow.builder(stream);
    builder.arg(&mut out).arg(&1);
    let empty = unsafe { builder.launch_raw(shape((0, 1, 1), (1, 1, 1)), never) };
    gpu.refused(empty, &["empty-launch"]);
}

/// Each call has queued the kernel before it goes wrong.
fn the_buffers_are_marked_however_the_call_ends(gpu: &Gpu) {
    let (slow_fill, other) = (gpu.kernel("slow_fill"), other_context(gpu));
    let (stream, reader) = (gpu.new_stream(), gpu.new_stream());
    let fill_and_then = |end: &dyn Fn() -> Result<(), DriverError>| {
        let mut y = zeros(&reader, 1);
        let outcome = catch_unwind(AssertUnwindSafe(|| unsafe {
            slow_fill
                .launch_raw(&stream, ONE, (&mut y, 3.0_f32), |raw| queue(raw).and_then(|()| end()))
        }));
        assert_eq!(reader.clone_dtoh(&y).unwrap(), [3.0]);
        outcome.ok().map(Result::unwrap)
    };
    let failure = Err(DriverError(CUDA_ERROR_UNKNOWN));
    assert_eq!(fill_and_then(&|| failure), Some(failure));
    assert_eq!(fill_and_then(&|| resume_unwind(Box::new(()))), None);
    assert_eq!(fill_and_then(&|| other.bind_to_thread()), Some(Ok(())));
}
