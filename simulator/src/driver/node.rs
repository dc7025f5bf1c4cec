//! What the driver says about the nodes of a graph.

use std::ptr;

use cudarc::driver::sys::CUgraphNodeType::{self, *};
use cudarc::driver::sys::CUmemorytype::CU_MEMORYTYPE_HOST;
use cudarc::driver::sys::CUresult::*;
use cudarc::driver::sys::{
    CUDA_KERNEL_NODE_PARAMS_v1, CUDA_MEM_ALLOC_NODE_PARAMS, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS,
};

use super::graph::Node;
use super::{Out, answer, exports, start_of};
use crate::Result;
use crate::queue::Work;
use crate::table::Handle;

/// `CUgraphEdgeData`, which cudarc has only from CUDA 12.3 on. An ordinary edge has zeros.
type EdgeData = [u8; 8];

/// Gives as many of `nodes` as fit, and their number. A null `array` asks how many there are.
///
/// # Safety
///
/// `array` is null, or has room for `count` handles.
unsafe fn list(nodes: &[Handle], array: *mut Handle, count: &mut usize) -> Result {
    if array.is_null() {
        *count = nodes.len();
        return Ok(());
    }
    for at in 0..*count {
        // SAFETY: `at` is below the count.
        unsafe { array.add(at).write(nodes.get(at).copied().unwrap_or(0)) };
    }
    *count = nodes.len().min(*count);
    Ok(())
}

exports!(
    unsafe fn cuGraphGetNodes(
        &mut self,
        graph: Handle,
        nodes: *mut Handle,
        count: &mut usize,
    ) -> Result {
        // SAFETY: the caller passes null, or room for `count` nodes.
        unsafe { list(&self.graphs.get(graph)?.nodes, nodes, count) }
    }

    unsafe fn cuGraphNodeGetDependencies(
        &mut self,
        node: Handle,
        nodes: *mut Handle,
        count: &mut usize,
    ) -> Result {
        // SAFETY: the caller passes null, or room for `count` nodes.
        unsafe { list(&self.nodes.get(node)?.after, nodes, count) }
    }

    unsafe fn cuGraphNodeGetDependencies_v2(
        &mut self,
        node: Handle,
        nodes: *mut Handle,
        edges: *mut EdgeData,
        count: &mut usize,
    ) -> Result {
        if !edges.is_null() {
            if nodes.is_null() {
                return Err(CUDA_ERROR_INVALID_VALUE);
            }
            // SAFETY: the caller gives room for `count` edges.
            unsafe { edges.write_bytes(0, *count) };
        }
        // SAFETY: the caller passes null, or room for `count` nodes.
        unsafe { self.cuGraphNodeGetDependencies(node, nodes, count) }
    }

    fn cuGraphNodeGetType(&mut self, node: Handle, place: Out<CUgraphNodeType>) -> Result {
        let node_type = match self.nodes.get(node)?.work {
            Work::Kernel { .. } => CU_GRAPH_NODE_TYPE_KERNEL,
            Work::Copy { .. } | Work::Write { .. } | Work::Download { .. } => {
                CU_GRAPH_NODE_TYPE_MEMCPY
            }
            Work::Fill { .. } => CU_GRAPH_NODE_TYPE_MEMSET,
            Work::Allocate { .. } => CU_GRAPH_NODE_TYPE_MEM_ALLOC,
            Work::Free(_) => CU_GRAPH_NODE_TYPE_MEM_FREE,
        };
        answer(place, node_type)
    }

    fn cuGraphKernelNodeGetParams(
        &mut self,
        node: Handle,
        place: Out<CUDA_KERNEL_NODE_PARAMS_v1>,
    ) -> Result {
        let Node { work: Work::Kernel { function, launch }, parameter_addresses, .. } =
            self.nodes.get_mut(node)?
        else {
            return Err(CUDA_ERROR_INVALID_VALUE);
        };
        if parameter_addresses.is_empty() {
            let addresses =
                launch.parameters.iter().map(|bytes| bytes.as_ptr().expose_provenance());
            parameter_addresses.extend(addresses);
        }
        let kernel = CUDA_KERNEL_NODE_PARAMS_v1 {
            func: ptr::without_provenance_mut(*function),
            gridDimX: launch.grid[0],
            gridDimY: launch.grid[1],
            gridDimZ: launch.grid[2],
            blockDimX: launch.block[0],
            blockDimY: launch.block[1],
            blockDimZ: launch.block[2],
            sharedMemBytes: launch.shared_memory,
            kernelParams: start_of(parameter_addresses).cast_mut().cast(),
            extra: ptr::null_mut(),
        };
        answer(place, kernel)
    }

    fn cuGraphMemcpyNodeGetParams(&mut self, node: Handle, place: Out<CUDA_MEMCPY3D>) -> Result {
        let Work::Copy { from, to, len, types: [from_type, to_type] } = self.nodes.get(node)?.work
        else {
            return Err(CUDA_ERROR_INVALID_VALUE);
        };
        let end = |address: u64, memory_type| match memory_type {
            CU_MEMORYTYPE_HOST => (ptr::with_exposed_provenance_mut(address as usize), 0),
            _ => (ptr::null_mut(), address),
        };
        let ((from_host, from_device), (to_host, to_device)) =
            (end(from, from_type), end(to, to_type));
        let copy = CUDA_MEMCPY3D {
            srcXInBytes: 0,
            srcY: 0,
            srcZ: 0,
            srcLOD: 0,
            srcMemoryType: from_type,
            srcHost: from_host,
            srcDevice: from_device,
            srcArray: ptr::null_mut(),
            reserved0: ptr::null_mut(),
            srcPitch: 0,
            srcHeight: 0,
            dstXInBytes: 0,
            dstY: 0,
            dstZ: 0,
            dstLOD: 0,
            dstMemoryType: to_type,
            dstHost: to_host,
            dstDevice: to_device,
            dstArray: ptr::null_mut(),
            reserved1: ptr::null_mut(),
            dstPitch: 0,
            dstHeight: 0,
            WidthInBytes: len,
            Height: 1,
            Depth: 1,
        };
        answer(place, copy)
    }

    fn cuGraphMemsetNodeGetParams(
        &mut self,
        node: Handle,
        place: Out<CUDA_MEMSET_NODE_PARAMS>,
    ) -> Result {
        let Work::Fill { to, len, element } = &self.nodes.get(node)?.work else {
            return Err(CUDA_ERROR_INVALID_VALUE);
        };
        let mut value = [0; 4];
        value[..element.len()].copy_from_slice(element);
        let fill = CUDA_MEMSET_NODE_PARAMS {
            dst: *to,
            pitch: 0,
            value: u32::from_le_bytes(value),
            elementSize: element.len() as u32,
            width: len / element.len(),
            height: 1,
        };
        answer(place, fill)
    }

    /// The properties of the pool are not modelled.
    fn cuGraphMemAllocNodeGetParams(
        &mut self,
        node: Handle,
        place: Out<CUDA_MEM_ALLOC_NODE_PARAMS>,
    ) -> Result {
        let Work::Allocate { address, .. } = self.nodes.get(node)?.work else {
            return Err(CUDA_ERROR_INVALID_VALUE);
        };
        let len = self.memory.find(address).ok_or(CUDA_ERROR_INVALID_VALUE)?.len;
        // SAFETY: the struct has numbers, raw pointers, and enums that each have a variant for 0.
        let zeros = unsafe { std::mem::zeroed() };
        answer(place, CUDA_MEM_ALLOC_NODE_PARAMS { bytesize: len, dptr: address, ..zeros })
    }

    fn cuGraphMemFreeNodeGetParams(&mut self, node: Handle, place: Out<u64>) -> Result {
        let Work::Free(address) = self.nodes.get(node)?.work else {
            return Err(CUDA_ERROR_INVALID_VALUE);
        };
        answer(place, address)
    }
);
