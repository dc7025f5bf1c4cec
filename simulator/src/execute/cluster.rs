//! Blocks that are resident together, and can use each other's shared memory. Most are one block.

use super::barrier::{BlockBarrier, ClusterBarrier, Tally};
use super::regions::{Kind, Region, RegionId};
use super::warp::Warp;
use super::{Grid, Job};
use crate::lanes::{Lanes, WARP};
use crate::memory::contents::Contents;
use crate::race::Order;

pub struct Cluster {
    /// By rank.
    pub blocks: Vec<Block>,
    pub barrier: ClusterBarrier,
    /// Of all its blocks.
    pub warps: Vec<Warp>,
}

pub struct Block {
    /// Its cluster's number times the blocks in a cluster, plus its rank.
    pub number: u32,
    /// The first of its shared arrays, which the others follow.
    pub shared: RegionId,
    pub order: Order,
    pub barriers: [BlockBarrier; 16],
    /// By warp: the end of the barrier that it waits at, until it has seen that.
    pub released: Vec<Option<Tally>>,
    pub live_warps: u32,
}

/// The coordinates of the `number`th in a box of `size`.
#[inline(always)]
pub fn coordinates(number: u64, size: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = size.map(u64::from);
    [number % x, number / x % y, number / x / y].map(|coordinate| coordinate as u32)
}

pub fn volume(size: [u32; 3]) -> u64 {
    size.into_iter().map(u64::from).product()
}

impl Job<'_> {
    pub fn cluster_size(&self) -> [u32; 3] {
        self.cluster.unwrap_or([1; 3])
    }

    /// The grid, in clusters.
    pub fn clusters(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.launch.grid[axis] / self.cluster_size()[axis])
    }

    /// Of the block with this number: its cluster's coordinates, and its own within that.
    pub fn cluster_and_block(&self, number: u32) -> [[u32; 3]; 2] {
        let (number, ranks) = (u64::from(number), volume(self.cluster_size()));
        [
            coordinates(number / ranks, self.clusters()),
            coordinates(number % ranks, self.cluster_size()),
        ]
    }

    pub fn block_index(&self, number: u32) -> [u32; 3] {
        let [cluster, within] = self.cluster_and_block(number);
        [0, 1, 2].map(|axis| cluster[axis] * self.cluster_size()[axis] + within[axis])
    }
}

impl Cluster {
    /// The cluster with this number, before its first step. It takes over the memory of an `ended` one.
    pub fn new(grid: &mut Grid, number: u32, ended: Option<Self>) -> Self {
        let threads = volume(grid.job.launch.block) as usize;
        let (ranks, warp_count) = (volume(grid.job.cluster_size()) as u32, threads.div_ceil(WARP));
        let (ended_blocks, ended_warps) =
            ended.map(|ended| (ended.blocks, ended.warps)).unwrap_or_default();

        let blocks = (0..ranks).map(|rank| {
            let shared =
                shared_memory(grid, ended_blocks.get(rank as usize).map(|block| block.shared));
            let number = number * ranks + rank;
            Block {
                number,
                shared,
                order: Order::new(number, ranks, warp_count),
                barriers: Default::default(),
                released: vec![None; warp_count],
                live_warps: warp_count as u32,
            }
        });
        let blocks = blocks.collect();

        let mut ended_warps = ended_warps.into_iter();
        let warps = (0..ranks as usize * warp_count).map(|position| {
            let (stack, registers) =
                ended_warps.next().map(|warp| (warp.stack, warp.registers)).unzip();
            let new_stack = || Region::new(Kind::Private, Contents::unwritten(0));
            let index = position % warp_count;
            Warp {
                rank: position / warp_count,
                index,
                alive: Lanes::first(threads - index * WARP),
                strands: Vec::new(),
                registers: registers.unwrap_or_default(),
                stack: stack.unwrap_or_else(|| RegionId::push(&mut grid.regions.all, new_stack())),
                copies: Default::default(),
                cluster_arrivals: [0; WARP],
                polls: Default::default(),
            }
        });
        Self {
            blocks,
            barrier: ClusterBarrier::new(ranks as usize * threads),
            warps: warps.collect(),
        }
    }
}

fn shared_memory(grid: &mut Grid, ended: Option<RegionId>) -> RegionId {
    let (layout, regions) = (&grid.job.code.shared, &mut grid.regions.all);
    if let Some(first) = ended {
        regions[first.index()..][..layout.arrays.len()].iter_mut().for_each(Region::reset);
        return first;
    }
    let first = RegionId::new(regions.len());
    regions.extend(layout.arrays.iter().map(|array| {
        let bytes = layout.bytes_of(array, grid.job.launch.shared_memory as usize);
        Region::new(Kind::Shared, Contents::unwritten(bytes))
    }));
    first
}
