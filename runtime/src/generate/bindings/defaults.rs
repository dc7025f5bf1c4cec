//! `Default` for structs and unions. It gives what `T{}` gives in C++, and a type has none where that
//! is not known.

use std::collections::BTreeMap;

use super::catalogue::Catalogue;
use super::code::Code;
use super::entry::{Entry, EntryOf, Form};
use super::layout::Record;
use super::merge::Distinct;
use super::templates::Instance;
use crate::model::{DefaultValue, Member, Scalar, Shape, Type};

const ZERO_VALID: &str = "device_repr::bindings::ZeroValid";

/// The first bytes of the default value of `distinct`. `entry_of` answers for what that holds.
pub(super) fn value<'a>(
    distinct: &Distinct<'a>,
    record: &Record,
    entry_of: EntryOf,
) -> Option<&'a [u8]> {
    let ty = distinct.root.ty;
    match distinct.default {
        // For zeros, rustc decides whether they are valid, since only it knows the user's own types.
        Some(DefaultValue::Bytes(bytes))
            if bytes.is_empty() || are_valid(ty, record, bytes, entry_of) =>
        {
            Some(bytes)
        }
        // A number that Rust lacks.
        None if ty.scalar().is_some() => Some(&[]),
        _ => None,
    }
}

/// Whether each enum has a value that it lists, in the `ty` that begins with `bytes`.
fn is_valid(ty: Type, bytes: &[u8], entry_of: EntryOf) -> bool {
    let part_is_valid =
        |id, offset: usize| is_valid(ty.get(id), bytes.get(offset..).unwrap_or_default(), entry_of);
    match (entry_of(ty), &ty.shape) {
        (Some(Entry { own: Some(_), .. }), _) => true,
        (Some(entry), _) if bytes.is_empty() && entry.traits.zero => true,
        (Some(Entry { form: Form::Enum(definition), .. }), _) => {
            let own = bytes.iter().copied().chain(std::iter::repeat(0)).take(ty.size);
            definition.has_value(&Vec::from_iter(own))
        }
        (_, Shape::Scalar(Scalar::Bool)) => bytes.first().is_none_or(|&byte| byte <= 1),
        (_, &Shape::Array { of, len }) => {
            // Past the end of `bytes`, one element stands for the rest.
            let size = ty.get(of).size.max(1);
            (0..len.min(bytes.len() / size + 2)).all(|index| part_is_valid(of, index * size))
        }
        (Some(Entry { form: Form::Record(record), .. }), _) => {
            are_valid(ty, record, bytes, entry_of)
        }
        _ => true,
    }
}

/// [`is_valid`], for the members of the `record` of `ty`.
fn are_valid(ty: Type, record: &Record, bytes: &[u8], entry_of: EntryOf) -> bool {
    let is_valid = |member: &Member| {
        is_valid(ty.get(member.ty), bytes.get(member.offset..).unwrap_or_default(), entry_of)
    };
    record.is_union() || record.members.kept.iter().all(is_valid)
}

/// Says in the documentation of `entry` why it has no `Default`, if it has none.
pub(super) fn describe(entry: &Entry, code: &mut Code) {
    if entry.default.is_none() {
        code.add_doc(
            "It has no `Default`, since no value that C++ gives it is known. Only `device-repr nvcc` \
             and a build script record one, and only if it is a constant. To fill fields with zeros, \
             write `..device_repr::bindings::zeroed()`.",
        );
    }
}

/// Writes `Default` for the instances of the generic struct of `first`.
pub(super) fn write_generic(first: &Instance, catalogue: &Catalogue, code: &mut Code) {
    // Those for `long` and for `long long` are one Rust type.
    let mut by_argument: BTreeMap<String, Vec<&Entry>> = BTreeMap::new();
    for entry in catalogue.declared() {
        if let Some(instance) = entry.instance.as_ref().filter(|one| one.template == first.template)
        {
            by_argument.entry(instance.argument.to_string()).or_default().push(entry);
        }
    }
    if by_argument.values().flatten().all(|entry| entry.default == Some(&[])) {
        // One impl serves code that is generic too.
        let (parameter, generic) = (&first.parameter, first.generic());
        let head = format!("impl<{parameter}> core::default::Default for {generic}");
        let head = format!("{head}\nwhere Self: {ZERO_VALID} + device_repr::DeviceLayout");
        return write_impl(&head, &[], code);
    }
    for same in by_argument.values() {
        if same.iter().all(|entry| entry.default == same[0].default) {
            write(same[0], code);
        }
    }
}

/// Writes `Default` for `entry` alone, if its value is known.
pub(super) fn write(entry: &Entry, code: &mut Code) {
    let Some(bytes) = entry.default else { return };
    let mut head = format!("impl core::default::Default for {}", entry.name);
    if bytes.is_empty() && !entry.traits.zero {
        // With `for<'z>`, a bound that does not hold leaves the impl out and is no error.
        head += &format!(" where for<'z> Self: {ZERO_VALID}");
    }
    write_impl(&head, bytes, code);
}

fn write_impl(head: &str, bytes: &[u8], code: &mut Code) {
    code.add_block(format!("\n{head}"), |code| {
        code.add_block("fn default() -> Self", |code| {
            if bytes.is_empty() {
                return code.add("device_repr::bindings::zeroed()");
            }
            let bytes: Vec<_> = bytes.iter().map(|byte| format!("{byte:#04x},")).collect();
            code.add("// What `{}` gives in C++.\ndevice_repr::bindings::from_first_bytes(&[");
            code.indent("])", |code| bytes.chunks(8).for_each(|row| code.add(row.join(" "))));
        });
    });
}
