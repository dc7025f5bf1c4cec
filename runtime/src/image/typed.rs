//! A file's types, whether from its debug sections or from its type comment.

use std::collections::HashMap;

use super::limits;
use crate::error::Error;
use crate::model::{Id, Scalar, Shape, Types};

/// Why types could not be read.
pub(super) enum Unreadable {
    /// The types are ignored, and reports say why.
    Damaged(String),
    /// The file is refused.
    TooLarge(Error),
}

impl From<Error> for Unreadable {
    fn from(error: Error) -> Self {
        match error {
            Error::Limit { .. } => Self::TooLarge(error),
            Error::Syntax { problem, .. } => Self::Damaged(problem),
            _ => Self::Damaged(error.to_string()),
        }
    }
}

pub(super) fn damaged(problem: impl ToString) -> Unreadable {
    Unreadable::Damaged(problem.to_string())
}

/// A parameter's name and type.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Named {
    pub name: String,
    pub ty: Id,
}

/// Types that have been matched with a file's declarations.
#[derive(Debug)]
pub(super) struct Typed {
    pub types: Types,
    /// For each of the file's entries, in order: what is known of each parameter.
    pub kernels: Vec<Option<Vec<Option<Named>>>>,
    pub variables: HashMap<String, Id>,
    /// Why a kernel is `None`, where the file has types at all.
    pub why_untyped: Option<String>,
}

impl Typed {
    pub fn none(why_untyped: Option<String>) -> Self {
        Self { types: Types::new(), kernels: Vec::new(), variables: HashMap::new(), why_untyped }
    }
}

/// A kernel's entry in [`Typed::kernels`]. It does not count as typed if it has parameters and none
/// of them has a type.
pub(super) fn if_any_typed(parameters: Vec<Option<Named>>) -> Option<Vec<Option<Named>>> {
    if !parameters.is_empty() && parameters.iter().all(Option::is_none) {
        return None;
    }
    Some(parameters)
}

/// Builds a graph from untrusted input. What it admits, the checks can walk without more care.
pub(super) struct Graph {
    pub types: Types,
    depths: Vec<usize>,
    weight: usize,
}

impl Graph {
    pub fn new() -> Self {
        Self { types: Types::new(), depths: Vec::new(), weight: 0 }
    }

    pub fn admit(&mut self, name: &str, size: usize, shape: Shape) -> Result<Id, Unreadable> {
        let nodes = self.types.nodes();
        // Known types are pushed directly, and are two deep at most.
        self.depths.resize(nodes.len(), 2);
        let size_of = |id: Id| nodes.get(id).map(|node| node.size);
        let (sound, inner, parts) = match &shape {
            Shape::Unknown => (size == 0, vec![], 0),
            Shape::Bytes | Shape::Scalar(Scalar::BitField) => (true, vec![], 0),
            Shape::Scalar(_) => (size.is_power_of_two() && size <= 16, vec![], 0),
            Shape::Enum(values) => (size.is_power_of_two() && size <= 16, vec![], values.len()),
            Shape::Pointer { .. } => (size == 8 || size == 4, vec![], 0),
            Shape::Array { of, len } => {
                (size_of(*of).and_then(|n| n.checked_mul(*len)) == Some(size), vec![*of], 0)
            }
            Shape::Struct(members) | Shape::Union(members) | Shape::Variants(members) => {
                let mut ends = members.iter().map(|m| size_of(m.ty)?.checked_add(m.offset));
                let inside = ends.all(|end| end.is_some_and(|end| end <= size));
                (inside, members.iter().map(|m| m.ty).collect(), members.len())
            }
        };
        if !sound || size > limits::TYPE_SIZE || name.len() > limits::NAME {
            return Err(damaged(format!("the type `{name:.80}` contradicts its size")));
        }
        let depth = 1 + inner.iter().map(|&id| self.depths[id]).max().unwrap_or(0);
        limits::NESTING.check(depth)?;
        self.weight += 1 + parts;
        limits::TYPES.check(self.weight)?;
        self.depths.push(depth);
        Ok(self.types.push(name, size, shape))
    }

    /// Records a type's alignment, and returns whether its size allows that.
    pub fn set_align(&mut self, id: Id, align: usize) -> bool {
        let size = self.types.get(id).size;
        let is_sound = align.is_power_of_two() && align <= size && size.is_multiple_of(align);
        if is_sound {
            self.types.details_mut(id).align = Some(align);
        }
        is_sound
    }
}
