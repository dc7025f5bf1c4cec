//! Compares the accesses of a trace with the memory that the launch was given.
//!
//! A write outside a view is `out-of-bounds`. A read is only `outside-view` if the driver says that
//! it stays within the view's allocation, so without a GPU it is `out-of-bounds` too.
//!
//! A raw address has no length, so each launch that certainly uses one asks the driver about the
//! first and the last address accessed:
//!
//! | The accesses | Finding |
//! |---|---|
//! | are through null | `null-access` |
//! | are in no allocation, as in host memory or a freed buffer | `unknown-address` |
//! | run from an allocation into memory that is in none | `out-of-bounds` |
//! | run from the pointer's allocation into another | `out-of-bounds`, unless another argument is part of the address, or the memory is mapped or registered in pieces |
//!
//! An address that the driver does not know may still be valid, and then is not reported. That is
//! so where a graph may allocate it later, in a range that is reserved and not mapped, on a device
//! that can read any host memory, and in a context where a kernel may have called `malloc`. Any
//! kernel of a binary that we cannot read may have.

use super::causes::Overrun;
use super::launch::{Buffer, Launch};
use super::machine::value::Place;
use super::program::Program;
use super::search::short_grid::ShortGrid;
use super::trace::Trace;
use super::usage::{Ends, Extent, Origin, Usage, Witness, Wrapped};
use super::variable::Variable;
use super::wording::{Names, Wording};
use crate::check::Policy;
use crate::check::guard::SMALL;
use crate::image::Signature;
use crate::report::Finding;

/// Every system leaves the addresses below this unmapped.
const NEVER_MAPPED: u64 = 4096;

/// What a driver knows of addresses. It is asked only about a raw address that the kernel
/// certainly uses, and about a buffer outside which it certainly makes an access.
pub(crate) trait Memory {
    fn locate(&self, address: u64) -> Location;

    /// Whether a program may have put the allocation at `address` next to another on purpose, to
    /// use the two as one.
    fn may_join_neighbour(&self, _address: u64) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Location {
    Allocation {
        start: u64,
        size: u64,
    },
    /// The device would fault there.
    Inaccessible,
    CannotTell,
}

impl Location {
    fn contains(self, address: u64) -> bool {
        matches!(self, Self::Allocation { start, size } if address.wrapping_sub(start) < size)
    }
}

impl Trace {
    /// What is wrong with `launch`, for which this trace holds, in the order of the arguments.
    /// It does not allocate unless it finds something.
    pub fn findings(
        &self,
        launch: &Launch,
        signature: &Signature,
        policy: &Policy,
        memory: &dyn Memory,
    ) -> Vec<Finding> {
        let Ok(program) = &self.body.program else {
            return Vec::new();
        };
        let wording = Wording { trace: self, program, names: Names { launch, signature }, policy };
        let mut verdict = Verdict { program, launch, memory, wording, findings: Vec::new() };
        for usage in &self.seen.usages {
            match usage.origin {
                Origin::Argument(place) => match launch.buffer_at(place) {
                    Some(buffer) => verdict.buffer(place, usage, buffer),
                    None => verdict.raw_address(place, usage),
                },
                Origin::Variable(index) => {
                    verdict.variable(&program.variables[usize::from(index)], usage)
                }
            }
        }
        if let Some(failed) = &self.seen.events.failure {
            verdict.findings.push(verdict.wording.failed(failed));
        }
        if !self.seen.short_grids.is_empty() {
            verdict.short_grids(self);
        }
        verdict.findings.sort_by_key(|finding| finding.argument().unwrap_or(usize::MAX));
        verdict.findings
    }
}

struct Verdict<'a> {
    program: &'a Program,
    launch: &'a Launch,
    memory: &'a dyn Memory,
    wording: Wording<'a>,
    findings: Vec<Finding>,
}

impl Verdict<'_> {
    #[inline]
    fn buffer(&mut self, place: Place, usage: &Usage, buffer: &Buffer) {
        let shift = self.launch.distance_into(buffer, place);
        let all = usage.ends.shifted(shift);
        let written = usage.written.map(|ends| ends.shifted(shift));
        // At each end a write is reported rather than a read, since it does more harm.
        let is_before = |witness: &Witness| witness.latest_start() < 0;
        if is_before(&all.lowest) {
            let write = written.map(|ends| ends.lowest).filter(is_before);
            self.outside_buffer(place, buffer, &write.unwrap_or(all.lowest), &all);
        }
        let is_after = |witness: &Witness| {
            witness.offset >= 0 && witness.offset as u64 + u64::from(witness.size) > buffer.bytes
        };
        if is_after(&all.highest) {
            let write = written.map(|ends| ends.highest).filter(is_after);
            self.outside_buffer(place, buffer, &write.unwrap_or(all.highest), &all);
        }
        if let Some(wrapped) = &usage.wrapped
            && !is_before(&all.lowest)
            && !is_after(&all.highest)
        {
            let wrapped = wrapped.map(|one| Wrapped { witness: one.witness.shifted(shift), ..one });
            self.wrapped(place, buffer, wrapped);
        }
        if let Some(witness) = &usage.misaligned {
            self.findings.push(self.wording.misaligned(place, witness));
        }
        if let Some(written) = written
            && !buffer.is_writable
        {
            self.findings.push(self.wording.shared_borrow(place, buffer, &written.lowest));
        }
    }

    /// An index that is divided after it wraps may be a hash, unless none would have left the buffer.
    #[cold]
    fn wrapped(&mut self, place: Place, buffer: &Buffer, [nearest, furthest]: [Wrapped; 2]) {
        let undivided = Some(nearest).filter(|nearest| nearest.shortfall >= 1 << 32);
        let is_inside = |wrapped: &Wrapped| wrapped.meant().end() as u64 <= buffer.bytes;
        let inside = Some(furthest).into_iter().chain(undivided).find(is_inside);
        self.findings
            .extend(inside.map(|wrapped| self.wording.index_overflow(place, buffer, &wrapped)));
    }

    /// `witness` is outside `buffer`, and `all` are the furthest accesses to it.
    #[cold]
    fn outside_buffer(&mut self, place: Place, buffer: &Buffer, witness: &Witness, all: &Ends) {
        let allocation = self.memory.locate(buffer.address);
        let [first, last] = witness.first_and_last_address(buffer.address);
        let is_in_allocation = allocation.contains(first) && allocation.contains(last);
        let needed = all.highest.end();
        let finding = self.wording.outside_buffer(place, buffer, witness, needed, is_in_allocation);
        self.findings.push(finding);
    }

    fn raw_address(&mut self, place: Place, usage: &Usage) {
        let base = self.launch.address_at(place);
        if base == 0 && usage.ends.lowest.offset.unsigned_abs() < SMALL {
            self.findings.push(self.wording.null(place, &usage.ends.lowest));
            return;
        }
        self.findings.extend(self.outside_allocations(place, base, usage));
        if let Some(witness) = &usage.misaligned {
            self.findings.push(self.wording.misaligned(place, witness));
        }
    }

    /// A raw address need not lie in the memory that it is used for: it may be an end pointer, or
    /// be offset before its use. So what counts is where the accesses are.
    fn outside_allocations(&self, place: Place, base: u64, usage: &Usage) -> Option<Finding> {
        let [first, _] = usage.ends.lowest.first_and_last_address(base);
        let [_, last] = usage.ends.highest.first_and_last_address(base);
        let at_first = self.locate(first);
        if at_first.contains(last) {
            return None;
        }
        let at_last = self.locate(last);
        // Another argument might hold the distance from one allocation to the next.
        let is_own_address =
            self.program.accesses[usage.ends.highest.access].origins == place.origin();
        let runs_into_neighbour = matches!(at_last, Location::Allocation { .. })
            && at_first.contains(base)
            && is_own_address
            && !self.memory.may_join_neighbour(first);
        let (witness, at_other_end) = if at_first == Location::Inaccessible {
            (&usage.ends.lowest, at_last)
        } else if at_last == Location::Inaccessible || runs_into_neighbour {
            (&usage.ends.highest, at_first)
        } else {
            return None;
        };
        let allocation = match at_other_end {
            Location::Allocation { .. } => at_other_end,
            _ => self.locate(base),
        };
        Some(match allocation {
            Location::Allocation { start, size } => {
                let witness = witness.shifted(base.wrapping_sub(start) as i64);
                self.wording.outside_allocation(place, size, &witness)
            }
            _ => self.wording.unknown_address(place, witness),
        })
    }

    fn locate(&self, address: u64) -> Location {
        if address < NEVER_MAPPED { Location::Inaccessible } else { self.memory.locate(address) }
    }

    /// What lies beside a variable is the compiler's choice, so no kernel can mean to go there.
    fn variable(&mut self, variable: &Variable, usage: &Usage) {
        let size = variable.room(&self.program.variables, &self.launch.geometry);
        let Ends { lowest, highest } = &usage.ends;
        let is_after = highest.end() > size && highest.latest_start() >= 0;
        for (witness, is_outside) in [(lowest, lowest.latest_start() < 0), (highest, is_after)] {
            if is_outside {
                let overrun = Overrun { origin: usage.origin, witness, room: 0..size };
                self.findings.push(self.wording.outside_variable(variable, &overrun));
            }
        }
        if let Some(witness) = &usage.misaligned {
            self.findings.push(self.wording.misaligned_variable(variable, witness));
        }
    }

    /// A dimension is reported once, and only if the buffers have room for all that the guard allows.
    #[cold]
    fn short_grids(&mut self, trace: &Trace) {
        let finding = |grid: &ShortGrid| {
            let buffer = self.launch.buffer_at(grid.place).filter(|buffer| buffer.is_writable)?;
            let shift = self.launch.distance_into(buffer, grid.place);
            let written = trace.usage(Origin::Argument(grid.place))?.written?.shifted(shift);
            let reached = if grid.is_upwards { written.highest } else { written.lowest };
            let is_inside =
                grid.touched.iter().all(|&(place, extent)| self.may_hold(place, extent));
            is_inside.then(|| {
                self.wording.short_grid(buffer, grid, &reached, grid.furthest.wrapping_add(shift))
            })
        };
        let dimensions = trace.seen.short_grids.chunk_by(|a, b| a.dimension == b.dimension);
        let found: Vec<_> = dimensions.filter_map(|grids| grids.iter().find_map(finding)).collect();
        self.findings.extend(found);
    }

    fn may_hold(&self, place: Place, Extent { start, end }: Extent) -> bool {
        self.launch.buffer_at(place).is_none_or(|buffer| {
            let shift = self.launch.distance_into(buffer, place);
            start.wrapping_add(shift) >= 0 && end.wrapping_add(shift) as u64 <= buffer.bytes
        })
    }
}
