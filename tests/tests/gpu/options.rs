//! Clusters, priorities, and cooperative and programmatic dependent launches.

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::{CudaStream, LaunchConfig};
use device_repr::{Error, Kernel, LaunchOptions, Result};
use device_repr_tests::gpu::{Gpu, ONE, shape, simulator};
use device_repr_tests::on_both_drivers;

use crate::capture::{assert_refused_in_capture, capture};
use crate::forms::{Form, Kernels, zeros};

on_both_drivers! {
    a_cluster_reaches_the_kernel_in_both_forms,
    a_wrong_cluster_is_refused_and_leaves_a_capture_intact,
    a_launch_with_options_is_checked_like_any_other,
    a_cooperative_grid_with_other_options_has_to_be_resident,
    a_programmatic_dependent_sees_the_kernel_before_it,
    a_launch_with_options_is_captured_once,
}

fn blocks(count: u32) -> LaunchConfig {
    shape((count, 1, 1), (1, 1, 1))
}

fn clusters_of(count: u32) -> LaunchOptions {
    LaunchOptions::new().cluster((count, 1, 1))
}

/// Launches a kernel that takes no arguments.
fn launch(kernel: &Kernel, stream: &CudaStream, grid: u32, options: LaunchOptions) -> Result<()> {
    unsafe { kernel.launch_with(stream, blocks(grid), options, ()) }
}

fn a_cluster_reaches_the_kernel_in_both_forms(gpu: &Gpu) {
    let (kernel, stream) = (gpu.kernel("cluster_shape"), &gpu.stream);
    let (mut out, config) = (stream.alloc_zeros::<u32>(3).unwrap(), shape((4, 6, 2), (1, 1, 1)));
    let options = LaunchOptions::new().cluster((2, 3, 1));
    unsafe { kernel.launch_with(stream, config, options, (&mut out,)) }.unwrap();
    assert_eq!(stream.clone_dtoh(&out).unwrap(), [2, 3, 1]);
    let options = LaunchOptions::new().cluster((4, 1, 2)).priority(-1);
    unsafe { kernel.builder(stream).arg(&mut out).launch_with(config, options) }.unwrap();
    assert_eq!(stream.clone_dtoh(&out).unwrap(), [4, 1, 2]);
}

fn a_wrong_cluster_is_refused_and_leaves_a_capture_intact(gpu: &Gpu) {
    let stream = gpu.new_stream();
    // The kernel, a grid, a cluster that is taken, and one that is not.
    for (name, grid, right, wrong) in
        [("idle", 6, 3, 4), ("idle", 32, 8, 32), ("clustered", 4, 2, 4)]
    {
        let kernel = gpu.kernel(name);
        launch(&kernel, &stream, grid, clusters_of(right)).unwrap();
        let refused = || launch(&kernel, &stream, grid, clusters_of(wrong));
        gpu.refused(refused(), &["cluster-size"]);
        assert_refused_in_capture(gpu, &stream, "cluster-size", refused);
    }
}

fn a_launch_with_options_is_checked_like_any_other(gpu: &Gpu) {
    let (narrow, mut out) = (gpu.kernel("narrow"), gpu.stream.alloc_zeros::<i32>(1).unwrap());
    let (stream, options) = (&gpu.stream, clusters_of(2));
    let wrong_type = unsafe { narrow.launch_with(stream, blocks(2), options, (&mut out, 1.0_f32)) };
    gpu.refused(wrong_type, &["argument-kind"]);
    let empty = unsafe { narrow.launch_with(stream, blocks(0), options, (&mut out, 1)) };
    gpu.refused(empty, &["empty-launch"]);
    assert_eq!(stream.clone_dtoh(&out).unwrap(), [0]);
}

fn a_cooperative_grid_with_other_options_has_to_be_resident(gpu: &Gpu) {
    let gather = gpu.kernel("gather");
    let each =
        gather.function().occupancy_max_active_blocks_per_multiprocessor(1, 0, None).unwrap();
    let most =
        each * gpu.context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).unwrap() as u32;
    for options in
        [LaunchOptions::new().cooperative(), LaunchOptions::new().cooperative().priority(-1)]
    {
        launch(&gather, &gpu.stream, most, options).unwrap();
        gpu.refused(launch(&gather, &gpu.stream, most + 1, options), &["cooperative-grid"]);
    }
}

fn a_programmatic_dependent_sees_the_kernel_before_it(gpu: &Gpu) {
    let (kernels, copy) = (Kernels::new(gpu), gpu.kernel("dependent_copy"));
    let (stream, reader) = (gpu.new_stream(), gpu.new_stream());
    let (mut x, mut y) = (zeros(&stream, 1), zeros(&reader, 1));
    kernels.fill(Form::Tuple, &stream, &mut x, 3.0).unwrap();
    let options = LaunchOptions::new().programmatic_dependent();
    unsafe { copy.launch_with(&stream, ONE, options, (&mut y, &x)) }.unwrap();
    assert_eq!(reader.clone_dtoh(&y).unwrap(), [3.0]);
}

/// The launch is first tried in a capture of our own, which must never run.
fn a_launch_with_options_is_captured_once(gpu: &Gpu) {
    gpu.stop_tracking();
    let (add, stream) = (gpu.kernel("add"), gpu.new_stream());
    let mut y = zeros(&stream, 1);
    let graph = capture(&stream, || {
        let arguments = (&mut y, 0_u64, 1.0_f32, 1_u32);
        unsafe { add.launch_with(&stream, blocks(2), clusters_of(2), arguments) }.unwrap();
    });
    graph.launch().unwrap();
    gpu.context.synchronize().unwrap();
    assert_eq!(stream.clone_dtoh(&y).unwrap(), [1.0]);
}

#[test]
fn each_option_reaches_the_driver_and_no_other_does() {
    let gpu = Gpu::simulated();
    let (idle, none) = (gpu.kernel("idle"), LaunchOptions::new());
    let all = clusters_of(2).priority(-3).cooperative().programmatic_dependent();
    let cases = [
        (none, (None, None, false, false)),
        (clusters_of(2), (Some([2, 1, 1]), None, false, false)),
        (none.priority(-3), (None, Some(-3), false, false)),
        (none.cooperative(), (None, None, true, false)),
        (none.programmatic_dependent(), (None, None, false, true)),
        (all, (Some([2, 1, 1]), Some(-3), true, true)),
    ];
    for (options, expected) in cases {
        launch(&idle, &gpu.stream, 2, options).unwrap();
        unsafe { idle.builder(&gpu.stream).launch_with(blocks(2), options) }.unwrap();
        let launches = gpu.simulator().take_launches();
        let [tuple, builder] = &launches[..] else { panic!("{launches:?}") };
        assert_eq!(tuple, builder);
        assert_eq!(
            (tuple.cluster, tuple.priority, tuple.is_cooperative, tuple.is_programmatic),
            expected
        );
    }
}

#[test]
fn a_device_without_clusters_gives_a_clear_error() {
    let simulator = simulator();
    simulator.set_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 8);
    simulator.set_attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, 0);
    let gpu = Gpu::on(simulator);
    let idle = gpu.kernel("idle");
    let error = launch(&idle, &gpu.stream, 2, clusters_of(2)).unwrap_err();
    assert!(
        matches!(error, Error::Unsupported { .. }) && error.to_string().contains("9.0"),
        "{error}"
    );
    launch(&idle, &gpu.stream, 2, LaunchOptions::new().priority(-1)).unwrap();
}

#[test]
fn a_driver_without_extended_launches_gives_a_clear_error() {
    let simulator = simulator();
    simulator.set_driver_version(11040);
    let gpu = Gpu::on(simulator);
    let idle = gpu.kernel("idle");
    let error = launch(&idle, &gpu.stream, 1, LaunchOptions::new().priority(-1)).unwrap_err();
    assert!(matches!(error, Error::Unsupported { .. }), "{error}");
    assert!(error.to_string().contains("does not support a launch with a priority;"), "{error}");
    launch(&idle, &gpu.stream, 1, LaunchOptions::new().cooperative()).unwrap();
}
