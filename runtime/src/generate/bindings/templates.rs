//! Instances of a C++ template that become one generic Rust struct.
//!
//! `Range<int>` and `Range<double>` become `Range<T>`, so that code which is generic in `T` can make
//! one. Debug types have only the instances, so the template is inferred: their fields must be alike
//! but for one type. Any other instance stays a struct of its own.

use std::collections::{BTreeMap, HashSet};

use device_repr_core::__private::MAX_ALIGN;

use super::catalogue::{Catalogue, qualified};
use super::entry::{Entry, Form, element};
use super::layout::{Content, Repr};
use super::rust_type::{RustType, what_differs};
use super::takes::Takes;
use crate::image::mangled::{split_group, split_list};

/// What makes a struct an instance of a generic one.
pub(super) struct Instance {
    /// The name of the generic struct.
    pub template: String,
    /// The name of its type parameter.
    pub parameter: String,
    /// The Rust type in that parameter's place.
    pub argument: RustType,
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

    /// `ty`, which is about the field at `index`, with the parameter in the argument's place.
    pub fn generalise(&self, index: usize, ty: &RustType) -> RustType {
        if self.varies[index] { ty.replace(&self.argument, &self.parameter) } else { ty.clone() }
    }
}

/// Structs that can be one generic struct.
pub(super) struct Group {
    /// Their C++ name without the first template argument that is a type.
    pub qualified: String,
    /// Each one's position in the catalogue, and its argument.
    pub instances: Vec<(usize, RustType)>,
    pub varies: Vec<bool>,
}

/// What the instances of one generic struct have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Outline {
    /// As in [`Group`].
    qualified: String,
    /// That of a `repr(align)`.
    align: Option<usize>,
    /// Each one's name, the lengths of its arrays, and what their elements take.
    fields: Vec<(String, Vec<usize>, Takes)>,
}

/// The groups among the structs that are no instances yet.
pub(super) fn find(catalogue: &Catalogue) -> Vec<Group> {
    let mut candidates: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (position, entry) in catalogue.entries.iter().enumerate() {
        if let Some(key) = outline(entry, catalogue) {
            candidates.entry(key).or_default().push(position);
        }
    }
    candidates.retain(|_, positions| positions.len() > 1);
    // An argument is spelled only once, so it must not be a struct that may yet be spelled as an instance.
    let positions = candidates.values().flatten();
    let unsettled: HashSet<_> = positions.map(|&at| catalogue.entries[at].name.as_str()).collect();
    let settled = |(Outline { qualified, .. }, positions)| {
        let mut group = group(qualified, positions, catalogue)?;
        group.instances.retain(|(_, argument)| !unsettled.contains(&*argument.core));
        (group.instances.len() > 1).then_some(group)
    };
    candidates.into_iter().filter_map(settled).collect()
}

fn outline(entry: &Entry, catalogue: &Catalogue) -> Option<Outline> {
    let Form::Record(record) = &entry.form else {
        return None;
    };
    // rustc lays out each instance by itself, so none may need padding or packing from us.
    let is_plain = !record.is_union()
        && record.repr != Repr::Packed
        && record.align <= MAX_ALIGN
        && record.fields.len() == entry.members().len()
        && record.fields.iter().all(|field| matches!(field.content, Content::Member(_)));
    if !is_plain || !entry.is_used || entry.own.is_some() || entry.instance.is_some() {
        return None;
    }
    let full_name = qualified(entry.ty);
    let (template, arguments) = split_group(&full_name, '<', '>')?;
    let mut arguments: Vec<_> = split_list(arguments).collect();
    let is_type = |text: &str| text.starts_with(|c: char| c.is_alphabetic() || c == '_');
    let first =
        arguments.iter_mut().find(|text| is_type(text) && !["true", "false"].contains(text))?;
    *first = if first.starts_with("const ") { "const" } else { "" };

    let fields = entry.members().iter().map(|member| {
        let (inner, lens) = element(entry.ty.get(member.ty));
        (member.name.to_string(), lens, Takes::for_type(inner, catalogue).outline())
    });
    Some(Outline {
        qualified: format!("{template}<{}>", arguments.join(",")),
        align: (record.repr == Repr::Aligned).then_some(record.align),
        fields: fields.collect(),
    })
}

/// The structs at `positions` as a group, if the fields in which they differ have one type in common.
fn group(qualified: String, positions: Vec<usize>, catalogue: &Catalogue) -> Option<Group> {
    let members: Vec<_> = positions.iter().map(|&at| catalogue.entries[at].parts()).collect();
    let (mut arguments, mut varies) = (None, Vec::new());
    for index in 0..members[0].len() {
        let column = members.iter().map(|types| catalogue.spell(types[index]));
        let column: Vec<_> = column.collect::<Option<_>>()?;
        let differs = column.iter().any(|spelling| *spelling != column[0]);
        varies.push(differs);
        if differs {
            let own = what_differs(column);
            if *arguments.get_or_insert_with(|| own.clone()) != own {
                return None;
            }
        }
    }
    Some(Group { qualified, instances: positions.into_iter().zip(arguments?).collect(), varies })
}
