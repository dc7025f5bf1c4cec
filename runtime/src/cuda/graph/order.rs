//! Orders the steps that use the same memory, where the streams of a recording have not.
//!
//! cudarc's events leave gaps between forks: a second reader hides the first, and tracking stops when the
//! last fork is dropped. A temporary could then be freed under a kernel.

use std::collections::BTreeSet;
use std::ops::Range;

use super::loans::Access;

/// The edges, each from one step to a later one, after which no two steps conflict. Step `n` depends on
/// the earlier steps `after[n]`, and makes the `accesses[n]`.
pub(super) fn missing_edges(after: &[&[usize]], accesses: &[Vec<Access>]) -> Vec<(usize, usize)> {
    if (1..after.len()).all(|step| after[step].contains(&(step - 1))) {
        return Vec::new();
    }
    let (mut edges, mut history) = (Vec::new(), History::default());
    let mut ancestors = Vec::<Steps>::new();
    for (step, (after, accesses)) in after.iter().zip(accesses).enumerate() {
        let mut before = Steps::below(step);
        after.iter().for_each(|&earlier| before.add(earlier, &ancestors[earlier]));
        // The latest comes first, since it may come after the others.
        for earlier in history.conflicts(accesses).into_iter().rev() {
            if !before.contains(earlier) {
                edges.push((earlier, step));
                before.add(earlier, &ancestors[earlier]);
            }
        }
        history.add(step, accesses);
        ancestors.push(before);
    }
    edges
}

/// The accesses so far, with their steps, but for those that a later write covers.
#[derive(Default)]
struct History<'a> {
    reads: Vec<(usize, &'a Access)>,
    writes: Vec<(usize, &'a Access)>,
}

impl<'a> History<'a> {
    fn conflicts(&self, accesses: &[Access]) -> BTreeSet<usize> {
        let mut steps = BTreeSet::new();
        for Access { range, is_write } in accesses {
            let reads = if *is_write { &self.reads[..] } else { &[] };
            let overlaps = |other: &Range<u64>| other.start < range.end && range.start < other.end;
            let earlier = self.writes.iter().chain(reads);
            steps.extend(earlier.filter(|(_, it)| overlaps(&it.range)).map(|(step, _)| step));
        }
        steps
    }

    fn add(&mut self, step: usize, accesses: &'a [Access]) {
        for access in accesses {
            if access.is_write {
                self.reads.retain(|(_, earlier)| !earlier.lies_within(&access.range));
                self.writes.retain(|(_, earlier)| !earlier.lies_within(&access.range));
                self.writes.push((step, access));
            } else {
                self.reads.push((step, access));
            }
        }
    }
}

/// A set of steps, with a bit for each.
struct Steps(Vec<u64>);

impl Steps {
    fn below(end: usize) -> Self {
        Self(vec![0; end.div_ceil(64)])
    }

    fn contains(&self, step: usize) -> bool {
        self.0[step / 64] >> (step % 64) & 1 == 1
    }

    /// Adds `step` and its `ancestors`.
    fn add(&mut self, step: usize, ancestors: &Self) {
        self.0[step / 64] |= 1 << (step % 64);
        self.0.iter_mut().zip(&ancestors.0).for_each(|(ours, theirs)| *ours |= theirs);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step is its dependencies, and one access: `'r'` or `'w'` of a range.
    fn edges(steps: &[(&[usize], char, Range<u64>)]) -> Vec<(usize, usize)> {
        let after: Vec<_> = steps.iter().map(|step| step.0).collect();
        let access = |(_, how, range): &(_, char, Range<u64>)| {
            vec![Access { range: range.clone(), is_write: *how == 'w' }]
        };
        missing_edges(&after, &steps.iter().map(access).collect::<Vec<_>>())
    }

    #[test]
    fn a_write_comes_after_each_reader_and_the_readers_stay_side_by_side() {
        let steps = [(&[][..], 'w', 0..8), (&[0], 'r', 0..8), (&[0], 'r', 0..8), (&[2], 'w', 0..8)];
        assert_eq!(edges(&steps), [(1, 3)]);
    }

    #[test]
    fn only_ranges_that_overlap_conflict() {
        assert_eq!(edges(&[(&[], 'w', 0..4), (&[], 'w', 4..8), (&[], 'r', 3..4)]), [(0, 2)]);
    }

    #[test]
    fn a_write_to_a_part_does_not_hide_an_earlier_access_to_the_whole() {
        let steps = [(&[][..], 'r', 0..8), (&[0], 'w', 0..4), (&[], 'w', 4..8)];
        assert_eq!(edges(&steps), [(0, 2)]);
    }

    #[test]
    fn no_edge_is_added_that_others_imply() {
        let steps = [(&[][..], 'w', 0..4), (&[0], 'w', 4..8), (&[], 'r', 0..8), (&[2], 'w', 0..8)];
        assert_eq!(edges(&steps), [(1, 2)]);
    }
}
