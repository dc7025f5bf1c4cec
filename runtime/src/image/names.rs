//! Finding a kernel or a symbol by the name that its author knows.

use super::mangled::{demangle, split_group};
use crate::error::{Error, Result};

/// `demangled` without its parameters.
pub(crate) fn without_parameters(demangled: &str) -> &str {
    split_group(demangled, '(', ')').map_or(demangled, |(name, _)| name)
}

/// A variable's name in the source, without the namespaces and the function around it.
pub(crate) fn unqualified(symbol: &str) -> String {
    let full = demangle(symbol).unwrap_or_else(|| symbol.to_owned());
    full.rsplit("::").next().unwrap_or(&full).to_owned()
}

/// The position in `symbols` of the one that `name` means, when none is called exactly that.
///
/// `ns::scale<float>(float*)` answers to that, to `ns::scale<float>`, to `ns::scale`, and to each
/// of them without leading namespaces. A fuller match wins.
pub(crate) fn resolve(kind: &'static str, name: &str, symbols: &[&str]) -> Result<usize> {
    let demangled = |symbol: &&str| demangle(symbol).unwrap_or_else(|| symbol.to_string());
    let full_names: Vec<String> = symbols.iter().map(demangled).collect();
    let wanted = without_spaces(name.trim_start_matches("::"));
    let ranks: Vec<_> = full_names.iter().map(|full| rank(full, &wanted)).collect();
    let Some(&best) = ranks.iter().flatten().min() else {
        let names = full_names.iter().map(|full| without_parameters(full));
        return Err(unknown(kind, name, names));
    };
    let matches: Vec<usize> = (0..ranks.len()).filter(|&at| ranks[at] == Some(best)).collect();
    if let [only] = matches[..] {
        return Ok(only);
    }
    Err(Error::AmbiguousName {
        name: name.to_owned(),
        candidates: matches.iter().map(|&at| full_names[at].clone()).collect(),
    })
}

/// How well the demangled name `full` answers to `wanted`, if it does at all. 0 is best, and a
/// match that leaves out namespaces is worst.
fn rank(full: &str, wanted: &str) -> Option<usize> {
    let forms = forms(full).map(without_spaces);
    if let Some(position) = forms.iter().position(|form| form == wanted) {
        return Some(position);
    }
    let suffix = format!("::{wanted}");
    if forms.iter().any(|form| form.ends_with(&suffix)) { Some(forms.len()) } else { None }
}

fn without_spaces(text: &str) -> String {
    text.replace(char::is_whitespace, "")
}

/// With parameters, without them, and without template arguments too.
fn forms(full: &str) -> [&str; 3] {
    let name = without_parameters(full);
    [full, name, split_group(name, '<', '>').map_or(name, |(name, _)| name)]
}

/// The error for `name`, with the three nearest of `names`.
pub(crate) fn unknown<'a>(
    kind: &'static str,
    name: &str,
    names: impl Iterator<Item = &'a str>,
) -> Error {
    // The distance takes quadratic time, so only the start of each name is compared.
    let start = |text: &str| text.chars().take(100).collect::<String>().to_lowercase();
    let wanted = start(name);
    let distance = |candidate: &str| {
        let [_, _, without_arguments] = forms(candidate);
        let bare = without_arguments.rsplit("::").next().unwrap_or(candidate);
        let distance_to = |text| strsim::osa_distance(&wanted, &start(text));
        distance_to(candidate).min(distance_to(bare))
    };
    let mut names: Vec<_> = names.map(|name| (distance(name), name)).collect();
    names.sort_unstable();
    names.dedup();
    Error::UnknownName {
        kind,
        name: name.to_owned(),
        nearest: names.iter().take(3).map(|(_, name)| name.to_string()).collect(),
        note: None,
    }
}
