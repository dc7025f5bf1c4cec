//! The comment as a `.global` array of bytes, which ptxas, nvlink and fatbinary all keep.

use crate::image::ptx::lexer::Lexer;
use crate::image::typed::Unreadable;

const PREFIX: &str = "__device_repr_types_";

/// Whether the variable called `name` holds types.
pub(in crate::image) fn is_types_symbol(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// The bytes that `initialiser`, the text between an array's braces, lists.
pub(super) fn bytes(initialiser: &str) -> Result<Vec<u8>, Unreadable> {
    let mut lexer = Lexer::new(initialiser)?;
    let mut bytes = vec![lexer.number()?];
    while lexer.eat(',')? {
        bytes.push(lexer.number()?);
    }
    Ok(bytes)
}
