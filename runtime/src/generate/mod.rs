//! Source code made from types.

pub(crate) mod header;
