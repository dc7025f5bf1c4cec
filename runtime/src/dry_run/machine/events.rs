//! What threads have met beside their accesses: a certain failure, and what could not be followed.

use device_repr_ptx::analysis::Origins;

use super::value::Value;
use crate::dry_run::lines::Line;
use crate::dry_run::thread::Thread;

#[derive(Debug, Default)]
pub(in crate::dry_run) struct Events {
    /// Some accesses are passed over as uncertain. This is what their addresses may be derived from.
    uncertain: Origins,
    /// Each doubt that added to `uncertain`, in order.
    doubts: Vec<Doubt>,
    /// The first that a thread came to.
    pub failure: Option<Failed>,
    pub ran_out_of_steps: bool,
    /// Whether a thread made a call that cannot be followed.
    pub lost_a_thread: bool,
}

/// Why the accesses with these `origins` were passed over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::dry_run) struct Doubt {
    pub origins: Origins,
    pub unknown: Unknown,
    pub line: Line,
}

/// What was not known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::dry_run) enum Unknown {
    Branch,
    Address,
    /// The address is known, and its origin is not.
    Origin,
    Size,
}

/// A trap or a failed `assert` that `thread` certainly reaches.
#[derive(Clone, Copy, Debug)]
pub(in crate::dry_run) struct Failed {
    pub thread: Thread,
    /// The values of [`Failure::assertion`](crate::dry_run::program::Failure::assertion).
    pub assertion: Option<[Value; 3]>,
    pub line: Line,
}

impl Events {
    #[inline]
    pub fn doubt(&mut self, origins: Origins, unknown: Unknown, line: Line) {
        if self.uncertain.with(origins) != self.uncertain {
            self.uncertain = self.uncertain.with(origins);
            self.doubts.push(Doubt { origins, unknown, line });
        }
    }

    /// Whether each thread was followed to its end, and that was no failure.
    pub fn is_complete(&self) -> bool {
        !self.ran_out_of_steps && !self.lost_a_thread && self.failure.is_none()
    }

    /// The first doubt about an address that is derived from `origin`.
    pub fn doubt_about(&self, origin: Origins) -> Option<&Doubt> {
        let origins = origin.with(Origins::PARAMETERS);
        self.doubts.iter().find(|doubt| doubt.origins.intersects(origins))
    }
}
