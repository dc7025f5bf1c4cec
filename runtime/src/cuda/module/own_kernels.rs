//! The kernels that this crate launches by itself, each loaded when it is first needed.

use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::{CudaContext, CudaStream};

use super::ModuleOptions;
use crate::cuda::Kernel;
use crate::cuda::driver::capture::{BesideCaptures, is_capturing};
use crate::cuda::graph::recording::Recording;
use crate::error::Result;

/// cudarc's graph holds its kernels without keeping them loaded, and we cannot tell when it is gone. So a
/// kernel of ours that it has captured stays loaded, with its context, until the program ends.
static CAPTURED: OwnKernels = OwnKernels::new();

pub(crate) struct OwnKernels(Mutex<Vec<(Arc<CudaContext>, Kernel)>>);

impl OwnKernels {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// The kernel called `name` in `ptx`, for a launch on `stream`.
    pub fn get(
        &self,
        stream: &CudaStream,
        name: &str,
        ptx: impl FnOnce() -> String,
    ) -> Result<Kernel> {
        let context = stream.context();
        context.bind_to_thread()?;
        let is_unkept = is_capturing(stream)? && Recording::of(stream)?.is_none();
        let keeper = if is_unkept { &CAPTURED } else { self };
        let mut kernels = keeper.0.lock().unwrap_or_else(PoisonError::into_inner);
        for (loaded_in, kernel) in kernels.iter() {
            if loaded_in == context && kernel.signature().mangled_name() == name {
                return Ok(kernel.clone());
            }
        }
        let _beside = BesideCaptures::begin();
        // Our own launches are never dry-run.
        let options = ModuleOptions::new().dry_run(false);
        let kernel = options.load_image(context, ptx().as_bytes())?.kernel(name)?;
        kernels.push((context.clone(), kernel.clone()));
        Ok(kernel)
    }
}

impl Drop for OwnKernels {
    fn drop(&mut self) {
        let kernels = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        if !kernels.is_empty() {
            let _beside = BesideCaptures::begin();
            kernels.clear();
        }
    }
}
