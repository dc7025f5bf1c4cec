//! Instances of a C++ template that become one generic Rust struct.
//!
//! `Range<int>` and `Range<double>` become `Range<T>`, so that code which is generic in `T` can make
//! one. Debug types have only the instances, so the template is inferred: their fields must be alike
//! but for one type. Any other instance stays a struct of its own.

use std::collections::{BTreeMap, HashSet};

use device_repr_core::__private::MAX_ALIGN;

use super::catalogue::{Catalogue, VOID, qualified};
use super::entry::{Entry, Form, element};
use super::layout::{Content, Repr};
use super::takes::Takes;
use crate::image::mangled::{split_group, split_list};

/// What makes a struct an instance of a generic one.
pub(super) struct Instance {
    /// The name of the generic struct.
    pub template: String,
    /// The name of its type parameter.
    pub parameter: String,
    /// The Rust type in that parameter's place.
    pub argument: String,
    /// For each field, whether the argument is a part of its type.
    pub varies: Vec<bool>,
    /// Whether the generic struct is written from this instance.
    pub is_first: bool,
}

impl Instance {
    /// The generic struct with its parameter, as in `Range<T>`.
    pub fn generic(&self) -> String {
        format!("{}<{}>", self.template, self.parameter)
    }

    /// `spelling`, which is about the field at `index`, with the parameter in the argument's place.
    pub fn generalise(&self, index: usize, spelling: &str) -> String {
        if self.varies[index] {
            replace_innermost(spelling, &self.argument, &self.parameter)
        } else {
            spelling.to_owned()
        }
    }
}

/// Structs that can be one generic struct.
pub(super) struct Group {
    /// Their C++ name without the first template argument that is a type.
    pub qualified: String,
    /// Each one's position in the catalogue, and its argument.
    pub instances: Vec<(usize, String)>,
    pub varies: Vec<bool>,
}

/// The groups among the structs that are no instances yet.
pub(super) fn find(catalogue: &Catalogue) -> Vec<Group> {
    let mut candidates: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (position, entry) in catalogue.entries().iter().enumerate() {
        if let Some(key) = shared_by_instances(entry, catalogue) {
            candidates.entry(key).or_default().push(position);
        }
    }
    candidates.retain(|_, positions| positions.len() > 1);
    // An argument is kept as text, so it must not be a struct that may yet be spelled as an instance.
    let positions = candidates.values().flatten();
    let unsettled: HashSet<_> =
        positions.map(|&at| catalogue.entries()[at].name.as_str()).collect();
    let is_settled = |argument: &str| {
        !argument
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .any(|word| unsettled.contains(word))
    };
    let mut groups = Vec::new();
    for ((name, _), positions) in candidates {
        groups.extend(group(name, positions, catalogue));
    }
    for group in &mut groups {
        group.instances.retain(|(_, argument)| is_settled(argument));
    }
    groups.retain(|group| group.instances.len() > 1);
    groups
}

/// The template's name, and all else that its instances must have in common.
fn shared_by_instances(entry: &Entry, catalogue: &Catalogue) -> Option<(String, String)> {
    let Form::Record(record) = &entry.form else {
        return None;
    };
    // rustc lays out each instance by itself, so none may need padding or packing from us.
    let is_plain = !record.is_union
        && record.repr != Repr::Packed
        && record.align <= MAX_ALIGN
        && record.fields.len() == entry.ty.members().len()
        && record.fields.iter().all(|field| matches!(field.content, Content::Member(_)));
    if !is_plain || entry.own.is_some() || entry.instance.is_some() {
        return None;
    }
    let full_name = qualified(entry.ty);
    let (template, arguments) = split_group(&full_name, '<', '>')?;
    let mut arguments: Vec<_> = split_list(arguments).collect();
    let is_type = |text: &str| text.starts_with(|c: char| c.is_alphabetic() || c == '_');
    let first =
        arguments.iter_mut().find(|text| is_type(text) && !["true", "false"].contains(text))?;
    *first = if first.starts_with("const ") { "const" } else { "" };

    let mut outline = String::new();
    if record.repr == Repr::Aligned {
        outline += &record.align.to_string();
    }
    for member in entry.ty.members() {
        let (inner, lens) = element(entry.ty.get(member.ty));
        let takes = Takes::for_type(inner, catalogue).with_type_name("");
        outline += &format!(" {:?} {lens:?} {takes:?}", member.name.as_str());
    }
    Some((format!("{template}<{}>", arguments.join(",")), outline))
}

/// The structs at `positions` as a group, if the fields in which they differ have one type in common.
fn group(qualified: String, positions: Vec<usize>, catalogue: &Catalogue) -> Option<Group> {
    let types: Vec<_> = positions.iter().map(|&at| catalogue.entries()[at].ty).collect();
    let (mut arguments, mut varies) = (None, Vec::new());
    for index in 0..types[0].members().len() {
        let column = types.iter().map(|ty| catalogue.spell(ty.get(ty.members()[index].ty)));
        let column: Vec<_> = column.collect::<Option<_>>()?;
        let differs = column.iter().any(|spelling| *spelling != column[0]);
        varies.push(differs);
        if differs {
            let own = what_differs(column.iter().map(String::as_str).collect());
            let own: Vec<_> = own.into_iter().map(str::to_owned).collect();
            if *arguments.get_or_insert_with(|| own.clone()) != own {
                return None;
            }
        }
    }
    Some(Group { qualified, instances: positions.into_iter().zip(arguments?).collect(), varies })
}

/// Rust types without the arrays, pointers and generic structs that all of them are in: `i32` and
/// `f64` for `[Range<i32>; 2]` and `[Range<f64>; 2]`.
pub(super) fn what_differs(mut types: Vec<&str>) -> Vec<&str> {
    loop {
        let Some((before, after)) = outermost_wrapper(types[0]) else {
            return types;
        };
        let inner = types.iter().map(|ty| ty.strip_prefix(before)?.strip_suffix(after));
        match inner.collect::<Option<Vec<_>>>() {
            // `void` has no layout, so it cannot be a type argument.
            Some(inner) if !inner.contains(&VOID) => types = inner,
            _ => return types,
        }
    }
}

/// The text before and after the element of an array, or the argument of a generic type of ours.
fn outermost_wrapper(ty: &str) -> Option<(&str, &str)> {
    if ty.starts_with('[') {
        return Some(("[", &ty[ty.rfind(';')?..]));
    }
    let before = &ty[..=ty.find('<')?];
    let is_users_own = before.contains("::") && before != "device_repr::DevicePointer<";
    if is_users_own { None } else { Some((before, ">")) }
}

/// `ty` with `new` in place of `old`, which is what its wrappers hold.
pub(super) fn replace_innermost(ty: &str, old: &str, new: &str) -> String {
    match ty.rsplit_once(old) {
        Some((before, after)) => format!("{before}{new}{after}"),
        None => ty.to_owned(),
    }
}
