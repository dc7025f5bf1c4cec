//! The second pass: narrows each load to the bytes that the kernel's source certainly asked for.
//!
//! A compiler may load a whole aligned word or vector for the sake of some of its bytes, such as the
//! three of a pixel, since that cannot fault. It may then take from there a value that the source
//! reads only behind a guard. nvcc marks only some of these loads, with `used_bytes_mask`.
//!
//! So a load is cut into *pieces*, the parts that the kernel takes apart, and **a piece is read where
//! it takes effect.** Those that always do stay with the load. Each other use becomes an access of its
//! own, at that use and under its guards, which the machine finds certain or not like any other.

mod certain_uses;
mod used_bits;

use std::ops::Range;

use certain_uses::{CertainUses, Guard, Use};
use device_repr_ptx::integer::{IntegerType, Operation};
use device_repr_ptx::program::Register;
use used_bits::{UsedBits, bytes_of};

use super::machine::value::Value;
use super::program::{Access, AccessId, Compute, Instruction, Program, fixed};

/// A load whose access is checked.
pub(super) struct CheckedLoad {
    pub access: AccessId,
    /// The position of that access among the instructions.
    pub at: usize,
    pub ty: IntegerType,
    /// The position of each lane's `Load`, and the register that it writes.
    pub lanes: Vec<(usize, Register)>,
}

/// Instructions to be inserted, each with the position of the one that it goes before.
type Insertions = Vec<(usize, Instruction)>;

pub(super) fn narrow(program: &mut Program, loads: Vec<CheckedLoad>) {
    let used = UsedBits::new(program);
    let mut in_pieces = Vec::new();
    for load in loads {
        let pieces = load.pieces(&used);
        match &pieces[..] {
            // No compiler widens a load of which it wants nothing, so that one counts in full.
            [] => {}
            // For half of a word it would have used a narrower load, so the source read all of it.
            [.., last] if load.lanes.len() == 1 && last.end <= load.ty.bytes() / 2 => {}
            [only] => narrow_to(program, &load, only.clone()),
            _ => in_pieces.push((load, pieces)),
        }
    }
    if in_pieces.is_empty() {
        return;
    }
    let lanes = in_pieces.iter().flat_map(|(load, _)| &load.lanes);
    let uses = CertainUses::new(program, &used, lanes.map(|&(at, _)| at));
    let mut insertions = Vec::new();
    for (load, pieces) in &in_pieces {
        split(program, load, pieces, &uses, &mut insertions);
    }
    insert(program, insertions);
}

fn narrow_to(program: &mut Program, load: &CheckedLoad, bytes: Range<usize>) {
    let size = program.constant(Value::number(bytes.len() as u64));
    let access = &mut program.accesses[load.access];
    (access.size, access.unused) = (size, bytes.start as i64);
}

fn split(
    program: &mut Program,
    load: &CheckedLoad,
    pieces: &[Range<usize>],
    uses: &CertainUses,
    insertions: &mut Insertions,
) {
    let mut always = None;
    let mut elsewhere: Vec<(&Use, Range<usize>)> = Vec::new();
    for (lane, &(at, _)) in load.lanes.iter().enumerate() {
        for of_lane in uses.of_load(at) {
            let Some(bytes) = load.bytes_in_lane(lane, of_lane.bits) else { continue };
            let is_alike = |(other, _): &&mut (&Use, _)| uses.go_together(of_lane, other);
            if uses.always_follows(at, of_lane) {
                always = Some(span(always.as_ref().unwrap_or(&bytes), &bytes));
            } else if let Some((other, others)) = elsewhere.iter_mut().find(is_alike) {
                *other = if of_lane.at > other.at { of_lane } else { other };
                *others = span(others, &bytes);
            } else {
                elsewhere.push((of_lane, bytes));
            }
        }
    }
    if let Some(always) = always {
        elsewhere.retain(|(_, bytes)| span(&always, bytes) != always);
        narrow_to(program, load, always);
    } else {
        // The source wants some piece, so it reaches at least as far as the first one does.
        narrow_to(program, load, pieces[0].clone());
        let latest_start = pieces[pieces.len() - 1].start;
        program.accesses[load.access].doubtful = (latest_start - pieces[0].start) as u8;
    }
    if !elsewhere.is_empty() {
        access_at_uses(program, load, elsewhere, insertions);
    }
}

fn access_at_uses(
    program: &mut Program,
    load: &CheckedLoad,
    uses: Vec<(&Use, Range<usize>)>,
    insertions: &mut Insertions,
) {
    let mut compute = |at, to, operation, from| {
        let compute = Compute { operation, ty: IntegerType::U64, to, from };
        insertions.push((at, Instruction::Compute(compute)));
    };
    let whole = program.accesses[load.access];
    // A thread can get to a use without the load, where a variable is left uninitialised.
    let (address, has_loaded, one) =
        (program.new_register(), program.new_register(), program.constant(Value::number(1)));
    compute(0, has_loaded, Operation::Copy, [fixed::ZERO; 3]);
    compute(load.at, has_loaded, Operation::Copy, [one, fixed::ZERO, fixed::ZERO]);
    compute(load.at, address, Operation::Copy, [whole.address, fixed::ZERO, fixed::ZERO]);

    let mut accesses = Vec::new();
    for (Use { at, guards, .. }, bytes) in uses {
        // An access of no bytes is none.
        let mut size = program.constant(Value::number(bytes.len() as u64));
        for guard in guards.iter().chain([&Guard { condition: has_loaded, when: true }]) {
            let [a, b] = if guard.when { [size, fixed::ZERO] } else { [fixed::ZERO, size] };
            size = program.new_register();
            compute(*at, size, Operation::Select, [a, b, guard.condition]);
        }
        let access = Access { address, size, unused: bytes.start as i64, doubtful: 0, ..whole };
        accesses.push((*at, Instruction::Access(AccessId::push(&mut program.accesses, access))));
    }
    insertions.extend(accesses);
}

/// A branch to an instruction then leads to what has been inserted before it.
fn insert(program: &mut Program, mut insertions: Insertions) {
    insertions.sort_by_key(|&(at, _)| at);
    let moved = |target| target + insertions.partition_point(|&(at, _)| at < target);
    let mut instructions = Vec::new();
    let mut inserted = insertions.iter().peekable();
    for (at, mut instruction) in program.instructions.drain(..).enumerate() {
        while let Some(&(_, new)) = inserted.next_if(|&&(before, _)| before == at) {
            instructions.push(new);
        }
        if let Some(target) = instruction.target_mut() {
            *target = moved(*target);
        }
        instructions.push(instruction);
    }
    program.instructions = instructions;
}
impl CheckedLoad {
    /// The pieces that may be used, in order. Their bytes count from the start of the load.
    fn pieces(&self, used: &UsedBits) -> Vec<Range<usize>> {
        let mut pieces = Vec::new();
        for (lane, &(_, register)) in self.lanes.iter().enumerate() {
            pieces.extend(used.pieces(register).filter_map(|bits| self.bytes_in_lane(lane, bits)));
        }
        pieces
    }

    /// From the first to the last byte that has any of these `bits` of a lane.
    fn bytes_in_lane(&self, lane: usize, bits: u64) -> Option<Range<usize>> {
        let (size, bytes) = (self.ty.bytes(), bytes_of(bits));
        let has = |byte: &usize| bytes >> byte & 1 == 1;
        let (first, last) = ((0..size).find(has)?, (0..size).rfind(has)?);
        Some(lane * size + first..lane * size + last + 1)
    }
}

fn span(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.min(b.start)..a.end.max(b.end)
}
