//! What a dry run without a GPU returns.

use std::fmt;

use device_repr_core::DevicePointer;

use super::stand_ins::{StandIns, position};
use crate::dry_run::launch::Launch;
use crate::dry_run::machine::value::Place;
use crate::dry_run::trace::Trace;
use crate::model::Bytes;
use crate::report::Report;

/// What a [`DryRun`](super::DryRun) found.
#[derive(Clone, Debug)]
#[must_use]
pub struct DryRunOutcome {
    pub(super) report: Report,
    /// In the order in which the buffers were made.
    pub(super) reaches: Vec<Reach>,
}

/// How much of a buffer a launch needs. `Display` says it in words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reach {
    /// The bytes up to the end of the furthest access that was seen. The launch needs at least these,
    /// and may need more, since only some of its threads run.
    pub bytes: u64,
    /// Whether the kernel may also use the buffer in a way that depends on what is in memory, or on
    /// anything else that the dry run does not know.
    pub depends_on_data: bool,
    /// Whether the dry run stopped early. The report's notes say why.
    pub is_cut_short: bool,
}

pub(super) fn reaches(trace: &Trace, launch: &Launch, stand_ins: &StandIns) -> Vec<Reach> {
    let is_cut_short = trace.why_cut_short().next().is_some();
    let mut reaches = vec![Reach { is_cut_short, ..Reach::default() }; stand_ins.0.len()];
    for buffer in &launch.buffers {
        let Some(place) = Place::new(buffer.parameter, buffer.offset) else {
            continue;
        };
        let reach = &mut reaches[position(buffer.address)];
        reach.depends_on_data |= trace.seen.events.doubt_about(place.origin()).is_some();
        reach.bytes = reach.bytes.max(trace.reach(launch, buffer));
    }
    reaches
}

impl DryRunOutcome {
    /// The findings under the launch's policy, and notes on what could not be checked.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// How much of `buffer` the launch needs.
    ///
    /// # Panics
    ///
    /// If `buffer` is not from the [`DryRun`](super::DryRun) that gave this outcome.
    #[track_caller]
    pub fn reach<T>(&self, buffer: DevicePointer<T>) -> Reach {
        match self.reaches.get(position(buffer.address())) {
            Some(&reach) => reach,
            None => panic!("{buffer:?} is not from this dry run's `buffer` or `buffer_mut`"),
        }
    }
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = Bytes(self.bytes as usize);
        if !self.depends_on_data && !self.is_cut_short {
            if self.bytes == 0 {
                return f.write_str("no access was seen");
            }
            return write!(f, "the launch needs at least {bytes}");
        }
        let doubt = if self.depends_on_data { "depends on data" } else { "is not known" };
        if self.bytes == 0 {
            write!(f, "what the launch needs {doubt}")
        } else {
            write!(f, "the launch needs at least {bytes}, and whether it needs more {doubt}")
        }
    }
}
