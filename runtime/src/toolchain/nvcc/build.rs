//! One nvcc command, run by nvcc itself and given types afterwards.
//!
//! The messages, the exit status and all other files are therefore nvcc's own, and when anything of
//! ours fails, what nvcc wrote is still there.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use device_repr_ptx::Target;
use tempfile::TempDir;

use super::invocation::Invocation;
use super::outputs::Outputs;
use super::plan::{Kind, Plan, Step, TEMPORARY};
use super::{debug_build, read, rebuild, scratch_folder, write};
use crate::error::{Error, Result};
use crate::system::file::is_stream;
use crate::toolchain::compiler_error;

#[derive(Default)]
pub(super) struct Built {
    /// The PTX for the oldest architecture.
    pub ptx: Vec<u8>,
    /// The text that nvcc has compiled, in the order of [`Plan::preprocessed_files`].
    pub preprocessed: Vec<Vec<u8>>,
    pub why_untyped: Option<Error>,
}

/// Runs nvcc with the streams that `stream` makes, and gives types to its `outputs`. PTX that it prints
/// is always in the `Output`. The inner error says why nvcc's own files cannot be read back.
pub(super) fn run(
    plan: &Plan,
    outputs: &Outputs,
    stream: fn() -> Stdio,
) -> Result<(Output, Result<Built>)> {
    let nvcc = |invocation: &Invocation, stdout: Stdio| {
        let output = invocation.nvcc().stdin(stream()).stdout(stdout).stderr(stream()).output();
        output.map_err(|error| invocation.cannot_run(&error))
    };
    let unchanged = |built| Ok((nvcc(&plan.invocation.unchanged(), stream())?, built));
    if !has_device_code(plan) {
        return unchanged(Ok(Built::default()));
    }
    let build = match Build::new(plan) {
        Ok(build) => build,
        Err(error) => return unchanged(Err(error)),
    };
    let stdout = if plan.prints_ptx() { Stdio::piped() } else { stream() };
    let mut output = nvcc(&build.plan.invocation, stdout)?;
    if !output.status.success() {
        return Ok((output, Ok(Built::default())));
    }
    let built = outputs.backdated_during(|| build.finish(&mut output.stdout));
    Ok((output, built))
}

/// Whether the command compiles or assembles kernels, and does not merely list its steps.
fn has_device_code(plan: &Plan) -> bool {
    if plan.invocation.has_argument("--dryrun") || plan.invocation.has_argument("-dryrun") {
        return false;
    }
    if plan.steps.is_empty() {
        return plan.invocation.arguments().any(|argument| argument.ends_with(".cu"));
    }
    plan.steps.iter().any(|step| step.tool() == "cicc") || rebuild::is_needed(plan)
}

pub(super) struct Build<'a> {
    pub plan: Plan<'a>,
    pub scratch: TempDir,
}

/// The optimised PTX of one compilation.
pub(super) struct Ptx<'a> {
    pub compilation: &'a Step,
    pub text: Vec<u8>,
}

impl<'a> Build<'a> {
    /// Prepares to run the command of `plan` so that its intermediate files last.
    fn new(plan: &Plan<'a>) -> Result<Self> {
        let scratch = scratch_folder()?;
        let mut words = plan.steps.iter().flat_map(|step| &step.arguments);
        let keeps_in_scratch = words.any(|word| word.contains(TEMPORARY));
        let plan = if keeps_in_scratch {
            let keep = ["--keep".as_ref(), "--keep-dir".as_ref(), scratch.path()];
            // Alone, the user's `--keep-dir` does nothing, and nvcc warns of a second one.
            Plan::ask(plan.invocation.without("keep-dir").with(&keep))?
        } else {
            plan.clone()
        };
        check_files_are_known(&plan)?;
        let is_elsewhere = |file: &str| !Path::new(file).starts_with(scratch.path());
        if keeps_in_scratch && plan.compilations().filter_map(Step::preprocessed).any(is_elsewhere)
        {
            let problem = "a `--keep-dir` in an options file or in NVCC_APPEND_FLAGS overrides \
                           the folder in which device-repr keeps nvcc's files; remove that \
                           option, or add `--keep`";
            return Err(compiler_error(problem));
        }
        Ok(Self { plan, scratch })
    }

    /// Gives types to what nvcc has written, and to the PTX that it has `printed`.
    fn finish(&self, printed: &mut Vec<u8>) -> Result<Built> {
        let files = self.plan.preprocessed_files().map(|file| self.plan.invocation.locate(file));
        let preprocessed = files.map(|file| read(&file)).collect::<Result<_>>()?;
        let ptx = |step| Ok(Ptx { compilation: step, text: self.optimised_ptx(step, printed)? });
        let mut all: Vec<_> = self.plan.compilations().map(ptx).collect::<Result<_>>()?;
        let why_untyped = self.give_types(&mut all).err();

        let target = |ptx: &Ptx| ptx.compilation.value_of("-arch")?.parse::<Target>().ok();
        let ptx = all.into_iter().min_by_key(target).map(|ptx| ptx.text).unwrap_or_default();
        if self.plan.prints_ptx() {
            printed.clone_from(&ptx);
        }
        Ok(Built { ptx, preprocessed, why_untyped })
    }

    /// Adds the types of a debug build to each of `all`, and to the files that nvcc has written.
    fn give_types(&self, all: &mut [Ptx]) -> Result<()> {
        for (index, ptx) in all.iter_mut().enumerate() {
            let stem = self.own_file(&format!("debug{index}"));
            ptx.text = debug_build::annotate(&self.plan, ptx.compilation, &stem, &ptx.text)?.into();
        }
        self.attach(all)
    }

    fn optimised_ptx(&self, compilation: &Step, stdout: &[u8]) -> Result<Vec<u8>> {
        if compilation.prints() {
            return Ok(stdout.to_owned());
        }
        if let Some(file) = self.ptx_file(compilation) {
            return read(&file);
        }
        // It went to a device such as `/dev/null`, which gives nothing back.
        let (mut again, file) = (compilation.clone(), self.own_file("optimised.ptx"));
        again.redirect("-o", &file);
        self.plan.run(&again)?;
        read(&file)
    }

    /// Puts the types into the files that nvcc has written.
    fn attach(&self, typed: &[Ptx]) -> Result<()> {
        if self.plan.makes_intermediate_code() {
            let problem = "code for link-time optimisation or OptiX cannot hold types; to have \
                           them, build without `-dlto` and `-optix-ir`";
            return Err(compiler_error(problem));
        }
        if rebuild::is_needed(&self.plan) {
            return rebuild::with_types(self, typed);
        }
        for ptx in typed {
            let output = ptx.compilation.output().unwrap_or_default();
            if let Some(file) = self.ptx_file(ptx.compilation) {
                write(&file, &ptx.text)?;
            } else if !ptx.compilation.prints() && output != "/dev/null" {
                let problem = format!(
                    "nvcc's PTX cannot be read back from `{output}`; write it to a plain file, \
                     whose path is UTF-8 and has no `$` or backquote"
                );
                return Err(compiler_error(problem));
            }
        }
        Ok(())
    }

    fn ptx_file(&self, compilation: &Step) -> Option<PathBuf> {
        let output = compilation.output()?;
        let file = self.plan.invocation.locate(output);
        // nvcc's shell expands such a name, so a file that has it is not the one just written.
        let is_expanded = cfg!(unix) && output.contains(['$', '`']);
        (!compilation.prints() && !is_expanded && file.is_file() && !is_stream(&file))
            .then_some(file)
    }

    /// A place for a file of ours, under a name that no file of nvcc's has.
    pub fn own_file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(format!("device-repr-{name}"))
    }
}

/// Checks that `plan` tells where each intermediate file will be found.
fn check_files_are_known(plan: &Plan) -> Result<()> {
    let sources = || plan.compilations().filter_map(Step::preprocessed);
    let is_removed =
        |file: &str| plan.steps.iter().any(|step| step.kind == Kind::Removal && step.has(file));
    let (mut outputs, mut written) = (plan.tool_steps().filter_map(Step::output), HashSet::new());
    let problem = if !outputs.all(|output| written.insert(output)) {
        // Kept files are named after their source, without its folder.
        "two sources of the nvcc command have one name, so their intermediate files would \
         overwrite each other; compile each in a command of its own"
    } else if sources().any(|file| file.contains(TEMPORARY)) {
        // Those of standard input are named after nvcc's process, so the plan does not foretell them.
        "the nvcc command reads its source from standard input; give nvcc a file"
    } else if sources().any(is_removed) {
        "nvcc removes the preprocessed sources that the types come from; leave out `-objtemp`, or \
         add `--keep`"
    } else if plan.steps.is_empty() {
        "the compiler lists no steps for `--dryrun --keep`; run nvcc itself, and not a wrapper \
         around it"
    } else {
        return Ok(());
    };
    Err(compiler_error(problem))
}
