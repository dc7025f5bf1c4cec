//! One model for the host's types and the kernel's, so that the two can be compared.
//!
//! Types form a graph, since pointers make cycles. What a type holds by value always has a smaller
//! [`Id`] than the type, so every walk that follows no pointer ends.

mod answers;
mod display;
mod lower;
#[cfg_attr(not(feature = "cudarc"), allow(dead_code))]
pub(crate) mod validity;
pub(crate) mod vector;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, Range};

pub(crate) use answers::{Answers, DefaultValue, Supplement};
pub(crate) use device_repr_core::__private::{Bytes, Kind, LayoutDetails, Scalar, gaps};
pub(crate) use display::{Language, outline};

/// The position of a type in its graph.
pub(crate) type Id = usize;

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
        constant: bool,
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

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    pub name: String,
    pub offset: usize,
    pub ty: Id,
}

/// The names of members that are ours, and are not in the source.
impl Member {
    /// The two parts of a Rust enum with data.
    pub const TAG: &str = "(tag)";
    pub const DATA: &str = "(data)";
    /// The one member of a `MaybeUninit`, which is a union so that no check reads its value.
    pub const MAYBE_UNINIT: &str = "(maybe uninitialised)";
    /// Bytes that lie in the storage of bit-fields, and that none of them touches.
    pub const SPARE: &str = "(spare)";
}

impl Types {
    /// The id of `void` in every graph.
    pub const VOID: Id = 0;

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
        self.nodes.len() - 1
    }

    /// Completes a pointer that was pushed before its pointee.
    pub fn set_pointee(&mut self, pointer: Id, to: Id, constant: bool) {
        self.nodes[pointer].shape = Shape::Pointer { to, constant };
    }

    pub fn details_mut(&mut self, id: Id) -> &mut Details {
        &mut self.nodes[id].details
    }

    pub fn get(&self, id: Id) -> Type<'_> {
        Type { types: self, id }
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
        &self.types.nodes[self.id]
    }

    /// Another type of the same graph.
    pub fn get(self, id: Id) -> Self {
        self.types.get(id)
    }

    pub fn members(self) -> &'a [Member] {
        match &self.node().shape {
            Shape::Struct(members) | Shape::Union(members) | Shape::Variants(members) => members,
            _ => &[],
        }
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

    /// The type inside any newtypes and arrays of one.
    pub fn unwrapped(self) -> Self {
        let inner = match &self.shape {
            Shape::Array { of, len: 1 } => Some(self.get(*of)),
            Shape::Struct(members) => {
                members.iter().map(|member| self.get(member.ty)).find(|ty| ty.size == self.size)
            }
            _ => None,
        };
        inner.map_or(self, Self::unwrapped)
    }

    /// The element of an array of any dimensions. Any other type is its own.
    pub fn without_arrays(mut self) -> Self {
        while let Shape::Array { of, .. } = self.shape {
            self = self.get(of);
        }
        self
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
    pub fn pointee(self) -> Option<(Self, bool)> {
        match self.shape {
            Shape::Pointer { to, constant } => Some((self.get(to), constant)),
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
    #[cfg(any(feature = "bindings", feature = "cudarc"))]
    pub fn is_signed(self) -> Option<bool> {
        match self.scalar()? {
            Scalar::Signed => Some(true),
            Scalar::Unsigned => Some(false),
            _ => self.details.answers.is_signed,
        }
    }

    /// Whether it has parts: fields, members or elements.
    pub fn is_composite(self) -> bool {
        matches!(
            self.shape,
            Shape::Array { .. } | Shape::Struct(_) | Shape::Union(_) | Shape::Variants(_)
        )
    }

    /// Whether a type of this size can be aligned to `align`.
    pub fn allows_align(self, align: usize) -> bool {
        align.is_power_of_two() && align <= self.size && self.size.is_multiple_of(align)
    }

    /// Whether it is a struct or a union without members, which takes one byte in C++.
    pub fn is_empty_record(self) -> bool {
        matches!(&self.shape, Shape::Struct(members) | Shape::Union(members) if members.is_empty())
    }

    fn spell(self, f: &mut fmt::Formatter<'_>, depth: usize) -> fmt::Result {
        if !self.name.is_empty() {
            return f.write_str(&self.name);
        }
        // A damaged file can make a pointer point to itself.
        if depth > 16 {
            return f.write_str("...");
        }
        match self.shape {
            Shape::Pointer { to, constant } => {
                let pointee = self.get(to);
                let points_to_pointer = pointee.name.is_empty() && pointee.pointee().is_some();
                if constant && !points_to_pointer {
                    f.write_str("const ")?;
                }
                pointee.spell(f, depth + 1)?;
                f.write_str(if constant && points_to_pointer { " const*" } else { "*" })
            }
            Shape::Array { .. } => {
                let (mut element, mut dimensions) = (self, String::new());
                while let (Shape::Array { of, len }, "") = (&element.shape, element.name.as_str()) {
                    dimensions += &format!("[{len}]");
                    element = self.get(*of);
                }
                element.spell(f, depth + 1)?;
                f.write_str(&dimensions)
            }
            Shape::Union(_) | Shape::Variants(_) => f.write_str("union"),
            Shape::Enum(_) => f.write_str("enum"),
            _ => f.write_str("struct"),
        }
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spell(f, 0)
    }
}
