//! What generated bindings take on trust from a kernel's types.
//!
//! A launch compares types, but cannot see that two `float` parameters or two flags have changed
//! places. So bindings record a fingerprint of each parameter and variable, and compare it with the file
//! that they load. Users check bindings in, so the text of a line must never change.
//!
//! Its first line is the name, and is empty if that is not known. Each further line is about a type
//! that it holds or points to:
//!
//! | Line | Says |
//! |---|---|
//! | `Flags = low@0:3 Unsigned, high@3:5 Signed` | where a struct's bit-fields lie |
//! | `Flags::high = signed` | the sign of a bit-field of one byte, which `char` leaves open |
//! | `enum Forces = GRAVITY:1 DRAG:2` | an enum's values, to which more may be added |
//! | `Params{} = 0000803f` | a struct's default value |

use std::collections::{BTreeSet, HashSet};

use super::instance::Enumerated;
use super::{Signature, SymbolSignature};
use crate::model::{Scalar, Shape, Type};

const ENUM: &str = "enum ";

impl Signature {
    pub(crate) fn fingerprint(&self, index: usize) -> String {
        fingerprint(self.parameters()[index].name().unwrap_or(""), self.type_of(index))
    }
}

impl SymbolSignature {
    /// The variable's symbol says its name already, but for any enumerators in that.
    pub(crate) fn fingerprint(&self) -> String {
        fingerprint(&self.enumerated().and_then(Enumerated::name).unwrap_or_default(), self.ty())
    }
}

fn fingerprint(name: &str, ty: Type) -> String {
    let (mut pending, mut seen, mut lines) = (vec![ty], HashSet::new(), BTreeSet::new());
    while let Some(ty) = pending.pop() {
        if !seen.insert(ty.id) {
            continue;
        }
        if let Shape::Array { of: inner, .. } | Shape::Pointer { to: inner, .. } = ty.shape {
            pending.push(ty.get(inner));
        }
        pending.extend(ty.members().iter().map(|member| ty.get(member.ty)));
        lines.extend(lines_about(ty).iter().map(|line| format!("\n{line}")));
    }
    format!("{name}{}", String::from_iter(lines))
}

fn lines_about(ty: Type) -> Vec<String> {
    let (mut lines, mut bit_fields) = (Vec::new(), Vec::new());
    for member in ty.members() {
        let Some(bits) = ty.get(member.ty).details.bits else { continue };
        let (name, first) = (&member.name, 8 * member.offset + bits.first);
        let declared = ty.get(bits.declared);
        bit_fields.push(format!("{name}@{first}:{} {}", bits.width, values_of(declared)));
        if let (1, Some(is_signed)) = (declared.size, declared.is_signed()) {
            let sign = if is_signed { "signed" } else { "unsigned" };
            lines.push(format!("{}::{name} = {sign}", ty.name));
        }
    }
    if !bit_fields.is_empty() {
        lines.push(format!("{} = {}", ty.name, bit_fields.join(", ")));
    }
    if let Shape::Enum(_) = ty.shape {
        lines.push(format!("{ENUM}{} = {}", ty.name, values_of(ty)));
    }
    if let Some(default) = &ty.details.answers.default {
        lines.push(format!("{}{{}} = {}", ty.name, default.to_word()));
    }
    lines
}

/// What the bits of an enum or an integer mean.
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
    let subject = |line: &'a str| line.split(" = ").next();
    old_lines.find_map(|old| {
        let mut about_same = new_lines.iter().filter(|new| subject(new) == subject(old));
        let first = *about_same.clone().next()?;
        (!about_same.any(|new| still_holds(old, new))).then_some((old, first))
    })
}

fn still_holds(old: &str, new: &str) -> bool {
    if !old.starts_with(ENUM) {
        return old == new;
    }
    let enumerators: HashSet<_> = new.split(' ').collect();
    old.split(' ').all(|enumerator| enumerators.contains(enumerator))
}
