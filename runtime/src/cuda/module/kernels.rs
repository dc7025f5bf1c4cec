//! The kernels of a module that have been looked up.

use std::collections::HashMap;
use std::sync::{PoisonError, RwLock};

use crate::cuda::Kernel;

/// By every name that has been asked for.
#[derive(Default)]
pub(super) struct Kernels(RwLock<HashMap<Box<str>, Kernel>>);

impl Kernels {
    pub fn get(&self, name: &str) -> Option<Kernel> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(name).cloned()
    }

    /// Files the kernel `symbol` under `name` as well. Returns it, and whether `make` was called for it.
    pub fn insert(
        &self,
        name: &str,
        symbol: &str,
        make: impl FnOnce() -> Kernel,
    ) -> (Kernel, bool) {
        let mut kernels = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let is_new = !kernels.contains_key(symbol);
        // All of a kernel's names share its verdicts, so that a warning is logged once.
        let kernel = kernels.entry(symbol.into()).or_insert_with(make).clone();
        kernels.insert(name.into(), kernel.clone());
        (kernel, is_new)
    }
}
