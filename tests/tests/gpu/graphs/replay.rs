//! What a replay computes, for each kind of buffer and of launch, and how it is ordered.

use std::sync::{Arc, Barrier};

use cudarc::driver::CudaSlice;
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use device_repr::{Copier, Graph, InPlace, LaunchOptions, Module, Null, Result};
use device_repr_tests::fixtures::DEVICE;
use device_repr_tests::gpu::{Gpu, ONE, queue, shape};
use device_repr_tests::on_both_drivers;
use device_repr_tests::shapes::{SafeKernels, SaxpyArgs};

use super::{add, download, firsts, floats, slow_fill, untracked_and_tracked, upload};

on_both_drivers! {
    only_a_replay_runs_the_work_and_it_sees_each_refill,
    a_replay_is_ordered_among_other_streams_like_one_launch,
    nothing_is_freed_or_unloaded_under_a_replay,
    lists_nest_and_hold_slices_views_and_empty_buffers,
    the_host_reads_and_refills_unified_memory_between_replays,
    every_form_of_launch_is_recorded,
    a_recorded_launch_keeps_its_options,
    other_threads_and_streams_work_while_a_recording_is_open,
    threads_can_launch_on_the_stream_of_one_recording,
    a_graph_does_not_spoil_a_capture_on_another_thread,
    a_dropped_graph_leaves_no_reference_to_the_context,
}

fn only_a_replay_runs_the_work_and_it_sees_each_refill(gpu: &Gpu) {
    untracked_and_tracked(gpu, |stream| {
        let [mut y, mut x] = floats(gpu, [1.0, 2.0]);
        let mut graph = Graph::record(stream, (&mut y, &x), |stream, (mut y, view)| {
            add(gpu, stream, &mut y, &view, 1.0)?;
            // What is lent with `&` can also be named as it is.
            add(gpu, stream, &mut y, &x, 10.0)
        })
        .unwrap();
        assert_eq!(firsts(gpu, [&y]), [1.0]);
        for (refill, sum) in [(2.0, 23.0), (100.0, 1123.0)] {
            stream.memcpy_htod(&[refill], &mut x).unwrap();
            graph.launch(stream, (&mut y, &x)).unwrap();
            assert_eq!(firsts(gpu, [&y]), [sum]);
        }
        graph.launch(stream, (&mut y, &mut x)).unwrap();
        assert_eq!(firsts(gpu, [&y]), [2223.0]);
    });
}

fn a_replay_is_ordered_among_other_streams_like_one_launch(gpu: &Gpu) {
    let [before, replaying, after] = [(); 3].map(|()| gpu.new_stream());
    let [mut y, mut x] = floats(gpu, [0.0; 2]);
    let mut graph = Graph::record(&replaying, (&mut y, &x), |stream, (mut y, x)| {
        slow_fill(gpu, stream, &mut y, 1.0)?;
        add(gpu, stream, &mut y, &x, 1.0)
    })
    .unwrap();
    for value in [2.0, 3.0] {
        slow_fill(gpu, &before, &mut x, 9.0).unwrap();
        slow_fill(gpu, &before, &mut x, value).unwrap();
        graph.launch(&replaying, (&mut y, &x)).unwrap();
        after.memset_zeros(&mut x).unwrap();
        assert_eq!(after.clone_dtoh(&y).unwrap(), [1.0 + value]);
    }
}

fn nothing_is_freed_or_unloaded_under_a_replay(gpu: &Gpu) {
    for is_tracked in [true, false] {
        if !is_tracked {
            gpu.stop_tracking();
        }
        let [mut y, mut freed] = floats(gpu, [0.0; 2]);
        let mut graph =
            Graph::record(&gpu.stream, [&mut y, &mut freed], |stream, [mut y, mut z]| {
                let module = Module::load(&gpu.context, DEVICE)?;
                module.safe_kernel("slow_fill")?.launch(stream, ONE, (&mut z, 1.0_f32))?;
                unsafe { module.kernel("slow_fill")?.launch(stream, ONE, (&mut y, 2.0_f32)) }
            })
            .unwrap();
        graph.launch(&gpu.new_stream(), [&mut y, &mut freed]).unwrap();
        drop(freed);
        let successor = gpu.stream.alloc_zeros(1).unwrap();
        drop(graph);
        assert_eq!(firsts(gpu, [&y, &successor]), [2.0, 0.0]);
    }
}

fn lists_nest_and_hold_slices_views_and_empty_buffers(gpu: &Gpu) {
    untracked_and_tracked(gpu, |stream| {
        let (mut whole, table) = (upload(gpu, &[0.0_f32; 2]), upload(gpu, &[7.0_f32, 8.0]));
        let (mut many, mut empty) = (floats(gpu, [1.0, 2.0, 3.0]), stream.null::<f32>().unwrap());
        let ((mut left, mut right), x) = (whole.split_at_mut(1), table.slice(1..));
        let lent = (([&mut left, &mut right], &x), Vec::from_iter(&mut many), &mut empty);
        let mut graph = Graph::record(stream, lent, |stream, ((halves, x), many, mut empty)| {
            for (mut y, a) in halves.into_iter().chain(many).zip(1_u8..) {
                add(gpu, stream, &mut y, &x, a.into())?;
            }
            gpu.module.safe_kernel("add")?.launch(stream, ONE, (&mut empty, &x, 1.0_f32, 0_u32))
        })
        .unwrap();
        let lent = (([&mut left, &mut right], &x), Vec::from_iter(&mut many), &mut empty);
        graph.launch(stream, lent).unwrap();
        assert_eq!(download(gpu, &whole), [8.0, 16.0]);
        assert_eq!(firsts(gpu, many.each_ref()), [25.0, 34.0, 43.0]);
        Graph::record(stream, (), |_, ()| Result::<()>::Ok(()))
            .unwrap()
            .launch(stream, ())
            .unwrap();
    });
}

fn the_host_reads_and_refills_unified_memory_between_replays(gpu: &Gpu) {
    untracked_and_tracked(gpu, |stream| {
        let [mut y, mut x] =
            [(); 2].map(|()| unsafe { gpu.context.alloc_unified::<f32>(2, true) }.unwrap());
        let mut graph = Graph::record(stream, (&mut y, &x), |stream, (mut y, view)| {
            stream.memcpy_dtod(&view, &mut y)?;
            slow_fill(gpu, stream, &mut y, 1.0)?;
            add(gpu, stream, &mut y, &x, 1.0)
        })
        .unwrap();
        for value in [2.0, 3.0] {
            x.as_mut_slice().unwrap().fill(value);
            graph.launch(stream, (&mut y, &x)).unwrap();
            assert_eq!(y.as_slice().unwrap(), [1.0 + value, value]);
        }
    });
}

fn every_form_of_launch_is_recorded(gpu: &Gpu) {
    let (safe, unchecked) = (gpu.module.safe_kernel("add").unwrap(), gpu.kernel("add"));
    let generated = SafeKernels::load(&gpu.context).unwrap();
    untracked_and_tracked(gpu, |stream| {
        let [mut y, x] = floats(gpu, [0.0, 1.0]);
        let mut graph = Graph::record(stream, (&mut y, &x), |stream, (mut y, x)| {
            safe.launch(stream, ONE, (&mut y, &x, 1.0_f32, 1_u32))?;
            safe.builder(stream).arg(&mut y).arg(&x).arg(&2.0_f32).arg(&1_u32).launch(ONE)?;
            unsafe {
                unchecked.launch(stream, ONE, (&mut y, &x, 4.0_f32, 1_u32))?;
                let mut builder = unchecked.builder(stream);
                builder.arg(&mut y).arg(&x).arg(&8.0_f32).arg(&1_u32).launch(ONE)?;
                drop(builder);
                unchecked.launch_raw(stream, ONE, (&mut y, &x, 16.0_f32, 1_u32), queue)??;
            }
            generated.saxpy(stream, ONE, SaxpyArgs { y: &mut y, x: Null, a: 32.0, n: 1 })?;
            let both = InPlace::new(&mut y);
            add(gpu, stream, &both, &both, 1.0)
        })
        .unwrap();
        for expected in [126.0, 378.0] {
            graph.launch(stream, (&mut y, &x)).unwrap();
            assert_eq!(firsts(gpu, [&y]), [expected]);
        }
    });
}

fn a_recorded_launch_keeps_its_options(gpu: &Gpu) {
    let (mut cluster, [mut y, mut x]) = (upload(gpu, &[0_u32; 3]), floats(gpu, [0.0; 2]));
    let (none, grid) = (LaunchOptions::new(), shape((4, 3, 1), (1, 1, 1)));
    let lent = (&mut cluster, &mut y, &mut x);
    let mut graph =
        Graph::record(&gpu.stream, lent, |stream, (mut cluster, mut y, mut x)| unsafe {
            let options = none.cluster((2, 3, 1)).priority(-1);
            gpu.kernel("cluster_shape").launch_with(stream, grid, options, (&mut cluster,))?;
            gpu.kernel("gather").launch_with(stream, grid, none.cooperative(), ())?;
            slow_fill(gpu, stream, &mut x, 3.0)?;
            let options = none.programmatic_dependent();
            gpu.kernel("dependent_copy").launch_with(stream, ONE, options, (&mut y, &x))
        })
        .unwrap();
    graph.launch(&gpu.stream, (&mut cluster, &mut y, &mut x)).unwrap();
    assert_eq!((download(gpu, &cluster), firsts(gpu, [&y])), (vec![2, 3, 1], [3.0]));
}

fn other_threads_and_streams_work_while_a_recording_is_open(gpu: &Gpu) {
    let (kernel, both_are_open) = (gpu.module.safe_kernel("add").unwrap(), Barrier::new(2));
    let [mut first, mut second, mut a, mut b, x] = floats(gpu, [0.0, 0.0, 0.0, 0.0, 1.0]);
    let ordinary = gpu.new_stream();
    let record = |y: &mut CudaSlice<f32>, at_once: &mut CudaSlice<f32>, a: f32| {
        let graph = Graph::record(&ordinary, (y, &x), |stream, (mut y, view)| {
            both_are_open.wait();
            let recorded = kernel.launch(stream, ONE, (&mut y, &view, a, 1_u32));
            let run = kernel.launch(&ordinary, ONE, (at_once, &x, a, 1_u32));
            both_are_open.wait();
            recorded.and(run)
        });
        graph.unwrap()
    };
    let mut graphs = std::thread::scope(|scope| {
        let other = scope.spawn(|| record(&mut first, &mut a, 2.0));
        let ours = record(&mut second, &mut b, 3.0);
        [other.join().unwrap(), ours]
    });
    assert_eq!(firsts(gpu, [&first, &second, &a, &b]), [0.0, 0.0, 2.0, 3.0]);
    graphs[0].launch(&ordinary, (&mut first, &x)).unwrap();
    graphs[1].launch(&ordinary, (&mut second, &x)).unwrap();
    assert_eq!(firsts(gpu, [&first, &second, &a, &b]), [2.0, 3.0, 2.0, 3.0]);
}

fn threads_can_launch_on_the_stream_of_one_recording(gpu: &Gpu) {
    let kernel = &gpu.module.safe_kernel("add").unwrap();
    let [mut a, mut b, x] = floats(gpu, [0.0, 0.0, 1.0]);
    let graph = Graph::record(&gpu.stream, ([&mut a, &mut b], &x), |stream, (sums, x)| {
        let x = &x;
        std::thread::scope(|scope| {
            let threads = sums.map(|mut y| {
                let launch = move |_| kernel.launch(stream, ONE, (&mut y, x, 1.0_f32, 1_u32));
                scope.spawn(|| (0..200).try_for_each(launch))
            });
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    });
    graph.unwrap().launch(&gpu.stream, ([&mut a, &mut b], &x)).unwrap();
    assert_eq!(firsts(gpu, [&a, &b]), [200.0; 2]);
}

/// In the global mode, the driver spoils a capture if any thread loads, unloads, allocates or waits.
fn a_graph_does_not_spoil_a_capture_on_another_thread(gpu: &Gpu) {
    let ([mut y, x], [stream, captured]) =
        (floats(gpu, [0.0, 1.0]), [(); 2].map(|()| gpu.new_stream()));
    // The graph is left as the module's only owner.
    let kernel = Module::load(&gpu.context, DEVICE).unwrap().safe_kernel("add").unwrap();
    let whole_life = || -> Result<()> {
        let mut graph = Graph::record(&stream, (&mut y, &x), |stream, (mut y, x)| {
            kernel.launch(&*stream.fork()?, ONE, (&mut y, &stream.clone_dtod(&x)?, 1.0_f32, 1_u32))
        })?;
        graph.launch(&stream, (&mut y, &x))?;
        graph.update(|stream| {
            kernel.launch(stream, ONE, (&mut y, &stream.alloc_zeros::<f32>(1)?, 2.0_f32, 1_u32))
        })?;
        drop(kernel);
        graph.launch(&stream, (&mut y, &x))
    };
    captured.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    let lived = std::thread::scope(|scope| scope.spawn(whole_life).join().unwrap());
    let left_behind = gpu.context.check_err();
    let ended = captured.end_capture(CUgraphInstantiate_flags(0)).map(drop);
    assert!(
        lived.is_ok() && left_behind.and(ended).is_ok(),
        "{lived:?}, {left_behind:?}, {ended:?}"
    );
    assert_eq!(firsts(gpu, [&y]), [3.0]);
}

fn a_dropped_graph_leaves_no_reference_to_the_context(gpu: &Gpu) {
    fn is_send_and_sync(_: &(impl Send + Sync + 'static)) {}
    let [mut y, x] = floats(gpu, [0.0, 1.0]);
    // The first launch loads the kernel's checked copy, which the module keeps.
    add(gpu, &gpu.stream, &mut y, &x, 1.0).unwrap();
    let before = Arc::strong_count(&gpu.context);
    let mut graph = Graph::record(&gpu.stream, (&mut y, &x), |stream, (mut y, x)| {
        // This loads a module, which the graph keeps.
        Copier::new(stream).copy::<f64, _>(&x)?;
        add(gpu, stream, &mut y, &x, 1.0)
    })
    .unwrap();
    is_send_and_sync(&graph);
    graph.update(|stream| add(gpu, stream, &mut y, &x, 2.0)).unwrap();
    graph.launch(&gpu.stream, (&mut y, &x)).unwrap();
    drop(graph);
    assert_eq!((Arc::strong_count(&gpu.context), firsts(gpu, [&y])), (before, [3.0]));
}
