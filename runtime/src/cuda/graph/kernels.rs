//! The modules that a graph keeps loaded.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::CudaFunction;

use crate::cuda::checked::Copies;
use crate::cuda::driver::capture::BesideCaptures;

/// What has to stay loaded for a launch to be replayed.
pub(in crate::cuda) struct Code {
    pub function: CudaFunction,
    /// With their records, through which a stop in a replay is reported.
    pub copies: Option<Arc<Copies>>,
}

/// Each [`Code`] once, by the addresses of its parts.
#[derive(Default)]
pub(super) struct Kernels(BTreeMap<(usize, Option<usize>), Code>);

impl Kernels {
    pub fn add(&mut self, code: Code) {
        let copies = code.copies.as_deref().map(|copies| ptr::from_ref(copies).addr());
        self.0.entry((code.function.cu_function().addr(), copies)).or_insert(code);
    }

    pub fn add_all(&mut self, mut other: Self) {
        self.0.extend(std::mem::take(&mut other.0));
    }
}

impl Drop for Kernels {
    fn drop(&mut self) {
        // This may unload modules.
        let _beside = (!self.0.is_empty()).then(BesideCaptures::begin);
        self.0.clear();
    }
}
