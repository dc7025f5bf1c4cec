//! The text that carries types: as a comment in PTX, and as an array in cubins and fatbins.
//! `docs/type-format.md` has the format.
//!
//! Users store these files, so what any release wrote must stay readable for good.

mod array;
mod read;
#[cfg(test)]
mod tests;
mod words;
mod write;

#[cfg(feature = "nvcc")]
pub(super) use array::declaration as array_declaration;
pub(super) use array::is_types_symbol;
#[allow(unused_imports)]
pub(super) use read::{read, read_arrays};
pub(super) use write::write;

use crate::model::Scalar;

const VERSION: u32 = 1;
pub(super) const MARK: &str = "device-repr:types";
const END: &str = "device-repr:end";
/// Begins a block after the types. Readers that do not know it have stopped by then.
const DETAILS: &str = "device-repr:details";

const SCALARS: [(&str, Scalar); 9] = [
    ("bool", Scalar::Bool),
    ("signed", Scalar::Signed),
    ("unsigned", Scalar::Unsigned),
    ("integer", Scalar::Integer),
    ("bits", Scalar::BitField),
    ("float", Scalar::Float),
    ("bfloat", Scalar::BFloat),
    ("e4m3", Scalar::E4M3),
    ("e5m2", Scalar::E5M2),
];

/// The length of the comment at the start of `text`, with its details.
pub(super) fn length(text: &str) -> usize {
    let types = block_length(text);
    let next = text[types..].trim_start().strip_prefix("//").unwrap_or_default();
    if next.trim_start().starts_with(DETAILS) {
        return types + block_length(&text[types..]);
    }
    types
}

fn block_length(text: &str) -> usize {
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        if !line.trim().is_empty() && !line.trim_start().starts_with("//") {
            break;
        }
        length += line.len();
        if line.trim_end().ends_with(END) {
            break;
        }
    }
    length
}
