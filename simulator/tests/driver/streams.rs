//! The order of work on many streams, and in large graphs.

use std::sync::Arc;

use cudarc::driver::sys::CUgraphInstantiate_flags;
use cudarc::driver::sys::CUresult::CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
use cudarc::driver::{CudaGraph, CudaSlice, CudaStream, DriverError, PushKernelArg};
use device_repr_simulator::{Fault, start};

use crate::{Device, FOUR_THREADS};

/// A stream and a buffer, for which cudarc orders nothing.
fn untracked() -> (Arc<CudaStream>, CudaSlice<u8>) {
    let context = Device::open().context;
    unsafe { context.disable_event_tracking() };
    let stream = context.new_stream().unwrap();
    let buffer = stream.alloc_zeros(1).unwrap();
    (stream, buffer)
}

/// Writes `buffer` on thousands of forks in turn. If it `races`, the last is joined too late.
fn fork_and_join(stream: &Arc<CudaStream>, buffer: &mut CudaSlice<u8>, races: bool) {
    for rounds_left in (0..5000).rev() {
        let fork = stream.fork().unwrap();
        fork.memset_zeros(buffer).unwrap();
        if !(races && rounds_left == 0) {
            stream.join(&fork).unwrap();
        }
        stream.memset_zeros(buffer).unwrap();
        stream.join(&fork).unwrap();
    }
}

fn capture(stream: &Arc<CudaStream>, work: impl FnOnce()) -> Result<CudaGraph, DriverError> {
    stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    work();
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    Ok(stream.end_capture(flags)?.unwrap())
}

#[test]
fn the_last_of_many_forks_races_only_if_it_is_not_joined() {
    let (simulator, (stream, mut buffer)) = (start().unwrap(), untracked());
    for (races, expected) in [(false, &[][..]), (true, &["stream-race"])] {
        fork_and_join(&stream, &mut buffer, races);
        assert_eq!(Vec::from_iter(simulator.take_faults().iter().map(Fault::name)), expected);

        let graph = capture(&stream, || fork_and_join(&stream, &mut buffer, races)).unwrap();
        graph.launch().unwrap();
        if !races {
            graph.launch().unwrap();
        }
        assert_eq!(Vec::from_iter(simulator.take_faults().iter().map(Fault::name)), expected);
    }
}

#[test]
fn a_capture_with_a_loose_end_is_refused() {
    let (_simulator, (stream, mut buffer)) = (start().unwrap(), untracked());
    let graph = capture(&stream, || {
        let fork = stream.fork().unwrap();
        fork.memset_zeros(&mut buffer).unwrap();
        stream.join(&fork).unwrap();
        fork.memset_zeros(&mut buffer).unwrap();
    });
    assert_eq!(graph.err().unwrap().0, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
}

#[test]
fn a_report_about_two_streams_names_a_thread_and_a_line_of_each_kernel() {
    let (simulator, (first, _)) = (start().unwrap(), untracked());
    let mut buffer = first.alloc_zeros(4).unwrap();
    first.synchronize().unwrap();
    let (device, second) = (Device::open(), first.context().new_stream().unwrap());
    let count = device.module.load_function("count").unwrap();
    let launch = |stream: &Arc<CudaStream>, buffer: &mut CudaSlice<u32>| {
        unsafe { stream.launch_builder(&count).arg(buffer).launch(FOUR_THREADS) }.unwrap();
    };
    let witness =
        "kernel `count` writes element 0 in thread (0, 0, 0) of block (0, 0, 0), at line 11";
    let summary = || {
        let fault = simulator.take_faults().remove(0);
        assert!(
            fault.message().starts_with("argument 1: kernel `count` writes element 0"),
            "{fault}"
        );
        assert!(fault.witnesses().iter().all(|line| line.starts_with(witness)), "{fault}");
        (fault.name(), fault.witnesses().len())
    };

    launch(&first, &mut buffer);
    launch(&second, &mut buffer);
    assert_eq!(summary(), ("stream-race", 2));

    launch(&second, &mut buffer);
    drop(buffer);
    assert_eq!(summary(), ("use-after-free", 1));
}
