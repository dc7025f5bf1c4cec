//! Lays two types over each other, and finds the pairs of leaves that share bytes.
//!
//! Neither side is flattened. At each step the coarser of the two pieces is opened, so nesting
//! need not agree. Arrays repeat, so only one common period of them is looked at, and a pair of
//! types that overlaps again in the same way is looked up.

use std::collections::HashMap;
use std::ops::Range;

use super::filler::{self, Role, Treatment};
use super::piece::{Piece, Side};
use super::{Mismatch, Outcome, is_vector, leaves, reinterpret, type_names};
use crate::model::{Id, Member, Shape, Type};
use crate::report::Rule;

/// The most steps for one argument. Only arrays of huge and coprime strides come near it.
const MAX_STEPS: usize = 2_000_000;

/// All that the outcome for two pieces depends on: how each lies in the window, and its length.
type OverlapKey = ([PieceKey; 2], usize);

#[derive(PartialEq, Eq, Hash)]
struct PieceKey {
    ty: Option<Id>,
    role: Role,
    /// How far the piece reaches beyond the window, before it and after it.
    margins: [usize; 2],
}

impl PieceKey {
    fn of(piece: &Piece, window: &Range<usize>) -> Self {
        /// The ends of padding or of opaque bytes matter only to a number that lies across them.
        const WIDEST_NUMBER: usize = 16;
        let (before, after) = (window.start - piece.start, piece.end - window.end);
        let margins = if let Some(stride) = piece.stride() {
            [before % stride, 0]
        } else if piece.ty.is_some_and(Type::is_composite) {
            [before, 0]
        } else {
            [before.min(WIDEST_NUMBER), after.min(WIDEST_NUMBER)]
        };
        Self { ty: piece.ty.map(|ty| ty.id), role: piece.role, margins }
    }
}

/// A field of a struct, or the padding between two.
struct Part<'a> {
    range: Range<usize>,
    member: Option<&'a Member>,
    /// The furthest end of any part so far, which unlike the end itself is sorted.
    reach: usize,
}

#[derive(Default)]
pub(super) struct Walk<'a> {
    outcomes: HashMap<OverlapKey, Outcome<'a>>,
    parts: HashMap<(Side, Id), Vec<Part<'a>>>,
    steps: usize,
}

impl<'a> Walk<'a> {
    pub fn is_exhausted(&self) -> bool {
        self.steps > MAX_STEPS
    }

    /// Compares two whole values. Where both are single numbers of two kinds, that breaks `kind_rule`.
    pub fn values(&mut self, host: Type<'a>, kernel: Type<'a>, kind_rule: Rule) -> Outcome<'a> {
        let [mut ours, mut theirs] = Piece::wholes(host, kernel);
        if let Some(mismatch) = type_names::value_for_its_pointer(&ours, &theirs) {
            return Mismatch { rule: kind_rule, ..mismatch }.into();
        }
        let are_single = !host.unwrapped().is_composite() && !kernel.unwrapped().is_composite();
        if are_single {
            [ours, theirs] = Piece::wholes(host.unwrapped(), kernel.unwrapped());
        }
        let mut outcome = self.overlap(&ours, &theirs, 0..usize::MAX);
        if are_single {
            // The caller reports the sizes of whole values.
            outcome.mismatches.retain(|mismatch| mismatch.rule != Rule::FieldWidth);
            for mismatch in &mut outcome.mismatches {
                if mismatch.rule == Rule::FieldKind {
                    mismatch.rule = kind_rule;
                }
            }
        }
        outcome
    }

    /// Compares the bytes that `host`, `kernel` and `window` have in common.
    pub fn overlap(
        &mut self,
        host: &Piece<'a>,
        kernel: &Piece<'a>,
        window: Range<usize>,
    ) -> Outcome<'a> {
        let window = window.start.max(host.start).max(kernel.start)
            ..window.end.min(host.end).min(kernel.end);
        // The byte of an empty C++ struct holds nothing, and a host may fill it or not.
        let either_empty = [host, kernel].iter().any(|p| p.ty.is_some_and(Type::is_empty_record));
        self.steps += 1;
        if window.is_empty() || either_empty || self.is_exhausted() {
            return Outcome::default();
        }
        match filler::treatment(host, kernel) {
            Treatment::Skip => Outcome::default(),
            Treatment::Compare => self.contents(host, kernel, window),
            Treatment::CompareAsData => self.contents(&host.as_data(), &kernel.as_data(), window),
            Treatment::OnlyWarn => {
                // The parts of either are data, so that they do not each get this treatment.
                let is_compared = host.ty.is_some() || filler::are_namesakes(host, kernel);
                let host = if is_compared { host.as_data() } else { host.clone() };
                let found = self.contents(&host, &kernel.as_data(), window);
                filler::warning(&host, kernel, &found)
            }
        }
    }

    /// Compares two pieces number by number, and then asks what their shapes add or excuse.
    fn contents(
        &mut self,
        host: &Piece<'a>,
        kernel: &Piece<'a>,
        window: Range<usize>,
    ) -> Outcome<'a> {
        let Some(side) = coarser(host, kernel) else {
            return leaves::compare(host, kernel);
        };
        if let Some(mismatch) = type_names::value_for_its_pointer(host, kernel) {
            return mismatch.into();
        }

        // A remembered outcome has the paths of its first occurrence, so each is reported once.
        let key = ([host, kernel].map(|piece| PieceKey::of(piece, &window)), window.len());
        let mut outcome = match self.outcomes.get(&key) {
            Some(outcome) => outcome.clone(),
            None => {
                let outcome = self.open(side, host, kernel, window);
                self.outcomes.insert(key, outcome.clone());
                outcome
            }
        };
        if outcome.differs_beyond_sign() {
            return reinterpret::same_bytes(host, kernel).unwrap_or(outcome);
        }
        outcome.mismatches.extend(reinterpret::other_rows(host, kernel));
        outcome.mismatches.extend(reinterpret::interleaved(host, kernel));
        outcome
    }

    /// Compares each part of the piece on `side` with the other piece.
    fn open(
        &mut self,
        side: Side,
        host: &Piece<'a>,
        kernel: &Piece<'a>,
        mut window: Range<usize>,
    ) -> Outcome<'a> {
        let (this, other) = side.order(host, kernel);
        let mut outcome = self.moved_fields(host, kernel);
        if this.is_union() {
            outcome.merge(self.union(this, other, window));
            return outcome;
        }
        if is_unused_lane(this, other) {
            return outcome;
        }
        let parts: Box<dyn Iterator<Item = Piece<'a>>> = match (this.ty, this.shape()) {
            (Some(ty), Some(Shape::Array { of, .. })) => {
                let element = ty.get(*of);
                window = one_period(element.size, other, window);
                let first = (window.start - this.start) / element.size;
                let end = (window.end - this.start).div_ceil(element.size);
                Box::new((first..end).map(move |index| this.element(element, index)))
            }
            _ => Box::new(self.fields(this, &window).into_iter()),
        };
        for part in parts {
            let (host, kernel) = side.order(&part, other);
            outcome.merge(self.overlap(host, kernel, window.clone()));
            if self.is_exhausted() {
                break;
            }
        }
        outcome
    }

    /// The fields and the padding of a struct that reach into `window`.
    pub fn fields(&mut self, piece: &Piece<'a>, window: &Range<usize>) -> Vec<Piece<'a>> {
        let Some(ty) = piece.ty else { return Vec::new() };
        let parts = self.parts.entry((piece.side, ty.id)).or_insert_with(|| {
            let mut reach = 0;
            let part = |(range, member): (Range<usize>, _)| {
                reach = range.end.max(reach);
                Part { range, member, reach }
            };
            ty.contents().into_iter().map(part).collect()
        });
        let first = parts.partition_point(|part| piece.start + part.reach <= window.start);
        let inside =
            parts[first..].iter().take_while(|part| piece.start + part.range.start < window.end);
        let field = |part: &Part<'a>| match part.member {
            Some(member) => piece.member(ty, member),
            None => piece.padding(&part.range),
        };
        inside.map(field).collect()
    }
}

/// Whether `other` is filler over the last lanes of `vector`. That is how a `Vec3` stands for a
/// `float4` whose `w` is unused.
fn is_unused_lane(vector: &Piece, other: &Piece) -> bool {
    let is_last_quarter = other.start == vector.end - vector.range().len() / 4;
    let is_in_place = match other.role {
        Role::DeclaredFiller => other.start > vector.start,
        Role::LikelyFiller => is_last_quarter,
        _ => false,
    };
    let has_lanes =
        |ty: Type| ty.members().iter().map(|m| m.name.as_str()).eq(["x", "y", "z", "w"]);
    is_in_place && vector.ty.is_some_and(|ty| is_vector(ty) || (has_lanes(ty) && is_last_quarter))
}

/// The start of `window`, up to where an array of `stride` and `other` repeat together.
fn one_period(stride: usize, other: &Piece, window: Range<usize>) -> Range<usize> {
    let other_stride = match other.stride() {
        Some(other_stride) => other_stride,
        None if other.ty.is_some_and(Type::is_composite) => return window,
        None => 1,
    };
    let period = (stride / gcd(stride, other_stride)).saturating_mul(other_stride);
    // One more element shows whatever lies across the period's ends.
    window.start..window.end.min(window.start.saturating_add(period).saturating_add(stride))
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The side to open next, unless both are leaves.
fn coarser(host: &Piece, kernel: &Piece) -> Option<Side> {
    let grain = |piece: &Piece| {
        piece.ty.filter(|ty| ty.is_composite()).map(|ty| piece.stride().unwrap_or(ty.size))
    };
    let order = match (grain(host), grain(kernel)) {
        (None, None) => return None,
        (a, b) => a.cmp(&b).then_with(|| precedence(host).cmp(&precedence(kernel))),
    };
    Some(if order.is_ge() { Side::Host } else { Side::Kernel })
}

/// Among pieces of one size, the one to open first is that which may have the other's counterpart
/// inside. That is the later one in this list. Each number is the size of the largest part.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Struct(usize),
    Union,
    StructWithUnion(usize),
    Wrapper,
    Array,
}

fn precedence(piece: &Piece) -> Precedence {
    let Some(ty) = piece.ty else { return Precedence::Struct(0) };
    let inner = ty.members().iter().map(|member| ty.get(member.ty)).filter(|ty| ty.is_composite());
    let largest = inner.clone().map(|inner| inner.size).max().unwrap_or(0);
    let holds_union =
        inner.into_iter().any(|ty| matches!(ty.shape, Shape::Union(_) | Shape::Variants(_)));
    match ty.shape {
        Shape::Array { .. } => Precedence::Array,
        Shape::Struct(_) if largest == ty.size => Precedence::Wrapper,
        Shape::Struct(_) if holds_union => Precedence::StructWithUnion(largest),
        Shape::Struct(_) => Precedence::Struct(largest),
        _ => Precedence::Union,
    }
}
