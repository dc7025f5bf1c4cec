//! The operands of an instruction.

use crate::error::Result;
use crate::image::ptx::lexer::{Lexer, Token, integer};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Operand<'a> {
    /// A register, a variable, a label or a function.
    Name(&'a str),
    /// `!name`.
    Not(&'a str),
    /// `%tid.x`, or one lane of a vector register.
    Component(&'a str, &'a str),
    Integer(u64),
    /// `name + 4`.
    Sum(&'a str, i64),
    /// `[name + 4]`.
    Address(&'a str, i64),
    /// `{a, b}`, `(a, b)` or `a|b`.
    List(Vec<Operand<'a>>),
    /// Anything else, such as a float or a texture's coordinates.
    Other {
        names: Vec<&'a str>,
        is_address: bool,
    },
}

impl<'a> Operand<'a> {
    /// The items of a list, or else the operand alone.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn is_address(&self) -> bool {
        matches!(self, Self::Address(..) | Self::Other { is_address: true, .. })
    }

    /// Every name that the operand mentions.
    pub fn names(&self) -> Vec<&'a str> {
        match self {
            Self::Name(name)
            | Self::Not(name)
            | Self::Component(name, _)
            | Self::Sum(name, _)
            | Self::Address(name, _) => vec![name],
            Self::Integer(_) => Vec::new(),
            Self::List(items) => items.iter().flat_map(Self::names).collect(),
            Self::Other { names, .. } => names.clone(),
        }
    }
}

/// Reads the operands of an instruction, and the `;` that ends it.
pub(super) fn operands<'a>(lexer: &mut Lexer<'a>) -> Result<Vec<Operand<'a>>> {
    let mut operands = Vec::new();
    let mut tokens = Vec::new();
    let mut depth = 0_usize;
    loop {
        match lexer.token {
            Token::End => return Err(lexer.expected("`;`")),
            Token::Punct(';') if depth > 0 => return Err(lexer.expected("a closing bracket")),
            Token::Punct(';') => break,
            Token::Punct('{' | '[' | '(') => depth += 1,
            Token::Punct('}' | ']' | ')') => {
                depth = depth.checked_sub(1).ok_or_else(|| lexer.expected("`;`"))?;
            }
            _ => {}
        }
        let token = lexer.advance()?;
        if token == Token::Punct(',') && depth == 0 {
            operands.push(operand(&tokens));
            tokens.clear();
        } else {
            tokens.push(token);
        }
    }
    if !tokens.is_empty() {
        operands.push(operand(&tokens));
    }
    lexer.advance()?;
    Ok(operands)
}

fn operand<'a>(tokens: &[Token<'a>]) -> Operand<'a> {
    use Token::Punct;

    let list = |tokens: &[Token<'a>]| {
        let items = tokens.split(|token| matches!(token, Punct(',' | '|')));
        Operand::List(items.filter(|item| !item.is_empty()).map(single).collect())
    };
    match tokens {
        [Punct('{'), inside @ .., Punct('}')] | [Punct('('), inside @ .., Punct(')')] => {
            list(inside)
        }
        [Token::Word(_), Punct('|'), Token::Word(_)] => list(tokens),
        [Punct('['), inside @ .., Punct(']')] => match single(inside) {
            Operand::Name(name) => Operand::Address(name, 0),
            Operand::Sum(name, offset) => Operand::Address(name, offset),
            _ => other(tokens),
        },
        _ => single(tokens),
    }
}

/// An operand with no brackets around it.
fn single<'a>(tokens: &[Token<'a>]) -> Operand<'a> {
    use Token::{Directive, Punct, Word};

    if let Some(value) = constant(tokens) {
        return Operand::Integer(value);
    }
    match *tokens {
        [Word(name)] if is_name(name) => Operand::Name(name),
        [Punct('!'), Word(name)] if is_name(name) => Operand::Not(name),
        [Word(name), Directive(part)] if is_name(name) => Operand::Component(name, part),
        [Word(name), Punct('+' | '-'), ..] if is_name(name) => match constant(&tokens[1..]) {
            Some(offset) => Operand::Sum(name, offset as i64),
            None => other(tokens),
        },
        _ => other(tokens),
    }
}

fn constant(tokens: &[Token]) -> Option<u64> {
    use Token::{Punct, Word};

    match tokens.strip_prefix(&[Punct('+')]).unwrap_or(tokens) {
        [Word("WARP_SZ")] => Some(32),
        [Word(digits)] => integer(digits),
        [Punct('-'), Word(digits)] => integer(digits).map(u64::wrapping_neg),
        _ => None,
    }
}

fn other<'a>(tokens: &[Token<'a>]) -> Operand<'a> {
    let names = tokens.iter().filter_map(|token| match *token {
        Token::Word(word) if is_name(word) => Some(word),
        _ => None,
    });
    Operand::Other { names: names.collect(), is_address: tokens.contains(&Token::Punct('[')) }
}

fn is_name(word: &str) -> bool {
    !word.starts_with(|c: char| c.is_ascii_digit())
}
