//! `mma`, `wmma.mma` and `movmatrix`.

use device_repr_ptx::program::{Instruction, Opcode, Operand};
use rustc_apfloat::Round;

use super::form::{Element, Order, Shape};
use super::layout::{Fragment, Matrix, Tiling};
use super::matrices::Matrices;
use super::sparse::Metadata;
use super::sum::{Doubles, Floats, Integers, Steps};
use crate::lanes::Row;
use crate::modifiers::Modifiers;

/// `mma`, `wmma.mma` or `movmatrix`. Its results are the items of the first operand, and its inputs
/// the other operands, with their lists flattened.
pub struct Product(Kind);

enum Kind {
    Transpose,
    Multiply(Box<Matrices>, Arithmetic),
}

impl Product {
    /// `None` if the form is not modelled.
    pub fn new(instruction: &Instruction) -> Option<Self> {
        let mut modifiers = Modifiers::of_matrix(instruction);
        let operands = &instruction.operands[..];
        let (kind, lengths) = if instruction.opcode == Opcode::Movmatrix {
            let is_known = ["m8n8", "trans", "b16"].iter().all(|word| modifiers.flag(word));
            (is_known.then_some(Kind::Transpose)?, vec![1, 1])
        } else {
            let form = Form::parse(instruction.opcode, &mut modifiers)?;
            let arithmetic = form.arithmetic(&mut modifiers)?;
            let matrices = form.matrices(operands.last()?)?;
            let lengths = matrices.operand_lengths();
            (Kind::Multiply(Box::new(matrices), arithmetic), lengths)
        };
        let has_operands = operands.iter().map(|operand| operand.items().len()).eq(lengths);
        (has_operands && modifiers.are_all_taken()).then_some(Self(kind))
    }

    /// The results, from the values of the inputs.
    pub fn run(&self, inputs: &[Row]) -> Vec<Row> {
        let Kind::Multiply(matrices, arithmetic) = &self.0 else { return transpose(&inputs[0]) };
        match arithmetic {
            Arithmetic::Integers(sum) => matrices.multiply(sum, inputs),
            Arithmetic::Floats(sum) => matrices.multiply(sum, inputs),
            Arithmetic::Doubles(sum) => matrices.multiply(sum, inputs),
        }
    }

    /// The bits of the results that the given bits of the inputs may decide.
    pub fn spread(&self, bits: &[Row]) -> Vec<Row> {
        let Kind::Multiply(matrices, _) = &self.0 else { return transpose(&bits[0]) };
        matrices.spread(bits)
    }
}

fn transpose(matrix: &Row) -> Vec<Row> {
    let element =
        |row: usize, column: usize| matrix[row * 4 + column / 2] >> (column % 2 * 16) & 0xffff;
    let pair = |lane| element(lane % 4 * 2, lane / 4) | element(lane % 4 * 2 + 1, lane / 4) << 16;
    vec![std::array::from_fn(pair)]
}

enum Arithmetic {
    Integers(Integers),
    Floats(Floats),
    Doubles(Doubles),
}

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Dense,
    Sparse,
    /// `mma.m8n8k4` of `f16`, with the orders of A and B.
    Stacked(Order, Order),
    Wmma,
}

struct Form {
    family: Family,
    /// Of a sparse A, `k` counts the stored half.
    shape: Shape,
    /// Of D, A, B and C.
    elements: [Element; 4],
}

impl Form {
    fn parse(opcode: Opcode, modifiers: &mut Modifiers) -> Option<Self> {
        let (mut shape, orders) = (modifiers.shape()?, (modifiers.order()?, modifiers.order()?));
        let elements = match (opcode, [(); 4].map(|()| modifiers.element())) {
            (Opcode::Wmma, [Some(d), Some(c), None, None]) => [d, Element::F16, Element::F16, c],
            (_, [d, a, b, c]) => [d?, a?, b?, c?],
        };
        let [_, a, ..] = elements;
        let family = match opcode {
            Opcode::Wmma if modifiers.flag("mma") => Family::Wmma,
            Opcode::Mma if shape.m == 8 && a == Element::F16 => Family::Stacked(orders.0, orders.1),
            Opcode::Mma if orders == (Order::Rows, Order::Columns) => {
                let is_sparse = modifiers.flag("sp") || modifiers.flag("sp::ordered_metadata");
                if is_sparse { Family::Sparse } else { Family::Dense }
            }
            _ => return None,
        };
        let has_shape = match family {
            Family::Wmma => shape.suits_wmma(a),
            Family::Sparse => {
                let has_shape = match a {
                    Element::B1 | Element::F64 => false,
                    Element::E4M3 | Element::E5M2 => shape.k == 64,
                    _ => shape.k % 2 == 0,
                };
                shape.k /= 2;
                has_shape && shape.m == 16 && shape.suits_mma(a)
            }
            Family::Dense | Family::Stacked(..) => shape.suits_mma(a),
        };
        has_shape.then_some(Self { family, shape, elements })
    }

    fn arithmetic(&self, modifiers: &mut Modifiers) -> Option<Arithmetic> {
        use Element::*;

        let [d, .., c] = self.elements;
        let floats = |steps| {
            Some(Arithmetic::Floats(Floats { steps, c: c.accumulator()?, d: d.accumulator()? }))
        };
        match self.elements {
            [S32, S8 | U8, S8 | U8, S32] | [S32, S4 | U4, S4 | U4, S32] => {
                let sum = modifiers.choice(&[("satfinite", Integers::Saturating)]);
                Some(Arithmetic::Integers(sum.unwrap_or(Integers::Wrapping)))
            }
            [S32, B1, B1, S32] if modifiers.flag("popc") => modifiers
                .choice(&[("and", Integers::Wrapping), ("xor", Integers::Differing)])
                .map(Arithmetic::Integers),
            [F64, F64, F64, F64] => {
                let round = modifiers.choice(&[
                    ("rn", Round::NearestTiesToEven),
                    ("rz", Round::TowardZero),
                    ("rm", Round::TowardNegative),
                    ("rp", Round::TowardPositive),
                ]);
                Some(Arithmetic::Doubles(Doubles(round.unwrap_or(Round::NearestTiesToEven))))
            }
            [_, E4M3 | E5M2, E4M3 | E5M2, _] if c == d => {
                // It only allows more types.
                modifiers.flag("kind::f8f6f4");
                floats(Steps::Halves)
            }
            [_, F16, F16, _] if matches!(self.family, Family::Stacked(..)) => floats(Steps::Scalar),
            [F32, TF32, TF32, F32] if self.family == Family::Wmma => floats(Steps::Fused(4)),
            [_, F16, F16, _] | [F32, BF16, BF16, F32] | [F32, TF32, TF32, F32] => {
                floats(Steps::Fused(self.shape.k))
            }
            _ => None,
        }
    }

    fn matrices(&self, last_operand: &Operand) -> Option<Matrices> {
        let Self { family, shape, elements: [d, a, b, c] } = *self;
        let fragment = |matrix, element, first_register| {
            let tiling = match family {
                Family::Stacked(of_a, of_b) => {
                    let order = if matrix == Matrix::A { of_a } else { of_b };
                    return Fragment::stacked(matrix, order, element, first_register);
                }
                Family::Sparse if matrix == Matrix::B => {
                    Tiling::of_mma(matrix, Shape { k: shape.k * 2, ..shape }, element)
                }
                Family::Sparse | Family::Dense => Tiling::of_mma(matrix, shape, element),
                Family::Wmma => Tiling::of_wmma(matrix, shape, element),
            };
            Fragment::tiled(&tiling, element, first_register)
        };
        let a = fragment(Matrix::A, a, 0);
        let b = fragment(Matrix::B, b, a.registers.end);
        let c = fragment(Matrix::C, c, b.registers.end);
        let metadata = match (family, last_operand) {
            (Family::Sparse, &Operand::Integer(selector)) => {
                Some(Metadata::new(&a, c.registers.end, selector)?)
            }
            (Family::Sparse, _) => return None,
            _ => None,
        };
        Some(Matrices { shape, a, b, c, d: fragment(Matrix::C, d, 0), metadata })
    }
}
