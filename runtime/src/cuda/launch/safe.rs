//! The forms of the safe launch. Each is its `unsafe` twin, on a launcher that checks bounds.

use std::fmt;

use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{CudaEvent, CudaFunction, CudaStream, LaunchConfig};

use super::{Builder, Kernel, LaunchOptions};
use crate::argument::{Arguments, BuilderArgument};
use crate::check::Policy;
use crate::error::Result;
use crate::image::Signature;

/// A kernel whose launches need no `unsafe`, since every access that it makes is checked on the device.
/// [`Module::safe_kernel`](crate::Module::safe_kernel) gives one. Clones are cheap, and threads can
/// share one.
///
/// Whatever the kernel and its data, a launch reads only the buffers that it is given and its module's
/// variables. It writes only the `&mut` buffers and `__device__` variables. A view's bounds are the view's.
///
/// A failed check ends the kernel, and its context is lost, as after a failed `assert`. The report goes
/// to standard error. It is also the [`Error::Stopped`](crate::Error::Stopped) of later calls, and what
/// [`stopped`](crate::stopped) returns.
///
/// ```no_run
/// use device_repr::cudarc::driver::LaunchConfig;
///
/// let context = device_repr::context(0)?;
/// let stream = context.default_stream();
/// let add = device_repr::Module::load(&context, std::fs::read("add.ptx")?)?.safe_kernel("add")?;
/// let (mut y, x) = (stream.alloc_zeros::<f32>(256)?, stream.alloc_zeros::<f32>(256)?);
/// add.launch(&stream, LaunchConfig::for_num_elems(256), (&mut y, &x, 256_u32))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
// The kernel's launcher has safe bounds checks, on which every `unsafe` block in this file rests.
#[derive(Clone)]
pub struct SafeKernel(Kernel);

impl SafeKernel {
    pub(in crate::cuda) fn new(kernel: Kernel) -> Self {
        assert!(kernel.is_safe());
        Self(kernel)
    }

    /// Checks `arguments`, a tuple of [`Argument`](crate::Argument)s, and queues the kernel.
    ///
    /// The first launch with each pattern of `&` and `&mut` buffers has the driver compile a checked copy
    /// of the kernel. A buffer that was allocated on another stream makes that stream wait for the kernel.
    /// No copy is made of a kernel that is never launched.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`](crate::Error::Refused) as for [`Kernel::launch`], and also for a raw address, a
    /// `&mut` buffer whose elements can be invalid, a per-thread stream, or one that cudarc captures.
    /// [`Error::Uncheckable`](crate::Error::Uncheckable) if no copy can be made for these arguments.
    /// Nothing has run then, and the context stays usable.
    #[inline]
    pub fn launch(
        &self,
        stream: &CudaStream,
        config: LaunchConfig,
        arguments: impl Arguments,
    ) -> Result<()> {
        self.launch_with(stream, config, LaunchOptions::new(), arguments)
    }

    /// [`launch`](Self::launch) with options.
    ///
    /// # Errors
    ///
    /// As for [`launch`](Self::launch), or [`Error::Unsupported`](crate::Error::Unsupported) if the
    /// device or its driver lacks an option.
    #[inline]
    pub fn launch_with(
        &self,
        stream: &CudaStream,
        config: LaunchConfig,
        options: LaunchOptions,
        arguments: impl Arguments,
    ) -> Result<()> {
        // SAFETY: this launcher runs only checked copies, which stay within buffers that outlive the
        // kernel and that may hold any bytes where it can write. In a recording, those are temporaries of
        // the graph, or buffers that each replay is lent again.
        unsafe { self.0.launch_with(stream, config, options.in_stream_order(), arguments) }
    }

    /// Starts an argument list in cudarc's manner, for lists that are built at run time.
    #[inline]
    pub fn builder<'a>(&'a self, stream: &'a CudaStream) -> SafeBuilder<'a> {
        SafeBuilder(self.0.builder(stream))
    }

    /// The same kernel, checked under `policy` in place of its module's. No policy turns the bounds
    /// checks off.
    #[must_use]
    pub fn with_policy(&self, policy: Policy) -> Self {
        Self::new(self.0.with_policy(policy))
    }

    /// What the kernel expects.
    pub fn signature(&self) -> &Signature {
        self.0.signature()
    }

    /// cudarc's function for the original kernel, for attributes and occupancy. Safe launches follow its
    /// attributes, and have at least its occupancy. They do not follow `set_function_cache_config`, so
    /// set the attribute for the carveout instead.
    pub fn function(&self) -> &CudaFunction {
        self.0.function()
    }
}

impl fmt::Debug for SafeKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SafeKernel").field(&self.signature().name()).finish()
    }
}

/// The [`Builder`] of a [`SafeKernel`].
#[derive(Debug)]
pub struct SafeBuilder<'a>(Builder<'a>);

impl<'a> SafeBuilder<'a> {
    /// Appends an [`Argument`](crate::Argument). A value goes by reference.
    #[inline(always)]
    pub fn arg(&mut self, argument: impl BuilderArgument + 'a) -> &mut Self {
        self.0.arg(argument);
        self
    }

    /// Makes a launch return events from just before and just after the kernel, for timing.
    pub fn record_kernel_launch(&mut self, flags: CUevent_flags) -> &mut Self {
        self.0.record_kernel_launch(flags);
        self
    }

    /// Checks the arguments and queues the kernel.
    ///
    /// # Errors
    ///
    /// As for [`SafeKernel::launch`].
    #[inline]
    pub fn launch(&mut self, config: LaunchConfig) -> Result<Option<(CudaEvent, CudaEvent)>> {
        self.launch_with(config, LaunchOptions::new())
    }

    /// [`launch`](Self::launch), with all blocks resident at once so that they can synchronise.
    ///
    /// # Errors
    ///
    /// As for [`SafeKernel::launch`].
    #[inline]
    pub fn launch_cooperative(
        &mut self,
        config: LaunchConfig,
    ) -> Result<Option<(CudaEvent, CudaEvent)>> {
        self.launch_with(config, LaunchOptions::new().cooperative())
    }

    /// [`launch`](Self::launch) with options.
    ///
    /// # Errors
    ///
    /// As for [`SafeKernel::launch_with`].
    #[inline(always)]
    pub fn launch_with(
        &mut self,
        config: LaunchConfig,
        options: LaunchOptions,
    ) -> Result<Option<(CudaEvent, CudaEvent)>> {
        // SAFETY: this launcher runs only checked copies, which stay within buffers that outlive the
        // kernel and that may hold any bytes where it can write. In a recording, those are temporaries of
        // the graph, or buffers that each replay is lent again.
        unsafe { self.0.launch_with(config, options.in_stream_order()) }
    }

    /// Checks the arguments and the stream, and does not launch the kernel; see [`Builder::check`].
    ///
    /// # Errors
    ///
    /// [`Error::Refused`](crate::Error::Refused) if a launch would be refused for those.
    pub fn check(&mut self) -> Result<()> {
        self.0.check()
    }
}
