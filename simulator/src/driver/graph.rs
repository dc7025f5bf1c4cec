//! Graphs, and how nodes and edges are added to them.

use cudarc::driver::sys::CUDA_KERNEL_NODE_PARAMS_v1 as KernelParameters;
use cudarc::driver::sys::CUresult::*;

use super::{Out, answer, array, exports};
use crate::machine::Machine;
use crate::queue::Work;
use crate::table::Handle;
use crate::{Launch, Result};

#[derive(Default)]
pub struct Graph {
    /// Oldest first. A node depends only on older ones, whose handles are lower.
    pub nodes: Vec<Handle>,
}

#[derive(Clone)]
pub struct Node {
    pub graph: Handle,
    pub work: Work,
    pub label: Option<usize>,
    /// The nodes that it depends on directly.
    pub after: Vec<Handle>,
    /// The address of each parameter in `work`, once the program has asked for them.
    pub parameter_addresses: Vec<usize>,
}

impl Machine {
    pub fn add_node(&mut self, graph: Handle, work: Work, after: Vec<Handle>) -> Result<Handle> {
        let nodes = &mut self.graphs.get_mut(graph)?.nodes;
        let node = Node { graph, work, label: self.label, after, parameter_addresses: Vec::new() };
        let node = self.nodes.insert(node);
        nodes.push(node);
        Ok(node)
    }

    pub fn check_nodes_of(&self, graph: Handle, nodes: &[Handle]) -> Result {
        let belongs = |&node| self.nodes.get(node).is_ok_and(|node| node.graph == graph);
        if nodes.iter().all(belongs) { Ok(()) } else { Err(CUDA_ERROR_INVALID_VALUE) }
    }

    pub fn destroy_graph(&mut self, graph: Handle) -> Result {
        let nodes = self.graphs.remove(graph)?.nodes;
        nodes.into_iter().try_for_each(|node| self.nodes.remove(node).map(drop))
    }

    /// The work of a kernel node, with the attributes of the launch `base`.
    ///
    /// # Safety
    ///
    /// `kernel` has all the parameters of its function, in one of the two ways.
    pub(super) unsafe fn kernel_work(
        &self,
        kernel: &KernelParameters,
        base: Launch,
    ) -> Result<Work> {
        let launch = Launch {
            grid: [kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ],
            block: [kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ],
            shared_memory: kernel.sharedMemBytes,
            parameters: Vec::new(),
            ..base
        };
        let (function, pointers) = (kernel.func.addr(), kernel.kernelParams.cast());
        // SAFETY: the caller vouches for the parameters.
        let launch =
            unsafe { self.finish_launch(function, launch, pointers, kernel.extra.cast()) }?;
        Ok(Work::Kernel { function, launch })
    }
}

exports!(
    fn cuGraphCreate(&mut self, graph: Out<Handle>, _flags: u32) -> Result {
        answer(graph, self.graphs.insert(Graph::default()))
    }

    fn cuGraphDestroy(&mut self, graph: Handle) -> Result {
        self.destroy_graph(graph)
    }

    /// The second version of the struct begins with the first.
    unsafe fn cuGraphAddKernelNode_v2(
        &mut self,
        node: Out<Handle>,
        graph: Handle,
        _dependencies: *const Handle,
        dependency_count: usize,
        kernel: &KernelParameters,
    ) -> Result {
        if dependency_count > 0 {
            return Err(self.not_simulated("`cuGraphAddKernelNode` with dependencies"));
        }
        // SAFETY: the caller passes all of the kernel's parameters, in one of the two ways.
        let work = unsafe { self.kernel_work(kernel, Launch::default()) }?;
        answer(node, self.add_node(graph, work, Vec::new())?)
    }

    unsafe fn cuGraphAddDependencies(
        &mut self,
        graph: Handle,
        from: *const Handle,
        to: *const Handle,
        count: usize,
    ) -> Result {
        // SAFETY: the caller passes two arrays of `count` nodes.
        let (from, to) = unsafe { (array(from, count), array(to, count)) };
        for (&from, &to) in from.iter().zip(to) {
            self.check_nodes_of(graph, &[from, to])?;
            if from > to {
                return Err(self.not_simulated("an edge from a node to an older one"));
            }
            let after = &mut self.nodes.get_mut(to)?.after;
            if from == to || after.contains(&from) {
                return Err(CUDA_ERROR_INVALID_VALUE);
            }
            after.push(from);
        }
        Ok(())
    }
);
