//! What the registers, variables and blocks of a function stand for in one inlined copy of it.

use device_repr_ptx::integer::Builder;
use device_repr_ptx::module::Declaration;
use device_repr_ptx::program::{self as ptx, Owner, Register, Symbol};
use device_repr_ptx::{Kind, Space};

use super::calls::{CallParameter, Pieces};
use super::{Inliner, Label};
use crate::dry_run::machine::value::{Value, Window};
use crate::dry_run::program::{SharedVariable, fixed};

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
            (Space::Local, Owner::Function) => Binding::Address(self.local(variable)),
            (Space::Shared, _) => Binding::Address(self.shared(variable)),
            _ => Binding::Address(Value::UNKNOWN),
        };
        if owner == Owner::Module {
            self.module_variables.insert(variable.name, binding);
        }
        binding
    }

    fn local(&mut self, variable: &Declaration) -> Value {
        let align = variable.align.min(128) as u8;
        let start = self.stack_size.next_multiple_of(align.into());
        let end = start + variable.size as u64;
        // Distances on the stack have to survive 32-bit arithmetic.
        if end > 1 << 30 {
            return Value::UNKNOWN;
        }
        self.stack_size = end;
        Value::within(Window::Stack { align }, start)
    }

    fn shared(&mut self, variable: &Declaration) -> Value {
        let size = match (variable.is_extern, variable.size) {
            (true, 0) => None,
            (false, 1..) => Some(variable.size),
            // It is another file's, or has no size to check against.
            _ => return Value::UNKNOWN,
        };
        let Ok(index) = u16::try_from(self.program.shared.len()) else {
            return Value::UNKNOWN;
        };
        let name = variable.name.chars().take(1000).collect();
        self.program.shared.push(SharedVariable { name, size, align: variable.align });
        Value::within(Window::Shared(index), 0)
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
