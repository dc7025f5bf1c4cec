//! What the mangled name of a template's instance says beyond its plain spelling.

use super::known;
use super::mangled::split_group;

/// The enum and the number of a template argument such as `(Act)1`.
pub(super) fn enum_value(argument: &str) -> Option<(&str, &str)> {
    let (ty, number) = cast(argument)?;
    let is_enum = known::scalar(ty).is_none() && ty != "wchar_t" && !ty.ends_with('*');
    is_enum.then_some((ty, number))
}

fn cast(argument: &str) -> Option<(&str, &str)> {
    let (cast, number) = argument.split_at(argument.rfind(')')? + 1);
    let ("", ty) = split_group(cast, '(', ')')? else { return None };
    number.parse::<i128>().is_ok().then_some((ty, number))
}

/// `with_casts` with what `spell` gives for each value of an enum among its template arguments, and
/// with no cast before any other number. `spell` gets the enum and the number.
pub(crate) fn replace_enum_values(
    with_casts: &str,
    mut spell: impl FnMut(&str, &str) -> String,
) -> String {
    let mut name = String::new();
    for piece in with_casts.split_inclusive([',', '>']) {
        name += piece.trim_end_matches([',', '>']);
        let before_number = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
        if let Some((before, _)) = split_group(before_number, '(', ')')
            && let argument = name[before.len()..].trim_start()
            && let Some((ty, number)) = cast(argument)
        {
            let is_enum = enum_value(argument).is_some();
            let spelled = if is_enum { spell(ty, number) } else { number.to_owned() };
            name.replace_range(name.len() - argument.len().., &spelled);
        }
        name.extend(piece.chars().last().filter(|end| [',', '>'].contains(end)));
    }
    name
}

/// The value `number` of the enum `ty` in C++. `enumerator` is its name, or the number again if it has
/// none, or `None` if the file does not say.
pub(super) fn spell_enum_value(ty: &str, number: &str, enumerator: Option<&str>) -> String {
    match enumerator {
        Some(enumerator) if enumerator != number => format!("{ty}::{enumerator}"),
        Some(_) => number.to_owned(),
        None => format!("({ty}){number}"),
    }
}

/// A name whose template arguments have values of enums.
pub(crate) struct Enumerated {
    /// Such as `act<Act::Gelu>`, or `act<(Act)1>` if the file does not give the enumerator.
    pub spelling: String,
    is_complete: bool,
}

impl Enumerated {
    /// `None` if the kernel or variable `symbol` has no such argument.
    pub(super) fn of(symbol: &str, types: &crate::model::Types) -> Option<Self> {
        let with_casts = super::mangled::demangle_with_casts(symbol)?;
        let (mut has_enums, mut is_complete) = (false, true);
        let name = super::names::without_parameters(&with_casts);
        let spelling = replace_enum_values(name, |ty, number| {
            let enumerator = types.enumerators.get(&format!("({ty}){number}"));
            has_enums = true;
            is_complete &= enumerator.is_some();
            spell_enum_value(ty, number, enumerator.map(String::as_str))
        });
        has_enums.then_some(Self { spelling, is_complete })
    }

    /// The spelling, if it has every enumerator. Only then do two files' spellings compare.
    pub fn name(self) -> Option<String> {
        self.is_complete.then_some(self.spelling)
    }
}

/// The parameters of the instance `symbol` as its template declares them, with `$`, `$0`, `$1` and
/// so on for the template's own parameters: `$*, Range<$0>`. Two templates of one name differ in this.
#[cfg(feature = "bindings")]
pub(crate) fn declared_parameters(symbol: &str) -> Option<String> {
    // A mangled name has `T_` for the first template parameter and `T0_` for the second. Each
    // becomes a plain name of as many characters, so the length of a name around it stays right.
    let mut renamed = symbol.replace("T_", "1$");
    for number in 0..32 {
        let name = placeholder(number + 1);
        renamed = renamed.replace(&format!("T{number}_"), &format!("{}{name}", name.len()));
    }
    Some(split_group(&super::mangled::demangle(&renamed)?, '(', ')')?.1.to_owned())
}

/// What [`declared_parameters`] calls the template parameter at `position`.
#[cfg(feature = "bindings")]
pub(crate) fn placeholder(position: usize) -> String {
    position.checked_sub(1).map_or("$".to_owned(), |number| format!("${number}"))
}
