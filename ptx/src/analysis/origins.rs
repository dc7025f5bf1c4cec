//! What each register may be derived from, on any path.

use super::Effort;
use crate::memory::{self, Mode};
use crate::program::{Instruction, Opcode, Operand, Program, Register, Symbol};
use crate::{Result, Space};

/// A set of things that a value may be derived from. It errs towards holding too much.
///
/// The address of a shared or global variable is none of them, nor is a value loaded from one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Origins(u128);

impl Origins {
    /// The empty set.
    pub const NONE: Self = Self(0);
    /// Anything.
    pub const ALL: Self = Self(u128::MAX);
    /// The address of a local variable.
    pub const STACK: Self = Self(1);
    /// The address of a parameter, or whatever is loaded through one.
    pub const PARAMETERS: Self = Self(2);

    /// The eight bytes of an argument that have the byte at `offset`. There are only 126 bits for
    /// these, so two may share one.
    pub fn argument(parameter: usize, offset: usize) -> Self {
        // The factor keeps the fields of a struct from the bits of the next parameters.
        Self(4 << ((parameter % 126 + 25 * (offset / 8 % 126)) % 126))
    }

    /// The union.
    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether the two have anything in common.
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// One way in which a value moves.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each variant describes its fields")]
pub enum Flow {
    /// `to` is computed from `from`.
    Derive { to: Register, from: Register },
    /// `to` is loaded from `address`. A value of fewer than 64 `bits` is no pointer.
    Load { to: Register, address: Register, space: Space, bits: u8 },
    /// `value` is stored at `address`.
    Store { value: Register, address: Register, space: Space },
}

/// The origins of every register, whatever the order in which instructions run.
#[derive(Debug)]
pub struct AddressOrigins {
    registers: Vec<Origins>,
    /// The origins of all that is stored on the stack.
    stack: Origins,
    /// `STACK` if the address of a local variable may have been stored in other memory.
    escaped: Origins,
}

impl AddressOrigins {
    /// The origins in `program`. A call may keep any address that it is given, and return any of them.
    pub fn of(program: &Program, effort: &mut Effort) -> Result<Self> {
        let mut flows = Flows::new(program);
        program.instructions.iter().for_each(|instruction| flows.add(instruction));
        Self::solve(flows.at_start, &flows.all, effort)
    }

    /// Follows `flows` from what each register holds `at_start`, until nothing changes.
    pub fn solve(at_start: Vec<Origins>, flows: &[Flow], effort: &mut Effort) -> Result<Self> {
        let mut origins =
            Self { registers: at_start, stack: Origins::NONE, escaped: Origins::NONE };
        loop {
            effort.spend(flows.len())?;
            if flows.iter().filter(|&&flow| origins.follow(flow)).count() == 0 {
                return Ok(origins);
            }
        }
    }

    /// What `register` may be derived from.
    pub fn of_register(&self, register: Register) -> Origins {
        self.registers[register]
    }

    /// Whether an access at `address` in `space` may touch a local variable.
    pub fn may_be_stack(&self, address: Register, space: Space) -> bool {
        space == Space::Local
            || (space == Space::Generic && self.registers[address].intersects(Origins::STACK))
    }

    /// Whether an access at `address` in `space` may touch a parameter.
    pub fn may_be_parameter(&self, address: Register, space: Space) -> bool {
        space == Space::Parameter
            || (space == Space::Generic && self.registers[address].intersects(Origins::PARAMETERS))
    }

    /// Returns whether any set has grown.
    fn follow(&mut self, flow: Flow) -> bool {
        let grow = |set: &mut Origins, more| std::mem::replace(set, set.with(more)) != *set;
        match flow {
            Flow::Derive { to, from } => {
                let from = self.registers[from];
                grow(&mut self.registers[to], from)
            }
            Flow::Load { to, address, space, bits } => {
                let mut loaded = self.escaped;
                if self.may_be_stack(address, space) {
                    // A parameter whose address is taken passes on its contents through that address.
                    let contents = Origins(self.registers[address].0 & !Origins::STACK.0);
                    loaded = loaded.with(self.stack).with(contents);
                }
                if bits >= 64 && self.may_be_parameter(address, space) {
                    loaded = loaded.with(Origins::PARAMETERS);
                }
                grow(&mut self.registers[to], loaded)
            }
            Flow::Store { value, address, space } => {
                let stored = self.registers[value];
                let escapes = space != Space::Local && stored.intersects(Origins::STACK);
                let has_escaped = escapes && grow(&mut self.escaped, Origins::STACK);
                (self.may_be_stack(address, space) && grow(&mut self.stack, stored)) || has_escaped
            }
        }
    }
}

/// Makes flows of instructions. What is no register of the program gets a new one after those.
struct Flows {
    at_start: Vec<Origins>,
    all: Vec<Flow>,
    /// By variable: what its address is derived from, and which parameter it is.
    variables: Vec<(Origins, Option<usize>)>,
}

impl Flows {
    fn new(program: &Program) -> Self {
        let mut at_start = vec![Origins::NONE; program.registers.len()];
        // What a call passes and returns is taken to be on the stack.
        let of_variable = |space| match space {
            Space::Local | Space::Parameter => (Origins::STACK, None),
            _ => (Origins::NONE, None),
        };
        let mut variables: Vec<_> =
            program.variables.iter().map(|(_, v)| of_variable(v.space)).collect();
        for (index, parameter) in program.parameters.iter().enumerate() {
            match *parameter {
                Symbol::Register(register) => at_start[register] = Origins::argument(index, 0),
                Symbol::Variable(variable) => {
                    variables[variable] = (Origins::PARAMETERS, Some(index))
                }
                _ => {}
            }
        }
        Self { at_start, all: Vec::new(), variables }
    }

    fn add(&mut self, instruction: &Instruction) {
        if matches!(instruction.opcode, Opcode::Setp | Opcode::Set)
            || self.loads_argument(instruction)
        {
            return;
        }
        let inputs = instruction.results_and_inputs().1;
        // It stands for all that the instruction handles: its inputs, what it loads, and its results.
        let handled = self.merged(inputs.iter().filter(|input| !input.is_address()));
        if instruction.opcode == Opcode::Alloca {
            self.at_start[handled] = Origins::STACK;
        }
        let bits = instruction.first_type().map_or(64, |ty| ty.bits);
        let accesses = memory::accesses(instruction).filter(|_| instruction.opcode != Opcode::Call);
        let touched: Vec<_> = match accesses {
            Some(accesses) => {
                accesses.iter().map(|a| (self.merged([a.operand]), a.space, a.mode)).collect()
            }
            None => vec![(self.merged(&instruction.operands), Space::Generic, Mode::Update)],
        };
        for (address, mut space, mode) in touched {
            // The address shows whether it is the function's parameter or a call's.
            space = if space == Space::Parameter { Space::Generic } else { space };
            if mode != Mode::Write {
                self.all.push(Flow::Load { to: handled, address, space, bits });
            }
            if mode != Mode::Read {
                self.all.push(Flow::Store { value: handled, address, space });
            }
        }
        self.all.extend(instruction.writes().map(|to| Flow::Derive { to, from: handled }));
    }

    /// Notes an `ld.param` of one of the function's parameters, and returns whether it is one.
    fn loads_argument(&mut self, instruction: &Instruction) -> bool {
        let (Opcode::Ld, [lanes, Operand::Address(Some(Symbol::Variable(variable)), start), ..]) =
            (instruction.opcode, &instruction.operands[..])
        else {
            return false;
        };
        let (Some(parameter), Some(ty)) = (self.variables[*variable].1, instruction.first_type())
        else {
            return false;
        };
        // One register may take a whole vector, or a lane of 16 bytes.
        let size = ty.bytes() * instruction.lanes() / lanes.items().len().max(1);
        for (lane, operand) in lanes.items().iter().enumerate() {
            for offset in (lane * size..(lane + 1) * size).step_by(8) {
                let argument = Origins::argument(parameter, offset.wrapping_add(*start as usize));
                for register in operand.symbols().into_iter().filter_map(Symbol::register) {
                    self.at_start[register] = self.at_start[register].with(argument);
                }
            }
        }
        true
    }

    /// A new register that is derived from every name in `operands`.
    fn merged<'i, 'a: 'i>(
        &mut self,
        operands: impl IntoIterator<Item = &'i Operand<'a>>,
    ) -> Register {
        let to = Register::push(&mut self.at_start, Origins::NONE);
        for symbol in operands.into_iter().flat_map(Operand::symbols) {
            match symbol {
                Symbol::Register(from) => self.all.push(Flow::Derive { to, from }),
                Symbol::Variable(variable) => {
                    self.at_start[to] = self.at_start[to].with(self.variables[variable].0);
                }
                _ => {}
            }
        }
        to
    }
}
