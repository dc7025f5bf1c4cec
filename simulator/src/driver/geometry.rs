//! Which grids, blocks and clusters the driver takes.

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUresult::{self, *};

use super::device::CLUSTER_LAUNCH;
use super::error_names::explain;
use super::function::Function;
use crate::machine::Machine;
use crate::{Launch, Result};

/// cudarc has this error only from CUDA 11.8 on. There the inner name shadows the outer one.
pub const INVALID_CLUSTER_SIZE: CUresult = {
    #[allow(dead_code)]
    const CUDA_ERROR_INVALID_CLUSTER_SIZE: CUresult = CUDA_ERROR_INVALID_VALUE;
    {
        #[allow(unused_imports)]
        use CUresult::*;
        CUDA_ERROR_INVALID_CLUSTER_SIZE
    }
};

/// The most blocks in a cluster, without and with opting in to sizes that are not portable.
const PORTABLE_CLUSTER: u32 = 8;
const LARGEST_CLUSTER: u32 = 16;

pub fn volume(dimensions: [u32; 3]) -> u128 {
    dimensions.map(u128::from).iter().product()
}

fn fits(dimensions: [u32; 3], limits: [u32; 3]) -> bool {
    dimensions.iter().zip(limits).all(|(dimension, limit)| (1..=limit).contains(dimension))
}

impl Function {
    pub fn largest_cluster(&self) -> u32 {
        let most = if self.allows_large_clusters { LARGEST_CLUSTER } else { PORTABLE_CLUSTER };
        most.min(self.entry.bounds.max_cluster_blocks.unwrap_or(most))
    }
}

impl Machine {
    pub fn check_geometry(&self, function: &Function, launch: &Launch) -> Result {
        let grid = [
            self.attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
            self.attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
            self.attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z),
        ];
        if !fits(launch.grid, grid) || launch.shared_memory > function.max_dynamic_shared() {
            return Err(CUDA_ERROR_INVALID_VALUE);
        }
        self.check_static_shared(function)?;
        self.check_block(function, launch.block)?;
        self.check_cluster(function, launch)?;
        if launch.is_cooperative && volume(launch.grid) > self.resident(function, launch).into() {
            return Err(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
        }
        Ok(())
    }

    /// A driver refuses the whole module for this. It takes more than ptxas, whose limit is 48 KiB.
    fn check_static_shared(&self, function: &Function) -> Result {
        let most = self.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
        let (name, bytes) = (&function.entry.name, function.entry.static_shared());
        if bytes <= most {
            return Ok(());
        }
        let reason = format!(
            "`{name}` declares {bytes} bytes of shared arrays, and a device takes at most {most}; \
             make them smaller"
        );
        explain(CUDA_ERROR_INVALID_PTX, &reason);
        Err(CUDA_ERROR_INVALID_PTX)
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
    pub fn check_cluster(&self, function: &Function, launch: &Launch) -> Result<Option<[u32; 3]>> {
        let bounds = &function.entry.bounds;
        let Some(cluster) = function.entry.cluster_of(launch) else {
            return if bounds.needs_cluster { Err(INVALID_CLUSTER_SIZE) } else { Ok(None) };
        };
        if self.numbered_attribute(CLUSTER_LAUNCH) == 0 {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        let divides = (0..3).all(|axis| launch.grid[axis].is_multiple_of(cluster[axis]));
        let is_required = bounds.required_cluster.is_none_or(|required| required == cluster);
        if !divides || !is_required || volume(cluster) > function.largest_cluster().into() {
            return Err(INVALID_CLUSTER_SIZE);
        }
        Ok(Some(cluster))
    }
}
