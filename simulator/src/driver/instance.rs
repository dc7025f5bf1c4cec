//! Instances of graphs, which can be launched and updated.

use std::collections::BTreeMap;

use cudarc::driver::sys::CUDA_KERNEL_NODE_PARAMS_v1 as KernelParameters;
use cudarc::driver::sys::CUresult::*;

use super::graph::Node;
use super::{Out, answer, exports};
use crate::Result;
use crate::clock::{Clock, Stamp};
use crate::machine::Machine;
use crate::queue::Work;
use crate::table::Handle;

pub struct Instance {
    /// A copy of each of the graph's nodes, by the handle of the original.
    nodes: BTreeMap<Handle, Node>,
    /// The end of its last launch, which the next one comes after.
    end: Clock,
    /// The last operation on each of its timelines. Nodes that follow each other share one.
    lasts: Vec<Stamp>,
}

impl Machine {
    fn launch_instance(&mut self, instance: Handle, stream: Handle) -> Result {
        let mut start = self.advance(stream)?.clone();
        let Instance { nodes, end, lasts } = self.instances.get_mut(instance)?;
        start.join(end);
        let mut lasts = std::mem::take(lasts);

        let (mut ends, mut end) = (BTreeMap::new(), start.clone());
        for (handle, node) in nodes.clone() {
            let mut clock = start.clone();
            node.after.iter().for_each(|earlier| clock.join(&ends[earlier]));
            self.update_known_addresses(&node.work);
            let previous = lasts.iter().position(|&last| clock.includes(last));
            let previous = previous.map(|at| lasts.swap_remove(at));
            lasts.push(self.queue.push(node.work, node.label, stream, previous, &mut clock));
            end.join(&clock);
            ends.insert(handle, clock);
        }
        self.streams.get_mut(stream)?.clock.join(&end);
        let instance = self.instances.get_mut(instance)?;
        (instance.end, instance.lasts) = (end, lasts);
        self.run_if_queue_is_full();
        Ok(())
    }

    /// An instance's copy of `node`. The driver finds it through the original, which has to exist.
    fn work_in(&mut self, instance: Handle, node: Handle) -> Result<&mut Work> {
        self.nodes.get(node)?;
        let copy = self.instances.get_mut(instance)?.nodes.get_mut(&node);
        Ok(&mut copy.ok_or(CUDA_ERROR_INVALID_VALUE)?.work)
    }
}

exports!(
    fn cuGraphInstantiateWithFlags(
        &mut self,
        instance: Out<Handle>,
        graph: Handle,
        _flags: u64,
    ) -> Result {
        let copy = |&node| Ok((node, self.nodes.get(node)?.clone()));
        let nodes = self.graphs.get(graph)?.nodes.iter().map(copy).collect::<Result<_>>()?;
        let new = Instance { nodes, end: Clock::START, lasts: Vec::new() };
        answer(instance, self.instances.insert(new))
    }

    fn cuGraphLaunch(&mut self, instance: Handle, stream: Handle) -> Result {
        let stream = self.resolve_uncaptured_stream(stream)?;
        self.fail_after_fault()?;
        self.fail_between_turns()?;
        self.launch_instance(instance, stream)
    }

    fn cuGraphExecDestroy(&mut self, instance: Handle) -> Result {
        self.queue.retired.extend(self.instances.remove(instance)?.lasts);
        Ok(())
    }

    fn cuGraphUpload(&mut self, instance: Handle) -> Result {
        self.instances.get(instance).map(drop)
    }

    unsafe fn cuGraphExecKernelNodeSetParams(
        &mut self,
        instance: Handle,
        node: Handle,
        kernel: &KernelParameters,
    ) -> Result {
        let Work::Kernel { launch, .. } = self.work_in(instance, node)?.clone() else {
            return Err(CUDA_ERROR_INVALID_VALUE);
        };
        // SAFETY: the caller passes all of the kernel's parameters, in one of the two ways.
        *self.work_in(instance, node)? = unsafe { self.kernel_work(kernel, launch) }?;
        Ok(())
    }
);
