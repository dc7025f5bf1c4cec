//! Which grids, blocks and clusters the driver takes, and how many blocks are resident at once.

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUlaunchConfig;
use cudarc::driver::sys::CUresult::{self, *};

use super::function::Function;
use super::{Out, answer, call, exports};
use crate::machine::Machine;
use crate::table::Handle;
use crate::{Launch, Result};

/// The most blocks in a cluster, without and with opting in to sizes that are not portable.
const PORTABLE_CLUSTER: u32 = 8;
const LARGEST_CLUSTER: u32 = 16;

fn volume(dimensions: [u32; 3]) -> u128 {
    dimensions.map(u128::from).iter().product()
}

fn fits(dimensions: [u32; 3], limits: [u32; 3]) -> bool {
    dimensions.iter().zip(limits).all(|(dimension, limit)| (1..=limit).contains(dimension))
}

impl Machine {
    pub fn check_geometry(&self, function: &Function, launch: &Launch) -> Result {
        let grid = [
            self.attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
            self.attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
            self.attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z),
        ];
        if !fits(launch.grid, grid) || launch.shared_memory > function.max_dynamic_shared {
            return Err(CUDA_ERROR_INVALID_VALUE);
        }
        self.check_block(function, launch.block)?;
        self.check_cluster(function, launch)?;
        if launch.is_cooperative && volume(launch.grid) > self.resident(function, launch).into() {
            return Err(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
        }
        Ok(())
    }

    fn check_block(&self, function: &Function, block: [u32; 3]) -> Result {
        let limits = [
            self.attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
            self.attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
            self.attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z),
        ];
        let most = self.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
        let bound = function.entry.bounds.max_block.map_or(most.into(), volume).min(most.into());
        // One thread is taken whatever block the kernel requires.
        let is_required =
            function.entry.bounds.required_block.is_none_or(|required| required == block);
        if !fits(block, limits) || volume(block) > bound || !(is_required || block == [1; 3]) {
            return Err(CUDA_ERROR_INVALID_VALUE);
        }
        if volume(block) > function.max_threads.into() {
            return Err(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
        }
        Ok(())
    }

    /// Returns the cluster that the launch asks for or the kernel requires, if any.
    fn check_cluster(&self, function: &Function, launch: &Launch) -> Result<Option<[u32; 3]>> {
        let bounds = &function.entry.bounds;
        let asked = launch.cluster.filter(|&cluster| cluster != [0; 3]);
        let Some(cluster) = asked.or(bounds.required_cluster) else {
            return if bounds.needs_cluster {
                Err(CUDA_ERROR_INVALID_CLUSTER_SIZE)
            } else {
                Ok(None)
            };
        };
        if self.attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) == 0 {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        let most = if function.allows_large_clusters { LARGEST_CLUSTER } else { PORTABLE_CLUSTER };
        let most = most.min(bounds.max_cluster_blocks.unwrap_or(most));
        let divides = (0..3).all(|axis| launch.grid[axis].is_multiple_of(cluster[axis]));
        let is_required = bounds.required_cluster.is_none_or(|required| required == cluster);
        if !divides || !is_required || volume(cluster) > most.into() {
            return Err(CUDA_ERROR_INVALID_CLUSTER_SIZE);
        }
        Ok(Some(cluster))
    }

    /// How many of a launch's blocks the device holds at once. On hardware, clusters lower this.
    fn resident(&self, function: &Function, launch: &Launch) -> u32 {
        let threads = u32::try_from(volume(launch.block)).unwrap_or(u32::MAX);
        self.blocks_per_processor(function, threads, launch.shared_memory)
            * self.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
    }

    fn blocks_per_processor(&self, function: &Function, threads: u32, dynamic_shared: u32) -> u32 {
        let fits = (1..=function.max_threads).contains(&threads);
        if !fits || dynamic_shared > function.max_dynamic_shared {
            return 0;
        }
        let warps = threads.div_ceil(32);
        let shared = dynamic_shared
            + function.entry.static_shared
            + self.attribute(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
        let registers = warps * function.registers_per_warp();
        let needs = [
            (CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 1),
            (CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, warps * 32),
            (CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, registers),
            (CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, shared.max(1)),
        ];
        needs.map(|(limit, each)| self.attribute(limit) / each).into_iter().fold(u32::MAX, u32::min)
    }
}

exports!(
    fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        &mut self,
        blocks: Out<u32>,
        function: Handle,
        threads: u32,
        dynamic_shared: usize,
        _flags: u32,
    ) -> Result {
        let function = self.functions.get(function)?;
        let dynamic_shared = u32::try_from(dynamic_shared).unwrap_or(u32::MAX);
        answer(blocks, self.blocks_per_processor(function, threads, dynamic_shared))
    }
);

#[unsafe(no_mangle)]
unsafe extern "C" fn cuOccupancyMaxActiveClusters(
    clusters: Out<u32>,
    function: Handle,
    config: &CUlaunchConfig,
) -> CUresult {
    // SAFETY: the caller passes as many attributes as the configuration counts.
    let launch = unsafe { Launch::from_config(config) };
    call("cuOccupancyMaxActiveClusters", |machine| {
        let (function, launch) = (machine.functions.get(function)?, launch?);
        let cluster = machine.check_cluster(function, &launch)?;
        let blocks: u32 = cluster.ok_or(CUDA_ERROR_INVALID_CLUSTER_SIZE)?.iter().product();
        answer(clusters, machine.resident(function, &launch) / blocks)
    })
}
