//! What the registers, variables and blocks of a function stand for in one inlined copy of it.

use device_repr_ptx::integer::Builder;
use device_repr_ptx::module::Declaration;
use device_repr_ptx::program::{self as ptx, Owner, Register, Symbol};
use device_repr_ptx::{Kind, Space};

use super::calls::{CallParameter, Pieces};
use super::{Inliner, Label};
use crate::dry_run::machine::value::{Value, Window};
use crate::dry_run::program::fixed;
use crate::dry_run::variable::Variable;

/// The longest initialiser that is kept for a message, in bytes of PTX.
const MAX_TEXT: usize = 4096;

#[derive(Default)]
pub(super) struct Frame {
    pub registers: Vec<Register>,
    pub is_predicate: Vec<bool>,
    pub variables: Vec<Binding>,
    pub labels: Vec<Label>,
    /// Where `ret` goes. In the kernel it ends the thread.
    pub after_call: Option<Label>,
}

#[derive(Clone, Copy)]
pub(super) enum Binding {
    /// A variable in memory, which is at this address.
    Address(Value),
    KernelParameter(u16),
    CallParameter(CallParameter),
}

impl<'a> Inliner<'_, 'a> {
    pub(super) fn new_frame(
        &mut self,
        body: &ptx::Program<'a>,
        after_call: Option<Label>,
    ) -> Frame {
        Frame {
            registers: body.registers.iter().map(|_| self.new_register()).collect(),
            is_predicate: body.registers.iter().map(|one| one.ty.kind == Kind::Predicate).collect(),
            variables: body.variables.iter().map(|(owner, one)| self.bind(*owner, one)).collect(),
            labels: body.blocks.iter().map(|_| self.new_label()).collect(),
            after_call,
        }
    }

    fn bind(&mut self, owner: Owner, variable: &Declaration<'a>) -> Binding {
        if let (Owner::Module, Some(&binding)) = (owner, self.module_variables.get(variable.name)) {
            return binding;
        }
        let binding = match (variable.space, owner) {
            (Space::Parameter, _) => Binding::CallParameter(CallParameter::push(
                &mut self.call_parameters,
                Pieces::default(),
            )),
            (Space::Local, Owner::Function) | (Space::Shared | Space::Global | Space::Const, _) => {
                Binding::Address(self.variable(variable).unwrap_or(Value::UNKNOWN))
            }
            _ => Binding::Address(Value::UNKNOWN),
        };
        if owner == Owner::Module {
            self.module_variables.insert(variable.name, binding);
        }
        binding
    }

    /// The address of a new variable, if there is a size to check its accesses against.
    fn variable(&mut self, declaration: &Declaration) -> Option<Value> {
        let &Declaration { space, align, .. } = declaration;
        let size = match (declaration.is_extern, declaration.size, space) {
            (true, 0, Space::Shared) => None,
            (false, size @ 1.., _) => Some(size),
            // It is another file's, or does not show its size.
            _ => return None,
        };
        let index = u16::try_from(self.program.variables.len()).ok()?;
        let (mut window, mut start) = (Window::Variable(index), 0);
        if space == Space::Local {
            let align = align.min(128) as u8;
            window = Window::Stack { frame: index, align };
            start = self.stack_size.next_multiple_of(align.into());
            // Distances on the stack have to survive 32-bit arithmetic.
            self.stack_size =
                Some(start + declaration.size as u64).filter(|&end| end <= 1 << 30)?;
        }
        let name = declaration.name.chars().take(1000).collect();
        let may_be_text = |text: &&str| declaration.ty.bits == 8 && text.len() <= MAX_TEXT;
        let initialiser = declaration.initialiser.filter(may_be_text).map(str::to_owned);
        self.program.variables.push(Variable {
            name,
            space,
            size,
            align,
            start,
            initialiser,
            follows_only_the_block: false,
        });
        Some(Value::within(window, start))
    }

    pub(super) fn binding(&self, symbol: Symbol) -> Option<Binding> {
        let Symbol::Variable(variable) = symbol else { return None };
        Some(self.frame.variables[variable])
    }

    /// The register that holds the value of `symbol`, after any instructions that this takes.
    pub(super) fn named(&mut self, symbol: Symbol) -> Register {
        match (symbol, self.binding(symbol)) {
            (Symbol::Register(register), _) => self.frame.registers[register],
            (Symbol::Special(name), _) => self.special_scalar(name).unwrap_or(fixed::UNKNOWN),
            (_, Some(Binding::Address(address))) => self.program.constant(address),
            (_, Some(Binding::KernelParameter(index))) => {
                self.program.constant(Value::within(Window::Parameter(index), 0))
            }
            (_, Some(Binding::CallParameter(parameter))) => {
                self.address_of_call_parameter(parameter)
            }
            (_, None) => fixed::UNKNOWN,
        }
    }
}
