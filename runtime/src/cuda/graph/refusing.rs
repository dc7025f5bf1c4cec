//! The errors that are about a whole graph, and not about one launch.

use std::fmt::Display;

use crate::argument::Prepared;
use crate::argument::handle::UsedBuffer;
use crate::cuda::ordering::Refuser;
use crate::error::{Error, Result};
use crate::report::Finding;

/// Makes the errors of one of a graph's methods.
pub(super) struct Refusing(&'static str);

impl Refusing {
    pub const RECORD: Self = Self("recording");
    pub const REPLAY: Self = Self("replay");
    pub const UPDATE: Self = Self("update");

    #[cold]
    pub fn error(&self, cause: impl Display, fix: impl Display) -> Error {
        let problem = format!("{} of a graph refused\n\n  error: {cause}\n\n  help: {fix}", self.0);
        Error::Graph { problem }
    }

    /// For the buffer at `position` among those that are lent.
    pub fn at(&self, position: usize, cause: impl Display, fix: impl Display) -> Error {
        self.error(format_args!("buffer {}: {cause}", position + 1), fix)
    }
}

impl Refuser for Refusing {
    fn at_buffer(&self, finding: Finding, _: &Prepared, buffer: &UsedBuffer) -> Finding {
        finding.at(Some(buffer.parameter), None, "")
    }

    #[inline]
    fn act_on(&self, findings: Vec<Finding>) -> Result<()> {
        let Some(finding) = findings.first() else { return Ok(()) };
        let (cause, fix) = (finding.message(), finding.help().unwrap_or_default());
        Err(match finding.argument() {
            Some(position) => self.at(position, cause, fix),
            None => self.error(cause, fix),
        })
    }
}
