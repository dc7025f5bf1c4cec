//! Types for whatever a project's own nvcc command builds.

mod build;
pub(crate) mod cargo;
mod debug_build;
#[cfg(feature = "bindings")]
pub(crate) mod find;
mod invocation;
mod plan;
mod rebuild;
#[cfg(feature = "cli")]
pub(crate) mod stand_in;

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{fs, io};

use build::{Build, TypedPtx};
use invocation::Invocation;
use plan::{Plan, Step};

use crate::error::{Error, Result};
use crate::generate::file;

/// Runs an nvcc command, gives types to what it writes, and returns its optimised PTX with types.
///
/// The command runs with its own program, flags, environment and folder, and writes all that it
/// would have written. PTX, cubins, fatbins and objects come out typed. What cannot hold types, such
/// as code for link-time optimisation, stays as nvcc wrote it, with a warning.
///
/// Of several architectures, the result is the PTX for the oldest. It is empty if the command
/// compiles no source to PTX. A command that names neither a kind of output nor a file, and so would
/// link an `a.out`, writes nothing and gives only its PTX. With `-o FILE.ptx` and no kind, `-ptx`
/// is understood.
///
/// In a build script, cargo is told to run again when a source or a header that it includes
/// changes, and is given the warnings. Elsewhere they go to the `log` crate.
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
/// If nvcc cannot be run, with its messages if it fails, and if the PTX cannot be given types.
pub fn nvcc(command: &Command) -> Result<String> {
    Ok(run(command)?.ptx)
}

/// What [`run`] has built.
#[derive(Default)]
pub(super) struct Built {
    ptx: String,
    /// The sources, and the headers that they include.
    #[cfg_attr(not(feature = "bindings"), expect(dead_code))]
    pub sources: Vec<PathBuf>,
}

/// Does what [`nvcc`] says.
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
    let run_unchanged = || {
        let invocation = Invocation::new(command);
        let output = invocation.nvcc(&[]).output();
        report(command, &output.map_err(|error| invocation.cannot_run(&error))?)
    };
    if !has_device_code(&invocation, &plan) {
        run_unchanged()?;
        return Ok(Built::default());
    }
    let build = match Build::new(invocation, plan) {
        Ok(build) => build,
        Err(error) => {
            // If nvcc fails too, its error says more.
            run_unchanged()?;
            return Err(error);
        }
    };

    let (mut output, typed) = build.run(Stdio::piped(), Stdio::piped())?;
    if build.prints_ptx() {
        output.stdout.clear();
    }
    report(command, &output)?;
    let sources = cargo::sources(&build);
    for source in &sources {
        cargo::watch(source);
    }
    let typed = typed?;
    match build.attach(&typed) {
        Err(error) if makes_binary(&build.plan) => {
            cargo::warn(&format!("device-repr: the output is built without types: {error}"));
        }
        attached => attached?,
    }
    let oldest = typed.into_iter().min_by_key(architecture);
    Ok(Built { ptx: oldest.map(|ptx| ptx.text).unwrap_or_default(), sources })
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

/// The number in `compute_90a`.
fn architecture(ptx: &TypedPtx) -> Option<u32> {
    let name = ptx.compilation.value_of("-arch")?;
    name.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok()
}

/// Passes on nvcc's messages: as an error if it has failed, and else as warnings.
fn report(command: &Command, output: &Output) -> Result<()> {
    if !output.status.success() {
        let program = command.get_program().display();
        let problem = format!("`{program}` failed ({}):\n{}", output.status, messages(output));
        return Err(Error::Compiler { problem });
    }
    cargo::warn(&messages(output));
    Ok(())
}

fn messages(output: &Output) -> String {
    let both = [&output.stdout[..], &output.stderr[..]].concat();
    String::from_utf8_lossy(&both).trim_end().to_owned()
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| file_error("read", path, &error))
}

fn write(path: &Path, text: &str) -> Result<()> {
    file::write(path, text.as_bytes()).map_err(|error| file_error("written", path, &error))
}

/// `done` is "read", "written" or the like.
fn file_error(done: &str, path: &Path, error: &io::Error) -> Error {
    Error::Compiler { problem: format!("`{}` cannot be {done}: {error}", path.display()) }
}
