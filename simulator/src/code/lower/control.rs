//! Branches, calls, and the frame that a call makes.

use device_repr_ptx::program::{Instruction, Opcode, Operand, Symbol};

use super::{Lowering, has_only};
use crate::code::step::{Action, Call, CallTarget, Passed, Provided};

impl<'a> Lowering<'_, 'a> {
    pub fn jump(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        let action = match (instruction.opcode, &instruction.operands[..]) {
            (Opcode::Bra, [Operand::Symbol(target)]) => Action::Jump(target.block()?.index()),
            (Opcode::Brx, [index, Operand::Symbol(Symbol::Targets(list))]) => {
                let targets = self.program.target_lists[*list].iter();
                let targets = targets.map(|target| Some(target.block()?.index()));
                Action::JumpBy {
                    targets: targets.collect::<Option<_>>()?,
                    index: self.value(index)?,
                }
            }
            (Opcode::Ret, []) => Action::Jump(self.program.blocks.len()),
            (Opcode::Exit, []) => Action::Exit,
            (Opcode::Trap | Opcode::Brkpt, []) => Action::Trap,
            _ => return None,
        };
        has_only(instruction, &[&["uni", "idx"]]).then(|| self.emit(action))
    }

    pub fn call(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        let (results, inputs) = instruction.results_and_inputs();
        let (target, inputs) = inputs.split_first()?;
        let target = match *target {
            Operand::Symbol(Symbol::Other(name)) => match (self.linkage.address_of(name), name) {
                (Some(address), _) => CallTarget::Direct(*self.reached.by_address.get(&address)?),
                (None, "vprintf") => CallTarget::Provided(Provided::Printf),
                (None, "__assertfail") => CallTarget::Provided(Provided::AssertFail),
                (None, "malloc") => CallTarget::Provided(Provided::Malloc),
                (None, "free") => CallTarget::Provided(Provided::Free),
                _ => return None,
            },
            _ => CallTarget::Indirect(self.value(target)?),
        };
        let mut listed = |operands: &[Operand<'a>]| match operands.first() {
            Some(Operand::List(items)) => items.iter().map(|item| self.passed(item)).collect(),
            _ => Some(Vec::new()),
        };
        let call = Call { target, arguments: listed(inputs)?, results: listed(results)? };
        self.emit(Action::Call(Box::new(call)));
        Some(())
    }

    /// Where the function has its own parameters or results. A kernel's are in no frame.
    pub fn signature(&mut self, symbols: &[Symbol<'a>]) -> Vec<Passed> {
        symbols.iter().filter_map(|&symbol| self.passed(&Operand::Symbol(symbol))).collect()
    }

    fn passed(&mut self, operand: &Operand<'a>) -> Option<Passed> {
        let Operand::Symbol(Symbol::Variable(variable)) = *operand else {
            return self.value(operand).map(Passed::Value);
        };
        let bytes = self.program.variables[variable].1.size;
        Some(Passed::InFrame { offset: self.frame.offsets[variable]?, bytes })
    }

    pub fn resize_frame(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        let action = match (instruction.opcode, &instruction.operands[..]) {
            (Opcode::Stackrestore, [end]) => Action::Release(self.value(end)?),
            (Opcode::Stacksave, [to]) => {
                Action::Reserve { to: self.slot(to)?, bytes: self.constant(0), align: 1 }
            }
            (Opcode::Alloca, [to, bytes, rest @ ..]) => {
                let align = match *rest {
                    [] => 16,
                    [Operand::Integer(align @ ..=4096)] => align.max(16) as usize,
                    _ => return None,
                };
                Action::Reserve { to: self.slot(to)?, bytes: self.value(bytes)?, align }
            }
            _ => return None,
        };
        self.emit(action);
        Some(())
    }
}
