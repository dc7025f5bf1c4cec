//! Calls, and the arguments and results that they pass.

use std::rc::Rc;

use device_repr_ptx::program::{Instruction, Opcode, Operand, Program, Symbol};
use device_repr_ptx::{Kind, Type};

use super::variables::Binding;
use super::{DriverCall, Flattener, MAX_DEPTH, Result, Scope};
use crate::bounds::Uncheckable;
use crate::bounds::code::{Listed, Reg, emit};
use crate::image::limits::STATEMENTS;

impl<'a> Flattener<'_, 'a> {
    pub(super) fn call(&mut self, instruction: &Instruction<'a>, scope: &Scope<'a>) -> Result<()> {
        let (results, rest) = instruction.results_and_inputs();
        let name = rest.first().and_then(|callee| self.functions.of(callee, scope));
        let name = name.ok_or_else(|| Uncheckable::new("it calls a function through a pointer"))?;
        let arguments = if let Some(Operand::List(list)) = rest.get(1) { &list[..] } else { &[] };
        let results = results.first().map_or(&[][..], Operand::items);
        let after = self.code.label();
        if let Some(guard) = instruction.guard {
            let unless = if guard.when { "!" } else { "" };
            emit!(self.code, "@{unless}{} bra {after}", scope.name(guard.predicate));
        }
        let arguments = self.read_all(arguments, scope, name)?;
        let returned = match self.module.function(name) {
            Some(_) => self.inline(name, &arguments, scope)?,
            None => self.call_driver(name, &arguments)?,
        };
        if results.len() > returned.len() {
            return Err(misfit(name));
        }
        for (result, words) in results.iter().zip(&returned) {
            match *result {
                Operand::Symbol(symbol) => {
                    self.write(symbol, words, scope).ok_or_else(|| misfit(name))?
                }
                Operand::Sink => {}
                _ => return Err(misfit(name)),
            }
        }
        self.code.place(after);
        Ok(())
    }

    /// Adds the body of the function `name`, and returns the words of its results.
    fn inline(
        &mut self,
        name: &'a str,
        arguments: &[Vec<Reg>],
        caller: &Scope,
    ) -> Result<Vec<Vec<Reg>>> {
        let module = self.module;
        let function =
            module.function(name).filter(|it| !it.is_kernel).ok_or_else(|| misfit(name))?;
        if self.callers.contains(&function.name) {
            return Err(Uncheckable::new(format!("its function `{name:.80}` is recursive")));
        }
        if self.callers.len() == MAX_DEPTH {
            return Err(Uncheckable::new(format!("its calls are over {MAX_DEPTH} deep")));
        }
        let program = match self.callees.get(name) {
            Some(known) => known.clone(),
            None => Rc::new(Program::parse(module, function, STATEMENTS)?),
        };
        self.callees.insert(name, program.clone());
        if arguments.len() != program.parameters.len() {
            return Err(misfit(name));
        }
        self.bytes_read += function.span.len();
        let scope = self.scope(function, &program, caller.frame_end)?;
        for (&parameter, words) in program.parameters.iter().zip(arguments) {
            self.write(parameter, words, &scope).ok_or_else(|| misfit(name))?;
        }
        for (&result, _) in program
            .results
            .iter()
            .zip(&function.results)
            .filter(|(_, it)| it.is_array || it.size < 8)
        {
            self.clear_words(result, &scope);
        }
        self.callers.push(function.name);
        let outer_call = self.position.enter();
        self.body(&program, &scope)?;
        self.position.leave(outer_call);
        self.callers.pop();
        let results = program.results.iter().map(|&it| Operand::Symbol(it));
        self.read_all(&Vec::from_iter(results), &scope, name)
    }

    /// Calls a function that the module does not have.
    fn call_driver(&mut self, name: &str, arguments: &[Vec<Reg>]) -> Result<Vec<Vec<Reg>>> {
        match (name, &arguments.concat()[..]) {
            ("vprintf", &[format, buffer]) => Ok(vec![vec![self.print(format, buffer)?]]),
            ("__assertfail", five @ [_, _, _, _, _]) => {
                emit!(self.code, "call __assertfail, ({})", Listed(five, ", "));
                self.calls.push(DriverCall::FailAssertion);
                Ok(Vec::new())
            }
            ("malloc" | "free", _) => {
                Err(Uncheckable::new(format!("it calls `{name}`, whose memory is no buffer")))
            }
            _ => Err(Uncheckable::new(format!(
                "it calls `{name:.80}`, which its module does not have"
            ))),
        }
    }

    /// The arguments or the results of a call of `name`.
    fn read_all(
        &mut self,
        operands: &[Operand],
        scope: &Scope<'a>,
        name: &str,
    ) -> Result<Vec<Vec<Reg>>> {
        let read = |operand| {
            self.check_size()?;
            self.read(operand, scope).ok_or_else(|| misfit(name))
        };
        operands.iter().map(read).collect()
    }

    /// The bytes of an argument or a result, eight in each register.
    fn read(&mut self, operand: &Operand, scope: &Scope<'a>) -> Option<Vec<Reg>> {
        let binding =
            if let &Operand::Symbol(symbol) = operand { scope.binding(symbol) } else { None };
        match binding {
            Some(Binding::Words(words)) => Some(words.clone()),
            Some(&Binding::Frame { offset, size }) => {
                let start = self.in_frame(offset);
                let load =
                    |at| self.code.compute(64, "ld.local.b64", &[&format_args!("[{start}+{at}]")]);
                Some((0..size).step_by(8).map(load).collect())
            }
            _ => Some(vec![self.widened(operand, 64, scope)?]),
        }
    }

    /// Gives `words` to a parameter, or to what takes a result.
    fn write(&mut self, symbol: Symbol, words: &[Reg], scope: &Scope<'a>) -> Option<()> {
        match (symbol, scope.binding(symbol)) {
            (_, Some(Binding::Words(own))) if own.len() == words.len() => {
                own.iter().zip(words).for_each(|(&to, &from)| self.copy(to, from));
            }
            (_, Some(&Binding::Frame { offset, size })) if size.div_ceil(8) == words.len() => {
                let start = self.in_frame(offset);
                for (index, word) in words.iter().enumerate() {
                    emit!(self.code, "st.local.b64 [{start}+{}], {word}", 8 * index);
                }
            }
            (Symbol::Register(register), _) if words.len() == 1 => {
                let to = scope.registers[register];
                self.narrow(to, words[0], Type { kind: Kind::Bits, bits: to.bits() })?;
            }
            _ => return None,
        }
        Some(())
    }

    /// Adds an `ld.param` or `st.param` of what is kept in registers, and returns whether it is one.
    pub(super) fn move_words(
        &mut self,
        instruction: &Instruction<'a>,
        scope: &Scope<'a>,
    ) -> std::result::Result<bool, &'static str> {
        const MISFIT: &str = "uses an argument of a call in a way that is not known";

        let ((Opcode::Ld, [lanes, Operand::Address(Some(symbol), start)])
        | (Opcode::St, [Operand::Address(Some(symbol), start), lanes])) =
            (instruction.opcode, &instruction.operands[..])
        else {
            return Ok(false);
        };
        let (Some(Binding::Words(words)), Some(ty)) =
            (scope.binding(*symbol), instruction.first_type())
        else {
            return Ok(false);
        };
        let start = usize::try_from(*start).map_err(|_| MISFIT)?;
        for (index, lane) in
            lanes.items().iter().enumerate().filter(|(_, it)| **it != Operand::Sink)
        {
            let offset = start + index * ty.bytes();
            let (word, shift) = (*words.get(offset / 8).ok_or(MISFIT)?, offset % 8 * 8);
            // With `-G`, a member of a packed struct may be misaligned.
            if shift + usize::from(ty.bits) > 64 {
                return Err(MISFIT);
            }
            let moved = match (instruction.opcode, lane) {
                (Opcode::Ld, &Operand::Symbol(Symbol::Register(to))) => {
                    let low = if shift == 0 {
                        word
                    } else {
                        self.code.compute(64, "shr.u64", &[&word, &shift])
                    };
                    self.narrow(scope.registers[to], low, ty)
                }
                (Opcode::St, _) => self
                    .widened(lane, ty.bits, scope)
                    .map(|value| self.insert(word, value, shift, ty.bits)),
                _ => None,
            };
            moved.ok_or(MISFIT)?;
        }
        Ok(true)
    }

    fn insert(&mut self, word: Reg, value: Reg, shift: usize, bits: u8) {
        if bits == 64 {
            return self.copy(word, value);
        }
        // A call's arguments are stored in a row just before it, so the first store here runs first.
        if !self.addresses.contains_key(&word) {
            self.code.clear(word);
        }
        self.addresses.insert(word, None);
        emit!(self.code, "bfi.b64 {word}, {value}, {word}, {shift}, {bits}");
    }

    /// Gives a function's result a first value, since several paths may each store a part of it.
    fn clear_words(&mut self, result: Symbol, scope: &Scope<'a>) {
        if let Some(Binding::Words(words)) = scope.binding(result) {
            for &word in words {
                self.code.clear(word);
                self.addresses.insert(word, None);
            }
        }
    }

    fn copy(&mut self, to: Reg, from: Reg) {
        self.note_address(to, self.addresses.get(&from).copied().flatten());
        if !self.functions.copy(to, from) {
            emit!(self.code, "mov.b64 {to}, {from}");
        }
    }

    /// A 64-bit register whose low `bits` are those of `operand`.
    fn widened(&mut self, operand: &Operand, bits: u8, scope: &Scope) -> Option<Reg> {
        let number = match *operand {
            Operand::Symbol(Symbol::Register(register)) => {
                let from = scope.registers[register];
                return match from.bits() {
                    1 => Some(self.code.compute(64, "selp.b64", &[&1, &0, &from])),
                    64 => Some(from),
                    128 => None,
                    bits => Some(self.code.compute(64, format_args!("cvt.u64.u{bits}"), &[&from])),
                };
            }
            Operand::Integer(number) => number,
            Operand::Single(value) => value.to_bits().into(),
            Operand::Double(value) if bits == 32 => (value as f32).to_bits().into(),
            Operand::Double(value) => value.to_bits(),
            _ => return None,
        };
        Some(self.code.hold(64, number as i64))
    }

    /// Puts the value of type `ty` in the low bits of `word` into `to`, as a load would.
    fn narrow(&mut self, to: Reg, word: Reg, ty: Type) -> Option<()> {
        let sign = if ty.kind == Kind::Signed { 's' } else { 'u' };
        match (to.bits(), ty.bits) {
            (1, _) => emit!(self.code, "setp.ne.b64 {to}, {word}, 0"),
            (128, _) => return None,
            (64, 64) => self.copy(to, word),
            (wide, bits) if wide == bits => emit!(self.code, "cvt.u{bits}.u64 {to}, {word}"),
            (wide, bits) => emit!(self.code, "cvt.{sign}{wide}.{sign}{bits} {to}, {word}"),
        }
        Some(())
    }
}

fn misfit(name: &str) -> Uncheckable {
    Uncheckable::new(format!("its call of `{name:.80}` does not fit that function"))
}
