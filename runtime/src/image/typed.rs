//! A file's types, whether from its debug sections or from its type comment.

use std::collections::HashMap;

use super::limits;
use crate::error::Error;
use crate::model::{Id, Scalar, Shape, Types};

pub(super) type Result<T> = std::result::Result<T, Unreadable>;

/// Why types could not be read.
pub(super) enum Unreadable {
    /// The types are ignored, and reports say why.
    Damaged(String),
    /// The file is refused.
    /// Boxed, since the readers recurse, and an unoptimised frame has room for many results.
    TooLarge(Box<Error>),
}

impl From<Error> for Unreadable {
    fn from(error: Error) -> Self {
        match error {
            Error::Limit { .. } => Self::TooLarge(Box::new(error)),
            Error::Syntax { problem, .. } => Self::Damaged(problem),
            _ => Self::Damaged(error.to_string()),
        }
    }
}

impl From<device_repr_ptx::Error> for Unreadable {
    fn from(error: device_repr_ptx::Error) -> Self {
        Error::from(error).into()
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

/// What the types say of a `__device__` or `__constant__` variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Variable {
    pub ty: Id,
    pub is_const: bool,
}

/// Types that have been matched with a file's declarations.
#[derive(Debug)]
pub(super) struct Typed {
    pub types: Types,
    /// For each of the file's entries, in order: what is known of each parameter.
    pub kernels: Vec<Option<Vec<Option<Named>>>>,
    pub variables: HashMap<String, Variable>,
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

/// Builds a graph from untrusted input. It admits only types whose parts fit them and that are within
/// the limits, so the checks can walk the graph without validating it.
pub(super) struct Graph {
    pub types: Types,
    /// For each type, how deeply it nests others by value.
    depths: Vec<usize>,
    /// The types, fields and enumerators so far.
    count: usize,
}

impl Graph {
    pub fn new() -> Self {
        Self { types: Types::new(), depths: Vec::new(), count: 0 }
    }

    /// Adds a type, unless it contradicts itself or takes the graph past a limit.
    pub fn admit(&mut self, name: &str, size: usize, shape: Shape) -> Result<Id> {
        if !self.fits(&shape, size) || size > limits::TYPE_SIZE || name.len() > limits::NAME {
            return Err(damaged(format!("the type `{name:.80}` contradicts its size")));
        }
        // Known types are pushed directly, and are two deep at most.
        self.depths.resize(self.types.nodes().len(), 2);
        let inner_depth = match &shape {
            Shape::Array { of, .. } => self.depths[of.0],
            _ => shape.members().iter().map(|member| self.depths[member.ty.0]).max().unwrap_or(0),
        };
        let depth = 1 + inner_depth;
        limits::NESTING.check(depth)?;
        self.count += 1 + shape.part_count();
        limits::TYPES.check(self.count)?;
        self.depths.push(depth);
        Ok(self.types.push(name, size, shape))
    }

    /// Whether a type of `size` bytes can have `shape`, and all that it holds by value exists.
    fn fits(&self, shape: &Shape, size: usize) -> bool {
        let size_of = |id: Id| self.types.find(id).map(|ty| ty.size);
        match shape {
            Shape::Unknown => size == 0,
            Shape::Bytes | Shape::Scalar(Scalar::BitField) => true,
            Shape::Scalar(_) | Shape::Enum(_) => size.is_power_of_two() && size <= 16,
            Shape::Pointer { .. } => size == 8 || size == 4,
            Shape::Array { of, len } => {
                size_of(*of).and_then(|element| element.checked_mul(*len)) == Some(size)
            }
            Shape::Struct(members) | Shape::Union(members) | Shape::Variants(members) => {
                let mut ends =
                    members.iter().map(|member| size_of(member.ty)?.checked_add(member.offset));
                ends.all(|end| end.is_some_and(|end| end <= size))
            }
        }
    }

    /// Records a type's alignment, and returns whether its size allows that.
    pub fn set_align(&mut self, id: Id, align: usize) -> bool {
        let is_possible = self.types.get(id).allows_align(align);
        if is_possible {
            self.types.details_mut(id).align = Some(align);
        }
        is_possible
    }
}
