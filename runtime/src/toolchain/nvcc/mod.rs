//! Types for whatever a project's own nvcc command builds.
//!
//! 1. `nvcc --dryrun` lists the command's steps.
//! 2. nvcc runs the command, with its intermediate files kept in a temporary folder.
//! 3. The device compiler runs again on each preprocessed source, with debug information.
//! 4. If the output is PTX, the types are added to it as a comment. For any other output they are
//!    added to the intermediate PTX as an array, and the steps that follow that PTX run again,
//!    without a shell. If one fails, nvcc's output is put back.
//!
//! So every command pays for the debug build. Any output but PTX also pays for a second run of
//! ptxas, and an object for a second run of the host compiler. This is tested on Linux with nvcc
//! 13.0, and was tried with 12.4.

mod build;
#[cfg(feature = "bindings")]
pub(super) mod cache;
mod debug_build;
#[cfg(feature = "bindings")]
pub(super) mod find;
pub(super) mod headers;
mod inputs;
pub(super) mod invocation;
mod libraries;
pub(super) mod options;
mod outputs;
mod plan;
mod rebuild;
#[cfg(feature = "cli")]
pub mod stand_in;
pub(super) mod warnings;

use std::fmt::Display;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::{fs, io};

use build::Built;
use inputs::Inputs;
use invocation::Invocation;
use outputs::Outputs;
use plan::{Plan, Step};
use tempfile::TempDir;

use super::compiler_error;
use super::warning::warn;
use crate::error::{Error, Result};
use crate::system::file;

/// Runs an nvcc command, gives types to what it writes, and returns its optimised PTX with types.
///
/// The command runs with its own program, flags, environment and folder, and writes all that it
/// would have written. PTX, cubins, fatbins and objects come out typed. What cannot hold types, such
/// as code for link-time optimisation, stays as nvcc wrote it, with a warning. So does all of
/// it if the debug build fails, and the result then has no types either.
///
/// Of several architectures, the result is the PTX for the oldest, and of `compute_90` and
/// `compute_90a` the first, which runs on more devices. It is empty if the command compiles no source
/// to PTX. A command that names neither a kind of output nor a file, and so would link an `a.out`,
/// writes nothing and gives only its PTX. With `-o FILE.ptx` and no kind, `-ptx` is understood.
///
/// In a build script, cargo is told to run again when a source, a header, a library, an option or a
/// compiler changes, and is given the warnings. Elsewhere they go to the `log` crate, or to
/// standard error if no logger is installed. Each warning is given once, on one line with all its
/// places, however often nvcc repeats it. In a build script that holds for all its commands
/// together.
///
/// ```no_run
/// # use std::{path::Path, process::Command};
/// let out = Path::new(&std::env::var("OUT_DIR")?).join("step.ptx");
/// let mut nvcc = Command::new("nvcc");
/// nvcc.args(["-ptx", "-arch=sm_80", "src/step.cu", "-o"]).arg(out);
/// device_repr::toolchain::nvcc(&nvcc)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// With MSVC and CUDA 13.2 or later, CUB, Thrust and libcu++ need `-Xcompiler=/Zc:preprocessor`.
///
/// # When a build script runs again
///
/// Cargo runs the script again when one of these changes:
///
/// - a source, a header, an options file, or a library that `-l` finds through `-L` or
///   `LIBRARY_PATH`;
/// - a place where a new header or library would hide another, or where a header would satisfy
///   `__has_include`;
/// - nvcc, a tool that it runs, or a place before either on the `PATH`;
/// - a symbolic link on the way to any of these files;
/// - the `PATH`, or another variable that nvcc reads, such as `NVCC_APPEND_FLAGS`.
///
/// Files in `OUT_DIR` do not count, since the script writes them. To see a file appear, cargo
/// watches symbolic links that lead nowhere yet, in `device-repr-absent` in `OUT_DIR`.
///
/// Cargo sees a link turn only by watching a whole folder: the one that the link leads to, or for a
/// link to a file, the one that holds the link. So any change in that folder runs the script. Some
/// folders cannot be watched:
///
/// - The script runs in every build, with a warning, if the link leads to a file and its own folder
///   holds `target`, or if the link is in your package and the folder has over 50,000 entries.
/// - The link does not count if it is elsewhere and the folder has over 50,000 entries, or if it
///   leads to a folder that holds your package or `target`.
///
/// # Errors
///
/// If nvcc cannot be run, with its messages if it fails, and if its PTX cannot be read back.
pub fn nvcc(command: &Command) -> Result<String> {
    let mut plan = Plan::ask(Invocation::new(command))?;
    if links_unnamed_program(&plan) {
        plan = Plan::ask(plan.invocation.with(&["-ptx", "-o", "-"]))?;
    } else if links_program_named_as_ptx(&plan) {
        plan = Plan::ask(plan.invocation.with(&["-ptx"]))?;
    }
    let (built, messages) = run(&Inputs::of(&plan))?;
    warnings::show(&messages, &plan.invocation.locate(""));
    Ok(String::from_utf8_lossy(&built.ptx).into_owned())
}

/// Runs the command of `inputs` as [`nvcc`] says. It returns nvcc's messages, and does not show
/// them.
fn run(inputs: &Inputs) -> Result<(Built, String)> {
    let plan = inputs.plan;
    let (mut output, built) = build::run(plan, &Outputs::of(plan), Stdio::piped)?;
    if plan.prints_ptx() {
        output.stdout.clear();
    }
    // If nvcc has failed too, its error says more than ours.
    check(plan.invocation.program().display(), &output)?;
    let built = built?;
    inputs.watch(&built.preprocessed);
    if let Some(error) = &built.why_untyped {
        warn(&format!("the output is built without types: {error}"));
    }
    Ok((built, messages(&output)))
}

fn links_unnamed_program(plan: &Plan) -> bool {
    let output = plan.steps.last().and_then(Step::output).unwrap_or_default();
    let is_default_name = ["a.out", "a.exe"].iter().any(|name| Path::new(output).ends_with(name));
    is_default_name && !plan.invocation.has_argument(output) && plan.compilations().next().is_some()
}

fn links_program_named_as_ptx(plan: &Plan) -> bool {
    let output = plan.steps.last().and_then(Step::output).map(Path::new);
    let kinds = ["-ptx", "--ptx", "-c", "--compile", "-cubin", "--cubin", "-fatbin", "--fatbin"];
    let has_kind = kinds.iter().any(|kind| plan.invocation.has_argument(kind));
    !has_kind && output.is_some_and(|output| output.extension().is_some_and(|end| end == "ptx"))
}

/// An error with the messages of `program`, if it has failed.
fn check(program: impl Display, output: &Output) -> Result<()> {
    if !output.status.success() {
        let problem = format!("`{program}` failed ({}):\n{}", output.status, messages(output));
        return Err(compiler_error(problem));
    }
    Ok(())
}

fn messages(output: &Output) -> String {
    let both = [&output.stdout[..], &output.stderr[..]].concat();
    String::from_utf8_lossy(&both).trim_end().to_owned()
}

pub(super) fn scratch_folder() -> Result<TempDir> {
    tempfile::tempdir().map_err(|error| {
        compiler_error(format!(
            "no temporary folder can be made ({error}); set TMPDIR to a folder that you can write"
        ))
    })
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| file_error("read", path, &error))
}

fn write(path: &Path, text: &[u8]) -> Result<()> {
    file::write(path, text).map_err(|error| file_error("written", path, &error))
}

/// `done` is "read", "written" or the like.
fn file_error(done: &str, path: &Path, error: &io::Error) -> Error {
    compiler_error(format!("`{}` cannot be {done}: {error}", path.display()))
}
