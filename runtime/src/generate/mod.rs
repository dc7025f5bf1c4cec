//! Source code made from types, and the writing of files.

pub(crate) mod file;
pub(crate) mod header;
