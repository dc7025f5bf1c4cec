//! Shows that a search could find nothing, by running all of a launch's threads at once on ranges.
//!
//! That costs about as much as two threads of a search. It only ever spares a search: where the ranges
//! are too wide to show it, the search runs. So a range may hold too much, but never too little.

mod loops;
mod range;
#[cfg(test)]
mod tests;
mod walk;

use device_repr_ptx::Space;
use range::Range;
use walk::{Registers, Walk};

use super::input::Input;
use super::launch::{Buffer, Launch};
use super::machine::value::{Kind, Place, Value};
use super::program::{Access, Program, fixed};

/// What a launch has to give its kernel at one argument, for the proof to hold.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    pub place: Place,
    /// No thread is known to go further, and perhaps none goes so far.
    pub bytes: u64,
    is_written: bool,
}

impl Need {
    pub fn is_met_by(&self, launch: &Launch) -> bool {
        launch.buffer_at(self.place).is_some_and(|buffer| self.fits(buffer, launch))
    }

    fn fits(&self, buffer: &Buffer, launch: &Launch) -> bool {
        launch.distance_into(buffer, self.place) == 0
            && self.bytes <= buffer.bytes
            && (buffer.is_writable || !self.is_written)
    }
}

/// `None` unless it shows that no thread of `launch` gives a finding, with any values that the
/// `inputs` admit. Those are in the order of their reads.
/// It takes what it uses from `steps`, each of which is about four of the machine's.
pub(super) fn prove(
    program: &Program,
    launch: &Launch,
    inputs: &[Input],
    steps: &mut usize,
) -> Option<Vec<Need>> {
    let mut walk = Walk::new(program, *steps);
    let needs = needs(&mut walk, launch, inputs);
    *steps = walk.steps_left();
    needs
}

fn needs(walk: &mut Walk, launch: &Launch, inputs: &[Input]) -> Option<Vec<Need>> {
    let program = walk.program;
    let at_start = walk.prologue(&launch.geometry, inputs)?;
    let mut needs = Vec::with_capacity(launch.buffers.len());
    walk.all(at_start.clone(), &mut |access, base, size| {
        check(program, launch, access, base, size, &mut needs)
    })?;
    // The guard has to stop the first block beyond the grid.
    for dimension in (0..3).filter(|&dimension| program.has_guard[dimension]) {
        let mut beyond: Registers = at_start.clone();
        let size = launch.geometry.grid[dimension];
        beyond[fixed::BLOCK_INDEX[dimension]].range = Range::of(Value::number(size.into()));
        walk.all(beyond, &mut |access, base, _| {
            (!access.is_write || matches!(base.kind, Kind::Within(_))).then_some(())
        })?;
    }
    Some(needs)
}

/// `None` if the access, of at most `size` bytes, may be wrong.
fn check(
    program: &Program,
    launch: &Launch,
    access: &Access,
    base: Range,
    size: i64,
    needs: &mut Vec<Need>,
) -> Option<()> {
    let address = base.plus(Range::numbers(access.offset, access.offset))?;
    let (start, end) =
        (address.low.checked_add(access.unused)?, address.high.checked_add(access.unused + size)?);
    (u32::from(address.zeros) >= access.align.trailing_zeros()).then_some(())?;
    let Kind::Pointer(place) = base.kind else {
        let variable = &program.variables[usize::from(base.kind.variable()?)];
        let room = variable.room(&program.variables, &launch.geometry);
        return (variable.space != Space::Local && start >= 0 && end <= room).then_some(());
    };
    let buffer = launch.buffer_at(place)?;
    let bytes =
        end.checked_sub(buffer.address as i64).filter(|_| start >= buffer.address as i64)? as u64;
    let need = Need { place, bytes, is_written: access.is_write };
    match needs.iter_mut().find(|known| known.place == place) {
        Some(known) => {
            known.bytes = known.bytes.max(need.bytes);
            known.is_written |= need.is_written;
        }
        None => needs.push(need),
    }
    need.fits(buffer, launch).then_some(())
}
