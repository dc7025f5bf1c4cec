//! nvcc as a build system sees it, for `device-repr nvcc`.
//!
//! `-ptx`, `-cubin`, `-fatbin`, `-c`, `-dc` and `-cuda` give typed output, from CUDA source or from
//! PTX that `annotate` has typed. So does a program or `-shared` straight from source. `-dlink`,
//! `-lib` and a link of objects are unchanged, and keep the objects' types. `--version`, `-E`, `-M`
//! and the like are unchanged too.
//!
//! On Linux, a build that gets SIGINT, SIGTERM, SIGHUP or SIGQUIT ends its compilers, removes its
//! temporary files and the outputs that it has written, and then ends by that signal. An earlier
//! output that nvcc has not touched stays, with its dependency file. Some of the intermediate files
//! that `--keep` asks for may remain. SIGKILL allows no cleaning up. So while an output waits for
//! its types it is dated 1970, and a build system makes it again.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use super::build;
use super::find::find;
use super::invocation::{Invocation, is_named_nvcc};
use super::outputs::Outputs;
use super::plan::{Kind, Plan, Step};
use crate::error::Result;
#[cfg(target_os = "linux")]
use crate::system::supervise;
use crate::toolchain::compiler_error;

/// The programs that our parent processes have run as nvcc. If one of them was a script that calls
/// us again, this keeps us from running it for ever.
const TRIED: &str = "DEVICE_REPR_NVCC_TRIED";

/// nvcc's arguments, if this process is to stand in for it: as `device-repr nvcc`, or under the name
/// `nvcc`. They bypass clap, which would take some for its own.
pub fn arguments() -> Option<Vec<OsString>> {
    let mut arguments = env::args_os();
    (is_named_nvcc(&arguments.next()?) || arguments.next()? == "nvcc").then(|| arguments.collect())
}

/// Runs nvcc on this process's streams, and gives types to what it writes. Where that fails,
/// the output stays as nvcc wrote it, and a warning says why.
///
/// # Errors
///
/// If nvcc cannot be run, or PTX that it prints cannot be passed on to standard output.
///
/// # Safety
///
/// The process must have only one thread. It may fork, and then every process returns. Each is to
/// exit with its code, and do nothing else.
pub unsafe fn run(arguments: &[OsString]) -> Result<ExitCode> {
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
    if !is_outermost {
        let status = command.status().map_err(|e| Invocation::new(&command).cannot_run(&e))?;
        return Ok(exit_code(status));
    }

    // nvcc makes temporary files even to list its steps, which tell us the outputs.
    // SAFETY: the caller promises that there is one thread.
    #[cfg(target_os = "linux")]
    if let Some(status) = unsafe { supervise::split(|_| {}) } {
        return Ok(exit_code(status));
    }
    let plan = Plan::ask(Invocation::new(&command))?;
    let outputs = Outputs::of(&plan);
    // SAFETY: asking for the plan has started no thread.
    #[cfg(target_os = "linux")]
    if let Some(status) = unsafe { supervise::split(|id| outputs.remove_what_was_written_by(id)) } {
        return Ok(exit_code(status));
    }
    build_and_report(&plan, &outputs)
}

fn build_and_report(plan: &Plan, outputs: &Outputs) -> Result<ExitCode> {
    let (output, built) = build::run(plan, outputs, Stdio::inherit)?;
    io::stdout().write_all(&output.stdout).and_then(|()| io::stdout().flush()).map_err(
        |error| compiler_error(format!("the PTX cannot be written to standard output: {error}")),
    )?;
    if let Some(error) = built.map_or_else(Some, |built| built.why_untyped)
        && output.status.success()
    {
        let last = plan.steps.iter().rfind(|step| step.kind != Kind::Removal);
        let product = last.and_then(Step::output).map_or("the output".into(), |o| format!("`{o}`"));
        // A closed stream is no reason to fail the build.
        let _ = writeln!(io::stderr(), "device-repr: {product} is built without types: {error}");
    }
    Ok(exit_code(output.status))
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
