//! What a module declares. Bodies are found here, at about the speed of memory, but not read.

pub mod data;
mod declaration;
mod function;
mod items;

use std::collections::HashMap;

pub use declaration::{Declaration, MAX_SIZE};
pub use function::{Bounds, Function};
pub use items::{Item, Items};

use crate::Result;
use crate::lexer::{Lexer, line_ends};

/// All that a body can refer to, by name. A reader that wants only a part can use [`Items`].
#[derive(Debug, Default)]
pub struct Module<'a> {
    /// What was parsed. Every span is a part of it.
    pub text: &'a str,
    /// The architecture that `.target` names, such as `sm_80`.
    pub target: Option<&'a str>,
    /// The kernels and device functions that have a body, in the text's order.
    pub functions: Vec<Function<'a>>,
    /// The variables outside any function, in the text's order.
    pub variables: Vec<Declaration<'a>>,
    /// The path of each source file, by the number that a [`Position`](crate::program::Position) has.
    pub files: HashMap<u32, &'a str>,
    /// Where each function's body starts, and on which line, so that its errors cost no more than it.
    body_lines: Vec<(usize, usize)>,
    function_positions: HashMap<&'a str, usize>,
    variable_positions: HashMap<&'a str, usize>,
}

impl<'a> Module<'a> {
    /// Reads the declarations in `text`, which has no byte order mark.
    pub fn parse(text: &'a str) -> Result<Self> {
        let mut module = Self { text, ..Self::default() };
        for item in Items::new(text, None)? {
            match item? {
                Item::Target { architecture, .. } => module.target = architecture,
                Item::Function(function) => {
                    let (before, line) = module.body_lines.last().copied().unwrap_or((0, 1));
                    let start = function.body.start;
                    module.body_lines.push((start, line + line_ends(&text[before..start])));
                    module.function_positions.insert(function.name, module.functions.len());
                    module.functions.push(function);
                }
                Item::Variable(variable) => {
                    module.variable_positions.insert(variable.name, module.variables.len());
                    module.variables.push(variable);
                }
                Item::File { number, path } => _ = module.files.insert(number, path),
                Item::Section { .. } => {}
            }
        }
        Ok(module)
    }

    /// The kernel or device function called `name`, if it has a body here.
    pub fn function(&self, name: &str) -> Option<&Function<'a>> {
        self.function_positions.get(name).map(|&at| &self.functions[at])
    }

    pub(crate) fn lexer_of(&self, function: &Function) -> Result<Lexer<'a>> {
        let at = self.body_lines.partition_point(|&(start, _)| start < function.body.start);
        Lexer::starting_at(&self.text[..function.body.end], self.body_lines[at], None)
    }

    /// The variable called `name`.
    pub fn variable(&self, name: &str) -> Option<&Declaration<'a>> {
        self.variable_positions.get(name).map(|&at| &self.variables[at])
    }
}
