//! The kernels that this crate launches by itself, each loaded when it is first needed.

use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::{CudaContext, CudaStream};

use super::capture::{BesideCaptures, is_capturing};
use super::kernel::Kernel;
use super::module::Module;
use crate::error::Result;

const EMPTY_NAME: &str = "device_repr_wait";
const EMPTY_PTX: &str = "\
.version 7.4
.target sm_52
.address_size 64
.visible .entry device_repr_wait(.param .u64 buffer) { ret; }
";

/// A graph holds its kernels without keeping them loaded, and we cannot tell when it is gone. So a
/// kernel of ours that has been captured stays loaded, with its context, until the program ends.
static CAPTURED: OwnKernels = OwnKernels::new();

pub(super) struct OwnKernels(Mutex<Vec<(Arc<CudaContext>, Kernel)>>);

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
        let keeper = if is_capturing(stream)? { &CAPTURED } else { self };
        let mut kernels = keeper.0.lock().unwrap_or_else(PoisonError::into_inner);
        for (loaded_in, kernel) in kernels.iter() {
            if loaded_in == context && kernel.signature().mangled_name() == name {
                return Ok(kernel.clone());
            }
        }
        let _beside = BesideCaptures::begin();
        // Our own launches are never dry-run.
        let kernel = Module::from_image(context, ptx().as_bytes(), false)?.kernel(name)?;
        kernels.push((context.clone(), kernel.clone()));
        Ok(kernel)
    }

    /// A kernel that takes one pointer and does nothing.
    pub fn empty(&self, stream: &CudaStream) -> Result<Kernel> {
        self.get(stream, EMPTY_NAME, || EMPTY_PTX.to_owned())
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
