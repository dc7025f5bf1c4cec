//! The debug build of one compilation: cicc, nvcc's device compiler, runs again on the same
//! preprocessed source. So it sees the optimised build's macros, and `__CUDACC_DEBUG__` cannot
//! change a type.

mod default_value;
mod paths;
mod questions;

use std::path::Path;

use super::plan::{Plan, Step};
use crate::error::Result;
use crate::image::{Signatures, annotate_with};
use crate::model::Supplement;
use crate::toolchain::compiler_error;

/// What nvcc gives cicc for `-G`, and no warnings, which the optimised build has shown.
const DEBUG: [&str; 4] = ["--debug_mode", "-g", "-O0", "-w"];

/// Keeps the members of structs that are only pointed to. It is undocumented, so it may be refused.
const KEEP_MEMBERS: &str = "--no_remove_unneeded_entities";

/// The options that name a file which cicc writes, each with an extension for ours.
const OUTPUTS: [(&str, &str); 4] = [
    ("-o", "ptx"),
    ("--gen_c_file_name", "c"),
    ("--stub_file_name", "stub"),
    ("--gen_device_file_name", "gpu"),
];

/// The `optimised` PTX of `compilation`, with types. Our files are named `stem`, with an extension.
pub(super) fn annotate(
    plan: &Plan,
    compilation: &Step,
    stem: &Path,
    optimised: &[u8],
) -> Result<String> {
    let mut step = debug_step(compilation, stem);
    step.arguments.insert(0, KEEP_MEMBERS.to_owned());
    if plan.run(&step).is_err() {
        step.arguments.remove(0);
        plan.run(&step).map_err(|error| {
            compiler_error(format!("the debug build, with `-G`, failed: {error}"))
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
            messages(plan, compilation, stem, questions).unwrap_or_default()
        });
    }
    annotate_with(optimised, &ptx, &supplement)
}

/// What cicc says of the preprocessed source with `questions` after it, which never compile.
fn messages(plan: &Plan, compilation: &Step, stem: &Path, questions: &str) -> Option<String> {
    let (source, copy) = (compilation.preprocessed()?, stem.with_extension("questions.ii"));
    let mut text = super::read(&plan.invocation.locate(source)).ok()?;
    text.extend(questions.as_bytes());
    std::fs::write(&copy, text).ok()?;
    let mut step = debug_step(compilation, &stem.with_extension("questions.ptx"));
    for argument in step.arguments.iter_mut().filter(|argument| *argument == source) {
        *argument = copy.to_string_lossy().into_owned();
    }
    step.arguments.extend(questions::OPTIONS.map(str::to_owned));
    Some(super::messages(&plan.command(&step).output().ok()?))
}

fn debug_step(compilation: &Step, stem: &Path) -> Step {
    let mut step = compilation.clone();
    step.remove("-olto");
    step.arguments.retain(|word| !DEBUG.contains(&word.as_str()) && !loses_types(word));
    step.arguments.splice(..0, DEBUG.map(str::to_owned));
    let module_id = step.has("--gen_module_id_file").then_some(("--module_id_file_name", "id"));
    for (option, extension) in OUTPUTS.into_iter().chain(module_id) {
        step.redirect(option, &stem.with_extension(extension));
    }
    step
}

/// Whether cicc's `option` optimises, or asks for line information only.
fn loses_types(option: &str) -> bool {
    ["-O", "--Ofast-compile", "-opt=", "-generate-line-info"]
        .iter()
        .any(|prefix| option.starts_with(prefix))
}
