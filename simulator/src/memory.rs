//! Allocations, and the check of each access against the earlier ones.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::clock::{Clock, Stamp};
use crate::pages::{Pages, UNWRITTEN};
use crate::table::Handle;
use crate::{Fault, Operation, Trap};

/// Where device memory begins. No host address is this high, so the host cannot read it by mistake.
const DEVICE_MEMORY: u64 = 1 << 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// From `cuMemAllocAsync`.
    Pool,
    /// From `cuMemAlloc`, or a module's variable.
    Plain,
    /// From `cuMemMap`.
    Mapped {
        has_access: bool,
    },
    Unified(Attachment),
    Pinned,
}

/// Whose kernels may use some unified memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attachment {
    Global,
    Host,
    Stream(Handle),
}

/// An operation while it runs.
pub struct Actor {
    pub operation: Operation,
    pub stamp: Stamp,
    /// All that is ordered before it.
    pub clock: Clock,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    Free,
}

struct Access {
    operation: Operation,
    stamp: Stamp,
    bytes: Range<usize>,
    how: Use,
}

pub struct Allocation {
    pub address: u64,
    pub len: usize,
    pub kind: Kind,
    pub device: usize,
    pub context: Handle,
    /// Whether the driver knows the address. It forgets it as soon as a free is queued.
    pub is_known: bool,
    /// The bytes as the device sees them.
    pages: Pages,
    /// The pages that the host sees, while the device has taken their contents.
    vacated: Option<Pages>,
    freed_by: Option<Operation>,
    /// The accesses that an operation still in the queue may not be ordered after.
    history: Vec<Access>,
}

#[derive(Default)]
pub struct Memory {
    /// Freed allocations stay, so that no address is used twice.
    allocations: BTreeMap<u64, Allocation>,
    reserved: u64,
    pub faults: Vec<Fault>,
}

impl Memory {
    /// Sets device addresses aside, with a gap after them.
    pub fn reserve(&mut self, len: usize) -> u64 {
        let address = DEVICE_MEMORY + self.reserved;
        self.reserved += (len as u64 + 1).next_multiple_of(2 << 20);
        address
    }

    /// Adds an allocation, and returns its address. The caller chooses that only for a mapping.
    pub fn allocate(
        &mut self,
        chosen: Option<u64>,
        kind: Kind,
        len: usize,
        device: usize,
        context: Handle,
    ) -> u64 {
        let pages = Pages::new(len);
        let address = chosen.unwrap_or_else(|| match kind {
            Kind::Unified(_) | Kind::Pinned => pages.address(),
            Kind::Pool | Kind::Plain | Kind::Mapped { .. } => self.reserve(len),
        });
        let allocation = Allocation {
            address,
            len,
            kind,
            device,
            context,
            is_known: true,
            pages,
            vacated: None,
            freed_by: None,
            history: Vec::new(),
        };
        self.allocations.insert(address, allocation);
        address
    }

    /// The allocation that holds `address`, or held it.
    pub fn find(&mut self, address: u64) -> Option<&mut Allocation> {
        let (_, allocation) = self.allocations.range_mut(..=address).next_back()?;
        if address - allocation.address < allocation.len as u64 { Some(allocation) } else { None }
    }

    /// The allocation that holds `address`, if the driver knows of it.
    pub fn find_known(&mut self, address: u64) -> Option<&mut Allocation> {
        self.find(address).filter(|allocation| allocation.is_known)
    }

    pub fn allocations(&mut self) -> impl Iterator<Item = &mut Allocation> {
        self.allocations.values_mut()
    }

    pub fn report(&mut self, fault: Fault) {
        if !self.faults.contains(&fault) {
            self.faults.push(fault);
        }
    }

    pub fn read(&mut self, actor: &Actor, address: u64, len: usize) -> Result<Vec<u8>, Trap> {
        let (allocation, offset) = self.touch(actor, address, len, Use::Read)?;
        Ok(allocation.pages.read(offset, len))
    }

    pub fn write(&mut self, actor: &Actor, address: u64, bytes: &[u8]) -> Result<(), Trap> {
        let (allocation, offset) = self.touch(actor, address, bytes.len(), Use::Write)?;
        allocation.pages.write(offset, bytes);
        Ok(())
    }

    /// Lets the allocation at `address` be used from here on in the order of a stream or a graph.
    pub fn begin_life(&mut self, actor: &Actor, address: u64) -> Result<(), Trap> {
        let allocation = self.find(address).ok_or(Trap)?;
        if allocation.freed_by.take().is_some() {
            allocation.pages = Pages::new(allocation.len);
        }
        let len = allocation.len;
        self.touch(actor, address, len, Use::Write).map(drop)
    }

    /// Frees the allocation at `address`, in the order of a stream, a graph or the host.
    pub fn end_life(&mut self, actor: &Actor, address: u64) -> Result<(), Trap> {
        let len = self.find(address).ok_or(Trap)?.len;
        let (allocation, _) = self.touch(actor, address, len, Use::Free)?;
        allocation.release(actor.operation.clone());
        Ok(())
    }

    /// Notes an access and reports what it conflicts with. Returns its allocation and offset.
    pub fn touch(
        &mut self,
        actor: &Actor,
        address: u64,
        len: usize,
        how: Use,
    ) -> Result<(&mut Allocation, usize), Trap> {
        let user = actor.operation.clone();
        let Some(allocation) = self.find(address).filter(|found| found.holds(address, len)) else {
            self.report(Fault::BadAddress { user, address });
            return Err(Trap);
        };
        if let Some(free) = allocation.freed_by.clone() {
            self.report(Fault::UseAfterFree { user, free });
            return Err(Trap);
        }
        let offset = (address - allocation.address) as usize;
        let access =
            Access { operation: user, stamp: actor.stamp, bytes: offset..offset + len, how };
        let unordered = allocation.history.iter().filter(|old| !actor.clock.includes(old.stamp));
        let faults: Vec<_> = unordered.filter_map(|old| old.conflict(&access)).collect();
        allocation.history.push(access);
        for fault in faults {
            self.report(fault);
        }
        Ok((self.find(address).ok_or(Trap)?, offset))
    }

    /// For when the host has waited for everything, so that all new work comes after all old work.
    pub fn forget_history(&mut self) {
        self.allocations().for_each(|allocation| allocation.history.clear());
    }

    /// Takes the contents of the unified memory that `is_in_use` away from the host, and returns
    /// those of the rest. A host that reads in between gets nonsense, and one that writes a fault.
    pub fn move_unified(&mut self, is_in_use: impl Fn(usize, Attachment) -> bool) {
        let mut written = Vec::new();
        for allocation in self.allocations.values_mut() {
            let Kind::Unified(attachment) = allocation.kind else { continue };
            if is_in_use(allocation.device, attachment) {
                allocation.take_from_host();
            } else if allocation.return_to_host() {
                written.push(allocation.address);
            }
        }
        for address in written {
            self.report(Fault::UnifiedMemoryInUse { address });
        }
    }
}

impl Allocation {
    pub fn holds(&self, address: u64, len: usize) -> bool {
        address + len as u64 <= self.address + self.len as u64
    }

    /// Whether a kernel on `device` can use it. No device has access to its peer.
    pub fn is_reachable_from(&self, device: usize) -> bool {
        match self.kind {
            Kind::Unified(_) | Kind::Pinned => true,
            Kind::Pool | Kind::Plain => self.device == device,
            Kind::Mapped { has_access } => has_access && self.device == device,
        }
    }

    /// Makes every later access a fault.
    pub fn release(&mut self, free: Operation) {
        self.freed_by = Some(free);
        // Pages that the host can see stay, or its allocator would reuse their address.
        if self.address >= DEVICE_MEMORY {
            self.pages = Pages::new(0);
        }
    }

    fn take_from_host(&mut self) {
        if self.vacated.is_some() {
            return;
        }
        let mut on_device = Pages::new(self.len);
        on_device.write(0, &self.pages.read(0, self.len));
        self.pages.erase();
        self.vacated = Some(std::mem::replace(&mut self.pages, on_device));
    }

    /// Returns whether the host wrote its pages while they were vacated.
    fn return_to_host(&mut self) -> bool {
        let Some(mut on_host) = self.vacated.take() else { return false };
        let was_written = on_host.read(0, self.len) != vec![UNWRITTEN; self.len];
        on_host.write(0, &self.pages.read(0, self.len));
        self.pages = on_host;
        was_written
    }
}

impl Access {
    /// What is wrong if nothing orders `self` and `other`.
    fn conflict(&self, other: &Self) -> Option<Fault> {
        if self.bytes.end <= other.bytes.start || other.bytes.end <= self.bytes.start {
            return None;
        }
        let (first, second) = (self.operation.clone(), other.operation.clone());
        match (self.how, other.how) {
            (Use::Read, Use::Read) => None,
            (_, Use::Free) => Some(Fault::UseAfterFree { user: first, free: second }),
            _ => Some(Fault::Race(first, second)),
        }
    }
}
