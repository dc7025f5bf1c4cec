//! Accumulators that have no start, as `sum` in `float sum; for (…) sum += x;`.
//!
//! An optimiser makes correct code use a variable that has no value. It moves a test out of a loop
//! that would never have reached it. It computes the payload of an empty optional, since any value
//! will do there. But such a variable has a value on some other path. One that is only ever
//! computed from itself has none on any path, and that is the source's mistake.

use device_repr_ptx::program::{Instruction, Opcode, Operand, Program, Symbol};

/// By register: whether it is such an accumulator, or is only ever computed from one.
pub fn without_start(program: &Program) -> Vec<bool> {
    let mut readers = vec![Vec::new(); program.registers.len()];
    for instruction in program.instructions.iter().filter(|it| needs_its_inputs(program, it)) {
        instruction.reads().for_each(|register| readers[register].push(instruction));
    }
    let mut is_left: Vec<_> = may_have_value(program, &readers).iter().map(|may| !may).collect();

    // Takes away those that come from no cycle. By register: how many of its inputs are left.
    let mut inputs = vec![0_usize; readers.len()];
    let results = |register: usize| readers[register].iter().flat_map(|it| it.writes());
    let left: Vec<_> = (0..readers.len()).filter(|&register| is_left[register]).collect();
    left.iter().flat_map(|&register| results(register)).for_each(|result| inputs[result] += 1);
    let mut pending: Vec<_> = left.into_iter().filter(|&register| inputs[register] == 0).collect();
    while let Some(register) = pending.pop() {
        is_left[register] = false;
        for result in results(register) {
            inputs[result] -= 1;
            if inputs[result] == 0 && is_left[result] {
                pending.push(result.index());
            }
        }
    }
    is_left
}

/// By register: whether any instruction could give it a value.
fn may_have_value(program: &Program, readers: &[Vec<&Instruction>]) -> Vec<bool> {
    let mut may = vec![false; readers.len()];
    program.parameters.iter().filter_map(|it| it.register()).for_each(|it| may[it] = true);
    let mut pending: Vec<_> = program.instructions.iter().rev().collect();
    while let Some(instruction) = pending.pop() {
        let has_value = |operand: &Operand| {
            operand.symbols().into_iter().filter_map(Symbol::register).all(|it| may[it])
        };
        let gives_value = match (instruction.opcode, instruction.results_and_inputs().1) {
            _ if !needs_its_inputs(program, instruction) => true,
            (Opcode::Selp, [a, b, choice]) => has_value(choice) && (has_value(a) || has_value(b)),
            (_, inputs) => inputs.iter().all(has_value),
        };
        for register in instruction.writes().filter(|_| gives_value) {
            if !std::mem::replace(&mut may[register], true) {
                pending.extend(&readers[register]);
            }
        }
    }
    may
}

/// Whether it is a move or arithmetic, with one result, which has no value unless its inputs do.
fn needs_its_inputs(program: &Program, instruction: &Instruction) -> bool {
    use Opcode::*;

    let is_arithmetic = matches!(
        instruction.opcode,
        Mov | Cvt | Add | Sub | Mul | Mad | Fma | Div | Min | Max | Xor | Dp4a | Setp | Selp
    );
    is_arithmetic
        && instruction.operands.iter().all(|operand| operand.items().len() == 1)
        && instruction.writes().all(|register| program.registers[register].lanes == 1)
}
