//! A loaded module, with what is known of its kernels.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaContext, CudaFunction, CudaModule, DriverError};
use cudarc::nvrtc::{CompileOptions, Ptx};

use super::{Kernel, ModuleOptions, binary, introspection};
use crate::check::Policy;
use crate::dry_run::body::Bodies;
use crate::error::{Error, Result};
use crate::image::ptx::source::{self, Binary};
use crate::image::{Parameter, Signature, Signatures, names};

/// A CUDA module whose launches are checked. Share it between threads in an `Arc`.
pub struct Module {
    pub(super) context: Arc<CudaContext>,
    pub(super) module: Arc<CudaModule>,
    pub(super) signatures: Option<Signatures>,
    pub(super) policy: Policy,
    /// The PTX, if launches are dry-run.
    bodies: Option<Arc<Bodies>>,
    /// The cubin or fatbin, if it was one.
    binary: Option<Vec<u8>>,
    /// Its kernels, once someone has needed them.
    binary_names: OnceLock<Vec<String>>,
    /// By every name that has been asked for.
    kernels: RwLock<HashMap<Box<str>, Kernel>>,
}

impl Module {
    /// Loads PTX, a cubin or a fatbin.
    ///
    /// The launches of a binary are checked by count and size, and before CUDA 12.4 not at all.
    /// For cudarc's `Ptx`, pass `ptx.to_src()`. In a build with debug assertions, launches are
    /// [dry-run](ModuleOptions::dry_run) too.
    ///
    /// # Errors
    ///
    /// If the image is none of the three, or if the driver rejects it.
    pub fn load(context: &Arc<CudaContext>, image: impl AsRef<[u8]>) -> Result<Self> {
        ModuleOptions::new().load(context, image)
    }

    /// Loads a cubin or a fatbin, and checks in full against the PTX that it was built from.
    ///
    /// # Errors
    ///
    /// As for [`load`](Self::load). Where the driver can tell, [`kernel`](Self::kernel) fails if
    /// the two disagree on a kernel's parameters.
    pub fn load_with_ptx(
        context: &Arc<CudaContext>,
        binary: impl AsRef<[u8]>,
        ptx: impl AsRef<[u8]>,
    ) -> Result<Self> {
        ModuleOptions::new().load_with_ptx(context, binary, ptx)
    }

    /// Compiles CUDA C++ with NVRTC and loads it with its types; see
    /// [`toolchain::nvrtc`](crate::toolchain::nvrtc).
    ///
    /// # Errors
    ///
    /// If NVRTC is missing, if the source does not compile, or if the driver rejects the result.
    pub fn compile(
        context: &Arc<CudaContext>,
        source: &str,
        options: CompileOptions,
    ) -> Result<Self> {
        ModuleOptions::new().compile(context, source, options)
    }

    pub(super) fn from_image(
        context: &Arc<CudaContext>,
        image: &[u8],
        dry_run: bool,
    ) -> Result<Self> {
        let ptx = if Binary::recognise(image).is_none() { Some(image) } else { None };
        Self::new(context, image, ptx, dry_run)
    }

    pub(super) fn from_binary_and_ptx(
        context: &Arc<CudaContext>,
        binary: &[u8],
        ptx: &[u8],
        dry_run: bool,
    ) -> Result<Self> {
        if Binary::recognise(binary).is_none() {
            let problem =
                "the image is no cubin or fatbin; for PTX alone, use `Module::load`".to_owned();
            return Err(Error::Load { problem });
        }
        Self::new(context, binary, Some(ptx), dry_run)
    }

    fn new(
        context: &Arc<CudaContext>,
        image: &[u8],
        ptx: Option<&[u8]>,
        dry_run: bool,
    ) -> Result<Self> {
        let signatures = ptx.map(Signatures::from_ptx).transpose()?;
        let bodies = match ptx {
            Some(ptx) if dry_run => Some(Arc::new(Bodies::new(source::text(ptx)?))),
            _ => None,
        };
        let kind = Binary::recognise(image);
        let module = match kind {
            Some(kind) => {
                binary::check(kind, image)?;
                let loaded = context.load_module(Ptx::from_binary(image.to_vec()));
                loaded.map_err(|error| rejected(error, kind.name(), ""))?
            }
            None => {
                let text = source::loadable(image)?;
                let loaded = context.load_module(Ptx::from_src(text));
                loaded.map_err(|error| rejected(error, "PTX", &introspection::jit_log(text)))?
            }
        };
        Ok(Self {
            context: context.clone(),
            module,
            signatures,
            bodies,
            policy: Policy::default(),
            binary: kind.map(|_| image.to_vec()),
            binary_names: OnceLock::new(),
            kernels: RwLock::default(),
        })
    }

    /// Sets the policy for the kernels and symbols that are looked up from now on.
    #[must_use]
    pub fn with_policy(self, policy: Policy) -> Self {
        Self { policy, kernels: RwLock::default(), ..self }
    }

    /// The kernel called `name`; see [`Signatures::kernel`] for the names that it answers to.
    /// Asking again is cheap.
    ///
    /// # Errors
    ///
    /// If no kernel or several go by that name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        if let Some(kernel) = self.kernels.read().unwrap_or_else(PoisonError::into_inner).get(name)
        {
            return Ok(kernel.clone());
        }
        let (function, signature) = self.find(name)?;
        let mut kernels = self.kernels.write().unwrap_or_else(PoisonError::into_inner);
        // All of a kernel's names share its verdicts, so that a warning is logged once.
        let kernel = kernels.entry(signature.mangled_name().into()).or_insert_with(|| {
            Kernel::new(
                self.context.clone(),
                function,
                signature,
                self.policy.clone(),
                self.bodies.clone(),
            )
        });
        let kernel = kernel.clone();
        kernels.insert(name.into(), kernel.clone());
        Ok(kernel)
    }

    fn find(&self, name: &str) -> Result<(CudaFunction, Signature)> {
        self.context.bind_to_thread()?;
        let Some(signatures) = &self.signatures else {
            let symbol = match self.function(name)? {
                Some(_) => name,
                None => self.resolve_in_binary(name)?,
            };
            let function = self.module.load_function(symbol)?;
            let signature =
                Signature::from_sizes(symbol, introspection::parameter_sizes(&function));
            return Ok((function, signature));
        };
        let signature = signatures.kernel(name)?;
        let differs = |how: String| Error::Twin {
            problem: format!("kernel `{}` {how}; build the binary from this PTX", signature.name()),
        };
        let function = self.function(signature.mangled_name())?;
        let function =
            function.ok_or_else(|| differs("is in the PTX and not in the binary".to_owned()))?;
        let declared: Vec<_> = signature.parameters().iter().map(Parameter::size).collect();
        match self.binary.as_ref().and_then(|_| introspection::parameter_sizes(&function)) {
            Some(sizes) if sizes != declared => Err(differs(format!(
                "has parameters of {sizes:?} bytes in the binary and {declared:?} in the PTX"
            ))),
            _ => Ok((function, signature.clone())),
        }
    }

    fn function(&self, symbol: &str) -> Result<Option<CudaFunction>> {
        // cudarc panics on a NUL, and the driver calls an empty name invalid.
        if symbol.is_empty() || symbol.contains('\0') {
            return Ok(None);
        }
        match self.module.load_function(symbol) {
            Err(DriverError(CUresult::CUDA_ERROR_NOT_FOUND)) => Ok(None),
            function => Ok(Some(function?)),
        }
    }

    fn resolve_in_binary(&self, name: &str) -> Result<&str> {
        let list =
            || self.binary.as_deref().and_then(introspection::kernel_names).unwrap_or_default();
        let symbols: Vec<_> =
            self.binary_names.get_or_init(list).iter().map(String::as_str).collect();
        Ok(symbols[names::resolve("kernel", name, &symbols)?])
    }

    /// What the PTX says of every kernel and symbol. A binary loaded alone has none.
    pub fn signatures(&self) -> Option<&Signatures> {
        self.signatures.as_ref()
    }

    /// cudarc's module, through which nothing is checked.
    pub fn cuda_module(&self) -> &Arc<CudaModule> {
        &self.module
    }
}

fn rejected(error: DriverError, what: &str, log: &str) -> Error {
    let remedy = match error.0 {
        CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => {
            "update the driver, or build with an older toolkit"
        }
        CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU => "build it for this GPU's architecture",
        CUresult::CUDA_ERROR_INVALID_PTX | CUresult::CUDA_ERROR_INVALID_IMAGE => {
            "correct it, or build it for this GPU"
        }
        _ => return error.into(),
    };
    let problem = format!("the driver rejects the {what} ({:?}); {remedy}\n{log}", error.0);
    Error::Load { problem: problem.trim_end().to_owned() }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("module", &self.module).finish_non_exhaustive()
    }
}
