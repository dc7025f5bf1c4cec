//! What has to be chosen before a module is loaded.

use std::sync::Arc;

use cudarc::driver::CudaContext;
use cudarc::nvrtc::CompileOptions;

use super::module::Module;
use crate::error::{Error, Result};
use crate::toolchain;

const DRY_RUN_VARIABLE: &str = "DEVICE_REPR_DRY_RUN";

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
    dry_run: bool,
}

impl Default for ModuleOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl ModuleOptions {
    /// The choices of [`Module::load`].
    pub fn new() -> Self {
        Self { dry_run: true }
    }

    /// Whether each launch is first run in part on the host, to find accesses outside its buffers.
    ///
    /// It is on by default, in every build. The environment variable `DEVICE_REPR_DRY_RUN`, set to 1
    /// or 0, overrides both the default and this call. It is a choice at load because only a module
    /// that dry-runs keeps its PTX.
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
        Module::from_image(context, image.as_ref(), self.wants_dry_run()?)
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
        Module::from_binary_and_ptx(context, binary.as_ref(), ptx.as_ref(), self.wants_dry_run()?)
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

    fn wants_dry_run(&self) -> Result<bool> {
        let value = std::env::var_os(DRY_RUN_VARIABLE).unwrap_or_default();
        match value.to_string_lossy().trim().to_ascii_lowercase().as_str() {
            "" => Ok(self.dry_run),
            "1" | "on" | "true" => Ok(true),
            "0" | "off" | "false" => Ok(false),
            _ => Err(Error::Load {
                problem: format!(
                    "the environment variable {DRY_RUN_VARIABLE} is {value:?}; set it to 1 to turn \
                     the dry run on, or to 0 to turn it off"
                ),
            }),
        }
    }
}
