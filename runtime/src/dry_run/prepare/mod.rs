//! Cuts a freshly lowered program down to what can affect an address or a branch, and works out
//! what the machine needs in order to pass over a branch on an unknown value.

mod invariants;
mod liveness;
mod regions;
mod sources;

use super::program::{Program, Unreadable};

pub(super) fn prepare(mut program: Program) -> Result<Program, Unreadable> {
    let mut effort = Effort { left: 50_000_000 };
    sources::find(&mut program, &mut effort)?;
    invariants::hoist(&mut program);
    liveness::remove_dead_code(&mut program, &mut effort)?;
    regions::find(&mut program, &mut effort)?;
    Ok(program)
}

/// Bounds the passes that repeat until nothing changes. They take a few rounds on a compiler's
/// output, but a contrived body can make them quadratic.
struct Effort {
    left: usize,
}

impl Effort {
    fn spend(&mut self, work: usize) -> Result<(), Unreadable> {
        self.left = self.left.checked_sub(work).ok_or_else(Unreadable::too_large)?;
        Ok(())
    }
}
