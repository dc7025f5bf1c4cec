//! Where nvcc is.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::invocation::note_for_docs_rs;
use crate::error::{Error, Result};
use crate::system::metadata::is_program;
use crate::toolchain::cargo;

/// The environment variable that names nvcc itself.
const NVCC_VARIABLE: &str = "DEVICE_REPR_NVCC";
/// Those that name the toolkit's folder.
const TOOLKIT_VARIABLES: [&str; 2] = ["CUDA_HOME", "CUDA_PATH"];
/// Where NVIDIA's installer for Linux puts the toolkit. It does not add that to the `PATH`.
const USUAL_TOOLKIT: &str = "/usr/local/cuda";

/// The first nvcc that is neither the running program nor among those `tried`.
pub(super) fn find(tried: &[PathBuf]) -> Result<PathBuf> {
    let named = env::var_os(NVCC_VARIABLE).filter(|name| !name.is_empty()).map(PathBuf::from);
    if let Some(named) = named.filter(|named| !tried.contains(named)) {
        return Ok(named);
    }
    let this_program = env::current_exe().and_then(fs::canonicalize).ok();
    let is_untried = |nvcc: &PathBuf| {
        is_program(nvcc) && !tried.contains(nvcc) && fs::canonicalize(nvcc).ok() != this_program
    };
    places().into_iter().find(is_untried).ok_or_else(|| Error::Compiler {
        problem: format!(
            "nvcc was not found; install the CUDA toolkit, and put nvcc on the PATH or name it in \
             {NVCC_VARIABLE}{}",
            note_for_docs_rs()
        ),
    })
}

/// [`find`] for a build script, which is to run again when it would find another nvcc.
pub(in crate::toolchain) fn find_and_watch() -> Result<PathBuf> {
    for variable in [NVCC_VARIABLE, "PATH"].into_iter().chain(TOOLKIT_VARIABLES) {
        cargo::watch_variable(variable);
    }
    let nvcc = find(&[])?;
    cargo::watch(places().into_iter().take_while(|place| *place != nvcc));
    Ok(nvcc)
}

/// Where nvcc is sought, in order.
fn places() -> Vec<PathBuf> {
    let on_path = env::var_os("PATH").unwrap_or_default();
    let toolkits = TOOLKIT_VARIABLES.into_iter().filter_map(env::var_os);
    let toolkits = toolkits.chain([USUAL_TOOLKIT.into()]);
    let folders =
        env::split_paths(&on_path).chain(toolkits.map(|home| Path::new(&home).join("bin")));
    folders.map(|folder| folder.join(format!("nvcc{}", env::consts::EXE_SUFFIX))).collect()
}
