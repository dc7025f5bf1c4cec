//! Calls, which are inlined, and the `.param` variables that carry their arguments and results.

use std::rc::Rc;

use super::names::{Scope, Symbol};
use super::{Frame, Lowering, Result};
use crate::dry_run::machine::integer::{IntegerType, Operation};
use crate::dry_run::machine::value::{Value, Window};
use crate::dry_run::program::{Compute, Instruction, Register, fixed};
use crate::dry_run::syntax::function::{Function, ParsedInstruction, Storage, Variable};
use crate::dry_run::syntax::operand::Operand;

/// A call is not followed from this depth, or once this much text has been inlined.
const MAX_DEPTH: usize = 24;
const MAX_INLINED_BYTES: usize = 4 << 20;
/// What is stored to a parameter beyond this many pieces is unknown.
const MAX_PIECES: usize = 256;

/// The driver's own functions that always return, and that write to no local variable.
const HARMLESS: [&str; 3] = ["vprintf", "malloc", "free"];

/// A `.param` variable, kept in one register for each piece that is stored to it.
#[derive(Default)]
pub(super) struct CallParameter {
    /// No two overlap. Bytes outside them are unknown.
    pieces: Vec<Piece>,
    /// Once its address is taken, the bytes can change in a way that the pieces do not show.
    is_address_taken: bool,
    /// Whether a store has written bytes that no piece holds. A new piece there would miss it.
    has_stray_bytes: bool,
}

#[derive(Clone, Copy)]
struct Piece {
    start: i64,
    end: i64,
    register: Register,
}

impl<'a> Lowering<'a> {
    pub(super) fn call(&mut self, parsed: &ParsedInstruction<'a>) -> Result<()> {
        use Operand::{List, Name};

        let (results, name, arguments): (&[_], _, &[_]) = match parsed.operands.as_slice() {
            [Name(name)] => (&[], *name, &[]),
            [Name(name), List(arguments)] => (&[], *name, arguments),
            [List(results), Name(name)] => (results, *name, &[]),
            [List(results), Name(name), List(arguments)] => (results, *name, arguments),
            // A call through a pointer.
            _ => {
                self.emit(Instruction::Lost);
                return Ok(());
            }
        };
        if HARMLESS.contains(&name) && !self.outline.functions.contains_key(name) {
            for result in results {
                self.forget_result(result);
            }
            return Ok(());
        }
        if let Some(callee) = self.callee(name)
            && callee.results.len() == results.len()
            && callee.parameters.len() == arguments.len()
        {
            return self.inline(name, &callee, results, arguments);
        }
        // A failed `assert` ends the kernel.
        self.emit(if name == "__assertfail" { Instruction::Exit } else { Instruction::Lost });
        Ok(())
    }

    /// The function called `name`, if it can be inlined here.
    fn callee(&mut self, name: &'a str) -> Option<Rc<Function<'a>>> {
        let extent = self.outline.functions.get(name)?;
        let is_too_much = self.callers.len() >= MAX_DEPTH
            || self.inlined_bytes + extent.len() > MAX_INLINED_BYTES;
        if is_too_much || self.callers.contains(&name) {
            return None;
        }
        self.inlined_bytes += extent.len();
        let text = &self.text[extent.clone()];
        let parse = || Function::parse(text, 0..text.len()).ok().map(Rc::new);
        self.callees.entry(name).or_insert_with(parse).clone()
    }

    fn inline(
        &mut self,
        name: &'a str,
        callee: &Function<'a>,
        results: &[Operand<'a>],
        arguments: &[Operand<'a>],
    ) -> Result<()> {
        let mut scope = Scope::default();
        for (&(name, variable), argument) in callee.parameters.iter().zip(arguments) {
            scope.symbols.insert(name, self.bind_argument(name, variable, argument));
        }
        let mut returned = Vec::new();
        for (&(name, variable), result) in callee.results.iter().zip(results) {
            let symbol = match self.call_parameter(result) {
                Some(index) if variable.storage == Storage::Parameter => {
                    Symbol::CallParameter(index)
                }
                _ => self.allocate(name, variable),
            };
            returned.push(symbol.clone());
            scope.symbols.insert(name, symbol);
        }

        let after_call = self.new_label();
        let frame = Frame { scopes: vec![scope], after_call: Some(after_call) };
        let (caller, line) = (std::mem::replace(&mut self.frame, frame), self.line);
        self.callers.push(name);
        self.statements(&callee.statements)?;
        self.callers.pop();
        (self.frame, self.line) = (caller, line);
        self.place_label(after_call);

        for (symbol, result) in returned.into_iter().zip(results) {
            match (symbol, self.destination(result)) {
                (Symbol::Register { register, .. }, Some(to)) => self.copy(to, register),
                (Symbol::CallParameter(_), None) => {}
                _ => self.forget_result(result),
            }
        }
        Ok(())
    }

    fn bind_argument(
        &mut self,
        name: &str,
        variable: Variable,
        argument: &Operand<'a>,
    ) -> Symbol<'a> {
        if variable.storage == Storage::Parameter
            && let Some(index) = self.call_parameter(argument)
        {
            return Symbol::CallParameter(index);
        }
        let value = match *argument {
            // A parameter's name is its contents here, and not its address.
            Operand::Name(_) if self.destination(argument).is_none() => fixed::UNKNOWN,
            _ => self.source(argument),
        };
        let symbol = self.allocate(name, variable);
        match (&symbol, variable.size) {
            (&Symbol::Register { register, .. }, _) => self.copy(register, value),
            (&Symbol::CallParameter(index), size @ (1 | 2 | 4 | 8)) => {
                self.store_call_parameter(index, 0, IntegerType::unsigned(8 * size as u8), value);
            }
            _ => {}
        }
        symbol
    }

    fn call_parameter(&mut self, operand: &Operand<'a>) -> Option<usize> {
        let &Operand::Name(name) = operand else {
            return None;
        };
        match self.find(name)? {
            Symbol::CallParameter(index) => Some(index),
            _ => None,
        }
    }

    fn forget_result(&mut self, result: &Operand<'a>) {
        match self.call_parameter(result) {
            Some(index) => _ = self.forget_pieces(index),
            None => self.forget(result, fixed::UNKNOWN),
        }
    }

    pub(super) fn new_call_parameter(&mut self) -> usize {
        self.call_parameters.push(CallParameter::default());
        self.call_parameters.len() - 1
    }

    /// `st.param`.
    pub(super) fn store_call_parameter(
        &mut self,
        index: usize,
        start: i64,
        ty: IntegerType,
        value: Register,
    ) {
        let end = start.saturating_add(ty.bytes() as i64);
        let CallParameter { pieces, has_stray_bytes, .. } = &self.call_parameters[index];
        let can_add_piece = pieces.len() < MAX_PIECES && !has_stray_bytes;
        let overlaps = |piece: &&Piece| piece.start < end && start < piece.end;
        let overlapping: Vec<_> = pieces.iter().filter(overlaps).copied().collect();
        if overlapping.is_empty() && can_add_piece {
            let register = self.computed(Operation::Copy, ty, &[value]);
            self.call_parameters[index].pieces.push(Piece { start, end, register });
        }
        for piece in overlapping {
            if (piece.start, piece.end) == (start, end) {
                self.copy(piece.register, value);
            } else {
                self.call_parameters[index].has_stray_bytes = true;
                self.emit(Instruction::Compute(Compute::unknown(piece.register, value)));
            }
        }
    }

    /// `ld.param`.
    pub(super) fn load_call_parameter(
        &mut self,
        index: usize,
        start: i64,
        ty: IntegerType,
        to: Register,
    ) {
        let end = start.saturating_add(ty.bytes() as i64);
        let parameter = &self.call_parameters[index];
        let piece = parameter.pieces.iter().find(|piece| piece.start <= start && end <= piece.end);
        let Some(&piece) = piece.filter(|_| !parameter.is_address_taken) else {
            // It could be any of the pieces, the address of a local variable among them.
            let anything = self.address_on_stack();
            self.emit(Instruction::Compute(Compute::unknown(to, anything)));
            return;
        };
        let mut value = piece.register;
        if start > piece.start {
            let shift = self.number(8 * (start - piece.start) as u64);
            value = self.computed(Operation::ShiftRight, IntegerType::U64, &[value, shift]);
        }
        self.compute(to, Operation::Convert(ty), ty, &[value]);
    }

    /// Taking the address of a device function's parameter moves it to a place on the stack.
    pub(super) fn address_of_call_parameter(&mut self, index: usize) -> Register {
        self.call_parameters[index].is_address_taken = true;
        let contents = self.forget_pieces(index);
        let stack = self.address_on_stack();
        self.computed(Operation::Unknown, IntegerType::U64, &[contents, stack])
    }

    /// Makes the parameter unknown, and returns a value derived from all that it held.
    fn forget_pieces(&mut self, index: usize) -> Register {
        let mut contents = fixed::UNKNOWN;
        // One statement can name a parameter any number of times, and is refused only when it ends.
        if self.is_too_large() {
            return contents;
        }
        for piece in self.call_parameters[index].pieces.clone() {
            contents =
                self.computed(Operation::Unknown, IntegerType::U64, &[contents, piece.register]);
            self.emit(Instruction::Compute(Compute::unknown(piece.register, piece.register)));
        }
        contents
    }

    fn address_on_stack(&mut self) -> Register {
        self.constant(Value::within(Window::Stack { align: 1 }, 0))
    }
}
