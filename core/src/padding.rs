//! The bytes of a type that no field covers.

use alloc::vec::Vec;
use core::ops::Range;

use crate::descriptor::{Kind, Layout};

impl Layout {
    /// The byte ranges, in order, that no field covers at any depth, in any member or variant.
    pub fn padding(&self) -> Vec<Range<usize>> {
        let mut covered = Vec::new();
        self.add_covered(0, &mut covered);
        covered.sort_by_key(|range| range.start);
        gaps(covered, self.size)
    }

    /// Adds the ranges that are no padding, for a value of this type at offset `base`.
    fn add_covered(&self, base: usize, covered: &mut Vec<Range<usize>>) {
        match self.kind {
            Kind::Struct(fields) | Kind::Union(fields) => {
                for field in fields {
                    field.layout.add_covered(base + field.offset, covered);
                }
            }
            Kind::Enum { tag, variants } => {
                tag.add_covered(base, covered);
                for field in variants.iter().flat_map(|variant| variant.fields) {
                    field.layout.add_covered(base + field.offset, covered);
                }
            }
            Kind::Array(element, len) => {
                let padding = element.padding();
                // An array can be huge, so one without padding is taken whole.
                if padding.is_empty() {
                    covered.push(base..base + self.size);
                    return;
                }
                let in_element = gaps(padding, element.size);
                for index in 0..len {
                    let start = base + index * element.size;
                    for range in &in_element {
                        covered.push(start + range.start..start + range.end);
                    }
                }
            }
            Kind::Scalar(_) | Kind::Pointer(_) | Kind::Opaque => {
                covered.push(base..base + self.size)
            }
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
