//! The operands of an instruction.

use super::{Block, Register, TargetList, Variable};
use crate::Result;
use crate::lexer::{Lexer, Token, integer};

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Symbol<'a> {
    /// A register.
    Register(Register),
    /// A variable or a parameter. As a value it is its address, except in a call's lists.
    Variable(Variable),
    /// A label that a branch leads to.
    Block(Block),
    /// Where `brx.idx` or an indirect call may go.
    Targets(TargetList),
    /// A special register, such as `%tid`: any name with a `%` that is not declared.
    Special(&'a str),
    /// A function, a prototype, or any other name that is not declared as one of the above.
    Other(&'a str),
}

impl Symbol<'_> {
    /// The register, if it is one.
    pub fn register(self) -> Option<Register> {
        if let Self::Register(register) = self { Some(register) } else { None }
    }

    /// The block, if it is a label.
    pub fn block(self) -> Option<Block> {
        if let Self::Block(block) = self { Some(block) } else { None }
    }
}

/// What stands between two commas of an instruction.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand<'a> {
    /// A name alone.
    Symbol(Symbol<'a>),
    /// `_`, for a result that is thrown away.
    Sink,
    /// `!name`.
    Not(Symbol<'a>),
    /// `%tid.x`, or a part of a register.
    Component(Symbol<'a>, &'a str),
    /// A negative one is in two's complement.
    Integer(u64),
    /// `0f3F800000`.
    Single(f32),
    /// `0d3FF0000000000000`, or `1.0`.
    Double(f64),
    /// `name + 4`.
    Sum(Symbol<'a>, i64),
    /// `[name + 4]`, or `[4]`.
    Address(Option<Symbol<'a>>, i64),
    /// `[texture, {x, y}]`: a texture, a surface or a tensor map, and a place in it.
    Coordinates(Vec<Operand<'a>>),
    /// `{a, b}`, a call's `(a, b)`, or two results as `a|b`.
    List(Vec<Operand<'a>>),
    /// Any other expression, such as `4 * 8` or `name[2]`.
    Other {
        /// As it was written.
        text: &'a str,
        /// Every name in it.
        symbols: Vec<Symbol<'a>>,
    },
}

impl<'a> Operand<'a> {
    /// The items of a list, or else the operand alone.
    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    /// Whether it has square brackets.
    pub fn is_address(&self) -> bool {
        match self {
            Self::Address(..) | Self::Coordinates(_) => true,
            Self::Other { text, .. } => text.contains('['),
            _ => false,
        }
    }

    /// Every name in it.
    pub fn symbols(&self) -> Vec<Symbol<'a>> {
        match *self {
            Self::Symbol(symbol)
            | Self::Not(symbol)
            | Self::Component(symbol, _)
            | Self::Sum(symbol, _) => vec![symbol],
            Self::Address(base, _) => Vec::from_iter(base),
            Self::Sink | Self::Integer(_) | Self::Single(_) | Self::Double(_) => Vec::new(),
            Self::Coordinates(ref items) | Self::List(ref items) => {
                items.iter().flat_map(Self::symbols).collect()
            }
            Self::Other { ref symbols, .. } => symbols.clone(),
        }
    }
}

/// PTX nests no deeper than `{a, b}|p`.
const MAX_DEPTH: usize = 3;

/// Reads the operands of an instruction, and the `;` that ends it.
pub(super) fn parse_operands<'a>(
    lexer: &mut Lexer<'a>,
    is_call: bool,
    resolve: &mut impl FnMut(&'a str) -> Symbol<'a>,
) -> Result<Vec<Operand<'a>>> {
    let mut operands = Vec::new();
    while !lexer.eat(';')? {
        let mut ahead = lexer.clone();
        match (Reader { lexer: &mut ahead, is_call, resolve }).operand(0) {
            Some(operand) if matches!(ahead.token, Token::Punct(',' | ';')) => {
                *lexer = ahead;
                operands.push(operand);
            }
            _ => operands.push(other(lexer, resolve)?),
        }
        lexer.eat(',')?;
    }
    Ok(operands)
}

/// Reads any operand whose brackets match, as [`Operand::Other`].
fn other<'a>(
    lexer: &mut Lexer<'a>,
    resolve: &mut impl FnMut(&'a str) -> Symbol<'a>,
) -> Result<Operand<'a>> {
    let (start, mut depth, mut symbols) = (lexer.offset(), 0_usize, Vec::new());
    loop {
        match lexer.token {
            Token::Punct(',' | ';') if depth == 0 && lexer.offset() > start => {
                return Ok(Operand::Other { text: lexer.text_from(start), symbols });
            }
            Token::Punct(',') if depth == 0 => return Err(lexer.expected("an operand")),
            Token::End => return Err(lexer.expected("`;`")),
            Token::Punct(';') => return Err(lexer.expected("a closing bracket")),
            Token::Punct('{' | '[' | '(') => depth += 1,
            Token::Punct('}' | ']' | ')') => {
                depth = depth.checked_sub(1).ok_or_else(|| lexer.expected("`;`"))?;
            }
            Token::Word(word) if is_name(word) => symbols.push(resolve(word)),
            _ => {}
        }
        lexer.advance()?;
    }
}

/// Reads the forms that compilers write. Each method gives `None` for any other.
struct Reader<'r, 'a, F> {
    lexer: &'r mut Lexer<'a>,
    /// Only there do parentheses make a list.
    is_call: bool,
    resolve: &'r mut F,
}

impl<'a, F: FnMut(&'a str) -> Symbol<'a>> Reader<'_, 'a, F> {
    fn operand(&mut self, depth: usize) -> Option<Operand<'a>> {
        let first = self.term(depth)?;
        if !self.eat('|') {
            return Some(first);
        }
        // Between constants it is an operator.
        let second = self.term(depth).filter(|it| matches!(it, Operand::Symbol(_) | Operand::Sink));
        Some(Operand::List(vec![first, second?]))
    }

    fn term(&mut self, depth: usize) -> Option<Operand<'a>> {
        let start = self.lexer.offset();
        Some(match self.lexer.advance().ok()? {
            Token::Punct('{') => Operand::List(self.items('}', depth)?),
            Token::Punct('(') if self.is_call => Operand::List(self.items(')', depth)?),
            Token::Punct('[') => match self.items(']', depth)? {
                items if items.len() > 1 => Operand::Coordinates(items),
                items => match *items.first()? {
                    Operand::Symbol(base) => Operand::Address(Some(base), 0),
                    Operand::Sum(base, offset) => Operand::Address(Some(base), offset),
                    Operand::Integer(address) => Operand::Address(None, address as i64),
                    _ => return None,
                },
            },
            Token::Punct('!') => match self.lexer.advance().ok()? {
                Token::Word(name) if is_name(name) => Operand::Not((self.resolve)(name)),
                _ => return None,
            },
            Token::Punct('-') if depth <= MAX_DEPTH => match self.term(depth + 1)? {
                Operand::Integer(bits) => Operand::Integer(bits.wrapping_neg()),
                Operand::Double(value) => Operand::Double(-value),
                _ => return None,
            },
            Token::Word("_") => Operand::Sink,
            Token::Word(name) if is_name(name) => self.after_name(name)?,
            Token::Word(digits) => self.number(digits, start)?,
            _ => return None,
        })
    }

    fn items(&mut self, end: char, depth: usize) -> Option<Vec<Operand<'a>>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            if depth >= MAX_DEPTH || !(items.is_empty() || self.eat(',')) {
                return None;
            }
            items.push(self.operand(depth + 1)?);
        }
        Some(items)
    }

    fn after_name(&mut self, name: &'a str) -> Option<Operand<'a>> {
        let symbol = (self.resolve)(name);
        if let Some(part) = self.lexer.directive().ok()? {
            return Some(Operand::Component(symbol, part));
        }
        if !self.eat('+') && self.lexer.token != Token::Punct('-') {
            return Some(Operand::Symbol(symbol));
        }
        let is_negative = self.eat('-');
        let Token::Word(digits) = self.lexer.advance().ok()? else { return None };
        let offset = integer(digits)? as i64;
        Some(Operand::Sum(symbol, if is_negative { offset.wrapping_neg() } else { offset }))
    }

    fn number(&mut self, digits: &str, start: usize) -> Option<Operand<'a>> {
        let bits = || u64::from_str_radix(&digits[2..], 16).ok();
        match (digits.as_bytes(), digits.len()) {
            ([b'0', b'f' | b'F', ..], 10) => Some(Operand::Single(f32::from_bits(bits()? as u32))),
            ([b'0', b'd' | b'D', ..], 18) => Some(Operand::Double(f64::from_bits(bits()?))),
            _ => {
                // The lexer cuts `1.5e-3` into four tokens.
                while let Token::Directive(_) | Token::Word(_) | Token::Punct('+' | '-') =
                    self.lexer.token
                {
                    self.lexer.advance().ok()?;
                }
                match self.lexer.text_from(start) {
                    text if text.contains('.') => text.parse().ok().map(Operand::Double),
                    text => integer(text).map(Operand::Integer),
                }
            }
        }
    }

    fn eat(&mut self, c: char) -> bool {
        self.lexer.eat(c).unwrap_or(false)
    }
}

fn is_name(word: &str) -> bool {
    !word.starts_with(|c: char| c.is_ascii_digit()) && word != "WARP_SZ"
}
