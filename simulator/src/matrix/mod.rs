//! The instructions in which a warp's lanes hold a matrix between them.

use device_repr_ptx::program::Instruction;

use crate::lanes::Row;

/// `mma`, `wmma.mma` or `movmatrix`. Its results are the items of the first operand, and its inputs
/// the other operands, with their lists flattened.
pub struct Product;

impl Product {
    /// `None` if the form is not modelled.
    pub fn new(_instruction: &Instruction) -> Option<Self> {
        None
    }

    /// The results, from the values of the inputs.
    pub fn run(&self, _inputs: &[Row]) -> Vec<Row> {
        Vec::new()
    }

    /// The bits of the results that the given bits of the inputs may decide.
    pub fn spread(&self, _bits: &[Row]) -> Vec<Row> {
        Vec::new()
    }
}

/// `ldmatrix`, `stmatrix`, `wmma.load` or `wmma.store`.
pub struct Transfer {
    /// The bytes in each piece: 1, 2, 4 or 8.
    pub piece_bytes: usize,
    /// What each address has to be a multiple of.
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
    pub places: [Place; 32],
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
    pub fn new(_instruction: &Instruction) -> Option<Self> {
        None
    }
}
