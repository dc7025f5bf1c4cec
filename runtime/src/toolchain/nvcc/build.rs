//! One nvcc command, run by nvcc itself and given types afterwards.
//!
//! The messages, the exit status and all other files are therefore nvcc's own, and when anything of
//! ours fails, what nvcc wrote is still there.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Child, Output, Stdio};

use tempfile::TempDir;

use super::debug_build::DebugBuild;
use super::invocation::Invocation;
use super::plan::{Plan, Step, TEMPORARY};
use super::{read, rebuild, scratch_folder, write};
use crate::error::{Error, Result};
use crate::image::annotate_with;
use crate::system::file::is_stream;

pub(super) struct Build<'a> {
    pub invocation: Invocation<'a>,
    pub plan: Plan,
    scratch: TempDir,
}

/// The optimised PTX of one compilation.
pub(super) struct Ptx<'a> {
    pub compilation: &'a Step,
    pub text: Vec<u8>,
}

impl<'a> Build<'a> {
    /// Prepares to run `invocation`, whose plan is `plan`, so that its intermediate files last.
    pub fn new(mut invocation: Invocation<'a>, mut plan: Plan) -> Result<Self> {
        let scratch = scratch_folder()?;
        let mut words = plan.steps.iter().flat_map(|step| &step.arguments);
        let keeps_in_scratch = words.any(|word| word.contains(TEMPORARY));
        if keeps_in_scratch {
            invocation.keep_files_in(scratch.path());
            plan = Plan::ask(&invocation)?;
        }
        check_files_are_known(&plan)?;
        let is_elsewhere = |file: &str| !Path::new(file).starts_with(scratch.path());
        if keeps_in_scratch && plan.compilations().filter_map(Step::preprocessed).any(is_elsewhere)
        {
            let problem = "a `--keep-dir` in an options file or in NVCC_APPEND_FLAGS overrides \
                           the folder in which device-repr keeps nvcc's files; remove that \
                           option, or add `--keep`";
            return Err(Error::Compiler { problem: problem.to_owned() });
        }
        Ok(Self { invocation, plan, scratch })
    }

    /// Whether nvcc writes the PTX to its standard output.
    pub fn prints_ptx(&self) -> bool {
        self.plan.compilations().any(prints)
    }

    /// Runs nvcc, with its streams as `stdout` and `stderr` say.
    pub fn run(&self, stdout: Stdio, stderr: Stdio) -> Result<Output> {
        let child = self.invocation.nvcc(&[]).stdout(stdout).stderr(stderr).spawn();
        let output = child.and_then(Child::wait_with_output);
        output.map_err(|error| self.invocation.cannot_run(&error))
    }

    /// The text that nvcc has compiled, in the order of [`Plan::preprocessed_files`].
    pub fn preprocessed(&self) -> Result<Vec<Vec<u8>>> {
        self.plan.preprocessed_files().map(|file| read(&self.invocation.locate(file))).collect()
    }

    /// The PTX that nvcc has made, where `stdout` is what it has printed.
    pub fn ptx(&self, stdout: &[u8]) -> Result<Vec<Ptx<'_>>> {
        let ptx =
            |compilation| Ok(Ptx { compilation, text: self.optimised_ptx(compilation, stdout)? });
        self.plan.compilations().map(ptx).collect()
    }

    /// Adds the types of a debug build to each of `all`, and to the files that nvcc has written.
    pub fn give_types(&self, all: &mut [Ptx]) -> Result<()> {
        for (index, ptx) in all.iter_mut().enumerate() {
            let stem = self.own_file(&format!("debug{index}"));
            let debug = DebugBuild::run(&self.invocation, &self.plan, ptx.compilation, &stem)?;
            ptx.text = annotate_with(&ptx.text, &debug.ptx, &debug.supplement)?.into_bytes();
        }
        self.attach(all)
    }

    fn optimised_ptx(&self, compilation: &Step, stdout: &[u8]) -> Result<Vec<u8>> {
        if prints(compilation) {
            return Ok(stdout.to_owned());
        }
        if let Some(file) = self.ptx_file(compilation) {
            return read(&file);
        }
        // It went to a device such as `/dev/null`, which gives nothing back.
        let (mut again, file) = (compilation.clone(), self.own_file("optimised.ptx"));
        if let Some(at) = again.arguments.iter().rposition(|argument| argument == "-o") {
            again.arguments[at + 1] = file.to_string_lossy().into_owned();
        }
        self.plan.run(&self.invocation, &again)?;
        read(&file)
    }

    /// Puts the types into the files that nvcc has written.
    fn attach(&self, typed: &[Ptx]) -> Result<()> {
        if self.plan.makes_intermediate_code() {
            let problem = "code for link-time optimisation or OptiX cannot hold types; to have \
                           them, build without `-dlto` and `-optix-ir`";
            return Err(Error::Compiler { problem: problem.to_owned() });
        }
        if rebuild::is_needed(&self.plan) {
            return rebuild::with_types(self, typed);
        }
        for ptx in typed {
            let output = ptx.compilation.output().unwrap_or_default();
            if let Some(file) = self.ptx_file(ptx.compilation) {
                write(&file, &ptx.text)?;
            } else if !prints(ptx.compilation) && output != "/dev/null" {
                let problem = format!(
                    "nvcc's PTX cannot be read back from `{output}`; write it to a plain file, \
                     whose path is UTF-8 and has no `$` or backquote"
                );
                return Err(Error::Compiler { problem });
            }
        }
        Ok(())
    }

    fn ptx_file(&self, compilation: &Step) -> Option<PathBuf> {
        let output = compilation.output()?;
        let file = self.invocation.locate(output);
        // nvcc's shell expands such a name, so a file that has it is not the one just written.
        let is_expanded = cfg!(unix) && output.contains(['$', '`']);
        if prints(compilation) || is_expanded || !file.is_file() || is_stream(&file) {
            return None;
        }
        Some(file)
    }

    /// A place for a file of ours, under a name that no file of nvcc's has.
    pub fn own_file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(format!("device-repr-{name}"))
    }

    pub fn is_scratch(&self, path: &Path) -> bool {
        path.starts_with(self.scratch.path())
    }
}

/// Checks that `plan` tells where each intermediate file will be found.
fn check_files_are_known(plan: &Plan) -> Result<()> {
    // Kept files are named after their source, without its folder.
    let mut written = HashSet::new();
    if !plan.tool_steps().filter_map(Step::output).all(|output| written.insert(output)) {
        let problem = "two sources of the nvcc command have one name, so their intermediate files \
                       would overwrite each other; compile each in a command of its own";
        return Err(Error::Compiler { problem: problem.to_owned() });
    }
    // Those of standard input are named after nvcc's process, so the plan does not foretell them.
    if plan.compilations().filter_map(Step::preprocessed).any(|file| file.contains(TEMPORARY)) {
        let problem = "the nvcc command reads its source from standard input; give nvcc a file";
        return Err(Error::Compiler { problem: problem.to_owned() });
    }
    let is_removed =
        |file: &str| plan.steps.iter().any(|step| step.tool() == "rm" && step.has(file));
    if plan.compilations().filter_map(Step::preprocessed).any(is_removed) {
        let problem = "nvcc removes the preprocessed sources that the types come from; leave out `-objtemp`, or add `--keep`";
        return Err(Error::Compiler { problem: problem.to_owned() });
    }
    if plan.steps.is_empty() {
        return Err(Error::Compiler {
            problem:
                "the compiler lists no steps for `--dryrun --keep`; run nvcc itself, and not a \
                      wrapper around it"
                    .to_owned(),
        });
    }
    Ok(())
}

/// Whether the PTX goes to standard output.
fn prints(compilation: &Step) -> bool {
    matches!(compilation.output(), Some("-" | "/dev/stdout" | "/dev/fd/1" | "/proc/self/fd/1"))
}
