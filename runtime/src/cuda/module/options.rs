//! Loading a module, and what has to be chosen before that.

use std::sync::Arc;

use cudarc::driver::CudaContext;
use cudarc::nvrtc::CompileOptions;

use super::Module;
use super::loading;
use super::origin::Origin;
use crate::error::{Error, Result};
use crate::image::Signatures;
use crate::image::ptx::source::{self, Binary};
use crate::image::target::Runnable;
use crate::toolchain;

const DRY_RUN_VARIABLE: &str = "DEVICE_REPR_DRY_RUN";
const BOUNDS_CHECKS_VARIABLE: &str = "DEVICE_REPR_BOUNDS_CHECKS";

/// Options for loading a [`Module`].
///
/// ```no_run
/// let context = device_repr::context(0)?;
/// let ptx = std::fs::read("step.ptx")?;
/// let module = device_repr::ModuleOptions::new().dry_run(false).load(&context, ptx)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ModuleOptions {
    pub(super) dry_run: bool,
    /// Whether `unsafe` launches run checked copies. Only the environment turns it on.
    pub(super) checks_bounds: bool,
}

impl Default for ModuleOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl ModuleOptions {
    /// The choices of [`Module::load`].
    pub fn new() -> Self {
        Self { dry_run: true, checks_bounds: false }
    }

    /// Whether each launch is first run in part on the host, to find accesses outside its buffers.
    ///
    /// It is on by default, in every build. The environment variable `DEVICE_REPR_DRY_RUN`, set to 1
    /// or 0, overrides both the default and this call.
    ///
    /// The variable is read when a module is loaded. This crate's own kernels are never dry-run.
    ///
    /// A launch that is accepted without a warning logs what the dry run did not see at the `debug`
    /// level: for a kernel's first launch, and again when that changes.
    pub fn dry_run(mut self, is_on: bool) -> Self {
        self.dry_run = is_on;
        self
    }

    /// [`Module::load`] with these choices.
    ///
    /// # Errors
    ///
    /// As for [`Module::load`].
    pub fn load(&self, context: &Arc<CudaContext>, image: impl AsRef<[u8]>) -> Result<Module> {
        self.overridden()?.load_image(context, image.as_ref())
    }

    /// [`load`](Self::load), whatever the environment says.
    pub(super) fn load_image(&self, context: &Arc<CudaContext>, image: &[u8]) -> Result<Module> {
        let Some(kind) = Binary::recognise(image) else {
            let origin = Origin::Ptx(Signatures::from_ptx(image)?);
            let module = loading::load_ptx(context, image)?;
            return Ok(Module::new(
                context,
                module,
                origin,
                Some(source::text(image)?.into()),
                self,
            ));
        };
        let (module, mut binary) = loading::load_binary(context, kind, image)?;
        let ptx = binary.read.as_mut().ok().and_then(|runnable| runnable.ptx.take());
        Ok(Module::new(context, module, Origin::Binary(binary), ptx.map(Into::into), self))
    }

    /// [`Module::load_with_ptx`] with these choices.
    ///
    /// # Errors
    ///
    /// As for [`Module::load_with_ptx`].
    pub fn load_with_ptx(
        &self,
        context: &Arc<CudaContext>,
        binary: impl AsRef<[u8]>,
        ptx: impl AsRef<[u8]>,
    ) -> Result<Module> {
        let (binary, ptx, options) = (binary.as_ref(), ptx.as_ref(), self.overridden()?);
        let Some(kind) = Binary::recognise(binary) else {
            let problem =
                "the image is neither a cubin nor a fatbin; for PTX alone, use `Module::load`";
            return Err(Error::Load { problem: problem.to_owned() });
        };
        let signatures = Signatures::from_ptx(ptx)?;
        let (module, binary) = loading::load_binary(context, kind, binary)?;
        let runnable = binary.read.ok().map(|runnable| Runnable { ptx: None, ..runnable });
        let origin = Origin::BinaryAndPtx(signatures, runnable);
        Ok(Module::new(context, module, origin, Some(source::text(ptx)?.into()), &options))
    }

    /// [`Module::compile`] with these choices.
    ///
    /// # Errors
    ///
    /// As for [`Module::compile`].
    pub fn compile(
        &self,
        context: &Arc<CudaContext>,
        source: &str,
        options: CompileOptions,
    ) -> Result<Module> {
        self.load(context, toolchain::nvrtc(source, options)?)
    }

    /// These choices, with the environment's in their place.
    fn overridden(&self) -> Result<Self> {
        Ok(Self {
            dry_run: switch(DRY_RUN_VARIABLE, "the dry run")?.unwrap_or(self.dry_run),
            checks_bounds: switch(BOUNDS_CHECKS_VARIABLE, "checking bounds in `unsafe` launches")?
                .unwrap_or(false),
        })
    }
}

/// Whether the environment `variable` turns `what` on or off, if it is set.
fn switch(variable: &str, what: &str) -> Result<Option<bool>> {
    let value = std::env::var_os(variable).unwrap_or_default();
    match value.to_string_lossy().trim().to_ascii_lowercase().as_str() {
        "" => Ok(None),
        "1" | "on" | "true" => Ok(Some(true)),
        "0" | "off" | "false" => Ok(Some(false)),
        _ => Err(Error::Load {
            problem: format!(
                "the environment variable {variable} is {value:?}; set it to 1 to turn {what} on, or \
                 to 0 to turn it off"
            ),
        }),
    }
}
