//! Source code made from types, and the writing of files.

#[cfg(feature = "bindings")]
pub(crate) mod bindings;
pub(crate) mod file;
pub(crate) mod header;
