//! Assembles the `.b8` lists of a debug section into bytes.

use std::collections::HashMap;

use crate::image::ptx::Ptx;
use crate::image::ptx::lexer::{Lexer, Token, integer};
use crate::image::typed::{Unreadable, damaged};

/// The offsets of labels, each within its own section.
pub(super) type Labels<'a> = HashMap<&'a str, u64>;

/// The bytes of all sections called `name`. Labels not yet seen are zero: those of code, which we
/// never follow, and the sections' own names.
pub(super) fn assemble<'a>(
    ptx: &Ptx<'a>,
    name: &str,
    labels: &mut Labels<'a>,
) -> Result<Vec<u8>, Unreadable> {
    let mut bytes = Vec::new();
    for (_, text) in ptx.sections.iter().filter(|(section, _)| *section == name) {
        let mut lexer = Lexer::new(text)?;
        loop {
            let width = match lexer.advance()? {
                Token::End => break,
                Token::Directive("b8") => 1,
                Token::Directive("b16") => 2,
                Token::Directive("b32") => 4,
                Token::Directive("b64") => 8,
                Token::Word(label) if lexer.eat(':')? => {
                    labels.insert(label, bytes.len() as u64);
                    continue;
                }
                token => return Err(damaged(format!("{token} in `.{name}`"))),
            };
            loop {
                bytes.extend(&sum(&mut lexer, labels)?.to_le_bytes()[..width]);
                if !lexer.eat(',')? {
                    break;
                }
            }
        }
    }
    Ok(bytes)
}

/// `7`, `-1`, `label+4` or `label-label`.
fn sum(lexer: &mut Lexer, labels: &Labels) -> Result<u64, Unreadable> {
    let (mut sum, mut negative) = (0_u64, lexer.eat('-')?);
    loop {
        let term = match lexer.advance()? {
            Token::Word(word) => integer(word).or_else(|| labels.get(word).copied()).unwrap_or(0),
            Token::Directive(_) => 0,
            token => return Err(damaged(format!("{token} where a value belongs"))),
        };
        sum = sum.wrapping_add(if negative { term.wrapping_neg() } else { term });
        negative = lexer.eat('-')?;
        if !negative && !lexer.eat('+')? {
            return Ok(sum);
        }
    }
}
