//! What generated bindings take on trust from a kernel's types.
//!
//! A launch compares types, but cannot see that two `float` parameters or two bit-fields have changed
//! places. So bindings record a fingerprint of each parameter and variable, and compare it with the file
//! that they load. Users check bindings in, so the text of a fingerprint must never change.
//!
//! Its first line is the name, and is empty if that is not known. Each further line is a struct with
//! bit-fields that the type holds or points to, such as `Flags = low@0:3 Unsigned, high@3:5 Signed`.

use std::collections::{BTreeSet, HashSet};

use super::Signature;
use crate::model::{Scalar, Shape, Type};

impl Signature {
    pub(crate) fn fingerprint(&self, index: usize) -> String {
        fingerprint(self.parameters()[index].name().unwrap_or(""), self.type_of(index))
    }
}

pub(crate) fn fingerprint(name: &str, ty: Type) -> String {
    let (mut pending, mut seen, mut structs) = (vec![ty], HashSet::new(), BTreeSet::new());
    while let Some(ty) = pending.pop() {
        if !seen.insert(ty.id) {
            continue;
        }
        if let Shape::Array { of: inner, .. } | Shape::Pointer { to: inner, .. } = ty.shape {
            pending.push(ty.get(inner));
        }
        let mut bit_fields = Vec::new();
        for member in ty.members() {
            pending.push(ty.get(member.ty));
            if let Some(bits) = ty.get(member.ty).details.bits {
                let (name, first) = (&member.name, 8 * member.offset + bits.first);
                let values = values_of(ty.get(bits.declared));
                bit_fields.push(format!("{name}@{first}:{} {values}", bits.width));
            }
        }
        if !bit_fields.is_empty() {
            structs.insert(format!("\n{} = {}", ty.name, bit_fields.join(", ")));
        }
    }
    format!("{name}{}", String::from_iter(structs))
}

/// What the bits of a bit-field that is declared as `ty` mean.
fn values_of(ty: Type) -> String {
    match &ty.shape {
        Shape::Enum(values) => {
            Vec::from_iter(values.iter().map(|(name, value)| format!("{name}:{value}"))).join(" ")
        }
        Shape::Scalar(Scalar::Signed) => "Signed".to_owned(),
        _ => "Unsigned".to_owned(),
    }
}

/// A line of the fingerprint `then`, and the line of `now` that contradicts it. A line that only one of
/// them has is no contradiction, since a file may leave a type out.
#[cfg(feature = "cudarc")]
pub(crate) fn change<'a>(then: &'a str, now: &'a str) -> Option<(&'a str, &'a str)> {
    let (mut old_lines, mut new_lines) = (then.lines(), now.lines());
    if let (Some(old), Some(new)) = (old_lines.next(), new_lines.next())
        && !old.is_empty()
        && !new.is_empty()
        && old != new
    {
        return Some((old, new));
    }
    let new_lines: Vec<_> = new_lines.collect();
    let struct_of = |line: &'a str| line.split(" = ").next();
    old_lines.filter(|old| !new_lines.contains(old)).find_map(|old| {
        Some((old, *new_lines.iter().find(|new| struct_of(new) == struct_of(old))?))
    })
}
