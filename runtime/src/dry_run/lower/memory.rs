//! Loads, stores, atomics and asynchronous copies.

use super::Lowering;
use super::modifiers::{integer_type, lane_count, lane_size, space, spaces};
use super::names::Symbol;
use super::widened::CheckedLoad;
use crate::dry_run::machine::integer::{IntegerType, Operation};
use crate::dry_run::machine::value::Place;
use crate::dry_run::program::{
    Access, ArgumentRead, Compute, Instruction, Register, Sources, Space, Transfer, fixed,
};
use crate::dry_run::syntax::function::ParsedInstruction;
use crate::dry_run::syntax::operand::Operand;

/// What an instruction's modifiers say of the memory that it touches.
#[derive(Clone, Copy)]
struct AccessShape {
    space: Space,
    lanes: usize,
    lane_size: usize,
    /// A float is moved as its bits. `None` for a lane that is wider than a register.
    ty: Option<IntegerType>,
}

impl AccessShape {
    fn of(parsed: &ParsedInstruction) -> Option<Self> {
        let modifiers = parsed.modifiers.as_slice();
        let name = modifiers.iter().find(|modifier| lane_size(modifier).is_some())?;
        let lane_size = lane_size(name)?;
        let mut ty = integer_type(name);
        if ty.is_none() && lane_size <= 8 {
            ty = Some(IntegerType::unsigned(8 * lane_size as u8));
        }
        let lanes = modifiers.iter().find_map(|modifier| lane_count(modifier)).unwrap_or(1);
        Some(Self { space: space(modifiers), lanes, lane_size, ty })
    }

    fn lane_offset(self, start: i64, lane: usize) -> i64 {
        start.wrapping_add((lane * self.lane_size) as i64)
    }
}

/// The name and the offset in `[name + offset]`.
type Address<'a> = (&'a str, i64);

impl<'a> Lowering<'a> {
    /// `None` for a form that is not modelled.
    pub(super) fn memory(&mut self, parsed: &ParsedInstruction<'a>) -> Option<()> {
        match (parsed.opcode, parsed.operands.as_slice()) {
            ("ld" | "ldu", &[ref results, Operand::Address(name, offset), ..]) => {
                self.load(AccessShape::of(parsed)?, results, (name, offset))
            }
            ("st", &[Operand::Address(name, offset), ref values, ..]) => {
                self.store(AccessShape::of(parsed)?, (name, offset), values)
            }
            ("atom", &[_, Operand::Address(name, offset), ..])
            | ("red", &[Operand::Address(name, offset), ..]) => {
                self.atomic(parsed, AccessShape::of(parsed)?, (name, offset));
                Some(())
            }
            ("cp", _) if parsed.has("prefetch") => Some(()),
            ("cp", &[Operand::Address(to, at), Operand::Address(from, offset), ref rest @ ..]) => {
                self.asynchronous_copy(parsed, (to, at), (from, offset), rest)
            }
            _ => None,
        }
    }

    fn load(
        &mut self,
        shape: AccessShape,
        results: &Operand<'a>,
        (name, start): Address<'a>,
    ) -> Option<()> {
        let lanes = self.destinations(results).filter(|lanes| lanes.len() == shape.lanes)?;
        let Some(ty) = shape.ty else {
            self.whole_access(shape, (name, start), false);
            self.forget(results, fixed::UNKNOWN);
            return Some(());
        };
        let symbol = self.find(name);
        let is_parameter =
            matches!(symbol, Some(Symbol::KernelParameter(_) | Symbol::CallParameter(_)));
        let (mut address, mut checked) = (fixed::UNKNOWN, None);
        if !is_parameter {
            address = self.source(&Operand::Name(name));
            if let Some(access) = self.whole_access(shape, (name, start), false) {
                let at = self.program.instructions.len() - 1;
                checked = Some(CheckedLoad { access, at, ty, lanes: Vec::new() });
            }
            // An early lane must not overwrite the address of a later one.
            if lanes.contains(&address) {
                address = self.computed(Operation::Copy, IntegerType::U64, &[address]);
            }
        }
        for (lane, value) in lanes.into_iter().enumerate() {
            let offset = shape.lane_offset(start, lane);
            match symbol {
                Some(Symbol::KernelParameter(index)) => {
                    let argument = self.argument(index, offset, ty);
                    self.copy(value, argument);
                }
                Some(Symbol::CallParameter(index)) => {
                    self.load_call_parameter(index, offset, ty, value)
                }
                _ => {
                    if let Some(checked) = &mut checked {
                        checked.lanes.push((self.program.instructions.len(), value));
                    }
                    let space = shape.space;
                    self.emit(Instruction::Load(Transfer { space, address, offset, ty, value }));
                }
            }
        }
        self.loads.extend(checked);
        Some(())
    }

    /// The register that holds these bytes of a kernel's parameter from the start.
    fn argument(&mut self, parameter: u16, offset: i64, ty: IntegerType) -> Register {
        let Some(place) = Place::new(parameter.into(), offset) else {
            return fixed::UNKNOWN;
        };
        let read = ArgumentRead { place, ty };
        if let Some(&register) = self.arguments.get(&read) {
            return register;
        }
        let register = self.new_register();
        self.arguments.insert(read, register);
        self.program.arguments.push((register, read));
        register
    }

    fn store(
        &mut self,
        shape: AccessShape,
        (name, start): Address<'a>,
        values: &Operand<'a>,
    ) -> Option<()> {
        let values = values.items();
        // A lane given as `_` is not written.
        if values.len() != shape.lanes || values.contains(&Operand::Name("_")) {
            return None;
        }
        let values: Vec<_> = values.iter().map(|value| self.source(value)).collect();
        if let Some(Symbol::CallParameter(index)) = self.find(name) {
            for (lane, value) in values.into_iter().enumerate() {
                self.store_call_parameter(index, shape.lane_offset(start, lane), shape.ty?, value);
            }
            return Some(());
        }
        self.whole_access(shape, (name, start), true);
        let address = self.source(&Operand::Name(name));
        let Some(ty) = shape.ty else {
            self.unknown_store(shape.space, address, fixed::UNKNOWN);
            return Some(());
        };
        for (lane, value) in values.into_iter().enumerate() {
            let (space, offset) = (shape.space, shape.lane_offset(start, lane));
            self.emit(Instruction::Store(Transfer { space, address, offset, ty, value }));
        }
        Some(())
    }

    fn atomic(&mut self, parsed: &ParsedInstruction<'a>, shape: AccessShape, address: Address<'a>) {
        self.whole_access(shape, address, true);
        let mut inputs = fixed::UNKNOWN;
        for operand in parsed.operands.iter().skip(1).filter(|operand| !operand.is_address()) {
            inputs = self.derived_from(inputs, operand);
        }
        let address = self.source(&Operand::Name(address.0));
        self.unknown_store(shape.space, address, inputs);
        if parsed.opcode == "atom" {
            self.forget(&parsed.operands[0], inputs);
        }
    }

    fn asynchronous_copy(
        &mut self,
        parsed: &ParsedInstruction<'a>,
        to: Address<'a>,
        from: Address<'a>,
        mut rest: &[Operand<'a>],
    ) -> Option<()> {
        let spaces: Vec<_> = spaces(&parsed.modifiers).collect();
        let [to_space, from_space] = spaces[..] else {
            return None;
        };
        if parsed.has("cache_hint") {
            rest = rest.split_last()?.1;
        }
        let (size, read_size, align) = match (parsed.modifiers.as_slice(), rest) {
            (
                ["async", "ca" | "cg", ..],
                &[Operand::Integer(size @ (4 | 8 | 16)), ref limit @ ..],
            ) => {
                let written_size = self.number(size);
                (written_size, self.bytes_read(written_size, limit.first()), size)
            }
            (["async", "bulk", "shared" | "global", ..], [size, ..])
                if !parsed.has("cp_mask") && !parsed.has("ignore_oob") =>
            {
                let size = self.source(size);
                (size, size, 16)
            }
            _ => return None,
        };
        self.access(from_space, from, read_size, align, false);
        self.access(to_space, to, size, align, true);
        Some(())
    }

    /// `cp.async` may read fewer bytes than it writes, by a count or by a predicate that says none.
    fn bytes_read(&mut self, size: Register, limit: Option<&Operand<'a>>) -> Register {
        let Some(limit) = limit else {
            return size;
        };
        let symbol = limit.names().first().and_then(|name| self.find(name));
        let limit = self.source(limit);
        if let Some(Symbol::Register { is_predicate: true, .. }) = symbol {
            return self.computed(Operation::Select, IntegerType::U32, &[fixed::ZERO, size, limit]);
        }
        self.computed(Operation::Minimum, IntegerType::U32, &[size, limit])
    }

    /// An instruction that is not modelled may read or write any bytes behind its address.
    pub(super) fn unknown_access(&mut self, parsed: &ParsedInstruction<'a>, operand: &Operand<'a>) {
        for name in operand.names() {
            self.access(Space::Generic, (name, 0), fixed::UNKNOWN, 1, false);
        }
        let address = self.derived_from(fixed::UNKNOWN, operand);
        let mut values = fixed::UNKNOWN;
        for operand in parsed.operands.iter().skip(1).take(2) {
            values = self.derived_from(values, operand);
        }
        self.unknown_store(space(&parsed.modifiers), address, values);
    }

    /// Stores something derived from `value` at an unknown distance from `address`.
    fn unknown_store(&mut self, space: Space, address: Register, value: Register) {
        let near = self.new_register();
        self.emit(Instruction::Compute(Compute::unknown(near, address)));
        let ty = IntegerType::U64;
        self.emit(Instruction::Store(Transfer { space, address: near, offset: 0, ty, value }));
    }

    fn whole_access(
        &mut self,
        shape: AccessShape,
        address: Address<'a>,
        is_write: bool,
    ) -> Option<usize> {
        let bytes = (shape.lanes * shape.lane_size) as u64;
        let size = self.number(bytes);
        self.access(shape.space, address, size, bytes.min(Access::MAX_ALIGN), is_write)
    }

    /// Returns the access's index, if it is in a space that is checked.
    fn access(
        &mut self,
        space: Space,
        (name, offset): Address<'a>,
        size: Register,
        align: u64,
        is_write: bool,
    ) -> Option<usize> {
        if !matches!(space, Space::Generic | Space::Global | Space::Shared) {
            return None;
        }
        let address = self.source(&Operand::Name(name));
        let (index, sources, line) = (self.program.accesses.len(), Sources::NONE, self.line);
        let (unused, doubtful) = (0, 0);
        let access = Access {
            space,
            is_write,
            address,
            offset,
            size,
            align,
            unused,
            doubtful,
            sources,
            line,
        };
        self.program.accesses.push(access);
        self.emit(Instruction::Access(index));
        Some(index)
    }
}
