//! `device-repr nvcc`: nvcc, with types attached to what it writes.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use device_repr::__private::find_nvcc;

use crate::Result;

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
        [first, rest @ ..] if first == "nvcc" => (find_nvcc(&tried)?, rest),
        [first, rest @ ..] if is_named_nvcc(first) => (PathBuf::from(first), rest),
        _ => (find_nvcc(&tried)?, arguments),
    };
    let mut command = Command::new(&nvcc);
    tried.push(nvcc);
    command.args(arguments).env(TRIED, env::join_paths(tried).unwrap_or_default());
    if is_outermost {
        // SAFETY: this program has started no thread, and it exits with the status.
        return Ok(exit_code(unsafe { device_repr::__private::stand_in_for_nvcc(&command) }?));
    }
    Ok(exit_code(command.status()?))
}

/// Whether `path` is a program called nvcc, and no source such as `nvcc.cu`.
fn is_named_nvcc(path: &OsStr) -> bool {
    Path::new(path).file_name().is_some_and(|name| name == "nvcc" || name == "nvcc.exe")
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
