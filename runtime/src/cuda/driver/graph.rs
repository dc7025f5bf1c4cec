//! A capture of our own, the graph that it ends in, and an instance of that.

use std::collections::HashMap;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::{self, null_mut};
use std::sync::Arc;

use cudarc::driver::sys::CUstreamCaptureStatus::*;
use cudarc::driver::sys::{
    self, CUgraph, CUgraphExec, CUgraphInstantiate_flags, CUgraphNode, CUresult, CUstream,
    CUstreamCaptureMode, CUstreamCaptureStatus,
};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};

use super::context::{make_current, release};
use super::newer::functions;
use super::node::{Node, Work};
use super::stream::{SideStream, join};

/// `cuStreamGetCaptureInfo_v2`.
pub(crate) type CaptureInfo = unsafe extern "C" fn(
    CUstream,
    *mut CUstreamCaptureStatus,
    *mut u64,
    *mut CUgraph,
    *mut *const CUgraphNode,
    *mut usize,
) -> CUresult;

/// Room for the first form of `CUDA_KERNEL_NODE_PARAMS`, which we only pass on.
pub(crate) type KernelParameters = MaybeUninit<[u64; 7]>;

/// `CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY`, which cudarc names only from CUDA 11.7 on.
const USE_NODE_PRIORITY: CUgraphInstantiate_flags = CUgraphInstantiate_flags(8);

const NOT_SUPPORTED: DriverError = DriverError(CUresult::CUDA_ERROR_NOT_SUPPORTED);

/// For a function that every driver since CUDA 11.4 has.
fn present<F>(function: Option<F>) -> Result<F, DriverError> {
    function.ok_or(NOT_SUPPORTED)
}

/// How far a stream has got in a capture.
pub(crate) struct Position {
    /// No other capture of the process has it.
    pub capture: u64,
    graph: CUgraph,
    /// The driver's own list, of `count` nodes.
    after: *const CUgraphNode,
    count: usize,
}

impl Position {
    /// The nodes that the stream's next work will depend on.
    ///
    /// # Safety
    ///
    /// Since it was asked for, the stream has had no other call and its capture has not ended.
    pub unsafe fn after(self) -> Vec<Node> {
        // SAFETY: the driver keeps the list until either happens, which the caller rules out.
        (0..self.count).map(|at| Node(unsafe { self.after.add(at).read() })).collect()
    }
}

/// `None` if the stream is not being captured, and an error if its capture is spoilt. The stream's
/// context is current.
pub(crate) fn position(stream: &CudaStream) -> Result<Option<Position>, DriverError> {
    // The default stream cannot be captured.
    if stream.cu_stream().is_null() {
        return Ok(None);
    }
    let (mut status, mut capture, mut graph) = (CU_STREAM_CAPTURE_STATUS_NONE, 0, null_mut());
    let (mut after, mut count) = (ptr::null(), 0);
    let ask = present(functions().capture_info)?;
    // SAFETY: the stream is borrowed, and each pointer is to a local of the type that the driver writes.
    unsafe {
        ask(stream.cu_stream(), &mut status, &mut capture, &mut graph, &mut after, &mut count)
    }
    .result()?;
    match status {
        CU_STREAM_CAPTURE_STATUS_NONE => Ok(None),
        CU_STREAM_CAPTURE_STATUS_INVALIDATED => {
            Err(DriverError(CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED))
        }
        CU_STREAM_CAPTURE_STATUS_ACTIVE => Ok(Some(Position { capture, graph, after, count })),
    }
}

/// Makes the next work on `stream` depend on just these `nodes`.
///
/// # Safety
///
/// They are of the stream's capture.
pub(crate) unsafe fn set_position(
    stream: &CudaStream,
    nodes: &mut [Node],
) -> Result<(), DriverError> {
    /// `CU_STREAM_SET_CAPTURE_DEPENDENCIES`.
    const SET: u32 = 1;
    let update = present(functions().update_capture_dependencies)?;
    // SAFETY: the stream is borrowed, a `Node` is laid out as its handle, and the caller vouches for each.
    unsafe { update(stream.cu_stream(), nodes.as_mut_ptr().cast(), nodes.len(), SET) }.result()
}

/// A capture that only its owner can end. The driver takes the end from no other stream than the one on
/// which the capture began, and nobody else is given that one.
pub(crate) struct Capture {
    pub id: u64,
    origin: SideStream,
}

impl Capture {
    /// Begins a capture, and draws `stream` into it. The capture forbids nothing on other streams.
    pub fn begin(context: &Arc<CudaContext>, stream: &CudaStream) -> Result<Self, DriverError> {
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        let mut this = Self { id: 0, origin: SideStream::new(context)? };
        // SAFETY: the stream is new, and its handle is valid while `this` lives.
        unsafe { result::stream::begin_capture(this.origin.cu_stream(), mode) }?;
        let begun = join(stream, &this.origin).and_then(|()| this.position());
        match begun {
            Ok(position) => this.id = position.capture,
            Err(error) => return this.end().and(Err(error)),
        }
        Ok(this)
    }

    fn position(&self) -> Result<Position, DriverError> {
        position(&self.origin)?.ok_or(DriverError(CUresult::CUDA_ERROR_ILLEGAL_STATE))
    }

    /// Takes every stream out of the capture, even with an error. It leaves the context current.
    pub fn end(self) -> Result<Topology, DriverError> {
        let context = self.origin.context().clone();
        let joined = make_current(&context).and_then(|()| self.join_all());
        // SAFETY: the handle is valid, and the capture began on this stream.
        let handle = unsafe { result::stream::end_capture(self.origin.cu_stream()) }?;
        let topology = Topology { context, handle };
        joined.map(|()| topology)
    }

    /// The driver ends no capture with a fork that has not been joined, and we do not know the forks.
    fn join_all(&self) -> Result<(), DriverError> {
        // SAFETY: the graph lives for as long as its capture.
        let nodes = unsafe { nodes_of(self.position()?.graph) }?;
        if nodes.is_empty() {
            return Ok(());
        }
        // SAFETY: the nodes are of this stream's capture.
        unsafe { set_position(&self.origin, &mut Vec::from_iter(nodes.into_iter().map(Node))) }
    }
}

/// Gets a list from a call that gives only its length when it is passed null.
fn list(
    mut call: impl FnMut(*mut CUgraphNode, &mut usize) -> CUresult,
) -> Result<Vec<CUgraphNode>, DriverError> {
    let mut count = 0;
    call(null_mut(), &mut count).result()?;
    let mut nodes = vec![null_mut(); count];
    if count > 0 {
        call(nodes.as_mut_ptr(), &mut count).result()?;
        nodes.truncate(count);
    }
    Ok(nodes)
}

/// # Safety
///
/// `graph` has not been destroyed.
unsafe fn nodes_of(graph: CUgraph) -> Result<Vec<CUgraphNode>, DriverError> {
    // SAFETY: the caller vouches for the graph, and `nodes` is null or has room for `count`.
    list(|nodes, count| unsafe { sys::cuGraphGetNodes(graph, nodes, count) })
}

/// A graph as the driver describes it: its nodes, and the edges between them.
pub(crate) struct Topology {
    pub context: Arc<CudaContext>,
    handle: CUgraph,
}

// SAFETY: any thread may use a graph, as long as no other does at the same time.
unsafe impl Send for Topology {}
// SAFETY: each method that gives the handle to the driver takes `&mut self`.
unsafe impl Sync for Topology {}

/// One node, with what the driver says of it.
pub(crate) struct Step {
    pub node: Node,
    pub work: Work,
    /// The positions of the steps that it directly depends on. All are before its own.
    pub after: Vec<usize>,
}

impl Topology {
    /// The steps in the order in which they were captured. The driver lists them so without promising it,
    /// and it is an error if an edge says otherwise.
    pub fn steps(&mut self) -> Result<Vec<Step>, DriverError> {
        let (mut steps, mut positions) = (Vec::new(), HashMap::new());
        // SAFETY: the graph is ours until we are dropped.
        for node in unsafe { nodes_of(self.handle) }? {
            // SAFETY: the node is of that graph.
            let (work, after) = unsafe { (Work::of(node)?, dependencies(node)?) };
            let after = after.iter().map(|earlier| positions.get(earlier).copied());
            let after = after.collect::<Option<_>>().ok_or(NOT_SUPPORTED)?;
            positions.insert(node, steps.len());
            steps.push(Step { node: Node(node), work, after });
        }
        Ok(steps)
    }

    /// # Safety
    ///
    /// Both nodes are of this graph.
    pub unsafe fn add_edge(&mut self, from: Node, to: Node) -> Result<(), DriverError> {
        let add = present(functions().add_dependencies)?;
        // SAFETY: the graph is ours, and the caller vouches for the one node in each list.
        unsafe { add(self.handle, &from.0, &to.0, 1) }.result()
    }

    /// Without `has_priorities`, every kernel has the priority of the stream that launches the graph.
    pub fn instantiate(self, has_priorities: bool) -> Result<Instance, DriverError> {
        let flags = if has_priorities { USE_NODE_PRIORITY } else { CUgraphInstantiate_flags(0) };
        // SAFETY: the graph is ours, and nothing runs yet.
        let handle = unsafe { result::graph::instantiate(self.handle, flags) }?;
        Ok(Instance { handle, topology: self })
    }
}

/// # Safety
///
/// The node's graph has not been destroyed.
unsafe fn dependencies(node: CUgraphNode) -> Result<Vec<CUgraphNode>, DriverError> {
    // The first form fails on the edge of a programmatic dependent launch, which cuBLAS makes.
    let Some(ask) = functions().node_dependencies_with_data else {
        let ask = present(functions().node_dependencies)?;
        // SAFETY: the caller vouches for the node, and `nodes` is null or has room for `count`.
        return list(|nodes, count| unsafe { ask(node, nodes, count) });
    };
    list(|nodes, count| {
        let mut room = vec![0_u64; *count];
        let data = if nodes.is_null() { null_mut() } else { room.as_mut_ptr().cast::<c_void>() };
        // SAFETY: as above, and `data` is null or has the eight bytes of each of `count` edges.
        unsafe { ask(node, nodes, data, count) }
    })
}

impl Drop for Topology {
    fn drop(&mut self) {
        // SAFETY: the graph is ours, and no instance needs it in order to run.
        release(&self.context, || unsafe { result::graph::destroy(self.handle) });
    }
}

/// A graph that can be launched.
pub(crate) struct Instance {
    handle: CUgraphExec,
    /// Its nodes name those of the instance.
    topology: Topology,
}

// SAFETY: any thread may use an instance, as long as no other does at the same time.
unsafe impl Send for Instance {}
// SAFETY: each method that gives the handle to the driver takes `&mut self`.
unsafe impl Sync for Instance {}

impl Instance {
    #[inline]
    pub fn context(&self) -> &Arc<CudaContext> {
        &self.topology.context
    }

    /// # Safety
    ///
    /// All that the nodes use stays allocated and loaded until they have run, and may be used so.
    #[inline]
    pub unsafe fn launch(&mut self, stream: &CudaStream) -> Result<(), DriverError> {
        // SAFETY: both handles are valid, and the caller vouches for the nodes.
        unsafe { result::graph::launch(self.handle, stream.cu_stream()) }
    }

    /// From the next launch on, `node` has the kernel, the geometry and the arguments of `model`.
    ///
    /// # Safety
    ///
    /// `node` is of this instance's graph, and `model` of one that has not been destroyed.
    pub unsafe fn set_like(&mut self, node: Node, model: Node) -> Result<(), DriverError> {
        let get = present(functions().kernel_node_parameters)?;
        let set = present(functions().set_kernel_node_parameters)?;
        let mut parameters = KernelParameters::uninit();
        // SAFETY: the caller vouches for the nodes. The first call fills `parameters`, with pointers
        // into the model's graph, and the second copies what those point to.
        unsafe {
            get(model.0, &mut parameters).result()?;
            set(self.handle, node.0, &parameters).result()
        }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: the instance is ours, and the driver keeps it for a launch that is under way.
        release(self.context(), || unsafe { result::graph::exec_destroy(self.handle) });
    }
}
