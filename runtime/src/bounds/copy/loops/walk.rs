//! An address that moves by the same stride in each round of a loop. It stays in its area if it is
//! there in the first round and in the last.

use std::collections::HashMap;
use std::ops::Range;

use device_repr_ptx::program::Register;

use super::rounds::{Change, Rounds};
use crate::bounds::code::{Code, Reg};
use crate::bounds::copy::ahead::Ahead;
use crate::bounds::copy::groups::Group;
use crate::bounds::copy::kernel::Kernel;
use crate::bounds::copy::memory::Bytes;

pub(super) struct Walk<'k> {
    pub group: Group<'k>,
    /// The offset of the group's lowest byte in the first round, and what a round adds.
    first: Reg,
    stride: Reg,
    /// For each 32-bit index that it is made of: its first value, its step, and how it is extended.
    indices: Vec<(Reg, Reg, &'static str)>,
}

/// The walks of those `groups` that have one, computed before the loop with these instructions.
pub(super) fn walks<'k>(
    kernel: &'k Kernel<'k>,
    (range, rounds): (Range<usize>, &Rounds),
    groups: Vec<Group<'k>>,
    code: &mut Code,
) -> Vec<Walk<'k>> {
    let mut first = Ahead::new(kernel, range.start);
    // Of what the first round hands on, only counters are known. So an address that depends on
    // anything else has no walk.
    let in_second = |(register, is_counter): (Register, bool)| {
        (register, is_counter.then(|| first.value(code, register, range.end)).flatten())
    };
    let in_second: HashMap<_, _> = rounds.carried().map(in_second).collect();
    let mut second = Ahead::with(kernel, range.start, in_second);
    let mut start_and_step = |code: &mut Code, register, at| {
        let (start, next) = (first.value(code, register, at)?, second.value(code, register, at)?);
        let bits = start.bits();
        Some((start, code.compute(bits, format_args!("sub.s{bits}"), &[&next, &start])))
    };
    let walk = |group: Group<'k>| {
        let (access, mut indices) = (group.first(), Vec::new());
        let (base, stride) = start_and_step(code, access.base, access.at)?;
        match rounds.before(access.base, access.at) {
            Change::Fixed | Change::Plus(..) => {}
            Change::Linear(extensions) => {
                for extension in extensions {
                    let (start, step) = start_and_step(code, extension.register, extension.at)?;
                    indices.push((
                        start,
                        step,
                        if extension.is_signed { SIGNED } else { UNSIGNED },
                    ));
                }
            }
            Change::Other => return None,
        }
        let first = kernel.memory.offset_in(code, group.area, base, access.space);
        let first = code.offset(first, access.offset + group.hull().0);
        Some(Walk { group, first, stride, indices })
    };
    groups.into_iter().filter_map(walk).collect()
}

const SIGNED: &str = "cvt.s64.s32";
const UNSIGNED: &str = "cvt.u64.u32";

impl Walk<'_> {
    /// A predicate that holds if `unsure` does, or if the group may be outside in a round up to
    /// `last_round`, which is counted from 0 and is below 2^31.
    pub fn doubt(&self, kernel: &Kernel, code: &mut Code, last_round: Reg, mut unsure: Reg) -> Reg {
        let mut doubt_unless_short = |code: &mut Code, value: Reg, extend: &str| {
            let short = code.compute(32, "cvt.u32.u64", &[&value]);
            let extended = code.compute(64, extend, &[&short]);
            unsure = code.compute(1, "setp.ne.or.s64", &[&value, &extended, &unsure]);
            short
        };
        // An index of 32 bits moves by a constant stride in 64 bits only while it does not wrap.
        for &(start, step, extend) in &self.indices {
            let start = code.compute(64, extend, &[&start]);
            let last = code.compute(64, "mad.wide.s32", &[&step, &last_round, &start]);
            doubt_unless_short(code, last, extend);
        }
        // With a stride of 32 bits, its product with the rounds cannot overflow.
        let stride = doubt_unless_short(code, self.stride, SIGNED);
        let last = code.compute(64, "mad.wide.s32", &[&stride, &last_round, &self.first]);
        for offset in [self.first, last] {
            let span = Bytes::Fixed(self.group.hull().1);
            let is_outside = kernel.memory.is_outside(code, self.group.area, offset, span);
            unsure = code.compute(1, "or.pred", &[&unsure, &is_outside]);
        }
        unsure
    }

    /// A guess, as a float and a little low, at the last round in which the group is inside.
    pub fn guess_last_round(&self, kernel: &Kernel, code: &mut Code) -> Reg {
        let size = kernel.memory.size(self.group.area);
        let end = code.offset(self.first, self.group.hull().1 as i64);
        let ahead = code.compute(64, "sub.s64", &[&size, &end]);
        let stride = code.compute(32, "cvt.u32.u64", &[&self.stride]);
        let goes_back = code.compute(1, "setp.lt.s32", &[&stride, &0]);
        let room = code.compute(64, "selp.b64", &[&self.first, &ahead, &goes_back]);
        let room = code.compute(32, "cvt.rz.f32.s64", &[&room]);
        let stride = code.compute(32, "cvt.rn.f32.s32", &[&stride]);
        let stride = code.compute(32, "abs.f32", &[&stride]);
        let rounds = code.compute(32, "div.approx.f32", &[&room, &stride]);
        code.compute(32, "mul.f32", &[&rounds, &"0.99999"])
    }
}
