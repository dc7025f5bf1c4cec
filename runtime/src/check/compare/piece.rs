//! A type, or a gap, at its place in a value.

use std::ops::Range;

use crate::model::{Member, Scalar, Shape, Type};

#[derive(Clone)]
pub(super) struct Piece<'a> {
    /// `None` for padding, whether implicit or declared.
    pub ty: Option<Type<'a>>,
    pub start: usize,
    pub end: usize,
    /// `.a.b[0]`.
    pub path: String,
    pub padding: Padding,
}

/// What a field's name says about whether it holds data.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Padding {
    No,
    /// `padding`: data, unless the other side declares padding there.
    Unlikely,
    /// `pad`, `pad0`: filler as often as a convolution's parameter.
    Perhaps,
    /// `_pad`, `reserved0`.
    Declared,
    /// The compiler's own.
    Implicit,
}

impl Padding {
    fn of(name: &str, ty: Type) -> Self {
        let lower = name.to_ascii_lowercase();
        let stem = lower.trim_matches(|c: char| c == '_' || c.is_ascii_digit());
        let is_filler = |word| ["pad", "padding", "unused", "dummy", "reserved"].contains(&word);
        let is_bytes = matches!(ty.shape, Shape::Array { len, .. } if len == ty.size);
        match stem {
            _ if name == Member::SPARE => Self::Perhaps,
            // A host's integer covers it along with its neighbours.
            _ if ty.scalar() == Some(Scalar::BitField) => Self::No,
            "reserved" | "bindgen_padding" => Self::Declared,
            _ if name.starts_with('_')
                && stem.split('_').next().is_some_and(|w| is_filler(w) || w == "align") =>
            {
                Self::Declared
            }
            "padding" if !is_bytes && !name.contains(|c: char| c.is_ascii_digit()) => {
                Self::Unlikely
            }
            _ if is_filler(stem) => Self::Perhaps,
            _ => Self::No,
        }
    }

    pub fn is_data(self) -> bool {
        self <= Self::Unlikely
    }
}

/// Whether neither piece holds anything that the other needs.
pub(super) fn are_filler(a: &Piece, b: &Piece) -> bool {
    let (data, other) = if a.padding <= b.padding { (a, b) } else { (b, a) };
    let is_number = |piece: &Piece| piece.ty.is_some_and(|ty| ty.scalar().is_some() && ty.size > 1);
    let are_namesakes = || normalised(a.name()) == normalised(b.name());
    match (data.padding, other.padding) {
        // C++'s private `_pad_h` is Rust's `pad_h`.
        (Padding::No, Padding::Declared) => (a.start, a.end) == (b.start, b.end) && are_namesakes(),
        (Padding::Unlikely, padding) => padding == Padding::Declared,
        // Two numbers called `pad` are more likely data, and a wrong width would be garbage.
        (Padding::Perhaps, Padding::Perhaps) if is_number(a) && is_number(b) && are_namesakes() => {
            a.start != b.start || a.end == b.end
        }
        (padding, _) => !padding.is_data(),
    }
}

impl<'a> Piece<'a> {
    pub fn new(ty: Type<'a>, start: usize, path: String) -> Self {
        // The byte of an empty C++ struct holds nothing, and a host may fill it or not.
        let padding = if ty.is_empty_record() { Padding::Perhaps } else { Padding::No };
        Self { ty: Some(ty), start, end: start + ty.size, path, padding }
    }

    /// The `member` of `parent`, which is this piece's type, or the gap at `range` within it.
    pub fn part(&self, parent: Type<'a>, range: &Range<usize>, member: Option<&Member>) -> Self {
        let (start, end) = (self.start + range.start, self.start + range.end);
        let Some(member) = member else {
            return Self {
                ty: None,
                start,
                end,
                path: self.path.clone(),
                padding: Padding::Implicit,
            };
        };
        let mut piece =
            Self::new(parent.get(member.ty), start, child_path(&self.path, &member.name));
        piece.padding =
            Padding::of(&member.name, parent.get(member.ty)).max(piece.padding).max(self.padding);
        if piece.padding == Padding::Declared {
            piece.ty = None;
        }
        piece
    }

    pub fn element(&self, of: Type<'a>, index: usize) -> Self {
        let mut piece =
            Self::new(of, self.start + index * of.size, format!("{}[{index}]", self.path));
        piece.padding = piece.padding.max(self.padding);
        piece
    }

    /// The innermost field's name, with any indices.
    pub fn name(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or_default()
    }

    pub fn shape(&self) -> Option<&'a Shape> {
        self.ty.map(|ty| &ty.node().shape)
    }

    pub fn is_union(&self) -> bool {
        matches!(self.shape(), Some(Shape::Union(_) | Shape::Variants(_)))
    }

    /// The size at which an array repeats.
    pub fn stride(&self) -> Option<usize> {
        match self.shape()? {
            Shape::Array { of, .. } => Some(self.ty?.get(*of).size),
            _ => None,
        }
    }
}

/// Anonymous members, and the payload of a Rust enum, add nothing to a path.
pub(crate) fn child_path(parent: &str, name: &str) -> String {
    match name {
        "" | Member::DATA => parent.to_owned(),
        _ => format!("{parent}.{name}"),
    }
}

/// A name as both languages might spell it.
pub(super) fn normalised(name: &str) -> String {
    name.chars().filter(|&c| c != '_').flat_map(char::to_lowercase).collect()
}
