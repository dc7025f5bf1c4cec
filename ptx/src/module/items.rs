//! The parser of everything outside a body.

use super::declaration::Declaration;
use super::function::{Function, skip_operands};
use crate::lexer::{Lexer, Token};
use crate::{Error, Result};

/// One thing at the top level of a module.
#[derive(Debug)]
pub enum Item<'a> {
    /// `.target`.
    Target {
        /// Such as `sm_80`.
        architecture: Option<&'a str>,
        /// Whether it says `debug`.
        is_debug: bool,
    },
    /// A kernel or a device function that has a body.
    Function(Function<'a>),
    /// One variable, also where a statement declares several.
    Variable(Declaration<'a>),
    /// `.alias`.
    Alias {
        /// The name that it adds.
        name: &'a str,
        /// The function that the name stands for.
        function: &'a str,
    },
    /// `.section`, whose contents [`data::assemble`](super::data::assemble) reads.
    Section {
        /// Without its dot.
        name: &'a str,
        /// What is between the braces.
        contents: &'a str,
    },
    /// `.file`.
    File {
        /// What `.loc` calls it.
        number: u32,
        /// As the text has it, with any escapes. Of a folder and a name, it is the name.
        path: &'a str,
    },
}

/// A module's items, in the text's order. It ends after the first error.
#[derive(Debug)]
pub struct Items<'a> {
    lexer: Lexer<'a>,
    /// In the middle of `.global .u32 a, b;`, what the next name is declared as.
    listing: Option<Declaration<'a>>,
    has_ended: bool,
    /// What `.version` has said.
    pub(super) version: (u32, u32),
}

impl<'a> Iterator for Items<'a> {
    type Item = Result<Item<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.has_ended {
            if let Some(item) = self.statement().transpose() {
                self.has_ended = item.is_err();
                return Some(item);
            }
        }
        None
    }
}

impl<'a> Items<'a> {
    /// Begins to read `text`, which has no byte order mark. `mark` is for [`marked`](Self::marked).
    pub fn new(text: &'a str, mark: Option<&'a str>) -> Result<Self> {
        let lexer = Lexer::starting_at(text, (0, 1), mark)?;
        if lexer.token != Token::Directive("version") {
            return Err(Error::NotPtx);
        }
        Ok(Self { lexer, listing: None, has_ended: false, version: (0, 0) })
    }

    /// The offset of the last line comment so far, outside any braces, that begins with the mark. A
    /// tool can keep its own data there.
    pub fn marked(&self) -> Option<usize> {
        self.lexer.marked
    }

    /// `None` for a statement that makes no item.
    fn statement(&mut self) -> Result<Option<Item<'a>>> {
        if let Some(element) = self.listing.take() {
            return self.variable(element);
        }
        if let Some(element) = Declaration::parse_start(&mut self.lexer)? {
            return self.variable(element);
        }
        let lexer = &mut self.lexer;
        // rustc leaves a label between its debug sections.
        if let Token::Word(_) = lexer.token {
            let not_a_label = lexer.clone();
            lexer.advance()?;
            return if lexer.eat(':')? {
                Ok(None)
            } else {
                Err(not_a_label.expected("a directive"))
            };
        }
        let Some(directive) = lexer.directive()? else {
            self.has_ended = lexer.token == Token::End;
            if !self.has_ended && !lexer.eat(';')? {
                return Err(lexer.expected("a directive"));
            }
            return Ok(None);
        };
        match directive {
            "version" => {
                let major = lexer.number()?;
                let minor = lexer.directive()?.and_then(|digits| digits.parse().ok());
                let minor = minor.ok_or_else(|| lexer.expected("a version such as `8.0`"))?;
                self.version = (major, minor);
            }
            "address_size" => _ = lexer.number::<u32>()?,
            "target" => return target(lexer).map(Some),
            "entry" | "func" => {
                return Ok(Function::parse(lexer, directive == "entry")?.map(Item::Function));
            }
            "section" => {
                let name = match lexer.directive()? {
                    Some(name) => name,
                    None => lexer.name()?,
                };
                return Ok(Some(Item::Section { name, contents: lexer.block()? }));
            }
            "file" => return file(lexer).map(Some),
            "alias" => return alias(lexer).map(Some),
            "pragma" => lexer.skip_statement()?,
            // Whatever a later PTX adds.
            _ => skip_operands(lexer)?,
        }
        Ok(None)
    }

    fn variable(&mut self, element: Declaration<'a>) -> Result<Option<Item<'a>>> {
        let variable = element.parse_name(&mut self.lexer)?;
        if self.lexer.eat(',')? {
            self.listing = Some(element);
        } else {
            self.lexer.punct(';')?;
        }
        Ok(Some(Item::Variable(variable)))
    }
}

fn target<'a>(lexer: &mut Lexer<'a>) -> Result<Item<'a>> {
    let (mut architecture, mut is_debug) = (None, false);
    lexer.each_listed(|lexer| {
        match lexer.name()? {
            "debug" => is_debug = true,
            word if word.starts_with("sm_") => architecture = Some(word),
            _ => {}
        }
        Ok(())
    })?;
    Ok(Item::Target { architecture, is_debug })
}

fn alias<'a>(lexer: &mut Lexer<'a>) -> Result<Item<'a>> {
    let name = lexer.name()?;
    lexer.punct(',')?;
    let function = lexer.name()?;
    lexer.punct(';')?;
    Ok(Item::Alias { name, function })
}

fn file<'a>(lexer: &mut Lexer<'a>) -> Result<Item<'a>> {
    let (number, mut path) = (lexer.number()?, "");
    while lexer.token == Token::String {
        let start = lexer.offset();
        lexer.advance()?;
        path = lexer.text_from(start).trim_matches('"');
    }
    // The file's time and size may follow.
    while lexer.eat(',')? {
        lexer.advance()?;
    }
    Ok(Item::File { number, path })
}
