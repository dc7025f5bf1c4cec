//! Which operations have used an allocation, so that a later one can be checked against them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::clock::{Clock, Stamp};
use crate::fault::{Fault, Faults, Operation, Rule};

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
    AtomicRead,
    AtomicWrite,
    Free,
}

/// Words the byte at an offset as a launch knows it: its argument, and its element.
pub type Namer = Arc<dyn Fn(usize) -> [String; 2] + Send + Sync>;

/// All that one operation does to an allocation in one way.
pub struct Access {
    pub how: Use,
    /// In order, with gaps between them.
    pub bytes: Vec<Range<usize>>,
    pub namer: Option<Namer>,
    /// Of a launch, a thread that made the access to the first of the bytes.
    pub first_witness: Option<String>,
}

struct Past {
    operation: Operation,
    stamp: Stamp,
    access: Access,
}

/// The accesses that an operation still to come may not be ordered after.
/// They are kept by timeline, in order, so that those which come before an operation cost it nothing.
#[derive(Default)]
pub struct History(BTreeMap<usize, Vec<Past>>);

/// How many of a timeline's latest accesses a new one may replace.
const REPLACEABLE: usize = 16;

impl History {
    /// Notes `access`, and reports what it conflicts with. `witness` says who in `actor` used a byte.
    pub fn add(
        &mut self,
        actor: &Actor,
        access: Access,
        faults: &mut Faults,
        witness: impl Fn(usize) -> Option<String>,
    ) {
        let new = Past { operation: actor.operation.clone(), stamp: actor.stamp, access };
        let unordered = self
            .0
            .values()
            .flat_map(|all| &all[all.partition_point(|old| actor.clock.includes(old.stamp))..]);
        for old in unordered {
            if let Some(offset) = old.access.conflict(&new.access) {
                let rule =
                    if new.access.how == Use::Free { Rule::UseAfterFree } else { Rule::StreamRace };
                // Both have run, so there is nothing left to stop.
                let _ =
                    faults.report(rule, |fault| word(fault, old, &new, offset, witness(offset)));
            }
        }
        let own = self.0.entry(actor.stamp.timeline.0).or_default();
        if !faults.wants_every_race {
            // Whatever would conflict with such an access conflicts with the new one too.
            let latest = own.len().saturating_sub(REPLACEABLE)..;
            own.extract_if(latest, |old| new.access.covers(&old.access)).for_each(drop);
        }
        own.push(new);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl Past {
    /// A line of a report, from the `witness` of the byte at `offset`.
    fn witness(&self, offset: usize, witness: Option<&String>) -> Option<String> {
        let [_, element] = self.access.namer.as_ref()?(offset);
        Some(format!("{} {} {element} {}", self.operation, self.access.how.verb(), witness?))
    }
}

fn word(fault: Fault, old: &Past, new: &Past, offset: usize, witness: Option<String>) -> Fault {
    let named =
        [new, old].iter().find_map(|past| past.access.namer.as_ref()).map(|name| name(offset));
    let [buffer, element] = named.unwrap_or_else(|| ["a buffer".into(), format!("byte {offset}")]);
    let (first, verb, second) = (&old.operation, old.access.how.verb(), &new.operation);
    let witnesses = [
        old.witness(old.access.bytes[0].start, old.access.first_witness.as_ref()),
        new.witness(offset, witness.as_ref()),
    ];
    let fault = witnesses.into_iter().flatten().fold(fault.of(first).of(second), Fault::witness);
    if new.access.how == Use::Free {
        return fault
            .saying(format!("{buffer}: {first} {verb} {element}, and may do so after {second}"))
            .advising(KEEP_ALIVE);
    }
    let other_verb = new.access.how.verb();
    fault
        .saying(format!("{buffer}: {first} {verb} {element} and {second} {other_verb} it, in no order"))
        .advising("make one stream wait for the other, with an event or `join`, or use one stream for both")
}

pub const KEEP_ALIVE: &str =
    "keep the buffer until the work is done, or make the buffer's own stream wait for that work";

impl Use {
    pub fn verb(self) -> &'static str {
        if self.changes() { "writes" } else { "reads" }
    }

    fn changes(self) -> bool {
        !matches!(self, Self::Read | Self::AtomicRead)
    }

    fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }
}

impl Access {
    /// The first byte over which the two race if nothing orders them.
    fn conflict(&self, other: &Self) -> Option<usize> {
        let (how, other_how) = (self.how, other.how);
        if !(how.changes() || other_how.changes()) || how.is_atomic() && other_how.is_atomic() {
            return None;
        }
        self.bytes.iter().find_map(|range| {
            let first = other.first_after(range.start)?.start.max(range.start);
            (first < range.end).then_some(first)
        })
    }

    fn covers(&self, other: &Self) -> bool {
        let holds = |range: &Range<usize>| {
            let own = self.first_after(range.start);
            own.is_some_and(|own| own.start <= range.start && range.end <= own.end)
        };
        (self.how == other.how || matches!(self.how, Use::Write | Use::Free))
            && other.bytes.iter().all(holds)
    }

    /// The first range that ends after `offset`.
    fn first_after(&self, offset: usize) -> Option<&Range<usize>> {
        self.bytes.get(self.bytes.partition_point(|range| range.end <= offset))
    }
}
