//! What the checks need of a PTX file's declarations.

mod declaration;
pub(crate) mod source;

use std::collections::HashMap;

pub(crate) use declaration::{Class, Declared, Fingerprint};
use device_repr_ptx::module::{Declaration, Function, Item, Items};
use device_repr_ptx::{Kind, Space};

use super::comment::{MARK, is_types_symbol};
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
        let mut items = Items::new(text, Some(MARK)).map_err(|error| match error {
            device_repr_ptx::Error::NotPtx => source::not_ptx(text),
            other => other.into(),
        })?;
        let mut ptx = Self::empty(stored_size);
        for item in &mut items {
            match item? {
                Item::Target { architecture, is_debug } => {
                    ptx.target = architecture.or(ptx.target);
                    ptx.is_debug |= is_debug;
                }
                Item::Function(kernel) if kernel.is_kernel => ptx.add_kernel(kernel, text)?,
                Item::Function(function) => {
                    ptx.admit(1, function.parameters.len() + function.results.len())?;
                }
                Item::Variable(variable) => ptx.add_variable(variable)?,
                Item::Section { name, contents } => {
                    ptx.admit(1, 0)?;
                    ptx.sections.push((name, contents));
                }
                Item::Alias { .. } | Item::File { .. } => ptx.admit(1, 0)?,
            }
        }
        ptx.comment = items.marked().map(|start| &text[start..]);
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

    fn add_kernel(&mut self, kernel: Function<'a>, text: &'a str) -> Result<()> {
        let (symbol, bounds) = (kernel.name, kernel.bounds);
        self.admit(1, kernel.parameters.len())?;
        if self.positions.insert(symbol, self.entries.len()).is_some() {
            let problem = format!("`{symbol:.80}` is defined twice");
            return Err(device_repr_ptx::Error::at(text, kernel.span.start, problem).into());
        }
        let bounds = LaunchBounds {
            max_block: bounds.max_block,
            required_block: bounds.required_block,
            cluster: bounds.required_cluster,
            grid_counts_clusters: bounds.grid_counts_clusters,
        };
        let parameters = kernel.parameters.iter().map(Declared::of).collect();
        self.entries.push(Entry { symbol, parameters, bounds });
        Ok(())
    }

    /// Keeps a variable that the host can read and write.
    fn add_variable(&mut self, variable: Declaration<'a>) -> Result<()> {
        self.admit(1, 0)?;
        let is_own = matches!(variable.space, Space::Global | Space::Const) && !variable.is_extern;
        if !is_own || variable.family.is_some() || variable.ty.kind == Kind::Opaque {
            return Ok(());
        }
        if is_types_symbol(variable.name) {
            self.type_arrays.extend(variable.initialiser);
        } else if variable.size > 0 {
            self.variables.push((variable.name, Declared::of(&variable)));
        }
        Ok(())
    }
}
