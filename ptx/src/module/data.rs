//! Bytes that PTX writes as lists of numbers.

use std::collections::HashMap;

pub use super::initialiser::initial_bytes;
use crate::Result;
use crate::lexer::{Lexer, Token, integer};

/// The offsets of labels, each within its own section.
pub type Labels<'a> = HashMap<&'a str, u64>;

/// Adds the `contents` of a section to `bytes`, and its labels to `labels`.
///
/// A label that is not yet among `labels` is zero. In debug sections, such a label is one of code, or
/// a section's own name.
pub fn assemble<'a>(contents: &'a str, labels: &mut Labels<'a>, bytes: &mut Vec<u8>) -> Result<()> {
    let mut lexer = Lexer::new(contents)?;
    loop {
        let width = match lexer.advance()? {
            Token::End => return Ok(()),
            Token::Directive("b8") => 1,
            Token::Directive("b16") => 2,
            Token::Directive("b32") => 4,
            Token::Directive("b64") => 8,
            Token::Word(label) if lexer.eat(':')? => {
                labels.insert(label, bytes.len() as u64);
                continue;
            }
            token => return Err(lexer.error(format!("{token} in a section"))),
        };
        lexer.each_listed(|lexer| {
            match sum(lexer, labels)?.to_le_bytes() {
                [byte, ..] if width == 1 => bytes.push(byte),
                all => bytes.extend(&all[..width]),
            }
            Ok(())
        })?;
    }
}

/// `7`, `-1`, `label+4` or `label-label`.
#[inline]
fn sum(lexer: &mut Lexer, labels: &Labels) -> Result<u64> {
    let (mut sum, mut negative) = (0_u64, lexer.eat('-')?);
    loop {
        let term = match lexer.advance()? {
            Token::Word(word) => integer(word).or_else(|| labels.get(word).copied()).unwrap_or(0),
            Token::Directive(_) => 0,
            token => return Err(lexer.error(format!("{token} where a value belongs"))),
        };
        sum = sum.wrapping_add(if negative { term.wrapping_neg() } else { term });
        negative = lexer.eat('-')?;
        if !negative && !lexer.eat('+')? {
            return Ok(sum);
        }
    }
}

/// The bytes that the initialiser of a `.b8` array lists, such as `{1, 2, 3}`.
pub fn listed_bytes(initialiser: &str) -> Result<Vec<u8>> {
    let (mut lexer, mut bytes) = (Lexer::new(initialiser)?, Vec::new());
    lexer.punct('{')?;
    lexer.each_listed(|lexer| lexer.number().map(|byte| bytes.push(byte)))?;
    Ok(bytes)
}
