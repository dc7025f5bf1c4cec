//! One kernel of a module.

use std::fmt;
use std::sync::{Arc, OnceLock};

use cudarc::driver::{CudaContext, CudaFunction, CudaStream, LaunchConfig};

use super::builder::Builder;
use super::call::Call;
use super::geometry::KnownLimits;
use super::own_kernels::OwnKernels;
use crate::argument::{Arguments, Prepared};
use crate::check::Policy;
use crate::check::checker::Checker;
use crate::error::Result;
use crate::image::Signature;

/// A kernel whose launches are checked. Clones are cheap, and threads can share one.
///
/// Each list of argument types is checked at its first launch. Later launches allocate nothing and
/// take no lock.
#[derive(Clone)]
pub struct Kernel(pub(super) Arc<Inner>);

pub(super) struct Inner {
    pub context: Arc<CudaContext>,
    pub function: CudaFunction,
    pub checker: Checker,
    pub known_limits: OnceLock<KnownLimits>,
    pub own_kernels: OwnKernels,
}

impl Kernel {
    pub(super) fn new(
        context: Arc<CudaContext>,
        function: CudaFunction,
        signature: Signature,
        policy: Policy,
    ) -> Self {
        Self(Arc::new(Inner {
            context,
            function,
            checker: Checker::new(signature, policy),
            known_limits: OnceLock::new(),
            own_kernels: OwnKernels::new(),
        }))
    }

    /// Checks `arguments`, a tuple of [`Argument`](crate::Argument)s, and queues the kernel.
    ///
    /// # Safety
    ///
    /// The interface is checked as far as the [evidence](Signature::evidence) goes. The caller
    /// ensures the rest:
    ///
    /// 1. The kernel stays within the bounds of its buffers, and has no data race.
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
        mut arguments: impl Arguments,
    ) -> Result<()> {
        let (mut launch, call) = (Prepared::new(), Call { config, is_cooperative: false });
        // SAFETY: `arguments` stays as it is until we return, and our caller vouches for the kernel.
        unsafe {
            arguments.__push(&mut launch);
            self.0.submit(stream, &config.into(), &mut launch, &mut |parameters| {
                self.0.queue(stream, &call, parameters)
            })
        }
    }

    /// Starts an argument list in cudarc's manner, for lists that are built at run time.
    #[inline]
    pub fn builder<'a>(&'a self, stream: &'a CudaStream) -> Builder<'a> {
        Builder::new(&self.0, stream)
    }

    /// The same kernel under another policy than its module's.
    #[must_use]
    pub fn with_policy(&self, policy: Policy) -> Self {
        Self::new(self.0.context.clone(), self.0.function.clone(), self.signature().clone(), policy)
    }

    /// What the kernel expects.
    pub fn signature(&self) -> &Signature {
        self.0.checker.signature()
    }

    /// cudarc's function, for attributes and occupancy. A launch through it is not checked.
    pub fn function(&self) -> &CudaFunction {
        &self.0.function
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.signature().name()).finish()
    }
}
