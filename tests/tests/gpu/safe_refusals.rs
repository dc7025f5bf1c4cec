//! What a safe launch refuses, under any policy.

use cudarc::driver::CudaStream;
use cudarc::driver::sys::CUgraphInstantiate_flags;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
use device_repr::{
    AssumeConst, DeviceOption, DevicePointer, DeviceRepr, InPlace, Level, Module, ModuleOptions,
    Null, OpaqueBuffer, Policy,
};
use device_repr_tests::fixtures::SAFE;
use device_repr_tests::gpu::{Gpu, ONE, shape};
use device_repr_tests::on_both_drivers;

use crate::safe_forms::{Packed, download, safe, upload};

on_both_drivers! {
    a_raw_address_is_refused_wherever_it_lies,
    a_mutable_buffer_has_to_take_any_bytes,
    a_captured_stream_is_refused_and_its_capture_goes_on,
    a_per_thread_stream_is_refused,
    types_and_geometry_are_checked_as_in_any_launch,
    the_dry_run_refuses_what_the_checks_would_stop,
    no_policy_lets_the_driver_read_past_an_argument,
}

fn a_raw_address_is_refused_wherever_it_lies(gpu: &Gpu) {
    let (embedding, stream) = (safe(gpu, "embedding").with_policy(Policy::lenient()), &gpu.stream);
    let (mut y, table, ids) = (upload(gpu, &[0.0_f32]), upload(gpu, &[1.0_f32]), upload(gpu, &[0]));
    let x = DevicePointer::new(&table);
    gpu.refused(embedding.launch(stream, ONE, (&mut y, x, &ids)), &["raw-address"]);
    gpu.refused(embedding.launch(stream, ONE, (&mut y, x.address(), &ids)), &["raw-address"]);
    gpu.refused(embedding.builder(stream).arg(&mut y).arg(&x).arg(&ids).check(), &["raw-address"]);

    let packed = safe(gpu, "packed").launch(stream, ONE, (&mut y, Packed { tag: 0, x, more: 0 }));
    assert_eq!(gpu.refused(packed, &["raw-address"]).finding().path(), Some("p.x"));
    let absent = DeviceOption::<DevicePointer<f32>>::None;
    gpu.refused(safe(gpu, "maybe").launch(stream, ONE, (absent,)), &["raw-address"]);
    assert_eq!(download(gpu, &y), [0.0]);
}

fn a_mutable_buffer_has_to_take_any_bytes(gpu: &Gpu) {
    #[derive(Clone, Copy, DeviceRepr)]
    #[repr(u8)]
    enum Mode {
        Only,
    }
    #[derive(Clone, Copy, DeviceRepr)]
    #[repr(C)]
    struct Tagged<T> {
        tags: [T; 1],
        value: u32,
    }

    let (kernel, stream) = (safe(gpu, "any_bytes").with_policy(Policy::lenient()), &gpu.stream);
    let mut flags = upload(gpu, &[false]);
    let mut modes = upload(gpu, &[Tagged { tags: [Mode::Only], value: 0 }]);
    for launch in [
        kernel.launch(stream, ONE, (&mut flags,)),
        kernel.launch(stream, ONE, (Some(&mut flags.slice_mut(..)),)),
        kernel.launch(stream, ONE, (&InPlace::new(&mut flags),)),
        kernel.launch(stream, ONE, (AssumeConst(&mut flags),)),
        kernel.launch(stream, ONE, (OpaqueBuffer(&mut flags),)),
        kernel.launch(stream, ONE, (&mut modes,)),
    ] {
        gpu.refused(launch, &["restricted-element"]);
    }
    assert_eq!(download(gpu, &flags), [false]);

    // Padding may hold anything.
    let mut padded = upload(gpu, &[Tagged { tags: [0_u8], value: 0 }]);
    kernel.launch(stream, ONE, (&mut padded,)).unwrap();
    assert_eq!(download(gpu, &padded)[0].tags, [7]);
}

/// Runs `work` during a capture of `stream`, which has to survive that.
pub fn while_capturing<T>(stream: &std::sync::Arc<CudaStream>, work: impl FnOnce() -> T) -> T {
    stream.begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED).unwrap();
    let outcome = work();
    let graph = stream
        .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    graph.unwrap().unwrap().launch().unwrap();
    outcome
}

fn a_captured_stream_is_refused_and_its_capture_goes_on(gpu: &Gpu) {
    let (narrow, captured) = (gpu.module.safe_kernel("narrow").unwrap(), gpu.new_stream());
    let (mut out, other) = (captured.alloc_zeros::<i32>(1).unwrap(), gpu.new_stream());
    for stream in [&captured, &other] {
        let launch = while_capturing(&captured, || narrow.launch(stream, ONE, (&mut out, 1)));
        gpu.refused(launch, &["safe-capture"]);
    }
    assert_eq!(download(gpu, &out), [0]);
}

fn a_per_thread_stream_is_refused(gpu: &Gpu) {
    let (narrow, own) =
        (gpu.module.safe_kernel("narrow").unwrap(), gpu.context.per_thread_stream());
    gpu.refused(narrow.launch(&own, ONE, (&mut upload(gpu, &[0]), 1)), &["per-thread-stream"]);
    let mut out = own.alloc_zeros::<i32>(1).unwrap();
    let launch = narrow.launch(&gpu.stream, ONE, (&mut out, 1));
    assert_eq!(gpu.refused(launch, &["per-thread-stream"]).finding().path(), Some("out"));
}

fn types_and_geometry_are_checked_as_in_any_launch(gpu: &Gpu) {
    let (narrow, mut out) = (gpu.module.safe_kernel("narrow").unwrap(), upload(gpu, &[0]));
    gpu.refused(narrow.launch(&gpu.stream, ONE, (&mut out, 1.0_f32)), &["argument-kind"]);
    gpu.refused(narrow.launch(&gpu.stream, ONE, (&mut out,)), &["missing-argument"]);
    let bounded = gpu.module.safe_kernel("bounded").unwrap();
    gpu.refused(
        bounded.launch(&gpu.stream, shape((1, 1, 1), (256, 1, 1)), ()),
        &["block-over-bounds"],
    );
}

fn the_dry_run_refuses_what_the_checks_would_stop(gpu: &Gpu) {
    let (shift, stream) = (gpu.module.safe_kernel("shift").unwrap(), &gpu.stream);
    let (mut y, x) = (upload(gpu, &[0.0_f32; 2]), upload(gpu, &[0.0_f32; 2]));
    let (config, a) = (shape((1, 1, 1), (2, 1, 1)), 1.0_f32);
    gpu.refused(shift.launch(stream, config, (&mut y, Null, a, 2_u32)), &["null-access"]);
    // An `unsafe` launch gets a warning for this one, and nothing for the next.
    gpu.refused(shift.launch(stream, config, (&mut y, &x.slice(..1), a, 2_u32)), &["outside-view"]);
    gpu.refused(shift.launch(stream, config, (&y, &x, a, 2_u32)), &["write-through-shared-borrow"]);
}

fn no_policy_lets_the_driver_read_past_an_argument(gpu: &Gpu) {
    for name in ["raw-address", "restricted-element", "safe-capture", "per-thread-stream"] {
        assert!(Policy::lenient().with(name, Level::Warn).is_err(), "{name}");
    }
    // The types that come with this PTX no longer describe its first parameter.
    let ptx = SAFE.replace("maybe_param_0[16]", "maybe_param_0[64]");
    assert_ne!(ptx, SAFE);
    let module: Module = ModuleOptions::new().dry_run(false).load(&gpu.context, ptx).unwrap();
    let maybe = module.with_policy(Policy::lenient()).safe_kernel("maybe").unwrap();
    gpu.refused(maybe.launch(&gpu.stream, ONE, ([0_u64; 2],)), &["argument-too-small"]);
}
