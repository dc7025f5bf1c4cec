//! What plain PTX says of a parameter or a variable.

use std::fmt;

use super::lexer::{Lexer, Token};
use crate::error::Result;
use crate::image::limits::TYPE_SIZE;
use crate::model::{Scalar, Shape, Type};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Declared {
    pub size: usize,
    /// `None` for a declaration that was read from a cubin, or that the driver gave.
    pub align: Option<usize>,
    pub class: Class,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Class {
    /// `.uN` or `.sN`. Compilers write `.u` for either sign, and up to sm_90 for pointers.
    Integer,
    Float,
    BFloat,
    /// `.ptr`; Triton's are `.global` too.
    Pointer {
        global: bool,
    },
    /// `.bN`, which says nothing of the kind.
    Bits,
    /// `name[N]`: a struct, a vector, a `__half` or an `__int128`.
    Aggregate,
}

/// The kind as a letter, the size and the alignment.
pub(crate) type Fingerprint = (u8, usize, usize);

impl Declared {
    /// What a cubin or the driver shows. A size that no register has must be an aggregate's.
    #[cfg(any(feature = "binaries", feature = "cudarc"))]
    pub fn of_size(size: usize) -> Self {
        let class = if matches!(size, 1 | 2 | 4 | 8 | 16) { Class::Bits } else { Class::Aggregate };
        Self { size, align: None, class }
    }

    /// Reads the directives, the name and the dimensions. The size is 0 for `name[]`.
    pub(super) fn parse<'a>(lexer: &mut Lexer<'a>) -> Result<(&'a str, Self)> {
        Self::parse_element(lexer)?.parse_name(lexer)
    }

    pub fn parse_element(lexer: &mut Lexer) -> Result<Self> {
        let (mut element, mut align, mut lanes) = (None, None, 1);
        let (mut is_pointer, mut global) = (false, false);
        while let Token::Directive(directive) = lexer.token {
            let scalar = scalar(directive);
            if scalar.is_none() && element.is_none() && !is_modifier(directive) {
                return Err(lexer.expected("a type such as `.u32`"));
            }
            lexer.advance()?;
            match directive {
                // After `.ptr`, the alignment is the pointee's.
                "align" if is_pointer => _ = lexer.number::<u32>()?,
                "align" => align = Some(alignment(lexer)?),
                "ptr" => (is_pointer, global) = (true, false),
                "global" => global = true,
                "v2" => lanes = 2,
                "v4" => lanes = 4,
                "v8" => lanes = 8,
                "attribute" => super::skip_parentheses(lexer)?,
                _ => element = element.or(scalar),
            }
        }
        let (size, class) = element.ok_or_else(|| lexer.expected("a type such as `.u32`"))?;
        let class = if lanes > 1 {
            Class::Aggregate
        } else if is_pointer {
            Class::Pointer { global }
        } else {
            class
        };
        Ok(Self { size: size * lanes, align: align.or(Some(size * lanes)), class })
    }

    pub fn parse_name<'a>(mut self, lexer: &mut Lexer<'a>) -> Result<(&'a str, Self)> {
        let name = lexer.name()?;
        while lexer.eat('[')? {
            let is_open = lexer.token == Token::Punct(']');
            let len = if is_open { 0 } else { lexer.number()? };
            let size = self.size.checked_mul(len).filter(|&size| size <= TYPE_SIZE);
            self.size = size.ok_or_else(|| lexer.error(format!("`{name}` is over 2^40 bytes")))?;
            self.class = Class::Aggregate;
            lexer.punct(']')?;
        }
        Ok((name, self))
    }

    /// Whether a compiler could have made this declaration of `ty`.
    pub fn fits(&self, ty: Type<'_>) -> bool {
        let is_float = ty.scalar().is_some_and(Scalar::is_float);
        let is_pointer = ty.pointee().is_some();
        ty.size == self.size
            && ty.shape != Shape::Unknown
            && match self.class {
                Class::Integer => !is_float && !ty.is_composite(),
                Class::Float | Class::BFloat => is_float,
                Class::Pointer { .. } => is_pointer,
                Class::Bits => true,
                Class::Aggregate => !is_pointer,
            }
    }

    /// What two builds of one source agree on. That leaves out `.ptr`, which optimisers add.
    pub fn fingerprint(&self) -> Fingerprint {
        let class = match self.class {
            Class::Integer | Class::Pointer { .. } | Class::Bits => b'i',
            Class::Float | Class::BFloat => b'f',
            Class::Aggregate => b'a',
        };
        (class, self.size, self.align.unwrap_or(0))
    }

    /// This declaration, if it agrees with `stored`. A cubin's has only a size to agree on, and
    /// takes the rest from `stored`.
    pub fn matched_with(self, stored: Fingerprint) -> Option<Self> {
        let (letter, _, align) = stored;
        let mut declared = self;
        if declared.align.is_none() && align.is_power_of_two() {
            declared.align = Some(align);
            declared.class = match letter {
                b'f' => Class::Float,
                b'a' => Class::Aggregate,
                _ => Class::Bits,
            };
        }
        if declared.align.is_none() || declared.fingerprint() != stored {
            return None;
        }
        Some(declared)
    }
}

impl fmt::Display for Declared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = self.size * 8;
        match self.class {
            Class::Integer => write!(f, ".u{bits}"),
            Class::Float => write!(f, ".f{bits}"),
            Class::BFloat => write!(f, ".bf{bits}"),
            Class::Pointer { .. } => write!(f, ".u{bits} .ptr"),
            Class::Bits => write!(f, ".b{bits}"),
            Class::Aggregate => write!(f, ".b8[{}]", self.size),
        }
    }
}

fn alignment(lexer: &mut Lexer) -> Result<usize> {
    match lexer.number::<u32>()? {
        align if align.is_power_of_two() => Ok(align as usize),
        align => Err(lexer.error(format!("the alignment {align} is not a power of two"))),
    }
}

fn is_modifier(directive: &str) -> bool {
    matches!(directive, "align" | "v2" | "v4" | "v8" | "attribute")
}

fn scalar(directive: &str) -> Option<(usize, Class)> {
    Some(match directive {
        "u8" | "s8" => (1, Class::Integer),
        "u16" | "s16" => (2, Class::Integer),
        "u32" | "s32" => (4, Class::Integer),
        "u64" | "s64" => (8, Class::Integer),
        "f16" => (2, Class::Float),
        "bf16" => (2, Class::BFloat),
        "f32" => (4, Class::Float),
        "f64" => (8, Class::Float),
        "b8" | "pred" => (1, Class::Bits),
        "b16" => (2, Class::Bits),
        "b32" | "f16x2" | "bf16x2" => (4, Class::Bits),
        "b64" | "texref" | "surfref" | "samplerref" => (8, Class::Bits),
        "b128" => (16, Class::Bits),
        _ => return None,
    })
}
