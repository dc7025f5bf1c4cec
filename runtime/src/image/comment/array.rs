//! The comment as a `.global` array of bytes, which ptxas, nvlink and fatbinary all keep.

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
