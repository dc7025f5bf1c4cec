//! The enumerators in template arguments.
//!
//! A mangled name has only their values, as in `act<(Act)1>`, and a value passes to another enumerator
//! when one is inserted. The debug entry has their names, but nvcc's has none for a variable or
//! in a scope, as in `run<Outer<(Act)1>::Inner>`. Those are in the [`Lowered`] text.

use super::entries::{Entries, Entry};
use super::lowered::Lowered;
use crate::image::instance::{enum_value, replace_enum_values, spell_enum_value};
use crate::image::mangled::{self, split_group, split_list, split_scope};
use crate::image::{limits, names};
use crate::model::Types;

/// Adds to `types` those of the kernel or variable `symbol`, which `entry` describes.
pub(super) fn add(symbol: &str, entry: &Entry, entries: &Entries, types: &mut Types) {
    let Some(with_casts) = mangled::demangle_with_casts(symbol) else { return };
    let mut pending = vec![(names::without_parameters(&with_casts), entry.name, 0)];
    while let Some((mangled, written, depth)) = pending.pop() {
        if enum_value(mangled).is_some() {
            if let Some(name) = enumerator(written, entry, entries) {
                types.enumerators.insert(mangled.to_owned(), name);
            }
        } else if depth < limits::NESTING.most {
            let (mangled, written) = (arguments(mangled), arguments(written));
            if mangled.len() == written.len() {
                let pairs = mangled.into_iter().zip(written);
                pending.extend(pairs.map(|(mangled, written)| (mangled, written, depth + 1)));
            }
        }
    }
}

/// Adds to `types` those of the kernel or variable `symbol` that only `lowered` gives.
pub(super) fn add_lowered(symbol: &str, lowered: &Lowered, types: &mut Types) {
    // Every file that is opened comes here, and demangling all its names is slow.
    if !lowered.has_enums() {
        return;
    }
    let Some(with_casts) = mangled::demangle_with_casts(symbol) else { return };
    replace_enum_values(names::without_parameters(&with_casts), |ty, number| {
        let value = format!("({ty}){number}");
        if let Some(name) = lowered.enumerator(ty, number) {
            types.enumerators.entry(value.clone()).or_insert_with(|| name.to_owned());
        }
        spell_enum_value(ty, number, types.enumerators.get(&value).map(String::as_str))
    });
}

/// The template arguments of `name`, or of the type that it points to.
fn arguments(name: &str) -> Vec<&str> {
    let list = name.rfind('>').and_then(|end| split_group(&name[..=end], '<', '>'));
    list.map_or(Vec::new(), |(_, list)| split_list(list).collect())
}

/// The enumerator that the template argument `written` of `entry` means, or its number if it has none.
fn enumerator(written: &str, entry: &Entry, entries: &Entries) -> Option<String> {
    // nvcc writes the enumerator if there is one.
    let Some((enum_name, number)) = enum_value(written) else {
        return Some(split_scope(written).1.to_owned());
    };
    // clang always writes a number, and gives the entry a child for each of its own arguments.
    let tags = [
        gimli::DW_TAG_template_value_parameter,
        gimli::DW_TAG_template_type_parameter,
        gimli::DW_TAG_GNU_template_parameter_pack,
    ];
    let mut parameters = entries.children(entry, &tags).peekable();
    if parameters.peek().is_none() {
        return Some(number.to_owned());
    }
    let mut types = parameters.filter_map(|parameter| entries.get(parameter.ty?).ok());
    let enumeration = types.find(|ty| {
        ty.tag == Some(gimli::DW_TAG_enumeration_type)
            && (entries.scope(ty), ty.name) == split_scope(enum_name)
    })?;
    let mut enumerators = entries.children(enumeration, &[gimli::DW_TAG_enumerator]);
    let found = enumerators.find(|enumerator| enumerator.value == number.parse().ok());
    Some(found.map_or(number, |enumerator| enumerator.name).to_owned())
}
