//! Facts about a program, each worked out on request and kept beside it.
//!
//! [`FlowGraph`] and [`AddressOrigins`] can also be built for a form that a user has derived from
//! programs, such as a kernel with its calls inlined.

mod flow;
mod liveness;
mod origins;

pub use flow::FlowGraph;
pub use liveness::Liveness;
pub use origins::{AddressOrigins, Flow, Origins};

use crate::{Error, Result};

/// Bounds the time and memory of analyses. They take a few rounds on a compiler's output, but a
/// contrived body can make them quadratic. The default is some 50 million simple steps.
#[derive(Debug, Default)]
pub struct Effort {
    spent: usize,
}

impl Effort {
    /// Counts so many steps, and fails once there have been too many.
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        const LIMIT: usize = 50_000_000;
        self.spent = self.spent.saturating_add(steps);
        if self.spent > LIMIT {
            return Err(Error::Limit { what: "steps of analysis; split the kernel", limit: LIMIT });
        }
        Ok(())
    }
}
