//! The instructions that work on an address, and touch no memory.

use device_repr_ptx::Space;
use device_repr_ptx::integer::{IntegerType, Operation};
use device_repr_ptx::program::{Instruction, Opcode};

use super::Lowering;
use super::memory::space;
use crate::address::{self, FRAME_SPAN, LOCAL, SHARED, is_in};
use crate::arithmetic::{Calculation, Dependence};
use crate::code::step::Special;

impl<'a> Lowering<'_, 'a> {
    pub fn on_address(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        let (to, inputs) = instruction.operands.split_first()?;
        let (to, mut inputs) = (self.slot(to)?, self.values(inputs)?);
        let space = space(instruction);
        let window = address::window(space);
        if matches!(instruction.opcode, Opcode::Isspacep | Opcode::Getctarank) {
            inputs.push(self.read_special(Special::Rank));
        }
        // A pointer that was never written may be converted, and still be only a copy.
        let moved = Dependence::Integer(Operation::Copy, IntegerType::U64);
        let calculation = match (instruction.opcode, &instruction.modifiers[..], window) {
            (Opcode::Cvta, [_, "u64"] | ["to", _, "u64"], None) => {
                Calculation::new(moved, |[a, ..]| a)
            }
            (Opcode::Cvta, [_, "u64"], Some(window)) => {
                Calculation::new(moved, move |[a, ..]| address::generic(window, a))
            }
            (Opcode::Cvta, ["to", _, "u64" | "u32"], Some(window)) => {
                Calculation::new(moved, move |[a, ..]| a.wrapping_sub(window))
            }
            (Opcode::Isspacep, [_], _) => {
                let constants = self.linkage.constant_memory();
                Calculation::new(Dependence::Whole, move |[a, rank, ..]| {
                    let is_constant = constants.iter().any(|range| range.contains(&a));
                    is_in_space(space, a, rank, is_constant).into()
                })
            }
            (Opcode::Mapa, ["shared::cluster", "u32" | "u64"] | ["u64"], _) => {
                Calculation::new(Dependence::Whole, |[a, rank, ..]| {
                    address::in_block(a, rank & 0xffff_ffff)
                })
            }
            (Opcode::Getctarank, ["shared::cluster", "u32" | "u64"] | ["u64"], _) => {
                Calculation::new(Dependence::Whole, |[a, own, ..]| address::rank(a).unwrap_or(own))
            }
            _ => return None,
        };
        (inputs.len() <= 2).then(|| self.calculate(to, calculation, &inputs))
    }
}

fn is_in_space(space: Space, generic: u64, own_rank: u64, is_constant: bool) -> bool {
    let is_parameter = generic.wrapping_sub(LOCAL) < FRAME_SPAN;
    match space {
        Space::Cluster => is_in(SHARED, generic),
        Space::Shared => {
            is_in(SHARED, generic) && address::rank(generic).is_none_or(|it| it == own_rank)
        }
        Space::Parameter => is_parameter,
        Space::Local => is_in(LOCAL, generic) && !is_parameter,
        Space::Const => is_constant,
        // A device keeps constants and a kernel's parameters within global memory.
        _ => is_parameter || !(is_in(SHARED, generic) || is_in(LOCAL, generic)),
    }
}
