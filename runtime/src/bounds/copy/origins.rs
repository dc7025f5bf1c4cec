//! Which areas each register may point into.
//!
//! A wrong answer cannot make a copy unsound, since an address is compared with whatever is named
//! here. It could stop a correct kernel, so anything doubtful points [`Origin::Anywhere`].
//! `ptx::analysis::AddressOrigins` answers another question: what a value may depend on at all.

use device_repr_ptx::Space;
use device_repr_ptx::analysis::Effort;
use device_repr_ptx::program::{Instruction, Opcode, Operand, Program, Register, Symbol};
use smallvec::{SmallVec, smallvec};

use super::memory::Area;
use crate::bounds::Pointer;

/// An address that may be in more areas than this is looked for in all.
const MOST_AREAS: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Origin {
    /// Nothing has been written to it so far.
    Unset,
    /// It has only been given constants. Among addresses, that is a null pointer.
    Constant,
    /// It is computed, and taken for an offset where it is added to an address. On its own it may
    /// be an address that was put together from parts.
    Number,
    /// It may be a number or an address, as whatever is loaded may.
    Unknown,
    /// It is an address in one of the areas, at this offset if that is always the same.
    In(SmallVec<[Area; 2]>, Option<i64>),
    /// It is computed from addresses in a way that we do not follow.
    Anywhere,
}

use Origin::{Anywhere, Constant, In, Number, Unknown, Unset};

impl Origin {
    /// The areas that it names, as far as an address of `space` can be in them.
    pub fn areas(&self, space: Space) -> Vec<Area> {
        match (self, space) {
            (_, Space::Local) => vec![Area::Frame],
            (In(areas, _), _) => areas.iter().copied().filter(|&it| can_be_in(it, space)).collect(),
            _ => Vec::new(),
        }
    }
}

pub(super) fn can_be_in(area: Area, space: Space) -> bool {
    match space {
        Space::Generic => true,
        Space::Const => matches!(area, Area::Variable(_)),
        _ => area.space() == space,
    }
}

/// The origin of each register, whatever the order in which instructions run.
pub(super) fn origins(
    program: &Program,
    areas: &[Option<Area>],
    pointers: &[Pointer],
) -> device_repr_ptx::Result<Vec<Origin>> {
    let start = |bits| if bits >= 64 { Unset } else { Number };
    let registers = program.registers.iter().map(|it| start(it.ty.bits)).collect();
    let mut search = Search { registers, areas, pointers };
    let is_wide = |register: &Register| program.registers[*register].ty.bits >= 64;
    let mut writes = Vec::new();
    for instruction in &program.instructions {
        let results = instruction.results_and_inputs().0.iter().flat_map(Operand::items);
        for (lane, result) in results.enumerate() {
            let registers = result.symbols().into_iter().filter_map(Symbol::register);
            writes.extend(registers.filter(is_wide).map(|register| (instruction, lane, register)));
        }
    }
    let (mut effort, mut has_changed) = (Effort::default(), true);
    while std::mem::take(&mut has_changed) {
        effort.spend(writes.len())?;
        for &(instruction, lane, register) in &writes {
            let new = either(&search.registers[register], &search.result(instruction, lane));
            has_changed |= new != search.registers[register];
            search.registers[register] = new;
        }
    }
    Ok(search.registers)
}

struct Search<'s> {
    registers: Vec<Origin>,
    /// By variable.
    areas: &'s [Option<Area>],
    pointers: &'s [Pointer],
}

impl Search<'_> {
    /// The origin of an operand that is passed on as it is.
    fn copied(&self, operand: &Operand) -> Origin {
        match *operand {
            Operand::Integer(_) => Constant,
            Operand::Symbol(Symbol::Register(register)) => self.registers[register].clone(),
            _ => self.of(operand),
        }
    }

    /// The origin of an operand that is computed with.
    fn of(&self, operand: &Operand) -> Origin {
        match *operand {
            Operand::Symbol(Symbol::Register(it)) if self.registers[it] == Constant => Number,
            Operand::Symbol(Symbol::Register(register)) => self.registers[register].clone(),
            Operand::Symbol(Symbol::Variable(variable)) => match self.areas[variable] {
                Some(area) => In(smallvec![area], Some(0)),
                None => Number,
            },
            Operand::Address(Some(base), offset) | Operand::Sum(base, offset) => {
                sum(self.of(&Operand::Symbol(base)), Number, Some(offset))
            }
            // Two halves may make an address.
            Operand::List(_) => Unknown,
            _ => Number,
        }
    }

    fn result(&self, instruction: &Instruction, lane: usize) -> Origin {
        use Opcode::{
            Add, And, Atom, Bfi, Cvta, Ld, Ldu, Mad, Mapa, Max, Min, Mov, Mul, Or, Selp, Shl, Sub,
            Wmma, Xor,
        };

        let inputs = instruction.results_and_inputs().1;
        let constant =
            |it: &Operand| if let &Operand::Integer(n) = it { Some(n as i64) } else { None };
        match (instruction.opcode, inputs) {
            (Ld, [address, ..]) => self.loaded(instruction, address, lane),
            (Ldu | Atom | Wmma, _) => Unknown,
            (Mov, [from]) if instruction.operands[0].items().len() == 1 => self.copied(from),
            (Mov, _) => Unknown,
            (Cvta, [from]) => match (instruction.spaces().next(), self.of(from)) {
                (Some(Space::Shared | Space::Cluster), _) if instruction.has("to") => Number,
                (Some(Space::Shared | Space::Cluster), _) => In(smallvec![Area::Shared], None),
                (_, origin @ (Unset | In(..))) => origin,
                (Some(Space::Local), _) => In(smallvec![Area::Frame], None),
                _ => Anywhere,
            },
            (Mapa, _) if instruction.spaces().next().is_none() => In(smallvec![Area::Shared], None),
            (Add, [a, b]) => sum(self.of(a), self.of(b), constant(a).or(constant(b))),
            (Mad, [a, b, c]) => sum(self.scaled([a, b]), self.of(c), None),
            (Mul, [a, b]) => self.scaled([a, b]),
            (Shl, [a, b]) if constant(b).is_some_and(|shift| shift < 32) => self.scaled([a, b]),
            (Sub, [a, b]) => match (self.of(a), self.of(b)) {
                (a, Number) => sum(a, Number, constant(b).map(i64::wrapping_neg)),
                (In(a, _), In(b, _)) if a == b && a.len() == 1 => Number,
                _ => self.mixed(inputs),
            },
            // A mask keeps either the address, aligned, or only its low bits.
            (And, [a, Operand::Integer(mask)]) => match (self.of(a), *mask) {
                (_, ..0xffff_ffff) => Number,
                (origin, 0xffff_ffff_0000_0001..) => sum(origin, Number, None),
                _ => self.mixed(inputs),
            },
            // LLVM writes `(address & 15) - 16` so.
            (Or, [_, Operand::Integer(0xffff_ffff_0000_0001..)]) => Number,
            (Or | Xor, [a, b]) if self.of(a) == Number || self.of(b) == Number => {
                sum(self.of(a), self.of(b), None)
            }
            (Selp | Min | Max, [a, b, ..]) => either(&self.copied(a), &self.copied(b)),
            (Shl | Bfi, _) if self.mixed(inputs) == Number => Unknown,
            _ => self.mixed(inputs),
        }
    }

    /// The origin of a lane that a load gives.
    fn loaded(&self, load: &Instruction, address: &Operand, lane: usize) -> Origin {
        match (load.first_type().map(|ty| ty.bits), self.of(address)) {
            (Some(..64), _) => Number,
            (_, Unset) => Unset,
            (Some(64), In(areas, Some(start))) => {
                let offset = start.wrapping_add(8 * lane as i64) as usize;
                let is_here = |it: &Pointer| {
                    areas[..] == [Area::Parameter(it.parameter)] && it.offset == offset
                };
                let pointer = self.pointers.iter().position(is_here);
                pointer.map_or(Unknown, |index| In(smallvec![Area::Lent(index)], Some(0)))
            }
            _ => Unknown,
        }
    }

    /// The origin of a product, which is no address unless a factor is known to be one.
    fn scaled(&self, factors: [&Operand; 2]) -> Origin {
        match self.mixed(factors) {
            Unknown => Number,
            other => other,
        }
    }

    /// The origin of what any other instruction makes of `inputs`.
    fn mixed<'i, 'a: 'i>(&self, inputs: impl IntoIterator<Item = &'i Operand<'a>>) -> Origin {
        inputs.into_iter().fold(Number, |result, input| match (result, self.of(input)) {
            (Unset, _) | (_, Unset) => Unset,
            (Anywhere, _) | (_, In(..) | Anywhere) => Anywhere,
            (Number, Number) => Number,
            _ => Unknown,
        })
    }
}

/// The origin of `a + b`, of which one is this `constant` if it is given.
fn sum(a: Origin, b: Origin, constant: Option<i64>) -> Origin {
    match (a, b) {
        (Unset, _) | (_, Unset) => Unset,
        (In(areas, offset), Number | Unknown) | (Number | Unknown, In(areas, offset)) => {
            In(areas, offset.zip(constant).map(|(offset, more)| offset.wrapping_add(more)))
        }
        (Number, Number) => Number,
        (Number | Unknown, Number | Unknown) => Unknown,
        _ => Anywhere,
    }
}

/// The origin of what may be `a` or `b`.
fn either(a: &Origin, b: &Origin) -> Origin {
    match (a, b) {
        (Unset, only) | (only, Unset) => only.clone(),
        _ if a == b => a.clone(),
        (In(areas, _), Constant) | (Constant, In(areas, _)) => In(areas.clone(), None),
        (other, Constant) | (Constant, other) => other.clone(),
        (Number, Unknown) | (Unknown, Number) => Unknown,
        (In(some, _), In(more, _)) => {
            let mut areas: SmallVec<[Area; 2]> = some.iter().chain(more).copied().collect();
            areas.sort_unstable();
            areas.dedup();
            if areas.len() <= MOST_AREAS { In(areas, None) } else { Anywhere }
        }
        _ => Anywhere,
    }
}
