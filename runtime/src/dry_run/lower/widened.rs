//! Narrows each load to the bytes that the kernel's source certainly asked for.
//!
//! A compiler may load a whole aligned word or vector for the sake of some of its bytes, such as the
//! three of a pixel, since that cannot fault. It may then take from there a value that the source
//! reads only behind a guard. nvcc marks only some of these loads, with `used_bytes_mask`, so we
//! follow each loaded byte to where it ends up.
//!
//! A load counts from its first used byte. A later byte counts if it takes effect before the next
//! branch, or else wherever the first one does.

use super::Lowering;
use super::used_bits::UsedBits;
use crate::dry_run::machine::integer::{IntegerType, Operation};
use crate::dry_run::program::{Compute, Instruction, Program, Register};

/// A load whose access is checked.
pub(super) struct CheckedLoad {
    /// An index into the program's accesses.
    pub access: usize,
    /// Its position among the instructions.
    pub at: usize,
    pub ty: IntegerType,
    pub lanes: Vec<Register>,
}

/// A set of sinks, which is where values end up. A sink is a run of instructions without a branch, an
/// arm of a `selp`, or a run's writes to registers that other instructions write too. Each has a bit,
/// and sinks that are 64 apart share one.
type Sinks = u64;

impl Lowering<'_> {
    pub(super) fn narrow_loads(&mut self) {
        let sinks = number_sinks(&self.program.instructions);
        let ends = follow_bytes(&self.program, &sinks);
        for load in std::mem::take(&mut self.loads) {
            let lanes = load.lanes.iter().map(|&lane| &ends[lane][..load.ty.bytes()]);
            let bytes: Vec<Sinks> = lanes.flatten().copied().collect();
            // No compiler widens a load of which it wants nothing, so that one counts in full.
            let Some(first) = bytes.iter().position(|&ends| ends != 0) else {
                continue;
            };
            // For half of a word it would have used a narrower load, so the source read all of it.
            if load.lanes.len() == 1 && bytes[bytes.len() / 2..].iter().all(|&ends| ends == 0) {
                continue;
            }
            let is_certain = |&ends: &Sinks| {
                ends & sinks[load.at].run != 0 || ends & bytes[first] == bytes[first]
            };
            let last = bytes.iter().rposition(is_certain).unwrap_or(first);
            self.program.accesses[load.access].size = self.number((last + 1 - first) as u64);
            self.program.accesses[load.access].unused = first as i64;
        }
    }
}

/// The sinks that one instruction stands for.
#[derive(Clone, Copy)]
struct InstructionSinks {
    run: Sinks,
    /// For a result that another instruction may replace.
    replaceable: Sinks,
    /// For the two arms, if it is a `selp`.
    arms: [Sinks; 2],
}

fn number_sinks(instructions: &[Instruction]) -> Vec<InstructionSinks> {
    let mut starts_run = vec![false; instructions.len() + 1];
    for (at, mut instruction) in instructions.iter().copied().enumerate() {
        if let Some(&mut target) = instruction.target_mut() {
            starts_run[at + 1] = true;
            starts_run[target] = true;
        }
    }
    let mut last: Sinks = 1;
    let mut new_sink = || {
        last = last.rotate_left(1);
        last
    };
    let mut current = InstructionSinks { run: new_sink(), replaceable: new_sink(), arms: [0, 0] };
    let mut sinks = Vec::new();
    for (at, instruction) in instructions.iter().enumerate() {
        if starts_run[at] {
            (current.run, current.replaceable) = (new_sink(), new_sink());
        }
        if let Instruction::Compute(Compute { operation: Operation::Select, .. }) = instruction {
            current.arms = [new_sink(), new_sink()];
        }
        sinks.push(current);
    }
    sinks
}

/// By register: where each of its bytes ends up.
fn follow_bytes(program: &Program, sinks: &[InstructionSinks]) -> Vec<[Sinks; 8]> {
    let used = UsedBits::new(program);
    let mut ends = vec![[0; 8]; program.registers.len()];
    for (instruction, here) in program.instructions.iter().zip(sinks).rev() {
        let inputs = used.read_by(instruction, program);
        let Instruction::Compute(compute) = instruction else {
            add_ends(&mut ends, &inputs, here.run);
            continue;
        };
        let result = ends[compute.to];
        let anywhere = result.iter().fold(0, |all, sinks| all | sinks);
        if used.writers[compute.to] > 1 {
            add_ends(&mut ends, &inputs, here.replaceable);
        } else if anywhere == 0 {
            // It has another effect than its result, or the result is used earlier in the text.
            add_ends(&mut ends, &inputs, here.run);
        } else if compute.operation == Operation::Select {
            for (input, sinks) in inputs.into_iter().zip([here.arms[0], here.arms[1], anywhere]) {
                add_ends(&mut ends, &[input], sinks);
            }
        } else if result.iter().all(|&sinks| sinks == 0 || sinks == anywhere) {
            add_ends(&mut ends, &inputs, anywhere);
        } else {
            for (byte, sinks) in result.into_iter().enumerate() {
                let wanted = used.of[compute.to] & bits_of(byte);
                add_ends(&mut ends, &used.inputs(compute, wanted), sinks);
            }
        }
    }
    ends
}

fn add_ends(ends: &mut [[Sinks; 8]], inputs: &[(Register, u64)], sinks: Sinks) {
    for &(register, bits) in inputs {
        if bits == 0 {
            continue;
        }
        for (byte, ends) in ends[register].iter_mut().enumerate() {
            if bits & bits_of(byte) != 0 {
                *ends |= sinks;
            }
        }
    }
}

fn bits_of(byte: usize) -> u64 {
    0xff << (8 * byte)
}
