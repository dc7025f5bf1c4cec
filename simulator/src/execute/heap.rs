//! A kernel's `malloc` and `free`. Each block is an allocation, and is checked like any other.

use super::Result;
use super::runner::Runner;
use crate::code::step::Call;
use crate::fault::{Operation, Rule};
use crate::lanes::Lanes;
use crate::memory::Kind;

/// What a block takes of the heap, with its header.
fn cost(bytes: usize) -> usize {
    bytes.saturating_add(64)
}

impl Runner<'_, '_> {
    /// As on a device, it gives null when the heap is full.
    pub fn malloc(&mut self, call: &Call) {
        for lane in self.strand.lanes {
            let [bytes] = self.arguments(call, lane).map(|bytes| bytes as usize);
            let (job, memory) = (self.grid.job, &mut *self.grid.memory);
            let mut address = 0;
            if bytes > 0 && cost(bytes) <= job.heap_bytes.saturating_sub(memory.heap_in_use) {
                memory.heap_in_use += cost(bytes);
                address = memory.allocate(None, Kind::Heap, bytes, job.launch.device, job.context);
            }
            self.give_result(call, lane, address);
        }
    }

    pub fn free(&mut self, call: &Call) -> Result {
        for lane in self.strand.lanes {
            let [address] = self.arguments(call, lane);
            if address == 0 {
                continue;
            }
            let found = self.grid.memory.find(address);
            let found = found.filter(|it| it.kind == Kind::Heap && it.address == address);
            let (rule, problem) = match found {
                Some(block) if block.freed_by.is_none() => {
                    let name = "kernel's `free`".to_owned();
                    block.release(Operation { name, is_kernel: false, label: None });
                    let bytes = block.len;
                    self.grid.memory.heap_in_use -= cost(bytes);
                    self.grid.regions.remove_global(address);
                    continue;
                }
                Some(_) => (Rule::UseAfterFree, "a second time"),
                None => (Rule::UnknownAddress, "and no `malloc` gave that"),
            };
            let message = format!("the kernel frees {address:#x}, {problem}");
            return Err(self.grid.stop(self.fault(rule, Lanes::only(lane)).saying(message)));
        }
        Ok(())
    }
}
