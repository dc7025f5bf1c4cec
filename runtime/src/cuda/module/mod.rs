//! A loaded module, with what is known of its kernels.

mod binary;
mod kernels;
pub(super) mod loading;
mod options;
mod origin;
pub(super) mod own_kernels;
pub(crate) mod symbol;

use std::collections::HashSet;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaContext, CudaModule};
use cudarc::nvrtc::CompileOptions;
use kernels::Kernels;
pub use options::ModuleOptions;
use origin::{Found, Origin};
pub use symbol::Symbol;

use super::checked::{Copies, Original};
use super::driver::heap::Allocators;
use super::{Kernel, SafeKernel};
use crate::check::Policy;
use crate::dry_run::body::Bodies;
use crate::error::{Error, Result};
use crate::image::Signatures;
use crate::warning::warn;

/// A CUDA module whose launches are checked. Share it between threads in an `Arc`.
pub struct Module {
    context: Arc<CudaContext>,
    module: Arc<CudaModule>,
    policy: Policy,
    options: ModuleOptions,
    /// The PTX of the code that runs, if it is known. It is read only for a dry run or a checked copy.
    bodies: Option<Arc<Bodies>>,
    origin: Origin,
    allocators: Allocators,
    kernels: Kernels,
    safe_kernels: Kernels,
    /// See [`Original::is_exposed`].
    is_exposed: Arc<AtomicBool>,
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
    /// on, and each report says why. Those sizes are also used for a kernel where they differ from
    /// what was read.
    ///
    /// With `CUDA_FORCE_PTX_JIT=1` or `CUDA_FORCE_JIT=1`, the code that runs is a fatbin's PTX.
    /// Before CUDA 13.2 the driver shows a kernel's count of parameters only by failing a call,
    /// which compute-sanitizer reports. That call is made only if code that the device could run
    /// cannot be read, or two builds for one architecture differ in that count.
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
    /// and the driver judges their launch bounds. From `sm_90` on, that also holds for a binary
    /// that cannot be read.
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
        ptx: Option<Box<str>>,
        options: &ModuleOptions,
    ) -> Self {
        Self {
            context: context.clone(),
            module,
            policy: Policy::default(),
            options: options.clone(),
            allocators: origin.allocators(ptx.as_deref()),
            bodies: ptx.map(|ptx| Arc::new(Bodies::of(ptx))),
            origin,
            kernels: Kernels::default(),
            safe_kernels: Kernels::default(),
            is_exposed: Arc::default(),
            symbol_warnings: Mutex::default(),
        }
    }

    /// Sets the policy for the kernels and symbols that are looked up from now on.
    #[must_use]
    pub fn with_policy(self, policy: Policy) -> Self {
        Self { policy, kernels: Kernels::default(), safe_kernels: Kernels::default(), ..self }
    }

    /// The kernel called `name`; see [`Signatures::kernel`] for the names that it answers to.
    /// Asking again is cheap.
    ///
    /// # Errors
    ///
    /// If no kernel or several go by that name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        if let Some(kernel) = self.kernels.get(name) {
            return Ok(kernel);
        }
        let (original, bodies) = self.find(name)?;
        let copies = self.options.checks_bounds.then(|| self.copies(&original, bodies, false));
        let (copies, unchecked) = match copies.transpose() {
            Err(Error::Uncheckable { problem }) => (None, Some(problem)),
            copies => (copies?, None),
        };
        let symbol = original.signature.mangled_name().to_owned();
        let (kernel, is_new) =
            self.kernels.insert(name, &symbol, || self.new_kernel(original, bodies, copies));
        if is_new && let Some(problem) = unchecked {
            warn(problem);
        }
        Ok(kernel)
    }

    /// [`kernel`](Self::kernel), for launches that need no `unsafe`. They see the same variables as
    /// that one's.
    ///
    /// # Errors
    ///
    /// As for [`kernel`](Self::kernel). [`Error::Uncheckable`] if the kernel does something whose
    /// bounds cannot be checked, or if the module is a binary without PTX for this device's code.
    pub fn safe_kernel(&self, name: &str) -> Result<SafeKernel> {
        if let Some(kernel) = self.safe_kernels.get(name) {
            return Ok(SafeKernel::new(kernel));
        }
        let (original, bodies) = self.find(name)?;
        let copies = Some(self.copies(&original, bodies, true)?);
        let symbol = original.signature.mangled_name().to_owned();
        let (kernel, _) =
            self.safe_kernels.insert(name, &symbol, || self.new_kernel(original, bodies, copies));
        Ok(SafeKernel::new(kernel))
    }

    /// The kernel called `name`, and the PTX if that has its body.
    fn find(&self, name: &str) -> Result<(Original, Option<&Arc<Bodies>>)> {
        self.context.bind_to_thread()?;
        let Found { function, signature, is_as_read } = self.origin.find(&self.module, name)?;
        self.allocators.note_lookup(&self.context, signature.mangled_name());
        let (context, is_exposed) = (self.context.clone(), self.is_exposed.clone());
        let original = Original { context, function, signature, is_exposed };
        Ok((original, self.bodies.as_ref().filter(|_| is_as_read)))
    }

    fn copies(
        &self,
        original: &Original,
        bodies: Option<&Arc<Bodies>>,
        is_safe: bool,
    ) -> Result<Arc<Copies>> {
        let bodies = bodies.map(Arc::as_ref);
        Copies::new(original.clone(), self.module.clone(), bodies, is_safe).map(Arc::new)
    }

    fn new_kernel(
        &self,
        original: Original,
        bodies: Option<&Arc<Bodies>>,
        copies: Option<Arc<Copies>>,
    ) -> Kernel {
        let bodies = bodies.filter(|_| self.options.dry_run).cloned();
        Kernel::new(original, self.policy.clone(), bodies, copies)
    }

    /// What is known of every kernel and symbol. A binary that cannot be read has none.
    pub fn signatures(&self) -> Option<&Signatures> {
        self.origin.signatures()
    }

    /// cudarc's module, through which nothing is checked.
    pub fn cuda_module(&self) -> &Arc<CudaModule> {
        self.is_exposed.store(true, Ordering::Relaxed);
        &self.module
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("module", &self.module).finish_non_exhaustive()
    }
}
