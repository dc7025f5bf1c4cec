//! Which contexts may hold memory from a kernel's `malloc`.
//!
//! The driver knows nothing of such an address, so it looks like a freed one. Nor can the driver be
//! asked whether a heap is in use, except by a call that fails. So we go by the kernels themselves.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use cudarc::driver::CudaContext;
use device_repr_ptx::module::Module;

/// The contexts in which a kernel that may allocate has been looked up.
static WITH_HEAP: Mutex<Vec<Weak<CudaContext>>> = Mutex::new(Vec::new());

/// The kernels of a module that may call `malloc`.
pub(crate) enum Allocators {
    All,
    /// By their mangled names.
    Only(HashSet<String>),
}

impl Allocators {
    /// Those that call anything, in a module that mentions `malloc`.
    pub fn in_ptx(text: &str) -> Self {
        let Ok(module) = Module::parse(text) else { return Self::All };
        // A load parses no body, and one kernel too many here only hides a stale address.
        let callers = module.functions.iter().filter(|one| text[one.body.clone()].contains("call"));
        Self::Only(callers.map(|caller| caller.name.to_owned()).collect())
    }

    /// Notes that the kernel `symbol` can be launched in `context` from now on.
    pub fn note_lookup(&self, context: &Arc<CudaContext>, symbol: &str) {
        if matches!(self, Self::Only(symbols) if !symbols.contains(symbol)) {
            return;
        }
        let mut contexts = WITH_HEAP.lock().unwrap_or_else(PoisonError::into_inner);
        let new = Arc::downgrade(context);
        contexts.retain(|old| old.strong_count() > 0 && !old.ptr_eq(&new));
        contexts.push(new);
    }
}

pub(crate) fn may_have_heap(context: &CudaContext) -> bool {
    let contexts = WITH_HEAP.lock().unwrap_or_else(PoisonError::into_inner);
    contexts.iter().filter_map(Weak::upgrade).any(|known| known.cu_ctx() == context.cu_ctx())
}
