//! The last pass: cuts a program down to what can affect an address or a branch, and works out what
//! the machine needs in order to pass over a branch on an unknown value.

mod dead_code;
mod guards;
mod invariants;
mod origins;
mod regions;

use device_repr_ptx::Result;
use device_repr_ptx::analysis::Effort;

use super::program::Program;

pub(super) fn prune(program: &mut Program) -> Result<()> {
    let mut effort = Effort::default();
    origins::find(program, &mut effort)?;
    invariants::hoist(program);
    dead_code::remove(program, &mut effort)?;
    guards::find(program, &mut effort)?;
    regions::find(program, &mut effort)
}
