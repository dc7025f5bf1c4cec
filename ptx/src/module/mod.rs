//! What a module declares. Bodies are found here, at about the speed of memory, but not read.

pub mod data;
mod declaration;
mod function;
mod initialiser;
mod items;

use std::collections::{BTreeMap, HashMap};

pub use declaration::{Declaration, MAX_SIZE};
pub use function::{Bounds, Function};
pub use items::{Item, Items};

use crate::Result;
use crate::lexer::line_ends;

/// All that a body can refer to, by name. A reader that wants only a part can use [`Items`].
#[derive(Debug, Default)]
pub struct Module<'a> {
    /// What was parsed. Every span is a part of it.
    pub text: &'a str,
    /// The version of the ISA, such as `(8, 5)`.
    pub version: (u32, u32),
    /// The architecture that `.target` names, such as `sm_80`.
    pub target: Option<&'a str>,
    /// Whether `.target` says `debug`, so that nothing was optimised.
    pub is_debug: bool,
    /// The kernels and device functions that have a body, in the text's order.
    pub functions: Vec<Function<'a>>,
    /// The variables outside any function, by name.
    pub variables: BTreeMap<&'a str, Declaration<'a>>,
    /// The path of each source file, by the number that a [`Position`](crate::program::Position) has.
    pub files: HashMap<u32, &'a str>,
    function_positions: HashMap<&'a str, usize>,
}

impl<'a> Module<'a> {
    /// Reads the declarations in `text`, which has no byte order mark.
    pub fn parse(text: &'a str) -> Result<Self> {
        let mut module = Self { text, ..Self::default() };
        let (mut counted, mut line) = (0, 1);
        let mut aliases = Vec::new();
        let mut items = Items::new(text, None)?;
        for item in &mut items {
            match item? {
                Item::Target { architecture, is_debug } => {
                    (module.target, module.is_debug) = (architecture, is_debug)
                }
                Item::Function(function) => {
                    line += line_ends(&text[counted..function.body.start]);
                    counted = function.body.start;
                    module.function_positions.insert(function.name, module.functions.len());
                    module.functions.push(Function { line, ..function });
                }
                Item::Variable(variable) => _ = module.variables.insert(variable.name, variable),
                Item::Alias { name, function } => aliases.push((name, function)),
                Item::File { number, path } => _ = module.files.insert(number, path),
                Item::Section { .. } => {}
            }
        }
        module.version = items.version;
        // An alias may come before the body.
        for (name, function) in aliases {
            if let Some(&position) = module.function_positions.get(function) {
                module.function_positions.insert(name, position);
            }
        }
        Ok(module)
    }

    /// The kernel or device function with this name or alias, if it has a body here.
    pub fn function(&self, name: &str) -> Option<&Function<'a>> {
        self.function_positions.get(name).map(|&at| &self.functions[at])
    }
}

/// A source file's name without its folder. The path may be from another platform.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
