//! What an operand's value is, and where a result goes.

use device_repr_ptx::Space;
use device_repr_ptx::integer::{Builder, Flag, IntegerType, Operation};
use device_repr_ptx::program::{Operand, Register, Symbol, Variable};

use super::Lowering;
use crate::address;
use crate::code::parameter_ranges;
use crate::code::shared::{RESERVED_BYTES, SharedKind};
use crate::code::slots::{FLAGS, FRAME, SINK, count_for};
use crate::code::step::{Action, Address, Slot, Source, Special};

const AXES: [&str; 4] = ["x", "y", "z", "w"];

impl<'a> Lowering<'_, 'a> {
    pub fn value(&mut self, operand: &Operand<'a>) -> Option<Source> {
        Some(match *operand {
            Operand::Symbol(symbol) => self.sum(symbol, 0)?,
            Operand::Sum(symbol, offset) => self.sum(symbol, offset)?,
            Operand::Not(symbol) => {
                let inputs = [self.sum(symbol, 0)?, self.constant(1)];
                self.operate(Operation::Xor, IntegerType::PREDICATE, &inputs)
            }
            Operand::Component(Symbol::Special(name), axis) => {
                self.along(name, AXES.iter().position(|known| *known == axis)?)?
            }
            // A video instruction picks the bytes of a scalar itself.
            Operand::Component(Symbol::Register(register), _) => {
                Source::Slot(self.scalar(register).or_else(|| self.slot(operand))?)
            }
            Operand::Integer(bits) => self.constant(bits),
            Operand::Single(value) if self.current.float_bits == Some(64) => {
                self.constant(f64::from(value).to_bits())
            }
            Operand::Double(value) if self.current.float_bits == Some(32) => {
                self.constant((value as f32).to_bits().into())
            }
            Operand::Single(value) => self.constant(value.to_bits().into()),
            Operand::Double(value) => self.constant(value.to_bits()),
            _ => return None,
        })
    }

    /// With lists flattened, a vector as its elements, and a register of 128 bits as two.
    pub fn values(&mut self, operands: &[Operand<'a>]) -> Option<Vec<Source>> {
        let mut values = Vec::new();
        for item in operands.iter().flat_map(Operand::items) {
            match self.parts(item) {
                Some(parts) => values.extend(parts.map(Source::Slot)),
                None => values.push(self.value(item)?),
            }
        }
        Some(values)
    }

    pub fn slot(&mut self, operand: &Operand<'a>) -> Option<Slot> {
        match *operand {
            Operand::Symbol(Symbol::Register(register)) => self.scalar(register),
            Operand::Component(vector, axis) => {
                let position = AXES.iter().position(|known| *known == axis)?;
                self.parts(&Operand::Symbol(vector))?.nth(position)
            }
            Operand::Sink => Some(SINK),
            _ => None,
        }
    }

    /// As [`values`](Self::values), for results.
    pub fn slots(&mut self, operand: &Operand<'a>) -> Option<Vec<Slot>> {
        let mut slots = Vec::new();
        for item in operand.items() {
            match self.parts(item) {
                Some(parts) => slots.extend(parts),
                None => slots.push(self.slot(item)?),
            }
        }
        Some(slots)
    }

    /// An operand in square brackets, of an instruction that names `space`.
    pub fn address(&mut self, operand: &Operand<'a>, mut space: Space) -> Option<Address> {
        let Operand::Address(base, offset) = *operand else { return None };
        let (base, start) = match base {
            Some(symbol) => self.base_and_offset(symbol)?,
            None => (self.constant(0), 0),
        };
        if let Operand::Address(Some(Symbol::Variable(variable)), _) = *operand
            && space == Space::Generic
        {
            space = self.program.variables[variable].1.space;
        }
        Some(Address { base, offset: offset.wrapping_add(start), space })
    }

    fn scalar(&self, register: Register) -> Option<Slot> {
        (self.program.registers[register].lanes == 1).then(|| self.slots.of_register[register])
    }

    /// The slots of a register that has more than one.
    fn parts(&self, operand: &Operand) -> Option<impl Iterator<Item = Slot> + use<>> {
        let Operand::Symbol(Symbol::Register(register)) = *operand else { return None };
        let first = self.slots.of_register[register].index();
        let count = count_for(&self.program.registers[register]);
        (count > 1).then(|| (first..first + count).map(Slot::new))
    }

    fn sum(&mut self, symbol: Symbol<'a>, offset: i64) -> Option<Source> {
        let (base, start) = self.base_and_offset(symbol)?;
        Some(match offset.wrapping_add(start) {
            0 => base,
            offset => {
                let inputs = [base, self.constant(offset as u64)];
                self.operate(Operation::Add, IntegerType::U64, &inputs)
            }
        })
    }

    fn base_and_offset(&mut self, symbol: Symbol<'a>) -> Option<(Source, i64)> {
        let base = match symbol {
            Symbol::Register(register) => Source::Slot(self.scalar(register)?),
            Symbol::Variable(variable) => match self.frame.offsets[variable] {
                Some(offset) => return Some((Source::Slot(FRAME), offset as i64)),
                None => self.constant(self.fixed_address(variable)?),
            },
            Symbol::Special(name) => self.special(name)?,
            Symbol::Other(name) => self.constant(self.linkage.address_of(name)?),
            Symbol::Block(_) | Symbol::Targets(_) => return None,
        };
        Some((base, 0))
    }

    /// The address of a variable outside the frame, in its own space.
    fn fixed_address(&self, variable: Variable) -> Option<u64> {
        let (owner, declared) = &self.program.variables[variable];
        match declared.space {
            Space::Shared => self.shared.address_of(&SharedKind::of(
                self.callee,
                variable.index(),
                *owner,
                declared,
            )),
            Space::Parameter => {
                let mut parameters = self.program.parameters.iter();
                let position = parameters.position(|it| *it == Symbol::Variable(variable))?;
                let (kernel, _) = self.reached.programs[self.callee];
                Some(address::frame(0) + parameter_ranges(kernel)[position].start as u64)
            }
            _ => self.linkage.variables.get(declared.name).copied(),
        }
    }

    pub fn read_special(&mut self, which: Special) -> Source {
        let to = self.temporary();
        self.emit(Action::Special { to, which });
        Source::Slot(to)
    }

    pub fn along(&mut self, name: &str, axis: usize) -> Option<Source> {
        let which = match name {
            "%tid" => Special::Thread,
            "%ntid" => Special::BlockSize,
            "%ctaid" => Special::Block,
            "%nctaid" => Special::GridSize,
            "%clusterid" => Special::Cluster,
            "%nclusterid" => Special::Clusters,
            "%cluster_ctaid" => Special::BlockInCluster,
            "%cluster_nctaid" => Special::ClusterSize,
            _ => return None,
        };
        Some(if axis < 3 { self.read_special(which(axis)) } else { self.constant(0) })
    }

    fn special(&mut self, name: &str) -> Option<Source> {
        let reserved = self.shared.address_of(&SharedKind::Reserved)?;
        let which = match name {
            "%laneid" => Special::Lane,
            "%lanemask_eq" => Special::LaneMask([false, true, false]),
            "%lanemask_lt" => Special::LaneMask([true, false, false]),
            "%lanemask_le" => Special::LaneMask([true, true, false]),
            "%lanemask_gt" => Special::LaneMask([false, false, true]),
            "%lanemask_ge" => Special::LaneMask([false, true, true]),
            "%warpid" => Special::WarpSlot,
            "%smid" => Special::Processor,
            "%nsmid" => Special::Processors,
            "%cluster_ctarank" => Special::Rank,
            "%cluster_nctarank" => Special::Ranks,
            "%is_explicit_cluster" => Special::IsExplicitCluster,
            "%dynamic_smem_size" => Special::DynamicShared,
            "%total_smem_size" => Special::TotalShared,
            "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => Special::Clock(0),
            "%clock_hi" | "%globaltimer_hi" => Special::Clock(32),
            "%envreg1" => Special::GridWorkspace(32),
            "%envreg2" => Special::GridWorkspace(0),
            // It is not defined beyond being the same in all of a launch.
            "%gridid" => return Some(self.constant(1)),
            "%nwarpid" => return Some(self.constant(64)),
            "%reserved_smem_offset_begin"
            | "%reserved_smem_offset_0"
            | "%reserved_smem_offset_1" => {
                return Some(self.constant(reserved));
            }
            "%reserved_smem_offset_end" => {
                return Some(self.constant(reserved + RESERVED_BYTES as u64));
            }
            _ => return None,
        };
        Some(self.read_special(which))
    }

    fn name(&mut self, value: Option<Source>) -> Register {
        Register::push(&mut self.current.values, value)
    }
}

impl<'a> Builder<'a> for Lowering<'_, 'a> {
    fn source(&mut self, operand: &Operand<'a>) -> Register {
        let value = self.value(operand);
        self.name(value)
    }

    fn destination(&mut self, operand: &Operand<'a>) -> Option<Register> {
        let slot = self.slot(operand)?;
        Some(self.name(Some(Source::Slot(slot))))
    }

    fn number(&mut self, bits: u64) -> Register {
        let constant = self.constant(bits);
        self.name(Some(constant))
    }

    fn new_register(&mut self) -> Register {
        let slot = self.temporary();
        self.name(Some(Source::Slot(slot)))
    }

    fn flag(&mut self, flag: Flag) -> Register {
        self.name(Some(Source::Slot(FLAGS[flag as usize])))
    }

    fn compute(
        &mut self,
        to: Register,
        operation: Operation,
        ty: IntegerType,
        inputs: &[Register],
    ) {
        let inputs: Option<Vec<_>> =
            inputs.iter().map(|&input| self.current.values[input]).collect();
        let (Some(Source::Slot(to)), Some(inputs)) = (self.current.values[to], inputs) else {
            self.current.has_failed = true;
            return;
        };
        // A device has one flag, which is the carry of `a + b`, or of `a + !b + 1` for a subtraction.
        if let (Operation::Unknown, Some(own)) =
            (operation, FLAGS.iter().position(|&flag| flag == to))
        {
            let inputs = [Source::Slot(FLAGS[1 - own]), self.constant(1)];
            return self.operate_into(to, Operation::Xor, IntegerType::PREDICATE, &inputs);
        }
        self.current.has_failed |= operation == Operation::Unknown;
        self.operate_into(to, operation, ty, &inputs);
    }
}
