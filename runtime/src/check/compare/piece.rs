//! A type, or a gap, at its place in a value.

use std::ops::Range;

use crate::layout::model::{Member, Shape, Type};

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
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Padding {
    No,
    /// `pad`, `pad0`: filler as often as a convolution's parameter.
    Perhaps,
    /// `_pad`, `reserved0`.
    Declared,
    /// The compiler's own.
    Implicit,
}

impl Padding {
    pub fn of(name: &str) -> Self {
        let lower = name.to_ascii_lowercase();
        let stem = lower.trim_matches(|c: char| c == '_' || c.is_ascii_digit());
        let is_filler = ["pad", "padding", "unused", "dummy", "align"].contains(&stem);
        match (name.starts_with('_'), stem) {
            (_, "reserved") => Self::Declared,
            (true, _) if is_filler || stem.starts_with("pad_") => Self::Declared,
            (false, "padding") if lower.len() == stem.len() => Self::No,
            (false, _) if is_filler => Self::Perhaps,
            _ => Self::No,
        }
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
        match Padding::of(&member.name) {
            Padding::No if self.padding == Padding::No => {}
            Padding::Declared => (piece.ty, piece.padding) = (None, Padding::Declared),
            _ => piece.padding = Padding::Perhaps,
        }
        piece
    }

    pub fn element(&self, of: Type<'a>, index: usize) -> Self {
        let mut piece =
            Self::new(of, self.start + index * of.size, format!("{}[{index}]", self.path));
        if self.padding != Padding::No {
            piece.padding = self.padding;
        }
        piece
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
        "" | "(data)" => parent.to_owned(),
        _ => format!("{parent}.{name}"),
    }
}

/// A name as both languages might spell it.
pub(super) fn normalised(name: &str) -> String {
    name.chars().filter(|&c| c != '_').flat_map(char::to_lowercase).collect()
}
