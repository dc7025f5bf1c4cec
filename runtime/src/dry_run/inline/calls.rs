//! Calls, which are inlined, and the `.param` variables that carry their arguments and results.
//!
//! A thread stops, with a note, at a call that is not followed: a recursive, indirect or external
//! one, one past the limits below, or one of a function that is too long or too deeply nested to
//! parse. It goes on after `printf`, `malloc` and `free`.

use std::rc::Rc;

use device_repr_ptx::index_type;
use device_repr_ptx::integer::{Builder, IntegerType, Operation};
use device_repr_ptx::program::{self as ptx, Operand, Register, Symbol};

use super::frame::{Binding, Frame};
use super::{Inliner, Result};
use crate::dry_run::machine::value::{Value, Window};
use crate::dry_run::program::{Instruction, fixed};
use crate::image::limits::STATEMENTS;

/// A call is not followed from this depth, or once this much text has been inlined.
const MAX_DEPTH: usize = 24;
const MAX_INLINED_BYTES: usize = 4 << 20;
/// What is stored to a parameter beyond this many pieces is unknown.
const MAX_PIECES: usize = 256;

/// The driver's own functions that always return, and that write to no local variable.
const HARMLESS: [&str; 3] = ["vprintf", "malloc", "free"];

index_type! {
    /// A `.param` variable that is not the kernel's own.
    pub(super) struct CallParameter;
}

/// A [`CallParameter`] is kept in one register for each piece that is stored to it.
#[derive(Default)]
pub(super) struct Pieces {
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

impl<'a> Inliner<'_, 'a> {
    pub(super) fn call(&mut self, operands: &[Operand<'a>]) -> Result<()> {
        use Operand::List;

        let (results, rest) = match operands {
            [List(results), rest @ ..] => (&results[..], rest),
            _ => (&[][..], operands),
        };
        let (name, arguments) = match *rest {
            [Operand::Symbol(Symbol::Other(name))] => (name, &[][..]),
            [Operand::Symbol(Symbol::Other(name)), List(ref arguments)] => (name, &arguments[..]),
            // A call through a pointer.
            _ => {
                self.emit(Instruction::Lost);
                return Ok(());
            }
        };
        if HARMLESS.contains(&name) && self.module.function(name).is_none() {
            results.iter().for_each(|result| self.forget_result(result));
            return Ok(());
        }
        if let Some(callee) = self.callee(name)
            && callee.results.len() == results.len()
            && callee.parameters.len() == arguments.len()
        {
            return self.inline(name, &callee, results, arguments);
        }
        if let ("__assertfail", [condition, file, line, ..]) = (name, arguments) {
            let assertion = [(condition, 64), (file, 64), (line, 32)]
                .map(|(argument, bits)| self.passed(argument, IntegerType::unsigned(bits)));
            self.fail(Some(assertion));
        } else {
            self.emit(Instruction::Lost);
        }
        Ok(())
    }

    /// The register that holds what a call passes as `argument`.
    fn passed(&mut self, argument: &Operand<'a>, ty: IntegerType) -> Register {
        let Some(parameter) = self.call_parameter(argument) else {
            return self.source(argument);
        };
        let value = self.new_register();
        self.load_call_parameter(parameter, 0, ty, value);
        value
    }

    /// The function called `name`, if it can be inlined here.
    fn callee(&mut self, name: &'a str) -> Option<Rc<ptx::Program<'a>>> {
        let function = self.module.function(name).filter(|function| !function.is_kernel)?;
        let is_too_much = self.callers.len() >= MAX_DEPTH
            || self.inlined_bytes + function.span.len() > MAX_INLINED_BYTES;
        if is_too_much || self.callers.contains(&name) {
            return None;
        }
        self.inlined_bytes += function.span.len();
        let parse = || ptx::Program::parse(self.module, function, STATEMENTS).ok().map(Rc::new);
        self.callees.entry(name).or_insert_with(parse).clone()
    }

    fn inline(
        &mut self,
        name: &'a str,
        callee: &ptx::Program<'a>,
        results: &[Operand<'a>],
        arguments: &[Operand<'a>],
    ) -> Result<()> {
        let after_call = self.new_label();
        let mut frame = self.new_frame(callee, Some(after_call));
        for (&parameter, argument) in callee.parameters.iter().zip(arguments) {
            if !self.share(parameter, argument, &mut frame) {
                self.pass_argument(parameter, argument, callee, &frame);
            }
        }
        let returned = callee.results.iter().zip(results);
        let copied: Vec<_> =
            returned.filter(|&(&own, result)| !self.share(own, result, &mut frame)).collect();

        let (caller, outer_call) = (std::mem::replace(&mut self.frame, frame), self.lines.enter());
        self.callers.push(name);
        self.function(callee)?;
        self.callers.pop();
        let frame = std::mem::replace(&mut self.frame, caller);
        self.lines.leave(outer_call);
        self.place_label(after_call);

        for (own, result) in copied {
            match (own.register(), self.destination(result)) {
                (Some(register), Some(to)) => self.copy(to, frame.registers[register]),
                _ => self.forget_result(result),
            }
        }
        Ok(())
    }

    /// Where both sides of a call have a `.param` variable, makes the callee's the caller's.
    fn share(&self, callees: Symbol, callers: &Operand, frame: &mut Frame) -> bool {
        let (Symbol::Variable(variable), Some(shared)) = (callees, self.call_parameter(callers))
        else {
            return false;
        };
        frame.variables[variable] = Binding::CallParameter(shared);
        true
    }

    fn pass_argument(
        &mut self,
        parameter: Symbol,
        argument: &Operand<'a>,
        callee: &ptx::Program,
        frame: &Frame,
    ) {
        let value = match *argument {
            // A variable's name is its contents here, and not its address.
            Operand::Symbol(symbol) if symbol.register().is_none() => fixed::UNKNOWN,
            _ => self.source(argument),
        };
        if let Symbol::Register(register) = parameter {
            self.copy(frame.registers[register], value);
        } else if let Symbol::Variable(variable) = parameter
            && let Binding::CallParameter(index) = frame.variables[variable]
            && let size @ (1 | 2 | 4 | 8) = callee.variables[variable].1.size
        {
            self.store_call_parameter(index, 0, IntegerType::unsigned(8 * size as u8), value);
        }
    }

    fn call_parameter(&self, operand: &Operand) -> Option<CallParameter> {
        let &Operand::Symbol(symbol) = operand else { return None };
        match self.binding(symbol)? {
            Binding::CallParameter(index) => Some(index),
            _ => None,
        }
    }

    fn forget_result(&mut self, result: &Operand<'a>) {
        match self.call_parameter(result) {
            Some(index) => _ = self.forget_pieces(index),
            None => self.forget(result, fixed::UNKNOWN),
        }
    }

    /// `st.param`.
    pub(super) fn store_call_parameter(
        &mut self,
        index: CallParameter,
        start: i64,
        ty: IntegerType,
        value: Register,
    ) {
        let end = start.saturating_add(ty.bytes() as i64);
        let Pieces { pieces, has_stray_bytes, .. } = &self.call_parameters[index];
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
                self.make_unknown(piece.register, value);
            }
        }
    }

    /// `ld.param`.
    pub(super) fn load_call_parameter(
        &mut self,
        index: CallParameter,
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
            self.make_unknown(to, anything);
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
    pub(super) fn address_of_call_parameter(&mut self, index: CallParameter) -> Register {
        self.call_parameters[index].is_address_taken = true;
        let contents = self.forget_pieces(index);
        let stack = self.address_on_stack();
        self.computed(Operation::Unknown, IntegerType::U64, &[contents, stack])
    }

    /// Makes the parameter unknown, and returns a value derived from all that it held.
    fn forget_pieces(&mut self, index: CallParameter) -> Register {
        let mut contents = fixed::UNKNOWN;
        // One statement can name a parameter any number of times, and is refused only when it ends.
        if self.is_too_large() {
            return contents;
        }
        for piece in self.call_parameters[index].pieces.clone() {
            contents =
                self.computed(Operation::Unknown, IntegerType::U64, &[contents, piece.register]);
            self.make_unknown(piece.register, piece.register);
        }
        contents
    }

    /// Only for an unknown value to be derived from, so its frame does not matter.
    fn address_on_stack(&mut self) -> Register {
        self.program.constant(Value::within(Window::Stack { frame: 0, align: 1 }, 0))
    }
}
