//! `ldmatrix`, `stmatrix`, `wmma.load` and `wmma.store`.

use device_repr_ptx::program::{Instruction, Opcode};

use super::form::{Element, Order, Shape};
use super::layout::{Matrix, Tiling};
use crate::lanes::WARP;
use crate::modifiers::Modifiers;

/// `ldmatrix`, `stmatrix`, `wmma.load` or `wmma.store`.
pub struct Transfer {
    /// The bytes in each piece: 1, 2, 4 or 8.
    pub piece_bytes: usize,
    /// What the start of each line, `address + line * stride`, has to be a multiple of.
    pub align: u64,
    /// Each is one access by all 32 lanes.
    pub pieces: Vec<Piece>,
    /// The bits in an element, which is the unit of a stride.
    pub element_bits: u64,
    /// The stride if the instruction gives none.
    pub default_stride: u64,
}

/// A part of one register, in every lane.
pub struct Piece {
    /// Its position in the instruction's list of registers.
    pub register: usize,
    /// The first bit of the part.
    pub shift: u32,
    /// By lane.
    pub places: [Place; WARP],
}

/// Where a piece lies in memory: at `address + line * stride + offset`.
#[derive(Clone, Copy)]
pub struct Place {
    /// The lane that gives the address.
    pub addressing_lane: u8,
    pub line: u8,
    /// In bytes.
    pub offset: u16,
}

impl Transfer {
    /// `None` if the form is not modelled.
    pub fn new(instruction: &Instruction) -> Option<Self> {
        let mut modifiers = Modifiers::of_matrix(instruction);
        let is_shared = modifiers.flag("shared") || modifiers.flag("shared::cta");
        let (transfer, list) = match (instruction.opcode, &instruction.operands[..]) {
            (Opcode::Ldmatrix, [list, _]) | (Opcode::Stmatrix, [_, list]) => {
                (Self::of_rows(instruction.opcode, &mut modifiers)?, list)
            }
            (Opcode::Wmma, [list, _] | [list, _, _]) if modifiers.flag("load") => {
                let matrices = [("a", Matrix::A), ("b", Matrix::B), ("c", Matrix::C)];
                (Self::of_wmma(modifiers.choice(&matrices)?, is_shared, &mut modifiers)?, list)
            }
            (Opcode::Wmma, [_, list] | [_, list, _]) if modifiers.flag("store") => {
                let matrix = modifiers.choice(&[("d", Matrix::C)])?;
                (Self::of_wmma(matrix, is_shared, &mut modifiers)?, list)
            }
            _ => return None,
        };
        let has_registers = list.items().len() == transfer.pieces.last()?.register + 1;
        (has_registers && modifiers.are_all_taken()).then_some(transfer)
    }

    /// For `ldmatrix` and `stmatrix`, in which each lane may give the address of a row of 16 bytes.
    fn of_rows(opcode: Opcode, modifiers: &mut Modifiers) -> Option<Self> {
        /// The row, and the offset in it, of a lane's piece of one matrix.
        type Position = fn(usize, usize) -> (usize, usize);

        let matrices = modifiers.choice(&[("x1", 1), ("x2", 2), ("x4", 4)])?;
        let shape = modifiers.choice(&[("m8n8", (8, 8)), ("m16n8", (16, 8)), ("m16n16", (16, 16))]);
        let element_bits = modifiers.choice(&[("b16", 16), ("b8", 8)])?;
        let (rows, piece_bytes, position): (usize, usize, Position) =
            match (opcode, shape?, element_bits, modifiers.flag("trans")) {
                (_, (8, 8), 16, false) => (8, 4, |lane, _| (lane / 4, lane % 4 * 4)),
                (_, (8, 8), 16, true) => (8, 2, |lane, at| (lane % 4 * 2 + at, lane / 4 * 2)),
                (Opcode::Stmatrix, (16, 8), 8, true) => {
                    (8, 1, |lane, at| (lane % 4 * 2 + at % 2, lane / 4 + at / 2 * 8))
                }
                (Opcode::Ldmatrix, (16, 16), 8, true) if matrices < 4 => {
                    (16, 1, |lane, at| (lane % 4 * 4 + at % 4, lane / 4 + at / 4 * 8))
                }
                _ => return None,
            };
        let per_matrix = rows * 16 / WARP / piece_bytes;
        let pieces = pieces(matrices * per_matrix, piece_bytes, |lane, piece| {
            let (row, offset) = position(lane, piece % per_matrix);
            let addressing_lane = (piece / per_matrix * rows + row) as u8;
            Place { addressing_lane, line: 0, offset: offset as u16 }
        });
        Some(Self { piece_bytes, align: 16, pieces, element_bits, default_stride: 0 })
    }

    fn of_wmma(matrix: Matrix, is_shared: bool, modifiers: &mut Modifiers) -> Option<Self> {
        if !is_shared {
            modifiers.flag("global");
        }
        let (shape, order, element) =
            (modifiers.shape()?, modifiers.order()?, modifiers.element()?);
        let (tiling, bits) = (wmma_tiling(matrix, shape, element)?, element.bits());
        // A tiling has B's transpose.
        let lines_are_rows = (order == Order::Rows) != (matrix == Matrix::B);
        let runs_lie_in_lines = lines_are_rows != tiling.is_transposed;
        let per_piece = if runs_lie_in_lines { element.per_register() } else { 1 };
        let piece_bytes = Some(per_piece * bits / 8).filter(|&bytes| bytes > 0)?;
        let pieces = pieces(tiling.per_lane / per_piece, piece_bytes, |lane, piece| {
            let (row, column) = tiling.position(lane, piece * per_piece);
            let (line, along) = if lines_are_rows { (row, column) } else { (column, row) };
            Place {
                addressing_lane: lane as u8,
                line: line as u8,
                offset: (along * bits / 8) as u16,
            }
        });
        // The ISA asks for more, but these are the accesses that ptxas makes of it.
        let align = match (bits, runs_lie_in_lines) {
            (16, _) | (..16, true) if is_shared && matrix != Matrix::C => 16,
            (16, _) => 4,
            (_, true) => tiling.run * bits / 8,
            (_, false) => piece_bytes,
        };
        let default_stride = if lines_are_rows { tiling.columns } else { tiling.rows };
        Some(Self {
            piece_bytes,
            align: align as u64,
            pieces,
            element_bits: bits as u64,
            default_stride: default_stride as u64,
        })
    }
}

/// `None` if `wmma` has no such fragment.
fn wmma_tiling(matrix: Matrix, shape: Shape, element: Element) -> Option<Tiling> {
    use Element::*;

    let factors: &[Element] = match (matrix, element) {
        (Matrix::C, F16) => &[F16],
        (Matrix::C, F32) => &[F16, TF32],
        (Matrix::C, F64) => &[F64],
        (Matrix::C, S32) => &[S8, S4, B1],
        (Matrix::C, _) => &[],
        _ => &[element],
    };
    let exists = factors.iter().any(|&factor| shape.suits_wmma(factor));
    exists.then(|| Tiling::of_wmma(matrix, shape, element))
}

/// Pieces that fill one register after the other. `place` takes a lane and the number of a piece.
fn pieces(count: usize, piece_bytes: usize, place: impl Fn(usize, usize) -> Place) -> Vec<Piece> {
    let per_register = 4_usize.div_ceil(piece_bytes);
    let piece = |piece| Piece {
        register: piece / per_register,
        shift: (piece % per_register * piece_bytes * 8) as u32,
        places: std::array::from_fn(|lane| place(lane, piece)),
    };
    (0..count).map(piece).collect()
}
