//! The names that nvcc makes up for what is private to one source file.
//!
//! Each holds the module's id, such as `7fca5287_4_a_cu_1b2c3d4e_4242`: a hash, the file's name after
//! its length, and an ending that can change with each run.

/// The namespace that nvcc puts around `static` things, and its name for an anonymous one.
const INTERNAL: &str = "_INTERNAL_";
const ANONYMOUS: &str = "_GLOBAL__N__";

/// The name that follows `__nv_static_<length>__<id>_`, the prefix that `-rdc=true` gives to `static`
/// kernels and variables.
pub(super) fn static_name(symbol: &str) -> Option<&str> {
    let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
    rest.get(length.parse().ok()?..)?.strip_prefix('_')
}

/// `symbol` without the module's id, so that two builds of one source agree on it.
pub(super) fn identity(symbol: &str) -> String {
    let symbol = static_name(symbol).unwrap_or(symbol);
    without_ids(&without_ids(symbol, INTERNAL), ANONYMOUS)
}

/// `demangled` as its author would write it, without nvcc's namespace.
pub(super) fn without_namespace(demangled: String) -> String {
    if !demangled.contains(INTERNAL) {
        return demangled;
    }
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut parts = demangled.split(INTERNAL);
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.trim_start_matches(is_in_name).strip_prefix("::") {
            Some(rest) if !text.ends_with(is_in_name) && shortest_id(part).is_some() => {
                text += rest
            }
            _ => text.extend([INTERNAL, part]),
        }
    }
    text
}

/// Cuts each mangled name `<length><marker><id>` down to its marker.
fn without_ids(mut symbol: &str, marker: &str) -> String {
    let mut result = String::new();
    while let Some((before, after)) = symbol.split_once(marker) {
        let (before, rest) = split_around_id(before, marker, after).unwrap_or((before, after));
        result.extend([before, marker]);
        symbol = rest;
    }
    result + symbol
}

/// `before` without the length that ends it, and `after` without the id that begins it.
fn split_around_id<'a>(
    before: &'a str,
    marker: &str,
    after: &'a str,
) -> Option<(&'a str, &'a str)> {
    let shortest = marker.len() + shortest_id(after)?;
    // The name before may end in digits too, so take no more of them than the id needs.
    for digits in 2..=4 {
        let (before, length) = before.split_at_checked(before.len().checked_sub(digits)?)?;
        let length: usize = length.parse().ok()?;
        if length >= shortest {
            return Some((before, after.get(length - marker.len()..)?));
        }
    }
    None
}

/// How long the id at the start of `text` is, up to the end of the file's name.
fn shortest_id(text: &str) -> Option<usize> {
    let (first, rest) = text.split_once('_')?;
    let is_hash = first.len() == 8 && first.bytes().all(|byte| byte.is_ascii_hexdigit());
    // Older toolkits write no hash.
    let (length, file) = if is_hash { rest.split_once('_')? } else { (first, rest) };
    Some(text.len() - file.len() + usize::from(length.parse::<u16>().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::mangled::demangle;

    /// `k2<add>`, where `add` is a static function in `file`.
    fn instance(file: &str, ending: &str) -> String {
        let namespace = format!("_INTERNAL_7fca5287_{}_{file}_{ending}", file.len());
        format!("_Z2k2IXadL_ZN{}{namespace}3addEffEEEvPf", namespace.len())
    }

    #[test]
    fn two_runs_agree_on_a_name_and_two_functions_do_not() {
        for file in ["a_cu".to_owned(), "a".repeat(90), "a".repeat(140)] {
            let [first, second] = ["1b2c3d4e_999", "1b2c3d4e_1000"].map(|end| instance(&file, end));
            assert_eq!(identity(&first), identity(&second));
            assert_ne!(identity(&first), identity(&second.replace("3add", "3sub")));
        }
    }

    #[test]
    fn private_names_read_as_in_the_source() {
        let cases = [
            ("__nv_static_18__7fca5287_4_a_cu_k_counter", "counter"),
            ("__nv_static_18__7fca5287_4_a_cu_k__Z2ksPi", "ks(int*)"),
            ("_ZN27_INTERNAL_7fca5287_4_a_cu_k2ns5tableE", "ns::table"),
            ("_ZN14MY_INTERNAL_NS5tableE", "MY_INTERNAL_NS::table"),
        ];
        for (symbol, name) in cases {
            assert_eq!(demangle(symbol).as_deref(), Some(name));
        }
    }
}
