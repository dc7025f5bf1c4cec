//! Pointers to functions that are known without running the kernel.
//!
//! With `-G` even a constant pointer is passed about in registers and called through one, as in
//! `cuda::atomic_ref`. Such a register is followed here, and is left out of the flat function. So if
//! that function names it all the same, the pointer is used in a way that we have not followed.

use std::collections::HashMap;

use device_repr_ptx::module::Module;
use device_repr_ptx::program::{Instruction, Opcode, Operand, Symbol};

use super::{Result, Scope};
use crate::bounds::Uncheckable;
use crate::bounds::code::{Code, Reg, emit};

#[derive(Default)]
pub(super) struct FunctionPointers<'a> {
    /// The function that each register is given.
    held: HashMap<Reg, &'a str>,
}

impl<'a> FunctionPointers<'a> {
    /// The function that `operand` names or points to.
    pub fn of(&self, operand: &Operand<'a>, scope: &Scope) -> Option<&'a str> {
        match *operand {
            Operand::Symbol(Symbol::Other(name)) => Some(name),
            Operand::Symbol(Symbol::Register(it)) => self.held.get(&scope.registers[it]).copied(),
            _ => None,
        }
    }

    /// Follows `instruction` if it copies a pointer or compares one with null, and returns whether it has.
    pub fn follow(
        &mut self,
        instruction: &Instruction<'a>,
        (module, scope): (&Module, &Scope),
        code: &mut Code,
    ) -> bool {
        let [Operand::Symbol(Symbol::Register(result)), from, rest @ ..] =
            &instruction.operands[..]
        else {
            return false;
        };
        let function = self.of(from, scope).filter(|name| module.function(name).is_some());
        let (Some(function), None) = (function, instruction.guard) else { return false };
        let result = scope.registers[*result];
        match (instruction.opcode, &instruction.modifiers[..], rest) {
            (Opcode::Mov, ["u64" | "b64"], []) => self.give(result, function),
            (Opcode::Setp, &[test @ ("eq" | "ne"), _], [Operand::Integer(0)]) => {
                emit!(code, "mov.pred {result}, {}", if test == "ne" { -1 } else { 0 });
                true
            }
            _ => false,
        }
    }

    /// Follows a copy if it is of a pointer, and returns whether it has.
    pub fn copy(&mut self, to: Reg, from: Reg) -> bool {
        self.held.get(&from).copied().is_some_and(|function| self.give(to, function))
    }

    fn give(&mut self, register: Reg, function: &'a str) -> bool {
        *self.held.entry(register).or_insert(function) == function
    }

    /// Refuses the flat function `text` if it names a register that was followed.
    pub fn check_unnamed(&self, text: &str) -> Result<()> {
        if self.held.is_empty() {
            return Ok(());
        }
        let by_name: HashMap<_, _> =
            self.held.iter().map(|(register, name)| (register.to_string(), name)).collect();
        let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '%' && c != '$');
        words.find_map(|word| by_name.get(word)).map_or(Ok(()), |name| {
            Err(Uncheckable::new(format!("it takes the address of a function, `{name:.80}`, and stores it or chooses it at run time")))
        })
    }
}
