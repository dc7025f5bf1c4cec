//! The metadata of `mma.sp`, which says where in its rows the stored half of A lies.

use super::layout::Fragment;
use crate::lanes::Row;

pub struct Metadata {
    /// Its position among the inputs.
    pub register: usize,
    /// For each stored element of A, row after row: the lane and the first of its two bits.
    fields: Vec<(usize, usize)>,
    element_bits: usize,
    columns: usize,
}

impl Metadata {
    /// `selector` says which of each four lanes have the metadata. `None` if it is out of range.
    pub fn new(a: &Fragment, register: usize, selector: u64) -> Option<Self> {
        let (element_bits, columns) = (a.element.bits(), a.columns);
        // A field places 16 bits of a row of floats, and 8 bits of other rows.
        let unit = element_bits.clamp(8, 16);
        let lanes = columns * element_bits / unit / 8;
        let first = usize::try_from(selector).ok().filter(|&it| it < 4 / lanes)? * lanes;
        let field = |at: usize| {
            let (row, field) = (at / columns, at % columns * element_bits / unit);
            let (lane, field) = match unit {
                16 => (field / 8, row / 8 * 8 + field % 8),
                _ => (field / 16 * 2 + row / 8, field % 16),
            };
            (row % 8 * 4 + first + lane, field * 2)
        };
        let fields = (0..16 * columns).map(field).collect();
        Some(Self { register, fields, element_bits, columns })
    }

    /// The field of each stored element in a row of A.
    pub fn fields(&self, inputs: &[Row], row: usize) -> impl Iterator<Item = usize> {
        let fields = self.fields[row * self.columns..][..self.columns].iter();
        fields.map(|&(lane, shift)| (inputs[self.register][lane] >> shift & 3) as usize)
    }

    /// The column of the whole A that each stored element in a row belongs in.
    pub fn columns(&self, inputs: &[Row], row: usize) -> impl Iterator<Item = usize> {
        self.fields(inputs, row).enumerate().map(|(at, field)| match self.element_bits {
            4 => at / 4 * 8 + field * 2 + at % 2,
            32 => at * 2 + field / 2,
            _ => at / 2 * 4 + field,
        })
    }
}
