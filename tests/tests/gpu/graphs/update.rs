//! Giving recorded launches other values.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream};
use device_repr::{Copier, Graph, LaunchOptions, Null, Result};
use device_repr_tests::gpu::{Gpu, ONE, shape};
use device_repr_tests::on_both_drivers;

use super::{
    add, assert_says, download, firsts, floats, record_sum, slow_fill, untracked_and_tracked,
    upload,
};

on_both_drivers! {
    an_update_holds_from_the_next_replay_on,
    an_update_changes_the_grid_and_keeps_the_cluster,
    launches_pair_up_by_their_buffers_and_then_in_order,
    any_temporary_of_its_size_stands_for_a_recorded_one,
    a_refused_update_leaves_the_graph_unchanged,
    a_fill_in_an_update_is_named_and_its_buffer_stays_usable,
}

fn an_update_holds_from_the_next_replay_on(gpu: &Gpu) {
    untracked_and_tracked(gpu, |stream| {
        let [mut y, mut x] = floats(gpu, [0.0; 2]);
        let mut graph = record_sum(gpu, &mut y, &x);
        // On a GPU, the replays are still queued behind this when the updates come.
        slow_fill(gpu, stream, &mut x, 1.0).unwrap();
        for a in [10.0, 100.0, 1000.0] {
            graph.launch(stream, (&mut y, &x)).unwrap();
            graph.update(|stream| add(gpu, stream, &mut y, &x, a)).unwrap();
        }
        assert_eq!(firsts(gpu, [&y]), [111.0]);
    });
}

fn an_update_changes_the_grid_and_keeps_the_cluster(gpu: &Gpu) {
    let (add, cluster_shape) =
        (gpu.module.safe_kernel("add").unwrap(), gpu.kernel("cluster_shape"));
    let (mut y, mut cluster) = (upload(gpu, &[0.0_f32; 4]), upload(gpu, &[0_u32; 3]));
    let (pairs, grid) = (LaunchOptions::new().cluster((2, 1, 1)), |n| shape((n, 1, 1), (1, 1, 1)));
    let mut graph =
        Graph::record(&gpu.stream, (&mut y, &mut cluster), |stream, (mut y, mut out)| {
            add.launch_with(stream, grid(2), pairs, (&mut y, Null, 1.0_f32, 2_u32))?;
            unsafe { cluster_shape.launch_with(stream, grid(2), pairs, (&mut out,)) }
        })
        .unwrap();
    graph.launch(&gpu.stream, (&mut y, &mut cluster)).unwrap();
    let update = graph.update(|stream| {
        add.launch_with(stream, grid(4), pairs, (&mut y, Null, 10.0_f32, 4_u32))?;
        unsafe { cluster_shape.launch_with(stream, grid(6), pairs, (&mut cluster,)) }
    });
    update.unwrap();
    gpu.stream.memset_zeros(&mut cluster).unwrap();
    graph.launch(&gpu.stream, (&mut y, &mut cluster)).unwrap();
    assert_eq!(download(gpu, &y), [11.0, 11.0, 10.0, 10.0]);
    assert_eq!(download(gpu, &cluster), [2, 1, 1]);
}

fn launches_pair_up_by_their_buffers_and_then_in_order(gpu: &Gpu) {
    let [mut y, mut sum] = floats(gpu, [0.0; 2]);
    let mut graph = Graph::record(&gpu.stream, [&mut y, &mut sum], |stream, [mut y, mut sum]| {
        [1.0, 10.0, 100.0].into_iter().try_for_each(|weight| {
            add(gpu, stream, &mut y, Null, 0.0)?;
            add(gpu, stream, &mut sum, &y, weight)
        })
    })
    .unwrap();
    let steps = [1.0, 2.0, 4.0].into_iter();
    graph.update(|it| steps.into_iter().try_for_each(|a| add(gpu, it, &mut y, Null, a))).unwrap();
    graph.launch(&gpu.stream, [&mut y, &mut sum]).unwrap();
    assert_eq!(firsts(gpu, [&y, &sum]), [7.0, 731.0]);
}

fn any_temporary_of_its_size_stands_for_a_recorded_one(gpu: &Gpu) {
    let [mut y, x] = floats(gpu, [0.0, 3.0]);
    let mut graph = Graph::record(&gpu.stream, (&mut y, &x), |stream, (mut y, x)| {
        add(gpu, stream, &mut y, &stream.clone_dtod(&x)?, 1.0)
    })
    .unwrap();
    let mut update =
        |len| graph.update(|it| add(gpu, it, &mut y, &it.alloc_zeros::<f32>(len)?, 5.0));
    gpu.refused(update(2), &["not-recorded"]);
    update(1).unwrap();
    graph.launch(&gpu.stream, (&mut y, &x)).unwrap();
    assert_eq!(firsts(gpu, [&y]), [15.0]);
}

fn a_refused_update_leaves_the_graph_unchanged(gpu: &Gpu) {
    type Step<'a> = &'a dyn Fn(&Arc<CudaStream>, &mut CudaSlice<f32>) -> Result<()>;
    let kernel = gpu.module.safe_kernel("add").unwrap();
    let [mut y, mut z, x, other] = floats(gpu, [0.0, 0.0, 1.0, 1.0]);
    let mut graph =
        Graph::record(&gpu.stream, (&mut y, &mut z, &x), |stream, (mut y, mut z, x)| {
            add(gpu, stream, &mut y, &x, 1.0)?;
            (0..2).try_for_each(|_| add(gpu, stream, &mut z, Null, 1.0))
        })
        .unwrap();
    // Each wrong step comes after one that would be taken.
    let mut update = |wrong: Step| {
        graph
            .update(|stream| add(gpu, stream, &mut y, &x, 5.0).and_then(|()| wrong(stream, &mut z)))
    };
    let (two, first) = (shape((1, 1, 1), (2, 1, 1)), LaunchOptions::new().priority(-1));
    for (name, refused) in [
        ("argument-kind", update(&|it, z| kernel.launch(it, ONE, (z, Null, 5, 1_u32)))),
        ("out-of-bounds", update(&|it, z| kernel.launch(it, two, (z, Null, 5.0_f32, 2_u32)))),
        ("not-lent", update(&|it, z| add(gpu, it, z, &other, 5.0))),
        ("outside-recording", update(&|_, z| add(gpu, &gpu.stream, z, Null, 5.0))),
        ("not-recorded", update(&|it, z| add(gpu, it, z, &x, 5.0))),
        ("not-recorded", update(&|it, z| slow_fill(gpu, it, z, 5.0))),
        (
            "not-recorded",
            update(&|it, z| kernel.launch_with(it, ONE, first, (z, Null, 5_f32, 1_u32))),
        ),
        (
            "not-recorded",
            update(&|it, z| (0..3).try_for_each(|_| add(gpu, it, &mut *z, Null, 5.0))),
        ),
    ] {
        gpu.refused(refused, &[name]);
    }
    assert_says(update(&|it, z| add(gpu, it, z, Null, 5.0)), "`add` was recorded 2 times");
    assert_says(update(&|it, z| Ok(it.memcpy_dtod(&x, z)?)), "has queued a copy");
    assert_says(update(&|it, z| Copier::new(it).copy_into(&x, z)), "changes only launches");
    graph.launch(&gpu.stream, (&mut y, &mut z, &x)).unwrap();
    assert_eq!(firsts(gpu, [&y, &z]), [1.0, 2.0]);
}

/// The capture can wait for the buffer's events until the first replay has recorded them.
fn a_fill_in_an_update_is_named_and_its_buffer_stays_usable(gpu: &Gpu) {
    let ([mut y, x], tracked) = (floats(gpu, [0.0, 1.0]), gpu.new_stream());
    let mut graph = record_sum(gpu, &mut y, &x);
    for replays in [1.0, 2.0] {
        assert_says(graph.update(|stream| Ok(stream.memset_zeros(&mut y)?)), "a copy, a fill or");
        graph.launch(&tracked, (&mut y, &x)).unwrap();
        assert_eq!(firsts(gpu, [&y]), [replays]);
    }
}

#[test]
fn an_update_does_not_instantiate_the_graph_again() {
    let gpu = &Gpu::simulated();
    let instances =
        || gpu.simulator().take_calls().iter().filter(|call| call.contains("Instantiate")).count();
    let [mut y, x] = floats(gpu, [0.0, 1.0]);
    let mut graph = record_sum(gpu, &mut y, &x);
    assert_eq!(instances(), 1);
    graph.update(|stream| add(gpu, stream, &mut y, &x, 5.0)).unwrap();
    graph.launch(&gpu.stream, (&mut y, &x)).unwrap();
    assert_eq!((instances(), firsts(gpu, [&y])), (0, [5.0]));
}
