//! The traces that a kernel keeps, so that a launch like an earlier one runs no thread.

use std::ops::RangeInclusive;

use device_repr_core::Layout;

use crate::argument::prepared::Extent;
use crate::argument::{Prepared, Spec};
use crate::check::geometry::Geometry;
use crate::dry_run::body::Body;
use crate::dry_run::launch::Launch;
use crate::dry_run::trace::Trace;
use crate::model::{Kind, LayoutDetails};

/// How many traces a kernel keeps. A model may launch it with other values in each of its layers.
const KEPT_TRACES: usize = 96;

pub(super) struct TraceCache {
    kept: Vec<KeptTrace>,
    /// The [`Body::fingerprint`] of each.
    fingerprints: Vec<u64>,
    /// The position of the one that the latest launch used.
    latest: usize,
    /// How many have been made. The oldest gives way to a new one.
    made: usize,
}

pub(super) struct KeptTrace {
    pub trace: Trace,
    pub clean: CleanLaunch,
    /// The position of the other one that last came after it. Programs take turns in a fixed order.
    next: usize,
}

/// A launch that left nothing more to say under a trace. A later launch has no new finding, if the trace
/// holds for it, its types are the same and its buffers' lengths fit. So it need not be described or judged.
pub(super) struct CleanLaunch {
    /// Whether there has been such a launch. The lists are allocated beforehand, since only a
    /// launch that makes a new trace may allocate.
    exists: bool,
    /// One for each parameter. None has an enum with data in it.
    specs: Vec<&'static Spec>,
    buffers: Vec<CleanBuffer>,
    was_tracked: bool,
}

struct CleanBuffer {
    parameter: usize,
    offset: usize,
    /// The lengths in bytes that give the same verdict.
    sizes: RangeInclusive<u64>,
}

impl TraceCache {
    pub fn new() -> Self {
        Self { kept: Vec::new(), fingerprints: Vec::new(), latest: 0, made: 0 }
    }

    /// Whether `launch` is so like a clean one that it cannot have a new finding. It looks only at
    /// the two likeliest.
    ///
    /// # Safety
    ///
    /// The arguments of `launch` are still borrowed, and its buffers have their addresses.
    #[inline]
    pub unsafe fn is_repeat(&mut self, geometry: &Geometry, launch: &Prepared) -> bool {
        let read = |parameter: usize, offset: usize, size: usize| {
            // SAFETY: the trace asks only for bytes that were known in the clean launch, so they lie
            // in numbers or pointers of the parameter. This launch has the same types, and without
            // enums with data the same bytes of a type are initialised in each of its values. A read
            // is of one integer lane, and so `size` is 1, 2, 4 or 8.
            let bits = unsafe { launch.read_integer(parameter, offset, size) };
            bits as u64
        };
        let mut position = self.latest;
        for _ in 0..2 {
            let Some(kept) = self.kept.get(position) else { break };
            if kept.clean.covers(launch) && kept.trace.holds_for_values(geometry, read) {
                self.latest = position;
                return true;
            }
            position = kept.next;
        }
        false
    }

    /// The trace of `body` that holds for `launch`, which is `described`, and whether it is new.
    pub fn trace(
        &mut self,
        body: &Body,
        launch: &Prepared,
        described: &Launch,
        needs_notes: bool,
    ) -> (&mut KeptTrace, bool) {
        let fingerprint = body.fingerprint(described);
        let found = (self.fingerprints.iter().zip(&self.kept))
            .position(|(&its, kept)| its == fingerprint && kept.trace.holds_for(described));
        let position = found.unwrap_or_else(|| {
            let (latest, others) = (self.kept.get(self.latest), self.kept.iter().rev());
            let knows_block = |kept: &&KeptTrace| kept.trace.knows_block(described.geometry.block);
            let earlier = latest
                .into_iter()
                .chain(others)
                .find(knows_block)
                .or(latest)
                .map(|kept| &kept.trace);
            let trace = Trace::new(body, described, earlier, needs_notes);
            self.keep(trace, fingerprint, CleanLaunch::with_room_for(launch))
        });
        if position != self.latest {
            self.kept[self.latest].next = position;
            self.latest = position;
        }
        (&mut self.kept[position], found.is_none())
    }

    fn keep(&mut self, trace: Trace, fingerprint: u64, clean: CleanLaunch) -> usize {
        let position = self.made % KEPT_TRACES;
        self.made += 1;
        let new = KeptTrace { trace, clean, next: usize::MAX };
        if position < self.kept.len() {
            (self.kept[position], self.fingerprints[position]) = (new, fingerprint);
        } else {
            self.kept.push(new);
            self.fingerprints.push(fingerprint);
        }
        position
    }
}

impl KeptTrace {
    /// Takes `launch`, which is `described`, for clean. The trace has to hold for it, since a repeat
    /// reads the bytes that the trace knows. It does nothing if an argument has an enum with data,
    /// whose variant decides which bytes may be read.
    pub fn remember(&mut self, launch: &Prepared, described: &Launch) {
        if launch.specs().any(|spec| has_payloads(spec.layout)) {
            return;
        }
        let Self { trace, clean, .. } = self;
        clean.specs.clear();
        clean.specs.extend(launch.specs());
        clean.buffers.clear();
        let only_these_lengths = trace.depends_on_spare_room();
        clean.buffers.extend(described.buffers.iter().map(|buffer| {
            let sizes = if only_these_lengths {
                buffer.bytes..=buffer.bytes
            } else {
                trace.reach(described, buffer)..=u64::MAX
            };
            CleanBuffer { parameter: buffer.parameter, offset: buffer.offset, sizes }
        }));
        (clean.exists, clean.was_tracked) = (true, launch.is_tracked);
    }
}

impl CleanLaunch {
    fn with_room_for(launch: &Prepared) -> Self {
        Self {
            exists: false,
            specs: Vec::with_capacity(launch.specs().len()),
            buffers: Vec::with_capacity(launch.buffers().len()),
            was_tracked: false,
        }
    }

    /// Whether `launch` has the same types, and buffers in the same places whose lengths fit.
    #[inline]
    pub fn covers(&self, launch: &Prepared) -> bool {
        let fits = |(old, new): (&CleanBuffer, Extent)| {
            (old.parameter, old.offset) == (new.parameter, new.offset)
                && old.sizes.contains(&(new.size as u64))
        };
        self.exists
            && (self.was_tracked || !launch.is_tracked)
            && launch.has_specs(&self.specs)
            && self.buffers.len() == launch.buffers().len()
            && self.buffers.iter().zip(launch.extents()).all(fits)
    }
}

/// Whether some bytes of the type are initialised in one of its values and not in another.
fn has_payloads(layout: &Layout) -> bool {
    match layout.kind() {
        Kind::Enum { variants, .. } => variants.iter().any(|variant| !variant.fields().is_empty()),
        Kind::Array(element, _) => has_payloads(element),
        Kind::Struct(fields) => fields.iter().any(|field| has_payloads(field.layout())),
        _ => false,
    }
}
