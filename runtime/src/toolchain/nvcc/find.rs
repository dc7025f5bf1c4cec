//! Where nvcc is.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::error::{Error, Result};

/// The environment variable that names nvcc itself.
pub(crate) const NVCC_VARIABLE: &str = "DEVICE_REPR_NVCC";
/// Those that name the toolkit's folder.
pub(crate) const TOOLKIT_VARIABLES: [&str; 2] = ["CUDA_HOME", "CUDA_PATH"];
/// Where NVIDIA's installer for Linux puts the toolkit. It does not add that to the `PATH`.
const USUAL_TOOLKIT: &str = "/usr/local/cuda";

/// The first nvcc that is neither the running program nor among those `tried`.
///
/// # Errors
///
/// If there is none.
pub fn find(tried: &[PathBuf]) -> Result<PathBuf> {
    let named = env::var_os(NVCC_VARIABLE).filter(|name| !name.is_empty()).map(PathBuf::from);
    if let Some(named) = named.filter(|named| !tried.contains(named)) {
        return Ok(named);
    }
    let on_path = env::var_os("PATH").unwrap_or_default();
    let toolkits = TOOLKIT_VARIABLES.into_iter().filter_map(env::var_os);
    let toolkits = toolkits.chain([USUAL_TOOLKIT.into()]);
    let folders =
        env::split_paths(&on_path).chain(toolkits.map(|home| Path::new(&home).join("bin")));
    let this_program = env::current_exe().and_then(fs::canonicalize).ok();
    for folder in folders {
        let nvcc = folder.join(format!("nvcc{}", env::consts::EXE_SUFFIX));
        if nvcc.is_file() && !tried.contains(&nvcc) && fs::canonicalize(&nvcc).ok() != this_program
        {
            return Ok(nvcc);
        }
    }
    let problem = format!(
        "nvcc was not found; install the CUDA toolkit, and put nvcc on the PATH or name it in \
         {NVCC_VARIABLE}"
    );
    Err(Error::Compiler { problem })
}
