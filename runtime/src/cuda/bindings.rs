//! What the `Kernels` and `SafeKernels` of generated bindings are made of.
//!
//! Users check bindings in, so whatever those call here is kept for good, hidden or not.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use cudarc::driver::{CudaContext, CudaStream, LaunchConfig};
use device_repr_core::DeviceLayout;

use super::module::symbol::{ConstSymbol, Symbol};
use super::{Kernel, LaunchOptions, Module, ModuleOptions, SafeKernel};
use crate::argument::{Argument, Arguments, Spec};
use crate::check::Policy;
use crate::dry_run::offline::DryRun;
use crate::error::{Error, Result};
use crate::image::instance::Enumerated;
use crate::image::{Signature, Signatures, SymbolSignature, fingerprint};
use crate::report::Report;

/// Writes a method of `Kernels` or of `SafeKernels`, which launches the kernel `$id`.
///
/// The `unsafe` in a macro of another crate passes `#![forbid(unsafe_code)]`, so a program that calls
/// only safe methods can have that. The syntax is kept for good, and what it expands to is not.
#[doc(hidden)]
#[macro_export]
macro_rules! __method {
    ($(#[$attribute:meta])*
        pub unsafe fn $name:ident $(<$($generic:ident: $bound:path),*>)? ($arguments:ty) = $id:expr;
    ) => {
        $(#[$attribute])*
        ///
        /// # Safety
        ///
        /// As for [`device_repr::Kernel::launch`]: the kernel stays within its buffers, has no data
        /// race, and writes only valid `bool`s and enums, and what a raw address points to stays
        /// allocated while it runs.
        #[inline]
        pub unsafe fn $name $(<$($generic: $bound),*>)? (
            &self,
            stream: &$crate::cudarc::driver::CudaStream,
            config: $crate::cudarc::driver::LaunchConfig,
            arguments: $arguments,
        ) -> $crate::Result<()> {
            let (loaded, id): (&$crate::bindings::Loaded, _) = (&self.0, $id);
            // SAFETY: our caller vouches for what the kernel does with its arguments.
            unsafe { loaded.launch(id, stream, config, arguments) }
        }
    };
    ($(#[$attribute:meta])*
        pub fn $name:ident $(<$($generic:ident: $bound:path),*>)? ($arguments:ty) = $id:expr;
    ) => {
        $(#[$attribute])*
        #[inline]
        pub fn $name $(<$($generic: $bound),*>)? (
            &self,
            stream: &$crate::cudarc::driver::CudaStream,
            config: $crate::cudarc::driver::LaunchConfig,
            arguments: $arguments,
        ) -> $crate::Result<()> {
            self.unchecked.0.launch_safely($id, stream, config, arguments)
        }
    };
}

/// All that generated bindings embed.
#[derive(Debug)]
pub struct Embedded {
    images: &'static [&'static [u8]],
    kernel_count: usize,
    own_types: &'static [OwnType],
}

impl Embedded {
    /// `images` are PTX, cubins or fatbins.
    pub const fn new(
        images: &'static [&'static [u8]],
        kernel_count: usize,
        own_types: &'static [OwnType],
    ) -> Self {
        Self { images, kernel_count, own_types }
    }

    /// Checks the user's own types against every image, under the default policy and with no GPU.
    pub fn check_own_types(&self) -> Result<()> {
        for (position, image) in self.images.iter().enumerate() {
            self.check_own_types_in(position, &Signatures::from_image(image)?, &Policy::default())?;
        }
        Ok(())
    }

    fn check_own_types_in(&self, image: usize, read: &Signatures, policy: &Policy) -> Result<()> {
        for own_type in self.own_types.iter().filter(|own_type| own_type.image == image) {
            if let Some(report) = own_type.check(read, policy)
                && report.is_refused()
            {
                return Err(Error::Refused(report));
            }
        }
        Ok(())
    }
}

/// A parameter or a variable whose Rust type is, holds or points to a type of the user's own.
#[derive(Debug)]
pub struct OwnType {
    image: usize,
    symbol: &'static str,
    place: Place,
}

#[derive(Debug)]
enum Place {
    Parameter { index: usize, spec: &'static Spec },
    Variable { check: fn(&SymbolSignature, &Policy) -> Report },
}

impl OwnType {
    /// Parameter `index` of the kernel `symbol` is given a `T`.
    pub const fn parameter<T: Argument>(image: usize, symbol: &'static str, index: usize) -> Self {
        Self { image, symbol, place: Place::Parameter { index, spec: T::SPEC } }
    }

    /// The variable `symbol` is read and written as a `T`.
    pub const fn variable<T: DeviceLayout>(image: usize, symbol: &'static str) -> Self {
        Self { image, symbol, place: Place::Variable { check: SymbolSignature::check_with::<T> } }
    }

    /// There is no finding if the code that was read lacks the place, as one architecture's may. Using
    /// it is then an error of its own.
    fn check(&self, read: &Signatures, policy: &Policy) -> Option<Report> {
        match self.place {
            Place::Parameter { index, spec } => {
                let kernel = read.kernel(self.symbol).ok()?;
                let given = (0..=index).map(|at| (at == index).then(|| spec.given()));
                let (mut report, _) = kernel.judge(given.collect(), policy);
                report.retain(|finding| finding.argument() == Some(index));
                Some(report)
            }
            Place::Variable { check } => Some(check(read.symbol(self.symbol).ok()?, policy)),
        }
    }
}

/// One kernel of the generated `Kernels` type `K`, which has a constant such as `Kernels::SAXPY` for each.
pub struct KernelId<K> {
    embedded: &'static Embedded,
    image: usize,
    /// Its place among all of the bindings' kernels.
    index: usize,
    symbol: &'static str,
    /// Each parameter's fingerprint when the bindings were generated.
    fingerprints: &'static [&'static str],
    /// Its name at that time, if that has enumerators. `symbol` has only their values.
    name: Option<&'static str>,
    kernels: PhantomData<fn() -> K>,
}

impl<K> KernelId<K> {
    #[doc(hidden)]
    pub const fn new(
        embedded: &'static Embedded,
        image: usize,
        index: usize,
        symbol: &'static str,
        fingerprints: &'static [&'static str],
    ) -> Self {
        Self { embedded, image, index, symbol, fingerprints, name: None, kernels: PhantomData }
    }

    #[doc(hidden)]
    #[must_use]
    pub const fn named(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }

    /// The embedded PTX, cubin or fatbin that has the kernel.
    pub fn image(self) -> &'static [u8] {
        self.embedded.images[self.image]
    }

    /// What the kernel expects. It needs no GPU, and reads the image anew.
    ///
    /// # Errors
    ///
    /// If the image is a binary and the feature `binaries` is off, or it has changed since the
    /// bindings were generated.
    pub fn signature(self) -> Result<Signature> {
        let signature = Signatures::from_image(self.image())?.kernel(self.symbol)?.clone();
        self.check_is_current(&signature)?;
        Ok(signature)
    }

    /// A launch to try without a GPU. Give it the kernel's struct of arguments with [`DryRun::args`].
    ///
    /// # Errors
    ///
    /// As for [`signature`](Self::signature) and [`DryRun::new`].
    pub fn dry_run(self) -> Result<DryRun> {
        self.signature()?;
        DryRun::new(self.image(), self.symbol)
    }

    /// Refuses a kernel that has changed in a way which no launch would notice.
    fn check_is_current(self, signature: &Signature) -> Result<()> {
        if let Some(then) = self.name
            && let Some(now) = signature.enumerated().and_then(Enumerated::name)
        {
            check_fingerprint(&format!("the name of `{}`", signature.name()), then, &now)?;
        }
        for (index, then) in self.fingerprints.iter().enumerate().take(signature.parameters().len())
        {
            let subject = format!("parameter {} of `{}`", index + 1, signature.name());
            check_fingerprint(&subject, then, &signature.fingerprint(index))?;
        }
        Ok(())
    }
}

fn check_fingerprint(subject: &str, then: &str, now: &str) -> Result<()> {
    let Some((old, new)) = fingerprint::change(then, now) else {
        return Ok(());
    };
    let problem = format!(
        "the bindings are stale: {subject} had `{old}` and now has `{new}`; run `device-repr \
         bindings` again"
    );
    Err(Error::Bindings { problem })
}

// By hand, since the derives would ask the same of `K`.
impl<K> Copy for KernelId<K> {}

impl<K> Clone for KernelId<K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> fmt::Debug for KernelId<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("KernelId").field(&self.symbol).finish()
    }
}

/// The loaded modules of generated bindings, and the options of their launches.
#[derive(Clone)]
pub struct Loaded {
    modules: Arc<[Module]>,
    /// Each is filled when its kernel is first used.
    kernels: Arc<[OnceLock<Kernel>]>,
    safe_kernels: Arc<[OnceLock<SafeKernel>]>,
    options: LaunchOptions,
}

impl Loaded {
    /// Loads every image, and checks the user's own types against the code that the device runs.
    pub fn new(
        embedded: &Embedded,
        context: &Arc<CudaContext>,
        options: &ModuleOptions,
        policy: &Policy,
    ) -> Result<Self> {
        let mut modules = Vec::new();
        for (position, image) in embedded.images.iter().enumerate() {
            let module = options.load(context, image)?.with_policy(policy.clone());
            if let Some(read) = module.signatures() {
                embedded.check_own_types_in(position, read, policy)?;
            }
            modules.push(module);
        }
        Ok(Self {
            modules: modules.into(),
            kernels: (0..embedded.kernel_count).map(|_| OnceLock::new()).collect(),
            safe_kernels: (0..embedded.kernel_count).map(|_| OnceLock::new()).collect(),
            options: LaunchOptions::new(),
        })
    }

    /// The same modules, whose launches have `options`.
    #[must_use]
    pub fn with_options(&self, options: LaunchOptions) -> Self {
        Self { options, ..self.clone() }
    }

    /// The kernel, which is looked up at the first call.
    #[inline]
    pub fn kernel<K>(&self, id: KernelId<K>) -> Result<&Kernel> {
        match self.kernels[id.index].get() {
            Some(kernel) => Ok(kernel),
            None => self.look_up(id),
        }
    }

    #[cold]
    fn look_up<K>(&self, id: KernelId<K>) -> Result<&Kernel> {
        let kernel = self.modules[id.image].kernel(id.symbol)?;
        id.check_is_current(kernel.signature())?;
        Ok(self.kernels[id.index].get_or_init(|| kernel))
    }

    /// Launches the kernel with these modules' options.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::launch`].
    #[inline]
    pub unsafe fn launch<K>(
        &self,
        id: KernelId<K>,
        stream: &CudaStream,
        config: LaunchConfig,
        arguments: impl Arguments,
    ) -> Result<()> {
        // SAFETY: our caller vouches for the kernel's accesses and for any raw addresses.
        unsafe { self.kernel(id)?.launch_with(stream, config, self.options, arguments) }
    }

    /// The kernel with its bounds checks, which is looked up at the first call.
    #[inline]
    pub fn safe_kernel<K>(&self, id: KernelId<K>) -> Result<&SafeKernel> {
        match self.safe_kernels[id.index].get() {
            Some(kernel) => Ok(kernel),
            None => self.look_up_safe(id),
        }
    }

    #[cold]
    fn look_up_safe<K>(&self, id: KernelId<K>) -> Result<&SafeKernel> {
        let kernel = self.modules[id.image].safe_kernel(id.symbol)?;
        id.check_is_current(kernel.signature())?;
        Ok(self.safe_kernels[id.index].get_or_init(|| kernel))
    }

    /// Launches the kernel with its bounds checks, and these modules' options.
    #[inline]
    pub fn launch_safely<K>(
        &self,
        id: KernelId<K>,
        stream: &CudaStream,
        config: LaunchConfig,
        arguments: impl Arguments,
    ) -> Result<()> {
        self.safe_kernel(id)?.launch_with(stream, config, self.options, arguments)
    }

    /// The variable `symbol` of an image. `then` is its fingerprint when the bindings were generated.
    pub fn variable<T: DeviceLayout>(
        &self,
        image: usize,
        symbol: &str,
        then: &str,
    ) -> Result<Symbol<T>> {
        let module = &self.modules[image];
        if let Some(Ok(variable)) = module.signatures().map(|read| read.symbol(symbol)) {
            check_fingerprint(&format!("`{}`", variable.name()), then, &variable.fingerprint())?;
        }
        module.symbol(symbol)
    }

    /// [`variable`](Self::variable), for one that is `const`.
    pub fn const_variable<T: DeviceLayout>(
        &self,
        image: usize,
        symbol: &str,
        then: &str,
    ) -> Result<ConstSymbol<T>> {
        self.variable(image, symbol, then).map(ConstSymbol)
    }
}

impl fmt::Debug for Loaded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loaded").field("options", &self.options).finish_non_exhaustive()
    }
}
