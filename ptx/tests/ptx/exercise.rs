//! What the fuzz targets and the seeded test do with an input: everything, short of a panic.

use device_repr_ptx::analysis::{AddressOrigins, Effort, FlowGraph, Liveness};
use device_repr_ptx::integer::{self, Builder, Flag, IntegerType, Operation};
use device_repr_ptx::memory;
use device_repr_ptx::module::{Item, Items, Module, data};
use device_repr_ptx::program::{Operand, Program, Register, Symbol};

/// Reads and analyses all of `text`. Returns whether it has bodies, and all of them parse.
pub fn exercise(text: &str) -> bool {
    for item in Items::new(text, Some("a")).into_iter().flatten().flatten() {
        match item {
            Item::Section { contents, .. } => {
                _ = data::assemble(contents, &mut data::Labels::new(), &mut Vec::new());
            }
            Item::Variable(variable) => {
                _ = variable.initialiser.map(data::listed_bytes);
                _ = data::initial_bytes(&variable, &mut |_| Some(8));
            }
            _ => {}
        }
    }
    let Ok(module) = Module::parse(text) else { return false };
    let programs =
        module.functions.iter().flat_map(|function| Program::parse(&module, function, 100_000));
    let parsed = programs.inspect(|program| _ = analyse(text, program)).count();
    parsed > 0 && parsed == module.functions.len()
}

fn analyse(text: &str, program: &Program) -> device_repr_ptx::Result<()> {
    let in_blocks = program.blocks.iter().cloned().flatten();
    assert!(in_blocks.eq(0..program.instructions.len()));
    let mut values = Values::new(program);
    for instruction in &program.instructions {
        assert!(text[instruction.span.clone()].ends_with(';'));
        std::hint::black_box(memory::accesses(instruction));
        integer::expand(instruction, &mut values);
    }
    let effort = &mut Effort::default();
    let graph = FlowGraph::of(program, effort)?;
    assert_eq!(graph.post_dominators(effort)?.len(), program.blocks.len());
    Liveness::of(program, &graph, effort)?;
    AddressOrigins::of(program, effort).map(drop)
}

/// Carries out each operation at once. The program's registers come first, and then the two flags.
pub struct Values {
    pub registers: Vec<Option<u64>>,
    first_flag: usize,
}

impl Values {
    pub fn new(program: &Program) -> Self {
        let first_flag = program.registers.len();
        Self { registers: vec![None; first_flag + 2], first_flag }
    }
}

impl Builder<'_> for Values {
    fn source(&mut self, operand: &Operand) -> Register {
        match *operand {
            Operand::Integer(bits) => self.number(bits),
            _ => self.destination(operand).unwrap_or_else(|| self.new_register()),
        }
    }

    fn destination(&mut self, operand: &Operand) -> Option<Register> {
        if let Operand::Symbol(Symbol::Register(register)) = *operand {
            Some(register)
        } else {
            None
        }
    }

    fn number(&mut self, bits: u64) -> Register {
        Register::push(&mut self.registers, Some(bits))
    }

    fn new_register(&mut self) -> Register {
        Register::push(&mut self.registers, None)
    }

    fn flag(&mut self, flag: Flag) -> Register {
        Register::new(self.first_flag + flag as usize)
    }

    fn compute(
        &mut self,
        to: Register,
        operation: Operation,
        ty: IntegerType,
        inputs: &[Register],
    ) {
        let input = |at: usize| inputs.get(at).map_or(Some(0), |&input| self.registers[input]);
        self.registers[to] = match [0, 1, 2].map(input) {
            [Some(a), Some(b), Some(c)] => integer::apply(operation, ty, a, b, c),
            _ => None,
        };
    }
}
