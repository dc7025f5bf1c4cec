//! Finding a kernel or a symbol by the name that its author knows.

use super::mangled::{demangle, split_group};
use crate::error::{Error, Result};

/// `demangled` without its parameters.
pub(super) fn without_parameters(demangled: &str) -> &str {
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
    let squeeze = |text: &str| text.replace(char::is_whitespace, "");
    let full = |symbol: &&str| demangle(symbol).unwrap_or_else(|| symbol.to_string());
    let full: Vec<String> = symbols.iter().map(full).collect();
    let wanted = squeeze(name.trim_start_matches("::"));
    let suffix = format!("::{wanted}");
    let ranks: Vec<_> = (full.iter())
        .map(|full| {
            let forms = forms(full).map(squeeze);
            let qualified = forms.iter().position(|form| *form == wanted);
            qualified.or_else(|| forms.iter().any(|f| f.ends_with(&suffix)).then_some(forms.len()))
        })
        .collect();
    let Some(best) = ranks.iter().flatten().min() else {
        let names = full.iter().map(|full| without_parameters(full));
        return Err(unknown(kind, name, names));
    };
    match (0..ranks.len()).filter(|&at| ranks[at] == Some(*best)).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        ref several => Err(Error::AmbiguousName {
            name: name.to_owned(),
            candidates: several.iter().map(|&at| full[at].clone()).collect(),
        }),
    }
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
    // Bounds the quadratic cost of the distance.
    let start = |text: &str| text.chars().take(100).collect::<String>().to_lowercase();
    let wanted = start(name);
    let distance = |candidate: &str| {
        let bare = forms(candidate)[2].rsplit("::").next().unwrap_or(candidate);
        let to = |text| strsim::osa_distance(&wanted, &start(text));
        to(candidate).min(to(bare))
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
