//! Which bits of each register may affect what a kernel does.

use device_repr_ptx::integer::{self, IntegerType, Operation};
use device_repr_ptx::program::Register;

use crate::dry_run::program::{Compute, Instruction, Program, fixed};

/// A compiler's output needs a round for each level of loops. Stopping early finds fewer bits.
const MAX_ROUNDS: usize = 16;
const ALL: u64 = u64::MAX;

/// Each list is by register.
pub(super) struct UsedBits {
    /// The bits that may affect a store, an address, a branch or an instruction that is not modelled.
    pub of: Vec<u64>,
    /// How many instructions write it.
    pub writers: Vec<u32>,
    /// Whether it may be a condition that is spread over all bits, with which to choose a value.
    pub is_mask: Vec<bool>,
    /// Bit `n` is set if some use takes byte `n` and not the one before it, or the reverse.
    cuts: Vec<u8>,
    constants: Vec<Option<u64>>,
}

impl UsedBits {
    pub fn new(program: &Program) -> Self {
        let writers = program.writers();
        let constants = constants(program, &writers);
        let is_mask = masks(program, &constants);
        let (of, cuts) = (vec![0; writers.len()], vec![0; writers.len()]);
        let mut used = Self { of, writers, is_mask, cuts, constants };
        for _ in 0..MAX_ROUNDS {
            let before = (used.of.clone(), used.cuts.clone());
            for instruction in program.instructions.iter().rev() {
                used.add(used.read_by(instruction, program));
                if let Instruction::Compute(compute) = instruction {
                    for piece in used.pieces(compute.to) {
                        used.add(used.inputs(compute, piece));
                    }
                }
            }
            if used.of == before.0 && used.cuts == before.1 {
                break;
            }
        }
        used
    }

    fn add(&mut self, inputs: [(Register, u64); 3]) {
        for (register, bits) in inputs {
            let bytes = bytes_of(bits);
            self.of[register] |= bits;
            self.cuts[register] |= bytes ^ (bytes << 1);
        }
    }

    /// The used bits of `register`, as the stretches of bytes that the kernel never takes apart.
    pub fn pieces(&self, register: Register) -> impl Iterator<Item = u64> + use<> {
        let (mut rest, cuts) = (self.of[register], self.cuts[register]);
        std::iter::from_fn(move || {
            let next_byte = (rest != 0).then(|| rest.trailing_zeros() / 8 + 1)?;
            let end = next_byte + cuts.unbounded_shr(next_byte).trailing_zeros();
            let piece = rest & !ALL.unbounded_shl(8 * end);
            rest &= !piece;
            Some(piece)
        })
    }

    /// The bits that `instruction` uses of each of its inputs.
    pub fn read_by(&self, instruction: &Instruction, program: &Program) -> [(Register, u64); 3] {
        let none = (fixed::ZERO, 0);
        match instruction {
            Instruction::Compute(compute) => self.inputs(compute, self.of[compute.to]),
            Instruction::Access(index) => {
                let access = &program.accesses[*index];
                [(access.address, ALL), (access.size, ALL), none]
            }
            Instruction::Load(load) => [(load.address, ALL), none, none],
            Instruction::Store(store) => {
                [(store.address, ALL), (store.value, all_of(store.ty)), none]
            }
            Instruction::Branch(branch) => [(branch.condition, ALL), none, none],
            Instruction::Jump(_) | Instruction::Exit | Instruction::Fail(_) | Instruction::Lost => {
                [none; 3]
            }
        }
    }

    /// The bits of each input on which the `wanted` bits of the result depend.
    pub fn inputs(&self, compute: &Compute, wanted: u64) -> [(Register, u64); 3] {
        let [a, b, c] = compute.from;
        let known = [self.constants[a], self.constants[b], self.constants[c]];
        let bits = input_bits(compute, wanted, known);
        [(a, bits[0]), (b, bits[1]), (c, bits[2])]
    }
}

/// By register: its value, if that follows from constants alone.
fn constants(program: &Program, writers: &[u32]) -> Vec<Option<u64>> {
    let mut constants = Vec::new();
    for value in &program.registers {
        constants.push(if value.is_number() { Some(value.bits) } else { None });
    }
    for instruction in &program.instructions {
        if let Instruction::Compute(compute) = instruction
            && writers[compute.to] == 1
            && let [Some(a), Some(b), Some(c)] = compute.from.map(|register| constants[register])
        {
            constants[compute.to] = integer::apply(compute.operation, compute.ty, a, b, c);
        }
    }
    constants
}

/// [`UsedBits::is_mask`].
fn masks(program: &Program, constants: &[Option<u64>]) -> Vec<bool> {
    let mut is_mask = vec![false; constants.len()];
    for instruction in &program.instructions {
        let Instruction::Compute(Compute { operation, ty, to, from }) = *instruction else {
            continue;
        };
        let is_full = |bits: u64| [0, all_of(ty)].contains(&(bits & all_of(ty)));
        is_mask[to] |= match (operation, from.map(|register| constants[register])) {
            (Operation::Select, [Some(a), Some(b), _]) => is_full(a) && is_full(b),
            (Operation::ShiftRight, [_, Some(amount), _]) => {
                ty.is_signed && amount >= u64::from(ty.bits) - 1
            }
            (Operation::Xor, [_, Some(bits), _]) => is_full(bits) && is_mask[from[0]],
            (Operation::Copy | Operation::Convert(_), _) => is_mask[from[0]],
            _ => false,
        };
    }
    is_mask
}

/// Bit `n` is set if byte `n` has any of `bits`.
pub(super) fn bytes_of(bits: u64) -> u8 {
    bits.to_be_bytes().iter().fold(0, |bytes, &byte| bytes << 1 | u8::from(byte != 0))
}

/// [`UsedBits::inputs`], where `known` has the inputs that are constants.
fn input_bits(compute: &Compute, wanted: u64, known: [Option<u64>; 3]) -> [u64; 3] {
    use Operation::*;

    // It may stand for an instruction that has other effects than its result.
    if compute.operation == Unknown {
        return [ALL; 3];
    }
    if wanted == 0 {
        return [0; 3];
    }
    let width = all_of(compute.ty);
    let within = wanted & width;
    match (compute.operation, known) {
        (Copy, _) => [wanted, 0, 0],
        (Select, _) => [wanted, wanted, ALL],
        (Convert(from), _) => [within & all_of(from), 0, 0],
        (Saturate(from), _) => [all_of(from), 0, 0],
        (Add | Subtract | Multiply | MultiplyWide, _) => {
            // Carries only go upwards.
            [(ALL >> wanted.leading_zeros()) & width; 3]
        }
        (And | Or | Xor | Logic(_), _) => {
            [0, 1, 2].map(|input| within & bits_that_show(compute, input, known))
        }
        (ShiftLeft, [_, Some(amount), _]) => [within.unbounded_shr(amount as u32), 0, 0],
        (ShiftRight, [_, Some(amount), _]) => [within.unbounded_shl(amount as u32) & width, 0, 0],
        (ExtractField, [_, Some(position), Some(length)]) => {
            let field = within & !ALL.unbounded_shl(length as u32);
            [field.unbounded_shl(position as u32) & width, 0, 0]
        }
        (Permute, [_, _, Some(selectors)]) => {
            let mut both = 0;
            for position in 0..4 {
                if (wanted >> (8 * position)) & 0xff != 0 {
                    both |= 0xff << (8 * ((selectors >> (4 * position)) & 7));
                }
            }
            [IntegerType::U32.extend(both), both >> 32, 0]
        }
        _ => [width; 3],
    }
}

/// The bits of one input of a bitwise operation that the constants among the others do not mask.
fn bits_that_show(compute: &Compute, input: usize, known: [Option<u64>; 3]) -> u64 {
    let result = |[a, b, c]: [u64; 3]| {
        integer::apply(compute.operation, compute.ty, a, b, c).unwrap_or_default()
    };
    let mut bits = 0;
    for others in [[0, 0], [0, ALL], [ALL, 0], [ALL, ALL]] {
        let mut inputs = [0; 3];
        for (distance, guess) in (1..).zip(others) {
            let other = (input + distance) % 3;
            inputs[other] = known[other].unwrap_or(guess);
        }
        let with_zeros = result(inputs);
        inputs[input] = ALL;
        bits |= with_zeros ^ result(inputs);
    }
    bits
}

fn all_of(ty: IntegerType) -> u64 {
    IntegerType::unsigned(ty.bits).extend(ALL)
}
