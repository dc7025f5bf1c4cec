//! The matrices of `D = A * B + C`, and the walk over their rows and columns.

use super::form::Shape;
use super::layout::Fragment;
use super::sparse::Metadata;
use super::sum::{AnyBit, Sum};
use crate::lanes::Row;

pub struct Matrices {
    pub shape: Shape,
    pub a: Fragment,
    pub b: Fragment,
    pub c: Fragment,
    pub d: Fragment,
    pub metadata: Option<Metadata>,
}

impl Matrices {
    pub fn operand_lengths(&self) -> Vec<usize> {
        let lists = [&self.d, &self.a, &self.b, &self.c].map(|fragment| fragment.registers.len());
        lists.into_iter().chain(self.metadata.iter().flat_map(|_| [1, 1])).collect()
    }

    pub fn multiply<S: Sum>(&self, sum: &S, inputs: &[Row]) -> Vec<Row> {
        let mut picked = Vec::new();
        self.d.write(self.each_element::<S>(inputs, |row, a, b, c| {
            let Some(metadata) = &self.metadata else { return sum.sum(a, b, c) };
            picked.clear();
            picked.extend(metadata.columns(inputs, row).map(|column| b[column]));
            sum.sum(a, &picked, c)
        }))
    }

    /// Which elements of B a sparse A picks is not known here, so all of a column count.
    pub fn spread(&self, bits: &[Row]) -> Vec<Row> {
        self.d.write(self.each_element::<AnyBit>(bits, |row, a, b, c| {
            let mut fields = self.metadata.iter().flat_map(|metadata| metadata.fields(bits, row));
            AnyBit.sum(a, b, c | u64::from(fields.any(|field| field != 0)))
        }))
    }

    /// The elements of D, which `element` makes of the number of a row, that row of A, a column of B
    /// and an element of C.
    fn each_element<S: Sum>(
        &self,
        inputs: &[Row],
        mut element: impl FnMut(usize, &[S::Factor], &[S::Factor], u64) -> u64,
    ) -> Vec<u64> {
        let [a, b] = [&self.a, &self.b].map(|fragment| -> Vec<_> {
            fragment.read(inputs).map(|bits| S::factor(fragment.element, bits)).collect()
        });
        let Shape { m, n, .. } = self.shape;
        let mut d: Vec<_> = self.c.read(inputs).collect();
        for (row, (a, d)) in a.chunks(self.a.columns).zip(d.chunks_mut(n)).enumerate() {
            // Where products are stacked, each has its own B.
            let columns = b.chunks(self.b.columns).skip(row / m * n);
            for (b, d) in columns.zip(d) {
                *d = element(row, a, b, *d);
            }
        }
        d
    }
}
