//! What generated bindings take on trust from a kernel's types.
//!
//! A launch compares types, but cannot see that two `float` parameters or two bit-fields have changed
//! places. So bindings record an outline of each parameter, and compare it with the file that they load.
//! Users check bindings in, so the text of an outline must never change.

use std::collections::HashSet;

use super::Signature;
use crate::model::Shape;

impl Signature {
    /// The parameter's name, and each bit-field of its type or its pointee with its first bit and
    /// width, as in `flags low@0:3 high@3:5`. It is empty if the name is not known.
    pub(crate) fn outline(&self, index: usize) -> String {
        let Some(name) = self.parameters()[index].name() else {
            return String::new();
        };
        let (ty, mut bit_fields, mut seen) = (self.type_of(index), Vec::new(), HashSet::new());
        let mut pending = vec![ty.pointee().map_or(ty, |(pointee, _)| pointee)];
        while let Some(ty) = pending.pop() {
            if !seen.insert(ty.id) {
                continue;
            }
            if let Shape::Array { of, .. } = ty.shape {
                pending.push(ty.get(of));
            }
            for member in ty.members() {
                pending.push(ty.get(member.ty));
                if let Some(bits) = ty.get(member.ty).details.bits {
                    let first = 8 * member.offset + bits.first;
                    bit_fields.push(format!(" {}@{first}:{}", member.name, bits.width));
                }
            }
        }
        bit_fields.sort();
        bit_fields.dedup();
        format!("{name}{}", bit_fields.concat())
    }
}
