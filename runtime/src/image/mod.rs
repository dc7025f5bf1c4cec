//! What a kernel expects: read from PTX, mangled names and debug types.

mod annotate;
mod comment;
mod debug;
mod internal;
mod kernel;
pub(crate) mod known;
mod limits;
mod mangled;
pub(crate) mod names;
pub(crate) mod ptx;
mod symbol;
mod typed;

use std::fmt;
use std::sync::{Arc, OnceLock};

pub use annotate::annotate;
#[cfg(feature = "nvcc")]
pub(crate) use annotate::{annotate_with, with_types_array};
pub use kernel::{Parameter, Signature};
pub use ptx::LaunchBounds;
use ptx::{Ptx, source};
pub use symbol::SymbolSignature;
use typed::{Typed, Unreadable};

use crate::error::Result;

/// How much is known of a kernel's parameters. Later variants know more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Evidence {
    /// Nothing: a cubin or a fatbin, where the driver is older than CUDA 12.4.
    None,
    /// Count and size, which the driver gives for a cubin or a fatbin.
    Sizes,
    /// Also alignment, and float or integer, from the `.param` list.
    Plain,
    /// Also signedness, pointees and `const`, from a C++ kernel's name.
    Mangled,
    /// Also the names, offsets and types of all fields, from debug types.
    Typed,
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::None => "nothing",
            Self::Sizes => "the sizes that the driver gives",
            Self::Plain => "plain PTX",
            Self::Mangled => "the kernel's C++ name",
            Self::Typed => "the kernel's debug types",
        })
    }
}

/// The kernels and symbols of one PTX file. It needs no GPU.
#[derive(Clone, Debug)]
pub struct Signatures {
    kernels: Vec<Signature>,

    symbols: Vec<SymbolSignature>,
}

impl Signatures {
    /// Reads PTX, with the types of a `-G` build or of [`annotate`] if it has them.
    ///
    /// # Errors
    ///
    /// If the input is not PTX, is malformed or is past a limit. Damaged types are no error: they
    /// are ignored, and every report says so.
    pub fn from_ptx(ptx: impl AsRef<[u8]>) -> Result<Self> {
        Self::new(&Ptx::parse(source::text(ptx.as_ref())?)?)
    }

    pub(crate) fn new(ptx: &Ptx) -> Result<Self> {
        let typed = match comment::read(ptx) {
            Ok(None) => debug::read(ptx),
            attached => attached,
        };
        let typed = match typed {
            Ok(typed) => typed.unwrap_or_else(|| Typed::none(None)),
            Err(Unreadable::TooLarge(error)) => return Err(error),
            Err(Unreadable::Damaged(problem)) => Typed::none(Some(format!(
                "the file's types are damaged ({problem}); build it again"
            ))),
        };
        let (types, absence) = (Arc::new(typed.types), typed.absence.map(Arc::from));
        let mut named = typed.kernels.into_iter();
        let kernels = ptx.entries.iter().map(|entry| {
            let named = named.next().flatten();
            let is_typed = named.is_some();
            let mut named = named.unwrap_or_default().into_iter();
            let parameter = |&declared| Parameter { declared, named: named.next().flatten() };
            Signature {
                symbol: entry.symbol.to_owned(),
                parameters: entry.parameters.iter().map(parameter).collect(),
                bounds: entry.bounds,
                types: types.clone(),
                basis: if is_typed { Evidence::Typed } else { Evidence::Plain },
                absence: absence.clone().filter(|_| !is_typed),
                inferred: OnceLock::new(),
            }
        });
        let symbols = ptx.variables.iter().map(|&(symbol, declared)| {
            let ty = typed.variables.get(symbol);
            SymbolSignature::new(symbol, declared, ty.map(|&ty| (&types, ty)))
        });
        Ok(Self { kernels: kernels.collect(), symbols: symbols.collect() })
    }

    /// The kernel called `name`: its name in the PTX, its C++ name such as `ns::scale<float>`, or
    /// as much of that as is unique, such as `scale`. Add the parameters to pick an overload.
    ///
    /// # Errors
    ///
    /// If no kernel or several go by that name. The error lists the candidates.
    pub fn kernel(&self, name: &str) -> Result<&Signature> {
        if let Some(kernel) = self.kernels.iter().find(|kernel| kernel.symbol == name) {
            return Ok(kernel);
        }
        let symbols: Vec<_> = self.kernels.iter().map(Signature::mangled_name).collect();
        Ok(&self.kernels[names::resolve("kernel", name, &symbols)?])
    }

    /// Every kernel, in the file's order.
    pub fn kernels(&self) -> &[Signature] {
        &self.kernels
    }

    /// The `__device__` or `__constant__` variable called `name`, found as a kernel is.
    ///
    /// # Errors
    ///
    /// If no variable or several go by that name.
    pub fn symbol(&self, name: &str) -> Result<&SymbolSignature> {
        let symbols: Vec<_> = self.symbols.iter().map(|symbol| symbol.symbol.as_str()).collect();
        let exact = symbols.iter().position(|symbol| *symbol == name);
        Ok(&self.symbols[exact.map_or_else(|| names::resolve("symbol", name, &symbols), Ok)?])
    }

    /// Every variable, in the file's order.
    pub fn symbols(&self) -> &[SymbolSignature] {
        &self.symbols
    }
}
