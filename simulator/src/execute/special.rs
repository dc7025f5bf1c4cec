//! The values of the special registers.

use super::cluster::{coordinates, volume};
use super::regions::GRID_WORKSPACE;
use super::runner::Runner;
use crate::code::step::{Slot, Special};
use crate::lanes::{Lanes, Row, WARP};

/// What each reading adds to the clock, so that a kernel which waits for some time soon ends.
const TICKS_PER_READING: u64 = 10_000;

impl Runner<'_, '_> {
    pub fn special(&mut self, to: Slot, which: Special, lanes: Lanes) {
        let (job, block, warp) = (self.grid.job, self.number().block(), self.warp.index);
        let uniform: u64 = match which {
            Special::Thread(axis) => {
                return self.slot(to).set(lanes, &thread_indices(warp, job.launch.block, axis));
            }
            Special::Lane => {
                return self.slot(to).set(lanes, &std::array::from_fn(|lane| lane as u64));
            }
            Special::LaneMask(included) => {
                let mask = |lane: usize| {
                    let parts = [Lanes::first(lane), Lanes::only(lane), !Lanes::first(lane + 1)];
                    parts
                        .iter()
                        .zip(included)
                        .map(|(part, is_in)| u64::from(part.0) * u64::from(is_in))
                        .sum()
                };
                return self.slot(to).set(lanes, &std::array::from_fn(mask));
            }
            Special::BlockSize(axis) => job.launch.block[axis].into(),
            Special::Block(axis) => job.block_index(block)[axis].into(),
            Special::GridSize(axis) => job.launch.grid[axis].into(),
            Special::Cluster(axis) => job.cluster_and_block(block)[0][axis].into(),
            Special::Clusters(axis) => job.clusters()[axis].into(),
            Special::BlockInCluster(axis) => job.cluster_and_block(block)[1][axis].into(),
            Special::ClusterSize(axis) => job.cluster_size()[axis].into(),
            Special::Rank => self.warp.rank as u64,
            Special::Ranks => volume(job.cluster_size()),
            Special::IsExplicitCluster => job.cluster.is_some().into(),
            Special::ActiveMask => lanes.0.into(),
            // It is a slot of the processor, which kernels mistake for the warp's number in its block.
            Special::WarpSlot => 63 - warp as u64,
            Special::Processor => (block % job.processors.max(1)).into(),
            Special::Processors => job.processors.into(),
            Special::DynamicShared => job.launch.shared_memory.into(),
            Special::TotalShared => (job.code.shared.static_bytes() as u64
                + u64::from(job.launch.shared_memory))
            .next_multiple_of(128),
            Special::Clock(shift) => {
                self.grid.clock_readings += 1;
                (self.grid.steps + self.grid.clock_readings * TICKS_PER_READING) >> shift
            }
            Special::GridWorkspace(shift) if job.launch.is_cooperative => {
                GRID_WORKSPACE >> shift & 0xffff_ffff
            }
            Special::GridWorkspace(_) => 0,
        };
        self.slot(to).fill(lanes, uniform);
    }
}

/// It counts from the first lane, since a division for each would take longer than most kernels.
fn thread_indices(warp: usize, block: [u32; 3], axis: usize) -> Row {
    let mut index = coordinates((warp * WARP) as u64, block);
    std::array::from_fn(|_| {
        let own = index[axis];
        for (coordinate, size) in index.iter_mut().zip(block) {
            *coordinate += 1;
            if *coordinate < size {
                break;
            }
            *coordinate = 0;
        }
        own.into()
    })
}
