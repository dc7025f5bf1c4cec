//! Fields of one name at two offsets: the only sign that fields of one type were swapped.

use std::collections::{HashMap, HashSet};

use super::piece::{Piece, normalised};
use super::walk::{Side, Walk, is_vector};
use super::{Mismatch, Outcome};
use crate::check::help;
use crate::check::rule::Rule;
use crate::model::{Scalar, Shape};

impl<'a> Walk<'a> {
    /// Compares the names of two structs' own fields, within the bytes that they share.
    pub(super) fn moved_names(&mut self, host: &Piece<'a>, kernel: &Piece<'a>) -> Outcome<'a> {
        let mut outcome = Outcome::default();
        let (Some(Shape::Struct(_)), Some(Shape::Struct(_))) = (host.shape(), kernel.shape())
        else {
            return outcome;
        };
        let shared = host.start.max(kernel.start)..host.end.min(kernel.end);
        let [ours, theirs] = [(Side::Host, host), (Side::Kernel, kernel)].map(|(side, piece)| {
            let mut fields = self.fields(side, piece, &shared);
            hoist_anonymous(&mut fields);
            fields.retain(|(field, name)| is_telling(field, name));
            fields
        });
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for (field, name) in &theirs {
            by_name.entry(normalised(name)).or_default().push(field);
        }
        let same_names = ours.len() == theirs.len()
            && ours.iter().all(|(_, name)| by_name.contains_key(&normalised(name)));
        // A vector's lanes are not names that anyone chose: `Rect { x, y, w, h }` is an `int4`.
        if !same_names && [host, kernel].iter().any(|piece| piece.ty.is_some_and(is_vector)) {
            return outcome;
        }
        // Where one struct is only a part of the other, a name may recur by chance.
        let is_whole = host.start == kernel.start
            && (host.end == kernel.end || host.path.is_empty() && kernel.path.is_empty());
        // `x` and `_x` may both exist; the name is in its place if either is.
        let placed: HashSet<_> =
            ours.iter().map(|(field, name)| (normalised(name), field.start)).collect();
        for (field, name) in &ours {
            let Some(others) = by_name.get(&normalised(name)) else { continue };
            let other = others[0];
            let is_alike = is_whole || other.end - other.start == field.end - field.start;
            // `decay: DeviceOption<f32>` is `bool has_decay; float decay`, and nesting can hide a name.
            let is_explained = || {
                surrounds(field, other)
                    || surrounds(other, field)
                    || holds(kernel, &normalised(name), field.start)
                    || holds(host, &normalised(name), other.start)
            };
            if is_alike
                && !others.iter().any(|other| placed.contains(&(normalised(name), other.start)))
                && !is_explained()
            {
                let message = format!(
                    "Rust has it at offset {}, and the kernel at {}",
                    field.start, other.start
                );
                let order: Vec<_> = theirs.iter().map(|&(_, name)| name).collect();
                let in_order = ours
                    .iter()
                    .map(|f| normalised(f.1))
                    .eq(order.iter().map(|name| normalised(name)));
                let help = match same_names && !in_order {
                    true => Some(help::reorder(&order)),
                    false => field
                        .ty
                        .zip(other.ty)
                        .and_then(|(ours, theirs)| help::use_vector(ours, theirs)),
                };
                let offset = other.start;
                outcome.push(Mismatch {
                    offset,
                    ..Mismatch::new(Rule::FieldOffset, field, other, message, help)
                });
                if outcome.mismatches.len() == Outcome::MOST {
                    break;
                }
            }
        }
        outcome
    }
}

/// Adds the members of anonymous unions, whose names belong to the struct around them.
fn hoist_anonymous<'a>(fields: &mut Vec<(Piece<'a>, &'a str)>) {
    let anonymous = fields.iter().filter(|(field, name)| name.is_empty() && field.is_union());
    let members =
        anonymous.filter_map(|(union, _)| Some((union, union.ty?))).flat_map(|(union, ty)| {
            let contents = ty.contents().into_iter();
            contents.filter_map(move |(range, member)| {
                Some((union.part(ty, &range, member), member?.name.as_str()))
            })
        });
    fields.extend(members.collect::<Vec<_>>());
}

/// Whether `outer` is a struct with `inner` among its bytes.
fn surrounds(outer: &Piece, inner: &Piece) -> bool {
    matches!(outer.shape(), Some(Shape::Struct(_)))
        && outer.start <= inner.start
        && inner.end <= outer.end
}

/// Whether `piece` has a field called `name` at `offset`, at any depth of structs.
fn holds(piece: &Piece, name: &str, offset: usize) -> bool {
    let (mut outer, mut offset) = (piece.ty, offset.wrapping_sub(piece.start));
    while let Some(ty) = outer.filter(|ty| matches!(ty.shape, Shape::Struct(_))) {
        let before =
            &ty.members()[..ty.members().partition_point(|member| member.offset <= offset)];
        let Some(member) = before.last() else { break };
        offset -= member.offset;
        if offset == 0 && normalised(&member.name) == name {
            return true;
        }
        outer = Some(ty.get(member.ty));
    }
    false
}

/// Whether the field's name says where it belongs. Those of filler, of bit-fields and of tuple
/// fields do not.
fn is_telling(field: &Piece, name: &str) -> bool {
    field.padding.is_data()
        && field.shape() != Some(&Shape::Scalar(Scalar::BitField))
        && name.contains(char::is_alphabetic)
        && !name.starts_with('(')
}
