//! Lays two types over each other, and finds the pairs of leaves that share bytes.
//!
//! Neither side is flattened. At each step the coarser of the two pieces is opened, so nesting
//! need not agree. Arrays repeat, so only one common period of them is looked at, and a pair of
//! types that meets again in the same way is looked up.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::piece::{Padding, Piece, are_filler};
use super::{Outcome, leaves};
use crate::check::rule::Rule;
use crate::image::known;
use crate::model::{Id, Member, Shape, Type};

/// The most steps for one argument. Only arrays of huge and coprime strides come near it.
const MAX_STEPS: usize = 2_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Side {
    Host,
    Kernel,
}

impl Side {
    /// `(host, kernel)`, from this side's and the other's.
    pub fn order<T>(self, this: T, other: T) -> (T, T) {
        match self {
            Self::Host => (this, other),
            Self::Kernel => (other, this),
        }
    }
}

/// Both pieces as the window sees them, and its length.
type Meeting = ([Phase; 2], usize);

/// All that an outcome depends on of one piece.
#[derive(PartialEq, Eq, Hash)]
struct Phase {
    ty: Option<Id>,
    padding: Padding,
    margins: [usize; 2],
}

impl Phase {
    fn of(piece: &Piece, window: &Range<usize>) -> Self {
        /// The ends of a gap or a blob matter only to a number that lies across them.
        const WIDEST_NUMBER: usize = 16;
        let (before, after) = (window.start - piece.start, piece.end - window.end);
        let margins = match piece.stride() {
            Some(stride) => [before % stride, 0],
            None if piece.ty.is_some_and(Type::is_composite) => [before, 0],
            None => [before, after].map(|margin| margin.min(WIDEST_NUMBER)),
        };
        Self { ty: piece.ty.map(|ty| ty.id), padding: piece.padding, margins }
    }
}

struct Part<'a> {
    range: Range<usize>,
    member: Option<&'a Member>,
    /// The furthest end of any part so far, which unlike the end itself is sorted.
    reach: usize,
}

#[derive(Default)]
pub(super) struct Walk<'a> {
    met: HashMap<Meeting, Outcome<'a>>,
    parts: HashMap<(Side, Id), Rc<[Part<'a>]>>,
    steps: usize,
}

impl<'a> Walk<'a> {
    pub fn is_exhausted(&self) -> bool {
        self.steps > MAX_STEPS
    }

    /// Compares two whole values. Where both are single numbers, their mismatch is `as_whole`.
    pub fn values(&mut self, host: Type<'a>, kernel: Type<'a>, as_whole: Rule) -> Outcome<'a> {
        let inner = [host.unwrapped(), kernel.unwrapped()];
        let are_single = !inner.iter().any(|ty| ty.is_composite());
        let types = if are_single { inner } else { [host, kernel] };
        let [host, kernel] = types.map(|ty| Piece::new(ty, 0, String::new()));
        let mut outcome = self.overlap(&host, &kernel, 0..usize::MAX);
        if are_single {
            outcome.mismatches.retain(|mismatch| mismatch.rule != Rule::FieldWidth);
            let kinds = outcome.mismatches.iter_mut().filter(|m| m.rule == Rule::FieldKind);
            kinds.for_each(|mismatch| mismatch.rule = as_whole);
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

        let either_empty = [host, kernel].iter().any(|p| p.ty.is_some_and(Type::is_empty_record));
        self.steps += 1;
        if window.is_empty() || are_filler(host, kernel) || either_empty || self.is_exhausted() {
            return Outcome::default();
        }
        let Some(side) = coarser(host, kernel) else {
            return leaves::compare(host, kernel);
        };
        let meeting = ([host, kernel].map(|piece| Phase::of(piece, &window)), window.len());
        // The mismatches keep the paths of the first meeting, so each is reported once.
        if let Some(outcome) = self.met.get(&meeting) {
            return outcome.clone();
        }
        let outcome = self.open(side, host, kernel, window);
        self.met.insert(meeting, outcome.clone());
        outcome
    }

    fn open(
        &mut self,
        side: Side,
        host: &Piece<'a>,
        kernel: &Piece<'a>,
        window: Range<usize>,
    ) -> Outcome<'a> {
        let (this, other) = side.order(host, kernel);
        if this.is_union() {
            return self.union(side, this, other, window);
        }
        let mut outcome = self.moved_names(host, kernel);
        let (parts, window) = match (this.ty, this.shape()) {
            (Some(ty), Some(Shape::Array { of, .. })) => elements(this, ty.get(*of), other, window),
            // A `Vec3` with declared padding is how a host spells a `float4` whose `w` is unused.
            (Some(ty), _)
                if is_vector(ty)
                    && other.padding == Padding::Declared
                    && other.start > this.start =>
            {
                return outcome;
            }
            _ => (
                Box::new(self.fields(side, this, &window).into_iter().map(|(piece, _)| piece))
                    as Pieces,
                window,
            ),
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

    /// The fields and gaps of a struct that reach into `window`, with their names.
    pub fn fields(
        &mut self,
        side: Side,
        piece: &Piece<'a>,
        window: &Range<usize>,
    ) -> Vec<(Piece<'a>, &'a str)> {
        let Some(ty) = piece.ty else { return Vec::new() };
        let parts = self.parts.entry((side, ty.id)).or_insert_with(|| {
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
        let field = |part: &Part<'a>| {
            (piece.part(ty, &part.range, part.member), part.member.map_or("", |m| m.name.as_str()))
        };
        inside.map(field).collect()
    }
}

type Pieces<'p, 'a> = Box<dyn Iterator<Item = Piece<'a>> + 'p>;

pub(super) fn is_vector(ty: Type) -> bool {
    known::vector(&ty.name).is_some() || crate::model::vector::is_rust_name(&ty.name)
}

/// The elements of `array` that need a look, and the part of `window` that they cover.
fn elements<'p, 'a>(
    array: &'p Piece<'a>,
    of: Type<'a>,
    other: &Piece<'a>,
    mut window: Range<usize>,
) -> (Pieces<'p, 'a>, Range<usize>) {
    let stride = of.size;
    let is_uniform = !other.ty.is_some_and(Type::is_composite);
    if let Some(other) = other.stride().or(is_uniform.then_some(1)) {
        let period = (stride / gcd(stride, other)).saturating_mul(other);
        // One more element shows whatever lies across the period's ends.
        window.end = window.end.min(window.start.saturating_add(period).saturating_add(stride));
    }
    let indices =
        (window.start - array.start) / stride..(window.end - array.start).div_ceil(stride);
    (Box::new(indices.map(move |index| array.element(of, index))), window)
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

/// Among pieces of one size, the one to open first is that which may have the other's
/// counterpart inside: an array, then a wrapper, then a union, then the more deeply nested struct.
fn precedence(piece: &Piece) -> (u8, usize) {
    let Some(ty) = piece.ty else { return (0, 0) };
    let inner = ty.members().iter().map(|member| ty.get(member.ty)).filter(|ty| ty.is_composite());
    let largest = inner.clone().map(|inner| inner.size).max().unwrap_or(0);
    let holds_union =
        inner.into_iter().any(|ty| matches!(ty.shape, Shape::Union(_) | Shape::Variants(_)));
    match ty.shape {
        Shape::Array { .. } => (4, 0),
        Shape::Struct(_) if largest == ty.size => (3, 0),
        Shape::Struct(_) if holds_union => (2, largest),
        Shape::Struct(_) => (0, largest),
        _ => (1, 0),
    }
}
