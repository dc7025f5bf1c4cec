//! Launches and copies on a stream that is being captured into a graph.

use std::sync::Arc;

use cudarc::driver::sys::CUgraphInstantiate_flags;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
use cudarc::driver::{CudaGraph, CudaSlice, CudaStream, LaunchConfig};
use device_repr::{Copier, DevicePointer, Error, Module, Policy, Result};
use device_repr_tests::fixtures::binary::TYPED;
use device_repr_tests::gpu::{Gpu, ONE, shape};
use device_repr_tests::{on_both_drivers, shapes};

use crate::forms::{FORMS, Form, Kernels, stream_of_second_value, zeros};

on_both_drivers! {
    first_launches_and_refusals_leave_a_capture_intact,
    looking_up_kernels_leaves_a_capture_intact,
    a_refusal_for_geometry_leaves_a_capture_intact,
    a_refusal_of_a_cooperative_grid_leaves_a_capture_intact,
    a_buffer_of_a_second_context_value_can_be_captured,
    a_tracked_buffer_is_refused_before_it_spoils_a_capture,
    unified_memory_is_refused_before_it_spoils_a_capture,
    the_first_conversion_of_a_copier_can_be_captured,
    a_graph_keeps_working_after_its_copier_is_dropped,
    a_symbol_is_neither_read_nor_written_in_a_capture,
}

/// The graph of what `work` queues on `stream`, in the mode that forbids most.
#[track_caller]
pub fn capture(stream: &Arc<CudaStream>, work: impl FnOnce()) -> CudaGraph {
    stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    work();
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    stream.end_capture(flags).expect("the capture is intact").unwrap()
}

fn first_launches_and_refusals_leave_a_capture_intact(gpu: &Gpu) {
    gpu.stop_tracking();
    let (stream, add) = (gpu.new_stream(), gpu.kernel("add"));
    let mut y = zeros(&stream, 1);
    let graph = capture(&stream, || unsafe {
        add.launch(&stream, ONE, (&mut y, 0_u64, 1.0_f32, 1_u32)).unwrap();
        let wrong_type = add.launch(&stream, ONE, (&mut y, 0_u64, 1.0_f64, 1_u32));
        assert!(matches!(wrong_type, Err(Error::Refused(_))));
        let wrong_value = add.launch(&stream, ONE, (&mut y, 5_u64, 1.0_f32, 1_u32));
        assert!(matches!(wrong_value, Err(Error::Refused(_))));
        let upload = Copier::new(&stream).upload_into(&[9.0_f32], &mut y);
        assert!(matches!(upload, Err(Error::Copy { .. })));
        let mut builder = add.builder(&stream);
        builder.arg(&mut y).arg(&0_u64).arg(&10.0_f32).arg(&1_u32).launch(ONE).unwrap();
    });
    graph.launch().unwrap();
    graph.launch().unwrap();
    assert_eq!(stream.clone_dtoh(&y).unwrap(), [22.0]);
}

/// Asserts that `launch` is refused for `finding` in a capture, which goes on to make a good graph.
#[track_caller]
pub fn assert_refused_in_capture(
    gpu: &Gpu,
    stream: &Arc<CudaStream>,
    finding: &str,
    launch: impl FnOnce() -> Result<()>,
) {
    let (narrow, out) = (gpu.kernel("narrow"), stream.alloc_zeros::<i32>(1).unwrap());
    // An address is captured whether or not events are tracked.
    let address = DevicePointer::new(&out);
    let mut refusal = Ok(());
    let graph = capture(stream, || {
        refusal = launch();
        unsafe { narrow.launch(stream, ONE, (address, 7)) }.unwrap();
    });
    gpu.refused(refusal, &[finding]);
    graph.launch().unwrap();
    assert_eq!(stream.clone_dtoh(&out).unwrap(), [7]);
}

/// Bindings look a kernel up at its first launch, when the driver may still have to load its code.
/// For a name that a binary lacks, we load a second copy of the binary and unload it again.
fn looking_up_kernels_leaves_a_capture_intact(gpu: &Gpu) {
    gpu.stop_tracking();
    let (stream, kernels) = (gpu.new_stream(), shapes::Kernels::load(&gpu.context).unwrap());
    let binary = Module::load(&gpu.context, TYPED).unwrap();
    let mut y = stream.alloc_zeros::<i32>(1).unwrap();
    let graph = capture(&stream, || {
        let arguments = shapes::OffsetArgs { y: &mut y, by: 3_i32 };
        unsafe { kernels.offset(&stream, ONE, arguments) }.unwrap();
        binary.kernel("affine").unwrap();
        assert!(matches!(binary.kernel("absent"), Err(Error::UnknownName { .. })));
    });
    graph.launch().unwrap();
    assert_eq!(stream.clone_dtoh(&y).unwrap(), [3]);
}

fn a_refusal_for_geometry_leaves_a_capture_intact(gpu: &Gpu) {
    gpu.stop_tracking();
    let (stream, one) = (gpu.new_stream(), (1, 1, 1));
    let cases = [
        ("idle", shape((0, 1, 1), one), "empty-launch"),
        ("idle", shape(one, (2048, 1, 1)), "dimension-limit"),
        ("idle", shape((1, 65_536, 1), one), "dimension-limit"),
        ("idle", LaunchConfig { shared_mem_bytes: 100_000, ..ONE }, "shared-memory"),
        ("bounded", shape(one, (129, 1, 1)), "block-over-bounds"),
        ("clustered", shape((3, 1, 1), one), "cluster-size"),
    ];
    for (name, config, finding) in cases {
        // A kernel under a policy of its own has seen no launch yet.
        let kernel = gpu.kernel(name).with_policy(Policy::default());
        let launch = |config| unsafe { kernel.launch(&stream, config, ()) };
        assert_refused_in_capture(gpu, &stream, finding, || launch(config));
        launch(shape((2, 1, 1), one)).unwrap();
        assert_refused_in_capture(gpu, &stream, finding, || launch(config));
    }
    let (hungry, mut data) = (gpu.kernel("hungry"), zeros(&stream, 100));
    assert_refused_in_capture(gpu, &stream, "too-many-registers", || unsafe {
        hungry.launch(&stream, shape(one, (1024, 1, 1)), (&mut data,))
    });
}

fn a_refusal_of_a_cooperative_grid_leaves_a_capture_intact(gpu: &Gpu) {
    gpu.stop_tracking();
    let (stream, gather) = (gpu.new_stream(), gpu.kernel("gather"));
    assert_refused_in_capture(gpu, &stream, "cooperative-grid", || unsafe {
        gather.builder(&stream).launch_cooperative(shape((99_999, 1, 1), (256, 1, 1))).map(drop)
    });
}

/// The launch's context tracks events, and the buffer's have never been recorded.
fn a_buffer_of_a_second_context_value_can_be_captured(gpu: &Gpu) {
    let (kernels, owner, stream) = (Kernels::new(gpu), stream_of_second_value(), gpu.new_stream());
    for form in FORMS {
        let mut x = zeros(&owner, 1);
        let graph = capture(&stream, || kernels.fill(form, &stream, &mut x, 3.0).unwrap());
        graph.launch().unwrap();
        stream.synchronize().unwrap();
        assert_eq!(owner.clone_dtoh(&x).unwrap(), [3.0], "{form:?}");
    }
}

/// cudarc's own launch fails here, and takes the capture with it.
fn a_tracked_buffer_is_refused_before_it_spoils_a_capture(gpu: &Gpu) {
    let (kernels, stream) = (Kernels::new(gpu), gpu.new_stream());
    for form in FORMS.into_iter().filter(|&form| form != Form::Cudarc) {
        let (mut x, mut unused) = (zeros(&stream, 1), unsafe { stream.alloc(1) }.unwrap());
        let written = || kernels.fill(form, &stream, &mut x, 3.0);
        assert_refused_in_capture(gpu, &stream, "tracked-capture", written);
        let read = || kernels.copy(form, &stream, &mut unused, &x);
        assert_refused_in_capture(gpu, &stream, "tracked-capture", read);
        assert_eq!(stream.clone_dtoh(&x).unwrap(), [0.0], "{form:?}");
    }

    // The fix that the refusal names.
    let mut x = zeros(&stream, 1);
    gpu.stop_tracking();
    let graph = capture(&stream, || kernels.fill(Form::Struct, &stream, &mut x, 3.0).unwrap());
    graph.launch().unwrap();
    assert_eq!(stream.clone_dtoh(&x).unwrap(), [3.0]);
}

/// cudarc tracks unified memory even with tracking off.
fn unified_memory_is_refused_before_it_spoils_a_capture(gpu: &Gpu) {
    gpu.stop_tracking();
    let (stream, slow_fill) = (gpu.new_stream(), gpu.kernel("slow_fill"));
    let mut unified = unsafe { gpu.context.alloc_unified::<f32>(1, true) }.unwrap();
    let mut fill = |value: f32| unsafe { slow_fill.launch(&stream, ONE, (&mut unified, value)) };
    fill(1.0).unwrap();
    assert_refused_in_capture(gpu, &stream, "tracked-capture", || fill(2.0));
    assert_eq!(unified.as_slice().unwrap(), [1.0]);
}

fn the_first_conversion_of_a_copier_can_be_captured(gpu: &Gpu) {
    gpu.stop_tracking();
    let stream = gpu.new_stream();
    let (x, copier) = (stream.clone_htod(&[1.0_f32, 2.0]).unwrap(), Copier::new(&stream));
    let mut y = stream.alloc_zeros::<f64>(2).unwrap();
    let graph = capture(&stream, || copier.copy_into(&x, &mut y).unwrap());
    assert_eq!(stream.clone_dtoh(&y).unwrap(), [0.0, 0.0]);
    graph.launch().unwrap();
    assert_eq!(stream.clone_dtoh(&y).unwrap(), [1.0, 2.0]);
}

fn a_graph_keeps_working_after_its_copier_is_dropped(gpu: &Gpu) {
    gpu.stop_tracking();
    let stream = gpu.new_stream();
    let (x, copier) = (stream.clone_htod(&[1.0_f32, 2.0]).unwrap(), Copier::new(&stream));
    let mut y = stream.alloc_zeros::<f64>(2).unwrap();
    copier.copy_into(&x, &mut y).unwrap();
    let graph = capture(&stream, || copier.copy_into(&x, &mut y).unwrap());
    drop(copier);
    // Another conversion, which a GPU may load where the first one was.
    let _: CudaSlice<u8> = Copier::new(&stream).lossy().copy(&x).unwrap();

    stream.memset_zeros(&mut y).unwrap();
    graph.launch().unwrap();
    assert_eq!(stream.clone_dtoh(&y).unwrap(), [1.0, 2.0]);
}

fn a_symbol_is_neither_read_nor_written_in_a_capture(gpu: &Gpu) {
    let (stream, accumulate) = (gpu.new_stream(), gpu.kernel("accumulate"));
    let total = gpu.module.symbol::<f32>("total").unwrap();
    let graph = capture(&stream, || {
        assert!(matches!(total.write(&stream, &9.0), Err(Error::Copy { .. })));
        assert!(matches!(total.read(&stream), Err(Error::Copy { .. })));
        unsafe { accumulate.launch(&stream, ONE, (2.0_f32,)) }.unwrap();
    });
    graph.launch().unwrap();
    assert_eq!(total.read(&stream).unwrap(), 2.0);
}
