//! The comment as a `.global` array of bytes, which ptxas, nvlink and fatbinary all keep.
//!
//! ptxas and fatbinary drop comments. So PTX that goes into a binary also ends in this:
//!
//! ```text
//! .global .align 1 .b8 __device_repr_types_e34a0283c5734640[1033] = {47,47,32,100, ...};
//! ```
//!
//! Its bytes are the comment with its details, slashes and line ends included. The name begins with
//! `__device_repr_types_`, and the rest means nothing. In a cubin it is a local symbol, and a cubin
//! that was linked from several modules has one for each. Each array numbers its own types.
//!
//! A cubin gives only the size of each parameter. A kernel whose sizes all match its line takes the
//! alignments and kinds from there. Where PTX has both a comment and an array, the comment counts.
//!
//! The array comes after all other variables, so no kernel's machine code changes. When the module
//! is loaded it takes device memory, as any `__device__` variable does.

const PREFIX: &str = "__device_repr_types_";

/// Whether the variable called `name` holds types.
pub(in crate::image) fn is_types_symbol(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// The array that holds `comment`. It has no linkage, and its name comes from its contents, so the
/// arrays of any modules can be linked together.
#[cfg(feature = "nvcc")]
pub(in crate::image) fn declaration(comment: &str) -> String {
    use std::hash::{DefaultHasher, Hasher};

    let mut hasher = DefaultHasher::new();
    hasher.write(comment.as_bytes());
    let line = |bytes: &[u8]| bytes.iter().map(u8::to_string).collect::<Vec<_>>().join(",");
    let lines: Vec<_> = comment.as_bytes().chunks(32).map(line).collect();
    let (hash, length) = (hasher.finish(), comment.len());
    format!(".global .align 1 .b8 {PREFIX}{hash:016x}[{length}] = {{\n{}}};\n", lines.join(",\n"))
}
