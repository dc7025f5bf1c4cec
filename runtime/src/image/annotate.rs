//! Attaches the types of a debug build to the optimised one.

use std::collections::HashMap;

use super::internal::identity;
use super::mangled::demangle;
use super::ptx::{Declared, Entry, Fingerprint, Ptx, source};
use super::typed::Unreadable;
use super::{comment, debug};
use crate::error::{Error, Result};
use crate::model::Supplement;

/// Returns `optimised` with the types of `debug` attached as a comment, which loaders ignore.
///
/// `debug` is the same source built with the same flags and `-G -U__CUDACC_DEBUG__` (for clang,
/// `-g -O0`). Types that were attached before are replaced.
///
/// `-G` alone defines `__CUDACC_DEBUG__`. If the source changes a type under that macro and keeps
/// every parameter's size and alignment, the wrong types are attached without an error.
///
/// # Errors
///
/// If either is not PTX, if `debug` has no types, or if it lacks a kernel or declares its
/// parameters otherwise.
pub fn annotate(optimised: impl AsRef<[u8]>, debug: impl AsRef<[u8]>) -> Result<String> {
    annotate_with(optimised.as_ref(), debug.as_ref(), &Supplement::default())
}

/// [`annotate`], with the details in `supplement`.
pub(crate) fn annotate_with(
    optimised: &[u8],
    debug: &[u8],
    supplement: &Supplement,
) -> Result<String> {
    let text = source::text(optimised)?;
    let ptx = Ptx::parse(text)?;
    let debug_ptx = Ptx::parse(source::text(debug)?)?;
    let differs = |problem| Error::Twin { problem };
    let mut typed = match debug::read(&debug_ptx, &debug::Lowered::parse(&supplement.lowered)) {
        Ok(Some(typed)) => typed,
        Ok(None) if ptx.entries.is_empty() && ptx.variables.is_empty() => {
            return Ok(text.to_owned());
        }
        Ok(None) => {
            let problem = "the debug build has no types; build it with `-G` and without `-dopt`, \
                           and pass it after the optimised build";
            return Err(differs(problem.to_owned()));
        }
        Err(Unreadable::TooLarge(error)) => return Err(*error),
        Err(Unreadable::Damaged(problem)) => {
            return Err(differs(format!(
                "the debug build's types are damaged ({problem}); compile the debug build again"
            )));
        }
    };

    for (&id, answers) in &supplement.answers {
        typed.types.details_mut(id).answers = answers.clone();
    }

    let mut debug_kernels = HashMap::new();
    for (entry, parameters) in debug_ptx.entries.iter().zip(std::mem::take(&mut typed.kernels)) {
        debug_kernels.insert(identity(entry.symbol), (entry, parameters));
    }
    for entry in &ptx.entries {
        let name = || demangle(entry.symbol).unwrap_or_else(|| entry.symbol.to_owned());
        let remedy = "build both from one source with the same flags";
        let Some((debug_entry, parameters)) = debug_kernels.get(&identity(entry.symbol)) else {
            let name = name();
            return Err(differs(format!("the debug build has no kernel `{name}`; {remedy}")));
        };
        if fingerprints(entry) != fingerprints(debug_entry) {
            let name = name();
            return Err(differs(format!(
                "kernel `{name}` takes ({}) in the optimised build and ({}) in the debug build; \
                 {remedy}, and add `-U__CUDACC_DEBUG__` to `-G`",
                describe(entry),
                describe(debug_entry),
            )));
        }
        typed.kernels.push(parameters.clone());
    }
    let debug_variables: HashMap<_, _> =
        typed.variables.drain().map(|(symbol, variable)| (identity(&symbol), variable)).collect();
    for (symbol, _) in &ptx.variables {
        if let Some(&variable) = debug_variables.get(&identity(symbol)) {
            typed.variables.insert(symbol.to_string(), variable);
        }
    }

    let mut annotated = text.to_owned();
    if let Some(old) = ptx.comment {
        let start = text.len() - old.len();
        annotated.replace_range(start..start + comment::length(old), "");
    }
    if !annotated.ends_with('\n') {
        annotated.push('\n');
    }
    Ok(annotated + &comment::write(&ptx, &typed))
}

/// `ptx` with its type comment also as an array, which is what reaches a cubin or a fatbin. `None` if
/// it has the array already, or nothing to describe.
#[cfg(feature = "nvcc")]
pub(crate) fn with_types_array(ptx: &[u8]) -> Result<Option<String>> {
    let text = source::text(ptx)?;
    let ptx = Ptx::parse(text)?;
    if !ptx.type_arrays.is_empty() || (ptx.entries.is_empty() && ptx.variables.is_empty()) {
        return Ok(None);
    }
    let Some(comment) = ptx.comment else {
        let problem = "the PTX file has no types; attach them with `device-repr annotate` first";
        return Err(Error::Twin { problem: problem.to_owned() });
    };
    // It goes last: before other variables it would move them, and so change the machine code.
    let array = comment::array_declaration(&comment[..comment::length(comment)]);
    Ok(Some(format!("{text}\n{array}")))
}

fn fingerprints(entry: &Entry) -> Vec<Fingerprint> {
    entry.parameters.iter().map(Declared::fingerprint).collect()
}

fn describe(entry: &Entry) -> String {
    let spell = |declared: &Declared| format!(".align {} {declared}", declared.align.unwrap_or(1));
    entry.parameters.iter().map(spell).collect::<Vec<_>>().join(", ")
}
