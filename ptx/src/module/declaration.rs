//! The declaration of a parameter, a variable or a register.

use crate::lexer::{Lexer, Token};
use crate::{Result, Space, Type};

/// The most bytes that one name may stand for. A sum or a product with a count stays in range.
pub const MAX_SIZE: usize = 1 << 40;

/// One name, as in `.shared .align 16 .b8 tile[64]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Declaration<'a> {
    /// Of a family, such as `%r<9>`, this is the part before the number.
    pub name: &'a str,
    /// Where it is.
    pub space: Space,
    /// The type of each lane of each element.
    pub ty: Type,
    /// 4 for `.v4`, and 1 for a scalar.
    pub lanes: u8,
    /// Whether dimensions follow the name.
    pub is_array: bool,
    /// In bytes. It is 0 for `name[]`.
    pub size: usize,
    /// In bytes.
    pub align: usize,
    /// For a parameter with `.ptr`, where it points.
    pub points_to: Option<Space>,
    /// Whether it is another module's, or is the dynamic shared memory.
    pub is_extern: bool,
    /// The `N` of `%r<N>`, which declares `%r0` and the names after it.
    pub family: Option<u32>,
    /// What follows the `=`.
    pub initialiser: Option<&'a str>,
    /// The bytes in `name[0]`, or in the whole if it is no array.
    pub(crate) item_size: usize,
}

impl<'a> Declaration<'a> {
    /// Reads the start of a statement of variables. `None` if another statement comes next, of which
    /// only the linkage has then been passed.
    pub(crate) fn parse_start(lexer: &mut Lexer) -> Result<Option<Self>> {
        let mut is_extern = false;
        while let Token::Directive(linkage @ ("extern" | "visible" | "weak" | "common")) =
            lexer.token
        {
            is_extern |= linkage == "extern";
            lexer.advance()?;
        }
        match lexer.token {
            Token::Directive(word) if is_modifier(word) || Space::parse(word).is_some() => {
                Ok(Some(Self { is_extern, ..Self::parse_element(lexer)? }))
            }
            _ => Ok(None),
        }
    }

    /// Reads the directives that all the names of a statement share.
    pub(super) fn parse_element(lexer: &mut Lexer) -> Result<Self> {
        let (mut space, mut ty, mut align, mut lanes, mut points_to) = (None, None, None, 1, None);
        while let Token::Directive(directive) = lexer.token {
            let named_space = Space::parse(directive);
            let named_type = if named_space.is_none() { Type::parse(directive) } else { None };
            if ty.or(named_type).is_none() && named_space.is_none() && !is_modifier(directive) {
                break;
            }
            lexer.advance()?;
            match directive {
                _ if named_type.is_some() => ty = ty.or(named_type),
                _ if named_space.is_some() && points_to.is_some() => points_to = named_space,
                // After `.ptr`, the alignment is the pointee's.
                "align" if points_to.is_some() => _ = lexer.number::<u32>()?,
                "align" => align = Some(alignment(lexer)?),
                "ptr" => points_to = Some(Space::Generic),
                "v2" => lanes = 2,
                "v4" => lanes = 4,
                "v8" => lanes = 8,
                "attribute" => lexer.skip_parentheses()?,
                _ => space = space.or(named_space),
            }
        }
        let space = space.ok_or_else(|| lexer.expected("`.param` or another state space"))?;
        let ty = ty.ok_or_else(|| lexer.expected("a type such as `.u32`"))?;
        let size = ty.bytes() * usize::from(lanes);
        Ok(Self {
            name: "",
            space,
            ty,
            lanes,
            is_array: false,
            size,
            align: align.unwrap_or(size),
            points_to,
            is_extern: false,
            family: None,
            initialiser: None,
            item_size: size,
        })
    }

    /// Reads one name of this element, with its dimensions and its initialiser.
    pub(crate) fn parse_name(mut self, lexer: &mut Lexer<'a>) -> Result<Self> {
        let name = lexer.name()?;
        self.name = name;
        if lexer.eat('<')? {
            self.family = Some(lexer.number()?);
            lexer.punct('>')?;
        }
        while lexer.eat('[')? {
            let len = if lexer.token == Token::Punct(']') { 0 } else { lexer.number()? };
            let size = self.size.checked_mul(len).filter(|&size| size <= MAX_SIZE);
            self.size =
                size.ok_or_else(|| lexer.error(format!("`{name:.80}` is over 2^40 bytes")))?;
            if self.is_array {
                self.item_size = self.item_size.saturating_mul(len);
            }
            self.is_array = true;
            lexer.punct(']')?;
        }
        if lexer.eat('=')? {
            let start = lexer.offset();
            lexer.skip_until(&[',', ';'])?;
            self.initialiser = (lexer.offset() > start).then(|| lexer.text_from(start));
        }
        Ok(self)
    }
}

fn is_modifier(word: &str) -> bool {
    matches!(word, "align" | "v2" | "v4" | "v8" | "attribute")
}

fn alignment(lexer: &mut Lexer) -> Result<usize> {
    match lexer.number::<u32>()? {
        align if align.is_power_of_two() => Ok(align as usize),
        align => Err(lexer.error(format!("the alignment {align} is not a power of two"))),
    }
}
