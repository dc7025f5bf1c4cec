//! Graphs, from a capture or from kernel nodes.

use std::collections::BTreeSet;

use cudarc::driver::sys::CUDA_KERNEL_NODE_PARAMS;
use cudarc::driver::sys::CUresult::{self, *};

use super::{Out, answer, call, exports};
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
    pub work: Work,
    pub label: Option<usize>,
    pub after: BTreeSet<usize>,
}

impl Machine {
    pub fn create_graph(&mut self, nodes: Vec<Node>) -> Handle {
        self.graphs.insert(Graph { nodes, end: Clock::START })
    }

    fn launch_graph(&mut self, graph: Handle, stream: Handle) -> Result {
        let mut start = self.advance(stream)?.clone();
        let Graph { nodes, end } = self.graphs.get(graph)?;
        start.join(end);

        let (mut ends, mut end) = (Vec::<Clock>::new(), start.clone());
        for node in nodes.clone() {
            let mut clock = start.clone();
            node.after.iter().for_each(|&earlier| clock.join(&ends[earlier]));
            self.update_known_addresses(&node.work);
            let timeline = self.queue.new_timeline();
            self.queue.push(node.work, node.label, stream, timeline, &mut clock);
            end.join(&clock);
            ends.push(clock);
        }
        self.streams.get_mut(stream)?.clock.join(&end);
        self.graphs.get_mut(graph)?.end = end;
        Ok(())
    }
}

exports!(
    fn cuGraphCreate(&mut self, graph: Out<Handle>, _flags: u32) -> Result {
        answer(graph, self.create_graph(Vec::new()))
    }

    fn cuGraphInstantiateWithFlags(
        &mut self,
        instance: Out<Handle>,
        graph: Handle,
        _flags: u64,
    ) -> Result {
        let nodes = self.graphs.get(graph)?.nodes.clone();
        answer(instance, self.create_graph(nodes))
    }

    fn cuGraphLaunch(&mut self, instance: Handle, stream: Handle) -> Result {
        let stream = self.resolve_stream(stream)?;
        if self.is_captured(stream)? {
            return Err(self.spoil(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
        }
        self.launch_graph(instance, stream)
    }

    fn cuGraphExecDestroy(&mut self, instance: Handle) -> Result {
        self.graphs.remove(instance).map(drop)
    }

    fn cuGraphDestroy(&mut self, graph: Handle) -> Result {
        self.graphs.remove(graph).map(drop)
    }
);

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
        let (work, label) = (Work::Kernel { function, launch }, machine.label);
        machine.graphs.get_mut(graph)?.nodes.push(Node { work, label, after: BTreeSet::new() });
        answer(node, new_handle())
    })
}
