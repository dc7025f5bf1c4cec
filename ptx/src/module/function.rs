//! A function as far as its body.

use super::Declaration;
use crate::lexer::{Lexer, Token};
use crate::{Error, Result, Span};

/// Twice the bytes that a kernel's parameters may take.
const MAX_PARAMETERS: usize = 1 << 16;

/// A kernel or a device function. [`Program::parse`](crate::program::Program::parse) reads its body.
#[derive(Debug)]
pub struct Function<'a> {
    /// As the text has it, and so perhaps mangled.
    pub name: &'a str,
    /// Whether it is an `.entry`, and not a `.func`.
    pub is_kernel: bool,
    /// What a device function returns.
    pub results: Vec<Declaration<'a>>,
    /// In their order.
    pub parameters: Vec<Declaration<'a>>,
    /// The launches that a kernel was compiled for.
    pub bounds: Bounds,
    /// From after the `.entry` or `.func` to the end of the body.
    pub span: Span,
    /// The body, with its braces.
    pub body: Span,
    /// The body's first line, which a `Module` counts so that an error costs no more than the body.
    pub(crate) line: usize,
}

/// What a kernel's directives ask of its launches.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds {
    /// `.maxntid`. Only the product of the three counts.
    pub max_block: Option<[u32; 3]>,
    /// `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    /// `.reqnctapercluster`.
    pub required_cluster: Option<[u32; 3]>,
    /// `.maxclusterrank`.
    pub max_cluster_blocks: Option<u32>,
    /// `.explicitcluster`.
    pub needs_cluster: bool,
    /// `.blocksareclusters`: the launch's grid counts clusters, not blocks.
    pub grid_counts_clusters: bool,
    /// `.minnctapersm`: the blocks that should fit on one multiprocessor.
    pub min_resident_blocks: Option<u32>,
    /// `.maxnreg`.
    pub max_registers: Option<u32>,
}

impl<'a> Function<'a> {
    /// Reads on from after `.entry` or `.func`. `None` for a declaration without a body.
    pub(super) fn parse(lexer: &mut Lexer<'a>, is_kernel: bool) -> Result<Option<Self>> {
        let start = lexer.offset();
        let mut results = Vec::new();
        if !is_kernel {
            if lexer.directive()?.is_some() {
                // That was `.attribute`.
                lexer.skip_parentheses()?;
            }
            results = parameters(lexer)?;
        }
        let name = lexer.name()?;
        let parameters = parameters(lexer)?;
        let bounds = bounds(lexer)?;
        if lexer.eat(';')? {
            return Ok(None);
        }
        let body_start = lexer.offset();
        lexer.block()?;
        let (span, body) = (lexer.span_from(start), lexer.span_from(body_start));
        Ok(Some(Self { name, is_kernel, results, parameters, bounds, span, body, line: 1 }))
    }
}

/// Reads a list in parentheses, if one comes next.
fn parameters<'a>(lexer: &mut Lexer<'a>) -> Result<Vec<Declaration<'a>>> {
    let mut parameters = Vec::new();
    if !lexer.eat('(')? || lexer.eat(')')? {
        return Ok(parameters);
    }
    parameters.reserve(8);
    lexer.each_listed(|lexer| {
        if parameters.len() == MAX_PARAMETERS {
            let what = "parameters of one function; pass them in a buffer";
            return Err(Error::Limit { what, limit: MAX_PARAMETERS });
        }
        parameters.push(Declaration::parse_element(lexer)?.parse_name(lexer)?);
        Ok(())
    })?;
    lexer.punct(')')?;
    Ok(parameters)
}

/// The directives between the parameters and the body.
fn bounds(lexer: &mut Lexer) -> Result<Bounds> {
    let mut bounds = Bounds::default();
    while let Some(directive) = lexer.directive()? {
        match directive {
            "maxntid" => bounds.max_block = Some(dimensions(lexer)?),
            "reqntid" => bounds.required_block = Some(dimensions(lexer)?),
            "reqnctapercluster" => bounds.required_cluster = Some(dimensions(lexer)?),
            "maxclusterrank" => bounds.max_cluster_blocks = Some(lexer.number()?),
            "minnctapersm" => bounds.min_resident_blocks = Some(lexer.number()?),
            "maxnreg" => bounds.max_registers = Some(lexer.number()?),
            "explicitcluster" => bounds.needs_cluster = true,
            "blocksareclusters" => bounds.grid_counts_clusters = true,
            "pragma" => lexer.skip_statement()?,
            "entry" | "func" | "visible" => return Err(lexer.error("a function above has no body")),
            _ => skip_operands(lexer)?,
        }
    }
    Ok(bounds)
}

fn dimensions(lexer: &mut Lexer) -> Result<[u32; 3]> {
    let mut dimensions = [1; 3];
    for dimension in &mut dimensions {
        *dimension = lexer.number()?;
        if !lexer.eat(',')? {
            return Ok(dimensions);
        }
    }
    Err(lexer.error("a launch bound has at most three dimensions"))
}

/// Passes what follows a directive that has no `;`.
pub(super) fn skip_operands(lexer: &mut Lexer) -> Result<()> {
    while matches!(lexer.token, Token::Word(_) | Token::String | Token::Punct(',')) {
        lexer.advance()?;
    }
    Ok(())
}
