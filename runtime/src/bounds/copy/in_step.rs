//! Whether the threads of a warp always take the same way through a kernel.
//!
//! ptxas knows that of such a kernel. It keeps the threads' common values in the warp's own registers,
//! and does not gather the threads before each barrier. One branch to a stop would end that, unless
//! the warp votes on it. A vote waits for every thread, so it is right only in such a kernel.

use device_repr_ptx::program::{Instruction, Opcode, Operand, Program, Register, Symbol};

use super::ahead::repeatable_result;

/// Whether `program` runs in step, and has an instruction that gains by it.
pub(super) fn should_vote(program: &Program) -> bool {
    let instructions = &program.instructions;
    if !instructions.iter().any(|it| it.has("aligned") || it.opcode == Opcode::Bar) {
        return false;
    }
    let mut readers = vec![Vec::new(); program.registers.len()];
    for instruction in instructions {
        instruction.reads().for_each(|read| readers[read].push(instruction));
    }
    // The registers in which the threads may have different values.
    let mut varies = vec![false; readers.len()];
    let sources = instructions.iter().filter(|it| !is_alike_in_all(it));
    let mut pending: Vec<Register> = sources.flat_map(Instruction::writes).collect();
    while let Some(register) = pending.pop() {
        if !std::mem::replace(&mut varies[register], true) {
            pending.extend(readers[register].iter().flat_map(|reader| reader.writes()));
        }
    }
    let mut branches =
        instructions.iter().filter(|it| matches!(it.opcode, Opcode::Bra | Opcode::Brx));
    branches.all(|it| !names_thread(it) && it.reads().all(|read| !varies[read]))
}

/// Whether all threads get the same result from the same registers.
fn is_alike_in_all(instruction: &Instruction) -> bool {
    let is_steady = repeatable_result(instruction).is_some()
        || matches!(instruction.opcode, Opcode::Div | Opcode::Rem)
        || (instruction.opcode == Opcode::Ld && instruction.has("param"));
    is_steady && !names_thread(instruction)
}

fn names_thread(instruction: &Instruction) -> bool {
    let symbols = instruction.operands.iter().flat_map(Operand::symbols);
    let mut symbols = symbols.chain(instruction.guard.map(|guard| guard.predicate));
    symbols.any(
        |it| matches!(it, Symbol::Special(name) if !matches!(name, "%ntid" | "%ctaid" | "%nctaid")),
    )
}
