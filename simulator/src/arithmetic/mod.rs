//! The instructions whose result in a lane depends on that lane's registers alone.
//!
//! Where the ISA leaves a result to the machine, such as the bits of a NaN, it is what sm_90 gives.

mod atomic;
mod calculation;
mod compare;
mod float;
mod integer;

pub use atomic::atomic;
pub use calculation::{Calculation, Dependence};
use device_repr_ptx::program::{Instruction, Opcode, Operand};
pub use float::{Rounding, format};
pub use integer::integer;

use crate::modifiers::Modifiers;

/// A calculation for each item of the first operand, or `None` if the form is not modelled. The inputs
/// are the other operands, with their lists flattened.
///
/// This is asked first. What it declines goes to [`expand`](device_repr_ptx::integer::expand).
pub fn calculations(instruction: &Instruction) -> Option<Vec<Calculation>> {
    let (results, inputs) = instruction.operands.split_first()?;
    let (opcode, results, inputs) = (instruction.opcode, results.items().len(), inputs.len());
    let mut modifiers = Modifiers::of(instruction);
    let words = &mut modifiers;
    let calculations = match opcode {
        Opcode::Setp => compare::set_predicates(words, results, inputs)?,
        Opcode::Set => vec![compare::set(words, inputs)?],
        _ if float::is_named(words) => vec![float::calculation(opcode, words, inputs)?],
        // A selector, as in `%r1.b0`, changes what a video instruction does.
        _ if instruction.operands.iter().any(|it| matches!(it, Operand::Component(..))) => {
            return None;
        }
        _ => vec![integer::calculation(opcode, words, inputs)?],
    };
    (modifiers.are_all_taken() && calculations.len() == results).then_some(calculations)
}
