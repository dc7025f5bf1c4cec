//! The driver takes a binary without its length, so one that is cut short is caught here.

use crate::error::{Error, Result};
use crate::image::ptx::source::Binary;

pub(super) fn check(kind: Binary, bytes: &[u8]) -> Result<()> {
    let is_whole = match kind {
        Binary::Cubin => is_whole_elf(bytes),
        Binary::Fatbin => is_whole_fatbin(bytes),
    };
    let problem =
        format!("the {} is cut short or is not for a GPU; build it again with nvcc", kind.name());
    is_whole.filter(|&whole| whole).map(drop).ok_or(Error::Load { problem })
}

/// The little-endian number of `width` bytes at `at`.
fn number(bytes: &[u8], at: usize, width: usize) -> Option<usize> {
    let field = bytes.get(at..)?.get(..width)?;
    Some(field.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
}

fn is_whole_fatbin(bytes: &[u8]) -> Option<bool> {
    let (header, payload) = (number(bytes, 6, 2)?, number(bytes, 8, 8)?);
    Some(header.checked_add(payload)? <= bytes.len())
}

/// nvcc writes the two header tables last, after all that they describe.
fn is_whole_elf(bytes: &[u8]) -> Option<bool> {
    const EM_CUDA: usize = 190;
    let table_end = |offset, entry, count| {
        number(bytes, offset, 8)?.checked_add(number(bytes, entry, 2)? * number(bytes, count, 2)?)
    };
    let (programs, sections) = (table_end(0x20, 0x36, 0x38)?, table_end(0x28, 0x3a, 0x3c)?);
    Some(number(bytes, 0x12, 2)? == EM_CUDA && programs.max(sections) <= bytes.len())
}
