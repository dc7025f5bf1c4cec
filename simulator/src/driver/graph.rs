//! Graphs, from a capture or from kernel nodes.

use std::collections::BTreeSet;

use cudarc::driver::sys::CUDA_KERNEL_NODE_PARAMS;
use cudarc::driver::sys::CUresult::{self, *};

use super::event::State;
use super::{Out, call};
use crate::clock::Clock;
use crate::machine::Machine;
use crate::queue::Work;
use crate::table::{Handle, new_handle};
use crate::{Launch, Result};

/// A graph, or an instance of one.
pub struct Graph {
    /// Each comes after those that it depends on.
    nodes: Vec<Node>,
    /// The end of its last launch, which the next one comes after.
    end: Clock,
}

#[derive(Clone)]
pub struct Node {
    pub step: Step,
    pub label: Option<usize>,
    pub after: BTreeSet<usize>,
}

#[derive(Clone)]
pub enum Step {
    Work(Work),
    /// A wait for an event from outside the graph.
    Wait(Handle),
    /// A record of an event that is seen outside the graph.
    Record(Handle),
}

impl Graph {
    pub fn new(nodes: Vec<Node>) -> Self {
        Self { nodes, end: Clock::START }
    }
}

impl Machine {
    fn launch_graph(&mut self, graph: Handle, stream: Handle) -> Result {
        let mut start = self.advance(stream)?.clone();
        let Graph { nodes, end } = self.graphs.get(graph)?;
        start.join(end);

        let (mut ends, mut end) = (Vec::<Clock>::new(), start.clone());
        for node in nodes.clone() {
            let mut clock = start.clone();
            node.after.iter().for_each(|&earlier| clock.join(&ends[earlier]));
            self.launch_node(node, stream, &mut clock)?;
            end.join(&clock);
            ends.push(clock);
        }
        self.streams.get_mut(stream)?.clock.join(&end);
        self.graphs.get_mut(graph)?.end = end;
        Ok(())
    }

    /// Queues `node` after `clock`, and adds it to `clock`.
    fn launch_node(&mut self, node: Node, stream: Handle, clock: &mut Clock) -> Result {
        match node.step {
            Step::Work(work) => {
                self.update_known_addresses(&work);
                let timeline = self.queue.new_timeline();
                self.queue.push(work, node.label, stream, timeline, clock);
            }
            Step::Wait(event) => {
                if let State::Recorded { clock: recorded, .. } = &self.events.get(event)?.state {
                    clock.join(recorded);
                }
            }
            Step::Record(event) => {
                self.events.get_mut(event)?.state = State::recorded(clock.clone());
            }
        }
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphCreate(graph: Out<Handle>, _flags: u32) -> CUresult {
    call("cuGraphCreate", |machine| {
        graph.write(machine.graphs.insert(Graph::new(Vec::new())));
        Ok(())
    })
}

/// Only a node that depends on no other is modelled.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphAddKernelNode_v2(
    node: Out<Handle>,
    graph: Handle,
    _dependencies: *const Handle,
    dependency_count: usize,
    kernel: &CUDA_KERNEL_NODE_PARAMS,
) -> CUresult {
    let launch = Launch {
        grid: [kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ],
        block: [kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ],
        shared_memory: kernel.sharedMemBytes,
        ..Launch::default()
    };
    call("cuGraphAddKernelNode", |machine| {
        if dependency_count > 0 {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        let function = kernel.func.addr();
        // SAFETY: the driver's API demands a pointer for each of the kernel's parameters, to all its bytes.
        let launch =
            unsafe { machine.finish_launch(function, launch, kernel.kernelParams.cast()) }?;
        let (step, label) = (Step::Work(Work::Kernel { function, launch }), machine.label);
        machine.graphs.get_mut(graph)?.nodes.push(Node { step, label, after: BTreeSet::new() });
        node.write(new_handle());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphInstantiateWithFlags(
    instance: Out<Handle>,
    graph: Handle,
    _: u64,
) -> CUresult {
    call("cuGraphInstantiateWithFlags", |machine| {
        let nodes = machine.graphs.get(graph)?.nodes.clone();
        instance.write(machine.graphs.insert(Graph::new(nodes)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphLaunch(instance: Handle, stream: Handle) -> CUresult {
    call("cuGraphLaunch", |machine| {
        let stream = machine.resolve_stream(stream)?;
        if machine.is_captured(stream)? {
            return Err(machine.spoil(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
        }
        machine.launch_graph(instance, stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphExecDestroy(instance: Handle) -> CUresult {
    call("cuGraphExecDestroy", |machine| machine.graphs.remove(instance).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphDestroy(graph: Handle) -> CUresult {
    call("cuGraphDestroy", |machine| machine.graphs.remove(graph).map(drop))
}
