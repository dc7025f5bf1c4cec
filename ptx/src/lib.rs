#![doc = include_str!("../README.md")]
#![deny(missing_docs)]
#![forbid(unsafe_code)]

pub mod analysis;
mod error;
mod index;
pub mod integer;
mod lexer;
pub mod memory;
pub mod module;
pub mod program;
mod target;
mod types;

pub use error::{Error, Result};
pub use target::{Features, Target};
pub use types::{Kind, Space, Type};

/// A range of bytes in a module's text.
pub type Span = std::ops::Range<usize>;
