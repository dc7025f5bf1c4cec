//! A function's body with its names resolved. It keeps every instruction, operand and modifier.

mod instruction;
mod opcode;
mod operand;
mod parse;
mod scopes;

use std::ops::Range;

pub use instruction::{Guard, Instruction};
pub use opcode::Opcode;
pub use operand::{Operand, Symbol};

use crate::module::Declaration;
use crate::{Span, index_type};

index_type! {
    /// One of [`Program::registers`].
    pub struct Register;
}
index_type! {
    /// One of [`Program::variables`].
    pub struct Variable;
}
index_type! {
    /// One of [`Program::blocks`].
    pub struct Block;
}
index_type! {
    /// One of [`Program::target_lists`].
    pub struct TargetList;
}
index_type! {
    /// One of [`Program::locations`].
    pub struct Location;
}

/// One function. A call stays a call, and names its callee.
#[derive(Debug, Default)]
pub struct Program<'a> {
    /// The register or variable of each of the function's results.
    pub results: Vec<Symbol<'a>>,
    /// The same for its parameters.
    pub parameters: Vec<Symbol<'a>>,
    /// Of a family such as `%r<9>`, only those that are used are here, each under its own name.
    pub registers: Vec<Declaration<'a>>,
    /// The function's own variables, and those of the module that it mentions.
    pub variables: Vec<(Owner, Declaration<'a>)>,
    /// In the text's order.
    pub instructions: Vec<Instruction<'a>>,
    /// The stretches of `instructions` that a thread enters only at the start, and leaves only at
    /// the end. It begins in the first. Only the last can be empty.
    pub blocks: Vec<Range<usize>>,
    /// The blocks of each `.branchtargets`, and the functions of each `.calltargets`.
    pub target_lists: Vec<Vec<Symbol<'a>>>,
    /// Each `.loc`, in the text's order.
    pub locations: Vec<Source>,
    /// Each `.pragma`, and each prototype of a function.
    pub directives: Vec<Span>,
}

/// Who declares a variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    /// Other functions can mention it too, by the same name.
    Module,
    /// It is a parameter or a result, or is declared in the body.
    Function,
}

/// Where instructions come from in the source.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Source {
    /// Where they were written.
    pub position: Position,
    /// If that is in an inlined function, where it was called.
    pub inlined_at: Option<Position>,
}

/// A place in a source file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    /// A key of [`Module::files`](crate::module::Module::files).
    pub file: u32,
    /// Counted from 1. It is 0 for code that the compiler made up.
    pub line: u32,
    /// Counted from 1, or 0 if it is not known.
    pub column: u32,
}
