//! Which bytes of a load the source asked for, and where. The dry run and a safe launch both go by this.

use std::ops::Range;

use device_repr_ptx::integer::IntegerType;
use device_repr_ptx::program::Register;

use super::certain_uses::{CertainUses, Guard, Use};
use super::used_bits::{UsedBits, bytes_of};
use crate::dry_run::program::{AccessId, Program};

/// A load that a compiler may have widened.
pub(in crate::dry_run) struct Load {
    /// The position of its access among the instructions, if the dry run checks it, and that access.
    pub access: Option<(usize, AccessId)>,
    pub ty: IntegerType,
    /// The position of the instruction that gives each lane, and the register that it writes.
    pub lanes: Vec<(usize, Register)>,
}

/// What the source asked for of a load. All bytes count from the load's start.
pub(in crate::dry_run) struct Asked<'l> {
    pub load: &'l Load,
    pub at_load: AtLoad,
    pub later: Vec<Later>,
}

/// What is asked for whenever the load is made.
pub(in crate::dry_run) enum AtLoad {
    Bytes(Range<usize>),
    /// One of the pieces from the `first` to the `last`, and it is not known which.
    SomePiece {
        first: Range<usize>,
        last: Range<usize>,
    },
}

/// These `bytes` are asked for if a thread gets to the instruction `at`, and all the `guards` hold there.
pub(in crate::dry_run) struct Later {
    pub at: usize,
    pub guards: Vec<Guard>,
    pub bytes: Range<usize>,
}

/// Those of the `loads` that are not always asked for in full.
pub(in crate::dry_run) fn of<'l>(
    program: &Program,
    loads: impl Iterator<Item = &'l Load>,
) -> Vec<Asked<'l>> {
    let used = UsedBits::new(program);
    let (mut asked, mut in_pieces) = (Vec::new(), Vec::new());
    for load in loads {
        let pieces = load.pieces(&used);
        match &pieces[..] {
            // No compiler widens a load of which it wants nothing, so that one counts in full.
            [] => {}
            // For half of a word it would have used a narrower load, so the source read all of it.
            [.., last] if load.lanes.len() == 1 && last.end <= load.ty.bytes() / 2 => {}
            [only] => {
                asked.push(Asked { load, at_load: AtLoad::Bytes(only.clone()), later: Vec::new() });
            }
            [first, .., last] => in_pieces.push((load, first.clone(), last.clone())),
        }
    }
    if !in_pieces.is_empty() {
        let lanes = in_pieces.iter().flat_map(|(load, ..)| &load.lanes);
        let uses = CertainUses::new(program, &used, lanes.map(|&(at, _)| at));
        for (load, first, last) in in_pieces {
            let (always, later) = load.split(&uses);
            let at_load = always.map_or(AtLoad::SomePiece { first, last }, AtLoad::Bytes);
            asked.push(Asked { load, at_load, later });
        }
    }
    asked.retain(
        |one| !matches!(&one.at_load, AtLoad::Bytes(bytes) if bytes.len() == one.load.size()),
    );
    asked
}

impl Load {
    pub fn size(&self) -> usize {
        self.lanes.len() * self.ty.bytes()
    }

    /// The bytes that always take effect, and the uses of the others.
    fn split(&self, uses: &CertainUses) -> (Option<Range<usize>>, Vec<Later>) {
        let mut always = None;
        let mut elsewhere: Vec<(&Use, Range<usize>)> = Vec::new();
        for (lane, &(at, _)) in self.lanes.iter().enumerate() {
            for of_lane in uses.of_load(at) {
                let Some(bytes) = self.bytes_in_lane(lane, of_lane.bits) else { continue };
                let is_alike = |(other, _): &&mut (&Use, _)| uses.go_together(of_lane, other);
                if uses.always_follows(at, of_lane) {
                    always = Some(span(always.as_ref().unwrap_or(&bytes), &bytes));
                } else if let Some((other, others)) = elsewhere.iter_mut().find(is_alike) {
                    *other = if of_lane.at > other.at { of_lane } else { other };
                    *others = span(others, &bytes);
                } else {
                    elsewhere.push((of_lane, bytes));
                }
            }
        }
        if let Some(always) = &always {
            elsewhere.retain(|(_, bytes)| span(always, bytes) != *always);
        }
        let later =
            |(one, bytes): (&Use, _)| Later { at: one.at, guards: one.guards.to_vec(), bytes };
        (always, elsewhere.into_iter().map(later).collect())
    }

    /// The pieces that may be used, in order. Their bytes count from the start of the load.
    fn pieces(&self, used: &UsedBits) -> Vec<Range<usize>> {
        let mut pieces = Vec::new();
        for (lane, &(_, register)) in self.lanes.iter().enumerate() {
            pieces.extend(used.pieces(register).filter_map(|bits| self.bytes_in_lane(lane, bits)));
        }
        pieces
    }

    /// From the first to the last byte that has any of these `bits` of a lane.
    fn bytes_in_lane(&self, lane: usize, bits: u64) -> Option<Range<usize>> {
        let (size, bytes) = (self.ty.bytes(), bytes_of(bits));
        let has = |byte: &usize| bytes >> byte & 1 == 1;
        let (first, last) = ((0..size).find(has)?, (0..size).rfind(has)?);
        Some(lane * size + first..lane * size + last + 1)
    }
}

fn span(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.min(b.start)..a.end.max(b.end)
}
