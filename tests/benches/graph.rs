//! A graph of 100 small launches on 8 buffers, all lent with `&mut`, against a raw `cuGraphLaunch`.
//!
//!     cargo bench --bench graph    # on a GPU

// Each launch has one thread for each element, and the raw graph is dropped before its buffers.
#![allow(clippy::undocumented_unsafe_blocks)]

use std::sync::Arc;

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaGraph, CudaSlice, CudaStream, CudaViewMut, LaunchConfig, result};
use device_repr::{Graph, Kernel, Module, Result, SafeKernel};
use device_repr_tests::fixtures::DEVICE;
use device_repr_tests::gpu::shape;
use device_repr_tests::timing::{interleaved, seconds};

const LAUNCHES: usize = 100;
const BUFFERS: usize = 8;
const ELEMENTS: u32 = 256;
const CONFIG: LaunchConfig = shape((1, 1, 1), (ELEMENTS, 1, 1));
const BATCH: usize = 10;
const ROUNDS: usize = 60;

type Views<'a> = [CudaViewMut<'a, f32>; BUFFERS];

/// `add`, and then `shift` as the last launch, which an update can so name by itself.
struct Step {
    unchecked: [Kernel; 2],
    safe: [SafeKernel; 2],
}

impl Step {
    /// Makes the launches from number `first` on.
    fn launch(
        &self,
        stream: &CudaStream,
        views: &mut Views,
        is_safe: bool,
        first: usize,
        rate: f32,
    ) -> Result<()> {
        (first..LAUNCHES).try_for_each(|launch| {
            let [y, x] =
                views.get_disjoint_mut([launch % BUFFERS, (launch + 1) % BUFFERS]).unwrap();
            let (kernel, arguments) =
                (usize::from(launch + 1 == LAUNCHES), (y, &*x, rate, ELEMENTS));
            if is_safe {
                self.safe[kernel].launch(stream, CONFIG, arguments)
            } else {
                unsafe { self.unchecked[kernel].launch(stream, CONFIG, arguments) }
            }
        })
    }
}

struct SetUp {
    stream: Arc<CudaStream>,
    step: Step,
    buffers: [CudaSlice<f32>; BUFFERS],
}

impl SetUp {
    /// It has a `CudaContext` value of its own, since that is what tracks events or does not.
    fn new(is_tracked: bool) -> Self {
        let context = device_repr::context(0).unwrap();
        if !is_tracked {
            unsafe { context.disable_event_tracking() };
        }
        let (stream, module) =
            (context.new_stream().unwrap(), Module::load(&context, DEVICE).unwrap());
        let step = Step {
            unchecked: ["add", "shift"].map(|name| module.kernel(name).unwrap()),
            safe: ["add", "shift"].map(|name| module.safe_kernel(name).unwrap()),
        };
        let buffers = std::array::from_fn(|_| stream.alloc_zeros(ELEMENTS as usize).unwrap());
        Self { stream, step, buffers }
    }

    fn one_by_one(&mut self) {
        let views = &mut self.buffers.each_mut().map(CudaSlice::as_view_mut);
        self.step.launch(&self.stream, views, false, 0, 0.0).unwrap();
    }

    /// cudarc's capture of the `unsafe` launches.
    fn capture(&mut self) -> CudaGraph {
        let context = self.stream.context().clone();
        let was_tracking = context.is_event_tracking();
        unsafe { context.disable_event_tracking() };
        self.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED).unwrap();
        self.one_by_one();
        let graph = self.stream.end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap();
        if was_tracking {
            unsafe { context.enable_event_tracking() };
        }
        graph
    }

    fn record(&mut self, is_safe: bool) -> Graph {
        Graph::record(&self.stream, self.buffers.each_mut(), |stream, mut views| {
            self.step.launch(stream, &mut views, is_safe, 0, 0.0)
        })
        .unwrap()
    }

    fn replay(&mut self, graph: &mut Graph) {
        graph.launch(&self.stream, self.buffers.each_mut()).unwrap();
    }

    fn update(&mut self, graph: &mut Graph, launches: usize, rate: f32) {
        let views = &mut self.buffers.each_mut().map(CudaSlice::as_view_mut);
        graph
            .update(|stream| self.step.launch(stream, views, false, LAUNCHES - launches, rate))
            .unwrap();
    }
}

/// Microseconds for each of a batch of calls.
struct Times {
    host: f64,
    /// Each call is followed by a wait for the stream.
    until_done: f64,
    /// There is one wait, after the batch.
    queued: f64,
}

/// Times `call(row)` for each of the `ROWS`.
fn measure(stream: &CudaStream, mut call: impl FnMut(usize)) -> Vec<Times> {
    let wait = || stream.synchronize().unwrap();
    let times: [f64; 3 * ROWS.len()] = interleaved(ROUNDS, |contender| {
        let (row, column) = (contender / 3, contender % 3);
        // So the code and the graph are in the caches, as they are in a loop of steps.
        call(row);
        wait();
        let batch = || {
            for _ in 0..BATCH {
                call(row);
                if column == 1 {
                    wait();
                }
            }
            if column == 2 {
                wait();
            }
        };
        1e6 * seconds(batch) / BATCH as f64
    });
    times.chunks(3).map(|it| Times { host: it[0], until_done: it[1], queued: it[2] }).collect()
}

const ROWS: [&str; 9] = [
    "raw cuGraphLaunch",
    "raw, of a second capture",
    "replay",
    "replay of safe launches",
    "update of 1, and replay",
    "update of 100, and replay",
    "launches one by one",
    "cudarc's capture, dropped",
    "Graph::record, dropped",
];

fn table(title: &str, mut set_up: SetUp) {
    let stream = set_up.stream.clone();
    let raw = [set_up.capture(), set_up.capture()];
    let mut graphs = [false, true, false, false].map(|is_safe| set_up.record(is_safe));
    let mut rate = 0.0;
    let times = measure(&stream, |row| match row {
        0 | 1 => {
            unsafe { result::graph::launch(raw[row].cu_graph_exec(), stream.cu_stream()) }.unwrap()
        }
        2 | 3 => set_up.replay(&mut graphs[row - 2]),
        4 | 5 => {
            rate += 1e-9;
            set_up.update(&mut graphs[row - 2], if row == 4 { 1 } else { LAUNCHES }, rate);
            set_up.replay(&mut graphs[row - 2]);
        }
        6 => set_up.one_by_one(),
        7 => drop(set_up.capture()),
        _ => drop(set_up.record(false)),
    });
    println!(
        "\n{title}\n{:>26} {:>7} {:>17} {:>17}",
        "µs, and of raw", "host", "until done", "queued"
    );
    for (row, Times { host, until_done, queued }) in ROWS.iter().zip(&times) {
        let ratios = [until_done / times[0].until_done, queued / times[0].queued];
        println!(
            "{row:>26} {host:7.1} {until_done:9.1} {:7.3} {queued:9.1} {:7.3}",
            ratios[0], ratios[1]
        );
    }
}

fn main() {
    table("without event tracking", SetUp::new(false));
    table("with event tracking", SetUp::new(true));
}
