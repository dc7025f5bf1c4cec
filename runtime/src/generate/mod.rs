//! Source code made from types.

#[cfg(feature = "bindings")]
pub(crate) mod bindings;
pub(crate) mod header;
