//! Compiles `.cu` files, each only if it has changed.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use device_repr_ptx::Target;

use super::instances::Instance;
use super::{architecture, wrapper};
use crate::error::{Error, Result};
use crate::toolchain::cargo;
use crate::toolchain::nvcc::cache::Compiled;
use crate::toolchain::nvcc::invocation::Invocation;
use crate::toolchain::nvcc::options::Options;
use crate::toolchain::nvcc::{self, cache, find};

/// Makes Microsoft's compiler use its standard preprocessor. Without it, CUB, Thrust and libcu++
/// give a message from CUDA 13.1 and an error from 13.2. nvcc passes it to each step that
/// preprocesses.
const STANDARD_PREPROCESSOR: &str = "-Xcompiler=/Zc:preprocessor";
/// Parts of the options by which a user chooses a preprocessor, or keeps the traditional one.
const PREPROCESSOR_CHOICES: [&str; 3] =
    ["Zc:preprocessor", "experimental:preprocessor", "CCCL_IGNORE_MSVC_TRADITIONAL_PREPROCESSOR"];
/// The environment variables from which that compiler takes options.
const MSVC_VARIABLES: [&str; 2] = ["CL", "_CL_"];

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
        // nvcc has no other host compiler on Windows, whatever the target is.
        if cfg!(windows) {
            MSVC_VARIABLES.into_iter().for_each(cargo::watch_variable);
            let variables = MSVC_VARIABLES.map(|name| env::var(name).unwrap_or_default());
            arguments.extend(msvc_argument(&given, &variables.join(" ")).map(OsString::from));
        }
        let mut chosen = None;
        if !has_code && !given.has_any(&["-arch", "--gpu-architecture"]) {
            let architecture = chosen.insert(architecture::choose(&nvcc)?);
            arguments.push(format!("-arch={architecture}").into());
        }
        Ok(Self { nvcc, arguments, chosen })
    }

    /// The text that the preprocessor makes of `source`, for each architecture.
    pub fn preprocess(&self, source: &Path) -> Result<Vec<Vec<u8>>> {
        let scratch = nvcc::scratch_folder()?;
        let command = self.command(&[], &as_argument(source), &scratch.path().join("compiled"));
        match cache::preprocessed(&command)? {
            Some(texts) => Ok(texts),
            // A whole compilation leaves the text too, or else says what is wrong.
            None => Ok(self.compile(source, &[], None)?.preprocessed),
        }
    }

    /// Compiles `source`, with `instances` added. The result is kept in the folder `cache`.
    pub fn compile(
        &self,
        source: &Path,
        instances: &[&Instance],
        cache: Option<&Path>,
    ) -> Result<Compiled> {
        let scratch = nvcc::scratch_folder()?;
        let output = scratch.path().join("compiled");
        let (options, file) = if instances.is_empty() {
            (Vec::new(), as_argument(source))
        } else {
            // Cargo would take a source that is gone for one that has changed, except in `OUT_DIR`.
            let lasting = cache.map(Path::to_owned).or_else(cargo::out_dir);
            let folder = lasting.as_deref().unwrap_or(scratch.path());
            wrapper::write(&as_argument(source), instances, folder)?
        };
        // Each wrapper has its own entry, since one run may try a source with several.
        cache::compile(&self.command(&options, &file, &output), &file, &output, cache).map_err(
            |error| {
                let Error::Compiler { problem } = error else { return error };
                let notes = wrapper::notes(&problem, instances);
                Error::Compiler { problem: problem + &notes + &self.architecture_note() }
            },
        )
    }

    fn command(&self, options: &[OsString], file: &Path, output: &Path) -> Command {
        let mut command = Command::new(&self.nvcc);
        command.args(&self.arguments).args(options).arg(file).arg("-o").arg(output);
        command
    }

    /// Says which architecture we chose, since a kernel may need a later one. nvcc then only says
    /// that a name is undefined or that a feature needs another target.
    fn architecture_note(&self) -> String {
        let Some(architecture) = self.chosen else { return String::new() };
        format!(
            "\n  note: the build was for {architecture}; to choose another, add \
             `.nvcc_args([\"-arch=sm_90\"])` or set CUDA_COMPUTE_CAP"
        )
    }
}

fn as_argument(source: &Path) -> PathBuf {
    // After `./`, a name that begins with `-` is no option.
    let start = if source.to_string_lossy().starts_with('-') { "." } else { "" };
    Path::new(start).join(source)
}

/// What Microsoft's compiler needs beside the `given` options and those in its own `variables`.
fn msvc_argument(given: &Options, variables: &str) -> Option<&'static str> {
    let is_chosen = |choice: &&str| given.mention(choice) || variables.contains(choice);
    (!PREPROCESSOR_CHOICES.iter().any(is_chosen)).then_some(STANDARD_PREPROCESSOR)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn msvc_gets_its_standard_preprocessor_unless_the_user_has_chosen_one() {
        let cases = [
            ("-Xcompiler /W4", "", "/MP", true),
            ("-Xcompiler /W4,/Zc:preprocessor-", "", "", false),
            ("--compiler-options=-Zc:preprocessor", "", "", false),
            ("-DCCCL_IGNORE_MSVC_TRADITIONAL_PREPROCESSOR_WARNING", "", "", false),
            ("-O3", "-Xcompiler=/experimental:preprocessor", "", false),
            ("-O3", "", "/Zc:preprocessor-", false),
        ];
        for (arguments, appended, variables, is_added) in cases {
            let mut nvcc = Command::new("nvcc");
            nvcc.args(arguments.split(' ')).env("NVCC_APPEND_FLAGS", appended);
            let added = msvc_argument(&Options::of(&Invocation::new(&nvcc)), variables);
            assert_eq!(added, is_added.then_some("-Xcompiler=/Zc:preprocessor"), "{arguments}");
        }
    }
}
