//! Allocations, and the check of each operation on one against the earlier ones.

pub mod contents;
pub mod history;
mod offsets;
mod pages;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Weak;

use contents::{Contents, Copied, UNWRITTEN};
use history::{Access, History, KEEP_ALIVE};
pub use history::{Actor, Use};
pub use offsets::Offsets;

use crate::fault::{Fault, Faults, Operation, Rule, Trap};
use crate::table::Handle;

/// Where device memory begins. No host address is this high, so the host cannot read it by mistake.
const DEVICE_MEMORY: u64 = 1 << 60;

/// How far a 32-bit index into elements of 16 bytes can reach. No two allocations are that close, so a
/// bad index neither lands in another one nor is blamed on it.
pub const REACH: u64 = 1 << 36;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// From `cuMemAllocAsync`.
    Pool,
    /// From `cuMemAlloc`, or a module's variable.
    Plain,
    /// From a kernel's `malloc`. The driver does not know its address.
    Heap,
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

pub struct Allocation {
    pub address: u64,
    pub len: usize,
    pub kind: Kind,
    pub device: usize,
    pub context: Handle,
    /// Whether the driver knows the address. It forgets it as soon as a free is queued.
    pub is_known: bool,
    /// The bytes as the device sees them. `None` while a kernel has borrowed them, and after a free.
    pub contents: Option<Contents>,
    /// The pages that the host sees, while the device has taken their contents.
    vacated: Option<Contents>,
    pub freed_by: Option<Operation>,
    /// Only a graph's allocation has this. It is alive while a node, an instance or a queued launch
    /// can bring the allocation back to life.
    pub graph_claim: Option<Weak<()>>,
    history: History,
}

#[derive(Default)]
pub struct Memory {
    /// Freed allocations stay for a while, so that a report can name the free.
    allocations: BTreeMap<u64, Allocation>,
    with_history: BTreeSet<u64>,
    reserved: u64,
    pub heap_in_use: usize,
    pub faults: Faults,
}

impl Memory {
    /// Sets device addresses aside, with a gap after them.
    pub fn reserve(&mut self, len: usize) -> u64 {
        let address = DEVICE_MEMORY + self.reserved;
        self.reserved += (len as u64).next_multiple_of(REACH) + 2 * REACH;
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
        let is_of_host = matches!(kind, Kind::Unified(_) | Kind::Pinned);
        let contents = if is_of_host { Contents::of_host(len) } else { Contents::unwritten(len) };
        let address = chosen.unwrap_or_else(|| {
            if is_of_host { contents.bytes.address() } else { self.reserve(len) }
        });
        let allocation = Allocation {
            address,
            len,
            kind,
            device,
            context,
            is_known: kind != Kind::Heap,
            contents: Some(contents),
            vacated: None,
            freed_by: None,
            graph_claim: None,
            history: History::default(),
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

    pub fn forget(&mut self, address: u64) {
        self.allocations.remove(&address);
    }

    pub fn forget_freed(&mut self) {
        self.allocations.retain(|_, allocation| !allocation.is_gone_for_good());
    }

    /// The allocation that a bad `address` was most likely meant to be in.
    pub fn nearest(&self, address: u64) -> Option<&Allocation> {
        let before = self.allocations.range(..=address).next_back();
        let after = self.allocations.range(address..).next();
        let both = before.into_iter().chain(after).map(|(_, allocation)| allocation);
        let nearest = both.min_by_key(|allocation| allocation.distance(address))?;
        // The host's own memory lies all around what is pinned.
        let reach = if is_of_host(nearest.address) { 4096 } else { REACH };
        (nearest.distance(address) < reach).then_some(nearest)
    }

    pub fn read(&mut self, actor: &Actor, address: u64, len: usize) -> Result<Copied, Trap> {
        let (contents, offset) = self.touch(actor, address, len, Use::Read)?;
        Ok(contents.read(offset, len))
    }

    pub fn write(&mut self, actor: &Actor, address: u64, bytes: &[u8]) -> Result<(), Trap> {
        let (contents, offset) = self.touch(actor, address, bytes.len(), Use::Write)?;
        contents.write(offset, bytes);
        Ok(())
    }

    /// What was never written at `from` counts as never written at `to`.
    pub fn copy(&mut self, actor: &Actor, from: u64, to: u64, len: usize) -> Result<(), Trap> {
        let copied = self.read(actor, from, len)?;
        let (contents, offset) = self.touch(actor, to, len, Use::Write)?;
        if is_of_host(to) {
            contents.write(offset, &copied.bytes);
        } else {
            contents.paste(offset, &copied);
        }
        Ok(())
    }

    /// Lets the allocation at `address` be used from here on in the order of a stream or a graph.
    pub fn begin_life(&mut self, actor: &Actor, address: u64) -> Result<(), Trap> {
        let allocation = self.find(address).ok_or(Trap)?;
        if allocation.freed_by.take().is_some() {
            allocation.contents = Some(Contents::unwritten(allocation.len));
        }
        let len = allocation.len;
        self.touch(actor, address, len, Use::Write).map(drop)
    }

    /// Frees the allocation at `address`, in the order of a stream, a graph or the host.
    pub fn end_life(&mut self, actor: &Actor, address: u64) -> Result<(), Trap> {
        let len = self.find(address).ok_or(Trap)?.len;
        self.touch(actor, address, len, Use::Free)?;
        self.find(address).ok_or(Trap)?.release(actor.operation.clone());
        Ok(())
    }

    /// Notes an access by the host or by a copy. Returns the allocation's contents, and its offset.
    pub fn touch(
        &mut self,
        actor: &Actor,
        address: u64,
        len: usize,
        how: Use,
    ) -> Result<(&mut Contents, usize), Trap> {
        let user = &actor.operation;
        let Some(allocation) = self.find(address).filter(|found| found.holds(address, len)) else {
            let message = format!("{user} {} {address:#x}, which is not allocated", how.verb());
            return Err(self
                .faults
                .stop(Fault::new(Rule::UnknownAddress).of(user).saying(message)));
        };
        if let Some(free) = &allocation.freed_by {
            let message = format!("a buffer: {user} {} it after {free}", how.verb());
            let fault = Fault::new(Rule::UseAfterFree).of(user).of(free);
            return Err(self.faults.stop(fault.saying(message).advising(KEEP_ALIVE)));
        }
        let offset = (address - allocation.address) as usize;
        let bytes = Vec::from_iter(Some(offset..offset + len));
        self.note(actor, address, Access { how, bytes, namer: None, first_witness: None }, |_| {
            None
        });
        Ok((self.find(address).and_then(|found| found.contents.as_mut()).ok_or(Trap)?, offset))
    }

    /// Adds to the history of the allocation that holds `address`.
    pub fn note(
        &mut self,
        actor: &Actor,
        address: u64,
        access: Access,
        witness: impl Fn(usize) -> Option<String>,
    ) {
        if let Some((&start, allocation)) = self.allocations.range_mut(..=address).next_back() {
            allocation.history.add(actor, access, &mut self.faults, witness);
            self.with_history.insert(start);
        }
    }

    /// For when the host has waited for everything, so that all new work comes after all old work.
    pub fn forget_history(&mut self) {
        for address in std::mem::take(&mut self.with_history) {
            self.allocations.entry(address).and_modify(|allocation| allocation.history.clear());
        }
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
            let _ = self.faults.report(Rule::UnifiedMemoryInUse, |fault| {
                fault
                    .saying(format!(
                        "the host wrote the unified memory at {address:#x} while kernels ran"
                    ))
                    .advising("this device has no concurrent access, so wait for its kernels first")
            });
        }
    }
}

/// Whether `address` is one at which the host itself can use the memory.
pub fn is_of_host(address: u64) -> bool {
    address < DEVICE_MEMORY
}

impl Allocation {
    fn distance(&self, address: u64) -> u64 {
        address.abs_diff(address.clamp(self.address, self.address + self.len as u64))
    }

    pub fn holds(&self, address: u64, len: usize) -> bool {
        address + len as u64 <= self.address + self.len as u64
    }

    /// Whether a kernel on `device` can use it. No device has access to its peer.
    pub fn is_reachable_from(&self, device: usize) -> bool {
        match self.kind {
            Kind::Unified(_) | Kind::Pinned => true,
            Kind::Pool | Kind::Plain | Kind::Heap => self.device == device,
            Kind::Mapped { has_access } => has_access && self.device == device,
        }
    }

    pub fn is_gone_for_good(&self) -> bool {
        self.freed_by.is_some() && self.graph_claim.as_ref().and_then(Weak::upgrade).is_none()
    }

    /// Makes every later access a fault.
    pub fn release(&mut self, free: Operation) {
        self.freed_by = Some(free);
        for contents in self.contents.iter_mut().chain(&mut self.vacated) {
            contents.bytes.is_lent = false;
        }
        // Pages that the host can see stay, or its allocator would reuse their address.
        if !is_of_host(self.address) {
            self.contents = None;
        }
    }

    fn take_from_host(&mut self) {
        let (None, Some(on_host)) = (&self.vacated, &mut self.contents) else { return };
        let mut on_device = Contents::zeroed(self.len);
        on_device.paste(0, &on_host.read(0, self.len));
        on_host.fill(0, self.len, UNWRITTEN);
        self.vacated = self.contents.replace(on_device);
    }

    /// Returns whether the host wrote its pages while they were vacated.
    fn return_to_host(&mut self) -> bool {
        let Some(mut on_host) = self.vacated.take() else { return false };
        let was_written = on_host.read(0, self.len).bytes != vec![UNWRITTEN; self.len];
        if let Some(on_device) = &self.contents {
            on_host.paste(0, &on_device.read(0, self.len));
        }
        self.contents = Some(on_host);
        was_written
    }
}
