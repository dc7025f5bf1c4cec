//! What a kernel's host implementation sees. The simulator runs no PTX.

use std::collections::BTreeMap;
use std::fmt;

use bytemuck::Pod;

use crate::fault::Rule;
use crate::memory::{Actor, Memory};
use crate::{Fault, Launch, Trap};

/// Stands in for a kernel's code.
#[derive(Clone, Copy, Debug)]
pub struct HostKernel {
    /// Does the work of the whole grid.
    pub run: fn(&mut Execution) -> Result<(), Trap>,
    /// How many registers each thread takes, which limits the size of a block.
    pub registers: u32,
}

impl HostKernel {
    /// What a kernel without an implementation does.
    pub const IDLE: Self = Self::new(|_| Ok(()));

    /// A kernel whose registers allow the largest block.
    pub const fn new(run: fn(&mut Execution) -> Result<(), Trap>) -> Self {
        Self { run, registers: 16 }
    }
}

/// One launch, while it runs.
pub struct Execution<'a> {
    pub(crate) launch: &'a Launch,
    pub(crate) variables: &'a BTreeMap<String, u64>,
    pub(crate) actor: &'a Actor,
    pub(crate) memory: &'a mut Memory,
}

impl Execution<'_> {
    /// The kernel's name, its geometry and its parameters.
    pub fn launch(&self) -> &Launch {
        self.launch
    }

    /// The parameter at `index`.
    pub fn parameter<T: Pod>(&self, index: usize) -> T {
        self.field(index, 0)
    }

    /// What the parameter at `index` holds at `offset`.
    pub fn field<T: Pod>(&self, index: usize, offset: usize) -> T {
        bytemuck::pod_read_unaligned(&self.launch.parameters[index][offset..][..size_of::<T>()])
    }

    /// The address of a variable of the kernel's module.
    pub fn variable(&self, name: &str) -> u64 {
        self.variables[name]
    }

    /// Reads `len` elements.
    pub fn load<T: Pod>(&mut self, address: u64, len: usize) -> Result<Vec<T>, Trap> {
        let mut elements = vec![T::zeroed(); len];
        if len > 0 {
            self.check_reach::<T>(address)?;
            let bytes = self.memory.read(self.actor, address, len * size_of::<T>())?.bytes;
            bytemuck::cast_slice_mut(&mut elements).copy_from_slice(&bytes);
        }
        Ok(elements)
    }

    /// Reads one element.
    pub fn load_one<T: Pod>(&mut self, address: u64) -> Result<T, Trap> {
        Ok(self.load(address, 1)?[0])
    }

    /// Writes `elements`.
    pub fn store<T: Pod>(&mut self, address: u64, elements: &[T]) -> Result<(), Trap> {
        if elements.is_empty() {
            return Ok(());
        }
        self.check_reach::<T>(address)?;
        self.memory.write(self.actor, address, bytemuck::cast_slice(elements))
    }

    fn check_reach<T>(&mut self, address: u64) -> Result<(), Trap> {
        let device = self.launch.device;
        let is_reachable =
            self.memory.find(address).is_some_and(|found| found.is_reachable_from(device));
        if is_reachable && address.is_multiple_of(align_of::<T>() as u64) {
            return Ok(());
        }
        Err(self.memory.faults.stop(Fault::new(Rule::UnknownAddress).of(&self.actor.operation)))
    }
}

impl fmt::Debug for Execution<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Execution").field("launch", self.launch).finish_non_exhaustive()
    }
}
