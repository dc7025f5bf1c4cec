//! What a `__device__` or `__constant__` variable holds.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::ptx::Declared;
use super::typed::Variable;
use super::{kernel, mangled};
use crate::model::{Id, Type, Types};
use crate::report::Evidence;

/// The size, alignment and type of a `__device__` or `__constant__` variable. `Display` draws it.
#[derive(Clone, Debug)]
pub struct SymbolSignature {
    pub(crate) symbol: String,
    pub(crate) declared: Declared,
    /// How two architectures of one fatbin differ on this variable.
    pub(crate) disagreement: Option<String>,
    demangled: OnceLock<Option<String>>,
    pub(super) types: Arc<Types>,
    ty: Id,
    /// Whether the types say that it is `const`.
    pub(crate) is_const: bool,
    evidence: Evidence,
}

impl SymbolSignature {
    pub(crate) fn new(
        symbol: &str,
        declared: Declared,
        typed: Option<(&Arc<Types>, Variable)>,
    ) -> Self {
        let is_const = typed.is_some_and(|(_, variable)| variable.is_const);
        let (types, ty, evidence) = match typed {
            Some((types, variable)) => (types.clone(), variable.ty, Evidence::Typed),
            None => {
                let mut types = Types::new();
                let ty = kernel::plain(&mut types, declared, None);
                (types.into(), ty, declared.align.map_or(Evidence::Sizes, |_| Evidence::Plain))
            }
        };
        let (symbol, demangled) = (symbol.to_owned(), OnceLock::new());
        Self { symbol, declared, disagreement: None, demangled, types, ty, is_const, evidence }
    }

    /// The name in the source, with its namespaces.
    pub fn name(&self) -> &str {
        let demangled = self.demangled.get_or_init(|| mangled::demangle(&self.symbol));
        demangled.as_deref().unwrap_or(&self.symbol)
    }

    pub(crate) fn enumerated(&self) -> Option<super::instance::Enumerated> {
        super::instance::Enumerated::of(&self.symbol, &self.types)
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.declared.size
    }

    /// The best evidence that there is of the type.
    pub fn evidence(&self) -> Evidence {
        self.evidence
    }

    pub(crate) fn ty(&self) -> Type<'_> {
        self.types.get(self.ty)
    }
}

impl fmt::Display for SymbolSignature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("symbol ")?;
        kernel::draw(f, self.name(), self.ty(), self.declared)
    }
}
