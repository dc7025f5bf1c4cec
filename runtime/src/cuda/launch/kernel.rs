//! One kernel of a module.

use std::fmt;
use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaStream, LaunchConfig};

use super::builder::Builder;
use super::call::{Call, RawLaunch};
use super::dry_run::DryRunner;
use super::function::Function;
use super::launcher::Launcher;
use super::options::LaunchOptions;
use crate::argument::{Arguments, Prepared};
use crate::check::{Checker, Policy};
use crate::cuda::checked::{BoundsChecks, Copies, Original};
use crate::cuda::module::own_kernels::OwnKernels;
use crate::cuda::ordering::events::tracks_events;
use crate::dry_run::body::Bodies;
use crate::error::Result;
use crate::image::Signature;

/// A kernel whose launches are checked. Clones are cheap, and threads can share one.
///
/// Each list of argument types is checked at its first launch. Later launches allocate nothing, unless
/// they give the [dry run](crate::ModuleOptions::dry_run) new values, have a finding, are captured,
/// or use a buffer of another `CudaContext` value. That holds up to 64 buffers, and 4 KiB of
/// structs that hold buffers. While no graph is being recorded, the only lock that such a launch
/// takes is the dry run's, of which each kernel has one.
///
/// Like cudarc's, a launch makes its context current, and first returns any error that a destructor
/// has left in that context. A launch may log, and your logger is free to make another context
/// current. No check synchronises or allocates on the device, so none spoils a graph capture.
#[derive(Clone)]
pub struct Kernel(Arc<Launcher>);

impl Kernel {
    /// With `bodies` its launches are dry-run, and with `copies` they run those.
    pub(in crate::cuda) fn new(
        original: Original,
        policy: Policy,
        bodies: Option<Arc<Bodies>>,
        copies: Option<Arc<Copies>>,
    ) -> Self {
        let Original { context, function, signature, is_exposed } = original;
        let is_safe = copies.as_ref().is_some_and(|copies| copies.is_safe);
        let policy = if is_safe { policy.for_safe_launch() } else { policy };
        Self(Arc::new(Launcher {
            function: Function::new(context, function, &signature),
            checker: Checker::with(signature, policy),
            dry_runner: bodies.map(|bodies| DryRunner::new(bodies, is_safe)),
            bounds_checks: copies.map(BoundsChecks::new),
            own_kernels: OwnKernels::new(),
            is_exposed,
        }))
    }

    pub(super) fn is_safe(&self) -> bool {
        self.0.is_safe()
    }

    /// Checks `arguments`, a tuple of [`Argument`](crate::Argument)s, and queues the kernel.
    ///
    /// # Safety
    ///
    /// The arguments are checked as far as the module describes the kernel's parameters; see
    /// [`Signature::evidence`]. The caller ensures the rest:
    ///
    /// 1. The kernel stays within the bounds of its buffers, and has no data race. The dry run
    ///    finds many accesses out of bounds, but not all.
    /// 2. It writes only valid values, and only to buffers that nothing else is using. cudarc
    ///    orders streams by `&` and `&mut`, so pass `&mut` for what it writes.
    /// 3. What a [`DevicePointer`](crate::DevicePointer) or an integer address points to stays
    ///    allocated until the kernel has finished.
    /// 4. The arguments are right in whatever the evidence does not show or the policy allows.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`](crate::Error::Refused), with every finding, if the arguments or the
    /// geometry are wrong. Nothing has run then, and the context stays usable.
    #[inline]
    pub unsafe fn launch(
        &self,
        stream: &CudaStream,
        config: LaunchConfig,
        arguments: impl Arguments,
    ) -> Result<()> {
        // SAFETY: the caller vouches for what the kernel does with these arguments and this grid.
        unsafe { self.launch_with(stream, config, LaunchOptions::new(), arguments) }
    }

    /// [`launch`](Self::launch) in clusters, cooperatively, with a priority, or as a programmatic
    /// dependent of the kernel before it.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    ///
    /// # Errors
    ///
    /// As for [`launch`](Self::launch), or [`Error::Unsupported`](crate::Error::Unsupported) if the
    /// device or its driver lacks an option.
    #[inline]
    pub unsafe fn launch_with(
        &self,
        stream: &CudaStream,
        config: LaunchConfig,
        options: LaunchOptions,
        mut arguments: impl Arguments,
    ) -> Result<()> {
        let mut launch = Prepared::with_tracking(tracks_events(stream));
        let call = Call { stream, config, options, is_raw: false };
        // SAFETY: `arguments` is neither moved nor dropped while `launch` is used, and the caller
        // vouches for what the kernel does.
        unsafe {
            arguments.__push(&mut launch);
            self.0.launch(&call, &mut launch, None)
        }
    }

    /// Checks a launch, and has `call` give it to the driver: for a graph's kernel node, or an
    /// attribute that [`LaunchOptions`] lacks. It returns what `call` returns.
    ///
    /// The stream waits for the buffers before `call`, and they are marked as in use after it, as in
    /// any launch. That does not cover the later launches of a graph that `call` adds a node to.
    ///
    /// ```no_run
    /// # use device_repr::cudarc::driver::{LaunchConfig, result};
    /// # let context = device_repr::context(0)?;
    /// # let (stream, config) = (context.default_stream(), LaunchConfig::for_num_elems(8));
    /// # let fill = device_repr::Module::load(&context, "")?.kernel("fill")?;
    /// let mut y = stream.alloc_zeros::<f32>(8)?;
    /// unsafe {
    ///     fill.launch_raw(&stream, config, (&mut y, 8_u32), |raw| {
    ///         let LaunchConfig { grid_dim, block_dim, shared_mem_bytes } = raw.config;
    ///         result::launch_kernel(raw.function, grid_dim, block_dim, shared_mem_bytes, raw.stream, raw.parameters)
    ///     })
    /// }??;
    /// # Ok::<(), device_repr::Error>(())
    /// ```
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch), each time that the kernel runs with these parameters. If
    /// `call` queues the kernel, it must do so on the given stream.
    ///
    /// # Errors
    ///
    /// As for [`launch`](Self::launch). After a refusal, `call` has not been called.
    pub unsafe fn launch_raw<R>(
        &self,
        stream: &CudaStream,
        config: LaunchConfig,
        mut arguments: impl Arguments,
        call: impl FnOnce(RawLaunch<'_>) -> R,
    ) -> Result<R> {
        let mut launch = Prepared::with_tracking(tracks_events(stream));
        // SAFETY: `arguments` is neither moved nor dropped while `launch` is used.
        unsafe {
            arguments.__push(&mut launch);
            self.0.launch_raw(stream, config, &mut launch, call)
        }
    }

    /// Starts an argument list in cudarc's manner, for lists that are built at run time.
    #[inline]
    pub fn builder<'a>(&'a self, stream: &'a CudaStream) -> Builder<'a> {
        Builder::new(&self.0, stream)
    }

    /// The same kernel, checked under `policy` in place of its module's.
    #[must_use]
    pub fn with_policy(&self, policy: Policy) -> Self {
        let Function { context, loaded, .. } = &self.0.function;
        let bodies = self.0.dry_runner.as_ref().map(|runner| runner.bodies.clone());
        let copies = self.0.bounds_checks.as_ref().map(|checks| checks.copies.clone());
        let original = Original {
            context: context.clone(),
            function: loaded.clone(),
            signature: self.signature().clone(),
            is_exposed: self.0.is_exposed.clone(),
        };
        Self::new(original, policy, bodies, copies)
    }

    /// What the kernel expects.
    pub fn signature(&self) -> &Signature {
        self.0.checker.signature()
    }

    /// cudarc's function, for attributes and occupancy. A launch through it is not checked.
    ///
    /// The limit on dynamic shared memory is read at each launch that uses any. The other limits
    /// are read at the kernel's first launch, so set a cluster size with `set_attribute` before
    /// that.
    pub fn function(&self) -> &CudaFunction {
        self.0.expose();
        &self.0.function.loaded
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.signature().name()).finish()
    }
}
