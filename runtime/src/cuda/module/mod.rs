//! A loaded module, with what is known of its kernels.

mod binary;
mod loading;
mod options;
mod origin;
pub(super) mod own_kernels;
pub(crate) mod symbol;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use cudarc::driver::{CudaContext, CudaModule};
use cudarc::nvrtc::CompileOptions;
pub use options::ModuleOptions;
use origin::{Found, Origin};
pub use symbol::Symbol;

use super::Kernel;
use super::driver::heap::Allocators;
use crate::check::Policy;
use crate::dry_run::body::Bodies;
use crate::error::Result;
use crate::image::Signatures;

/// A CUDA module whose launches are checked. Share it between threads in an `Arc`.
pub struct Module {
    context: Arc<CudaContext>,
    module: Arc<CudaModule>,
    policy: Policy,
    /// The PTX, if launches are dry-run.
    bodies: Option<Arc<Bodies>>,
    origin: Origin,
    allocators: Allocators,
    /// By every name that has been asked for.
    kernels: RwLock<HashMap<Box<str>, Kernel>>,
    /// The reports on variables that have been warned of.
    symbol_warnings: Mutex<HashSet<String>>,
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

    /// `ptx` is that of the code that runs, if it is known.
    fn new(
        context: &Arc<CudaContext>,
        module: Arc<CudaModule>,
        origin: Origin,
        ptx: Option<&str>,
        options: &ModuleOptions,
    ) -> Self {
        Self {
            context: context.clone(),
            module,
            policy: Policy::default(),
            bodies: ptx.filter(|_| options.dry_run).map(|ptx| Arc::new(Bodies::of(ptx))),
            allocators: origin.allocators(ptx),
            origin,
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
        self.context.bind_to_thread()?;
        let Found { function, signature, is_as_read } = self.origin.find(&self.module, name)?;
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

    /// What is known of every kernel and symbol. A binary that cannot be read has none.
    pub fn signatures(&self) -> Option<&Signatures> {
        self.origin.signatures()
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
