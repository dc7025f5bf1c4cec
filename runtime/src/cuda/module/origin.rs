//! Looks a kernel up both in what we have read of a module and in what the driver has loaded.

use std::collections::HashSet;
use std::sync::Arc;

use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaFunction, CudaModule, DriverError};

use super::binary::LoadedBinary;
use crate::cuda::driver::heap::Allocators;
use crate::cuda::driver::introspection;
use crate::error::{Error, Result};
use crate::image::target::{Runnable, mentions_malloc};
use crate::image::{Signature, Signatures};

/// What a module was loaded from, and what that says.
pub(super) enum Origin {
    Ptx(Signatures),
    /// What the PTX says, and the binary's code if we can read it.
    BinaryAndPtx(Signatures, Option<Runnable>),
    Binary(LoadedBinary),
}

/// A kernel that has been looked up.
pub(super) struct Found {
    pub function: CudaFunction,
    pub signature: Signature,
    /// Whether it is the kernel that we read, so that the module's PTX has its body.
    pub is_as_read: bool,
}

impl Origin {
    pub fn signatures(&self) -> Option<&Signatures> {
        match self {
            Self::Ptx(signatures) | Self::BinaryAndPtx(signatures, _) => Some(signatures),
            Self::Binary(binary) => binary.read.as_ref().ok().map(|code| &code.signatures),
        }
    }

    /// `ptx` is that of the code that runs, if it is known.
    pub fn allocators(&self, ptx: Option<&str>) -> Allocators {
        let may_allocate = match self {
            Self::Binary(binary) => binary.read.as_ref().map_or(true, |code| code.mentions_malloc),
            _ => ptx.is_none_or(|ptx| mentions_malloc(ptx.as_bytes())),
        };
        if may_allocate {
            ptx.map_or(Allocators::All, Allocators::in_ptx)
        } else {
            Allocators::Only(HashSet::new())
        }
    }

    /// The kernel called `name` in `module`, which was loaded from this. The context is current.
    pub fn find(&self, module: &Arc<CudaModule>, name: &str) -> Result<Found> {
        let signatures = match self {
            Self::Ptx(signatures) | Self::BinaryAndPtx(signatures, _) => signatures,
            Self::Binary(binary) => return binary.find(module, name),
        };
        let signature = signatures.kernel(name)?;
        let differs = |how: String| Error::Twin {
            problem: format!("kernel `{}` {how}; build the binary from this PTX", signature.name()),
        };
        let function = function_called(module, signature.mangled_name())?;
        let function =
            function.ok_or_else(|| differs("is in the PTX and not in the binary".to_owned()))?;
        let Self::BinaryAndPtx(_, binary) = self else {
            return Ok(Found { function, signature: signature.clone(), is_as_read: true });
        };
        let (binary, declared) = (binary.as_ref(), signature.parameter_sizes());
        if let Some(sizes) = loaded_sizes(&function, signature.mangled_name(), binary)
            && sizes != declared
        {
            return Err(differs(format!(
                "has parameters of {sizes:?} bytes in the binary and {declared:?} in the PTX"
            )));
        }
        // PTX for another architecture saw another `__CUDA_ARCH__`, so its bounds and its body may
        // not be those of the code that runs.
        let is_as_read = signatures.ptx_target().is_some_and(|target| {
            // The driver gives the number without its suffix, which architectures have from sm_90 on.
            let has_features = |code: &Runnable| code.architecture.has_features_of(target);
            introspection::source_sm(&function) == Some(target.sm)
                && binary.map_or(target.sm < 90, has_features)
        });
        let signature = if is_as_read { signature.clone() } else { signature.without_bounds() };
        Ok(Found { function, signature, is_as_read })
    }
}

/// The function that is called exactly `symbol`, if the driver has one.
pub(super) fn function_called(
    module: &Arc<CudaModule>,
    symbol: &str,
) -> Result<Option<CudaFunction>> {
    // cudarc panics on a NUL, and the driver calls an empty name invalid.
    if symbol.is_empty() || symbol.contains('\0') {
        return Ok(None);
    }
    match module.load_function(symbol) {
        Err(DriverError(CUresult::CUDA_ERROR_NOT_FOUND)) => Ok(None),
        function => Ok(Some(function?)),
    }
}

/// The driver's sizes for the parameters of `function`, which is `symbol` in the `code` that we read.
///
/// Our count of them is used only if the driver cannot have made `function` of code with more. A launch
/// with too few would have it read past them.
pub(super) fn loaded_sizes(
    function: &CudaFunction,
    symbol: &str,
    code: Option<&Runnable>,
) -> Option<Vec<usize>> {
    let count = code.and_then(|code| {
        let kernel =
            code.signatures.kernels().iter().find(|kernel| kernel.mangled_name() == symbol)?;
        let is_same_source = introspection::source_sm(function)? == code.source_sm?;
        (is_same_source && code.has_sure_counts).then(|| kernel.parameters().len())
    });
    introspection::parameter_sizes(function, count)
}
