//! What the user has asked of the bindings, and the types that this is about.

use std::collections::BTreeSet;

use super::catalogue::qualified;
use super::merge::Merged;
use crate::error::{Error, Result};
use crate::image::names;
use crate::model::{Shape, Type};

#[derive(Clone, Debug, Default)]
pub(crate) struct Choices {
    /// C++ names, and the paths of the Rust types that stand in their place.
    pub own_types: Vec<(String, String)>,
    /// The C++ names of enums that take any value.
    pub flag_enums: Vec<String>,
    /// The patterns of the kernels that get bindings. Without any, all but CUDA's own do.
    pub kernels: Vec<String>,
    /// Names of families, and the patterns of their kernels' names.
    pub families: Vec<(String, Vec<String>)>,
}

/// Marks the types that the user replaces, and the enums that take any value.
pub(super) fn apply<'a>(choices: &'a Choices, merged: &mut Merged<'a>) -> Result<()> {
    for (name, path) in &choices.own_types {
        check_path(path)?;
        let can_be_replaced = |ty: Type| ty.pointee().is_none() && !ty.name.is_empty();
        for position in find("type", name, merged, can_be_replaced)? {
            merged.types[position].own = Some(path);
        }
    }
    for name in &choices.flag_enums {
        for position in find("enum", name, merged, |ty| matches!(ty.shape, Shape::Enum(_)))? {
            merged.types[position].holds_flags = true;
        }
    }
    Ok(())
}

/// The types that are called `name`, with all of their namespaces or with only the last.
fn find(
    kind: &'static str,
    name: &str,
    merged: &Merged,
    is_of_kind: impl Fn(Type) -> bool,
) -> Result<Vec<usize>> {
    let types = merged.types.iter().map(|distinct| distinct.root.ty).enumerate();
    let known: Vec<_> =
        types.filter(|&(_, ty)| is_of_kind(ty)).map(|(at, ty)| (at, qualified(ty))).collect();
    // A library's inline namespace, such as the `__4` of `cuda::std::__4::complex`, need not be written.
    let squeeze = |text: &str| {
        let text = text.replace(char::is_whitespace, "");
        let is_inline =
            |part: &str| part.strip_prefix("__").is_some_and(|n| n.parse::<u32>().is_ok());
        Vec::from_iter(text.split("::").filter(|part| !is_inline(part))).join("::")
    };
    let wanted = squeeze(name.trim_start_matches("::"));
    let mut found: Vec<_> = known.iter().filter(|(_, full)| squeeze(full) == wanted).collect();
    if found.is_empty() {
        let ending = format!("::{wanted}");
        found = known.iter().filter(|(_, full)| squeeze(full).ends_with(&ending)).collect();
    }
    let full_names: BTreeSet<_> = found.iter().map(|(_, full)| full.clone()).collect();
    match full_names.len() {
        0 => Err(names::unknown(kind, name, known.iter().map(|(_, full)| full.as_str()))),
        1 => Ok(found.iter().map(|&&(at, _)| at).collect()),
        _ => {
            let candidates = full_names.into_iter().collect();
            Err(Error::AmbiguousName { name: name.to_owned(), candidates })
        }
    }
}

/// Refuses what is no path of a type, since it is pasted into the bindings.
fn check_path(path: &str) -> Result<()> {
    let is_in_path = |c: char| c.is_alphanumeric() || "_:<>, ".contains(c);
    let is_balanced = path.matches('<').count() == path.matches('>').count();
    let starts_well = path.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == ':');
    if !path.chars().all(is_in_path) || !is_balanced || !starts_well || path.ends_with(':') {
        let problem = format!(
            "{path:?} is not the path of a Rust type; write one such as `crate::Params`, and give \
             any other type an alias first"
        );
        return Err(Error::Bindings { problem });
    }
    if !path.contains("::") || path.starts_with("self::") || path.starts_with("super::") {
        let problem = format!(
            "the bindings are a module of their own, from which `{path}` cannot be found; begin \
             the path with `crate::` or with the name of a crate"
        );
        return Err(Error::Bindings { problem });
    }
    Ok(())
}
