//! Orders the steps that use the same memory, where the streams of a recording have not.
//!
//! cudarc's events leave gaps between forks: a second reader hides the first, and tracking stops when the
//! last fork is dropped. A temporary could then be freed under a kernel.

use std::collections::{BTreeMap, BTreeSet};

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
        for earlier in history.add(step, accesses).into_iter().rev() {
            if !before.contains(earlier) {
                edges.push((earlier, step));
                before.add(earlier, &ancestors[earlier]);
            }
        }
        ancestors.push(before);
    }
    edges
}

/// Memory in pieces, each from its key to the next, that every access so far has covered fully or not at all.
#[derive(Default)]
struct History(BTreeMap<u64, Uses>);

/// The step that last wrote a piece, and those that have read it since.
#[derive(Clone, Default)]
struct Uses {
    write: Option<usize>,
    reads: Vec<usize>,
}

impl History {
    /// Notes the `accesses` of `step`, and returns the earlier steps that it conflicts with.
    fn add(&mut self, step: usize, accesses: &[Access]) -> BTreeSet<usize> {
        let mut conflicts = BTreeSet::new();
        for Access { range, is_write } in accesses {
            self.split_at(range.start);
            self.split_at(range.end);
            for (_, uses) in self.0.range_mut(range.clone()) {
                conflicts.extend(uses.write);
                if *is_write {
                    conflicts.extend(uses.reads.drain(..));
                    uses.write = Some(step);
                } else {
                    uses.reads.push(step);
                }
            }
        }
        conflicts.remove(&step);
        conflicts
    }

    fn split_at(&mut self, address: u64) {
        if !self.0.contains_key(&address) {
            let around = self.0.range(..address).next_back().map(|(_, uses)| uses.clone());
            self.0.insert(address, around.unwrap_or_default());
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
    use std::ops::Range;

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
