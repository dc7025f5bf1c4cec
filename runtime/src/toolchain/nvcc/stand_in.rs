//! nvcc as a build system sees it, for `device-repr nvcc`.

use std::io::{self, Write};
use std::process::{Command, ExitStatus, Stdio};

use super::build::Build;
use super::has_device_code;
use super::invocation::Invocation;
use super::outputs::Outputs;
use super::plan::{Plan, Step};
use crate::error::{Error, Result};
#[cfg(target_os = "linux")]
use crate::system::supervise;

/// Runs `command` on this process's streams, and gives types to what it writes. Where that fails,
/// the output stays as nvcc wrote it, and a warning says why.
///
/// # Errors
///
/// If nvcc cannot be run, or PTX that it prints cannot be passed on to standard output.
///
/// # Safety
///
/// The process must have only one thread. It may fork, and then every process returns. Each is to
/// exit with its status, and do nothing else.
pub unsafe fn stand_in(command: &Command) -> Result<ExitStatus> {
    let run_unchanged = || {
        let invocation = Invocation::new(command);
        invocation.nvcc(&[]).status().map_err(|error| invocation.cannot_run(&error))
    };
    // nvcc makes temporary files even to list its steps, which tell us the outputs.
    // SAFETY: the caller promises that there is one thread.
    #[cfg(target_os = "linux")]
    if let Some(status) = unsafe { supervise::split(|_| {}) } {
        return Ok(status);
    }
    let invocation = Invocation::new(command);
    let plan = Plan::ask(&invocation)?;
    let outputs = Outputs::of(&invocation, &plan);
    // SAFETY: asking for the plan has started no thread.
    #[cfg(target_os = "linux")]
    if let Some(status) = unsafe { supervise::split(|id| outputs.remove_what_was_written_by(id)) } {
        return Ok(status);
    }
    if !has_device_code(&invocation, &plan) {
        return run_unchanged();
    }
    let product = product(&plan);
    let (status, attached) = match Build::new(invocation, plan) {
        Ok(build) => run(&build, &outputs)?,
        Err(error) => (run_unchanged()?, Err(error)),
    };
    if let Err(error) = attached
        && status.success()
    {
        // A closed stream is no reason to fail the build.
        let _ = writeln!(io::stderr(), "device-repr: {product} is built without types: {error}");
    }
    Ok(status)
}

/// nvcc's status, and whether its output got types.
fn run(build: &Build, outputs: &Outputs) -> Result<(ExitStatus, Result<()>)> {
    let stdout = if build.prints_ptx() { Stdio::piped() } else { Stdio::inherit() };
    let output = build.run(stdout, Stdio::inherit())?;
    let mut all = Vec::new();
    let mut attached = Ok(());
    if output.status.success() {
        attached = outputs.backdated_during(|| {
            all = build.ptx(&output.stdout)?;
            build.give_types(&mut all)
        });
    }
    if build.prints_ptx() {
        let ptx = if let [ptx] = &all[..] { &ptx.text } else { &output.stdout };
        let mut stdout = io::stdout();
        stdout.write_all(ptx).and_then(|()| stdout.flush()).map_err(|error| Error::Compiler {
            problem: format!("the PTX cannot be written to standard output: {error}"),
        })?;
    }
    Ok((output.status, attached))
}

/// What the user asked for, to name it in a warning.
fn product(plan: &Plan) -> String {
    let last = plan.steps.iter().rfind(|step| step.tool() != "rm");
    match last.and_then(Step::output) {
        Some(output) => format!("`{output}`"),
        None => "the output".to_owned(),
    }
}
