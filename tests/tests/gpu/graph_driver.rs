//! The driver's rules for captures, nodes and instances, which a recorded graph relies on.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use cudarc::driver::sys::CUgraphNodeType::*;
use cudarc::driver::sys::CUmemorytype::{
    self, CU_MEMORYTYPE_DEVICE as DEVICE, CU_MEMORYTYPE_HOST as HOST,
};
use cudarc::driver::sys::CUresult::{self, *};
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as RELAXED;
use cudarc::driver::sys::CUstreamCaptureStatus::{
    self, CU_STREAM_CAPTURE_STATUS_ACTIVE as ACTIVE,
    CU_STREAM_CAPTURE_STATUS_INVALIDATED as INVALIDATED, CU_STREAM_CAPTURE_STATUS_NONE as NONE,
};
use cudarc::driver::sys::{CUDA_KERNEL_NODE_PARAMS_v1, CUgraph, CUgraphExec, CUgraphNode};
use cudarc::driver::{CudaSlice, CudaStream, PushKernelArg, result, sys};
use device_repr::{DevicePointer, Kernel, LaunchOptions, Module};
use device_repr_tests::gpu::{Gpu, ONE, shape};
use device_repr_tests::{fixtures, on_both_drivers};

use crate::driver::code;
use crate::forms::zeros;

on_both_drivers! {
    each_node_keeps_its_handle_and_tells_its_work,
    only_the_origin_ends_a_capture,
    loose_ends_can_be_made_dependencies_of_the_origin,
    a_call_in_a_capture_may_fail_and_may_invalidate_it,
    a_wait_for_a_captured_event_depends_on_who_waits,
    a_graph_with_temporaries_takes_edges_and_runs_on_any_stream,
    new_parameters_reach_only_later_launches_of_one_instance,
    a_node_keeps_its_cluster_when_it_gets_new_parameters,
    an_unload_and_a_free_wait_for_the_launch_of_a_destroyed_graph,
}

/// Calls the driver by a symbol's name, since cudarc declares each for only some versions of CUDA.
macro_rules! call {
    (@inferred $argument:expr) => { _ };
    ($name:ident($($argument:expr),*)) => {
        sys::culib()
            .get::<unsafe extern "C" fn($(call!(@inferred $argument)),*) -> CUresult>(
                stringify!($name).as_bytes(),
            )
            .unwrap()($($argument),*)
    };
}

#[track_caller]
fn ok(result: CUresult) {
    assert_eq!(result, CUDA_SUCCESS);
}

/// What a call writes to its one out parameter.
#[track_caller]
fn ask<T>(call: impl FnOnce(*mut T) -> CUresult) -> T {
    let mut answer = std::mem::MaybeUninit::zeroed();
    ok(call(answer.as_mut_ptr()));
    unsafe { answer.assume_init() }
}

/// The nodes from a call that takes an array and its length.
fn listed(call: impl Fn(*mut CUgraphNode, *mut usize) -> CUresult) -> Vec<CUgraphNode> {
    let mut nodes = vec![null_mut(); ask(|count| call(null_mut(), count))];
    if !nodes.is_empty() {
        ok(call(nodes.as_mut_ptr(), &mut nodes.len()));
    }
    nodes
}

fn nodes_of(graph: CUgraph) -> Vec<CUgraphNode> {
    listed(|nodes, count| unsafe { sys::cuGraphGetNodes(graph, nodes, count) })
}

fn dependencies_of(node: CUgraphNode) -> Vec<CUgraphNode> {
    let found =
        listed(|nodes, count| unsafe { call!(cuGraphNodeGetDependencies(node, nodes, count)) });
    if !found.is_empty() {
        let (mut again, mut edges) = (vec![null_mut(); found.len()], vec![u64::MAX; found.len()]);
        let (nodes, data, count) = (again.as_mut_ptr(), edges.as_mut_ptr(), &mut found.len());
        ok(unsafe { call!(cuGraphNodeGetDependencies_v2(node, nodes, data, count)) });
        assert_eq!((&again, edges), (&found, vec![0; found.len()]));
    }
    found
}

fn add_edge(graph: CUgraph, from: CUgraphNode, to: CUgraphNode) -> CUresult {
    unsafe { call!(cuGraphAddDependencies(graph, &from, &to, 1_usize)) }
}

fn kernel_of(node: CUgraphNode) -> CUDA_KERNEL_NODE_PARAMS_v1 {
    ask(|kernel| unsafe { call!(cuGraphKernelNodeGetParams(node, kernel)) })
}

#[derive(Debug, PartialEq)]
struct Info {
    status: CUstreamCaptureStatus,
    id: u64,
    graph: CUgraph,
    after: Vec<CUgraphNode>,
}

fn info(stream: &CudaStream) -> Info {
    let (mut status, mut id, mut graph) = (NONE, 0, null_mut());
    let (stream, mut nodes, mut count) = (stream.cu_stream(), null::<CUgraphNode>(), 0_usize);
    ok(unsafe {
        call!(cuStreamGetCaptureInfo_v2(
            stream,
            &mut status,
            &mut id,
            &mut graph,
            &mut nodes,
            &mut count
        ))
    });
    Info { status, id, graph, after: (0..count).map(|at| unsafe { *nodes.add(at) }).collect() }
}

// Values of `CUstreamUpdateCaptureDependencies_flags`.
const ADD: u32 = 0;
const SET: u32 = 1;

fn depend(stream: &CudaStream, nodes: &[CUgraphNode], flags: u32) {
    let (stream, count) = (stream.cu_stream(), nodes.len());
    let nodes = if count == 0 { null() } else { nodes.as_ptr() };
    ok(unsafe { call!(cuStreamUpdateCaptureDependencies(stream, nodes, count, flags)) });
}

struct Graph(CUgraph);

struct Instance(CUgraphExec);

impl Graph {
    fn instantiate(&self) -> Instance {
        Instance(ask(|instance| unsafe { sys::cuGraphInstantiateWithFlags(instance, self.0, 0) }))
    }
}

impl Instance {
    fn launch(&self, stream: &CudaStream) -> CUresult {
        unsafe { sys::cuGraphLaunch(self.0, stream.cu_stream()) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        ok(unsafe { sys::cuGraphDestroy(self.0) });
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        ok(unsafe { sys::cuGraphExecDestroy(self.0) });
    }
}

fn end(stream: &CudaStream) -> Result<Graph, CUresult> {
    unsafe { result::stream::end_capture(stream.cu_stream()) }.map(Graph).map_err(|error| error.0)
}

fn capture(stream: &CudaStream, work: impl FnOnce()) -> Graph {
    stream.begin_capture(RELAXED).unwrap();
    work();
    end(stream).unwrap()
}

fn untracked_streams(gpu: &Gpu) -> [Arc<CudaStream>; 2] {
    gpu.stop_tracking();
    [gpu.new_stream(), gpu.new_stream()]
}

fn address(buffer: &CudaSlice<f32>) -> u64 {
    DevicePointer::new(buffer).address()
}

fn allocate(stream: &CudaStream, len: usize) -> u64 {
    ask(|address| unsafe { sys::cuMemAllocAsync(address, len, stream.cu_stream()) })
}

fn free(stream: &CudaStream, address: u64) -> CUresult {
    unsafe { sys::cuMemFreeAsync(address, stream.cu_stream()) }
}

fn fill(stream: &CudaStream, to: u64, value: f32, count: usize) -> CUresult {
    unsafe { sys::cuMemsetD32Async(to, value.to_bits(), count, stream.cu_stream()) }
}

fn copy(stream: &CudaStream, to: u64, from: u64, len: usize) -> CUresult {
    unsafe { sys::cuMemcpyDtoDAsync_v2(to, from, len, stream.cu_stream()) }
}

fn upload(stream: &CudaStream, to: u64, from: u64) -> CUresult {
    unsafe { sys::cuMemcpyHtoDAsync_v2(to, from as _, 4, stream.cu_stream()) }
}

fn download(stream: &CudaStream, to: u64, from: u64) -> CUresult {
    unsafe { sys::cuMemcpyDtoHAsync_v2(to as _, from, 4, stream.cu_stream()) }
}

fn allocate_pinned() -> u64 {
    ask(|pinned| unsafe { sys::cuMemHostAlloc(pinned, 4, 0) }) as u64
}

fn free_pinned(address: u64) -> CUresult {
    unsafe { sys::cuMemFreeHost(address as _) }
}

/// Queues `y[i] += a * x[i]` if `kernel` is `add`, and `y[i] = x[i] + a` if it is `shift`.
fn launch(kernel: &Kernel, stream: &CudaStream, [y, x]: [u64; 2], a: f32, n: u32) {
    let mut builder = stream.launch_builder(kernel.function());
    unsafe { builder.arg(&y).arg(&x).arg(&a).arg(&n).launch(shape((1, 1, 1), (n, 1, 1))) }.unwrap();
}

#[derive(Debug, PartialEq)]
enum Work {
    Allocate(u64, usize),
    Free(u64),
    Fill { to: u64, element_size: u32, count: usize },
    Copy { to: (CUmemorytype, u64), from: (CUmemorytype, u64), len: usize },
    Kernel { function: sys::CUfunction, threads: u32, first_argument: u64 },
}

fn work_of(node: CUgraphNode) -> Work {
    match ask(|node_type| unsafe { sys::cuGraphNodeGetType(node, node_type) }) {
        CU_GRAPH_NODE_TYPE_MEM_ALLOC => {
            let it = ask(|it| unsafe { sys::cuGraphMemAllocNodeGetParams(node, it) });
            Work::Allocate(it.dptr, it.bytesize)
        }
        CU_GRAPH_NODE_TYPE_MEM_FREE => {
            Work::Free(ask(|it| unsafe { sys::cuGraphMemFreeNodeGetParams(node, it) }))
        }
        CU_GRAPH_NODE_TYPE_MEMSET => {
            let it = ask(|it| unsafe { sys::cuGraphMemsetNodeGetParams(node, it) });
            assert_eq!(it.height, 1);
            Work::Fill { to: it.dst, element_size: it.elementSize, count: it.width }
        }
        CU_GRAPH_NODE_TYPE_MEMCPY => {
            let it = ask(|it| unsafe { sys::cuGraphMemcpyNodeGetParams(node, it) });
            assert_eq!([it.srcXInBytes, it.dstXInBytes, it.Height, it.Depth], [0, 0, 1, 1]);
            let end = |kind, host, device| (kind, if kind == HOST { host } else { device });
            let to = end(it.dstMemoryType, it.dstHost as u64, it.dstDevice);
            let from = end(it.srcMemoryType, it.srcHost as u64, it.srcDevice);
            Work::Copy { to, from, len: it.WidthInBytes }
        }
        CU_GRAPH_NODE_TYPE_KERNEL => {
            let it = kernel_of(node);
            let first_argument = unsafe { (*it.kernelParams).cast::<u64>().read_unaligned() };
            Work::Kernel { function: it.func, threads: it.blockDimX, first_argument }
        }
        other => panic!("no test captures a node of {other:?}"),
    }
}

fn each_node_keeps_its_handle_and_tells_its_work(gpu: &Gpu) {
    let ([stream, _], shift) = (untracked_streams(gpu), gpu.kernel("shift"));
    let (buffer, mut pageable, pinned) = (zeros(&stream, 4), 0.0_f32, allocate_pinned());
    let unified = ask(|unified| unsafe { sys::cuMemAllocManaged(unified, 4, 1) });
    let (y, function) = (address(&buffer), shift.function().cu_function());

    stream.begin_capture(RELAXED).unwrap();
    let Info { id, graph, .. } = info(&stream);
    let mut nodes = Vec::new();
    let mut expect = |work| {
        let [node] = info(&stream).after[..] else { panic!("{:?}", info(&stream)) };
        assert_eq!(dependencies_of(node), Vec::from_iter(nodes.last().copied()));
        nodes.push(node);
        assert_eq!((work_of(node), &nodes_of(graph)), (work, &nodes));
    };
    let x = allocate(&stream, 16);
    expect(Work::Allocate(x, 16));
    ok(fill(&stream, x + 4, 1.0, 3));
    expect(Work::Fill { to: x + 4, element_size: 4, count: 3 });
    launch(&shift, &stream, [y, x + 4], 1.0, 3);
    expect(Work::Kernel { function, threads: 3, first_argument: y });
    ok(copy(&stream, y + 8, x + 4, 8));
    expect(Work::Copy { to: (DEVICE, y + 8), from: (DEVICE, x + 4), len: 8 });
    for host in [&raw mut pageable as u64, pinned, unified] {
        ok(upload(&stream, y, host));
        expect(Work::Copy { to: (DEVICE, y), from: (HOST, host), len: 4 });
        ok(download(&stream, host, y));
        expect(Work::Copy { to: (HOST, host), from: (DEVICE, y), len: 4 });
    }
    ok(free(&stream, x));
    expect(Work::Free(x));
    let ended = end(&stream).unwrap();
    assert_eq!((ended.0, nodes_of(ended.0)), (graph, nodes));

    assert_eq!(info(&stream).status, NONE);
    capture(&stream, || assert!(id != 0 && ![0, id].contains(&info(&stream).id)));
    drop(ended);
    ok(free_pinned(pinned));
    ok(unsafe { sys::cuMemFree_v2(unified) });
}

fn only_the_origin_ends_a_capture(gpu: &Gpu) {
    let [origin, fork] = untracked_streams(gpu);
    let buffer = zeros(&origin, 1);
    origin.begin_capture(RELAXED).unwrap();
    fork.join(&origin).unwrap();
    assert_eq!(end(&fork).err(), Some(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED));
    for stream in [&origin, &fork] {
        let nothing = Info { status: INVALIDATED, id: 0, graph: null_mut(), after: Vec::new() };
        assert_eq!(info(stream), nothing);
    }
    assert_eq!(code(fork.begin_capture(RELAXED)), CUDA_ERROR_ILLEGAL_STATE);
    assert_eq!(fill(&fork, address(&buffer), 1.0, 1), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    assert_eq!(free(&fork, address(&buffer)), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    assert_eq!(end(&fork).err(), Some(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED));
    assert_eq!(end(&origin).err(), Some(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED));
    assert_eq!([info(&origin).status, info(&fork).status], [NONE; 2]);
}

fn loose_ends_can_be_made_dependencies_of_the_origin(gpu: &Gpu) {
    let [origin, _] = untracked_streams(gpu);
    // How many forks have work, whether they are destroyed, how the origin gets the nodes, and the result.
    let cases = [
        (0, false, Some(ADD), Ok(vec![0.0, 0.0])),
        (2, false, Some(ADD), Ok(vec![1.0, 1.0])),
        (2, true, Some(ADD), Ok(vec![1.0, 1.0])),
        (2, false, Some(SET), Ok(vec![1.0, 1.0])),
        (2, false, None, Err(CUDA_ERROR_STREAM_CAPTURE_UNJOINED)),
    ];
    for (count, are_destroyed, flags, expected) in cases {
        let buffer = zeros(&origin, 2);
        origin.begin_capture(RELAXED).unwrap();
        let mut forks = Vec::from_iter((0..count).map(|_| origin.fork().unwrap()));
        for (at, fork) in (0..).zip(&forks) {
            ok(fill(fork, address(&buffer) + 4 * at, 1.0, 1));
        }
        if are_destroyed {
            forks.clear();
        }
        if let Some(flags) = flags {
            depend(&origin, &nodes_of(info(&origin).graph), flags);
        }
        let values = end(&origin).map(|graph| {
            ok(graph.instantiate().launch(&origin));
            origin.clone_dtoh(&buffer).unwrap()
        });
        assert_eq!(values, expected, "{count}, {are_destroyed}, {flags:?}");
    }
}

fn a_call_in_a_capture_may_fail_and_may_invalidate_it(gpu: &Gpu) {
    let [stream, _] = untracked_streams(gpu);
    let (buffer, instance) = (zeros(&stream, 2), capture(&stream, || ()).instantiate());
    let (y, pinned, context) = (address(&buffer), allocate_pinned(), gpu.context.cu_ctx());
    let allocate_nothing = || {
        assert_eq!(allocate(&stream, 0), 0);
        free(&stream, 0)
    };
    let copy_to_peer =
        || unsafe { sys::cuMemcpyPeerAsync(y, context, y + 4, context, 4, stream.cu_stream()) };
    // Each call's result, and whether the capture ends in a graph, which has no nodes.
    let cases: [(&dyn Fn() -> CUresult, _, _); 7] = [
        (&|| copy(&stream, y, y + 4, 0), CUDA_SUCCESS, true),
        (&|| fill(&stream, y, 1.0, 0), CUDA_SUCCESS, true),
        (&allocate_nothing, CUDA_SUCCESS, true),
        (&|| free_pinned(pinned), CUDA_SUCCESS, true),
        (&|| free(&stream, y), CUDA_ERROR_INVALID_VALUE, true),
        (&copy_to_peer, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, false),
        (&|| instance.launch(&stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, false),
    ];
    for (at, (call, result, survives)) in cases.into_iter().enumerate() {
        stream.begin_capture(RELAXED).unwrap();
        let found = (call(), end(&stream).map(|graph| nodes_of(graph.0).len()));
        let nodes = if survives { Ok(0) } else { Err(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED) };
        assert_eq!(found, (result, nodes), "case {at}");
    }
}

fn a_wait_for_a_captured_event_depends_on_who_waits(gpu: &Gpu) {
    let ([origin, other], per_thread) = (untracked_streams(gpu), gpu.context.per_thread_stream());
    // Who waits, the capture's status before, the result, and then the statuses of both streams.
    let cases = [
        (&other, ACTIVE, CUDA_SUCCESS, [ACTIVE, ACTIVE]),
        (&per_thread, ACTIVE, CUDA_SUCCESS, [ACTIVE, ACTIVE]),
        (&gpu.stream, ACTIVE, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, [INVALIDATED, NONE]),
        (&other, INVALIDATED, CUDA_ERROR_INVALID_VALUE, [INVALIDATED, NONE]),
    ];
    for (waiter, before, result, statuses) in cases {
        let buffer = zeros(&origin, 1);
        origin.begin_capture(RELAXED).unwrap();
        let event = origin.record_event(None).unwrap();
        if before == INVALIDATED {
            assert_eq!(code(origin.synchronize()), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        }
        assert_eq!(code(waiter.wait(&event)), result);
        assert_eq!([info(&origin).status, info(waiter).status], statuses);
        if statuses[1] == NONE {
            ok(fill(waiter, address(&buffer), 1.0, 1));
            assert_eq!(waiter.clone_dtoh(&buffer).unwrap(), [1.0]);
        }
        assert_eq!(end(&origin).is_ok(), statuses[0] == ACTIVE);
    }
}

fn a_graph_with_temporaries_takes_edges_and_runs_on_any_stream(gpu: &Gpu) {
    let ([stream, fork], add) = (untracked_streams(gpu), gpu.kernel("add"));
    let (sum, mut temporary) = (zeros(&stream, 1), 0);
    let graph = capture(&stream, || {
        temporary = allocate(&stream, 4);
        fork.join(&stream).unwrap();
        ok(fill(&fork, temporary, 2.0, 1));
        launch(&add, &stream, [address(&sum), temporary], 1.0, 1);
        stream.join(&fork).unwrap();
        ok(free(&stream, temporary));
    });
    let mut attribute = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    let memory_type = ask(|place: *mut u32| unsafe {
        sys::cuPointerGetAttributes(1, &mut attribute, &mut place.cast(), temporary)
    });
    assert_eq!((memory_type, free(&stream, temporary)), (0, CUDA_ERROR_INVALID_VALUE));

    let [_, write, read, _] = nodes_of(graph.0)[..] else { panic!("{:?}", nodes_of(graph.0)) };
    ok(add_edge(graph.0, write, read));
    assert_eq!(add_edge(graph.0, write, read), CUDA_ERROR_INVALID_VALUE);
    assert!(dependencies_of(read).contains(&write));
    let instance = graph.instantiate();
    for stream in [&stream, &fork, &gpu.stream].repeat(10) {
        ok(instance.launch(stream));
    }
    assert_eq!(gpu.stream.clone_dtoh(&sum).unwrap(), [60.0]);
}

fn new_parameters_reach_only_later_launches_of_one_instance(gpu: &Gpu) {
    let ([stream, _], add, shift) =
        (untracked_streams(gpu), gpu.kernel("add"), gpu.kernel("shift"));
    let (y, x) = (zeros(&stream, 3), stream.clone_htod(&[1.0_f32; 2]).unwrap());
    let graph = capture(&stream, || launch(&add, &stream, [address(&y), address(&x)], 1.0, 1));
    let (updated, other) = (graph.instantiate(), graph.instantiate());
    ok(updated.launch(&stream));

    let new = capture(&stream, || launch(&shift, &stream, [address(&y) + 4, address(&x)], 5.0, 2));
    let (node, kernel) = (nodes_of(graph.0)[0], kernel_of(nodes_of(new.0)[0]));
    ok(unsafe { call!(cuGraphExecKernelNodeSetParams(updated.0, node, &kernel)) });
    drop(new);
    for instance in [&updated, &updated, &other, &graph.instantiate()] {
        ok(instance.launch(&stream));
        stream.synchronize().unwrap();
    }
    assert_eq!(stream.clone_dtoh(&y).unwrap(), [3.0, 6.0, 6.0]);
}

fn a_node_keeps_its_cluster_when_it_gets_new_parameters(gpu: &Gpu) {
    let ([stream, _], kernel) = (untracked_streams(gpu), gpu.kernel("cluster_shape"));
    let [mut old_out, mut new_out] = [(); 2].map(|()| stream.alloc_zeros::<u32>(3).unwrap());
    let record = |options, out: &mut CudaSlice<u32>| {
        let config = shape((2, 1, 1), (1, 1, 1));
        capture(&stream, || {
            unsafe { kernel.launch_with(&stream, config, options, (out,)) }.unwrap()
        })
    };
    let old = record(LaunchOptions::new().cluster((2, 1, 1)), &mut old_out);
    let (new, instance) = (record(LaunchOptions::new(), &mut new_out), old.instantiate());
    let (node, parameters) = (nodes_of(old.0)[0], kernel_of(nodes_of(new.0)[0]));
    ok(unsafe { call!(cuGraphExecKernelNodeSetParams(instance.0, node, &parameters)) });
    ok(instance.launch(&stream));
    assert_eq!(stream.clone_dtoh(&new_out).unwrap(), [2, 1, 1]);
}

fn an_unload_and_a_free_wait_for_the_launch_of_a_destroyed_graph(gpu: &Gpu) {
    let ([stream, _], slow_fill) = (untracked_streams(gpu), gpu.kernel("slow_fill"));
    let (y, spare) = (allocate_pinned(), allocate_pinned());
    let module = Module::load(&gpu.context, fixtures::DEVICE).unwrap();
    module.kernel("idle").unwrap();
    let waits: [(f32, Box<dyn FnOnce()>); 2] =
        [(1.0, Box::new(|| drop(module))), (2.0, Box::new(|| ok(free_pinned(spare))))];
    for (value, wait) in waits {
        let graph = capture(&stream, || {
            let mut builder = stream.launch_builder(slow_fill.function());
            unsafe { builder.arg(&y).arg(&value).launch(ONE) }.unwrap();
        });
        ok(graph.instantiate().launch(&stream));
        drop(graph);
        let read = || unsafe { (y as *const f32).read_volatile() };
        // A device may be done already.
        assert!(!gpu.is_simulated() || read() != value);
        wait();
        assert_eq!(read(), value);
    }
    ok(free_pinned(y));
}

#[test]
fn a_mistake_in_a_graph_is_a_fault_of_its_launch() {
    let gpu = Gpu::simulated();
    let ([stream, fork], shift) = (untracked_streams(&gpu), gpu.kernel("shift"));
    let (buffer, pageable) = (zeros(&stream, 1), 0.0_f32);
    let y = address(&buffer);
    let write = |stream, to| ok(fill(stream, to, 1.0, 1));
    // What happens between the allocation of a temporary and its free. `fork` is after neither.
    let cases: [(&dyn Fn(u64), _); 5] = [
        (&|_| [&stream, &fork].into_iter().for_each(|stream| write(stream, y)), "stream-race"),
        (&|x| launch(&shift, &stream, [y, x], 1.0, 1), "uninitialised-read"),
        (&|_| ok(upload(&stream, y, &raw const pageable as u64)), "dangling-graph"),
        (
            &|x| {
                write(&fork, x);
                stream.join(&fork).unwrap();
            },
            "stream-race",
        ),
        (
            &|x| {
                fork.join(&stream).unwrap();
                write(&fork, x);
            },
            "use-after-free",
        ),
    ];
    for (work, fault) in cases {
        let graph = capture(&stream, || {
            fork.join(&stream).unwrap();
            let temporary = allocate(&stream, 4);
            work(temporary);
            ok(free(&stream, temporary));
            stream.join(&fork).unwrap();
        });
        assert!(gpu.simulator().take_faults().is_empty());
        ok(graph.instantiate().launch(&stream));
        gpu.expect_fault(fault);
    }
}

#[test]
fn a_temporary_exists_only_within_each_launch() {
    let gpu = Gpu::simulated();
    let [stream, _] = untracked_streams(&gpu);
    let (buffer, mut temporary) = (zeros(&stream, 1), 0);
    let graph = capture(&stream, || {
        temporary = allocate(&stream, 4);
        ok(copy(&stream, address(&buffer), temporary, 4));
        ok(fill(&stream, temporary, 1.0, 1));
        ok(free(&stream, temporary));
    });
    let instance = graph.instantiate();
    for _ in 0..2 {
        ok(fill(&stream, temporary, 1.0, 1));
        gpu.expect_fault("use-after-free");
        ok(instance.launch(&stream));
        assert_eq!(stream.clone_dtoh(&buffer).unwrap()[0].to_bits(), 0xcdcd_cdcd);
    }
}

#[test]
fn temporaries_neither_fill_the_memory_nor_are_forgotten_too_soon() {
    let gpu = Gpu::simulated();
    let [stream, _] = untracked_streams(&gpu);
    gpu.simulator().set_memory_limit(1 << 20);
    let record = || {
        capture(&stream, || {
            let temporary = allocate(&stream, 1 << 10);
            ok(fill(&stream, temporary, 1.0, 1));
            ok(free(&stream, temporary));
        })
    };
    let instance = record().instantiate();
    // The simulator remembers fewer frees than this.
    for _ in 0..11_000 {
        record();
        ok(instance.launch(&stream));
    }
    drop(instance);
    assert!(gpu.simulator().take_faults().is_empty());
    ok(free(&stream, allocate(&stream, 1 << 19)));
}

#[test]
fn only_the_data_of_edges_needs_a_newer_driver() {
    let gpu = Gpu::simulated();
    let [stream, _] = untracked_streams(&gpu);
    let buffer = zeros(&stream, 1);
    let graph = capture(&stream, || ok(fill(&stream, address(&buffer), 1.0, 1)));
    let (node, none, mut count) = (nodes_of(graph.0)[0], null_mut::<u64>(), 0_usize);
    for (version, expected) in [(12020, CUDA_ERROR_NOT_SUPPORTED), (12030, CUDA_SUCCESS)] {
        gpu.simulator().set_driver_version(version);
        ok(unsafe { call!(cuGraphNodeGetDependencies(node, none, &mut count)) });
        let newer = unsafe { call!(cuGraphNodeGetDependencies_v2(node, none, none, &mut count)) };
        assert_eq!(newer, expected);
    }
}
