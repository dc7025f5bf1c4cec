//! Moves what is the same in every thread to the prologue, and drops what is never known.
//!
//! It looks only at registers that one instruction writes. Such a register has either the value
//! that this instruction gives it, or none that a correct kernel could rely on.

use device_repr_ptx::integer::Operation;

use crate::dry_run::program::{Compute, Instruction, Program, fixed};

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
            program.prologue.push(*compute);
        }
        *instruction = Instruction::nothing(at);
    }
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
