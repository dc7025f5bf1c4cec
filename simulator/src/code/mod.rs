//! A kernel and all that it calls, made ready to run.

mod accumulators;
mod frame;
mod lines;
mod lower;
mod order;
pub mod shared;
pub mod slots;
pub mod step;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use device_repr_ptx::module::{self, Module};
use device_repr_ptx::program::{Opcode, Operand, Program, Symbol};
use device_repr_ptx::{Error, Result, Space};
use lines::Lines;
use shared::SharedLayout;
use step::{Callee, Passed, Slot, Step};

use crate::address;

/// The most statements in one function. A debug build of CUTLASS has half a million.
const MOST_STATEMENTS: usize = 4_000_000;

pub struct Code {
    /// The kernel comes first.
    pub functions: Vec<Function>,
    /// The functions that an indirect call can reach, by their addresses.
    pub by_address: HashMap<u64, Callee>,
    pub parameters: Vec<Range<usize>>,
    pub constants: Vec<u64>,
    /// The addresses of the module's `__constant__` variables.
    pub constant_memory: Vec<Range<u64>>,
    pub shared: SharedLayout,
    /// The name of each source file, without its folder.
    pub files: HashMap<u32, String>,
    /// Whether it was built with `-G`, so that each instruction is one that the source asks for.
    pub is_debug: bool,
}

pub struct Function {
    /// A thread that is at an earlier step runs first.
    pub steps: Vec<Step>,
    pub slots: usize,
    pub read_unwritten: Vec<Slot>,
    pub parameters: Vec<Passed>,
    pub results: Vec<Passed>,
    pub frame_bytes: usize,
    /// The frame's bytes before this are for `ld.param` and `st.param` alone.
    pub addressable_from: usize,
    pub lines: Lines,
}

/// What a module's names stand for, once it is loaded.
pub struct Linkage<'m, 'a> {
    pub module: &'m Module<'a>,
    pub variables: &'m BTreeMap<String, u64>,
}

impl Linkage<'_, '_> {
    pub fn address_of(&self, name: &str) -> Option<u64> {
        let function = || Some(function_address(self.module.function(name)?));
        self.variables.get(name).copied().or_else(function)
    }

    fn constant_memory(&self) -> Vec<Range<u64>> {
        let constants = self.module.variables.values().filter(|it| it.space == Space::Const);
        let ranges = constants.filter_map(|declared| {
            let start = *self.variables.get(declared.name)?;
            Some(start..start + declared.size as u64)
        });
        ranges.collect()
    }
}

fn function_address(function: &module::Function) -> u64 {
    address::FUNCTIONS + function.body.start as u64
}

/// Where each parameter lies, if they are packed as C would.
pub fn parameter_ranges(kernel: &module::Function) -> Vec<Range<usize>> {
    let mut end = 0_usize;
    let ranges = kernel.parameters.iter().map(|parameter| {
        let start = end.next_multiple_of(parameter.align);
        end = start + parameter.size;
        start..end
    });
    ranges.collect()
}

impl Code {
    pub fn new(linkage: &Linkage, kernel: &str) -> Result<Self> {
        let reached = Reached::from(linkage.module, kernel)?;
        let shared = SharedLayout::new(reached.programs.iter().map(|(_, program)| program));
        let mut constants = lower::Constants::default();
        let functions = (0..reached.programs.len())
            .map(|at| lower::function(linkage, &reached, &shared, &mut constants, Callee::new(at)))
            .collect::<Result<_>>()?;
        let files = linkage
            .module
            .files
            .iter()
            .map(|(&number, path)| (number, module::file_name(path).to_owned()));
        Ok(Self {
            functions,
            parameters: parameter_ranges(reached.programs[0].0),
            by_address: reached.by_address,
            constants: constants.values,
            constant_memory: linkage.constant_memory(),
            shared,
            files: files.collect(),
            is_debug: linkage.module.is_debug,
        })
    }

    /// Whether the kernel only returns, so that no grid is too large for it.
    pub fn is_empty(&self) -> bool {
        self.functions[0].steps.len() == 1
    }
}

/// The functions that a kernel may call, with the kernel first.
#[derive(Default)]
struct Reached<'m, 'a> {
    programs: Vec<(&'m module::Function<'a>, Program<'a>)>,
    by_address: HashMap<u64, Callee>,
}

impl<'m, 'a> Reached<'m, 'a> {
    fn from(module: &'m Module<'a>, kernel: &str) -> Result<Self> {
        let mut reached = Self::default();
        let mut pending = vec![module.function(kernel).ok_or(Error::NotPtx)?];
        let mut has_indirect_call = false;
        while let Some(function) = pending.pop() {
            let address = function_address(function);
            if reached.by_address.contains_key(&address) {
                continue;
            }
            let program = Program::parse(module, function, MOST_STATEMENTS)?;
            for call in program.instructions.iter().filter(|it| it.opcode == Opcode::Call) {
                match call.results_and_inputs().1.first() {
                    Some(Operand::Symbol(Symbol::Other(name))) => {
                        pending.extend(module.function(name))
                    }
                    _ if std::mem::replace(&mut has_indirect_call, true) => {}
                    _ => pending.extend(with_addresses_taken(module)?),
                }
            }
            let callee = Callee::push(&mut reached.programs, (function, program));
            reached.by_address.insert(address, callee);
        }
        Ok(reached)
    }
}

/// Any kernel or variable of the module may have put the address of one of these in memory.
fn with_addresses_taken<'m, 'a>(module: &'m Module<'a>) -> Result<Vec<&'m module::Function<'a>>> {
    let mut taken = Vec::new();
    for function in &module.functions {
        let program = Program::parse(module, function, MOST_STATEMENTS)?;
        let others = program.instructions.iter().filter(|it| it.opcode != Opcode::Call);
        for symbol in others.flat_map(|it| &it.operands).flat_map(Operand::symbols) {
            if let Symbol::Other(name) = symbol {
                taken.extend(module.function(name));
            }
        }
    }
    for variable in module.variables.values() {
        module::data::initial_bytes(variable, &mut |name| {
            taken.extend(module.function(name));
            Some(0)
        })?;
    }
    taken.retain(|function| !function.is_kernel);
    Ok(taken)
}
