//! Takes note of one access by the thread that is running.

use device_repr_ptx::Space;

use super::Machine;
use super::events::Unknown;
use super::value::{Kind, Value};
use crate::dry_run::program::{Access, AccessId};
use crate::dry_run::thread::Thread;
use crate::dry_run::usage::{Origin, Witness};

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn access(&mut self, id: AccessId, registers: &[Value], thread: &Thread) {
        let access = &self.program.accesses[id];
        let (base, size) = (&registers[access.address], &registers[access.size]);
        let Some(size) = u32::try_from(size.bits).ok().filter(|_| size.is_number()) else {
            return self.doubt(access, base);
        };
        if size == 0 {
            return;
        }
        let address = base.bits.wrapping_add_signed(access.offset);
        let (origin, offset, is_misaligned) = match base.kind {
            Kind::Pointer(place) | Kind::Small(place)
                if matches!(access.space, Space::Global | Space::Generic) =>
            {
                (Origin::Argument(place), address as i64, address & (access.align - 1) != 0)
            }
            Kind::Unknown | Kind::Number | Kind::Mixed => return self.doubt(access, base),
            _ => {
                let Some(index) = base.kind.variable() else { return };
                let variable = &self.program.variables[usize::from(index)];
                let offset = variable.offset_of(address);
                let is_misaligned = variable.misaligns(offset, access.align);
                // A debug build has hundreds of frames, so only their faults are kept.
                let is_right_in_frame = variable.space == Space::Local
                    && variable.always_holds(offset.wrapping_add(access.unused), size.into())
                    && !is_misaligned;
                if is_right_in_frame || ![Space::Generic, variable.space].contains(&access.space) {
                    return;
                }
                (Origin::Variable(index), offset, is_misaligned)
            }
        };
        let offset = offset.wrapping_add(access.unused);
        let witness =
            Witness { thread: *thread, offset, size, doubtful: access.doubtful, access: id };
        let Some((usage, witness)) =
            self.usages.record(origin, witness, access.is_write, self.launch)
        else {
            return;
        };
        if is_misaligned && usage.misaligned.is_none() {
            usage.misaligned = Some(witness);
        }
        if let Some(shortfall) = self.wraps.shortfall(access.address, *base) {
            usage.include_wrapped(witness, shortfall);
        }
    }

    #[inline(never)]
    fn doubt(&mut self, access: &Access, base: &Value) {
        let unknown = match base.kind {
            Kind::Unknown => Unknown::Address,
            Kind::Number | Kind::Mixed => Unknown::Origin,
            _ => Unknown::Size,
        };
        self.events.doubt(access.origins, unknown, access.line);
    }
}
