//! A type, or padding, at its place in a value.

use std::ops::Range;

use super::filler::Role;
use crate::model::{Member, MemberName, Shape, Type};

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

#[derive(Clone)]
pub(super) struct Piece<'a> {
    pub side: Side,
    /// `None` for padding and for declared filler.
    pub ty: Option<Type<'a>>,
    /// The type as it was declared, which filler has too.
    declared: Option<Type<'a>>,
    pub start: usize,
    pub end: usize,
    /// The name of the field that it is, or is an element of. Anonymous if there is none.
    pub name: &'a MemberName,
    /// The way to it from the value, such as `.a.b[0]`.
    pub path: String,
    pub role: Role,
}

impl<'a> Piece<'a> {
    /// Two whole values, the host's first.
    pub fn wholes(host: Type<'a>, kernel: Type<'a>) -> [Self; 2] {
        let name = &MemberName::Anonymous;
        let whole = |side, ty| Self::new(side, ty, 0, name, String::new(), Role::Data);
        [whole(Side::Host, host), whole(Side::Kernel, kernel)]
    }

    fn new(
        side: Side,
        ty: Type<'a>,
        start: usize,
        name: &'a MemberName,
        path: String,
        role: Role,
    ) -> Self {
        let (declared, end) = (Some(ty), start + ty.size);
        let ty = if role == Role::DeclaredFiller { None } else { declared };
        Self { side, ty, declared, start, end, name, path, role }
    }

    /// The `member` of `parent`, which is this piece's type.
    pub fn member(&self, parent: Type<'a>, member: &'a Member) -> Self {
        let role = Role::of(member, parent, self.side).max(self.role);
        let (start, path) = (self.start + member.offset, child_path(&self.path, &member.name));
        Self::new(self.side, parent.get(member.ty), start, &member.name, path, role)
    }

    /// The padding at `range` within this piece.
    pub fn padding(&self, range: &Range<usize>) -> Self {
        Self {
            side: self.side,
            ty: None,
            declared: None,
            start: self.start + range.start,
            end: self.start + range.end,
            name: &MemberName::Anonymous,
            path: self.path.clone(),
            role: Role::Padding,
        }
    }

    pub fn element(&self, of: Type<'a>, index: usize) -> Self {
        let (start, path) = (self.start + index * of.size, format!("{}[{index}]", self.path));
        Self::new(self.side, of, start, self.name, path, self.role)
    }

    /// The same field, whatever its name suggests.
    pub fn as_data(&self) -> Self {
        Self { ty: self.declared, role: Role::Data, ..self.clone() }
    }

    pub fn range(&self) -> Range<usize> {
        self.start..self.end
    }

    pub fn covers(&self, other: &Piece) -> bool {
        self.start <= other.start && other.end <= self.end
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

/// Anonymous members, and the contents of a Rust enum or a `MaybeUninit`, add nothing to a path.
pub(crate) fn child_path(parent: &str, name: &MemberName) -> String {
    match name {
        MemberName::Anonymous | MemberName::Data | MemberName::MaybeUninit => parent.to_owned(),
        _ => format!("{parent}.{name}"),
    }
}
