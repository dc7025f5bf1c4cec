//! The accesses of a block that lie at constant distances from each other, and so share one check.

use std::collections::HashMap;

use device_repr_ptx::memory::Extent;
use device_repr_ptx::program::{Guard, Instruction, Opcode, Operand, Register, Symbol};

use super::access::Access;
use super::kernel::Kernel;
use super::memory::Area;

/// How far an access may be from what its group's addresses are made of.
const MAX_DISTANCE: u64 = 1 << 22;
/// The longest chain of additions that is followed.
const MAX_ADDITIONS: usize = 64;

/// A thread makes all of its members or none. They are all in the area just if their hull is.
pub(super) struct Group<'k> {
    pub area: Area,
    /// Each access, with its distance from the first.
    pub members: Vec<(&'k Access<'k>, i64)>,
}

impl<'k> Group<'k> {
    pub fn first(&self) -> &'k Access<'k> {
        self.members[0].0
    }

    /// The distance of the lowest byte from the first access, and the bytes from there to the highest.
    pub fn hull(&self) -> (i64, u64) {
        let end = |&(access, distance): &(&Access, i64)| match access.extent {
            Extent::Bytes(bytes) => distance + bytes as i64,
            _ => distance,
        };
        let low = self.members.iter().map(|&(_, distance)| distance).min().unwrap_or(0);
        (low, (self.members.iter().map(end).max().unwrap_or(0) - low) as u64)
    }
}

/// The groups that these accesses form in the block that begins at `start`, in the order of their
/// first members. An access without an area of its own is in none.
pub(super) fn groups<'k>(
    kernel: &Kernel<'k>,
    start: usize,
    accesses: impl Iterator<Item = &'k Access<'k>>,
) -> Vec<Group<'k>> {
    let (mut groups, mut positions) = (Vec::<Group>::new(), HashMap::new());
    for access in accesses {
        let Some(area) = access.area() else { continue };
        // A thread may not come back from a call, so no check moves across one.
        let calls = kernel.calls.partition_point(|&call| call < access.at);
        let value = |register| (register, kernel.last_writer(register, start..access.at));
        let guard = kernel.program.instructions[access.at].guard;
        let guard = guard.map(|Guard { predicate, when }| (predicate.register().map(value), when));
        let (root, distance) = root_of(kernel, start, access);
        let stays_alone = access.count().is_some()
            || distance.unsigned_abs() > MAX_DISTANCE
            || matches!(guard, Some((None, _)));
        let key = (
            root,
            guard,
            area,
            access.space == area.space(),
            calls,
            stays_alone.then_some(access.at),
        );
        let (position, first) = *positions.entry(key).or_insert((groups.len(), distance));
        if position == groups.len() {
            groups.push(Group { area, members: Vec::new() });
        }
        groups[position].members.push((access, distance.wrapping_sub(first)));
    }
    groups
}

/// The value that an address is a constant distance from, as a register and the instruction of the
/// block that wrote it, and that distance.
fn root_of(kernel: &Kernel, start: usize, access: &Access) -> ((Register, Option<usize>), i64) {
    let (mut register, mut at, mut distance) = (access.base, access.at, access.offset);
    for _ in 0..MAX_ADDITIONS {
        let Some(writer) = kernel.last_writer(register, start..at) else { break };
        let Instruction { guard, opcode, modifiers, operands, .. } =
            &kernel.program.instructions[writer];
        if guard.is_some() || !matches!(modifiers[..], ["s64" | "u64" | "b64"]) {
            break;
        }
        let (from, more) = match (opcode, &operands[..]) {
            (Opcode::Mov, &[Operand::Symbol(_), Operand::Symbol(Symbol::Register(from))]) => {
                (from, 0)
            }
            (
                Opcode::Add,
                &[_, Operand::Symbol(Symbol::Register(from)), Operand::Integer(more)],
            ) => (from, more as i64),
            _ => break,
        };
        (register, at, distance) = (from, writer, distance.wrapping_add(more));
    }
    ((register, kernel.last_writer(register, start..at)), distance)
}
