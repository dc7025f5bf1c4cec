//! Runs one launch.
//!
//! A warp's lanes run together while they are at the same step, and apart while they are not. Nothing
//! depends on time or chance, so a launch does the same on every run.

mod atomic;
mod barrier;
mod calls;
mod cluster;
mod collective;
mod copies;
mod cost;
mod doubt;
mod exchange;
mod heap;
mod load;
mod locate;
mod matrix;
mod mbarrier;
mod origins;
mod polls;
mod provided;
mod regions;
mod register;
mod runner;
mod schedule;
mod sites;
mod special;
mod store;
mod warp;
mod wording;

use std::collections::BTreeMap;
use std::sync::Arc;

use regions::Regions;
use register::Register;
use sites::Sites;
use wording::Names;

use crate::Launch;
use crate::code::Code;
use crate::fault::{Fault, Rule, Trap};
use crate::image::Image;
use crate::memory::{Actor, Memory};
use crate::table::Handle;

type Result<T = ()> = std::result::Result<T, Trap>;

/// A launch, with all that the driver knows about it.
pub struct Job<'a> {
    pub launch: &'a Launch,
    pub code: &'a Code,
    pub image: &'a Arc<Image>,
    /// The address of each of the module's variables.
    pub variables: &'a Arc<BTreeMap<String, u64>>,
    pub actor: &'a Actor,
    pub cluster: Option<[u32; 3]>,
    pub context: Handle,
    /// How much its `malloc` may have given out.
    pub heap_bytes: usize,
    pub processors: u32,
    /// How many blocks the device holds at once.
    pub resident_blocks: u32,
    /// The most steps in a row during which no block ends.
    pub step_limit: u64,
}

/// What all the threads of a launch share.
struct Grid<'a> {
    job: &'a Job<'a>,
    memory: &'a mut Memory,
    constants: Vec<Register>,
    regions: Regions,
    sites: Sites,
    names: Arc<Names>,
    /// By all warps so far. One that takes long counts as [several](cost).
    steps: u64,
    /// The step at which the launch counts as endless.
    last_step: u64,
    clock_readings: u64,
    /// How often a thread has done something that could end another's wait.
    signals: u64,
    /// How often a store has changed memory. That is counted only while a deadlock is suspected.
    changes: Option<u64>,
}

pub fn run(job: &Job, memory: &mut Memory) -> Result {
    let mut grid = Grid {
        job,
        memory,
        constants: job.code.constants.iter().map(|&bits| Register::uniform(bits)).collect(),
        regions: Regions::new(job),
        sites: Sites::new(job.code),
        names: Arc::new(Names::new(job)),
        steps: 0,
        last_step: job.step_limit,
        clock_readings: 0,
        signals: 0,
        changes: None,
    };
    let outcome = grid.run_clusters();
    grid.return_allocations();
    outcome
}

impl Grid<'_> {
    fn fault(&self, rule: Rule) -> Fault {
        Fault::new(rule).of(&self.job.actor.operation)
    }

    fn allows(&self, rule: Rule) -> bool {
        self.memory.faults.allowed.contains(&rule)
    }

    fn stop(&mut self, fault: Fault) -> Trap {
        self.memory.faults.stop(fault)
    }
}
