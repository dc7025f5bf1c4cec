//! The bytes that a variable begins with.

use super::Declaration;
use crate::lexer::{Lexer, Token, integer};
use crate::{Error, Kind, Result, Type};

/// The most bytes of a `name[][N]`, whose size a few characters can make huge.
const MAX_UNSIZED: usize = 1 << 30;

/// The bytes that the initialiser of `declaration` lists. The rest of the variable is zero. For
/// `name[]`, their count is the variable's size.
///
/// `address_of` gives the address of a variable or a function, for `name` and for `generic(name)`.
///
/// The values follow each other whatever the braces say. PTX's manual pads a short inner list, but
/// ptxas does not.
pub fn initial_bytes(
    declaration: &Declaration,
    address_of: &mut dyn FnMut(&str) -> Option<u64>,
) -> Result<Vec<u8>> {
    let Some(text) = declaration.initialiser else { return Ok(Vec::new()) };
    let mut reader = Reader { lexer: Lexer::new(text)?, ty: declaration.ty, address_of };
    let (mut bytes, items) = reader.values()?;
    if declaration.size == 0 {
        let size = declaration.item_size.saturating_mul(items);
        if size > MAX_UNSIZED {
            let what = "bytes in an array without a size; give its size";
            return Err(Error::Limit { what, limit: MAX_UNSIZED });
        }
        bytes.resize(size.max(bytes.len()), 0);
    } else if bytes.len() > declaration.size {
        let name = declaration.name;
        return Err(reader.lexer.error(format!("`{name:.80}` has more values than elements")));
    }
    Ok(bytes)
}

struct Reader<'a, 'f> {
    lexer: Lexer<'a>,
    ty: Type,
    address_of: &'f mut dyn FnMut(&str) -> Option<u64>,
}

impl Reader<'_, '_> {
    /// The bytes of all the values, and the number of items in the outermost list.
    fn values(&mut self) -> Result<(Vec<u8>, usize)> {
        let (mut bytes, mut items, mut depth) = (Vec::new(), 0, 0_usize);
        loop {
            while self.lexer.eat('{')? {
                depth += 1;
            }
            if self.lexer.token != Token::Punct('}') {
                bytes.extend(&u128::from(self.value()?).to_le_bytes()[..self.ty.bytes()]);
            }
            while depth > 0 && self.lexer.eat('}')? {
                depth -= 1;
            }
            items += usize::from(depth <= 1);
            match (depth, self.lexer.token) {
                (0, Token::End) => return Ok((bytes, items)),
                (0, _) => return Err(self.lexer.expected("`;`")),
                _ => self.lexer.punct(',')?,
            }
        }
    }

    fn value(&mut self) -> Result<u64> {
        if let Some(bits) = self.float()? {
            return Ok(bits);
        }
        let first = self.term()?;
        if !self.lexer.eat('(')? {
            return self.sum(first);
        }
        // A mask, as in `0xFF00(name)`, picks one byte.
        let inner = self.term()?;
        let masked = self.sum(inner)? & first;
        self.lexer.punct(')')?;
        Ok(masked.unbounded_shr(first.trailing_zeros()))
    }

    /// Reads a float, if one comes next.
    fn float(&mut self) -> Result<Option<u64>> {
        if !matches!(self.ty.kind, Kind::Float | Kind::Bits) || self.ty.bits < 32 {
            return Ok(None);
        }
        // The lexer cuts `-1.5e-3` into five tokens.
        let mut ahead = self.lexer.clone();
        let is_negative = ahead.eat('-')?;
        let start = ahead.offset();
        ahead.advance()?;
        while let Token::Directive(_) | Token::Word(_) | Token::Punct('+' | '-') = ahead.token {
            ahead.advance()?;
        }
        let text = ahead.text_from(start);
        let digits = || u64::from_str_radix(&text[2..], 16).ok();
        let of_double = |value: f64| {
            let value = if is_negative { -value } else { value };
            if self.ty.bits == 32 { (value as f32).to_bits().into() } else { value.to_bits() }
        };
        let bits = match (text.as_bytes(), text.len()) {
            // ptxas keeps these bits even in an `.f64`.
            ([b'0', b'f' | b'F', ..], 10) if !is_negative => digits(),
            ([b'0', b'd' | b'D', ..], 18) => digits().map(f64::from_bits).map(of_double),
            ([b'0'..=b'9' | b'.', ..], _) if text.contains(['.', 'e', 'E']) => {
                text.parse().ok().map(of_double)
            }
            _ => None,
        };
        match bits {
            Some(_) => self.lexer = ahead,
            None if self.ty.kind == Kind::Float => return Err(self.lexer.expected("a float")),
            None => {}
        }
        Ok(bits)
    }

    /// Adds the terms that come next to `first`.
    fn sum(&mut self, first: u64) -> Result<u64> {
        let mut sum = first;
        while self.lexer.eat('+')? || self.lexer.token == Token::Punct('-') {
            sum = sum.wrapping_add(self.term()?);
        }
        Ok(sum)
    }

    /// `7`, `name` or `generic(name)`, perhaps after a minus.
    fn term(&mut self) -> Result<u64> {
        let is_negative = self.lexer.eat('-')?;
        let value = match self.lexer.token {
            Token::Word(word) if integer(word).is_some() => self.lexer.number()?,
            _ => self.address()?,
        };
        Ok(if is_negative { value.wrapping_neg() } else { value })
    }

    fn address(&mut self) -> Result<u64> {
        let mut name = self.lexer.name()?;
        if name == "generic" && self.lexer.eat('(')? {
            name = self.lexer.name()?;
            self.lexer.punct(')')?;
        }
        (self.address_of)(name).ok_or_else(|| {
            self.lexer.error(format!("`{name:.80}` is no variable or function of this module"))
        })
    }
}
