//! Whichever driver call fails, a graph's method says so or does its work, and can be tried again.

use cudarc::driver::sys::CUresult::{CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_UNKNOWN};
use device_repr::{Graph, Result};
use device_repr_tests::gpu::{Gpu, ONE};

use super::{assert_says, firsts, floats, record_sum};

/// Records, updates and replays, with the `failing` call made to fail: its name, and how many of that name
/// come before it. Returns the calls.
fn run(failing: Option<(&str, usize)>) -> Vec<&'static str> {
    println!("failing: {failing:?}");
    let gpu = &Gpu::simulated();
    let (shift, outer) = (gpu.module.safe_kernel("shift").unwrap(), gpu.new_stream());
    let [mut y, x] = floats(gpu, [0.0, 3.0]);
    // A context's first recording makes values of it, and cudarc would destroy it if `cuCtxGetCurrent`
    // failed then. No driver fails that call for a context that is current.
    record_sum(gpu, &mut y, &x);
    shift.launch(&outer, ONE, (&mut y, &x, 0.0_f32, 1_u32)).unwrap();
    let mut all = || -> Result<()> {
        let mut graph = Graph::record(&outer, (&mut y, &x), |stream, (mut y, x)| {
            let copy = stream.clone_dtod(&x)?;
            shift.launch(&*stream.fork()?, ONE, (&mut y, &copy, 1.0_f32, 1_u32))
        })?;
        graph.update(|stream| {
            shift.launch(stream, ONE, (&mut y, &stream.alloc_zeros::<f32>(1)?, 2.0_f32, 1_u32))
        })?;
        graph.launch(&outer, (&mut y, &x))
    };

    gpu.simulator().take_calls();
    if let Some((call, skip)) = failing {
        gpu.simulator().fail(call, skip, CUDA_ERROR_UNKNOWN);
    }
    let result = all();
    let calls = gpu.simulator().take_calls();
    gpu.simulator().cancel_failure();

    // A `Drop` has nowhere to put an error but the context.
    let left_behind = gpu.context.check_err();
    // This would fail if a capture were still open.
    gpu.context.synchronize().unwrap();
    if result.is_err() || left_behind.is_err() {
        assert!(failing.is_some(), "{result:?}, {left_behind:?}");
        all().unwrap();
    }
    assert_eq!(firsts(gpu, [&y]), [5.0]);
    calls
}

#[test]
fn a_graph_survives_the_failure_of_each_call() {
    let calls = run(None);
    assert!(calls.contains(&"cuGraphLaunch"), "{calls:?}");
    for (at, &call) in calls.iter().enumerate() {
        let skip = calls[..at].iter().filter(|&&earlier| earlier == call).count();
        run(Some((call, skip)));
    }
}

#[test]
fn a_launch_whose_node_is_not_found_spoils_the_recording() {
    let gpu = &Gpu::simulated();
    let fill = gpu.module.safe_kernel("slow_fill").unwrap();
    let recorded = Graph::record(&gpu.stream, (), |stream, ()| {
        // Only the launch's node can show that this is no temporary, and is gone before a replay.
        let mut freed = stream.context().default_stream().alloc_zeros::<f32>(1)?;
        // The third question comes after the driver has taken the launch.
        gpu.simulator().fail("cuStreamGetCaptureInfo", 2, CUDA_ERROR_UNKNOWN);
        fill.launch(stream, ONE, (&mut freed, 1.0_f32)).unwrap_err();
        Ok(())
    });
    assert_says(recorded, "recording of a graph refused");
}

#[test]
fn a_spoilt_recording_waits_for_the_device_though_no_memory_can_be_pinned() {
    let gpu = &Gpu::simulated();
    let recorded = Graph::record(&gpu.stream, (), |stream, ()| {
        gpu.simulator().take_calls();
        gpu.simulator().fail("cuMemHostAlloc", 0, CUDA_ERROR_OUT_OF_MEMORY);
        Ok(stream.synchronize()?)
    });
    assert_says(recorded, "a call that no graph can hold");
    let calls = gpu.simulator().take_calls();
    assert!(calls.contains(&"cuCtxSynchronize"), "{calls:?}");
}
