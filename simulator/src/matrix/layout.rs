//! Which lane holds which element of a matrix.
//!
//! B is taken as its transpose throughout, so that the rows of both A and B run along `k`.

use super::form::{Element, Order, Shape};
use crate::lanes::{Row, WARP};

#[derive(Clone, Copy, PartialEq)]
pub enum Matrix {
    A,
    B,
    /// D lies as C does.
    C,
}

/// A matrix as tiles of eight rows. Four lanes share each row of a tile, and each has a run of
/// neighbouring elements in it.
pub struct Tiling {
    pub rows: usize,
    pub columns: usize,
    /// How many elements each lane has. Those past the matrix's end repeat it.
    pub per_lane: usize,
    pub run: usize,
    /// Whether the lanes hold the transpose in that way.
    pub is_transposed: bool,
    /// The tiles fill bands of 8 or 16 rows, each from left to right and downwards first.
    band: usize,
}

impl Tiling {
    pub fn of_mma(matrix: Matrix, Shape { m, n, k }: Shape, element: Element) -> Self {
        // A wide product is computed as the transpose of a tall one, in which A and B change places.
        let is_wide = n > m;
        let (rows, columns, run, band) = match matrix {
            Matrix::A => (m, k, element.per_register(), m.min(16)),
            Matrix::B => (n, k, element.per_register(), if is_wide { 16 } else { 8 }),
            Matrix::C => (m, n, 2, m.max(n).min(16)),
        };
        let is_transposed = is_wide && matrix == Matrix::C;
        Self { rows, columns, per_lane: rows * columns / WARP, run, is_transposed, band }
    }

    pub fn of_wmma(matrix: Matrix, shape: Shape, element: Element) -> Self {
        let tiling = Self::of_mma(matrix, shape, element);
        let repeats = element == Element::F16 && matrix != Matrix::C;
        Self { per_lane: if repeats { 16 } else { tiling.per_lane }, ..tiling }
    }

    /// The row and the column of a lane's element number `index`.
    pub fn position(&self, lane: usize, index: usize) -> (usize, usize) {
        let width = if self.is_transposed { self.rows } else { self.columns };
        let (down, across) = (self.band / 8, width / (4 * self.run));
        let tile = index % (self.rows * self.columns / WARP) / self.run;
        let row = tile / (down * across) * self.band + tile % down * 8 + lane / 4;
        let column = (tile / down % across * 4 + lane % 4) * self.run + index % self.run;
        if self.is_transposed { (column, row) } else { (row, column) }
    }
}

/// Where each element of a matrix is in a list of registers.
pub struct Fragment {
    pub element: Element,
    pub columns: usize,
    /// Their positions among the instruction's inputs, or among its results.
    pub registers: std::ops::Range<usize>,
    /// Row after row.
    slots: Vec<Slot>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    register: u8,
    lane: u8,
    shift: u8,
}

impl Fragment {
    pub fn tiled(tiling: &Tiling, element: Element, first_register: usize) -> Self {
        let size = (tiling.rows, tiling.columns);
        let position = |lane, index| tiling.position(lane, index);
        Self::new(element, size, tiling.per_lane, first_register, position)
    }

    /// For `mma.m8n8k4` of `f16`, in which each eight lanes have a product of their own. The four
    /// matrices stand one above the other here.
    pub fn stacked(matrix: Matrix, order: Order, element: Element, first_register: usize) -> Self {
        let columns = if matrix == Matrix::C { 8 } else { 4 };
        Self::new(element, (32, columns), columns, first_register, |lane, index| {
            let (row, column) = match (matrix, order) {
                _ if element == Element::F32 => (lane & 1 | index & 2, lane & 2 | index & 5),
                (Matrix::A, Order::Columns) | (Matrix::B, Order::Rows) => (index, lane % 4),
                _ => (lane % 4, index),
            };
            (lane / 4 % 4 * 8 + lane / 16 * 4 + row, column)
        })
    }

    fn new(
        element: Element,
        (rows, columns): (usize, usize),
        per_lane: usize,
        first_register: usize,
        position: impl Fn(usize, usize) -> (usize, usize),
    ) -> Self {
        let per_register = element.per_register();
        let mut slots = vec![Slot::default(); rows * columns];
        // Of a repeated element, only the first copy counts.
        for index in 0..rows * columns / WARP {
            let register = (first_register + index / per_register) as u8;
            let shift = (index % per_register * element.bits()) as u8;
            for lane in 0..WARP {
                let (row, column) = position(lane, index);
                slots[row * columns + column] = Slot { register, lane: lane as u8, shift };
            }
        }
        let registers = first_register..first_register + per_lane / per_register;
        Self { element, columns, registers, slots }
    }

    /// The bits of each element, row after row.
    pub fn read(&self, registers: &[Row]) -> impl Iterator<Item = u64> {
        let mask = self.mask();
        self.slots.iter().map(move |slot| {
            registers[usize::from(slot.register)][usize::from(slot.lane) % WARP] >> slot.shift
                & mask
        })
    }

    /// The registers that hold the `elements`.
    pub fn write(&self, elements: impl IntoIterator<Item = u64>) -> Vec<Row> {
        let (mut registers, mask) = (vec![[0; WARP]; self.registers.end], self.mask());
        for (slot, bits) in self.slots.iter().zip(elements) {
            registers[usize::from(slot.register)][usize::from(slot.lane) % WARP] |=
                (bits & mask) << slot.shift;
        }
        registers
    }

    fn mask(&self) -> u64 {
        u64::MAX >> (64 - self.element.bits())
    }
}
