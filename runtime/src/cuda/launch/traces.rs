//! The traces that a kernel keeps, so that a launch like an earlier one runs no thread.

use device_repr_core::Layout;

use crate::argument::prepared::Extent;
use crate::argument::{Prepared, Spec};
use crate::check::geometry::Geometry;
use crate::dry_run::launch::Launch;
use crate::dry_run::trace::Trace;
use crate::model::{Kind, LayoutDetails};

/// How many traces a kernel keeps. A program often takes turns among a few shapes of launch.
const KEPT_TRACES: usize = 8;

/// The most recently used comes first.
#[derive(Default)]
pub(super) struct TraceCache(Vec<KeptTrace>);

pub(super) struct KeptTrace {
    pub trace: Trace,
    pub clean: CleanLaunch,
}

/// A launch that left nothing more to say under a trace. A later launch has no new finding, if the trace
/// holds for it, its types are the same and its buffers are no shorter. So it need not be described or judged.
pub(super) struct CleanLaunch {
    /// Whether there has been such a launch. The lists are allocated beforehand, since only a
    /// launch that makes a new trace may allocate.
    exists: bool,
    /// One for each parameter. None has an enum with data in it.
    specs: Vec<&'static Spec>,
    buffers: Vec<Extent>,
    was_tracked: bool,
}

impl TraceCache {
    /// Whether `launch` is so like a clean one that it cannot have a new finding.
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
        self.bring_to_front(|kept| {
            kept.clean.covers(launch) && kept.trace.holds_for_values(geometry, read)
        })
    }

    /// The trace that holds for `launch`, which is `described`. If none is kept, `run` makes it.
    pub fn trace(
        &mut self,
        launch: &Prepared,
        described: &Launch,
        run: impl FnOnce() -> Trace,
    ) -> &mut KeptTrace {
        if !self.bring_to_front(|kept| kept.trace.holds_for(described)) {
            self.0.truncate(KEPT_TRACES - 1);
            self.0.insert(0, KeptTrace { trace: run(), clean: CleanLaunch::with_room_for(launch) });
        }
        &mut self.0[0]
    }

    /// Returns whether any trace `is_wanted`.
    #[inline]
    fn bring_to_front(&mut self, is_wanted: impl FnMut(&KeptTrace) -> bool) -> bool {
        let position = self.0.iter().position(is_wanted);
        if let Some(position @ 1..) = position {
            self.0[..=position].rotate_right(1);
        }
        position.is_some()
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

    /// Does nothing if an argument has an enum with data, whose variant decides which bytes may be read.
    pub fn remember(&mut self, launch: &Prepared) {
        if launch.specs().any(|spec| has_payloads(spec.layout)) {
            return;
        }
        self.specs.clear();
        self.specs.extend(launch.specs());
        self.buffers.clear();
        self.buffers.extend(launch.extents());
        (self.exists, self.was_tracked) = (true, launch.is_tracked);
    }

    /// Whether `launch` has the same types, and buffers in the same places that are no shorter.
    #[inline]
    fn covers(&self, launch: &Prepared) -> bool {
        let is_no_shorter = |(old, new): (&Extent, Extent)| {
            (old.parameter, old.offset) == (new.parameter, new.offset) && old.size <= new.size
        };
        self.exists
            && (self.was_tracked || !launch.is_tracked)
            && launch.has_specs(&self.specs)
            && self.buffers.len() == launch.buffers().len()
            && self.buffers.iter().zip(launch.extents()).all(is_no_shorter)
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
