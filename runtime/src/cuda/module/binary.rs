//! A cubin or a fatbin that the driver has taken, and its kernels if no PTX was given with it.
//!
//! We read it ourselves, but the driver decides. Whatever the driver takes is loaded, and where it
//! gives other sizes for a kernel's parameters than we have read, its sizes are used.

use std::sync::{Arc, OnceLock};

use cudarc::driver::CudaModule;

use super::origin::{Found, function_called, loaded_sizes};
use crate::cuda::driver::introspection;
use crate::error::{Error, Result};
use crate::image::target::Runnable;
use crate::image::{Signature, Signatures, binary, names};

pub(super) struct LoadedBinary {
    /// The part of the image that the driver has read.
    bytes: Vec<u8>,
    /// The code that this device runs, or why we cannot read it.
    pub read: Result<Runnable, String>,
    /// The kernels that the driver lists, once someone has needed them.
    driver_names: OnceLock<Vec<String>>,
    /// The kernels of all architectures, once a name has been missing from this one.
    all_architectures: OnceLock<Option<Signatures>>,
}

impl LoadedBinary {
    pub fn new(bytes: &[u8], read: Result<Runnable, String>) -> Self {
        Self {
            bytes: bytes.to_vec(),
            read,
            driver_names: OnceLock::new(),
            all_architectures: OnceLock::new(),
        }
    }

    /// The kernel called `name` in `module`, which was loaded from this. The context is current.
    pub fn find(&self, module: &Arc<CudaModule>, name: &str) -> Result<Found> {
        let Ok(runnable) = &self.read else {
            return self.ask_driver(module, name);
        };
        let signature = match runnable.signatures.kernel(name) {
            Ok(signature) => signature,
            Err(ours @ Error::UnknownName { .. }) => {
                return self.ask_driver(module, name).map_err(|error| match error {
                    Error::UnknownName { .. } => self.with_other_architectures(ours),
                    other => other,
                });
            }
            Err(error) => return Err(error),
        };
        if let Some(function) = function_called(module, signature.mangled_name())? {
            let sizes = loaded_sizes(&function, signature.mangled_name(), Some(runnable));
            if sizes.is_none_or(|sizes| sizes == signature.parameter_sizes()) {
                return Ok(Found { function, signature: signature.clone(), is_as_read: true });
            }
        }
        self.ask_driver(module, name)
    }

    fn ask_driver(&self, module: &Arc<CudaModule>, name: &str) -> Result<Found> {
        // The list comes first, since compute-sanitizer reports a lookup that fails.
        let symbol = match self.resolve_among_driver_names(name) {
            Ok(symbol) => symbol,
            Err(_) if function_called(module, name)?.is_some() => name,
            Err(error) => return Err(error),
        };
        let function = module.load_function(symbol)?;
        let mut signature =
            Signature::from_sizes(symbol, introspection::parameter_sizes(&function, None));
        signature.why_untyped = Some(match &self.read {
            Ok(_) => "the driver runs other code from the binary than was read".into(),
            Err(problem) => problem.as_str().into(),
        });
        Ok(Found { function, signature, is_as_read: false })
    }

    fn resolve_among_driver_names(&self, name: &str) -> Result<&str> {
        let list = || introspection::kernel_names(&self.bytes).unwrap_or_default();
        let symbols: Vec<_> =
            self.driver_names.get_or_init(list).iter().map(String::as_str).collect();
        let mut position = names::resolve("kernel", name, &symbols);
        if let Err(Error::UnknownName { note, .. }) = &mut position {
            *note = self.read.as_ref().err().cloned();
        }
        Ok(symbols[position?])
    }

    /// Adds to `error` which other architectures have the kernel that it misses.
    fn with_other_architectures(&self, mut error: Error) -> Error {
        let all = self.all_architectures.get_or_init(|| binary::read_all(&self.bytes).ok());
        if let Error::UnknownName { name, note: Some(note), .. } = &mut error
            && let Some(kernel) = all.as_ref().and_then(|all| all.kernel(name).ok())
        {
            *note += &format!("; `{name}` is only in the code for {}", kernel.built_for());
        }
        error
    }
}
