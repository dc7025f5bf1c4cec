//! `device-repr nvcc`: nvcc, with types attached to what it writes.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use crate::Result;

/// Names the real nvcc.
const REAL_NVCC: &str = "DEVICE_REPR_NVCC";

/// The programs that our parent processes have run as nvcc. If one of them was a script that calls
/// us again, this keeps us from running it for ever.
const TRIED: &str = "DEVICE_REPR_NVCC_TRIED";

/// nvcc's arguments, if this process is to stand in for it: as `device-repr nvcc`, or under the name
/// `nvcc`. They bypass clap, which would take some for its own.
pub fn arguments() -> Option<Vec<OsString>> {
    let mut arguments = env::args_os();
    if is_named_nvcc(&arguments.next()?) || arguments.next()? == "nvcc" {
        return Some(arguments.collect());
    }
    None
}

pub fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let mut tried: Vec<_> = env::var_os(TRIED).iter().flat_map(env::split_paths).collect();
    let is_outermost = tried.is_empty();
    let (nvcc, arguments) = match arguments {
        // A launcher, as CMake has them, is given the compiler first.
        [first, rest @ ..] if first == "nvcc" => (find(&tried)?, rest),
        [first, rest @ ..] if is_named_nvcc(first) => (PathBuf::from(first), rest),
        _ => (find(&tried)?, arguments),
    };
    let mut command = Command::new(&nvcc);
    tried.push(nvcc);
    command.args(arguments).env(TRIED, env::join_paths(tried).unwrap_or_default());
    if is_outermost {
        return Ok(exit_code(device_repr::__private::stand_in_for_nvcc(&command)?));
    }
    Ok(exit_code(command.status()?))
}

/// Whether `path` is a program called nvcc, and no source such as `nvcc.cu`.
fn is_named_nvcc(path: &OsStr) -> bool {
    Path::new(path).file_name().is_some_and(|name| name == "nvcc" || name == "nvcc.exe")
}

/// The first nvcc that is neither this program nor among those `tried`.
fn find(tried: &[PathBuf]) -> Result<PathBuf> {
    let named = env::var_os(REAL_NVCC).filter(|name| !name.is_empty()).map(PathBuf::from);
    if let Some(named) = named.filter(|named| !tried.contains(named)) {
        return Ok(named);
    }
    let on_path = env::var_os("PATH").unwrap_or_default();
    let homes = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os);
    let folders = env::split_paths(&on_path).chain(homes.map(|home| Path::new(&home).join("bin")));
    let this_program = env::current_exe().and_then(fs::canonicalize).ok();
    for folder in folders {
        let nvcc = folder.join(format!("nvcc{}", env::consts::EXE_SUFFIX));
        if nvcc.is_file() && !tried.contains(&nvcc) && fs::canonicalize(&nvcc).ok() != this_program
        {
            return Ok(nvcc);
        }
    }
    Err(format!(
        "nvcc was not found; install the CUDA toolkit, and put nvcc on the PATH or name it in \
         {REAL_NVCC}"
    )
    .into())
}

/// The status as a shell would report it.
fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ExitCode::from(128 + signal as u8);
    }
    let code = status.code().and_then(|code| u8::try_from(code).ok());
    code.map_or(ExitCode::FAILURE, ExitCode::from)
}
