//! One kernel of a module.

use std::fmt;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaFunction, CudaStream, LaunchConfig};

use super::Builder;
use super::plan::Plans;
use super::submit::Options;
use crate::argument::Arguments;
use crate::check::Policy;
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
    pub signature: Signature,
    pub policy: Policy,
    pub plans: Plans,
}

impl Kernel {
    pub(super) fn new(
        context: Arc<CudaContext>,
        function: CudaFunction,
        signature: Signature,
        policy: Policy,
    ) -> Self {
        let plans = Plans::default();
        Self(Arc::new(Inner { context, function, signature, policy, plans }))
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
        // SAFETY: `arguments` outlives its slots, and the rest is our own contract.
        unsafe {
            // The slots are made twice, so that the first ones can stay in registers.
            if self.0.is_ordinary(stream)
                && self.0.submit_quickly(stream, config, arguments.__slots(stream).as_ref())
            {
                return Ok(());
            }
            self.0
                .submit(stream, config, arguments.__slots(stream).as_ref(), Options::default())
                .map(drop)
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
        Self::new(self.0.context.clone(), self.0.function.clone(), self.0.signature.clone(), policy)
    }

    /// What the kernel expects.
    pub fn signature(&self) -> &Signature {
        &self.0.signature
    }

    /// cudarc's function, for attributes and occupancy. A launch through it is not checked.
    pub fn function(&self) -> &CudaFunction {
        &self.0.function
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.0.signature.name()).finish()
    }
}
