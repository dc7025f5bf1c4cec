//! Gives types to cubins, fatbins and objects: nvcc's steps after the PTX run again, on PTX that
//! holds the types in an array.

use super::build::{Build, Ptx};
use super::plan::{Kind, Plan, Step};
use super::{file_error, read, write};
use crate::error::Result;
use crate::image::with_types_array;
use crate::system::file::{Replacement, is_stream};
use crate::toolchain::compiler_error;

/// Whether the command makes anything from PTX.
pub(super) fn is_needed(plan: &Plan) -> bool {
    plan.steps.iter().any(|step| !ptx_inputs(step).is_empty())
}

/// Makes the command's products again. After an error they are as nvcc left them.
pub(super) fn with_types(build: &Build, typed: &[Ptx]) -> Result<()> {
    let mut steps = later_steps(&build.plan);
    if !use_typed_ptx(build, typed, &mut steps)? {
        return Ok(());
    }
    let mut originals = Vec::new();
    for step in &steps {
        originals.extend(save_output(build, step)?);
    }
    // The tools write to the paths that nvcc gave them, since some record those in their output.
    let rebuilt = steps.iter().try_for_each(|step| build.plan.run(step));
    if rebuilt.is_err() {
        for original in originals {
            original.commit().map_err(|error| {
                compiler_error(format!(
                    "nvcc's own output cannot be put back ({error}); run the command again"
                ))
            })?;
        }
    }
    rebuilt
}

/// The steps from the first that reads PTX, less those that prepare another source.
fn later_steps(plan: &Plan) -> Vec<Step> {
    let prepares = |step: &Step| {
        // `-cuda` ends by preprocessing the host code, which includes the fatbin.
        let reads_host_code = step.arguments.iter().any(|word| word.ends_with(".cudafe1.cpp"));
        matches!(step.tool(), "cicc" | "cudafe++")
            || step.is_built_in()
            || (step.has("-E") && !reads_host_code)
    };
    let later = plan.steps.iter().skip_while(|step| ptx_inputs(step).is_empty());
    later.filter(|step| !prepares(step)).cloned().collect()
}

/// Each argument of `step` that ends in a PTX file which it reads, by position, with that file.
fn ptx_inputs(step: &Step) -> Vec<(usize, String)> {
    let input = |argument: &String| match step.tool() {
        "ptxas" if argument.ends_with(".ptx") && step.output() != Some(argument) => {
            Some(argument.clone())
        }
        "fatbinary" if argument.starts_with("--image") && argument.ends_with(".ptx") => {
            Some(argument.split_once("file=")?.1.to_owned())
        }
        _ => None,
    };
    let arguments = step.arguments.iter().enumerate();
    arguments.filter_map(|(position, argument)| Some((position, input(argument)?))).collect()
}

/// Points `steps` to copies of their PTX that have the array. Returns whether any needs one.
fn use_typed_ptx(build: &Build, typed: &[Ptx], steps: &mut [Step]) -> Result<bool> {
    let mut is_changed = false;
    for (number, step) in steps.iter_mut().enumerate() {
        for (position, file) in ptx_inputs(step) {
            let compiled = typed.iter().find(|ptx| ptx.compilation.output() == Some(&file));
            let with_array = match compiled {
                Some(ptx) => with_types_array(&ptx.text)?,
                None => with_types_array(&read(&build.plan.invocation.locate(&file))?)?,
            };
            let Some(text) = with_array else { continue };
            let copy = build.own_file(&format!("typed{number}-{position}.ptx"));
            write(&copy, text.as_bytes())?;
            let argument = &mut step.arguments[position];
            argument.replace_range(argument.len() - file.len().., &copy.to_string_lossy());
            is_changed = true;
        }
    }
    Ok(is_changed)
}

/// Checks that `step` can run twice. If the user gets its output, sets a copy of that aside.
fn save_output(build: &Build, step: &Step) -> Result<Option<Replacement>> {
    let Some(output) = step.output().filter(|_| step.kind == Kind::Literal) else {
        return Err(compiler_error(format!(
            "nvcc's step `{}` cannot be repeated; compile with `-c`, `-cubin` or `-fatbin` in a \
             command of its own, in UTF-8, with nothing for a shell to expand, such as \
             `$`, `~` or `*`",
            step.program
        )));
    };
    let path = build.plan.invocation.locate(output);
    if path.starts_with(&build.scratch) {
        return Ok(None);
    }
    if !path.is_file() || is_stream(&path) {
        return Err(compiler_error(format!(
            "the output `{output}` is not a plain file; have nvcc write to a file"
        )));
    }
    let original = Replacement::new(&path, &read(&path)?);
    original.map(Some).map_err(|error| file_error("copied", &path, &error))
}
