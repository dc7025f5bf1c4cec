//! The parts of a name that do not depend on a naming convention.

use crate::model::MemberName;

/// The letters and digits of `name` in lower case, so that `rowCount` equals `row_count`.
pub(super) fn normalised(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether two fields have one name, once both are [`normalised`].
pub(super) fn are_alike(a: &MemberName, b: &MemberName) -> bool {
    normalised(a.as_str()) == normalised(b.as_str())
}

/// The words of `name` in lower case. Both `kRowMajor` and `K_ROW_MAJOR` are `k`, `row`, `major`.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for part in name.split(|c: char| !c.is_alphanumeric()) {
        let letters: Vec<char> = part.chars().collect();
        let mut word = String::new();
        for (index, letter) in letters.iter().enumerate() {
            if index > 0 && letter.is_uppercase() {
                let follows_capital = letters[index - 1].is_uppercase();
                let leads_lower_case = letters.get(index + 1).is_some_and(|c| c.is_lowercase());
                if !follows_capital || leads_lower_case {
                    words.push(std::mem::take(&mut word));
                }
            }
            word.extend(letter.to_lowercase());
        }
        if !word.is_empty() {
            words.push(word);
        }
    }
    words
}

/// `name` normalised, and without the `m_` that marks a member or the `_t` that marks a type.
pub(super) fn without_marks(name: &str) -> String {
    let name = name.strip_prefix("m_").unwrap_or(name);
    normalised(name.strip_suffix("_t").unwrap_or(name))
}

/// A type's name without its namespaces and its template or generic arguments.
pub(super) fn bare_type_name(name: &str) -> &str {
    let without_arguments = name.split('<').next().unwrap_or(name);
    without_arguments.rsplit("::").next().unwrap_or(name)
}

/// Whether someone chose this field's name. A tuple's `0` and our own `(tag)` say nothing.
pub(super) fn is_chosen(name: &MemberName) -> bool {
    matches!(name, MemberName::Source(text) if text.contains(char::is_alphabetic))
}

#[cfg(test)]
mod tests {
    use super::words;

    #[test]
    fn every_convention_splits_into_the_same_words() {
        for (name, expected) in [
            ("kRowMajor", "k row major"),
            ("K_ROW_MAJOR", "k row major"),
            ("__m_rowMajor_", "m row major"),
            ("GPUTensor", "gpu tensor"),
            ("DTYPE_BF16", "dtype bf16"),
            ("Vec3<float>", "vec3 float"),
            ("_", ""),
        ] {
            assert_eq!(words(name).join(" "), expected);
        }
    }
}
