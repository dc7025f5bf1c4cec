//! One function: its parameters, and its body as a list of statements.

use std::ops::Range;

use super::operand::{Operand, operands};
use crate::error::Result;
use crate::image::ptx::lexer::{Lexer, Token};
use crate::image::ptx::{Declared, dimensions};

/// The deepest nesting of `{ }` that is read. Each level adds to the cost of finding a name.
const MAX_DEPTH: usize = 32;
/// The most statements that are read of one function.
const MAX_STATEMENTS: usize = 400_000;

#[derive(Default)]
pub(crate) struct Function<'a> {
    pub results: Vec<(&'a str, Variable)>,
    pub parameters: Vec<(&'a str, Variable)>,
    pub required_block: Option<[u32; 3]>,
    /// The body, from its `Open` to its `Close`.
    pub statements: Vec<Statement<'a>>,
}

pub(crate) enum Statement<'a> {
    /// A `{`, with the labels directly inside it, since a branch may come before its label.
    Open(Vec<&'a str>),
    Close,
    Label(&'a str),
    /// A named list of labels for `brx.idx`.
    Targets(&'a str, Vec<Operand<'a>>),
    Declare(&'a str, Variable),
    /// A `.loc`, and the place at which its function was inlined.
    Location(SourceLine, Option<SourceLine>),
    Instruction(ParsedInstruction<'a>),
}

/// An instruction as the text has it.
pub(crate) struct ParsedInstruction<'a> {
    /// The predicate after `@`, and the value that it must have.
    pub guard: Option<(&'a str, bool)>,
    pub opcode: &'a str,
    /// Without their dots. `.shared::cta` is the two modifiers `shared` and `cta`.
    pub modifiers: Vec<&'a str>,
    pub operands: Vec<Operand<'a>>,
}

impl ParsedInstruction<'_> {
    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SourceLine {
    pub file: u32,
    pub line: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Variable {
    pub storage: Storage,
    pub size: usize,
    pub align: usize,
    /// The `N` of `%r<N>`, which declares `%r0` and those after it.
    pub count: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Storage {
    Register,
    Parameter,
    Local,
    Shared,
    ExternShared,
    /// Global or constant memory.
    Device,
}

impl Storage {
    pub fn shared(is_extern: bool) -> Self {
        if is_extern { Self::ExternShared } else { Self::Shared }
    }
}

impl<'a> Function<'a> {
    /// Reads the function in `extent`, which starts just after its `.entry` or `.func`.
    pub fn parse(text: &'a str, extent: Range<usize>) -> Result<Self> {
        let mut lexer = Lexer::starting_at(&text[..extent.end], extent.start)?;
        let mut function = Self::default();
        if lexer.token == Token::Directive("attribute") {
            skip_past(&mut lexer, ')')?;
        }
        function.results = parameters(&mut lexer)?;
        lexer.name()?;
        function.parameters = parameters(&mut lexer)?;
        while lexer.token != Token::Punct('{') {
            match lexer.advance()? {
                Token::End => return Err(lexer.expected("`{`")),
                Token::Directive("reqntid") => {
                    function.required_block = Some(dimensions(&mut lexer)?)
                }
                Token::Directive("blocksareclusters") => {
                    return Err(lexer.error("`.blocksareclusters` changes what the grid means"));
                }
                _ => {}
            }
        }
        function.body(&mut lexer)?;
        Ok(function)
    }

    fn body(&mut self, lexer: &mut Lexer<'a>) -> Result<()> {
        // The position of each `Open` that is not yet closed.
        let mut open = Vec::new();
        loop {
            if open.len() > MAX_DEPTH || self.statements.len() > MAX_STATEMENTS {
                return Err(lexer.error("the function is too long or too deeply nested"));
            }
            if lexer.eat('{')? {
                open.push(self.statements.len());
                self.statements.push(Statement::Open(Vec::new()));
            } else if lexer.eat('}')? {
                open.pop();
                self.statements.push(Statement::Close);
            } else if let Some(directive) = lexer.directive()? {
                self.directive(directive, lexer)?;
            } else if !lexer.eat(';')? {
                let statement = label_or_instruction(lexer)?;
                if let Statement::Label(name) = statement
                    && let Some(&scope) = open.last()
                    && let Statement::Open(labels) = &mut self.statements[scope]
                {
                    labels.push(name);
                }
                self.statements.push(statement);
            }
            if open.is_empty() {
                return Ok(());
            }
        }
    }

    fn directive(&mut self, directive: &str, lexer: &mut Lexer<'a>) -> Result<()> {
        let storage = match directive {
            "loc" => {
                self.statements.push(location(lexer)?);
                return Ok(());
            }
            "pragma" | "callprototype" | "calltargets" => return skip_past(lexer, ';'),
            "reg" => Storage::Register,
            "param" => Storage::Parameter,
            "local" => Storage::Local,
            "shared" => Storage::Shared,
            "global" | "const" => Storage::Device,
            "extern" if lexer.token == Token::Directive("shared") => {
                lexer.advance()?;
                Storage::ExternShared
            }
            _ => return Err(lexer.error(format!("`.{directive:.80}` is not known in a body"))),
        };
        for (name, variable) in variables(lexer, storage)? {
            self.statements.push(Statement::Declare(name, variable));
        }
        Ok(())
    }
}

/// Reads a declaration from its type to its `;`.
pub(super) fn variables<'a>(
    lexer: &mut Lexer<'a>,
    storage: Storage,
) -> Result<Vec<(&'a str, Variable)>> {
    let element = Declared::parse_element(lexer)?;
    let mut variables = Vec::new();
    loop {
        variables.push(variable(lexer, element, storage)?);
        if !lexer.eat(',')? {
            break;
        }
    }
    if lexer.eat('=')? {
        skip_past(lexer, ';')?;
    } else {
        lexer.punct(';')?;
    }
    Ok(variables)
}

fn variable<'a>(
    lexer: &mut Lexer<'a>,
    element: Declared,
    storage: Storage,
) -> Result<(&'a str, Variable)> {
    let (name, declared) = element.parse_name(lexer)?;
    let mut count = None;
    if lexer.eat('<')? {
        count = Some(lexer.number()?);
        lexer.punct('>')?;
    }
    Ok((name, Variable { storage, size: declared.size, align: declared.align.unwrap_or(1), count }))
}

/// Reads a list of parameters in parentheses, if one comes next.
fn parameters<'a>(lexer: &mut Lexer<'a>) -> Result<Vec<(&'a str, Variable)>> {
    let mut parameters = Vec::new();
    if !lexer.eat('(')? {
        return Ok(parameters);
    }
    while !lexer.eat(')')? {
        let storage = match lexer.directive()? {
            Some("param") => Storage::Parameter,
            Some("reg") => Storage::Register,
            _ => return Err(lexer.expected("`.param` or `.reg`")),
        };
        let element = Declared::parse_element(lexer)?;
        parameters.push(variable(lexer, element, storage)?);
        lexer.eat(',')?;
    }
    Ok(parameters)
}

fn label_or_instruction<'a>(lexer: &mut Lexer<'a>) -> Result<Statement<'a>> {
    let mut guard = None;
    if lexer.eat('@')? {
        let is_negated = lexer.eat('!')?;
        guard = Some((lexer.name()?, !is_negated));
    }
    let name = lexer.name()?;
    if guard.is_none() && lexer.eat(':')? {
        if lexer.token != Token::Directive("branchtargets") {
            return Ok(Statement::Label(name));
        }
        lexer.advance()?;
        return Ok(Statement::Targets(name, operands(lexer)?));
    }
    let mut modifiers = Vec::new();
    while let Some(modifier) = lexer.directive()? {
        modifiers.push(modifier);
        while lexer.eat(':')? {
            lexer.punct(':')?;
            let Token::Word(qualifier) = lexer.advance()? else {
                return Err(lexer.error("expected a word after `::`"));
            };
            modifiers.push(qualifier);
        }
    }
    let operands = operands(lexer)?;
    Ok(Statement::Instruction(ParsedInstruction { guard, opcode: name, modifiers, operands }))
}

/// Reads `1 8 36`, and any `, function_name label + 4, inlined_at 1 9 2` after it.
fn location<'a>(lexer: &mut Lexer<'a>) -> Result<Statement<'a>> {
    let line = source_line(lexer)?;
    let mut inlined_at = None;
    while lexer.eat(',')? {
        if lexer.name()? == "inlined_at" {
            inlined_at = Some(source_line(lexer)?);
            continue;
        }
        lexer.advance()?;
        if lexer.eat('+')? {
            lexer.advance()?;
        }
    }
    Ok(Statement::Location(line, inlined_at))
}

fn source_line(lexer: &mut Lexer) -> Result<SourceLine> {
    let line = SourceLine { file: lexer.number()?, line: lexer.number()? };
    let _column: u32 = lexer.number()?;
    Ok(line)
}

fn skip_past(lexer: &mut Lexer, end: char) -> Result<()> {
    while !lexer.eat(end)? {
        if lexer.advance()? == Token::End {
            return Err(lexer.expected(&format!("`{end}`")));
        }
    }
    Ok(())
}
