//! A buffer of numbers for a pointer to vectors or structs of just that number, and the reverse.

use std::collections::HashMap;

use super::piece::{Piece, Side};
use super::{Mismatch, Outcome, leaves, sizes_differ};
use crate::check::help;
use crate::model::{Id, Shape, Through, Type};
use crate::report::Rule;

/// The verdict on two pointees of which one is a single leaf and the other is made of such leaves,
/// as `float3` is of floats. `None` if that is not so.
pub(super) fn tiled<'a>(host: Type<'a>, kernel: Type<'a>) -> Option<Outcome<'a>> {
    // Rust's arrays are looked through only if they hold a whole number of `kernel`s: `[f32; 16]` is
    // four `float4`s, where `[f32; 3]` is no whole one.
    let is_whole = host.size.is_multiple_of(kernel.size);
    let through = if is_whole { Through::ArraysAndNewtypes } else { Through::Wrappers };
    let (ours, theirs) = (host.innermost(through), kernel.unwrapped());
    let tile_side = if ours.size < theirs.size { Side::Host } else { Side::Kernel };
    let (tile, whole) = tile_side.order(ours, theirs);
    if tile.scalar().is_none() && tile.pointee().is_none() {
        return None;
    }
    let mut tiling = Tiling { tile, tile_side, seen: HashMap::new(), leaves: Vec::new() };
    match tiling.fit(whole) {
        Fit::No => None,
        Fit::OtherSign => {
            let help = help::use_type(host, kernel);
            Some(Mismatch::whole(Rule::Signedness, sizes_differ(host, kernel), help).into())
        }
        Fit::Exact => {
            // The leaves may be pointers, whose pointees are still to be compared.
            let mut outcome = Outcome::default();
            for leaf in tiling.leaves {
                let (ours, theirs) = tile_side.order(tile, leaf);
                let [ours, theirs] = Piece::wholes(ours, theirs);
                outcome.merge(leaves::compare(&ours, &theirs));
            }
            Some(outcome)
        }
    }
}

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Exact,
    OtherSign,
    No,
}

struct Tiling<'a> {
    tile: Type<'a>,
    tile_side: Side,
    seen: HashMap<Id, Fit>,
    /// The leaves that the tile was laid on, outside unions.
    leaves: Vec<Type<'a>>,
}

impl<'a> Tiling<'a> {
    /// Whether `whole` is nothing but leaves like the tile, without padding.
    fn fit(&mut self, whole: Type<'a>) -> Fit {
        if let Some(&fit) = self.seen.get(&whole.id) {
            return fit;
        }
        let fit = match &whole.shape {
            Shape::Array { of, .. } => self.fit(whole.get(*of)),
            Shape::Struct(_) => {
                let members = whole.contents().into_iter().map(|(_, member)| member);
                let fits =
                    members.map(|member| member.map_or(Fit::No, |m| self.fit(whole.get(m.ty))));
                fits.max().unwrap_or(Fit::No)
            }
            Shape::Union(members) => {
                // Which member is meant cannot be told, so the leaves of none are kept.
                let kept = self.leaves.len();
                let types = members.iter().map(|member| whole.get(member.ty));
                let best = types.filter(|ty| ty.size == whole.size).map(|ty| self.fit(ty)).min();
                self.leaves.truncate(kept);
                best.unwrap_or(Fit::No)
            }
            _ => self.fit_leaf(whole),
        };
        self.seen.insert(whole.id, fit);
        fit
    }

    fn fit_leaf(&mut self, leaf: Type<'a>) -> Fit {
        let holds_whole_tiles =
            leaf.shape == Shape::Bytes && leaf.size.is_multiple_of(self.tile.size);
        if leaf.size != self.tile.size && !holds_whole_tiles {
            return Fit::No;
        }
        self.leaves.push(leaf);
        let (host, kernel) = self.tile_side.order(self.tile, leaf);
        match leaves::rule_for_kinds(host, kernel) {
            None => Fit::Exact,
            Some(Rule::Signedness) => Fit::OtherSign,
            Some(_) => Fit::No,
        }
    }
}
