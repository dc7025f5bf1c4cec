//! The debug build of one compilation: cicc, nvcc's device compiler, runs again on the same
//! preprocessed source. So it sees the optimised build's macros, and `__CUDACC_DEBUG__` cannot
//! change a type.

mod default_value;
mod paths;
mod questions;

use std::path::Path;

use super::invocation::Invocation;
use super::plan::{Plan, Step};
use crate::error::{Error, Result};
use crate::image::{Signatures, annotate_with};
use crate::model::Supplement;

/// What nvcc gives cicc for `-G`, and no warnings, which the optimised build has shown.
const DEBUG: [&str; 4] = ["--debug_mode", "-g", "-O0", "-w"];

/// Keeps the members of structs that are only pointed to. It is undocumented, so it may be refused.
const KEEP_MEMBERS: &str = "--no_remove_unneeded_entities";

/// The options that name a file which cicc's front end writes, each with an extension for ours.
const FRONT_END_OUTPUTS: [(&str, &str); 3] =
    [("--gen_c_file_name", "c"), ("--stub_file_name", "stub"), ("--gen_device_file_name", "gpu")];

pub(super) struct DebugBuild {
    pub ptx: Vec<u8>,
    pub supplement: Supplement,
}

impl DebugBuild {
    /// Builds into files whose names are `stem` with an extension.
    pub fn run(
        invocation: &Invocation,
        plan: &Plan,
        compilation: &Step,
        stem: &Path,
    ) -> Result<Self> {
        let mut step = debug_step(compilation, stem);
        step.arguments.insert(0, KEEP_MEMBERS.to_owned());
        if plan.run(invocation, &step).is_err() {
            step.arguments.remove(0);
            plan.run(invocation, &step).map_err(|error| Error::Compiler {
                problem: format!("the debug build, with `-G`, failed: {error}"),
            })?;
        }
        let lowered = super::read(&stem.with_extension("gpu")).unwrap_or_default();
        let lowered = String::from_utf8_lossy(&lowered).into_owned();
        let mut supplement = Supplement { lowered, ..Supplement::default() };
        let ptx = super::read(&stem.with_extension("ptx"))?;
        // Types that cannot be read are reported when they are attached.
        let typed = annotate_with(&ptx, &ptx, &supplement);
        if let Ok(signatures) = typed.and_then(Signatures::from_ptx) {
            supplement.answers = questions::ask(&signatures, |questions| {
                messages(invocation, plan, compilation, stem, questions).unwrap_or_default()
            });
        }
        Ok(Self { ptx, supplement })
    }
}

/// What cicc says of the preprocessed source with `questions` after it, which never compile.
fn messages(
    invocation: &Invocation,
    plan: &Plan,
    compilation: &Step,
    stem: &Path,
    questions: &str,
) -> Option<String> {
    let (source, copy) = (compilation.preprocessed()?, stem.with_extension("questions.ii"));
    let mut text = super::read(&invocation.locate(source)).ok()?;
    text.extend(questions.as_bytes());
    std::fs::write(&copy, text).ok()?;
    let mut step = debug_step(compilation, &stem.with_extension("questions.ptx"));
    for argument in step.arguments.iter_mut().filter(|argument| *argument == source) {
        *argument = copy.to_string_lossy().into_owned();
    }
    step.arguments.extend(questions::OPTIONS.map(str::to_owned));
    plan.run(invocation, &step).err().map(|error| error.to_string())
}

fn debug_step(compilation: &Step, stem: &Path) -> Step {
    let mut outputs = vec![("-o", "ptx")];
    outputs.extend(FRONT_END_OUTPUTS);
    if compilation.has("--gen_module_id_file") {
        outputs.push(("--module_id_file_name", "id"));
    }

    let mut arguments: Vec<String> = DEBUG.map(str::to_owned).into();
    for (option, extension) in &outputs {
        arguments.push(option.to_string());
        arguments.push(stem.with_extension(extension).to_string_lossy().into_owned());
    }
    let mut given = compilation.arguments.iter();
    while let Some(argument) = given.next() {
        if argument == "-olto" || outputs.iter().any(|(option, _)| option == argument) {
            given.next();
        } else if !DEBUG.contains(&argument.as_str()) && !loses_types(argument) {
            arguments.push(argument.clone());
        }
    }
    Step { arguments, ..compilation.clone() }
}

/// Whether cicc's `option` optimises, or asks for line information only.
fn loses_types(option: &str) -> bool {
    ["-O", "--Ofast-compile", "-opt=", "-generate-line-info"]
        .iter()
        .any(|prefix| option.starts_with(prefix))
}
