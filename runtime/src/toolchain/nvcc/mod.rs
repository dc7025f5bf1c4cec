//! Types for whatever a project's own nvcc command builds.

mod build;
mod debug_build;
#[cfg(feature = "bindings")]
pub(crate) mod find;
mod headers;
mod inputs;
pub(super) mod invocation;
mod libraries;
pub(super) mod options;
mod outputs;
mod plan;
mod rebuild;
#[cfg(feature = "bindings")]
pub(super) mod recipe;
#[cfg(feature = "cli")]
pub(crate) mod stand_in;

use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::{fs, io, mem};

use build::{Build, Ptx};
use inputs::Inputs;
use invocation::Invocation;
use outputs::Outputs;
use plan::{Plan, Step};
use tempfile::TempDir;

use super::warning::warn;
use crate::error::{Error, Result};
use crate::image::target_name::Target;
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
/// compiler changes, and is given the warnings. Elsewhere they go to the `log` crate, or to standard
/// error if no logger is installed.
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
/// # Errors
///
/// If nvcc cannot be run, with its messages if it fails, and if its PTX cannot be read back.
pub fn nvcc(command: &Command) -> Result<String> {
    let built = run(command)?;
    warn(&built.warnings);
    Ok(built.ptx)
}

/// What [`run`] has built.
#[derive(Default)]
#[cfg_attr(not(feature = "bindings"), expect(dead_code))]
pub(super) struct Built {
    ptx: String,
    pub warnings: String,
    pub is_typed: bool,
    /// The text that nvcc has compiled.
    pub preprocessed: Vec<Vec<u8>>,
}

/// Does what [`nvcc`] says, but leaves the warnings to the caller.
pub(super) fn run(command: &Command) -> Result<Built> {
    let mut invocation = Invocation::new(command);
    let mut plan = Plan::ask(&invocation)?;
    if links_unnamed_program(&invocation, &plan) {
        invocation.add(&["-ptx", "-o", "-"]);
        plan = Plan::ask(&invocation)?;
    } else if links_program_named_as_ptx(&invocation, &plan) {
        invocation.add(&["-ptx"]);
        plan = Plan::ask(&invocation)?;
    }
    let (inputs, outputs) = (Inputs::of(&invocation, &plan), Outputs::of(&invocation, &plan));
    let run_unchanged = || {
        let invocation = Invocation::new(command);
        let output = invocation.nvcc(&[]).output();
        warnings_of(command, &output.map_err(|error| invocation.cannot_run(&error))?)
    };
    if !has_device_code(&invocation, &plan) {
        let warnings = run_unchanged()?;
        inputs.watch(&invocation, &plan, &[]);
        return Ok(Built { warnings, ..Built::default() });
    }
    let build = match Build::new(invocation, plan) {
        Ok(build) => build,
        Err(error) => {
            // If nvcc fails too, its error says more.
            run_unchanged()?;
            return Err(error);
        }
    };

    let mut output = build.run(Stdio::piped(), Stdio::piped())?;
    let printed = if build.prints_ptx() { mem::take(&mut output.stdout) } else { Vec::new() };
    let mut warnings = warnings_of(command, &output)?;
    let preprocessed = build.preprocessed()?;
    inputs.watch(&build.invocation, &build.plan, &preprocessed);

    let mut all = build.ptx(&printed)?;
    let typed = outputs.backdated_during(|| build.give_types(&mut all));
    if let Err(error) = &typed {
        warnings = format!("{warnings}\nthe output is built without types: {error}");
    }
    let widest = all.into_iter().min_by_key(architecture).map(|ptx| ptx.text).unwrap_or_default();
    Ok(Built {
        ptx: String::from_utf8_lossy(&widest).into_owned(),
        warnings: warnings.trim_start().to_owned(),
        is_typed: typed.is_ok(),
        preprocessed,
    })
}

/// Whether the command compiles or assembles kernels, and does not merely list its steps.
fn has_device_code(invocation: &Invocation, plan: &Plan) -> bool {
    let only_lists = invocation.has_argument("--dryrun") || invocation.has_argument("-dryrun");
    if plan.steps.is_empty() {
        return !only_lists && invocation.names_cuda_source();
    }
    !only_lists && (plan.compilations().next().is_some() || makes_binary(plan))
}

fn makes_binary(plan: &Plan) -> bool {
    rebuild::is_needed(plan) || plan.makes_intermediate_code()
}

fn links_unnamed_program(invocation: &Invocation, plan: &Plan) -> bool {
    let Some(output) = plan.steps.last().and_then(Step::output) else {
        return false;
    };
    let is_default_name = ["a.out", "a.exe"].iter().any(|name| Path::new(output).ends_with(name));
    is_default_name && !invocation.has_argument(output) && plan.compilations().next().is_some()
}

fn links_program_named_as_ptx(invocation: &Invocation, plan: &Plan) -> bool {
    let output = plan.steps.last().and_then(Step::output).map(Path::new);
    let has_kind = ["-ptx", "--ptx", "-c", "--compile", "-cubin", "--cubin", "-fatbin", "--fatbin"]
        .iter()
        .any(|kind| invocation.has_argument(kind));
    !has_kind && output.is_some_and(|output| output.extension().is_some_and(|end| end == "ptx"))
}

fn architecture(ptx: &Ptx) -> Option<Target> {
    ptx.compilation.value_of("-arch")?.parse().ok()
}

/// nvcc's messages, which are an error if it has failed.
fn warnings_of(command: &Command, output: &Output) -> Result<String> {
    if !output.status.success() {
        let program = command.get_program().display();
        let problem = format!("`{program}` failed ({}):\n{}", output.status, messages(output));
        return Err(Error::Compiler { problem });
    }
    Ok(messages(output))
}

fn messages(output: &Output) -> String {
    let both = [&output.stdout[..], &output.stderr[..]].concat();
    String::from_utf8_lossy(&both).trim_end().to_owned()
}

pub(super) fn scratch_folder() -> Result<TempDir> {
    tempfile::tempdir().map_err(|error| Error::Compiler {
        problem: format!(
            "no temporary folder can be made ({error}); set TMPDIR to a folder that you can write"
        ),
    })
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| file_error("read", path, &error))
}

fn write(path: &Path, text: &[u8]) -> Result<()> {
    file::write(path, text).map_err(|error| file_error("written", path, &error))
}

/// `done` is "read", "written" or the like.
fn file_error(done: &str, path: &Path, error: &io::Error) -> Error {
    Error::Compiler { problem: format!("`{}` cannot be {done}: {error}", path.display()) }
}
