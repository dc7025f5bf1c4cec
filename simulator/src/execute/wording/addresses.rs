//! The faults of a bad address.

use super::names::{Named, Piece};
use super::verb;
use crate::address::{self, LOCAL, SHARED};
use crate::execute::Result;
use crate::execute::locate::{Request, Span};
use crate::execute::runner::Runner;
use crate::fault::{Rule, Trap};
use crate::lanes::Lanes;
use crate::memory::history::KEEP_ALIVE;

pub fn overrun_rule(address: u64) -> Rule {
    match address {
        _ if address::is_in(SHARED, address) => Rule::SharedMemoryOverrun,
        _ if address::is_in(LOCAL, address) => Rule::LocalOverrun,
        _ => Rule::OutOfBounds,
    }
}

/// What it takes to hold the byte at `address`.
pub fn overrun_help(named: &Named, address: u64) -> String {
    let bytes = (address.wrapping_sub(named.first) as i64).saturating_add(1).max(0) as u64;
    let elements = bytes.div_ceil(named.element_bytes as u64);
    match named.piece {
        _ if bytes == 0 => "check the index, which is negative".to_owned(),
        Piece::Frame => {
            "check the index into a local array, and that no pointer to one outlives its function"
                .to_owned()
        }
        Piece::DynamicArray => {
            format!("check the index, or launch with `shared_mem_bytes` of at least {bytes}")
        }
        piece => format!("check the index, or make the {} at least {elements} long", piece.noun()),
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
        let (title, noun, count) = (&named.title, named.piece.noun(), named.elements());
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
        let help = "a pointer that is cast to a wider type needs that type's alignment, \
                    as does a view's start";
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
                None => fault(Rule::UnknownAddress)
                    .saying(format!("{access}, which its device cannot reach"))
                    .advising("allocate the buffer on the device that runs the kernel"),
            }
        } else if let Some(named) = self.grid.names.null_pointer(address, size) {
            fault(Rule::NullAccess)
                .saying(format!(
                    "{}: the kernel {verb} {}, and the pointer is null",
                    named.title,
                    named.element(address)
                ))
                .advising("pass a buffer, or have the kernel test for null first")
        } else {
            let help =
                "a kernel cannot use the host's own memory, or a pointer that went through 32 bits";
            fault(Rule::UnknownAddress)
                .saying(format!("the kernel {verb} {address:#x}, which is in no allocation"))
                .advising(help)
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
        let fault = self
            .fault(Rule::UnknownAddress, Lanes::only(lane))
            .saying(format!(
                "the kernel {} the shared memory of block ({x}, {y}, {z}), which has ended",
                verb(request.how)
            ))
            .advising("synchronise the cluster before any of its blocks returns");
        self.grid.stop(fault)
    }
}
