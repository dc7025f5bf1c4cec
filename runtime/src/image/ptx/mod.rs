//! The declarations of a PTX file. Bodies are found but not read.

mod declaration;
pub(crate) mod lexer;
mod scan;
pub(crate) mod source;

use std::collections::HashMap;

pub(crate) use declaration::{Class, Declared, Fingerprint};
use lexer::{Lexer, Token};

use super::comment::is_types_symbol;
use super::limits::{PARAMETERS_PER_SYMBOL, SYMBOLS};
use crate::error::Result;

#[derive(Default)]
pub(crate) struct Ptx<'a> {
    /// Whether `.target` says `debug`.
    pub is_debug: bool,
    /// The architecture that `.target` names, such as `sm_80`.
    pub target: Option<&'a str>,
    pub entries: Vec<Entry<'a>>,
    /// Where each symbol is among `entries`.
    pub positions: HashMap<&'a str, usize>,
    /// The name and body of each `.func`.
    pub functions: Vec<(&'a str, &'a str)>,
    /// Variables in `.global` and `.const` space.
    pub variables: Vec<(&'a str, Declared)>,
    /// The name, without its dot, and the contents of each `.section`.
    pub sections: Vec<(&'a str, &'a str)>,
    /// The text from the type comment onwards.
    pub comment: Option<&'a str>,
    /// The initialiser of each array that holds types. These are not among `variables`.
    pub type_arrays: Vec<&'a str>,
    /// The bytes that the module takes in its file, where it may be compressed. Limits grow with it.
    pub stored_size: usize,
    /// The symbols and parameters so far, with a symbol counted as `PARAMETERS_PER_SYMBOL`.
    weight: usize,
}

pub(crate) struct Entry<'a> {
    pub symbol: &'a str,
    pub parameters: Vec<Declared>,
    pub bounds: LaunchBounds,
    pub body: &'a str,
}

/// The blocks and clusters that a kernel was compiled for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaunchBounds {
    /// `.maxntid`, from `__launch_bounds__`. Only the product of the three counts.
    pub max_block: Option<[u32; 3]>,
    /// `.reqntid`, which Triton sets from `num_warps`.
    pub required_block: Option<[u32; 3]>,
    /// `.reqnctapercluster`, from `__cluster_dims__`.
    pub cluster: Option<[u32; 3]>,
    /// `.blocksareclusters`, from `__block_size__`: the launch's grid counts clusters, not blocks.
    pub(crate) grid_counts_clusters: bool,
}

impl<'a> Ptx<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        Self::parse_stored(text, text.len())
    }

    /// Parses `text`, which took `stored_size` bytes before it was decompressed.
    pub fn parse_stored(text: &'a str, stored_size: usize) -> Result<Self> {
        let mut lexer = Lexer::new(text)?;
        if lexer.token != Token::Directive("version") {
            return Err(source::not_ptx(text));
        }
        let mut ptx = Self::empty(stored_size);
        while lexer.token != Token::End {
            ptx.statement(&mut lexer)?;
        }
        ptx.comment = lexer.type_comment;
        Ok(ptx)
    }

    pub fn empty(stored_size: usize) -> Self {
        Self { stored_size, ..Self::default() }
    }

    /// Counts what is about to be kept, and refuses it past the limit.
    pub fn admit(&mut self, symbols: usize, parameters: usize) -> Result<()> {
        self.weight += symbols * PARAMETERS_PER_SYMBOL + parameters;
        SYMBOLS.for_stored(self.stored_size).check(self.weight / PARAMETERS_PER_SYMBOL)
    }

    fn statement(&mut self, lexer: &mut Lexer<'a>) -> Result<()> {
        if is_label(lexer.clone()) {
            lexer.advance()?;
            return lexer.punct(':');
        }
        let Some(directive) = lexer.directive()? else {
            return lexer.punct(';').map_err(|_| lexer.expected("a directive"));
        };
        match directive {
            "visible" | "weak" | "common" => {}
            "version" => {
                lexer.number::<u32>()?;
                lexer.directive()?.ok_or_else(|| lexer.expected("a version such as `8.0`"))?;
            }
            "address_size" => _ = lexer.number::<u32>()?,
            "target" => each_listed(lexer, |lexer| {
                match lexer.name()? {
                    "debug" => self.is_debug = true,
                    word if word.starts_with("sm_") => self.target = Some(word),
                    _ => {}
                }
                Ok(())
            })?,
            "entry" => {
                if let Some(entry) = self.entry(lexer)? {
                    self.admit(1, 0)?;
                    if self.positions.insert(entry.symbol, self.entries.len()).is_some() {
                        return Err(lexer.error(format!("`{:.80}` is defined twice", entry.symbol)));
                    }
                    self.entries.push(entry);
                }
            }
            "func" => {
                if let Some(function) = function(lexer)? {
                    self.admit(1, 0)?;
                    self.functions.push(function);
                }
            }
            "global" | "const" => self.variable(lexer)?,
            "section" => {
                let name = match lexer.directive()? {
                    Some(name) => name,
                    None => lexer.name()?,
                };
                self.admit(1, 0)?;
                self.sections.push((name, lexer.block()?));
            }
            "extern" if matches!(lexer.token, Token::Directive("func" | "entry")) => {}
            "extern" | "shared" | "local" | "tex" | "alias" | "pragma" => skip_statement(lexer)?,
            // `.file`, and whatever a later PTX adds.
            _ => skip_operands(lexer)?,
        }
        Ok(())
    }

    fn variable(&mut self, lexer: &mut Lexer<'a>) -> Result<()> {
        if !is_simple_variable(lexer.clone())? {
            return skip_statement(lexer);
        }
        let element = Declared::parse_element(lexer)?;
        each_listed(lexer, |lexer| {
            self.admit(1, 0)?;
            let (name, declared) = element.parse_name(lexer)?;
            if lexer.eat('=')? {
                if is_types_symbol(name) && lexer.token == Token::Punct('{') {
                    self.type_arrays.push(lexer.block()?);
                }
                skip_until(lexer, &[',', ';'])?;
            }
            if declared.size > 0 && !is_types_symbol(name) {
                self.variables.push((name, declared));
            }
            Ok(())
        })?;
        lexer.punct(';')
    }

    /// `None` for a declaration without a body.
    fn entry(&mut self, lexer: &mut Lexer<'a>) -> Result<Option<Entry<'a>>> {
        let symbol = lexer.name()?;
        let mut parameters = Vec::new();
        if lexer.eat('(')? && !lexer.eat(')')? {
            parameters.reserve(8);
            each_listed(lexer, |lexer| {
                if lexer.token != Token::Directive("param") {
                    return Err(lexer.expected("`.param`"));
                }
                lexer.advance()?;
                self.admit(0, 1)?;
                parameters.push(Declared::parse(lexer)?.1);
                Ok(())
            })?;
            lexer.punct(')')?;
        }
        let bounds = bounds(lexer)?;
        let entry = |body| Entry { symbol, parameters, bounds, body };
        Ok(body(lexer)?.map(entry))
    }
}

/// Whether a label comes next. rustc leaves one between its debug sections.
fn is_label(mut lexer: Lexer) -> bool {
    matches!(lexer.token, Token::Word(_))
        && lexer.advance().is_ok()
        && lexer.token == Token::Punct(':')
}

/// Whether a variable comes next whose size we can read: not a texture, `name<4>` or `name[2*4]`.
fn is_simple_variable(mut lexer: Lexer) -> Result<bool> {
    loop {
        match lexer.advance()? {
            Token::Punct(';' | '=') | Token::End => return Ok(true),
            Token::Punct('[' | ']' | '(' | ')' | ',') => {}
            Token::Punct(_) | Token::Directive("texref" | "surfref" | "samplerref") => {
                return Ok(false);
            }
            _ => {}
        }
    }
}

fn function<'a>(lexer: &mut Lexer<'a>) -> Result<Option<(&'a str, &'a str)>> {
    while lexer.directive()?.is_some() || lexer.token == Token::Punct('(') {
        skip_parentheses(lexer)?;
    }
    let name = lexer.name()?;
    skip_parentheses(lexer)?;
    bounds(lexer)?;
    Ok(body(lexer)?.map(|body| (name, body)))
}

/// The directives between the parameters and the body.
fn bounds(lexer: &mut Lexer) -> Result<LaunchBounds> {
    let mut bounds = LaunchBounds::default();
    while let Some(directive) = lexer.directive()? {
        match directive {
            "maxntid" => bounds.max_block = Some(dimensions(lexer)?),
            "reqntid" => bounds.required_block = Some(dimensions(lexer)?),
            "reqnctapercluster" => bounds.cluster = Some(dimensions(lexer)?),
            "blocksareclusters" => bounds.grid_counts_clusters = true,
            "pragma" => skip_statement(lexer)?,
            "entry" | "func" | "visible" => return Err(lexer.error("a function above has no body")),
            _ => skip_operands(lexer)?,
        }
    }
    Ok(bounds)
}

pub(crate) fn dimensions(lexer: &mut Lexer) -> Result<[u32; 3]> {
    let mut dimensions = [1; 3];
    for dimension in &mut dimensions {
        *dimension = lexer.number()?;
        if !lexer.eat(',')? {
            return Ok(dimensions);
        }
    }
    Err(lexer.error("a launch bound has at most three dimensions"))
}

fn body<'a>(lexer: &mut Lexer<'a>) -> Result<Option<&'a str>> {
    if lexer.eat(';')? {
        return Ok(None);
    }
    Ok(Some(lexer.block()?))
}

/// Reads one item or more, with commas between.
fn each_listed<'a>(
    lexer: &mut Lexer<'a>,
    mut item: impl FnMut(&mut Lexer<'a>) -> Result<()>,
) -> Result<()> {
    item(lexer)?;
    while lexer.eat(',')? {
        item(lexer)?;
    }
    Ok(())
}

fn skip_operands(lexer: &mut Lexer) -> Result<()> {
    while matches!(lexer.token, Token::Word(_) | Token::String | Token::Punct(',')) {
        lexer.advance()?;
    }
    Ok(())
}

fn skip_statement(lexer: &mut Lexer) -> Result<()> {
    skip_until(lexer, &[';'])?;
    lexer.punct(';')
}

fn skip_until(lexer: &mut Lexer, ends: &[char]) -> Result<()> {
    loop {
        match lexer.token {
            Token::Punct(c) if ends.contains(&c) => return Ok(()),
            Token::Punct('{') => _ = lexer.block()?,
            Token::End | Token::Directive("entry" | "func") => return Err(lexer.expected("`;`")),
            _ => _ = lexer.advance()?,
        }
    }
}

/// Passes `( ... )`, if that comes next.
fn skip_parentheses(lexer: &mut Lexer) -> Result<()> {
    let mut depth = usize::from(lexer.eat('(')?);
    while depth > 0 {
        match lexer.token {
            Token::Punct('(') => depth += 1,
            Token::Punct(')') => depth -= 1,
            Token::End | Token::Punct('{' | ';') => return Err(lexer.expected("`)`")),
            _ => {}
        }
        lexer.advance()?;
    }
    Ok(())
}
