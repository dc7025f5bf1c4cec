//! How many blocks are resident at once. On hardware, clusters lower that.

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUresult::*;

use super::function::Function;
use super::geometry::{INVALID_CLUSTER_SIZE, volume};
use super::launch::Config;
use super::{Out, answer, exports};
use crate::machine::Machine;
use crate::table::Handle;
use crate::{Launch, Result};

/// The program's function from a block's threads to its bytes of dynamic shared memory.
type SharedFor = Option<unsafe extern "C" fn(i32) -> usize>;

impl Machine {
    /// How many of a launch's blocks the device holds at once.
    pub fn resident(&self, function: &Function, launch: &Launch) -> u32 {
        let threads = u32::try_from(volume(launch.block)).unwrap_or(u32::MAX);
        self.blocks_per_processor(function, threads, launch.shared_memory as usize)
            * self.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
    }

    fn blocks_per_processor(
        &self,
        function: &Function,
        threads: u32,
        dynamic_shared: usize,
    ) -> u32 {
        let fits = (1..=function.max_threads).contains(&threads);
        if !fits || dynamic_shared > function.max_dynamic_shared() as usize {
            return 0;
        }
        let warps = threads.div_ceil(32);
        let shared = self.fixed_shared(function).saturating_add(dynamic_shared as u32);
        let registers = warps * function.registers_per_warp();
        let needs = [
            (CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 1),
            (CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, warps * 32),
            (CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, registers),
            (CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, shared.max(1)),
        ];
        needs.map(|(limit, each)| self.attribute(limit) / each).into_iter().fold(u32::MAX, u32::min)
    }

    /// The shared memory that a block takes whatever its launch.
    fn fixed_shared(&self, function: &Function) -> u32 {
        let reserved = self.attribute(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
        function.entry.static_shared().saturating_add(reserved)
    }
}

exports!(
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        &mut self,
        blocks: Out<u32>,
        function: Handle,
        threads: u32,
        dynamic_shared: usize,
    ) -> Result {
        let function = self.functions.get(function)?;
        answer(blocks, self.blocks_per_processor(function, threads, dynamic_shared))
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        &mut self,
        blocks: Out<u32>,
        function: Handle,
        threads: u32,
        dynamic_shared: usize,
    ) -> Result {
        self.cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, dynamic_shared)
    }

    fn cuOccupancyAvailableDynamicSMemPerBlock(
        &mut self,
        bytes: Out<usize>,
        function: Handle,
        blocks: u32,
        threads: u32,
    ) -> Result {
        let function = self.functions.get(function)?;
        if !(1..=self.blocks_per_processor(function, threads, 0)).contains(&blocks) {
            return Err(CUDA_ERROR_INVALID_VALUE);
        }
        let each =
            self.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / blocks;
        let left = each - self.fixed_shared(function);
        answer(bytes, left.min(function.max_dynamic_shared()) as usize)
    }

    /// The largest of the blocks with which the most threads are resident.
    unsafe fn cuOccupancyMaxPotentialBlockSize(
        &mut self,
        grid: Out<u32>,
        block: Out<u32>,
        function: Handle,
        shared_for: SharedFor,
        dynamic_shared: usize,
        limit: u32,
    ) -> Result {
        let function = self.functions.get(function)?;
        let limit = if limit == 0 { function.max_threads } else { limit.min(function.max_threads) };
        let choices = (1..=limit.div_ceil(32)).map(|warps| {
            let threads = limit.min(warps * 32);
            // SAFETY: the caller passes a function that takes any size of a block.
            let shared = shared_for.map_or(dynamic_shared, |of| unsafe { of(threads as i32) });
            (self.blocks_per_processor(function, threads, shared), threads)
        });
        let best = choices.filter(|&(blocks, _)| blocks > 0).max_by_key(|(blocks, of)| blocks * of);
        let (blocks, threads) = best.unwrap_or_default();
        grid.write(blocks * self.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
        answer(block, threads)
    }

    unsafe fn cuOccupancyMaxPotentialBlockSizeWithFlags(
        &mut self,
        grid: Out<u32>,
        block: Out<u32>,
        function: Handle,
        shared_for: SharedFor,
        shared: usize,
        limit: u32,
    ) -> Result {
        // SAFETY: the two calls have the same preconditions.
        unsafe {
            self.cuOccupancyMaxPotentialBlockSize(grid, block, function, shared_for, shared, limit)
        }
    }

    unsafe fn cuOccupancyMaxActiveClusters(
        &mut self,
        clusters: Out<u32>,
        function: Handle,
        config: &Config,
    ) -> Result {
        // SAFETY: the caller passes as many attributes as the configuration counts.
        let launch = unsafe { self.launch_of(config) }?;
        let function = self.functions.get(function)?;
        let cluster = self.check_cluster(function, &launch)?;
        let blocks: u32 = cluster.ok_or(INVALID_CLUSTER_SIZE)?.iter().product();
        answer(clusters, self.resident(function, &launch) / blocks)
    }

    fn cuOccupancyMaxPotentialClusterSize(&mut self, blocks: Out<u32>, function: Handle) -> Result {
        let function = self.functions.get(function)?;
        let required = function.entry.bounds.required_cluster;
        answer(blocks, required.map_or(function.largest_cluster(), |sizes| sizes.iter().product()))
    }
);
