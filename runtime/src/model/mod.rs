//! One model for the host's types and the kernel's, so that the two can be compared.
//!
//! Types form a graph, since pointers make cycles. What a type holds by value always has a smaller
//! [`Id`] than the type, so every walk that follows no pointer ends.

#![cfg_attr(not(feature = "cudarc"), allow(dead_code))]

mod answers;
mod display;
mod lower;
pub(crate) mod validity;
pub(crate) mod vector;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, Range};

pub(crate) use answers::{Answers, DefaultValue, Supplement};
pub(crate) use device_repr_core::__private::{Bytes, Kind, LayoutDetails, Scalar, gaps};
pub(crate) use display::Language;

/// The most steps of a walk that follows pointers. A damaged file can make one point to itself.
const MOST_STEPS: usize = 32;

/// The position of a type in its graph. `Display` gives the number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(pub usize);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A graph of types: those of one module, or of one Rust argument.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Types {
    nodes: Vec<Node>,
    /// The names of the enum values in kernels' and variables' template arguments: `Gelu` for
    /// `(Act)1`. A value that has no enumerator has its number.
    pub enumerators: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Node {
    /// Empty for an anonymous type, and for a kernel's pointers and arrays.
    pub name: String,
    pub size: usize,
    pub shape: Shape,
    pub details: Details,
}

/// What is needed to declare a kernel's type in another language, and not to check a launch.
/// A compiler or an older file may leave out any of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Details {
    /// The namespaces and classes around the type, outermost first.
    pub scope: Vec<String>,
    /// An alignment that the compiler states. nvcc states only what the source asks for, so a
    /// member may need more.
    pub align: Option<usize>,
    pub bits: Option<Bits>,
    pub answers: Answers,
}

/// Where a bit-field lies within the bytes that it touches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bits {
    /// From the least significant bit of the first byte, so below 8.
    pub first: usize,
    pub width: usize,
    /// The type that the field was declared with.
    pub declared: Id,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Shape {
    /// `void`, or a type of which not even the size is known.
    Unknown,
    /// Of known size and unknown contents.
    Bytes,
    Scalar(Scalar),
    Enum(Vec<(String, i128)>),
    Pointer {
        to: Id,
        constness: Constness,
    },
    Array {
        of: Id,
        len: usize,
    },
    /// Members are sorted by offset.
    Struct(Vec<Member>),
    /// One of the members is in use.
    Union(Vec<Member>),
    /// The payload of a Rust enum: any of the members may be in use.
    Variants(Vec<Member>),
}

impl Shape {
    pub fn members(&self) -> &[Member] {
        match self {
            Self::Struct(members) | Self::Union(members) | Self::Variants(members) => members,
            _ => &[],
        }
    }

    /// How many members or enumerators it lists.
    pub fn part_count(&self) -> usize {
        if let Self::Enum(values) = self { values.len() } else { self.members().len() }
    }
}

/// Whether a kernel may write through a pointer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Constness {
    Const,
    Mutable,
    /// Neither PTX's `.ptr` nor a Rust descriptor says.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    pub name: MemberName,
    pub offset: usize,
    pub ty: Id,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MemberName {
    /// As the source has it, or the position in a tuple struct.
    Source(String),
    /// A union or a struct whose own members C++ puts in the scope around it.
    Anonymous,
    /// The first part of a Rust enum with data.
    Tag,
    /// The second part, which is the union of its variants.
    Data,
    /// The one member of a `MaybeUninit`, which is a union so that no check reads its value.
    MaybeUninit,
    /// Bytes that lie in the storage of bit-fields, and that none of them touches.
    Spare,
}

impl MemberName {
    /// The name for which [`as_str`](Self::as_str) gives `text`.
    pub fn new(text: impl Into<String>) -> Self {
        let text = text.into();
        let ours = [Self::Anonymous, Self::Tag, Self::Data, Self::MaybeUninit, Self::Spare];
        ours.into_iter().find(|name| name.as_str() == text).unwrap_or(Self::Source(text))
    }

    pub fn is_anonymous(&self) -> bool {
        *self == Self::Anonymous
    }

    /// The name as reports show it and as the type comment stores it.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Source(name) => name,
            Self::Anonymous => "",
            Self::Tag => "(tag)",
            Self::Data => "(data)",
            Self::MaybeUninit => "(maybe uninitialised)",
            Self::Spare => "(spare)",
        }
    }
}

impl fmt::Display for MemberName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// What [`Type::layers`] and [`Type::innermost`] look through. A newtype is a struct that one of its
/// fields fills.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Through {
    /// Newtypes and arrays of one, which leave the size as it is.
    Wrappers,
    Arrays,
    ArraysAndNewtypes,
    ArraysAndPointers,
}

impl Types {
    /// The id of `void` in every graph.
    pub const VOID: Id = Id(0);

    pub fn new() -> Self {
        let mut types = Self { nodes: Vec::new(), enumerators: BTreeMap::new() };
        types.push("void", 0, Shape::Unknown);
        types
    }

    pub fn push(&mut self, name: impl Into<String>, size: usize, mut shape: Shape) -> Id {
        if let Shape::Struct(members) = &mut shape {
            members.sort_by_key(|member| member.offset);
        }
        let name = name.into();
        self.nodes.push(Node { name, size, shape, details: Details::default() });
        Id(self.nodes.len() - 1)
    }

    /// Completes a pointer that was pushed before its pointee.
    pub fn set_pointee(&mut self, pointer: Id, to: Id, constness: Constness) {
        self.nodes[pointer.0].shape = Shape::Pointer { to, constness };
    }

    pub fn details_mut(&mut self, id: Id) -> &mut Details {
        &mut self.nodes[id.0].details
    }

    pub fn get(&self, id: Id) -> Type<'_> {
        Type { types: self, id }
    }

    /// [`get`](Self::get), for an id that was read from a file and may lead nowhere.
    pub fn find(&self, id: Id) -> Option<Type<'_>> {
        (id.0 < self.nodes.len()).then(|| self.get(id))
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }
}

/// A node together with its graph.
#[derive(Clone, Copy)]
pub(crate) struct Type<'a> {
    types: &'a Types,
    pub id: Id,
}

impl Deref for Type<'_> {
    type Target = Node;

    fn deref(&self) -> &Node {
        self.node()
    }
}

impl<'a> Type<'a> {
    pub fn node(self) -> &'a Node {
        &self.types.nodes[self.id.0]
    }

    /// Another type of the same graph.
    pub fn get(self, id: Id) -> Self {
        self.types.get(id)
    }

    pub fn members(self) -> &'a [Member] {
        self.node().shape.members()
    }

    /// The bytes of each member and of each gap between members, by offset. A gap has `None`.
    pub fn contents(self) -> Vec<(Range<usize>, Option<&'a Member>)> {
        let range = |member: &Member| member.offset..member.offset + self.get(member.ty).size;
        let members = self.members();
        let mut contents: Vec<_> = members.iter().map(|m| (range(m), Some(m))).collect();
        if !members.is_empty() {
            let gaps = gaps(members.iter().map(range), self.size);
            contents.extend(gaps.into_iter().map(|gap| (gap, None)));
            contents.sort_by_key(|(range, _)| range.start);
        }
        contents
    }

    /// This type, and then each one inside the last, for as long as that is one to look `through`.
    pub fn layers(self, through: Through) -> impl Iterator<Item = Self> {
        let inner = move |&ty: &Self| match (&ty.shape, through) {
            (Shape::Array { len, .. }, Through::Wrappers) if *len != 1 => None,
            (Shape::Array { of, .. }, _) => Some(ty.get(*of)),
            (Shape::Pointer { to, .. }, Through::ArraysAndPointers) => Some(ty.get(*to)),
            (Shape::Struct(members), Through::Wrappers | Through::ArraysAndNewtypes) => {
                members.iter().map(|member| ty.get(member.ty)).find(|field| field.size == ty.size)
            }
            _ => None,
        };
        let most = if through == Through::ArraysAndPointers { MOST_STEPS } else { usize::MAX };
        std::iter::successors(Some(self), inner).take(most.saturating_add(1))
    }

    /// The last of the [`layers`](Self::layers).
    pub fn innermost(self, through: Through) -> Self {
        self.layers(through).last().unwrap_or(self)
    }

    /// The type inside any wrappers. It has the same bytes, so it is what most rules judge.
    pub fn unwrapped(self) -> Self {
        self.innermost(Through::Wrappers)
    }

    /// The pointer that begins at `offset`; see [`leaf_at`](Self::leaf_at).
    pub fn pointer_at(self, offset: usize) -> Option<Self> {
        self.leaf_at(offset).filter(|leaf| leaf.pointee().is_some())
    }

    /// The pointer or number that begins at `offset`, in structs and arrays of any depth. Which
    /// member of a union is meant cannot be told, so there is none inside one.
    pub fn leaf_at(self, offset: usize) -> Option<Self> {
        if offset >= self.size {
            return None;
        }
        match &self.node().shape {
            Shape::Pointer { .. } | Shape::Scalar(_) if offset == 0 => Some(self),
            Shape::Array { of, .. } => {
                let element = self.get(*of);
                element.leaf_at(offset % element.size)
            }
            Shape::Struct(members) => members
                .iter()
                .find_map(|member| self.get(member.ty).leaf_at(offset.checked_sub(member.offset)?)),
            _ => None,
        }
    }

    /// The pointee, and whether it is `const`.
    pub fn pointee(self) -> Option<(Self, Constness)> {
        match self.shape {
            Shape::Pointer { to, constness } => Some((self.get(to), constness)),
            _ => None,
        }
    }

    pub fn scalar(self) -> Option<Scalar> {
        match self.shape {
            Shape::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    /// The sign of an integer, if that is known.
    pub fn is_signed(self) -> Option<bool> {
        match self.scalar()? {
            Scalar::Signed => Some(true),
            Scalar::Unsigned => Some(false),
            _ => self.details.answers.is_signed,
        }
    }

    /// Whether it has parts: fields, members or elements.
    pub fn is_composite(self) -> bool {
        use Shape::{Array, Struct, Union, Variants};
        matches!(self.shape, Array { .. } | Struct(_) | Union(_) | Variants(_))
    }

    /// Whether a type of this size can be aligned to `align`.
    pub fn allows_align(self, align: usize) -> bool {
        align.is_power_of_two() && align <= self.size && self.size.is_multiple_of(align)
    }

    /// Whether it is a struct or a union without members, which takes one byte in C++.
    pub fn is_empty_record(self) -> bool {
        matches!(&self.shape, Shape::Struct(members) | Shape::Union(members) if members.is_empty())
    }
}
