//! Rust names for C++ ones. Each is made of ASCII letters, digits and `_` alone, so none can be code.

use std::collections::{HashMap, HashSet};
use std::hash::Hasher;

use heck::{ToSnakeCase, ToUpperCamelCase};

use super::builtin::scalar_name;
use crate::image::known;
use crate::image::mangled::{split_scope, template_name};

/// The longest name that is made by joining template arguments, scopes or parameters on.
const LONGEST: usize = 56;

/// Those of every edition.
const KEYWORDS: &str = "Self abstract as async await become box break const continue crate do dyn \
    else enum extern false final fn for gen if impl in let loop macro match mod move mut override \
    priv pub ref return self static struct super trait true try type typeof unsafe unsized use \
    virtual where while yield";

/// How Rust spells a kind of name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Case {
    Snake,
    Camel,
}

impl Case {
    /// `name` in this case. One that is so already stays as it is.
    pub fn spell(self, name: &str) -> String {
        let name = ascii(name);
        let has_capitals = name.contains(|c: char| c.is_ascii_uppercase());
        let is_camel = name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.contains(|c: char| c.is_ascii_lowercase())
            && !name.contains('_');
        match self {
            Self::Snake if has_capitals => self.legal(name.to_snake_case()),
            Self::Camel if !is_camel => self.legal(name.to_upper_camel_case()),
            Self::Snake | Self::Camel => self.legal(name),
        }
    }

    /// One name of several `words`.
    fn join(self, words: &[String]) -> String {
        let words: Vec<_> = words.iter().map(|word| ascii(word)).collect();
        if self == Self::Snake {
            return self.legal(words.join("_").to_snake_case());
        }
        let mut name = String::new();
        for word in words {
            // `Tile64x32`, where `Tile6432` would lose the gap.
            if name.ends_with(char::is_numeric) && word.starts_with(char::is_numeric) {
                name.push('x');
            }
            name += &word.to_upper_camel_case();
        }
        self.legal(name)
    }

    fn legal(self, name: String) -> String {
        let has_letters = name.contains(|c: char| c.is_ascii_alphabetic());
        if !has_letters || name.starts_with(|c: char| c.is_ascii_digit()) {
            return format!("{}{name}", if self == Self::Snake { 'n' } else { 'N' });
        }
        if KEYWORDS.split_whitespace().any(|keyword| keyword == name) {
            return name + "_";
        }
        name
    }
}

fn ascii(name: &str) -> String {
    let mut result = String::new();
    for c in name.chars() {
        if c.is_ascii_alphanumeric() {
            result.push(c);
        } else if c.is_alphanumeric() {
            result += &format!("u{:04x}", u32::from(c));
        } else {
            result.push('_');
        }
    }
    result
}

/// A C++ type, kernel or variable, with all that may tell it from another of its name.
pub(super) struct Subject<'a> {
    /// With its namespaces and template arguments.
    pub qualified: &'a str,
    pub file: &'a str,
    /// A kernel's parameter types, which tell overloads apart.
    pub parameters: &'a str,
}

impl Subject<'_> {
    /// The names that it could have, best first.
    fn candidates(&self, case: Case) -> Vec<Option<String>> {
        let (scope, name) = split_scope(self.qualified);
        let template = template_name(name);
        let mut own = [vec![template.to_owned()], words(&name[template.len()..])].concat();
        if case.join(&own).len() > LONGEST {
            own.truncate(1);
        }
        let plain = if own.len() == 1 { case.spell(template) } else { case.join(&own) };
        let joined = |before: &[String], after: &[String]| {
            Some(case.join(&[before, &own, after].concat())).filter(|name| name.len() <= LONGEST)
        };
        let innermost = Vec::from_iter(scope.last().map(|name| template_name(name).to_owned()));
        let scopes: Vec<_> = scope.iter().flat_map(|name| words(name)).collect();
        // Unlike a running number, a hash never passes to another instance when one is added.
        let mut hash = fnv::FnvHasher::default();
        hash.write(format!("{}({})", self.qualified, self.parameters).as_bytes());
        let hash = format!("h{:06x}", hash.finish() >> 40);
        vec![
            Some(plain.clone()).filter(|plain| plain == self.qualified),
            Some(plain),
            joined(&innermost, &[]),
            joined(&scopes, &[]),
            joined(&[self.file.to_owned()], &[]),
            joined(&[], &words(&self.parameters.replace("const ", "").replace('*', ""))),
            joined(&[], &words(self.parameters)),
            Some(case.join(&[innermost, own.clone(), vec![hash]].concat())),
        ]
    }
}

/// The types and numbers in C++ `text`, as Rust would call them: `f32`, `4` for `<float, 4ul>`.
pub(super) fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for phrase in text.replace('*', ",ptr,").split(|c| "<>()[],&".contains(c)).map(str::trim) {
        let without_const = phrase.strip_prefix("const ").or(phrase.strip_suffix(" const"));
        if without_const.is_some() {
            words.push("const".to_owned());
        }
        let phrase = without_const.unwrap_or(phrase);
        let phrase = phrase.rsplit("::").next().unwrap_or(phrase);
        let number = phrase.trim_end_matches(['u', 'U', 'l', 'L']).parse::<i128>();
        if let Some((size, scalar)) = known::scalar(phrase) {
            words.extend(scalar_name(scalar, size).map(str::to_lowercase));
        } else if let Ok(number) = number {
            // A larger one is a mark such as `dynamic_extent`.
            if let Ok(number) = i32::try_from(number) {
                words.push(number.to_string().replace('-', "minus"));
            }
        } else if !phrase.is_empty() {
            words.push(phrase.to_owned());
        }
    }
    words
}

/// The names that are in use in one of Rust's scopes.
#[derive(Default)]
pub(super) struct Scope(HashSet<String>);

impl Scope {
    pub fn reserving(names: &[&str]) -> Self {
        Self(names.iter().map(|&name| name.to_owned()).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// `wanted`, or a name like it that hides none of these. It is not taken.
    pub fn unused(&self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.has(&name) {
            name.push('_');
        }
        name
    }

    /// Takes `wanted`, with a number after it if it is in use.
    pub fn take(&mut self, wanted: &str) -> String {
        let is_camel = wanted.starts_with(|c: char| c.is_ascii_uppercase());
        let (mut name, mut number) = (wanted.to_owned(), 1);
        while self.has(&name) {
            number += 1;
            name = format!("{wanted}{}{number}", if is_camel { "" } else { "_" });
        }
        self.0.insert(name.clone());
        name
    }

    /// Names all `subjects`. Two that would have one name both get a longer one, so that the order
    /// of the source does not decide which is which.
    pub fn name_subjects(&mut self, subjects: &[Subject], case: Case) -> Vec<String> {
        self.assign(subjects.iter().map(|subject| subject.candidates(case)).collect())
    }

    /// Names fields, parameters or variants. Of `n` and `N`, the second keeps its capital.
    pub fn name_members(&mut self, names: &[impl AsRef<str>], case: Case) -> Vec<String> {
        let candidates = |name: &str| {
            let (spelled, unchanged) = (case.spell(name), case.legal(ascii(name)));
            vec![Some(spelled.clone()).filter(|s| s == name), Some(spelled), Some(unchanged)]
        };
        self.assign(names.iter().map(|name| candidates(name.as_ref())).collect())
    }

    /// Gives each item the first of its candidates that is free and that no other wants as much.
    fn assign(&mut self, candidates: Vec<Vec<Option<String>>>) -> Vec<String> {
        let mut names: Vec<Option<String>> = vec![None; candidates.len()];
        for rank in 0..candidates.first().map_or(0, Vec::len) {
            let mut wanted_by: HashMap<&str, Vec<usize>> = HashMap::new();
            for (item, candidates) in candidates.iter().enumerate() {
                if let (None, Some(name)) = (&names[item], &candidates[rank]) {
                    wanted_by.entry(name).or_default().push(item);
                }
            }
            for (name, items) in wanted_by {
                if items.len() == 1 && !self.has(name) {
                    names[items[0]] = Some(self.take(name));
                }
            }
        }
        let mut result = Vec::new();
        for (name, candidates) in names.into_iter().zip(&candidates) {
            // Items that nothing tells apart are numbered.
            let best = candidates.iter().flatten().next().map_or("unnamed", String::as_str);
            result.push(name.unwrap_or_else(|| self.take(best)));
        }
        result
    }
}
