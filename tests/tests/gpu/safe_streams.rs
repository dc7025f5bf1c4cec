//! Safe code cannot free a buffer under a safe launch. The simulator reports a free that is not ordered
//! after the kernel, and on a GPU the slow kernel would overwrite the next allocation.

use std::cell::RefCell;
use std::sync::Arc;

use cudarc::driver::sys::CUgraphInstantiate_flags;
use cudarc::driver::sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
use cudarc::driver::{CudaSlice, CudaStream, DriverError};
use device_repr::{LaunchOptions, Module, Policy};
use device_repr_tests::fixtures::DEVICE;
use device_repr_tests::gpu::{Gpu, ONE};
use device_repr_tests::on_both_drivers;

use crate::logging::warnings;
use crate::safe_forms::{download, upload};

on_both_drivers! {
    dropping_the_last_stream_frees_nothing_early,
    a_second_reader_does_not_hide_the_first,
    without_tracking_the_launch_takes_turns_with_the_buffers_own_stream,
    a_buffer_of_another_context_value_is_kept_too,
    the_kernel_and_its_module_may_be_dropped_while_it_runs,
    the_host_reads_unified_memory_after_every_kernel_on_its_parts,
    a_logger_cannot_slip_a_launch_into_a_capture,
    a_logger_cannot_have_a_buffers_own_stream_draw_it_into_one,
}

fn slow_fill(gpu: &Gpu, stream: &CudaStream, y: &mut CudaSlice<f32>) {
    gpu.module.safe_kernel("slow_fill").unwrap().launch(stream, ONE, (y, 1.0_f32)).unwrap();
}

/// Frees `y`, and asserts that no kernel writes to the allocation that may take its place.
fn assert_successor_is_untouched(gpu: &Gpu, y: CudaSlice<f32>) {
    let owner = y.stream().clone();
    drop(y);
    let successor = owner.alloc_zeros::<f32>(1).unwrap();
    gpu.context.synchronize().unwrap();
    assert_eq!(owner.clone_dtoh(&successor).unwrap(), [0.0]);
}

fn dropping_the_last_stream_frees_nothing_early(gpu: &Gpu) {
    let mut y = upload(gpu, &[0.0]);
    slow_fill(gpu, &gpu.new_stream(), &mut y);
    assert_successor_is_untouched(gpu, y);
}

fn a_second_reader_does_not_hide_the_first(gpu: &Gpu) {
    let (slow, quick) = (gpu.new_stream(), gpu.new_stream());
    let (x, mut y) = (upload(gpu, &[5.0_f32]), slow.alloc_zeros::<f32>(1).unwrap());
    slow_fill(gpu, &slow, &mut y);
    let shift = gpu.module.safe_kernel("shift").unwrap();
    shift.launch(&slow, ONE, (&mut y, &x, 1.0_f32, 1_u32)).unwrap();
    assert_eq!(quick.clone_dtoh(&x).unwrap(), [5.0]);
    assert_successor_is_untouched(gpu, x);
    assert_eq!(download(gpu, &y), [6.0]);
}

fn without_tracking_the_launch_takes_turns_with_the_buffers_own_stream(gpu: &Gpu) {
    gpu.stop_tracking();
    let (own, other) = (gpu.new_stream(), gpu.new_stream());
    let mut y = own.alloc_zeros::<f32>(1).unwrap();
    slow_fill(gpu, &other, &mut y);
    assert_eq!(own.clone_dtoh(&y).unwrap(), [1.0]);
    slow_fill(gpu, &other, &mut y);
    assert_successor_is_untouched(gpu, y);
}

fn a_buffer_of_another_context_value_is_kept_too(gpu: &Gpu) {
    for is_owner_tracked in [false, true] {
        let other = device_repr::context(0).unwrap();
        let _tracking = is_owner_tracked.then(|| other.new_stream().unwrap());
        let mut y = other.default_stream().alloc_zeros(1).unwrap();
        slow_fill(gpu, &gpu.new_stream(), &mut y);
        assert_successor_is_untouched(gpu, y);
    }
}

fn the_kernel_and_its_module_may_be_dropped_while_it_runs(gpu: &Gpu) {
    let (stream, mut y) = (gpu.new_stream(), upload(gpu, &[0.0_f32]));
    let kernel = Module::load(&gpu.context, DEVICE).unwrap().safe_kernel("slow_fill").unwrap();
    kernel.launch(&stream, ONE, (&mut y, 2.0_f32)).unwrap();
    drop((kernel, stream));
    assert_eq!(download(gpu, &y), [2.0]);
}

fn the_host_reads_unified_memory_after_every_kernel_on_its_parts(gpu: &Gpu) {
    let kernel = &gpu.module.safe_kernel("slow_fill").unwrap();
    let mut y = unsafe { gpu.context.alloc_unified::<f32>(2, true) }.unwrap();
    let streams = [gpu.new_stream(), gpu.new_stream()];
    std::thread::scope(|scope| {
        for (mut half, stream) in <[_; 2]>::from(y.split_at_mut(1)).into_iter().zip(&streams) {
            scope.spawn(move || kernel.launch(stream, ONE, (&mut half, 3.0_f32)).unwrap());
        }
    });
    assert_eq!(y.as_slice().unwrap(), [3.0, 3.0]);
}

/// Launches on `stream` with buffers of `owner`, whose capture a logger begins during the launch.
fn assert_late_capture_is_refused(gpu: &Gpu, stream: &CudaStream, owner: &Arc<CudaStream>) {
    thread_local!(static OWNER: RefCell<Option<Arc<CudaStream>>> = const { RefCell::new(None) });
    OWNER.set(Some(owner.clone()));
    let capture = || OWNER.take().unwrap().begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED).unwrap();
    // The dry run warns of this launch, which is after its streams have first been judged.
    let shift = gpu.module.safe_kernel("shift").unwrap().with_policy(Policy::lenient());
    let y = owner.alloc_zeros::<f32>(1).unwrap();
    let mut launch = Ok(());
    warnings(capture, || launch = shift.launch(stream, ONE, (&y, &y, 1.0_f32, 1_u32)));
    owner
        .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)
        .unwrap();
    let refusal = launch.unwrap_err().to_string();
    assert!(refusal.contains("[safe-capture]"), "{refusal}");
}

fn a_logger_cannot_slip_a_launch_into_a_capture(gpu: &Gpu) {
    let stream = gpu.new_stream();
    assert_late_capture_is_refused(gpu, &stream, &stream);
}

/// A launch waits for the owner of a buffer that has no events.
fn a_logger_cannot_have_a_buffers_own_stream_draw_it_into_one(gpu: &Gpu) {
    gpu.stop_tracking();
    assert_late_capture_is_refused(gpu, &gpu.new_stream(), &gpu.new_stream());
}

#[test]
fn the_host_waits_where_the_buffers_own_stream_cannot_be_made_to() {
    let gpu = &Gpu::simulated();
    let (narrow, mut out) = (gpu.module.safe_kernel("narrow").unwrap(), upload(gpu, &[0]));
    let stream = gpu.new_stream();
    gpu.simulator().keep_failing("cuEventRecord", CUDA_ERROR_OUT_OF_MEMORY);
    assert!(narrow.launch(&stream, ONE, (&mut out, 1)).is_err());
    gpu.simulator().cancel_failure();
    drop(stream);
    assert_eq!(download(gpu, &out), [1]);
}

#[test]
fn a_safe_launch_never_overlaps_the_kernel_before_it() {
    let gpu = &Gpu::simulated();
    let idle = gpu.module.safe_kernel("idle").unwrap();
    let options = LaunchOptions::new().priority(-1).programmatic_dependent();
    idle.launch_with(&gpu.stream, ONE, options, ()).unwrap();
    idle.builder(&gpu.stream).launch_with(ONE, options).unwrap();
    let launches = gpu.simulator().take_launches();
    let options = Vec::from_iter(launches.iter().map(|it| (it.priority, it.is_programmatic)));
    assert_eq!(options, [(Some(-1), false); 2]);
}

#[test]
fn a_copy_is_unloaded_in_its_own_context_though_an_error_is_pending() {
    let gpu = &Gpu::simulated();
    let idle = Module::load(&gpu.context, DEVICE).unwrap().safe_kernel("idle").unwrap();
    idle.launch(&gpu.stream, ONE, ()).unwrap();
    let error = Err(DriverError(CUDA_ERROR_OUT_OF_MEMORY));
    gpu.context.record_err(error);
    gpu.simulator().take_calls();
    std::thread::spawn(|| drop(idle)).join().unwrap();
    let calls = gpu.simulator().take_calls();
    assert_eq!(gpu.context.check_err(), error);
    let mut before = calls.iter().take_while(|&&call| call != "cuModuleUnload");
    assert!(before.any(|&call| call == "cuCtxSetCurrent"), "{calls:?}");
}

#[test]
fn on_its_buffers_own_stream_a_safe_launch_makes_no_further_call() {
    let gpu = &Gpu::simulated();
    let (narrow, mut out) = (gpu.module.safe_kernel("narrow").unwrap(), upload(gpu, &[0]));
    let unchecked = gpu.kernel("narrow");
    let [_, [safe, plain]] = [(); 2].map(|()| {
        narrow.launch(&gpu.stream, ONE, (&mut out, 1)).unwrap();
        let safe = gpu.simulator().take_calls();
        unsafe { unchecked.launch(&gpu.stream, ONE, (&mut out, 1)) }.unwrap();
        [safe, gpu.simulator().take_calls()]
    });
    assert_eq!(safe, plain);
}
