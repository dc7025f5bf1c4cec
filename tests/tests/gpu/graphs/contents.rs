//! What a recording can hold besides launches: temporaries, copies, fills and forks.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, PushKernelArg};
use device_repr::{Copier, Graph, Null, Result};
use device_repr_tests::gpu::{Gpu, ONE};
use device_repr_tests::on_both_drivers;

use super::{add, firsts, floats, slow_fill, untracked_and_tracked};

on_both_drivers! {
    temporaries_copies_and_fills_are_replayed,
    forks_keep_the_order_of_the_program,
    a_stream_from_outside_can_be_drawn_in,
    cudarc_may_read_a_shared_buffer_itself_on_a_fork,
}

type View<'a> = CudaViewMut<'a, f32>;

/// A name, a closure for a recording of `y`, `z` and `x`, and what a replay leaves in `y` and `z`.
type Case = (&'static str, Work, [f32; 2]);
type Work = fn(&Gpu, &Arc<CudaStream>, &mut View, &mut View, &CudaView<f32>) -> Result<()>;

/// Before each replay, `y`, `z` and `x` are 1, 2 and 3.
fn assert_replays(gpu: &Gpu, cases: &[Case]) {
    untracked_and_tracked(gpu, |stream| {
        for &(name, work, expected) in cases {
            println!("{name}");
            let [mut y, mut z, x] = floats(gpu, [0.0, 0.0, 3.0]);
            let mut graph = Graph::record(stream, (&mut y, &mut z, &x), |stream, mut views| {
                work(gpu, stream, &mut views.0, &mut views.1, &views.2)
            })
            .expect(name);
            for _ in 0..2 {
                stream.memcpy_htod(&[1.0], &mut y).unwrap();
                stream.memcpy_htod(&[2.0], &mut z).unwrap();
                graph.launch(stream, (&mut y, &mut z, &x)).expect(name);
                assert_eq!(firsts(gpu, [&y, &z]), expected, "{name}");
            }
            assert!(!gpu.is_simulated() || gpu.simulator().take_faults().is_empty(), "{name}");
        }
    });
}

/// cudarc's own launch of `y[0] += x[0]`, which only its events order.
fn cudarc_add(gpu: &Gpu, stream: &CudaStream, y: &mut View, x: &CudaView<f32>) -> Result<()> {
    let kernel = gpu.kernel("add");
    let mut builder = stream.launch_builder(kernel.function());
    Ok(unsafe { builder.arg(y).arg(x).arg(&1.0_f32).arg(&1_u32).launch(ONE) }.map(drop)?)
}

#[rustfmt::skip]
fn temporaries_copies_and_fills_are_replayed(gpu: &Gpu) {
    assert_replays(gpu, &[
        ("temporaries that take each other's place", |gpu, stream, y, _, x| {
            (1_u8..4).try_for_each(|a| {
                let mut temporary = stream.alloc_zeros::<f32>(1)?;
                add(gpu, stream, &mut temporary, x, a.into())?;
                add(gpu, stream, &mut *y, &temporary, 1.0)
            })
        }, [19.0, 2.0]),
        ("an empty temporary", |gpu, stream, y, _, _| {
            let empty = stream.alloc_zeros::<f32>(0)?;
            gpu.module.safe_kernel("add")?.launch(stream, ONE, (y, &empty, 1.0_f32, 0_u32))
        }, [1.0, 2.0]),
        ("cudarc's copies, fills and launches", |gpu, stream, y, z, x| {
            stream.memcpy_dtod(&stream.clone_dtod(z)?, y)?;
            stream.memset_zeros(z)?;
            cudarc_add(gpu, stream, y, x)
        }, [5.0, 0.0]),
        ("a copier", |_, stream, y, _, x| {
            let copier = Copier::new(stream);
            copier.copy_into(&copier.copy::<f32, _>(x)?, y)
        }, [3.0, 2.0]),
        ("a copier that converts", |gpu, stream, y, z, x| {
            let copier = Copier::new(stream).lossy();
            add(gpu, stream, &mut *y, x, 1.25)?;
            let whole: CudaSlice<i16> = copier.copy(y)?;
            copier.copy_into(&copier.copy::<f64, _>(&whole)?, z)
        }, [4.75, 4.0]),
    ]);
}

#[rustfmt::skip]
fn forks_keep_the_order_of_the_program(gpu: &Gpu) {
    assert_replays(gpu, &[
        ("joined", |gpu, stream, y, z, x| {
            let fork = stream.fork()?;
            slow_fill(gpu, &fork, &mut *z, 5.0)?;
            add(gpu, stream, &mut *y, x, 1.0)?;
            stream.join(&fork)?;
            add(gpu, stream, y, &*z, 1.0)
        }, [9.0, 5.0]),
        ("never joined", |gpu, stream, y, z, x| {
            slow_fill(gpu, &*stream.fork()?, z, 5.0)?;
            add(gpu, stream, y, x, 1.0)
        }, [4.0, 5.0]),
        ("dropped before its result is used", |gpu, stream, y, z, _| {
            slow_fill(gpu, &*stream.fork()?, &mut *z, 5.0)?;
            Ok(stream.memcpy_dtod(z, y)?)
        }, [5.0, 5.0]),
        ("two readers and then a writer", |gpu, stream, y, z, _| {
            let (mut sum, slow, quick) = (stream.alloc_zeros::<f32>(1)?, stream.fork()?, stream.fork()?);
            slow_fill(gpu, &slow, &mut *y, 5.0)?;
            add(gpu, &slow, y, &*z, 1.0)?;
            add(gpu, &quick, &mut sum, &*z, 1.0)?;
            add(gpu, stream, z, &sum, 10.0)
        }, [7.0, 22.0]),
        ("a temporary that is freed while a fork reads it", |gpu, stream, y, z, x| {
            let (temporary, fork) = (stream.clone_dtod(x)?, stream.fork()?);
            slow_fill(gpu, &fork, &mut *y, 5.0)?;
            add(gpu, &fork, y, &temporary, 1.0)?;
            drop((fork, temporary));
            add(gpu, stream, z, &stream.alloc_zeros::<f32>(1)?, 1.0)
        }, [8.0, 2.0]),
        ("a temporary of a fork", |gpu, stream, y, _, _| {
            let mut temporary = stream.fork()?.alloc_zeros::<f32>(1)?;
            slow_fill(gpu, stream, &mut temporary, 5.0)?;
            add(gpu, stream, y, &temporary, 1.0)
        }, [6.0, 2.0]),
        ("a copier that converts on a fork", |gpu, stream, y, z, _| {
            let copier = Copier::new(&stream.fork()?).lossy();
            slow_fill(gpu, stream, &mut *z, 5.5)?;
            copier.copy_into(&copier.copy::<i32, _>(z)?, y)?;
            add(gpu, stream, y, Null, 1.0)
        }, [6.0, 5.5]),
        ("cudarc's launch on a fork", |gpu, stream, y, z, _| {
            let fork = stream.fork()?;
            slow_fill(gpu, stream, &mut *z, 5.0)?;
            cudarc_add(gpu, &fork, y, &z.as_view())?;
            add(gpu, stream, z, &*y, 1.0)
        }, [6.0, 11.0]),
    ]);
}

fn a_stream_from_outside_can_be_drawn_in(gpu: &Gpu) {
    let (second, [mut y, mut z, x]) = (gpu.new_stream(), floats(gpu, [1.0, 2.0, 3.0]));
    let lent = (&mut y, &mut z, &x);
    let mut graph = Graph::record(&gpu.stream, lent, |stream, (mut y, mut z, view)| {
        second.join(stream)?;
        slow_fill(gpu, &second, &mut z, 5.0)?;
        add(gpu, &second, &mut z, &x, 1.0)?;
        second.memcpy_dtod(&view, &mut y)?;
        add(gpu, stream, &mut y, &z, 1.0)
    })
    .unwrap();
    assert_eq!(firsts(gpu, [&y, &z]), [1.0, 2.0]);
    graph.launch(&second, (&mut y, &mut z, &x)).unwrap();
    assert_eq!(firsts(gpu, [&y, &z]), [11.0, 8.0]);
}

/// cudarc then records the buffer's event in the capture, which shows only once the context tracks events.
fn cudarc_may_read_a_shared_buffer_itself_on_a_fork(gpu: &Gpu) {
    for panics in [false, true] {
        let [mut y, mut x] = floats(gpu, [1.0, 2.0]);
        let graph = catch_unwind(AssertUnwindSafe(|| {
            Graph::record(&gpu.stream, (&mut y, &x), |stream, (mut y, _)| -> Result<()> {
                stream.fork()?.memcpy_dtod(&x, &mut y)?;
                if panics { panic!("the user's own") } else { Ok(()) }
            })
        }));
        let tracked = gpu.new_stream();
        slow_fill(gpu, &tracked, &mut x, 5.0).unwrap();
        if let Ok(graph) = graph {
            graph.unwrap().launch(&tracked, (&mut y, &x)).unwrap();
        }
        assert_eq!(firsts(gpu, [&y, &x]), [if panics { 1.0 } else { 5.0 }, 5.0]);
    }
}
