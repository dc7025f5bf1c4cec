//! The flat function, and all that is known of it.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use device_repr_ptx::Space;
use device_repr_ptx::memory::Extent;
use device_repr_ptx::module::Module;
use device_repr_ptx::program::{Instruction, Opcode, Operand, Program, Register, Symbol};

use super::MAX_STATEMENTS;
use super::access::{Access, checked_address};
use super::in_step::should_vote;
use super::memory::{Area, Memory, Uses};
use super::origins::{Origin, origins};
use super::products::products;
use super::wide::{MAX_BYTES, Wide, takes_whole_words};
use crate::bounds::code::{Code, Label, Reg, Statement, operand_text};
use crate::bounds::flat::allowed::is_ordering;
use crate::bounds::flat::{DriverCall, FRAME, Flat, parameter_name};
use crate::bounds::{Terms, Uncheckable};
use crate::dry_run::lines::Line;
use crate::dry_run::wide_loads::wide_loads;

pub(super) struct Kernel<'k> {
    pub flat: &'k Flat,
    pub program: &'k Program<'k>,
    pub allows_other_memory: bool,
    pub memory: Memory<'k>,
    /// By register: its name in the copy, its origin, what writes it, and whether anything reads it.
    pub registers: Vec<Reg>,
    pub origins: Vec<Origin>,
    writers: Vec<Vec<usize>>,
    is_read: Vec<bool>,
    /// By variable. One in shared memory has none.
    areas: Vec<Option<Area>>,
    /// By block.
    pub labels: Vec<Label>,
    /// The position of each call.
    pub calls: Vec<usize>,
    /// By instruction.
    pub accesses: Vec<Option<Access<'k>>>,
    pub wide: BTreeMap<usize, Wide>,
    /// By instruction: the wide loads of which a part takes effect there, and which of their uses it is.
    pub later_uses: HashMap<usize, Vec<(usize, usize)>>,
    /// By sum: the products to repeat before it.
    pub products: HashMap<usize, Vec<usize>>,
    /// Whether a generic address can be one of a parameter, and one of another block's shared memory.
    has_generic_parameters: bool,
    reaches_cluster: bool,
    has_fence: bool,
    /// Whether a warp decides together to stop.
    pub votes: bool,
}

impl<'k> Kernel<'k> {
    /// Analyses the flat function, and adds the code that finds its areas.
    pub fn new(
        flat: &'k Flat,
        terms: Terms<'k>,
        (module, program): (&Module, &'k Program<'k>),
        code: &mut Code,
    ) -> Result<Self, Uncheckable> {
        let mut by_name = HashMap::from([(FRAME.to_owned(), Area::Frame)]);
        by_name.extend(
            (0..flat.parameters.len()).map(|index| (parameter_name(index), Area::Parameter(index))),
        );
        by_name.extend(
            flat.variables
                .iter()
                .enumerate()
                .map(|(index, it)| (it.name.clone(), Area::Variable(index))),
        );
        let areas: Vec<_> =
            program.variables.iter().map(|(_, it)| by_name.get(it.name).copied()).collect();
        let origins = origins(program, &areas, terms.pointers)?;

        let instructions = &program.instructions;
        let addresses = instructions.iter().map(checked_address).collect::<Result<Vec<_>, _>>()?;
        let mut symbols =
            instructions.iter().flat_map(|it| &it.operands).flat_map(Operand::symbols);
        let prints_string =
            |call: &DriverCall| matches!(call, DriverCall::Print(_)) && call.strings().len() > 1;
        let uses = Uses {
            frame: program.variables.iter().find(|(_, it)| it.name == FRAME).map(|(_, it)| it.size),
            grid_barrier: symbols.any(|symbol| symbol == Symbol::Special("%envreg1")),
            other_variables: flat.calls.iter().any(prints_string)
                || addresses
                    .iter()
                    .flatten()
                    .any(|&(_, base, _, space)| origins[base].areas(space).is_empty()),
        };
        let mut writers = vec![Vec::new(); program.registers.len()];
        let mut is_read = vec![false; writers.len()];
        for (at, instruction) in instructions.iter().enumerate() {
            instruction.reads().for_each(|read| is_read[read] = true);
            instruction.writes().for_each(|written| writers[written].push(at));
        }
        let converts = |space| {
            instructions.iter().any(|it| it.opcode == Opcode::Cvta && it.spaces().eq([space]))
        };
        let mut kernel = Self {
            flat,
            program,
            allows_other_memory: terms.allows_other_memory,
            memory: Memory::new(flat, terms, uses, code),
            registers: program.registers.iter().map(|it| code.register(it.ty.bits)).collect(),
            origins,
            writers,
            is_read,
            votes: flat.is_for(70) && should_vote(program),
            has_fence: instructions
                .iter()
                .any(|it| matches!(it.opcode, Opcode::Fence | Opcode::Membar)),
            areas,
            labels: program.blocks.iter().map(|_| code.label()).collect(),
            calls: (0..instructions.len())
                .filter(|&at| instructions[at].opcode == Opcode::Call)
                .collect(),
            accesses: Vec::new(),
            wide: BTreeMap::new(),
            later_uses: HashMap::new(),
            products: HashMap::new(),
            has_generic_parameters: converts(Space::Parameter),
            reaches_cluster: converts(Space::Cluster)
                || instructions.iter().any(|it| it.opcode == Opcode::Mapa),
        };
        let mut comparisons = 0;
        for (at, address) in addresses.into_iter().enumerate() {
            let access = address.and_then(|address| Access::of(&kernel, at, address));
            comparisons += access.as_ref().map_or(0, |access| access.allowed.len());
            if comparisons > MAX_STATEMENTS {
                return Err(Uncheckable::too_large());
            }
            kernel.accesses.push(access);
        }
        // Only an optimiser widens a load.
        if !flat.is_debug {
            kernel.find_wide_loads(module, code);
            kernel.products = products(&kernel);
        }
        Ok(kernel)
    }

    fn find_wide_loads(&mut self, module: &Module, code: &mut Code) {
        let loads: BTreeMap<_, _> = wide_loads(module, &module.functions[0]).into_iter().collect();
        let mut is_whole = vec![false; self.registers.len()];
        let whole_words = self.program.instructions.iter().filter(|it| takes_whole_words(it));
        for read in whole_words.flat_map(Instruction::reads) {
            is_whole[read] = self.writers[read].len() == 1;
        }
        for (at, load) in loads {
            let instruction = &self.program.instructions[at];
            if instruction.lanes() == 1
                && instruction.first_type().is_some_and(|ty| ty.bits == 64)
                && instruction.writes().all(|it| is_whole[it])
            {
                continue;
            }
            // An atomic load cannot be made in parts, and no compiler widens one.
            let is_plain = !instruction.modifiers.iter().any(|it| is_ordering(it));
            let Some(&Access {
                extent: Extent::Bytes(size @ ..=MAX_BYTES),
                fixed_offset: None,
                ..
            }) = self.accesses[at].as_ref().filter(|it| is_plain && !it.is_write)
            else {
                continue;
            };
            for (index, later) in load.uses.iter().enumerate() {
                self.later_uses.entry(later.at).or_default().push((at, index));
            }
            let (missing, slot) = (code.hold(32, 0), MAX_BYTES + 8 * self.wide.len() as u64);
            self.wide.insert(at, Wide { load, size, missing, slot });
        }
    }

    /// Whether the limit of a `cp.async` of `most` bytes can be given as a predicate, which makes its
    /// check much shorter. Triton chooses between 0 and `most` for a mask.
    pub fn is_switch(&self, limit: &Operand, most: u64) -> bool {
        let is_predicate =
            |it: &Symbol| it.register().is_some_and(|it| self.registers[it].bits() == 1);
        limit.symbols().iter().any(is_predicate)
            || (self.flat.version >= (7, 5) && self.is_zero_or(limit, most, &mut 64))
    }

    fn is_zero_or(&self, value: &Operand, most: u64, steps_left: &mut usize) -> bool {
        match *value {
            Operand::Integer(number) => number == 0 || number == most,
            Operand::Symbol(Symbol::Register(register)) => {
                self.writers[register].iter().all(|&at| {
                    let instruction = &self.program.instructions[at];
                    *steps_left = steps_left.saturating_sub(1);
                    *steps_left > 0
                        && matches!(
                            (instruction.opcode, &instruction.operands[0]),
                            (Opcode::Mov | Opcode::Selp, Operand::Symbol(_))
                        )
                        && instruction.operands[1..]
                            .iter()
                            .take(2)
                            .all(|it| self.is_zero_or(it, most, steps_left))
                })
            }
            _ => false,
        }
    }

    /// Every area that an address of `space` may be in.
    pub fn areas_for(&self, space: Space) -> Vec<Area> {
        let mut areas: Vec<_> = self.memory.areas_at_hand().chain([Area::Shared]).collect();
        if space == Space::Parameter || self.has_generic_parameters {
            areas.extend((0..self.flat.parameters.len()).map(Area::Parameter));
        }
        areas
    }

    /// The modifier with which an instruction of this opcode names `space`.
    pub fn space_name(&self, space: Space, opcode: Opcode) -> &'static str {
        match space {
            Space::Global => "global",
            Space::Local => "local",
            Space::Parameter => "param",
            _ if self.reaches_cluster && opcode != Opcode::Wmma => "shared::cluster",
            _ => "shared",
        }
    }

    /// The last instruction in `range` that may write `register`.
    pub fn last_writer(&self, register: Register, range: Range<usize>) -> Option<usize> {
        let writers = &self.writers[register];
        let before_end = &writers[..writers.partition_point(|&at| at < range.end)];
        before_end.last().copied().filter(|&at| at >= range.start)
    }

    /// Whether the atomic at `at` can be a `red`, which does not wait for a result. ptxas would make it
    /// one, but not in a function with a fence, and the code that stops a thread has two.
    pub fn can_be_reduction(&self, at: usize) -> bool {
        let atomic = &self.program.instructions[at];
        atomic.opcode == Opcode::Atom
            && !self.has_fence
            && !["cas", "exch", "acquire", "acq_rel"].iter().any(|word| atomic.has(word))
            && atomic.writes().all(|result| !self.is_read[result])
    }

    /// Whether the block with these instructions has `.pragma "nounroll"`.
    pub fn is_not_unrolled(&self, range: &Range<usize>) -> bool {
        let end_of = |count: usize| {
            count.checked_sub(1).map_or(0, |at| self.program.instructions[at].span.end)
        };
        let pragmas_before =
            |count| self.program.directives.partition_point(|it| it.start < end_of(count));
        pragmas_before(range.start) < pragmas_before(range.end)
    }

    pub fn line(&self, at: usize) -> Line {
        let location = self.program.instructions[at].location;
        location.map_or_else(Line::default, |location| self.flat.lines[location.index()])
    }

    pub fn name(&self, symbol: Symbol) -> String {
        match symbol {
            Symbol::Register(register) => self.registers[register].to_string(),
            Symbol::Block(block) => self.labels[block].to_string(),
            Symbol::Variable(variable) => match self.areas[variable] {
                Some(area) => self.memory.start(area),
                None => self.program.variables[variable].1.name.to_owned(),
            },
            Symbol::Special(name) => name.to_owned(),
            // `block` and `strings` write these instructions themselves.
            Symbol::Targets(_) | Symbol::Other(_) => String::new(),
        }
    }

    pub fn statement(&self, at: usize) -> Statement<'k> {
        Statement::of(&self.program.instructions[at], &|symbol| self.name(symbol))
    }

    /// A new register with the present value of `operand`. A number takes 32 bits.
    pub fn hold(&self, code: &mut Code, operand: &Operand) -> Reg {
        match *operand {
            Operand::Not(symbol) => code.compute(1, "not.pred", &[&self.name(symbol)]),
            Operand::Symbol(Symbol::Register(it)) => {
                code.hold(self.registers[it].bits(), self.registers[it])
            }
            _ => code.hold(32, operand_text(operand, &|symbol| self.name(symbol))),
        }
    }
}
