//! How long freed memory is remembered. A later use of it is still a fault, as an unknown address.

use std::collections::VecDeque;

use crate::machine::Machine;
use crate::memory::is_of_host;

const MOST_ALLOCATIONS: usize = 10_000;
/// Pinned and unified memory keeps its pages for as long as it is remembered.
const MOST_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Freed {
    /// Each address, with the bytes of the host that it keeps. The oldest is first.
    allocations: VecDeque<(u64, usize)>,
    bytes: usize,
}

impl Machine {
    /// Notes that the allocation at `address` has been freed, and forgets the oldest that do not fit.
    pub fn remember_freed(&mut self, address: u64) {
        let freed = &mut self.freed;
        while (freed.allocations.len() >= MOST_ALLOCATIONS || freed.bytes > MOST_BYTES)
            && let Some((oldest, bytes)) = freed.allocations.pop_front()
        {
            freed.bytes -= bytes;
            if self.memory.find(oldest).is_some_and(|allocation| allocation.is_gone_for_good()) {
                self.memory.forget(oldest);
            }
        }
        let of_host = self.memory.find(address).filter(|_| is_of_host(address));
        let bytes = of_host.map_or(0, |allocation| allocation.len);
        freed.allocations.push_back((address, bytes));
        freed.bytes += bytes;
    }
}
