//! The parser of a body.

use super::operand::parse_operands;
use super::scopes::{Scope, Scopes};
use super::{
    Block, Guard, Instruction, Location, Opcode, Operand, Position, Program, Source, Symbol,
    TargetList,
};
use crate::Result;
use crate::lexer::{Lexer, Token};
use crate::module::{Declaration, Function, Module};

/// The deepest nesting of `{ }` that is read. Each level adds to the cost of finding a name.
const MAX_DEPTH: usize = 32;

impl<'a> Program<'a> {
    /// Reads the body of `function`, which is one of `module`'s.
    ///
    /// It refuses a body of more than `most` statements, which take a few hundred bytes each, or
    /// with braces more than 32 deep. A debug build of CUTLASS has half a million.
    pub fn parse(module: &Module<'a>, function: &Function<'a>, most: usize) -> Result<Self> {
        let origin = (function.body.start, function.line);
        let lexer = Lexer::starting_at(&module.text[..function.body.end], origin, None)?;
        let (mut program, mut scopes) = (Self::default(), Scopes::new(module));
        let mut declare_all = |declarations: &[Declaration<'a>]| {
            declarations.iter().map(|&declared| scopes.declare(declared, &mut program)).collect()
        };
        let signature = (declare_all(&function.results), declare_all(&function.parameters));
        (program.results, program.parameters) = signature;

        let mut parser = Parser { lexer, program, scopes, starts: vec![0], branches: Vec::new() };
        parser.body(most)?;
        parser.resolve_labels()
    }
}

struct Parser<'m, 'a> {
    lexer: Lexer<'a>,
    program: Program<'a>,
    scopes: Scopes<'m, 'a>,
    /// Where blocks begin, apart from labels.
    starts: Vec<usize>,
    /// What names labels, with its scope and its offset. A label may come later than its use.
    branches: Vec<(Branch, Scope, usize)>,
}

enum Branch {
    /// The `bra` at this position.
    Direct(usize),
    Listed(TargetList),
}

impl<'a> Parser<'_, 'a> {
    fn body(&mut self, most_statements: usize) -> Result<()> {
        for _ in 0..most_statements {
            let start = self.lexer.offset();
            if self.lexer.eat('{')? {
                self.scopes.open();
            } else if self.lexer.eat('}')? {
                self.scopes.close();
            } else if let Token::Directive(_) = self.lexer.token {
                self.directive(start)?;
            } else if !self.lexer.eat(';')? {
                self.label_or_instruction(start)?;
            }
            match self.scopes.depth() {
                0 => return Ok(()),
                1..=MAX_DEPTH => {}
                _ => break,
            }
        }
        Err(self.lexer.error("the function is too long or too deeply nested"))
    }

    fn directive(&mut self, start: usize) -> Result<()> {
        if let Some(element) = Declaration::parse_start(&mut self.lexer)? {
            return self.declarations(element);
        }
        match self.lexer.directive()?.unwrap_or_default() {
            "loc" => self.program.locations.push(source(&mut self.lexer)?),
            "pragma" | "func" => self.keep_directive(start)?,
            other => {
                return Err(self.lexer.error(format!("`.{other:.80}` is not known in a body")));
            }
        }
        Ok(())
    }

    fn keep_directive(&mut self, start: usize) -> Result<()> {
        self.lexer.skip_statement()?;
        self.program.directives.push(self.lexer.span_from(start));
        Ok(())
    }

    fn declarations(&mut self, element: Declaration<'a>) -> Result<()> {
        self.lexer.each_listed(|lexer| {
            let declared = element.parse_name(lexer)?;
            let name = declared.name;
            match declared.family {
                None => _ = self.scopes.declare(declared, &mut self.program),
                Some(_) if name.ends_with(|c: char| c.is_ascii_digit()) => {
                    let problem = format!("the names that `{name:.80}<…>` declares are unclear");
                    return Err(lexer.error(problem));
                }
                Some(_) => self.scopes.declare_family(declared),
            }
            Ok(())
        })?;
        self.lexer.punct(';')
    }

    fn label_or_instruction(&mut self, start: usize) -> Result<()> {
        let mut guard = None;
        if self.lexer.eat('@')? {
            let when = !self.lexer.eat('!')?;
            let predicate = self.scopes.resolve(self.lexer.name()?, &mut self.program);
            guard = Some(Guard { predicate, when });
        }
        let name = self.lexer.name()?;
        if guard.is_none() && self.lexer.eat(':')? {
            return self.label(name, start);
        }
        let mut modifiers = Vec::new();
        while let Some(modifier) = self.lexer.directive()? {
            modifiers.push(modifier);
        }
        let opcode = Opcode::parse(name);
        let operands = self.operands(opcode)?;
        let span = self.lexer.span_from(start);
        let location = self.program.locations.len().checked_sub(1).map(Location::new);
        self.add(Instruction { guard, opcode, modifiers, operands, span, location })
    }

    fn operands(&mut self, opcode: Opcode) -> Result<Vec<Operand<'a>>> {
        parse_operands(&mut self.lexer, opcode == Opcode::Call, &mut |name| match opcode {
            Opcode::Bra => self.scopes.name_label(name),
            _ => self.scopes.resolve(name, &mut self.program),
        })
    }

    fn add(&mut self, instruction: Instruction<'a>) -> Result<()> {
        let (at, scope) = (self.program.instructions.len(), self.scopes.current());
        let is_branch = match (instruction.opcode, &instruction.operands[..]) {
            (Opcode::Bra, [Operand::Symbol(_)]) => {
                self.branches.push((Branch::Direct(at), scope, instruction.span.start));
                true
            }
            (Opcode::Brx, [_, Operand::Symbol(Symbol::Targets(_))]) => true,
            (Opcode::Bra | Opcode::Brx, _) => {
                return Err(self.lexer.error("the branch before this names no target"));
            }
            _ => false,
        };
        self.starts.extend((is_branch || instruction.ends_function()).then_some(at + 1));
        self.program.instructions.push(instruction);
        Ok(())
    }

    /// Reads on from after `name:`.
    fn label(&mut self, name: &'a str, start: usize) -> Result<()> {
        match self.lexer.token {
            Token::Directive("callprototype") => self.keep_directive(start),
            Token::Directive(kind @ ("branchtargets" | "calltargets")) => {
                self.lexer.advance()?;
                let opcode = if kind == "branchtargets" { Opcode::Bra } else { Opcode::Call };
                let targets = self.operands(opcode)?.iter().flat_map(Operand::symbols).collect();
                let list = TargetList::push(&mut self.program.target_lists, targets);
                self.scopes.define(name, Symbol::Targets(list));
                if opcode == Opcode::Bra {
                    self.branches.push((Branch::Listed(list), self.scopes.current(), start));
                }
                Ok(())
            }
            _ if self.scopes.define_label(name, self.program.instructions.len()) => Ok(()),
            _ => Err(self.lexer.error(format!("the label `{name:.80}` is defined twice"))),
        }
    }

    /// Cuts the body into blocks, and leads each branch to one. A label that none names begins no
    /// block, and most of a debug build's are such.
    fn resolve_labels(mut self) -> Result<Program<'a>> {
        let (mut starts, end) = (self.starts, self.program.instructions.len());
        starts.extend(self.scopes.named_labels());
        starts.sort_unstable();
        starts.dedup();
        let ends = starts.iter().skip(1).chain([&end]);
        self.program.blocks = starts.iter().zip(ends).map(|(&start, &end)| start..end).collect();

        for (branch, scope, offset) in self.branches {
            let symbols = match branch {
                Branch::Listed(list) => &mut self.program.target_lists[list][..],
                Branch::Direct(at) => match &mut self.program.instructions[at].operands[0] {
                    Operand::Symbol(symbol) => std::slice::from_mut(symbol),
                    _ => continue,
                },
            };
            for symbol in symbols {
                let Symbol::Other(name) = *symbol else { continue };
                let undeclared =
                    || self.lexer.error_at(offset, format!("`{name:.80}` is not declared"));
                let at = self.scopes.label(scope, name).ok_or_else(undeclared)?;
                *symbol = Symbol::Block(Block::new(starts.partition_point(|&start| start < at)));
            }
        }
        Ok(self.program)
    }
}

/// Reads `1 8 36`, and any `, function_name label + 4, inlined_at 1 9 2` after it.
fn source(lexer: &mut Lexer) -> Result<Source> {
    let mut source = Source { position: position(lexer)?, inlined_at: None };
    while lexer.eat(',')? {
        if lexer.name()? == "inlined_at" {
            source.inlined_at = Some(position(lexer)?);
            continue;
        }
        lexer.advance()?;
        if lexer.eat('+')? {
            lexer.advance()?;
        }
    }
    Ok(source)
}

fn position(lexer: &mut Lexer) -> Result<Position> {
    Ok(Position { file: lexer.number()?, line: lexer.number()?, column: lexer.number()? })
}
