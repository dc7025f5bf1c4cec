//! Compiles `.cu` files, each only if it has changed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use device_repr_ptx::Target;

use super::architecture;
use crate::error::{Error, Result};
use crate::toolchain::nvcc::invocation::Invocation;
use crate::toolchain::nvcc::options::Options;
use crate::toolchain::nvcc::{self, cache, find};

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

    /// The compiled code of `source`. It is kept for the next time in the folder `cache`.
    pub fn compile(&self, source: &Path, cache: Option<&Path>) -> Result<Vec<u8>> {
        let scratch = nvcc::scratch_folder()?;
        let output = scratch.path().join("compiled");
        // After `./`, a name that begins with `-` is no option.
        let start = if source.to_string_lossy().starts_with('-') { "." } else { "" };
        let mut command = Command::new(&self.nvcc);
        command.args(&self.arguments).arg(Path::new(start).join(source)).arg("-o").arg(&output);
        cache::compile(&command, source, &output, cache).map_err(|error| self.explain(error))
    }

    /// Says which architecture we chose, since a kernel may need a later one. nvcc then only says
    /// that a name is undefined or that a feature needs another target.
    fn explain(&self, mut error: Error) -> Error {
        if let (Error::Compiler { problem }, Some(architecture)) = (&mut error, self.chosen) {
            *problem += &format!(
                "\n  note: the build was for {architecture}; to choose another, add \
                 `.nvcc_args([\"-arch=sm_90\"])` or set CUDA_COMPUTE_CAP"
            );
        }
        error
    }
}
