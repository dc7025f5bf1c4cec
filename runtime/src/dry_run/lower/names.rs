//! What the names in a body stand for. An inner `{ }` may declare any of them again.

use std::collections::HashMap;
use std::rc::Rc;

use super::{Label, Lowering, Result};
use crate::dry_run::machine::integer::{IntegerType, Operation};
use crate::dry_run::machine::value::{Value, Window};
use crate::dry_run::program::{Register, SharedVariable, Unreadable, fixed};
use crate::dry_run::syntax::function::{Function, Storage, Variable};
use crate::dry_run::syntax::operand::Operand;

#[derive(Clone)]
pub(super) enum Symbol<'a> {
    Register {
        register: Register,
        is_predicate: bool,
    },
    Label(Label),
    Targets(Rc<[&'a str]>),
    /// A variable, which as an operand is its address.
    Variable(Value),
    KernelParameter(u16),
    /// An index into [`Lowering::call_parameters`].
    CallParameter(usize),
}

#[derive(Default)]
pub(super) struct Scope<'a> {
    pub symbols: HashMap<&'a str, Symbol<'a>>,
    /// The declarations such as `%r<9>`. A register joins `symbols` when it is first used.
    families: HashMap<&'a str, Variable>,
}

impl<'a> Scope<'a> {
    pub fn of_kernel(kernel: &Function<'a>) -> Result<Self> {
        let mut scope = Self::default();
        for (index, (name, _)) in kernel.parameters.iter().enumerate() {
            let index = u16::try_from(index).map_err(|_| Unreadable::too_large())?;
            scope.symbols.insert(name, Symbol::KernelParameter(index));
        }
        Ok(scope)
    }

    fn family_of(&self, name: &str) -> Option<Variable> {
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let number: u32 = name[prefix.len()..].parse().ok()?;
        self.families.get(prefix).copied().filter(|family| Some(number) < family.count)
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn open_scope(&mut self, labels: &[&'a str]) -> Result<()> {
        let mut scope = Scope::default();
        for name in labels {
            if scope.symbols.insert(name, Symbol::Label(self.new_label())).is_some() {
                return Err(Unreadable(format!("the label `{name:.80}` is defined twice")));
            }
        }
        self.frame.scopes.push(scope);
        Ok(())
    }

    pub(super) fn define(&mut self, name: &'a str, symbol: Symbol<'a>) {
        if let Some(scope) = self.frame.scopes.last_mut() {
            scope.symbols.insert(name, symbol);
        }
    }

    pub(super) fn declare(&mut self, name: &'a str, variable: Variable) -> Result<()> {
        if variable.count.is_none() {
            let symbol = self.allocate(name, variable);
            self.define(name, symbol);
        } else if name.ends_with(|c: char| c.is_ascii_digit()) {
            return Err(Unreadable(format!("the names that `{name:.80}<…>` declares are unclear")));
        } else if let Some(scope) = self.frame.scopes.last_mut() {
            scope.families.insert(name, variable);
        }
        Ok(())
    }

    pub(super) fn allocate(&mut self, name: &str, variable: Variable) -> Symbol<'a> {
        match variable.storage {
            Storage::Register => {
                Symbol::Register { register: self.new_register(), is_predicate: variable.size == 1 }
            }
            Storage::Parameter => Symbol::CallParameter(self.new_call_parameter()),
            Storage::Local => Symbol::Variable(self.local(variable)),
            Storage::Shared | Storage::ExternShared => {
                Symbol::Variable(self.shared(name, variable))
            }
            Storage::Device => Symbol::Variable(Value::UNKNOWN),
        }
    }

    fn local(&mut self, variable: Variable) -> Value {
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

    fn shared(&mut self, name: &str, variable: Variable) -> Value {
        let size = match (variable.storage, variable.size) {
            (Storage::ExternShared, 0) => None,
            (Storage::Shared, 1..) => Some(variable.size),
            // It is another file's, or has no size to check against.
            _ => return Value::UNKNOWN,
        };
        let Ok(index) = u16::try_from(self.program.shared.len()) else {
            return Value::UNKNOWN;
        };
        let name = name.chars().take(1000).collect();
        self.program.shared.push(SharedVariable { name, size, align: variable.align });
        Value::within(Window::Shared(index), 0)
    }

    pub(super) fn find(&mut self, name: &'a str) -> Option<Symbol<'a>> {
        for depth in (0..self.frame.scopes.len()).rev() {
            let scope = &self.frame.scopes[depth];
            if let Some(symbol) = scope.symbols.get(name) {
                return Some(symbol.clone());
            }
            if let Some(family) = scope.family_of(name) {
                let symbol = self.allocate(name, family);
                self.frame.scopes[depth].symbols.insert(name, symbol.clone());
                return Some(symbol);
            }
        }
        let variable = *self.outline.shared.get(name)?;
        if !self.module_shared.contains_key(name) {
            let symbol = self.allocate(name, variable);
            self.module_shared.insert(name, symbol);
        }
        self.module_shared.get(name).cloned()
    }

    pub(super) fn label_called(&mut self, name: &'a str) -> Result<Label> {
        match self.find(name) {
            Some(Symbol::Label(label)) => Ok(label),
            _ => Err(Unreadable::undeclared(name)),
        }
    }

    /// The register that holds the value of `operand`, after any instructions that this takes.
    pub(super) fn source(&mut self, operand: &Operand<'a>) -> Register {
        match *operand {
            Operand::Name(name) => self.named(name),
            Operand::Integer(bits) => self.number(bits),
            Operand::Not(name) => {
                let inputs = [self.named(name), self.number(1)];
                self.computed(Operation::Xor, IntegerType::PREDICATE, &inputs)
            }
            Operand::Sum(name, offset) => {
                let inputs = [self.named(name), self.number(offset as u64)];
                self.computed(Operation::Add, IntegerType::U64, &inputs)
            }
            Operand::Component(name, axis) => match self.special_vector(name, axis) {
                Some(register) => register,
                None => self.derived_from(fixed::UNKNOWN, operand),
            },
            _ => self.derived_from(fixed::UNKNOWN, operand),
        }
    }

    fn named(&mut self, name: &'a str) -> Register {
        match self.find(name) {
            Some(Symbol::Register { register, .. }) => register,
            Some(Symbol::Variable(address)) => self.constant(address),
            Some(Symbol::KernelParameter(index)) => {
                self.constant(Value::within(Window::Parameter(index), 0))
            }
            Some(Symbol::CallParameter(index)) => self.address_of_call_parameter(index),
            Some(Symbol::Label(_) | Symbol::Targets(_)) => fixed::UNKNOWN,
            None => self.special_scalar(name).unwrap_or(fixed::UNKNOWN),
        }
    }

    /// The register that `operand` names as a result. `None` unless it is a whole register or `_`.
    pub(super) fn destination(&mut self, operand: &Operand<'a>) -> Option<Register> {
        match *operand {
            Operand::Name("_") => Some(self.new_register()),
            Operand::Name(name) => match self.find(name)? {
                Symbol::Register { register, .. } => Some(register),
                _ => None,
            },
            _ => None,
        }
    }

    pub(super) fn destinations(&mut self, operand: &Operand<'a>) -> Option<Vec<Register>> {
        operand.items().iter().map(|item| self.destination(item)).collect()
    }
}
