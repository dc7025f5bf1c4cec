//! The driver's own rules, with none of our code involved. These pass on both drivers, which is the
//! evidence that the simulator has them right.

use std::sync::Arc;

use cudarc::driver::sys::CUresult::{self, *};
use cudarc::driver::sys::CUstreamCaptureMode::{self, *};
use cudarc::driver::sys::CUstreamCaptureStatus::*;
use cudarc::driver::{CudaEvent, CudaStream, DriverError, LaunchConfig, result, sys};
use device_repr::DevicePointer;
use device_repr_tests::gpu::{Gpu, ONE, shape};
use device_repr_tests::on_both_drivers;

use crate::contexts::other_context;
use crate::forms::{Form, Kernels, zeros};

on_both_drivers! {
    a_capture_can_wait_only_for_its_own_events,
    a_stream_that_waits_for_a_captured_event_joins_the_capture,
    an_event_is_unusable_after_its_capture,
    a_rejected_launch_invalidates_a_capture,
    the_modes_decide_whose_waits_invalidate_a_capture,
    the_default_stream_takes_turns_with_the_per_thread_stream,
    a_launch_and_a_record_need_a_stream_of_their_context,
    an_address_is_known_until_its_free_is_queued,
}

pub fn code<T>(result: Result<T, DriverError>) -> CUresult {
    result.err().map_or(CUDA_SUCCESS, |error| error.0)
}

fn launch(gpu: &Gpu, stream: &CudaStream, config: LaunchConfig) -> CUresult {
    code(unsafe { stream.launch_builder(gpu.kernel("idle").function()).launch(config) })
}

/// Begins a capture with one kernel in it, and returns an event from after that kernel.
fn begin(gpu: &Gpu, stream: &CudaStream, mode: CUstreamCaptureMode) -> CudaEvent {
    stream.begin_capture(mode).unwrap();
    assert_eq!(launch(gpu, stream, ONE), CUDA_SUCCESS);
    stream.record_event(None).unwrap()
}

fn end(stream: &Arc<CudaStream>) -> CUresult {
    let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    code(stream.end_capture(flags))
}

fn a_capture_can_wait_only_for_its_own_events(gpu: &Gpu) {
    let (stream, other) = (gpu.new_stream(), gpu.new_stream());
    let (unrecorded, outside) = (gpu.context.new_event(None), other.record_event(None));
    other.synchronize().unwrap();

    let own = begin(gpu, &stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    stream.wait(&own).unwrap();
    stream.wait(&unrecorded.unwrap()).unwrap();
    assert_eq!(code(stream.wait(&outside.unwrap())), CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    assert_eq!(end(&stream), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);

    begin(gpu, &stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    let theirs = begin(gpu, &other, CU_STREAM_CAPTURE_MODE_RELAXED);
    assert_eq!(code(stream.wait(&theirs)), CUDA_ERROR_STREAM_CAPTURE_MERGE);
    assert_eq!([end(&stream), end(&other)], [CUDA_ERROR_STREAM_CAPTURE_INVALIDATED; 2]);
}

fn a_stream_that_waits_for_a_captured_event_joins_the_capture(gpu: &Gpu) {
    let (stream, other) = (gpu.new_stream(), gpu.new_stream());
    let cases = [
        (false, false, CUDA_SUCCESS),
        (true, false, CUDA_ERROR_STREAM_CAPTURE_UNJOINED),
        (true, true, CUDA_SUCCESS),
    ];
    for (has_work, joins_back, expected) in cases {
        other.wait(&begin(gpu, &stream, CU_STREAM_CAPTURE_MODE_GLOBAL)).unwrap();
        assert_eq!(other.capture_status(), Ok(CU_STREAM_CAPTURE_STATUS_ACTIVE));
        if has_work {
            assert_eq!(launch(gpu, &other, ONE), CUDA_SUCCESS);
        }
        if joins_back {
            stream.join(&other).unwrap();
        }
        assert_eq!(end(&stream), expected);
        assert_eq!(other.capture_status(), Ok(CU_STREAM_CAPTURE_STATUS_NONE));
    }

    let captured = begin(gpu, &stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    assert_eq!(code(gpu.stream.wait(&captured)), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    assert_eq!(end(&stream), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

fn an_event_is_unusable_after_its_capture(gpu: &Gpu) {
    let stream = gpu.new_stream();
    let event = begin(gpu, &stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    assert_eq!(code(event.try_is_complete()), CUDA_ERROR_CAPTURED_EVENT);
    assert_eq!(end(&stream), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);

    let event = begin(gpu, &stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    assert_eq!(end(&stream), CUDA_SUCCESS);
    assert_eq!(code(stream.wait(&event)), CUDA_ERROR_INVALID_VALUE);
    assert_eq!(code(event.synchronize()), CUDA_ERROR_INVALID_VALUE);
    event.record(&stream).unwrap();
    event.synchronize().unwrap();
}

fn a_rejected_launch_invalidates_a_capture(gpu: &Gpu) {
    let stream = gpu.new_stream();
    begin(gpu, &stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    assert_eq!(launch(gpu, &stream, shape((0, 1, 1), (1, 1, 1))), CUDA_ERROR_INVALID_VALUE);
    assert_eq!(stream.capture_status(), Ok(CU_STREAM_CAPTURE_STATUS_INVALIDATED));
    assert_eq!(launch(gpu, &stream, ONE), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    assert_eq!(end(&stream), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

fn the_modes_decide_whose_waits_invalidate_a_capture(gpu: &Gpu) {
    const GLOBAL: CUstreamCaptureMode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    const LOCAL: CUstreamCaptureMode = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
    const RELAXED: CUstreamCaptureMode = CU_STREAM_CAPTURE_MODE_RELAXED;
    let (stream, other) = (gpu.new_stream(), gpu.new_stream());
    let wait_in = |mut mode| unsafe {
        sys::cuThreadExchangeStreamCaptureMode(&mut mode).result().unwrap();
        let result = other.synchronize();
        sys::cuThreadExchangeStreamCaptureMode(&mut mode).result().unwrap();
        result
    };
    // The capture's mode, the waiting thread's, and whether the capturing thread or another may wait.
    let cases = [
        (GLOBAL, GLOBAL, [false, false]),
        (GLOBAL, LOCAL, [false, true]),
        (GLOBAL, RELAXED, [true, true]),
        (LOCAL, GLOBAL, [false, true]),
        (RELAXED, GLOBAL, [true, true]),
    ];
    for (capture, waiter, expected) in cases {
        begin(gpu, &stream, capture);
        let own = (wait_in(waiter).is_ok(), end(&stream) == CUDA_SUCCESS);
        begin(gpu, &stream, capture);
        let wait = std::thread::scope(|scope| scope.spawn(|| wait_in(waiter)).join().unwrap());
        let another = (wait.is_ok(), end(&stream) == CUDA_SUCCESS);
        assert_eq!([own, another], expected.map(|may| (may, may)), "{capture:?}, {waiter:?}");
    }
}

fn the_default_stream_takes_turns_with_the_per_thread_stream(gpu: &Gpu) {
    let (kernels, per_thread) = (Kernels::new(gpu), gpu.context.per_thread_stream());
    for (writer, reader) in [(&gpu.stream, &per_thread), (&per_thread, &gpu.stream)] {
        let mut x = zeros(writer, 1);
        kernels.fill(Form::Cudarc, writer, &mut x, 3.0).unwrap();
        assert_eq!(reader.clone_dtoh(&x).unwrap(), [3.0]);
    }
}

fn a_launch_and_a_record_need_a_stream_of_their_context(gpu: &Gpu) {
    let (ours, theirs) = (gpu.new_stream(), other_context(gpu).new_stream().unwrap());
    assert_eq!(launch(gpu, &theirs, ONE), CUDA_ERROR_INVALID_HANDLE);
    let event = theirs.record_event(None).unwrap();
    ours.wait(&event).unwrap();
    let record = unsafe { result::event::record(event.cu_event(), ours.cu_stream()) };
    assert_eq!(code(record), CUDA_ERROR_INVALID_HANDLE);
}

fn an_address_is_known_until_its_free_is_queued(gpu: &Gpu) {
    let range_of = |address| {
        let (mut start, mut len) = (0, 0);
        let found = unsafe { sys::cuMemGetAddressRange_v2(&mut start, &mut len, address) };
        found.result().map(|()| (start, len))
    };
    let buffer = zeros(&gpu.stream, 250);
    let start = DevicePointer::new(&buffer).address();
    assert_eq!(range_of(start + 8), Ok((start, 1000)));
    assert_eq!(code(range_of(start + 1000)), CUDA_ERROR_NOT_FOUND);
    assert_eq!(code(range_of((&raw const start).addr() as u64)), CUDA_ERROR_NOT_FOUND);
    drop(buffer);
    assert_eq!(code(range_of(start)), CUDA_ERROR_NOT_FOUND);
}
