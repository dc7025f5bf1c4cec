//! Unions, of which one member has to match, and Rust enums, of which every variant has to.

use std::ops::Range;

use super::filler::Role;
use super::piece::Piece;
use super::spelling::normalised;
use super::walk::Walk;
use super::{Mismatch, Outcome};
use crate::model::Shape;
use crate::report::Rule;

/// One member of a union, and the padding from its end to the union's.
struct Alternative<'a> {
    name: String,
    member: Piece<'a>,
    tail: Piece<'a>,
}

fn alternatives<'a>(union: &Piece<'a>) -> Vec<Alternative<'a>> {
    let Some(ty) = union.ty.filter(|_| union.is_union()) else { return Vec::new() };
    let mut alternatives = Vec::new();
    for declared in ty.members() {
        let member = union.member(ty, declared);
        // Filler that sets a union's size is no way to read it.
        let is_filler = member.role == Role::DeclaredFiller
            || (member.role == Role::LikelyFiller && member.stride().is_some());
        if !is_filler && !ty.get(declared.ty).is_empty_record() {
            let tail = union.padding(&(member.end - union.start..ty.size));
            let name = normalised(declared.name.as_str());
            alternatives.push(Alternative { name, member, tail });
        }
    }
    alternatives
}

impl<'a> Walk<'a> {
    /// Compares the members of `union` with `other`.
    pub(super) fn union(
        &mut self,
        union: &Piece<'a>,
        other: &Piece<'a>,
        window: Range<usize>,
    ) -> Outcome<'a> {
        let (host, kernel) = union.side.order(union, other);
        let (ours, theirs) = (alternatives(host), alternatives(kernel));
        let is_enum = matches!(host.shape(), Some(Shape::Variants(_)));
        // A member that ends before ours starts is the tag, whatever it is called.
        let namesake = |ours: &Alternative| {
            theirs.iter().find(|k| k.name == ours.name && k.member.end > ours.member.start)
        };
        let mut outcome = Outcome::default();
        if is_enum && !kernel.is_union() {
            return self.every_variant(&ours, kernel, window);
        }
        if !is_enum && !ours.iter().any(|ours| namesake(ours).is_some()) {
            return self.best(union, other, window);
        }
        for ours in &ours {
            match namesake(ours) {
                Some(theirs) => {
                    for (our_part, their_part) in [
                        (&ours.member, &theirs.member),
                        (&ours.member, &theirs.tail),
                        (&ours.tail, &theirs.member),
                    ] {
                        outcome.merge(self.overlap(our_part, their_part, window.clone()));
                    }
                }
                None if is_enum => {
                    outcome.merge(self.overlap(&ours.member, kernel, window.clone()))
                }
                // The members that have namesakes show how Rust's union is meant.
                None => {}
            }
        }
        outcome
    }

    /// Variants against fields that are no union. A kernel field needs only one variant to fill it.
    fn every_variant(
        &mut self,
        variants: &[Alternative<'a>],
        kernel: &Piece<'a>,
        window: Range<usize>,
    ) -> Outcome<'a> {
        let outcomes: Vec<_> =
            variants.iter().map(|v| self.overlap(&v.member, kernel, window.clone())).collect();
        let never_filled = |path: &str| {
            let is_unfilled = |m: &Mismatch| m.is_at_kernel_field && m.path() == path;
            outcomes.iter().all(|outcome| outcome.mismatches.iter().any(is_unfilled))
        };
        let mut merged = Outcome::default();
        for mut outcome in outcomes.iter().cloned() {
            outcome.mismatches.retain(|m| !m.is_at_kernel_field || never_filled(m.path()));
            merged.merge(outcome);
        }
        merged
    }

    /// The outcome for the member that fits best.
    fn best(&mut self, union: &Piece<'a>, other: &Piece<'a>, window: Range<usize>) -> Outcome<'a> {
        let alternatives = alternatives(union);
        let longest = alternatives.iter().map(|a| a.member.end).max();
        let mut outcomes = Vec::new();
        for Alternative { member, tail, .. } in &alternatives {
            let [mut outcome, beyond] = [member, tail].map(|piece| {
                let (host, kernel) = union.side.order(piece, other);
                self.overlap(host, kernel, window.clone())
            });
            // Data past a short member's end is another member's, not padding.
            if beyond.mismatches.is_empty() || Some(member.end) == longest {
                outcome.merge(beyond);
                outcomes.push(outcome);
            }
        }
        let badness = |outcome: &Outcome| {
            let worst = outcome.mismatches.iter().map(|m| m.rule.class()).min();
            let of_another_width = outcome.mismatches.iter().any(|m| m.rule == Rule::FieldWidth);
            (worst.map(std::cmp::Reverse), of_another_width, outcome.mismatches.len())
        };
        outcomes.sort_by_key(|outcome| (badness(outcome), outcome.idioms.len()));
        let is_tie = matches!(&outcomes[..], [a, b, ..] if badness(a) == badness(b));
        let mut best = outcomes.into_iter().next().unwrap_or_default();
        if is_tie {
            // Any of several pointers may be meant.
            best.pointees.clear();
        }
        best
    }
}
