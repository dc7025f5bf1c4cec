//! Drops the accesses that lie between two others from the same address, as an unrolled loop has them.

use std::collections::HashMap;

use device_repr_ptx::program::Register;

use crate::dry_run::program::{Access, Instruction, Program};

/// An access of a fixed size, with the position of its instruction and the offset after its last byte.
type Member = (usize, Access, i64);

pub(super) fn remove(program: &mut Program) {
    let is_target = program.targets();
    // By address, within a stretch that a thread executes whole: the accesses since it was written.
    let mut open: HashMap<Register, Vec<Member>> = HashMap::new();
    let mut groups = Vec::new();
    for (at, instruction) in program.instructions.iter().enumerate() {
        let goes_straight_on = match *instruction {
            Instruction::Jump(target) => target == at + 1,
            Instruction::Branch(_) => false,
            _ => !instruction.ends_thread(),
        };
        if (is_target[at] || !goes_straight_on) && !open.is_empty() {
            groups.extend(std::mem::take(&mut open).into_values());
        }
        groups.extend(instruction.written().and_then(|register| open.remove(&register)));
        if let Instruction::Access(id) = *instruction {
            let (access, size) =
                (program.accesses[id], program.registers[program.accesses[id].size]);
            if size.is_number()
                && (1..=32).contains(&size.bits)
                && access.offset.unsigned_abs() < 1 << 30
            {
                let end = access.offset + access.unused + size.bits as i64;
                open.entry(access.address).or_default().push((at, access, end));
            }
        }
    }
    for group in groups.into_iter().chain(open.into_values()) {
        for is_write in [false, true] {
            let space = group[0].1.space;
            let alike =
                group.iter().filter(|(_, it, _)| it.is_write == is_write && it.space == space);
            for at in between_others(alike) {
                program.instructions[at] = Instruction::nothing(at);
            }
        }
    }
}

/// The positions of the `members` that can be neither the lowest, the highest, nor alone in being misaligned.
fn between_others<'a>(
    members: impl Iterator<Item = &'a Member> + Clone,
) -> impl Iterator<Item = usize> {
    let lowest =
        members.clone().min_by_key(|(_, it, _)| it.offset + it.unused + i64::from(it.doubtful));
    let highest = members.clone().min_by_key(|&&(_, _, end)| -end);
    members.filter_map(move |&(at, access, _)| {
        let ((first, lowest, _), (last, ..)) = (lowest?, highest?);
        let is_as_aligned = access.align <= lowest.align
            && (access.offset - lowest.offset) % access.align as i64 == 0;
        (at != *first && at != *last && is_as_aligned).then_some(at)
    })
}
