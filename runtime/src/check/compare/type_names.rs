//! What the names of types show where their bytes fit: two types that have traded places, and one
//! struct that the two sides declare or pass differently.

use std::collections::HashSet;

use super::matching::{self, Affixes, Name};
use super::piece::Piece;
use super::spelling::{bare_type_name, is_chosen, normalised, without_marks};
use super::{Mismatch, Outcome, is_vector};
use crate::check::help;
use crate::model::{MemberName, Shape, Through, Type};
use crate::report::Rule;

/// The mismatch for each argument whose type the kernel takes elsewhere, with the argument's index.
pub(crate) fn swapped_arguments(host: &[Type], kernel: &[Type]) -> Vec<(usize, Mismatch)> {
    let [ours, theirs] =
        [host, kernel].map(|types| (0..).zip(types.iter().copied()).collect::<Vec<_>>());
    let mut mismatches = Vec::new();
    for (from, to) in swapped(&ours, &theirs) {
        let Some(expected) = kernel.get(from) else { continue };
        let message = format!(
            "Rust has `{}` where the kernel has `{expected}`, and the kernel takes `{}` as argument {}",
            host[from],
            kernel[to],
            to + 1
        );
        let help = "pass the arguments in the kernel's order";
        mismatches.push((from, Mismatch::whole(Rule::TypesSwapped, message, help)));
    }
    mismatches
}

/// The mismatch for each field whose type the kernel has at another offset.
pub(super) fn swapped_fields<'a>(host: &[Piece<'a>], kernel: &[Piece<'a>]) -> Outcome<'a> {
    let [host, kernel] = [host, kernel].map(|fields| {
        fields.iter().filter_map(|field| Some((field, field.ty?))).collect::<Vec<_>>()
    });
    let [ours, theirs] = [&host, &kernel]
        .map(|fields| fields.iter().map(|(field, ty)| (field.start, *ty)).collect::<Vec<_>>());
    let mut outcome = Outcome::default();
    for (from, to) in swapped(&ours, &theirs) {
        let ((field, our_type), (other, their_type)) = (host[from], kernel[to]);
        let message = format!(
            "Rust has `{our_type}` at offset {}, and the kernel has `{their_type}` at {}",
            field.start, other.start
        );
        let help = "give each field the type that the kernel has at its offset";
        let mismatch = Mismatch::new(Rule::TypesSwapped, field, other, message, help);
        outcome.push(Mismatch { offset: field.start, ..mismatch });
    }
    outcome
}

/// The indices, on each side, of the types whose names cross. Each type comes with its place.
fn swapped<'a>(host: &[(usize, Type<'a>)], kernel: &[(usize, Type<'a>)]) -> Vec<(usize, usize)> {
    // A pointer or an array goes by the name of its element, up to seven levels down.
    let element = |ty: Type<'a>| ty.layers(Through::ArraysAndPointers).take(8).last().unwrap_or(ty);
    // A number or a vector has no name of the user's, and its kind is checked anyway.
    let is_users = |ty: Type| ty.scalar().is_none() && ty.shape != Shape::Unknown && !is_vector(ty);
    let users: Vec<_> = (0..host.len()).filter(|&at| is_users(element(host[at].1))).collect();
    if users.len() < 2 {
        return Vec::new();
    }
    // `Id<Node>` differs from `Id<Edge>` in its arguments. `Row<f32>` is `Row<float>` without them.
    // A type that Rust has renamed is still known by its contents.
    type Describe = fn(Type) -> String;
    let ways: [(Describe, Affixes); 3] = [
        (|ty| ty.name.clone(), Affixes::Removed),
        (|ty| bare_type_name(&ty.name).to_owned(), Affixes::Removed),
        (names_inside, Affixes::Kept),
    ];
    let users_types: Vec<_> = users.iter().map(|&at| host[at]).collect();
    // A type has not moved if the kernel has that very name in its place, whatever is inside it.
    let placed_name = |&(place, ty): &(usize, Type<'a>)| (place, normalised(&element(ty).name));
    let in_kernel: HashSet<_> = kernel.iter().map(placed_name).collect();
    let is_in_place = |at: usize| in_kernel.contains(&placed_name(&users_types[at]));
    for (describe, affixes) in ways {
        let [ours, theirs] = [&users_types[..], kernel].map(|types| {
            types.iter().map(|&(place, ty)| (place, describe(element(ty)))).collect::<Vec<_>>()
        });
        let mut moved = matching::moved(&names(&ours), &names(&theirs), affixes);
        moved.retain(|moved| moved.crosses && !is_in_place(moved.host));
        if !moved.is_empty() {
            return moved.iter().map(|moved| (users[moved.host], moved.kernel)).collect();
        }
    }
    Vec::new()
}

fn names(described: &[(usize, String)]) -> Vec<Name<'_>> {
    let mut names = Vec::new();
    for (place, text) in described {
        // Types without a description are all alike, as filler is.
        names.push(Name { text, place: *place as u128, may_be_filler: text.is_empty() });
    }
    names
}

/// The names of the first few variants or fields of `ty`, as one text.
fn names_inside(ty: Type) -> String {
    const MOST: usize = 16;
    let names: Vec<&str> = match &ty.shape {
        Shape::Enum(variants) => {
            let names = variants.iter().take(MOST).map(|(name, _)| name.as_str());
            names.filter(|name| name.contains(char::is_alphabetic)).collect()
        }
        _ => {
            let names = ty.members().iter().take(MOST).map(|member| &member.name);
            names.filter(|name| is_chosen(name)).map(MemberName::as_str).collect()
        }
    };
    names.join(" ")
}

/// Whether both sides evidently mean the same struct: it has one name, or a field of one name.
fn are_one_struct(host: Type, kernel: Type) -> bool {
    let is_users = |ty: Type| matches!(ty.shape, Shape::Struct(_)) && !is_vector(ty);
    if !is_users(host) || !is_users(kernel) {
        return false;
    }
    have_one_name(host, kernel) || !chosen_fields(host).is_disjoint(&chosen_fields(kernel))
}

fn have_one_name(host: Type, kernel: Type) -> bool {
    let [ours, theirs] = [host, kernel].map(|ty| without_marks(bare_type_name(&ty.name)));
    !ours.is_empty() && ours == theirs
}

/// Each field's name, and whether the field has parts. `Metres { data: f32 }` may be one element of
/// the kernel's `float data[4]`, and is not that field.
fn chosen_fields(ty: Type) -> HashSet<(String, bool)> {
    let chosen = ty.members().iter().filter(|member| is_chosen(&member.name));
    chosen
        .map(|member| (without_marks(member.name.as_str()), ty.get(member.ty).is_composite()))
        .collect()
}

/// Whether two pointees are, or wrap, one struct in two sizes. Without names, a struct of one
/// `float` would pass for a part of a struct of three.
pub(super) fn is_one_struct_in_two_sizes(host: Type, kernel: Type) -> bool {
    if host.size == kernel.size {
        return false;
    }
    let mut is_found = false;
    for ours in host.layers(Through::ArraysAndNewtypes) {
        for theirs in kernel.layers(Through::ArraysAndNewtypes) {
            if are_one_struct(ours, theirs) {
                if ours.size == theirs.size {
                    return false;
                }
                is_found = true;
            }
        }
    }
    is_found
}

/// The mismatch for a struct opposite a pointer to that very struct, on either side. One of 8 bytes
/// would otherwise pass for a newtype around an address.
pub(super) fn value_for_its_pointer(host: &Piece, kernel: &Piece) -> Option<Mismatch> {
    let (ours, theirs) = (host.ty?, kernel.ty?);
    if host.range() != kernel.range() {
        return None;
    }
    let (message, help) = if let Some(value) = struct_pointed_to(ours, theirs) {
        let pointer = theirs.unwrapped();
        let message =
            format!("Rust has `{value}` itself where the kernel has a pointer to it, `{pointer}`");
        (message, help::VALUE_FOR_POINTER)
    } else {
        // A kernel's struct that holds no pointer is refused for its numbers anyway.
        theirs.unwrapped().pointee()?;
        let value = struct_pointed_to(theirs, ours)?;
        let message = format!("Rust has `{ours}` where the kernel has `{value}` itself");
        (message, help::BUFFER_FOR_VALUE)
    };
    Some(Mismatch::new(Rule::FieldKind, host, kernel, message, help))
}

/// The struct that `value` is or wraps, if `pointer` on the other side points to that struct.
fn struct_pointed_to<'a>(value: Type<'a>, pointer: Type) -> Option<Type<'a>> {
    let (pointee, _) = pointer.unwrapped().pointee()?;
    if value.size != pointee.size {
        return None;
    }
    let found =
        value.layers(Through::ArraysAndNewtypes).find(|&layer| are_one_struct(layer, pointee))?;
    // `Node(u64)` is an address, and no copy of a `Node` that has several fields.
    if value.unwrapped().scalar().is_some() && pointee.unwrapped().is_composite() {
        return None;
    }
    // A struct around a pointer is a handle to what the other side points to, unless all signs say
    // that it is that struct. It may be named after it, and any two such may both have a `data`.
    if let Some((target, _)) = value.unwrapped().pointee() {
        let is_alike = pointee.unwrapped().pointee().is_some() && have_one_name(found, pointee);
        if !is_alike || are_one_struct(target, pointee) {
            return None;
        }
    }
    // `Node { Node* next; }` is itself both the struct and a pointer to it.
    if pointer.layers(Through::ArraysAndNewtypes).any(|layer| are_one_struct(found, layer)) {
        return None;
    }
    Some(found)
}
