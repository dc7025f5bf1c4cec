//! The second pass: narrows each load to the bytes that the kernel's source certainly asked for.
//!
//! A compiler may load a whole aligned word or vector for the sake of some of its bytes, such as the
//! three of a pixel, since that cannot fault. It may then take from there a value that the source
//! reads only behind a guard. nvcc marks only some of these loads, with `used_bytes_mask`.
//!
//! So a load is cut into *pieces*, the parts that the kernel takes apart, and **a piece is read where
//! it takes effect.** Those that always do stay with the load. Each other use becomes an access of its
//! own, at that use and under its guards, which the machine finds certain or not like any other.

pub(super) mod asked;
mod certain_uses;
mod used_bits;

use std::ops::Range;

use asked::{Asked, AtLoad, Later, Load};
use certain_uses::Guard;
use device_repr_ptx::integer::{IntegerType, Operation};

use super::machine::value::Value;
use super::program::{Access, AccessId, Compute, Instruction, Program, fixed};

/// Instructions to be inserted, each with the position of the one that it goes before.
type Insertions = Vec<(usize, Instruction)>;

pub(super) fn narrow(program: &mut Program, loads: &[Load]) {
    let mut insertions = Vec::new();
    let checked = loads.iter().filter(|load| load.access.is_some());
    for Asked { load, at_load, later } in asked::of(program, checked) {
        let Some((at, access)) = load.access else { continue };
        match at_load {
            AtLoad::Bytes(bytes) => narrow_to(program, access, bytes),
            // It reaches at least as far as the first piece does.
            AtLoad::SomePiece { first, last } => {
                program.accesses[access].doubtful = (last.start - first.start) as u8;
                narrow_to(program, access, first);
            }
        }
        if !later.is_empty() {
            access_at_uses(program, at, access, later, &mut insertions);
        }
    }
    if !insertions.is_empty() {
        insert(program, insertions);
    }
}

fn narrow_to(program: &mut Program, access: AccessId, bytes: Range<usize>) {
    let size = program.constant(Value::number(bytes.len() as u64));
    let access = &mut program.accesses[access];
    (access.size, access.unused) = (size, bytes.start as i64);
}

fn access_at_uses(
    program: &mut Program,
    loaded_at: usize,
    access: AccessId,
    uses: Vec<Later>,
    insertions: &mut Insertions,
) {
    let mut compute = |at, to, operation, from| {
        let compute = Compute { operation, ty: IntegerType::U64, to, from };
        insertions.push((at, Instruction::Compute(compute)));
    };
    let whole = program.accesses[access];
    // A thread can get to a use without the load, where a variable is left uninitialised.
    let (address, has_loaded, one) =
        (program.new_register(), program.new_register(), program.constant(Value::number(1)));
    compute(0, has_loaded, Operation::Copy, [fixed::ZERO; 3]);
    compute(loaded_at, has_loaded, Operation::Copy, [one, fixed::ZERO, fixed::ZERO]);
    compute(loaded_at, address, Operation::Copy, [whole.address, fixed::ZERO, fixed::ZERO]);

    let mut accesses = Vec::new();
    for Later { at, guards, bytes } in uses {
        // An access of no bytes is none.
        let mut size = program.constant(Value::number(bytes.len() as u64));
        for guard in guards.iter().chain([&Guard { condition: has_loaded, when: true }]) {
            let [a, b] = if guard.when { [size, fixed::ZERO] } else { [fixed::ZERO, size] };
            size = program.new_register();
            compute(at, size, Operation::Select, [a, b, guard.condition]);
        }
        let access = Access { address, size, unused: bytes.start as i64, doubtful: 0, ..whole };
        accesses.push((at, Instruction::Access(AccessId::push(&mut program.accesses, access))));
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
