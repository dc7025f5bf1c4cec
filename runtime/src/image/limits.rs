//! The most that the readers take. The documentation of [`Signatures`](super::Signatures) states
//! these, and `docs/typed-ptx.md` the main ones.
//!
//! Each is checked as its count grows, so that a refusal costs no more than the limit allows.

use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub most: usize,
    /// What is counted, and then what to do. It ends the message.
    what: &'static str,
}

pub(crate) const FILE: Limit = Limit::new(1 << 30, "bytes of PTX; split the module");
pub(crate) const NESTING: Limit = Limit::new(256, "levels of nested types; flatten the type");
pub(crate) const TYPES: Limit = Limit::new(1 << 20, "types and fields; split the module");
pub(crate) const SCOPES: Limit = Limit::new(1 << 22, "namespaces around types; split the module");
pub(crate) const DEBUG_ENTRIES: Limit = Limit::new(1 << 24, "debug entries; split the module");
pub(crate) const SYMBOLS: Limit =
    Limit::new(1 << 22, "kernels, functions and variables; split the file");

/// So many parameters take the memory of one symbol, and count as one.
pub(crate) const PARAMETERS_PER_SYMBOL: usize = 16;

/// The most statements of one function that a dry run or a lint reads.
pub(crate) const STATEMENTS: usize = 400_000;

/// What [`Limit::for_stored`] allows the smallest file.
const LEAST: usize = 1 << 18;

/// The largest type or parameter. Sums and products of two such sizes with a count stay in range.
pub(crate) const TYPE_SIZE: usize = device_repr_ptx::module::MAX_SIZE;

/// The longest name that is kept or demangled. A short mangled name can expand without bound.
pub(crate) const NAME: usize = 1 << 16;

impl Limit {
    pub const fn new(most: usize, what: &'static str) -> Self {
        Self { most, what }
    }

    /// This limit, for what is stored in so many `bytes`. A compiler's output takes more than a byte
    /// for each item even when compressed, and a small file must not expand into gigabytes of them.
    pub fn for_stored(self, bytes: usize) -> Self {
        Self { most: self.most.min(bytes.max(LEAST)), ..self }
    }

    pub fn check(self, count: usize) -> Result<()> {
        if count > self.most {
            return Err(Error::Limit { what: self.what, limit: self.most });
        }
        Ok(())
    }
}
