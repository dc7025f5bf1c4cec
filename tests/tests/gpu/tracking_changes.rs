//! Event tracking that begins or ends while a builder waits, or that a capture meets.

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{DevicePtr, PushKernelArg};
use device_repr::{Copier, DevicePointer, Error, Module};
use device_repr_tests::fixtures::DEVICE;
use device_repr_tests::gpu::{Gpu, ONE, shape};
use device_repr_tests::on_both_drivers;

use crate::capture::capture;
use crate::forms::{Form, Kernels, zeros};

on_both_drivers! {
    a_builder_orders_what_was_tracked_when_it_was_given_it,
    a_builder_that_was_given_untracked_buffers_can_be_captured,
    a_builder_from_before_the_first_stream_is_ordered,
    a_tracked_copy_is_refused_before_it_spoils_a_capture,
    a_copy_of_unified_memory_is_refused_before_it_spoils_a_capture,
    a_copy_into_a_buffer_that_the_capture_has_read_is_refused_before_it_spoils_that,
    a_cast_leaves_a_tracked_capture_intact,
    a_buffer_that_a_capture_has_tracked_is_explained,
    a_compiled_cluster_that_is_too_large_leaves_a_capture_intact,
}

const GLOBAL: CUstreamCaptureMode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
const FLAGS: CUgraphInstantiate_flags =
    CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;

/// Dropping the last stream ends tracking, though the stream's work goes on.
fn a_builder_orders_what_was_tracked_when_it_was_given_it(gpu: &Gpu) {
    let (kernels, stream) = (Kernels::new(gpu), &gpu.stream);
    for form in [Form::Cudarc, Form::Builder] {
        let side = gpu.new_stream();
        let (mut x, mut y) =
            (stream.alloc_zeros::<f32>(1).unwrap(), stream.alloc_zeros::<f32>(1).unwrap());
        kernels.fill(Form::Cudarc, &side, &mut x, 3.0).unwrap();
        if form == Form::Cudarc {
            let mut builder = stream.launch_builder(kernels.shift.function());
            builder.arg(&mut y).arg(&x).arg(&1.0_f32).arg(&1_u32);
            drop(side);
            unsafe { builder.launch(ONE) }.unwrap();
        } else {
            let mut builder = kernels.shift.builder(stream);
            builder.arg(&mut y).arg(&x).arg(&1.0_f32).arg(&1_u32);
            drop(side);
            unsafe { builder.launch(ONE) }.unwrap();
        }
        assert_eq!(stream.clone_dtoh(&y).unwrap(), [4.0], "{form:?}");
    }
}

fn a_builder_that_was_given_untracked_buffers_can_be_captured(gpu: &Gpu) {
    let (fill, stream) = (gpu.kernel("slow_fill"), gpu.new_stream());
    let mut x = stream.alloc_zeros::<f32>(1).unwrap();
    gpu.stop_tracking();
    let mut builder = fill.builder(&stream);
    builder.arg(&mut x).arg(&3.0_f32);
    unsafe { gpu.context.enable_event_tracking() };
    stream.begin_capture(GLOBAL).unwrap();
    unsafe { builder.launch(ONE) }.unwrap();
    stream.end_capture(FLAGS).unwrap().unwrap().launch().unwrap();
    assert_eq!(stream.clone_dtoh(&x).unwrap(), [3.0]);
}

fn a_builder_from_before_the_first_stream_is_ordered(gpu: &Gpu) {
    let (fill, mut x) = (gpu.kernel("slow_fill"), gpu.stream.alloc_zeros::<f32>(1).unwrap());
    let mut builder = fill.builder(&gpu.stream);
    builder.arg(&mut x).arg(&3.0_f32);
    let side = gpu.new_stream();
    unsafe { builder.launch(ONE) }.unwrap();
    assert_eq!(side.clone_dtoh(&x).unwrap(), [3.0]);
}

fn a_tracked_copy_is_refused_before_it_spoils_a_capture(gpu: &Gpu) {
    let stream = gpu.new_stream();
    let (x, mut y) =
        (stream.clone_htod(&[2.0_f32]).unwrap(), stream.alloc_zeros::<f64>(1).unwrap());
    let copier = Copier::new(&stream);
    stream.begin_capture(GLOBAL).unwrap();
    let error = copier.copy_into(&x, &mut y).unwrap_err();
    assert!(
        matches!(error, Error::Copy { .. }) && error.to_string().contains("disable_event_tracking")
    );
    gpu.stop_tracking();
    copier.copy_into(&x, &mut y).unwrap();
    stream.end_capture(FLAGS).unwrap().unwrap().launch().unwrap();
    assert_eq!(stream.clone_dtoh(&y).unwrap(), [2.0]);
}

fn a_copy_of_unified_memory_is_refused_before_it_spoils_a_capture(gpu: &Gpu) {
    gpu.stop_tracking();
    let stream = gpu.new_stream();
    let mut unified = unsafe { gpu.context.alloc_unified::<f32>(1, true) }.unwrap();
    let mut y = stream.alloc_zeros::<f32>(1).unwrap();
    unsafe { gpu.kernel("slow_fill").launch(&stream, ONE, (&mut unified, 1.0_f32)) }.unwrap();
    stream.begin_capture(GLOBAL).unwrap();
    let copy = Copier::new(&stream).copy_into(&unified, &mut y);
    stream.end_capture(FLAGS).unwrap();
    assert!(matches!(copy, Err(Error::Copy { .. })));
}

fn a_cast_leaves_a_tracked_capture_intact(gpu: &Gpu) {
    let stream = gpu.new_stream();
    let x = stream.alloc_zeros::<f32>(2).unwrap();
    stream.begin_capture(GLOBAL).unwrap();
    let bytes = device_repr::cast::<u8, _>(x.as_view());
    stream.end_capture(FLAGS).unwrap();
    assert_eq!(bytes.unwrap().len(), 8);
}

fn a_buffer_that_a_capture_has_tracked_is_explained(gpu: &Gpu) {
    let (fill, stream) = (gpu.kernel("slow_fill"), gpu.new_stream());
    let mut unused = unsafe { stream.alloc::<f32>(1) }.unwrap();
    stream.begin_capture(GLOBAL).unwrap();
    unsafe { fill.launch(&stream, ONE, (&mut unused, 1.0_f32)) }.unwrap();
    stream.end_capture(FLAGS).unwrap();
    let again = unsafe { fill.launch(&stream, ONE, (&mut unused, 1.0_f32)) };
    assert!(
        gpu.refused(again, &["tracked-capture"])
            .finding()
            .message()
            .contains("a capture that has ended")
    );
    // cudarc's destructor could not wait for that event either.
    gpu.stop_tracking();
}

fn a_compiled_cluster_that_is_too_large_leaves_a_capture_intact(gpu: &Gpu) {
    let ptx = DEVICE.replace(".reqnctapercluster 2, 1, 1", ".reqnctapercluster 16, 1, 1");
    let clustered = Module::load(&gpu.context, ptx).unwrap().kernel("clustered").unwrap();
    let stream = gpu.new_stream();
    stream.begin_capture(GLOBAL).unwrap();
    let launch = unsafe { clustered.launch(&stream, shape((16, 1, 1), (1, 1, 1)), ()) };
    stream.end_capture(FLAGS).unwrap();
    assert!(gpu.refused(launch, &["cluster-size"]).help().contains("NON_PORTABLE"));
}

/// During any capture, even one of ours, another thread could not synchronise the context.
#[test]
fn ordering_two_context_values_begins_no_capture() {
    let gpu = Gpu::simulated();
    let kernels = Kernels::new(&gpu);
    let tracked = device_repr::context(0).unwrap().new_stream().unwrap();
    let (mut x, mut y) =
        (tracked.alloc_zeros::<f32>(1).unwrap(), gpu.stream.alloc_zeros::<f32>(1).unwrap());
    gpu.simulator().take_calls();
    kernels.fill(Form::Tuple, &gpu.stream, &mut x, 3.0).unwrap();
    unsafe { kernels.shift.launch(&tracked, ONE, (&mut x, &y, 1.0_f32, 1_u32)) }.unwrap();
    kernels.fill(Form::Tuple, &tracked, &mut y, 3.0).unwrap();
    let calls = gpu.simulator().take_calls();
    assert!(
        calls.contains(&"cuStreamWaitEvent") && !calls.contains(&"cuStreamBeginCapture"),
        "{calls:?}"
    );
}

/// The target's read event is in the capture, and its write event is from before.
fn a_copy_into_a_buffer_that_the_capture_has_read_is_refused_before_it_spoils_that(gpu: &Gpu) {
    let stream = gpu.new_stream();
    let (copier, mut target) = (Copier::new(&stream), zeros(&stream, 1));
    let unused = unsafe { stream.alloc::<f32>(1) }.unwrap();
    let (narrow, out) = (gpu.kernel("narrow"), stream.alloc_zeros::<i32>(1).unwrap());
    let address = DevicePointer::new(&out);
    let graph = capture(&stream, || {
        unsafe { narrow.launch(&stream, ONE, (address, 7)) }.unwrap();
        // The wait is skipped, and the read is recorded.
        gpu.stop_tracking();
        let (_, read) = target.device_ptr(&stream);
        unsafe { gpu.context.enable_event_tracking() };
        drop(read);
        assert!(matches!(copier.copy_into(&unused, &mut target), Err(Error::Copy { .. })));
    });
    graph.launch().unwrap();
    assert_eq!(stream.clone_dtoh(&out).unwrap(), [7]);
    // cudarc's destructor could not wait for the target's read event, whose capture has ended.
    gpu.stop_tracking();
}

#[test]
fn an_untracked_copy_and_a_cast_make_no_stream_wait() {
    let gpu = Gpu::simulated();
    let stream = gpu.new_stream();
    let (copier, x, mut y) = (Copier::new(&stream), zeros(&stream, 1), zeros(&stream, 1));
    // The first cast in a process makes a stream, which is kept.
    device_repr::cast::<u8, _>(x.as_view()).unwrap();
    gpu.simulator().take_calls();

    device_repr::cast::<u8, _>(x.as_view()).unwrap();
    gpu.stop_tracking();
    let _graph = capture(&stream, || copier.copy_into(&x, &mut y).unwrap());
    let calls = gpu.simulator().take_calls();
    assert!(calls.contains(&"cuMemcpyDtoDAsync"), "{calls:?}");
    assert!(
        !calls.contains(&"cuStreamWaitEvent") && !calls.contains(&"cuStreamCreate"),
        "{calls:?}"
    );
}
