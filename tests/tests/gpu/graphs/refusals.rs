//! What a recording and a replay refuse, and that all is usable afterwards.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use cudarc::driver::sys::CUgraphInstantiate_flags;
use cudarc::driver::{CudaSlice, CudaStream, CudaViewMut};
use device_repr::{Copier, Error, Graph, Module, Null, Result, cast};
use device_repr_tests::fixtures::DEVICE;
use device_repr_tests::gpu::{Gpu, ONE, shape};
use device_repr_tests::on_both_drivers;

use super::{
    add, assert_says, assert_usable, download, firsts, floats, record_sum, slow_fill,
    untracked_and_tracked, upload,
};
use crate::contexts::other_context;
use crate::safe_refusals::while_capturing;

on_both_drivers! {
    a_refused_launch_is_named_and_the_recording_goes_on,
    a_recording_that_could_not_be_replayed_is_refused,
    a_copy_through_the_host_slice_of_a_lent_buffer_is_refused,
    a_temporary_that_escapes_is_refused_wherever_it_goes,
    cudarc_cannot_use_a_view_on_another_stream,
    a_replay_has_to_be_lent_what_was_recorded,
    a_replay_refuses_a_stream_that_cannot_keep_its_buffers,
    an_error_or_a_panic_ends_the_recording,
    a_kept_clone_of_the_stream_is_an_ordinary_stream,
    a_weak_reference_to_the_closures_context_keeps_the_users,
}

fn a_refused_launch_is_named_and_the_recording_goes_on(gpu: &Gpu) {
    let (safe, unchecked) = (gpu.module.safe_kernel("add").unwrap(), gpu.kernel("add"));
    untracked_and_tracked(gpu, |outer| {
        let ([mut y, mut other, x], mut refused) = (floats(gpu, [1.0, 2.0, 3.0]), Vec::new());
        let mut graph = Graph::record(outer, (&mut y, &x), |stream, (mut y, x)| {
            let two = shape((1, 1, 1), (2, 1, 1));
            refused = vec![
                ("not-lent", "x", add(gpu, stream, &mut y, &other, 1.0)),
                ("not-lent", "y", add(gpu, &*stream.fork()?, &mut other, &x, 1.0)),
                ("not-lent", "x", unsafe {
                    unchecked.launch(stream, ONE, (&mut y, &other, 1.0_f32, 1_u32))
                }),
                ("outside-recording", "y", add(gpu, outer, &mut y, &other, 1.0)),
                ("argument-kind", "a", safe.launch(stream, ONE, (&mut y, &x, 1, 1_u32))),
                ("out-of-bounds", "y", safe.launch(stream, two, (&mut y, Null, 1.0_f32, 2_u32))),
                ("out-of-bounds", "x", unsafe {
                    let (mut long, short) =
                        (stream.alloc_zeros::<f32>(2)?, stream.alloc_zeros::<f32>(1)?);
                    unchecked.launch(stream, two, (&mut long, &short, 1.0_f32, 2_u32))
                }),
                ("write-through-shared-borrow", "y", add(gpu, stream, &x, Null, 1.0)),
            ];
            add(gpu, stream, &mut y, &x, 1.0)
        })
        .unwrap();
        for (name, parameter, launch) in refused {
            assert_eq!(gpu.refused(launch, &[name]).finding().path(), Some(parameter));
        }
        graph.launch(outer, (&mut y, &x)).unwrap();
        assert_eq!(firsts(gpu, [&y, &other, &x]), [4.0, 2.0, 3.0]);
    });
}

/// A closure's stream and view, and a buffer that was not lent.
type Misuse = fn(&Gpu, &Arc<CudaStream>, &mut CudaViewMut<f32>, &mut CudaSlice<f32>) -> Result<()>;

const NO_GRAPH_CAN_HOLD: &str = "a call that no graph can hold";
const HOST_COPY: &str = "copies to or from a slice of the host's";

fn a_recording_that_could_not_be_replayed_is_refused(gpu: &Gpu) {
    const FLAGS: CUgraphInstantiate_flags =
        CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    // With tracking, cudarc waits for the other buffer's events, and that spoils the capture.
    let on_other: [(&str, Misuse); 3] = [
        ("a copy reads 4 bytes", |_, stream, y, other| Ok(stream.memcpy_dtod(other, y)?)),
        ("a copy writes 4 bytes", |_, stream, y, other| Ok(stream.memcpy_dtod(y, other)?)),
        ("a fill writes 4 bytes", |_, stream, _, other| Ok(stream.memset_zeros(other)?)),
    ];
    let any: [(&str, Misuse); 10] = [
        (HOST_COPY, |_, stream, y, _| Ok(stream.memcpy_htod(&[5.0], y)?)),
        (HOST_COPY, |_, stream, y, _| Ok(stream.clone_dtoh(y).map(drop)?)),
        ("to or from the host", |_, stream, y, _| Copier::new(stream).upload_into(&[5.0_f32], y)),
        ("to or from the host", |_, stream, y, _| {
            Copier::new(stream).download_into(y, &mut [0_f32])
        }),
        ("lend that buffer", |_, stream, y, other| Copier::new(stream).copy_into(other, y)),
        ("no part of that", |gpu, _, y, other| Copier::new(&gpu.stream).copy_into(y, other)),
        (NO_GRAPH_CAN_HOLD, |_, stream, _, _| Ok(stream.synchronize()?)),
        (NO_GRAPH_CAN_HOLD, |_, stream, _, _| Ok(stream.end_capture(FLAGS).map(drop)?)),
        ("of another recording", |_, stream, y, _| {
            Graph::record(stream, y, |_, _| Ok(())).map(drop)
        }),
        ("cannot hold another", |gpu, stream, _, _| {
            Graph::record(&gpu.stream, (), |_, ()| Ok::<_, Error>(()))?.launch(stream, ())
        }),
    ];
    untracked_and_tracked(gpu, |outer| {
        let is_tracked = gpu.context.is_managing_stream_synchronization();
        let on_other =
            on_other.map(|(words, it)| (if is_tracked { NO_GRAPH_CAN_HOLD } else { words }, it));
        for (words, misuse) in on_other.into_iter().chain(any) {
            let [mut y, mut other] = floats(gpu, [1.0, 2.0]);
            let work =
                |stream: &Arc<_>, mut y: CudaViewMut<_>| misuse(gpu, stream, &mut y, &mut other);
            assert_says(Graph::record(outer, &mut y, work), words);
            assert_eq!(firsts(gpu, [&y, &other]), [1.0, 2.0]);
            assert_usable(gpu, outer, &mut other, &y);
            assert_usable(gpu, outer, &mut y, &other);
        }
    });
}

/// The bytes are `bool`s only now. The host could make them 7s before a replay.
fn a_copy_through_the_host_slice_of_a_lent_buffer_is_refused(gpu: &Gpu) {
    untracked_and_tracked(gpu, |outer| {
        let mut bytes = unsafe { gpu.context.alloc_unified::<u8>(4, true) }.unwrap();
        bytes.as_mut_slice().unwrap().fill(1);
        let mut flags = outer.alloc_zeros::<bool>(4).unwrap();
        let checked: &[bool] = bytemuck::checked::cast_slice(bytes.as_slice().unwrap());
        let graph = Graph::record(outer, (&mut flags, &bytes), |stream, (mut flags, _)| {
            Ok(stream.memcpy_htod(checked, &mut flags)?)
        });
        assert_says(graph, HOST_COPY);
        assert_eq!(download(gpu, &flags), [false; 4]);
    });
}

fn a_temporary_that_escapes_is_refused_wherever_it_goes(gpu: &Gpu) {
    type Escape = fn(CudaSlice<f32>, &mut CudaSlice<f32>, &mut Vec<CudaSlice<f32>>);
    let escapes: [Escape; 3] = [
        |temporary, _, _| std::mem::forget(temporary),
        |temporary, _, kept| kept.push(temporary),
        |temporary, outer, _| *outer = temporary,
    ];
    untracked_and_tracked(gpu, |outer| {
        let ([mut y, mut swapped, x], mut kept) = (floats(gpu, [1.0, 2.0, 3.0]), Vec::new());
        for escape in escapes {
            let graph = Graph::record(outer, (), |stream, ()| {
                escape(stream.alloc_zeros(1)?, &mut swapped, &mut kept);
                Ok(())
            });
            assert_says(graph, "outlives it");
        }
        for escaped in [&kept[0], &swapped] {
            gpu.refused(add(gpu, outer, &mut y, escaped, 1.0), &["outside-recording"]);
            assert_says(Copier::new(outer).copy_into(escaped, &mut y), "no part of that");
            assert_says(record_sum(gpu, &mut y, &x).launch(outer, (&mut y, escaped)), "no part of");
            assert_says(Graph::record(outer, escaped, |_, _| Ok(())), "of another recording");
            let named =
                Graph::record(outer, &mut y, |it, mut y| add(gpu, it, &mut y, escaped, 1.0));
            gpu.refused(named, &["not-lent"]);
        }
        drop((kept, swapped));
        assert_usable(gpu, outer, &mut y, &x);
    });
}

/// The stream waits for the view, which draws it into the recording or spoils that.
fn cudarc_cannot_use_a_view_on_another_stream(gpu: &Gpu) {
    let assert_refused = |outer: &Arc<CudaStream>| {
        let [mut y, mut other] = floats(gpu, [1.0, 2.0]);
        let graph = Graph::record(outer, &y, |_, y| Ok(outer.memcpy_dtod(&y, &mut other)?));
        assert_says(graph, "recording of a graph refused");
        assert_usable(gpu, outer, &mut y, &other);
    };
    untracked_and_tracked(gpu, assert_refused);
    assert_refused(&gpu.stream);
}

fn a_replay_has_to_be_lent_what_was_recorded(gpu: &Gpu) {
    untracked_and_tracked(gpu, |stream| {
        let [mut y, mut x, mut other] = [1.0_f32, 2.0, 3.0].map(|value| upload(gpu, &[value; 2]));
        let mut graph = record_sum(gpu, &mut y, &x);
        let bits = cast::<u32, _>(x.as_view()).unwrap();
        let retyped = graph.launch(stream, (&mut y, &bits));
        for (words, replay) in [
            ("buffer 2: it is `&[u32]` of 8 bytes", retyped),
            ("buffer 1: it is `&mut [f32]`", graph.launch(stream, (&mut other, &x))),
            ("buffer 2: it is `&[f32]`", graph.launch(stream, (&mut y, &other))),
            ("buffer 1: it was buffer 2 in the recording", graph.launch(stream, (&mut x, &y))),
            ("buffer 1: it is `&[f32]`", graph.launch(stream, (&y, &x))),
            ("buffer 2: it is `&[f32]` of 4 bytes", graph.launch(stream, (&mut y, &x.slice(..1)))),
            ("the recording had 2", graph.launch(stream, &mut y)),
            ("the recording had 2", graph.launch(stream, (&mut y, &x, &other))),
        ] {
            assert_says(replay, words);
        }
        std::mem::swap(&mut y, &mut other);
        assert_says(graph.launch(stream, (&mut y, &x)), "buffer 1");
        graph.launch(stream, (&mut other.as_view_mut(), &x.as_view())).unwrap();
        assert_eq!(firsts(gpu, [&other, &x, &y]), [3.0, 2.0, 3.0]);
    });
}

fn a_replay_refuses_a_stream_that_cannot_keep_its_buffers(gpu: &Gpu) {
    let [mut y, x] = floats(gpu, [1.0, 2.0]);
    let (mut graph, captured) = (record_sum(gpu, &mut y, &x), gpu.new_stream());
    let foreign = other_context(gpu).default_stream();
    let mut replay = |stream: &CudaStream| graph.launch(stream, (&mut y, &x));
    assert_says(replay(&foreign), "another context");
    assert_says(replay(&gpu.context.per_thread_stream()), "per-thread");
    assert_says(while_capturing(&captured, || replay(&captured)), "being captured");
    replay(&captured).unwrap();
    assert_eq!(firsts(gpu, [&y]), [3.0]);
}

fn an_error_or_a_panic_ends_the_recording(gpu: &Gpu) {
    untracked_and_tracked(gpu, |outer| {
        for panics in [false, true] {
            let [mut y, x] = floats(gpu, [1.0, 2.0]);
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                Graph::record::<_, Box<dyn std::error::Error>>(outer, &mut y, |stream, mut y| {
                    let (mut temporary, fork) = (stream.alloc_zeros::<f32>(1)?, stream.fork()?);
                    slow_fill(gpu, &fork, &mut temporary, 5.0)?;
                    add(gpu, stream, &mut y, &temporary, 1.0)?;
                    if panics { panic!("the user's own") } else { Err("the user's own".into()) }
                })
            }));
            let said = match outcome {
                Ok(returned) => returned.unwrap_err().to_string(),
                Err(panic) => panic.downcast::<&str>().unwrap().to_string(),
            };
            assert_eq!((said.as_str(), firsts(gpu, [&y])), ("the user's own", [1.0]));
            assert_usable(gpu, outer, &mut y, &x);
        }
    });
}

fn a_kept_clone_of_the_stream_is_an_ordinary_stream(gpu: &Gpu) {
    untracked_and_tracked(gpu, |outer| {
        let ([mut y, x], mut kept) = (floats(gpu, [1.0, 2.0]), Vec::new());
        let references = Arc::strong_count(&gpu.context);
        let add = Module::load(&gpu.context, DEVICE).unwrap().safe_kernel("add").unwrap();
        let mut graph = Graph::record(outer, (&mut y, &x), |stream, (mut y, x)| {
            kept = vec![stream.clone(), stream.fork()?];
            add.launch(stream, ONE, (&mut y, &x, 1.0_f32, 1_u32))
        })
        .unwrap();
        for stream in &kept {
            graph.launch(stream, (&mut y, &x)).unwrap();
            add.launch(stream, ONE, (&mut y, &x, 10.0_f32, 1_u32)).unwrap();
        }
        assert_eq!(download(gpu, &y), [45.0]);
        drop((kept, add, graph));
        assert_eq!(Arc::strong_count(&gpu.context), references);
    });
}

fn a_weak_reference_to_the_closures_context_keeps_the_users(gpu: &Gpu) {
    let (references, mut kept) = (Arc::strong_count(&gpu.context), None);
    let graph = Graph::record(&gpu.stream, (), |stream, ()| {
        kept = Some(Arc::downgrade(stream.context()));
        Ok::<_, Error>(())
    });
    drop(graph.unwrap());
    assert!(Arc::strong_count(&gpu.context) > references);
    drop(kept);
    Graph::record(&gpu.stream, (), |_, ()| Ok::<_, Error>(())).unwrap();
    assert_eq!(Arc::strong_count(&gpu.context), references);
}
