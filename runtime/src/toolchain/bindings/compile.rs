//! Compiles `.cu` files side by side, each only if it has changed.

use std::ffi::OsString;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

use super::architecture;
use super::cache::{Compiled, Slot};
use crate::error::{Error, Result};
use crate::image::target_name::Target;
use crate::system::parallel;
use crate::toolchain::nvcc::invocation::Invocation;
use crate::toolchain::nvcc::options::Options;
use crate::toolchain::nvcc::recipe::Recipe;
use crate::toolchain::nvcc::{self, find};
use crate::toolchain::warning::warn;

pub(super) struct Compiler {
    nvcc: PathBuf,
    /// All but the source and the output.
    arguments: Vec<OsString>,
    /// The architecture, if we have chosen it.
    chosen: Option<Target>,
}

impl Compiler {
    pub fn find(users_arguments: &[OsString]) -> Result<Self> {
        let nvcc = find::find_and_watch()?;
        let given = Options::of(&Invocation::new(Command::new(&nvcc).args(users_arguments)));

        let mut arguments = users_arguments.to_vec();
        let has_code = given.has_any(&["-gencode", "--generate-code", "-code", "--gpu-code"]);
        if !given.has_any(&["-ptx", "--ptx", "-fatbin", "--fatbin", "-cubin", "--cubin"]) {
            let has_several = has_code || given.has_any(&["all", "all-major"]);
            arguments.push(if has_several { "-fatbin" } else { "-ptx" }.into());
        }
        let mut chosen = None;
        if !has_code && !given.has_any(&["-arch", "--gpu-architecture"]) {
            let architecture = chosen.insert(architecture::choose(&nvcc)?);
            arguments.push(format!("-arch={architecture}").into());
        }
        Ok(Self { nvcc, arguments, chosen })
    }

    /// The compiled code of each of `sources`. It is kept for the next time in `cache`, a folder.
    pub fn compile_all(&self, sources: &[&Path], cache: Option<&Path>) -> Result<Vec<Vec<u8>>> {
        // Cargo tells a build script how many jobs it may run.
        let jobs = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok());
        let jobs = jobs.unwrap_or_else(|| thread::available_parallelism().map_or(1, NonZero::get));
        parallel::map(jobs, sources, |source| {
            let compiled = self.compile(source, cache.map(|folder| Slot::new(folder, source)))?;
            warn(&compiled.warnings);
            Ok(compiled.image)
        })
    }

    fn compile(&self, source: &Path, slot: Option<Slot>) -> Result<Compiled> {
        let scratch = nvcc::scratch_folder()?;
        let output = scratch.path().join("compiled");
        let command = self.command(source, &output);
        let cache = slot.and_then(|slot| Some((slot, Recipe::ask(&command, &output)?)));
        if let Some((slot, recipe)) = &cache
            && slot.is_filled()
            && let Some(preprocessed) = recipe.preprocess()
            && let Some(compiled) = recipe.key(&preprocessed).and_then(|key| slot.read(key))
        {
            recipe.watch(&preprocessed);
            return Ok(compiled);
        }

        let built = nvcc::run(&command).map_err(|error| self.explain(error))?;
        let compiled = Compiled { warnings: built.warnings, image: nvcc::read(&output)? };
        // The key is of the text that nvcc has compiled, which a source that was saved meanwhile no
        // longer gives. An output without types is not kept, since the next try may get them.
        if let Some((slot, recipe)) = &cache
            && built.is_typed
            && let Some(key) = recipe.key(&built.preprocessed)
        {
            slot.write(key, &compiled);
        }
        Ok(compiled)
    }

    fn command(&self, source: &Path, output: &Path) -> Command {
        // After `./`, a name that begins with `-` is no option.
        let start = if source.to_string_lossy().starts_with('-') { "." } else { "" };
        let mut command = Command::new(&self.nvcc);
        command.args(&self.arguments).arg(Path::new(start).join(source)).arg("-o").arg(output);
        command
    }

    /// Says which architecture we chose, since a kernel may need a later one. nvcc then only says
    /// that a name is undefined or that a feature needs another target.
    fn explain(&self, error: Error) -> Error {
        match (error, &self.chosen) {
            (Error::Compiler { problem }, Some(architecture)) => Error::Compiler {
                problem: format!(
                    "{problem}\n  note: the build was for {architecture}; to choose another, add \
                     `.nvcc_args([\"-arch=sm_90\"])` or set CUDA_COMPUTE_CAP"
                ),
            },
            (error, _) => error,
        }
    }
}
