//! The check of one group, and the branch that stops a thread for any of several.

use super::ahead::Ahead;
use super::groups::Group;
use super::kernel::Kernel;
use super::memory::{Bytes, disguised};
use super::stops::Stops;
use crate::bounds::code::{Code, Reg, emit};

/// The values, each in a register of ours, that a group's first access depends on.
#[derive(Clone, Copy)]
pub(super) struct Inputs {
    pub base: Reg,
    pub count: Option<Reg>,
    /// Whether the kernel wants the accesses, if they have a guard.
    pub is_wanted: Option<Reg>,
}

impl Inputs {
    /// `None` if `ahead` cannot tell.
    pub fn of(group: &Group, ahead: &mut Ahead, code: &mut Code) -> Option<Self> {
        let first = group.first();
        let base = ahead.value(code, first.base, first.at)?;
        let count = match first.count() {
            Some(count) => Some(ahead.operand(code, count, 32, first.at)?),
            None => None,
        };
        let count = count.map(|value| first.held_count(code, value));
        Some(Self { base, count, is_wanted: ahead.guard(code, first.at)? })
    }

    /// A predicate that holds if `group` fails, and the offset of its lowest byte.
    pub fn fails(self, kernel: &Kernel, group: &Group, code: &mut Code) -> (Reg, Reg) {
        let (memory, first, (low, span)) = (&kernel.memory, group.first(), group.hull());
        let offset = memory.offset_in(code, group.area, self.base, first.space);
        let offset = code.offset(offset, first.offset + low);
        let is_counted = self.count.is_some() && first.switch.is_none();
        let bytes = if is_counted { first.bytes(code, self.count) } else { Bytes::Fixed(span) };
        let mut fails = memory.is_outside(code, group.area, offset, bytes);
        if is_counted {
            let address = code.offset(self.base, first.offset);
            if let Some(is_malformed) = first.is_malformed(code, address, bytes) {
                fails = code.compute(1, "or.pred", &[&fails, &is_malformed]);
            }
        }
        let ignores = self.count.filter(|_| !is_counted);
        let reads = ignores.map(|ignores| code.compute(1, "not.pred", &[&ignores]));
        for condition in reads.into_iter().chain(self.is_wanted) {
            fails = code.compute(1, "and.pred", &[&fails, &condition]);
        }
        (fails, offset)
    }
}

/// One branch serves all the `checks`, each with the predicate that it has failed. The code aside finds
/// out which it was for. With `votes`, the whole warp takes the branch.
pub(super) fn stop_if_any_fails(
    kernel: &Kernel,
    checks: &[(&Group, Inputs, Reg)],
    votes: bool,
    code: &mut Code,
    stops: &mut Stops,
) {
    let all = checks.iter().map(|&(.., fails)| fails);
    let Some(any) = all.reduce(|a, b| code.compute(1, "or.pred", &[&a, &b])) else { return };
    let interrupted = code.set_aside();
    let which = code.here();
    for (count, &(group, inputs, _)) in (1..).zip(checks) {
        let (first, (low, _)) = (group.first(), group.hull());
        // If ptxas knew these values, it would keep those of the check in registers for them.
        let base = if checks.len() > 1 { disguised(code, inputs.base) } else { inputs.base };
        let (address, bytes) =
            (code.offset(base, first.offset + low), first.bytes(code, inputs.count));
        let parts: Vec<_> =
            group.members.iter().map(|&(it, distance)| (it, distance - low)).collect();
        let stop = stops.at_access(kernel, code, &parts, address, bytes);
        if count < checks.len() || votes {
            let (fails, _) = Inputs { base, ..inputs }.fails(kernel, group, code);
            emit!(code, "@{fails} bra {stop}");
        } else {
            emit!(code, "bra {stop}");
        }
    }
    if votes {
        emit!(code, "bra {}", stops.end);
    }
    code.resume(interrupted);
    let any = if votes { code.compute(1, "vote.sync.any.pred", &[&any, &-1]) } else { any };
    emit!(code, "@{any} bra {which}");
}
