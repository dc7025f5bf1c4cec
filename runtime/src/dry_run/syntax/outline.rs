//! Where a module's functions are, and what their bodies may refer to outside themselves.

use std::collections::HashMap;
use std::ops::Range;

use super::function::{Storage, Variable, variables};
use crate::error::Result;
use crate::image::ptx::lexer::{Lexer, Token};

#[derive(Default)]
pub(crate) struct Outline {
    /// For each kernel, the text from after its `.entry` to the end of its body.
    pub kernels: HashMap<String, Range<usize>>,
    /// The same for each device function that has a body.
    pub functions: HashMap<String, Range<usize>>,
    pub shared: HashMap<String, Variable>,
    /// The name of each source file without its folders, by the number that `.loc` uses.
    pub files: HashMap<u32, String>,
}

impl Outline {
    pub fn parse(text: &str) -> Result<Self> {
        let mut lexer = Lexer::new(text)?;
        let mut outline = Self::default();
        let mut previous = Token::End;
        loop {
            if lexer.token == Token::Punct('{') {
                lexer.block()?;
                continue;
            }
            let token = lexer.advance()?;
            match token {
                Token::End => return Ok(outline),
                Token::Directive("entry") => outline.kernels.extend(definition(&mut lexer)?),
                Token::Directive("func") => outline.functions.extend(definition(&mut lexer)?),
                Token::Directive("file") => outline.file(&mut lexer)?,
                Token::Directive("shared") => {
                    let storage = Storage::shared(previous == Token::Directive("extern"));
                    for (name, variable) in variables(&mut lexer, storage)? {
                        outline.shared.insert(name.to_owned(), variable);
                    }
                }
                _ => {}
            }
            previous = token;
        }
    }

    fn file(&mut self, lexer: &mut Lexer) -> Result<()> {
        let number = lexer.number()?;
        let mut path = "";
        // Some compilers write the folder and the name as two strings.
        while lexer.token == Token::String {
            path = lexer.spelling().trim_matches('"');
            lexer.advance()?;
        }
        let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
        self.files.insert(number, name.to_owned());
        Ok(())
    }
}

/// Passes a function, and returns its name and where it is. A prototype gives `None`.
fn definition(lexer: &mut Lexer) -> Result<Option<(String, Range<usize>)>> {
    let start = lexer.offset();
    let mut name = None;
    let mut depth = 0_usize;
    loop {
        match lexer.token {
            Token::Punct('{') => {
                let end = lexer.offset() + lexer.block()?.len() + "{}".len();
                return Ok(name.map(|name: &str| (name.to_owned(), start..end)));
            }
            Token::Punct(';') | Token::End => return Ok(None),
            Token::Punct('(') => depth += 1,
            Token::Punct(')') => depth = depth.saturating_sub(1),
            Token::Word(word) if depth == 0 => name = name.or(Some(word)),
            // Its `;` does not end the function.
            Token::Directive("pragma") => {
                while !matches!(lexer.token, Token::Punct(';') | Token::End) {
                    lexer.advance()?;
                }
            }
            _ => {}
        }
        lexer.advance()?;
    }
}
