//! Moves what is the same in every thread to the prologue, and drops what is never known. What is the
//! same in every launch becomes a constant, and an access that is right in every launch goes.
//!
//! It looks only at registers that one instruction writes. Such a register has either the value
//! that this instruction gives it, or none that a correct kernel could rely on.

use device_repr_ptx::integer::Operation;

use crate::dry_run::machine::value::{Value, evaluate};
use crate::dry_run::program::{Access, Compute, Instruction, Program, fixed};

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Varying,
    Invariant,
    NeverKnown,
}

pub(super) fn hoist(program: &mut Program) {
    let writers = program.writers();
    let class = |&writers: &u32| if writers == 0 { Class::Invariant } else { Class::Varying };
    let mut classes: Vec<_> = writers.iter().map(class).collect();
    classes[fixed::THREAD_INDEX[0].index()..fixed::COUNT].fill(Class::Varying);
    classes[fixed::UNKNOWN] = Class::NeverKnown;

    for (at, instruction) in program.instructions.iter_mut().enumerate() {
        let Instruction::Compute(compute) = instruction else {
            continue;
        };
        let class = class_of(compute, &classes);
        if class == Class::NeverKnown {
            *compute = Compute::unknown(compute.to, fixed::UNKNOWN);
        }
        if class == Class::Varying || writers[compute.to] > 1 {
            continue;
        }
        classes[compute.to] = class;
        if class == Class::Invariant {
            // So far, only a constant has a value.
            let [a, b, c] = compute.from.map(|register| program.registers[register]);
            if [a, b, c].contains(&Value::UNKNOWN) {
                program.prologue.push(*compute);
            } else {
                program.registers[compute.to] = evaluate(compute.operation, compute.ty, a, b, c);
            }
        }
        *instruction = Instruction::nothing(at);
    }
    for at in 0..program.instructions.len() {
        if let Instruction::Access(index) = program.instructions[at]
            && is_always_right(&program.accesses[index], program)
        {
            program.instructions[at] = Instruction::nothing(at);
        }
    }
}

fn is_always_right(access: &Access, program: &Program) -> bool {
    let (base, size) = (program.registers[access.address], program.registers[access.size]);
    base.kind.variable().is_some_and(|index| {
        let variable = &program.variables[usize::from(index)];
        let offset = variable.offset_of(base.bits.wrapping_add_signed(access.offset));
        size.is_number()
            && variable.always_holds(offset.wrapping_add(access.unused), size.bits)
            && !variable.misaligns(offset, access.align)
    })
}

fn class_of(compute: &Compute, classes: &[Class]) -> Class {
    let inputs = compute.from.map(|register| classes[register]);
    let needs_every_input = match compute.operation {
        Operation::Unknown => return Class::NeverKnown,
        Operation::Select => false,
        Operation::And | Operation::Or => compute.ty.bits > 1,
        _ => true,
    };
    if needs_every_input && inputs.contains(&Class::NeverKnown) {
        Class::NeverKnown
    } else if inputs.contains(&Class::Varying) {
        Class::Varying
    } else {
        Class::Invariant
    }
}
