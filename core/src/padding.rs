//! The bytes of a type that no field covers.

use alloc::vec::Vec;
use core::ops::Range;

use crate::descriptor::{Field, Kind, Layout};

impl Layout {
    /// The byte ranges, in order, that no field covers at any depth, in any member or variant.
    pub fn padding(&self) -> Vec<Range<usize>> {
        let mut data = self.data();
        data.sort_by_key(|range| range.start);
        gaps(data, self.size)
    }

    fn data(&self) -> Vec<Range<usize>> {
        let at =
            |offset: usize| move |range: Range<usize>| offset + range.start..offset + range.end;
        let of = |field: &Field| field.layout.data().into_iter().map(at(field.offset));
        match self.kind {
            Kind::Struct(fields) | Kind::Union(fields) => fields.iter().flat_map(of).collect(),
            Kind::Enum { tag, variants } => {
                let fields = variants.iter().flat_map(|variant| variant.fields);
                fields.flat_map(of).chain(tag.data()).collect()
            }
            Kind::Array(element, len) => match gaps(element.padding(), element.size) {
                one if one.iter().map(Range::len).sum::<usize>() == element.size => {
                    core::iter::once(0..self.size).collect()
                }
                one => (0..len)
                    .flat_map(|index| one.iter().cloned().map(at(index * element.size)))
                    .collect(),
            },
            _ => core::iter::once(0..self.size).collect(),
        }
    }
}

/// The parts of `0..size` that `covered`, sorted by start, leaves out.
pub fn gaps(covered: impl IntoIterator<Item = Range<usize>>, size: usize) -> Vec<Range<usize>> {
    let (mut gaps, mut end) = (Vec::new(), 0);
    let covered = covered.into_iter().filter(|range| !range.is_empty());
    for range in covered.chain(core::iter::once(size..size)) {
        if range.start > end {
            gaps.push(end..range.start);
        }
        end = end.max(range.end);
    }
    gaps
}
