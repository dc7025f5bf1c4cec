//! The faults of an access: its address, a race, and a value that was never written.

use super::names::Named;
use crate::address::{self, LOCAL, SHARED};
use crate::execute::Result;
use crate::execute::doubt::{Cause, Origin};
use crate::execute::locate::{Request, Span};
use crate::execute::regions::{Kind, RegionId};
use crate::execute::runner::Runner;
use crate::fault::{Rule, Trap};
use crate::lanes::Lanes;
use crate::memory::history::KEEP_ALIVE;
use crate::race::{Conflict, How, Mark, Record, Scope};

fn verb(how: How) -> &'static str {
    match how {
        How::Read => "reads",
        How::Store => "writes",
        How::Update | How::CompareAndSwap | How::Reduce => "updates",
    }
}

fn overrun_rule(address: u64) -> Rule {
    match address {
        _ if address::is_in(SHARED, address) => Rule::SharedMemoryOverrun,
        _ if address::is_in(LOCAL, address) => Rule::LocalOverrun,
        _ => Rule::OutOfBounds,
    }
}

/// What it takes to hold the byte at `address`.
fn overrun_help(named: &Named, address: u64) -> String {
    let needed = (address.wrapping_sub(named.first) as i64 + 1).max(0) as u64;
    match (named.noun, needed.div_ceil(named.element_bytes as u64)) {
        (_, 0) => "check the index, which is negative".to_owned(),
        ("frame", _) => {
            "check the index into a local array, and that no pointer to one outlives its function"
                .to_owned()
        }
        _ if named.title.contains("dynamic") => {
            format!("check the index, or launch with `shared_mem_bytes` of at least {needed}")
        }
        (noun, elements) => format!("check the index, or make the {noun} at least {elements} long"),
    }
}

impl Runner<'_, '_> {
    /// `address` is the first byte of the access that is outside `span`.
    pub fn overrun(&mut self, lane: usize, address: u64, span: &Span, request: &Request) -> Result {
        let rule = overrun_rule(span.first);
        if self.grid.allows(rule) {
            return Ok(());
        }
        let mut named = self.grid.name(
            if rule == Rule::OutOfBounds { address } else { span.first },
            request.element_bytes,
        );
        // An address within a window has 32 bits, so a negative index wraps.
        let mut address = address;
        if rule != Rule::OutOfBounds {
            (named.first, named.end) = (span.first, span.first + span.len as u64);
            if address >> 32 == span.first >> 32 {
                address = span
                    .first
                    .wrapping_add_signed((address.wrapping_sub(span.first) as i32).into());
            }
        }
        let (title, noun, count) = (&named.title, named.noun, named.elements());
        let message = format!(
            "{title}: the kernel {} {}, and the {noun} has {count}",
            verb(request.how),
            named.element(address)
        );
        let fault = self
            .fault(rule, Lanes::only(lane))
            .saying(message)
            .advising(overrun_help(&named, address));
        Err(self.grid.stop(fault))
    }

    pub fn misaligned(&mut self, lane: usize, address: u64, request: &Request) -> Trap {
        let (Named { title, first, .. }, align) = (self.grid.name(address, 1), request.align);
        let message = format!(
            "{title}: the kernel {} at byte {}, and the address has to be a multiple of {align}",
            verb(request.how),
            address.wrapping_sub(first) as i64,
        );
        let help = "a pointer that is cast to a wider type needs that type's alignment, as does a view's start";
        self.grid.stop(
            self.fault(Rule::MisalignedAccess, Lanes::only(lane)).saying(message).advising(help),
        )
    }

    /// For an address that is near no allocation which the kernel can use.
    pub fn unknown_address(&mut self, lane: usize, address: u64, request: &Request) -> Trap {
        let (verb, size) = (verb(request.how), request.element_bytes);
        let fault = |rule: Rule| self.fault(rule, Lanes::only(lane));
        let fault = if let Some(allocation) = self.grid.memory.nearest(address) {
            let named = self.grid.name(address, size);
            let access = format!("{}: the kernel {verb} {}", named.title, named.element(address));
            match &allocation.freed_by {
                Some(free) => fault(Rule::UseAfterFree)
                    .of(free)
                    .saying(format!("{access} after {free}"))
                    .advising(KEEP_ALIVE),
                None => (fault(Rule::UnknownAddress))
                    .saying(format!("{access}, which its device cannot reach"))
                    .advising("allocate the buffer on the device that runs the kernel"),
            }
        } else if let Some(named) = self.grid.names.null_pointer(address, size) {
            (fault(Rule::NullAccess))
                .saying(format!(
                    "{}: the kernel {verb} {}, and the pointer is null",
                    named.title,
                    named.element(address)
                ))
                .advising("pass a buffer, or have the kernel test for null first")
        } else {
            (fault(Rule::UnknownAddress))
                .saying(format!("the kernel {verb} {address:#x}, which is in no allocation"))
                .advising("a kernel cannot use the host's own memory, or a pointer that went through 32 bits")
        };
        self.grid.stop(fault)
    }

    /// For memory that is there, but not for an access of this kind.
    #[cold]
    pub fn forbidden(&mut self, lane: usize, address: u64, request: &Request, why: &str) -> Trap {
        let (title, verb) = (self.grid.name(address, 1).title, verb(request.how));
        let fault = self.fault(Rule::UnknownAddress, Lanes::only(lane));
        self.grid.stop(fault.saying(format!("the kernel {verb} {title}, {why}")))
    }

    pub fn block_has_ended(&mut self, lane: usize, block: u32, request: &Request) -> Trap {
        let [x, y, z] = self.grid.job.block_index(block);
        let fault = (self.fault(Rule::UnknownAddress, Lanes::only(lane)))
            .saying(format!(
                "the kernel {} the shared memory of block ({x}, {y}, {z}), which has ended",
                verb(request.how)
            ))
            .advising("synchronise the cluster before any of its blocks returns");
        self.grid.stop(fault)
    }

    /// `mark` is that of the running step's access.
    #[cold]
    pub fn race(
        &mut self,
        id: RegionId,
        Conflict { offset, lane, earlier }: Conflict,
        mark: Mark,
    ) -> Result {
        let (grid, region) = (&*self.grid, &self.grid.regions.all[id]);
        let rule = if region.is_global() { Rule::GlobalRace } else { Rule::SharedRace };
        if grid.allows(rule) {
            return Ok(());
        }
        let start = match region.kind {
            Kind::Allocation { address } => address,
            _ => (self.blocks.iter())
                .find_map(|block| {
                    grid.job.code.shared.arrays.get(id.index().checked_sub(block.shared.index())?)
                })
                .map_or(0, |array| SHARED + array.address),
        };
        let named = grid.name(start + offset as u64, region.element_bytes);
        let (title, element) = (&named.title, named.element(start + offset as u64));
        let (first, second) = (verb(earlier.mark.how()), verb(mark.how()));
        let message = if (earlier.mark.how(), mark.how()) == (How::Store, How::Store) {
            format!("{title}: two threads write different values to {element}, in no order")
        } else if earlier.time == Record::IN_FLIGHT {
            format!("{title}: a thread {second} {element} while an asynchronous copy {first} it")
        } else {
            format!("{title}: one thread {first} {element} and another {second} it, in no order")
        };
        let earlier_lane = earlier.lanes.lowest().unwrap_or(0);
        let mut fault = grid.fault(rule).saying(message).advising(self.race_help(&earlier, mark));
        for (warp, lane, mark) in
            [(earlier.warp, earlier_lane, earlier.mark), (self.number(), lane, mark)]
        {
            let (thread, place) =
                (grid.job.thread(warp, lane), grid.job.place(&grid.sites, mark.site()));
            fault = fault.witness(format!("{thread} {}, {place}", verb(mark.how())));
        }
        Err(self.grid.stop(fault))
    }

    fn race_help(&self, earlier: &Record, mark: Mark) -> &'static str {
        let scopes = [earlier.mark.scope(), mark.scope()];
        if earlier.time == Record::IN_FLIGHT {
            "wait for the copy in the thread that made it, and put a barrier after that"
        } else if scopes.iter().all(Option::is_some) && scopes != [Some(Scope::Device); 2] {
            "give both atomics a scope that has both threads in it"
        } else if earlier.warp == self.number() {
            "a warp's threads need not run in step; give each its own element, use atomics, or put `__syncwarp()` between the two"
        } else if earlier.warp.block() == self.number().block() {
            "give each thread its own element, use atomics, or put `__syncthreads()` between the two"
        } else {
            "give each block its own elements, use atomics, or make two launches; to pass data through \
             an atomic flag, both sides need `__threadfence()`"
        }
    }

    /// Whether the test allows every use of a value with this `origin`.
    #[cold]
    pub fn may_use(&self, origin: Origin) -> bool {
        self.grid.allows(Rule::UninitialisedRead) && !self.is_refused_overrun(origin)
    }

    fn is_refused_overrun(&self, origin: Origin) -> bool {
        origin.cause == Cause::Outside && !self.grid.allows(overrun_rule(origin.address))
    }

    /// The running step is about to let a value with this `origin` count. `how` says in what way.
    #[cold]
    pub fn use_of_unwritten(&mut self, lane: usize, origin: Origin, how: &str) -> Result {
        if self.may_use(origin) {
            return Ok(());
        }
        let named = self.grid.name(origin.address, origin.element_bytes.into());
        let (title, element) = (&named.title, named.element(origin.address));
        let value = if origin.is_computed { "a value computed from it" } else { "its value" };
        let read = format!("it was read {}", self.grid.job.place(&self.grid.sites, origin.site));
        let fault = |rule: Rule, what: String| {
            self.fault(rule, Lanes::only(lane))
                .saying(format!("{what}, and {value} {how}"))
                .witness(&read)
        };
        let past_end = |rule: Rule| {
            fault(rule, format!("{title}: a wide load reads {element}, past the end"))
                .advising(overrun_help(&named, origin.address))
        };
        let unwritten = match origin.cause {
            Cause::Unwritten => fault(Rule::UninitialisedRead, format!("{title}: {element} was never written"))
                .advising("write it first; `alloc` leaves a buffer unwritten, and shared and local memory begin so"),
            Cause::Outside => past_end(Rule::UninitialisedRead),
            Cause::OutsideMask => {
                let what = format!("lane {} makes a shuffle whose mask leaves it out", origin.address);
                fault(Rule::UninitialisedRead, what).advising("put every lane that runs the shuffle in its mask")
            }
            Cause::AbsentLane => {
                let what = format!("a shuffle reads lane {}, which takes no part", origin.address);
                fault(Rule::UninitialisedRead, what).advising("have every lane that is read take part and be in the mask, or leave that value unused")
            }
        };
        let outside = past_end(overrun_rule(origin.address));
        // What lies past the end is both, and a test may allow either.
        if self.is_refused_overrun(origin) {
            self.grid.stop(outside);
        }
        if !self.grid.allows(Rule::UninitialisedRead) {
            self.grid.stop(unwritten);
        }
        Err(Trap)
    }
}
