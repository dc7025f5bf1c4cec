//! The Rust names of an enum's enumerators: `Relu` and `Gelu` for `ACT_RELU` and `ACT_GELU`.
//!
//! Rust puts the enum's name before each, so a prefix that all have is dropped. One more enumerator can
//! shorten that prefix, and must not then get a name that another had.

use std::collections::HashMap;

use heck::ToSnakeCase;

use super::names::Case;
use super::scope::Scope;

pub(super) fn names(enum_name: &str, enumerators: &[&str]) -> Vec<String> {
    let splits: Vec<_> = enumerators.iter().map(|name| splits(enum_name, name)).collect();
    let mut sharers: HashMap<&str, usize> = HashMap::new();
    for (prefix, _) in splits.iter().flatten() {
        *sharers.entry(prefix).or_default() += 1;
    }
    let mut wishes = Vec::new();
    for (name, splits) in enumerators.iter().zip(&splits) {
        let mut wish = Case::Camel.wish(name);
        for (prefix, rest) in splits.iter().rev() {
            match sharers[prefix.as_str()] {
                1 => {}
                count if count < enumerators.len() => wish.past.push(Case::Camel.spell(rest)),
                _ => {
                    wish.names.insert(0, Case::Camel.spell(rest));
                    wish.is_exact = false;
                    break;
                }
            }
        }
        wishes.push(wish);
    }
    Scope::reserving(&["contains", "from_value"]).grant(wishes)
}

/// Each prefix that `enumerator` can do without, shortest first, with the rest of it.
fn splits(enum_name: &str, enumerator: &str) -> Vec<(String, String)> {
    let (enum_name, snake) = (enum_name.to_lowercase(), enumerator.to_snake_case());
    let words: Vec<_> = snake.split('_').collect();
    let repeats_enum = |&count: &usize| {
        let word = words[count - 1];
        word.len() > 1 && enum_name.contains(word)
    };
    // What follows the enum's own name has a meaning, as `FAST` has in `ACT_FAST_GELU`. So has all
    // of `FastGelu`, which is a Rust name already.
    let is_rust_name = Case::Camel.spell(enumerator) == enumerator;
    let otherwise = if is_rust_name { 0 } else { words.len() - 1 };
    let most = (1..words.len()).rfind(repeats_enum).unwrap_or(otherwise);
    let counts = (1..=most).filter(|&count| words[count].starts_with(char::is_alphabetic));
    counts.map(|count| (words[..count].join("_"), words[count..].join("_"))).collect()
}
