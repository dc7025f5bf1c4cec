//! Which bytes of each load the kernel's source asked for, in terms of the PTX. The rule is `narrow`'s.

use std::collections::HashMap;
use std::ops::Range;

use device_repr_ptx::Kind;
use device_repr_ptx::module::{Function, Module};
use device_repr_ptx::program::{self as ptx, Operand, Register, Symbol};

use super::inline::{Inlined, inline};
use super::narrow::asked::{self, Asked, AtLoad, Later, Load};
use super::program::Instruction;
use crate::image::limits::STATEMENTS;

/// A load that a compiler may have widened at either end. Its bytes count from its address.
#[derive(Debug, PartialEq)]
pub(crate) struct WideLoad {
    /// The bytes that take effect whenever the load is made. It is empty if there are none. The source
    /// has asked for some byte even then, so a load that lies wholly outside is always a fault.
    pub always: Range<usize>,
    /// Where other bytes take effect.
    pub uses: Vec<LaterUse>,
}

/// These `bytes` take effect if a thread gets to the instruction `at`, and all the `guards` hold there.
#[derive(Debug, PartialEq)]
pub(crate) struct LaterUse {
    pub at: usize,
    /// Each predicate, and the value that it must have. The instruction's own guard is among them.
    pub guards: Vec<(Register, bool)>,
    pub bytes: Range<usize>,
}

/// The wide loads of `kernel`, which calls no function of `module`, by their positions among its
/// instructions. Every other load is read in full, or cannot fail.
pub(crate) fn wide_loads(module: &Module, kernel: &Function) -> HashMap<usize, WideLoad> {
    let body = ptx::Program::parse(module, kernel, STATEMENTS);
    let (Ok(body), Ok(inlined)) = (body, inline(module, kernel)) else {
        return HashMap::new();
    };
    let places = Places::new(&body, &inlined);
    let position = |load: &Load| places.instruction_at(load.lanes[0].0);
    let may_fail = |load: &&Load| may_fail(&body, &body.instructions[position(load)], load);
    let wide_load = |Asked { load, at_load, later }| {
        let always = match at_load {
            AtLoad::Bytes(bytes) => bytes,
            AtLoad::SomePiece { .. } => 0..0,
        };
        let uses = later.into_iter().filter_map(|later| places.later_use(later)).collect();
        (position(load), WideLoad { always, uses })
    };
    let loads = inlined.loads.iter().filter(may_fail);
    asked::of(&inlined.program, loads).into_iter().map(wide_load).collect()
}

/// A safe launch does not bound shared memory, and a load within a variable that it names is right.
fn may_fail(body: &ptx::Program, instruction: &ptx::Instruction, load: &Load) -> bool {
    let is_within = match instruction.operands[1] {
        Operand::Address(Some(Symbol::Variable(variable)), offset) => usize::try_from(offset)
            .is_ok_and(|offset| offset + load.size() <= body.variables[variable].1.size),
        _ => false,
    };
    !is_within && !instruction.has("shared")
}

/// Leads from the dry run's program back to the PTX.
struct Places<'p, 'a> {
    body: &'p ptx::Program<'a>,
    inlined: &'p Inlined,
    /// The PTX's predicates, by the dry run's registers.
    predicates: HashMap<Register, Register>,
}

impl<'p, 'a> Places<'p, 'a> {
    fn new(body: &'p ptx::Program<'a>, inlined: &'p Inlined) -> Self {
        let predicates = (body.registers.iter().enumerate())
            .filter(|(_, register)| register.ty.kind == Kind::Predicate)
            .map(|(index, _)| (inlined.registers[index], Register::new(index)));
        Self { body, inlined, predicates: predicates.collect() }
    }

    /// The PTX instruction of which the dry run's instruction `at` is a part.
    fn instruction_at(&self, at: usize) -> usize {
        self.inlined.starts.partition_point(|&start| start <= at) - 1
    }

    /// `None` if the PTX has no predicate for something that the use depends on.
    fn later_use(&self, later: Later) -> Option<LaterUse> {
        let mut guards = Vec::new();
        for guard in later.guards {
            guards.push((*self.predicates.get(&guard.condition)?, guard.when));
        }
        let at = self.instruction_at(later.at);
        let before = &self.inlined.program.instructions[self.inlined.starts[at]..later.at];
        let branches = before.iter().filter(|part| matches!(part, Instruction::Branch(_))).count();
        match (branches, self.body.instructions[at].guard) {
            (0, _) => {}
            (1, Some(own)) => guards.push((own.predicate.register()?, own.when)),
            // It is in one arm of a `brx.idx`.
            _ => return None,
        }
        Some(LaterUse { at, guards, bytes: later.bytes })
    }
}

#[cfg(test)]
mod tests;
