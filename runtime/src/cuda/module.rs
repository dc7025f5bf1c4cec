//! A loaded module, with what is known of its kernels.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaContext, CudaFunction, CudaModule, DriverError};
use cudarc::nvrtc::CompileOptions;

use super::binary::LoneBinary;
use super::heap::Allocators;
use super::loading::LoadedBinary;
use super::{Kernel, ModuleOptions, introspection, loading};
use crate::check::Policy;
use crate::dry_run::body::Bodies;
use crate::error::{Error, Result};
use crate::image::ptx::source::{self, Binary};
use crate::image::target::Runnable;
use crate::image::{Signature, Signatures};

/// A CUDA module whose launches are checked. Share it between threads in an `Arc`.
pub struct Module {
    pub(super) context: Arc<CudaContext>,
    pub(super) module: Arc<CudaModule>,
    pub(super) policy: Policy,
    /// The PTX, if launches are dry-run.
    bodies: Option<Arc<Bodies>>,
    origin: Origin,
    allocators: Allocators,
    /// By every name that has been asked for.
    kernels: RwLock<HashMap<Box<str>, Kernel>>,
    /// The reports on variables that have been warned of.
    pub(super) symbol_warnings: Mutex<HashSet<String>>,
}

/// What a module was loaded from, and what that says.
enum Origin {
    Ptx(Signatures),
    /// What the PTX says, and the binary's code if we can read it.
    BinaryAndPtx(Signatures, Option<Runnable>),
    Binary(LoneBinary),
}

/// A kernel that has been looked up.
pub(super) struct Found {
    pub function: CudaFunction,
    pub signature: Signature,
    /// Whether it is the kernel that we read, so that the module's PTX has its body.
    pub is_as_read: bool,
}

impl Module {
    /// Loads PTX, a cubin or a fatbin.
    ///
    /// For cudarc's `Ptx`, pass `ptx.to_src()`. Launches are
    /// [dry-run](ModuleOptions::dry_run) too.
    ///
    /// A binary's launches are checked against the code that this device runs, as
    /// [`Signatures::from_image_for`] reads it, and dry-run if it embeds that code's PTX. One that
    /// cannot be read still loads. It is checked by the sizes that the driver gives from CUDA 12.4
    /// on, and each report says why.
    ///
    /// # Errors
    ///
    /// If the image is none of the three or is damaged, or if the driver rejects it.
    pub fn load(context: &Arc<CudaContext>, image: impl AsRef<[u8]>) -> Result<Self> {
        ModuleOptions::new().load(context, image)
    }

    /// Loads a cubin or a fatbin, and checks its launches against the PTX that it was built from.
    ///
    /// The code that this device runs may have been compiled from PTX for another architecture, such
    /// as `sm_90a` for `sm_90`. Then only the parameters in `ptx` are used: launches are not dry-run,
    /// and the driver judges their launch bounds.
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
        let Some(kind) = Binary::recognise(image) else {
            let signatures = Signatures::from_ptx(image)?;
            let module = loading::load_ptx(context, image)?;
            let ptx = Some(source::text(image)?);
            return Ok(Self::new(context, module, Origin::Ptx(signatures), ptx, dry_run));
        };
        let LoadedBinary { module, bytes, mut read } = loading::load_binary(context, kind, image)?;
        let ptx = read.as_mut().ok().and_then(|runnable| runnable.ptx.take());
        let origin =
            Origin::Binary(LoneBinary::new(bytes, read.map_err(|error| error.to_string())));
        Ok(Self::new(context, module, origin, ptx.as_deref(), dry_run))
    }

    pub(super) fn from_binary_and_ptx(
        context: &Arc<CudaContext>,
        binary: &[u8],
        ptx: &[u8],
        dry_run: bool,
    ) -> Result<Self> {
        let Some(kind) = Binary::recognise(binary) else {
            let problem =
                "the image is neither a cubin nor a fatbin; for PTX alone, use `Module::load`"
                    .to_owned();
            return Err(Error::Load { problem });
        };
        let signatures = Signatures::from_ptx(ptx)?;
        let LoadedBinary { module, read, .. } = loading::load_binary(context, kind, binary)?;
        let runnable = read.ok().map(|runnable| Runnable { ptx: None, ..runnable });
        let origin = Origin::BinaryAndPtx(signatures, runnable);
        Ok(Self::new(context, module, origin, Some(source::text(ptx)?), dry_run))
    }

    fn new(
        context: &Arc<CudaContext>,
        module: Arc<CudaModule>,
        origin: Origin,
        ptx: Option<&str>,
        dry_run: bool,
    ) -> Self {
        let allocators = match (ptx, &origin) {
            (Some(ptx), _) => Allocators::in_ptx(ptx),
            (None, Origin::Binary(binary)) if !binary.may_allocate() => Allocators::none(),
            (None, _) => Allocators::All,
        };
        Self {
            context: context.clone(),
            module,
            policy: Policy::default(),
            bodies: ptx.filter(|_| dry_run).map(|ptx| Arc::new(Bodies::of(ptx))),
            origin,
            allocators,
            kernels: RwLock::default(),
            symbol_warnings: Mutex::default(),
        }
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
        let Found { function, signature, is_as_read } = self.find(name)?;
        self.allocators.note_lookup(&self.context, signature.mangled_name());
        let bodies = if is_as_read { self.bodies.clone() } else { None };
        let mut kernels = self.kernels.write().unwrap_or_else(PoisonError::into_inner);
        // All of a kernel's names share its verdicts, so that a warning is logged once.
        let kernel = kernels.entry(signature.mangled_name().into()).or_insert_with(|| {
            Kernel::new(self.context.clone(), function, signature, self.policy.clone(), bodies)
        });
        let kernel = kernel.clone();
        kernels.insert(name.into(), kernel.clone());
        Ok(kernel)
    }

    fn find(&self, name: &str) -> Result<Found> {
        self.context.bind_to_thread()?;
        let signatures = match &self.origin {
            Origin::Ptx(signatures) | Origin::BinaryAndPtx(signatures, _) => signatures,
            Origin::Binary(binary) => return binary.find(self, name),
        };
        let signature = signatures.kernel(name)?;
        let differs = |how: String| Error::Twin {
            problem: format!("kernel `{}` {how}; build the binary from this PTX", signature.name()),
        };
        let function = self.function(signature.mangled_name())?;
        let function =
            function.ok_or_else(|| differs("is in the PTX and not in the binary".to_owned()))?;
        let Origin::BinaryAndPtx(_, binary) = &self.origin else {
            return Ok(Found { function, signature: signature.clone(), is_as_read: true });
        };
        let (binary, declared) = (binary.as_ref(), signature.parameter_sizes());
        let count =
            binary.and_then(|code| code.parameter_count(signature.mangled_name(), &function));
        if let Some(sizes) = introspection::parameter_sizes(&function, count)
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

    /// The function that is called exactly `symbol`, if the driver has one.
    pub(super) fn function(&self, symbol: &str) -> Result<Option<CudaFunction>> {
        // cudarc panics on a NUL, and the driver calls an empty name invalid.
        if symbol.is_empty() || symbol.contains('\0') {
            return Ok(None);
        }
        match self.module.load_function(symbol) {
            Err(DriverError(CUresult::CUDA_ERROR_NOT_FOUND)) => Ok(None),
            function => Ok(Some(function?)),
        }
    }

    /// What is known of every kernel and symbol. A binary that cannot be read has none.
    pub fn signatures(&self) -> Option<&Signatures> {
        match &self.origin {
            Origin::Ptx(signatures) | Origin::BinaryAndPtx(signatures, _) => Some(signatures),
            Origin::Binary(binary) => binary.signatures(),
        }
    }

    /// cudarc's module, through which nothing is checked.
    pub fn cuda_module(&self) -> &Arc<CudaModule> {
        &self.module
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("module", &self.module).finish_non_exhaustive()
    }
}
