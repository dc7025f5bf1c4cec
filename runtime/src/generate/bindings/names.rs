//! Rust names for C++ ones. Each is made of ASCII letters, digits and `_` alone, so none can be code.

use std::hash::Hasher;
use std::path::{Component, Path};

use heck::{ToSnakeCase, ToUpperCamelCase};

use super::File;
use super::builtin::scalar_name;
use super::scope::Wish;
use super::word_breaks::snake_case;
use crate::image::instance::replace_enum_values;
use crate::image::known;
use crate::image::mangled::{split_scope, template_name};

/// The longest name that is made by joining template arguments, scopes or parameters on.
const LONGEST: usize = 56;

/// The word before an enum's value whose enumerator the file does not give, as in `act_value_1`.
const VALUE: &str = "value";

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
            Self::Snake if has_capitals => self.legal(snake_case(&name)),
            Self::Camel if !is_camel => self.legal(name.to_upper_camel_case()),
            Self::Snake | Self::Camel => self.legal(name),
        }
    }

    /// The names that a field, a parameter or an enumerator could have. Beside each other, `n`
    /// and `N` are `n_` and `N`, which a launch still pairs with the kernel's.
    pub fn wish(self, name: &str) -> Wish {
        let spelled = self.spell(name);
        let hashed = self.join(&[spelled.clone(), hash(name)]);
        let is_exact = spelled == name;
        let second = if is_exact { format!("{name}_") } else { self.legal(ascii(name)) };
        let wish = Wish { names: vec![spelled, second, hashed], is_exact, ..Wish::default() };
        self.with_every_break(wish, name)
    }

    /// Adds `d_x` to the `wish` of `dX`, as its name beside a `dx`. No other item gets that name.
    fn with_every_break(self, mut wish: Wish, name: &str) -> Wish {
        let name = ascii(name);
        let broken = name.to_snake_case();
        if self == Self::Snake && broken != snake_case(&name) {
            wish.names.insert(1, self.legal(broken));
            wish.past.push(wish.names[1].clone());
        }
        wish
    }

    /// One name of several `words`.
    fn join(self, words: &[String]) -> String {
        let words: Vec<_> = words.iter().map(|word| ascii(word)).collect();
        if self == Self::Snake {
            return self.legal(snake_case(&words.join("_")));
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
    pub file: &'a File,
    /// A kernel's parameter types, which tell overloads apart.
    pub parameters: &'a str,
    /// Whatever else does, where nothing that a reader could use is left.
    pub rest: &'a str,
}

impl Subject<'_> {
    /// The names that it could have. They depend on nothing but itself.
    pub fn wish(&self, case: Case) -> Wish {
        let (scope, name) = split_scope(self.qualified);
        let template = template_name(name);
        let mut own = [vec![template.to_owned()], words(&name[template.len()..])].concat();
        if case.join(&own).len() > LONGEST {
            let goes_by_value = own[1..].iter().any(|word| word.starts_with(&format!("{VALUE} ")));
            own.truncate(1);
            own.extend(goes_by_value.then(|| VALUE.to_owned()));
        }
        let plain = if own.len() == 1 { case.spell(template) } else { case.join(&own) };
        let joined = |before: &[String], after: &[String]| {
            Some(case.join(&[before, &own, after].concat())).filter(|name| name.len() <= LONGEST)
        };
        let innermost = Vec::from_iter(scope.last().map(|name| template_name(name).to_owned()));
        let scopes: Vec<_> = scope.iter().flat_map(|name| words(name)).collect();
        let mut readable = vec![
            joined(&innermost, &[]),
            joined(&scopes, &[]),
            joined(&[self.file.name()], &[]),
            joined(&[], &words(&self.parameters.replace("const ", "").replace('*', ""))),
            joined(&[], &words(self.parameters)),
        ];
        readable.extend(self.file.longer_names().iter().map(|file| joined(file, &[])));

        let declaration = format!("{}({})", self.qualified, self.parameters);
        let in_full = format!("{declaration}{}", self.rest);
        let with_path = format!("{in_full}{}", self.file.path.display());
        let hashed = [declaration, in_full, with_path]
            .map(|text| case.join(&[&innermost[..], &own, &[hash(&text)]].concat()));
        let is_exact = plain == self.qualified;
        let names = [plain].into_iter().chain(readable.into_iter().flatten()).chain(hashed);
        let wish = Wish { names: names.collect(), is_exact, ..Wish::default() };
        case.with_every_break(wish, &own.join("_"))
    }
}

impl File {
    /// Its name up to the first dot, which tells apart kernels of one name.
    pub(super) fn name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        name.split('.').next().unwrap_or_default().to_owned()
    }

    /// Its name with ever more of its folders before it, and then with its endings.
    fn longer_names(&self) -> Vec<Vec<String>> {
        let folders = self.path.parent().into_iter().flat_map(Path::components);
        let folders = folders.filter(|part| matches!(part, Component::Normal(_)));
        let mut words: Vec<_> =
            folders.map(|part| part.as_os_str().display().to_string()).collect();
        words.push(self.name());
        let mut names: Vec<_> = (0..words.len() - 1).rev().map(|at| words[at..].to_vec()).collect();
        names.extend(self.path.file_name().map(|name| vec![name.display().to_string()]));
        names
    }
}

/// A word that stands for `text`. Unlike a running number, it never passes to something else.
pub(super) fn hash(text: &str) -> String {
    let mut hash = fnv::FnvHasher::default();
    hash.write(text.as_bytes());
    format!("h{:06x}", hash.finish() >> 40)
}

/// The types and numbers in C++ `text`, as Rust would call them: `f32`, `4` for `<float, 4ul>`.
pub(super) fn words(text: &str) -> Vec<String> {
    let by_value = |_: &str, number: &str| format!("{VALUE} {}", number.replace('-', "minus"));
    let text = replace_enum_values(text, by_value);
    let mut words = Vec::new();
    for phrase in text.replace('*', ",ptr,").split(|c| "<>()[],&".contains(c)).map(str::trim) {
        let without_const = phrase.strip_prefix("const ").or(phrase.strip_suffix(" const"));
        if without_const.is_some() {
            words.push("const".to_owned());
        }
        let phrase = without_const.unwrap_or(phrase);
        let phrase = phrase.rsplit("::").next().unwrap_or(phrase);
        let number = phrase.trim_end_matches(['u', 'U', 'l', 'L']).parse::<i128>();
        // A plain `char` is neither `i8` nor `u8`.
        if let Some((size, scalar)) = known::scalar(phrase).filter(|_| phrase != "char") {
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
