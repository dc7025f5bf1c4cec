//! One instruction, in the form that the flat function has.

use device_repr_ptx::Space;
use device_repr_ptx::program::{Instruction, Opcode, Operand, Program, Symbol};

use super::allowed::{Need, need};
use super::variables::{Binding, FRAME, parameter_name};
use super::{Flattener, Result, Scope};
use crate::bounds::Uncheckable;
use crate::bounds::code::{Listed, Reg, Statement, address_text, emit};

impl<'a> Scope<'a> {
    /// The name of `symbol`, which is empty for one that cannot stand in an instruction as it is.
    pub(super) fn name(&self, symbol: Symbol) -> String {
        match symbol {
            Symbol::Register(register) => self.registers[register].to_string(),
            Symbol::Block(block) => self.labels[block].to_string(),
            Symbol::Special(name) if !name.contains('$') => name.to_owned(),
            Symbol::Variable(variable) => match &self.variables[variable] {
                Binding::Shared(name) => name.clone(),
                _ => String::new(),
            },
            _ => String::new(),
        }
    }

    pub(super) fn binding(&self, symbol: Symbol) -> Option<&Binding<'a>> {
        if let Symbol::Variable(variable) = symbol { Some(&self.variables[variable]) } else { None }
    }
}

impl<'a> Flattener<'_, 'a> {
    pub(super) fn instruction(
        &mut self,
        instruction: &Instruction<'a>,
        program: &Program<'a>,
        scope: &Scope<'a>,
    ) -> Result<()> {
        let text = self.module.text;
        let refuse = |what: &str| {
            let words: Vec<_> =
                text[instruction.span.clone()].split_whitespace().take(12).collect();
            Uncheckable::new(format!("it {what}, in `{:.120}`", words.join(" ")))
        };
        if instruction.guard.is_some_and(|guard| scope.name(guard.predicate).is_empty()) {
            return Err(refuse(UNDECLARED));
        }
        if instruction.opcode == Opcode::Call {
            return self.call(instruction, scope);
        }
        if self.functions.follow(instruction, (self.module, scope), &mut self.code) {
            return Ok(());
        }
        let need = match instruction.opcode {
            // It only lets the cache forget some bytes, so the kernel is as right without it.
            Opcode::Discard => return Ok(()),
            _ => need(instruction).map_err(refuse)?,
        };
        if self.move_words(instruction, scope).map_err(refuse)? {
            return Ok(());
        }
        let mut statement = Statement::of(instruction, &|symbol| scope.name(symbol));
        // ptxas would believe that all of a warp's threads take the same branch.
        statement.modifiers.retain(|&modifier| modifier != "uni");
        for (position, operand) in instruction.operands.iter().enumerate() {
            statement.operands[position] = match (operand, need) {
                (&Operand::Symbol(Symbol::Targets(list)), _)
                    if instruction.opcode == Opcode::Brx =>
                {
                    let targets: Vec<_> =
                        program.target_lists[list].iter().map(|&it| scope.name(it)).collect();
                    let label = self.code.label();
                    emit!(self.code, "{label}: .branchtargets {}", Listed(&targets, ", "));
                    label.to_string()
                }
                (&Operand::Address(base, offset), Need::Check(at, space)) if at == position => self
                    .checked_address(instruction, (base, offset), space, &mut statement, scope)
                    .map_err(refuse)?,
                (&Operand::Address(base, offset), Need::Shared(at)) if at == position => {
                    let (generic, offset) =
                        self.address(base, offset, Space::Generic, scope).map_err(refuse)?;
                    statement.add_space("shared");
                    address_text(self.code.compute(64, "cvta.to.shared.u64", &[&generic]), offset)
                }
                _ => match self.other_operand(instruction, operand, scope).map_err(refuse)? {
                    Some(text) => text,
                    None => continue,
                },
            };
        }
        // A cache policy becomes the whole descriptor of an access, whose bits are not documented.
        if instruction.has("L2::cache_hint") {
            statement.modifiers.retain(|modifier| !modifier.starts_with("L2::cache_hint"));
            let policy =
                statement.operands.len().checked_sub(1 + usize::from(instruction.has("cp_mask")));
            let policy = policy.filter(|&at| at > 0 && !instruction.operands[at].is_address());
            statement.operands.remove(policy.ok_or_else(|| refuse("names no cache policy"))?);
        }
        match (instruction.opcode, instruction.spaces().next()) {
            (Opcode::Ret, _) if !scope.is_kernel => {
                (statement.opcode, statement.operands) = (Opcode::Bra, vec![scope.end.to_string()]);
            }
            // A generic address of global memory is the global one. The copy reads the original's
            // constants through their global addresses.
            (Opcode::Cvta, Some(Space::Global | Space::Const)) => {
                (statement.opcode, statement.modifiers) = (Opcode::Mov, vec!["b64"]);
            }
            (Opcode::Mapa, None) | (Opcode::Cvta, Some(Space::Cluster)) => {
                self.maps_generic_address = true
            }
            (Opcode::Mbarrier, None) => {
                self.has_generic_barrier |= need != Need::Nothing && !instruction.has("init")
            }
            (Opcode::Isspacep, Some(Space::Const)) => {
                return Err(refuse("looks for constant memory"));
            }
            _ => {}
        }
        self.note_addresses(instruction, scope);
        self.code.add(statement);
        Ok(())
    }

    /// The new text of an operand that needs no check, if it has to change.
    fn other_operand(
        &mut self,
        instruction: &Instruction,
        operand: &Operand<'a>,
        scope: &Scope<'a>,
    ) -> std::result::Result<Option<String>, &'static str> {
        if operand.symbols().into_iter().all(|symbol| !scope.name(symbol).is_empty()) {
            return Ok(None);
        }
        let (symbol, offset) = match *operand {
            Operand::Symbol(symbol) => (symbol, 0),
            Operand::Sum(symbol, offset) | Operand::Address(Some(symbol), offset) => {
                (symbol, offset)
            }
            _ => return Err(UNDECLARED),
        };
        let address = self.address_of(symbol, scope)?;
        if operand.is_address() {
            return Ok(Some(address_text(address, offset)));
        }
        let address = self.code.offset(address, offset);
        match (instruction.first_type().map(|ty| ty.bits), scope.binding(symbol)) {
            (Some(64), _) => Ok(Some(address.to_string())),
            (_, Some(Binding::Module(..))) => Err("keeps a variable's address in 32 bits"),
            _ => Ok(Some(self.code.compute(32, "cvt.u32.u64", &[&address]).to_string())),
        }
    }

    /// The text of an address that the second pass will check. It may change the statement's space.
    fn checked_address(
        &mut self,
        instruction: &Instruction,
        (base, offset): (Option<Symbol>, i64),
        space: Space,
        statement: &mut Statement,
        scope: &Scope<'a>,
    ) -> std::result::Result<String, &'static str> {
        if space == Space::Parameter {
            // The address of a device function's parameter is a local one.
            let is_local = match base.and_then(|base| scope.binding(base)) {
                Some(binding) => matches!(binding, Binding::Frame { .. }),
                None => !scope.is_kernel && !instruction.modifiers.contains(&"param::entry"),
            };
            let space = if is_local { "local" } else { "param" };
            let words = statement.modifiers.iter_mut();
            words.filter(|word| Space::parse(word).is_some()).for_each(|word| *word = space);
            if instruction.opcode == Opcode::St && !is_local {
                return Err("writes to a parameter of the kernel");
            }
        }
        let (address, offset) = self.address(base, offset, space, scope)?;
        Ok(address_text(address, offset))
    }

    /// `[base + offset]` in `space`, as a 64-bit register and what is to be added to it.
    fn address(
        &mut self,
        base: Option<Symbol>,
        offset: i64,
        space: Space,
        scope: &Scope<'a>,
    ) -> std::result::Result<(Reg, i64), &'static str> {
        // ptxas may cut a constant short that does not fit in the instruction.
        if base.is_some() && offset.unsigned_abs() > MAX_OFFSET {
            let (start, _) = self.address(base, 0, space, scope)?;
            return Ok((self.code.offset(start, offset), 0));
        }
        let Some(base) = base else { return Ok((self.code.hold(64, offset), 0)) };
        if let Symbol::Register(register) = base {
            return match (scope.registers[register], scope.registers[register].bits()) {
                (address, 64) => Ok((address, offset)),
                (short, 32) => {
                    let sum = self.code.compute(32, "add.s32", &[&short, &(offset as i32)]);
                    Ok((self.code.compute(64, "cvt.u64.u32", &[&sum]), 0))
                }
                _ => Err("has an address of a width that is not known"),
            };
        }
        let address = self.address_of(base, scope)?;
        let conversion = match (space, scope.binding(base)) {
            (Space::Generic, Some(Binding::Parameter(_))) => "cvta.param.u64",
            (Space::Generic, Some(Binding::Frame { .. })) => "cvta.local.u64",
            (Space::Generic, Some(Binding::Shared(_))) => "cvta.shared.u64",
            _ => return Ok((address, offset)),
        };
        Ok((self.code.compute(64, conversion, &[&address]), offset))
    }

    /// The address of a variable, in its own space.
    fn address_of(
        &mut self,
        symbol: Symbol,
        scope: &Scope<'a>,
    ) -> std::result::Result<Reg, &'static str> {
        match (symbol, scope.binding(symbol)) {
            (_, Some(&Binding::Parameter(index))) => Ok(self.code.hold(64, parameter_name(index))),
            (_, Some(&Binding::Frame { offset, .. })) => Ok(self.in_frame(offset)),
            (_, Some(Binding::Shared(name) | Binding::Module(_, name))) => {
                Ok(self.code.hold(64, name))
            }
            (Symbol::Other(_), _) => Err("takes the address of a function"),
            _ => Err(UNDECLARED),
        }
    }

    pub(super) fn in_frame(&mut self, offset: usize) -> Reg {
        let frame = self.code.hold(64, FRAME);
        self.code.offset(frame, offset as i64)
    }
}

const MAX_OFFSET: u64 = 1 << 22;
const UNDECLARED: &str = "uses a name in a way that is not known";
