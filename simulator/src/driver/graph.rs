//! Graphs, from a capture or from kernel nodes.

use std::collections::BTreeSet;

use cudarc::driver::sys::CUDA_KERNEL_NODE_PARAMS;
use cudarc::driver::sys::CUresult::*;

use super::{Out, answer, exports};
use crate::clock::{Clock, Stamp};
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
    /// The last operation on each of its timelines. Nodes that follow each other share one.
    lasts: Vec<Stamp>,
}

#[derive(Clone)]
pub struct Node {
    pub work: Work,
    pub label: Option<usize>,
    /// The nodes that it depends on directly.
    pub after: BTreeSet<usize>,
}

impl Machine {
    pub fn create_graph(&mut self, nodes: Vec<Node>) -> Handle {
        self.graphs.insert(Graph { nodes, end: Clock::START, lasts: Vec::new() })
    }

    fn launch_graph(&mut self, graph: Handle, stream: Handle) -> Result {
        let mut start = self.advance(stream)?.clone();
        let Graph { nodes, end, lasts } = self.graphs.get_mut(graph)?;
        start.join(end);
        let mut lasts = std::mem::take(lasts);

        let (mut ends, mut end) = (Vec::<Clock>::new(), start.clone());
        for node in nodes.clone() {
            let mut clock = start.clone();
            node.after.iter().for_each(|&earlier| clock.join(&ends[earlier]));
            self.update_known_addresses(&node.work);
            let previous = lasts.iter().position(|&last| clock.includes(last));
            let previous = previous.map(|at| lasts.swap_remove(at));
            lasts.push(self.queue.push(node.work, node.label, stream, previous, &mut clock));
            end.join(&clock);
            ends.push(clock);
        }
        self.streams.get_mut(stream)?.clock.join(&end);
        let graph = self.graphs.get_mut(graph)?;
        (graph.end, graph.lasts) = (end, lasts);
        self.run_if_queue_is_full();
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
        self.fail_after_fault()?;
        self.fail_between_turns()?;
        self.launch_graph(instance, stream)
    }

    fn cuGraphExecDestroy(&mut self, instance: Handle) -> Result {
        self.queue.retired.extend(self.graphs.remove(instance)?.lasts);
        Ok(())
    }

    fn cuGraphUpload(&mut self, instance: Handle) -> Result {
        self.graphs.get(instance).map(drop)
    }

    fn cuGraphDestroy(&mut self, graph: Handle) -> Result {
        self.graphs.remove(graph).map(drop)
    }

    unsafe fn cuGraphAddKernelNode_v2(
        &mut self,
        node: Out<Handle>,
        graph: Handle,
        _dependencies: *const Handle,
        dependency_count: usize,
        kernel: &CUDA_KERNEL_NODE_PARAMS,
    ) -> Result {
        if dependency_count > 0 {
            return Err(self.not_simulated("`cuGraphAddKernelNode` with dependencies"));
        }
        let launch = Launch {
            grid: [kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ],
            block: [kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ],
            shared_memory: kernel.sharedMemBytes,
            ..Launch::default()
        };
        let (function, pointers) = (kernel.func.addr(), kernel.kernelParams.cast());
        // SAFETY: the caller passes all of the kernel's parameters, in one of the two ways.
        let launch =
            unsafe { self.finish_launch(function, launch, pointers, kernel.extra.cast()) }?;
        let (work, label) = (Work::Kernel { function, launch }, self.label);
        self.graphs.get_mut(graph)?.nodes.push(Node { work, label, after: BTreeSet::new() });
        answer(node, new_handle())
    }
);
