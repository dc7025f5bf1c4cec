//! Reads and analyses every body of some PTX files, and lists what the tables do not have.
//!
//!     cargo run --release -p device-repr-ptx --example survey -- FILE...

use std::collections::BTreeSet;
use std::error::Error;
use std::process::ExitCode;

use device_repr_ptx::analysis::{AddressOrigins, Effort, FlowGraph, Liveness};
use device_repr_ptx::memory;
use device_repr_ptx::module::Module;
use device_repr_ptx::program::{Operand, Program};

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (mut kernels, mut instructions, mut accesses) = (0, 0, 0);
    let mut problems = BTreeSet::new();
    for path in std::env::args().skip(1) {
        let text = std::fs::read_to_string(&path)?;
        let module = Module::parse(&text).map_err(|error| format!("{path}: {error}"))?;
        for function in &module.functions {
            kernels += usize::from(function.is_kernel);
            let program = Program::parse(&module, function, usize::MAX)
                .map_err(|error| format!("{path}: {error}"))?;
            if let Err(error) = analyse(&program) {
                problems.insert(format!("{path}: {:.80}: {error}", function.name));
            }
            instructions += program.instructions.len();
            for instruction in &program.instructions {
                let is_other = |operand: &Operand| matches!(operand, Operand::Other { .. });
                match memory::accesses(instruction) {
                    Some(known) if !instruction.operands.iter().any(is_other) => {
                        accesses += known.len();
                    }
                    _ => {
                        _ = problems.insert(format!("{path}: {}", &text[instruction.span.clone()]))
                    }
                }
            }
        }
    }
    println!("{kernels} kernels, {instructions} instructions, {accesses} accesses");
    problems.iter().for_each(|problem| println!("{problem}"));
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn analyse(program: &Program) -> device_repr_ptx::Result<()> {
    let effort = &mut Effort::default();
    let graph = FlowGraph::of(program, effort)?;
    graph.post_dominators(effort)?;
    AddressOrigins::of(program, effort)?;
    Liveness::of(program, &graph, effort).map(drop)
}
