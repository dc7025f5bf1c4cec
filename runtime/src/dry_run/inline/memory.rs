//! Loads, stores, atomics, asynchronous copies, and the moves of matrices.
//!
//! An atomic, `cp.async`, and `cp.async.bulk` without a tensor map are checked as loads and stores
//! are. A prefetch, or a copy of zero bytes, is no access. Of `wmma` the whole matrix is checked,
//! with only an element's alignment. Of `ldmatrix` and `stmatrix` it is the row of each lane that
//! gives one.

use device_repr_ptx::Space;
use device_repr_ptx::analysis::Origins;
use device_repr_ptx::integer::{Builder, Comparison, IntegerType, Operation};
use device_repr_ptx::memory::{self, Extent, Mode};
use device_repr_ptx::program::{self as ptx, Opcode, Operand, Register, Symbol};

use super::Inliner;
use super::frame::Binding;
use crate::dry_run::machine::value::Place;
use crate::dry_run::narrow::asked::Load;
use crate::dry_run::program::{Access, AccessId, ArgumentRead, Instruction, Transfer, fixed};

/// An access of the table, at `[base + offset]`.
#[derive(Clone, Copy)]
struct Located<'i, 'a> {
    access: memory::Access<'i, 'a>,
    base: Symbol<'a>,
    offset: i64,
}

impl<'i, 'a> Located<'i, 'a> {
    /// `None` unless the address and the size are both plain.
    fn new(access: memory::Access<'i, 'a>) -> Option<Self> {
        let &Operand::Address(Some(base), offset) = access.operand else { return None };
        let has_size = !matches!(access.extent, Extent::Masked(_) | Extent::Described);
        has_size.then_some(Self { access, base, offset })
    }

    fn lane_offset(self, lane: usize, ty: IntegerType) -> i64 {
        self.offset.wrapping_add((lane * ty.bytes()) as i64)
    }
}

/// A float is moved as its bits. `None` for a lane that is wider than a register.
fn lane_type(instruction: &ptx::Instruction) -> Option<IntegerType> {
    let ty = instruction.first_type().filter(|ty| ty.bits <= 64)?;
    Some(ty.integer().unwrap_or(IntegerType::unsigned(ty.bits)))
}

impl<'a> Inliner<'_, 'a> {
    /// `None` for a form that is not modelled.
    pub(super) fn memory(&mut self, instruction: &ptx::Instruction<'a>) -> Option<()> {
        let accesses = || memory::accesses(instruction);
        let first = || Located::new(*accesses()?.first()?);
        match (instruction.opcode, &instruction.operands[..]) {
            (Opcode::Ld | Opcode::Ldu, [results, ..]) => {
                self.load(instruction, first()?, results)?
            }
            (Opcode::St, [_, values, ..]) if !instruction.has("bulk") => {
                self.store(instruction, first()?, values.items())?;
            }
            (Opcode::Atom | Opcode::Red, _) => self.atomic(instruction, first()?),
            (Opcode::Wmma | Opcode::Ldmatrix | Opcode::Stmatrix, _) => {
                self.matrix(instruction, first()?);
            }
            (Opcode::Cp, _) if instruction.has("prefetch") => {}
            (Opcode::Cp, _) if !instruction.has("reduce") => {
                let &[from, to] = accesses()?.first_chunk()?;
                for end in [Located::new(from)?, Located::new(to)?] {
                    self.check(end);
                }
            }
            _ => return None,
        }
        Some(())
    }

    fn load(
        &mut self,
        instruction: &ptx::Instruction,
        from: Located<'_, 'a>,
        results: &Operand<'a>,
    ) -> Option<()> {
        let lanes =
            self.destinations(results).filter(|lanes| lanes.len() == instruction.lanes())?;
        let Some(ty) = lane_type(instruction) else {
            self.check(from);
            self.forget(results, fixed::UNKNOWN);
            return Some(());
        };
        let binding = self.binding(from.base);
        let mut address = fixed::UNKNOWN;
        let mut load = Load { access: None, ty, lanes: Vec::new() };
        if matches!(binding, None | Some(Binding::Address(_))) {
            address = self.named(from.base);
            load.access = self.check(from).map(|id| (self.program.instructions.len() - 1, id));
            // An early lane must not overwrite the address of a later one.
            if lanes.contains(&address) {
                address = self.computed(Operation::Copy, IntegerType::U64, &[address]);
            }
        }
        for (lane, value) in lanes.into_iter().enumerate() {
            let (space, offset) = (from.access.space, from.lane_offset(lane, ty));
            match binding {
                Some(Binding::KernelParameter(index)) => {
                    let argument = self.argument(index, offset, ty);
                    self.copy(value, argument);
                }
                Some(Binding::CallParameter(index)) => {
                    self.load_call_parameter(index, offset, ty, value)
                }
                _ => {
                    self.emit(Instruction::Load(Transfer { space, address, offset, ty, value }));
                }
            }
            load.lanes.push((self.program.instructions.len() - 1, value));
        }
        self.loads.push(load);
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
        instruction: &ptx::Instruction,
        to: Located<'_, 'a>,
        values: &[Operand<'a>],
    ) -> Option<()> {
        // A lane given as `_` is not written.
        if values.len() != instruction.lanes() || values.contains(&Operand::Sink) {
            return None;
        }
        let values: Vec<_> = values.iter().map(|value| self.source(value)).collect();
        let (space, ty) = (to.access.space, lane_type(instruction));
        if let Some(Binding::CallParameter(index)) = self.binding(to.base) {
            for (lane, value) in values.into_iter().enumerate() {
                self.store_call_parameter(index, to.lane_offset(lane, ty?), ty?, value);
            }
            return Some(());
        }
        self.check(to);
        let address = self.named(to.base);
        let Some(ty) = ty else {
            self.unknown_store(space, address, fixed::UNKNOWN);
            return Some(());
        };
        for (lane, value) in values.into_iter().enumerate() {
            let offset = to.lane_offset(lane, ty);
            self.emit(Instruction::Store(Transfer { space, address, offset, ty, value }));
        }
        Some(())
    }

    fn atomic(&mut self, instruction: &ptx::Instruction<'a>, at: Located<'_, 'a>) {
        self.check(at);
        let (results, operands) = instruction.results_and_inputs();
        let mut inputs = fixed::UNKNOWN;
        for operand in operands.iter().filter(|operand| !operand.is_address()) {
            inputs = self.derived_from(inputs, operand);
        }
        let address = self.named(at.base);
        self.unknown_store(at.access.space, address, inputs);
        results.iter().for_each(|result| self.forget(result, inputs));
    }

    /// A matrix cannot be in local memory, so the stack stays as it is.
    fn matrix(&mut self, instruction: &ptx::Instruction<'a>, mut at: Located<'_, 'a>) {
        // The ISA asks for more, but a device may need less, and a finding has to be certain.
        if let Extent::Matrix { bits, .. } = at.access.extent {
            at.access.align = u64::from(bits).div_ceil(8);
        }
        self.check(at);
        let (results, _) = instruction.results_and_inputs();
        results.iter().for_each(|result| self.forget(result, fixed::UNKNOWN));
    }

    /// An instruction that is not modelled may read or write any bytes behind its address.
    pub(super) fn unknown_access(
        &mut self,
        instruction: &ptx::Instruction<'a>,
        operand: &Operand<'a>,
    ) {
        let (space, mode, extent) = (Space::Generic, Mode::Read, Extent::Described);
        let access = memory::Access { operand, space, mode, extent, align: 1, is_multicast: false };
        for base in operand.symbols() {
            self.check(Located { access, base, offset: 0 });
        }
        let address = self.derived_from(fixed::UNKNOWN, operand);
        let mut values = fixed::UNKNOWN;
        for operand in instruction.operands.iter().skip(1).take(2) {
            values = self.derived_from(values, operand);
        }
        self.unknown_store(instruction.spaces().next().unwrap_or(Space::Generic), address, values);
    }

    /// Stores something derived from `value` at an unknown distance from `address`.
    fn unknown_store(&mut self, space: Space, address: Register, value: Register) {
        let near = self.new_register();
        self.make_unknown(near, address);
        let ty = IntegerType::U64;
        self.emit(Instruction::Store(Transfer { space, address: near, offset: 0, ty, value }));
    }

    /// Adds a check of the access, if it is in a space that is checked.
    fn check(&mut self, Located { access, base, offset }: Located<'_, 'a>) -> Option<AccessId> {
        use Space::*;

        if !matches!(access.space, Generic | Global | Shared | Local | Const) {
            return None;
        }
        let access = Access {
            space: access.space,
            is_write: access.mode != Mode::Read,
            size: self.size(access.extent),
            address: self.named(base),
            offset,
            align: access.align.min(Access::MAX_ALIGN),
            unused: 0,
            doubtful: 0,
            origins: Origins::NONE,
            line: self.lines.current,
        };
        let id = AccessId::push(&mut self.program.accesses, access);
        self.emit(Instruction::Access(id));
        Some(id)
    }

    /// The register that holds the number of bytes.
    fn size(&mut self, extent: Extent<'_, 'a>) -> Register {
        match extent {
            Extent::Bytes(bytes) => self.number(bytes),
            Extent::Counted(count) => self.source(count),
            Extent::Limited { most, limit } => {
                let first_register = limit.symbols().first().and_then(|symbol| symbol.register());
                let (most, limit) = (self.number(most), self.source(limit));
                if first_register.is_some_and(|register| self.frame.is_predicate[register]) {
                    self.computed(Operation::Select, IntegerType::U32, &[fixed::ZERO, most, limit])
                } else {
                    self.computed(Operation::Minimum, IntegerType::U32, &[most, limit])
                }
            }
            Extent::RowInLanes(lanes) => {
                let (lanes, row) = (self.number(lanes.into()), self.number(16));
                let less = Operation::Compare(Comparison::Less);
                let has_row = self.computed(less, IntegerType::U32, &[fixed::LANE, lanes]);
                self.computed(Operation::Select, IntegerType::U32, &[row, fixed::ZERO, has_row])
            }
            Extent::Matrix { lines, length, bits, stride } => {
                let mut size = self.number(length.into());
                let stride = stride.map_or(size, |stride| self.source(stride));
                let gaps = self.number(lines.saturating_sub(1).into());
                let before_last =
                    self.computed(Operation::MultiplyWide, IntegerType::U32, &[stride, gaps]);
                let (bits, in_byte) = (self.number(bits.into()), self.number(8));
                for (operation, operand) in [
                    (Operation::Add, before_last),
                    (Operation::Multiply, bits),
                    (Operation::Divide, in_byte),
                ] {
                    size = self.computed(operation, IntegerType::U64, &[size, operand]);
                }
                size
            }
            Extent::Masked(_) | Extent::Described => fixed::UNKNOWN,
        }
    }
}
