//! `device-repr nvcc`: nvcc, with types attached to what it writes.

use std::ffi::OsString;
use std::process::{ExitCode, ExitStatus};

use device_repr::__private::stand_in;

use crate::Result;

pub fn run(arguments: &[OsString]) -> Result<ExitCode> {
    // SAFETY: this program has started no thread, and it exits with the status.
    Ok(exit_code(unsafe { stand_in::run(arguments) }?))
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
