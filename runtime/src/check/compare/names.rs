//! Fields of one name at two offsets: the only sign that fields of one type were swapped.
//!
//! The names of bit-fields count, and so do those inside anonymous structs. Those inside an
//! anonymous union count only where two have traded places.

use std::collections::HashSet;
use std::ops::Range;

use super::filler::Role;
use super::matching::{self, Affixes, Moved, Name};
use super::piece::Piece;
use super::spelling::{are_alike, is_chosen, normalised};
use super::walk::Walk;
use super::{Mismatch, Outcome, is_vector, type_names};
use crate::check::help;
use crate::model::{Scalar, Shape};
use crate::report::Rule;

/// The most names that are taken from inside anonymous members, which a damaged file can multiply.
const MOST_FROM_ANONYMOUS: usize = 1024;

const OTHERWISE_RENAME: &str =
    "if not, give Rust's field the name that the kernel has in its place";

impl<'a> Walk<'a> {
    /// Compares the names of two structs' own fields, within the bytes that they share.
    pub(super) fn moved_fields(&mut self, host: &Piece<'a>, kernel: &Piece<'a>) -> Outcome<'a> {
        let mut outcome = Outcome::default();
        let (Some(Shape::Struct(_)), Some(Shape::Struct(_) | Shape::Union(_))) =
            (host.shape(), kernel.shape())
        else {
            return outcome;
        };
        let shared = host.start.max(kernel.start)..host.end.min(kernel.end);
        let (all_ours, all_theirs) = (self.members(host, &shared), self.members(kernel, &shared));
        let [ours, theirs] = [&all_ours, &all_theirs]
            .map(|fields| fields.iter().filter(|field| is_chosen(field.name)).collect::<Vec<_>>());
        // A vector's lanes are not names that anyone chose: `Rect { x, y, w, h }` is an `int4`.
        let has_vector = [host, kernel].iter().any(|piece| piece.ty.is_some_and(is_vector));
        if has_vector && !have_the_same_names(&ours, &theirs) {
            return outcome;
        }
        // Where one struct is only a part of the other, a name may recur by chance.
        let are_outermost = host.path.is_empty() && kernel.path.is_empty();
        let is_whole = host.start == kernel.start && (host.end == kernel.end || are_outermost);
        let affixes = if is_whole { Affixes::Removed } else { Affixes::Kept };

        let all_moved = matching::moved(&names(&ours), &names(&theirs), affixes);
        let (mut refusals, mut warnings) = (0, 0);
        for moved in &all_moved {
            let (field, other) = (ours[moved.host], theirs[moved.kernel]);
            let is_alike = is_whole || field.range().len() == other.range().len();
            // `decay: DeviceOption<f32>` is `bool has_decay; float decay`, and nesting can hide a name.
            let is_explained = stands_for(field, other)
                || stands_for(other, field)
                || has_field_at(kernel, field)
                || has_field_at(host, other);
            // The name may belong to a member of the union that Rust does not mirror.
            let is_by_chance = !moved.crosses && is_in_union(other, kernel, &all_theirs);
            if !is_alike || is_explained || is_by_chance {
                continue;
            }
            if !moved.may_mean_otherwise {
                let help = help_for(moved, &all_moved, &ours, &theirs);
                outcome.push(moved_field(Rule::FieldOffset, field, other, help));
                refusals += 1;
            } else if warnings < Outcome::MOST {
                let help = help_for(moved, &all_moved, &ours, &theirs);
                let help = format!("if the two names mean the same, {help}; {OTHERWISE_RENAME}");
                outcome.push(moved_field(Rule::PossibleSwap, field, other, help));
                warnings += 1;
            }
            if refusals == Outcome::MOST {
                break;
            }
        }
        if is_whole && refusals == 0 && !kernel.is_union() {
            outcome.merge(type_names::swapped_fields(&all_ours, &all_theirs));
        }
        outcome
    }

    /// The fields of `piece` in `window`, with those inside its anonymous unions and structs, whose
    /// names C++ puts in the scope around them. Of a union, only the latter count.
    fn members(&mut self, piece: &Piece<'a>, window: &Range<usize>) -> Vec<Piece<'a>> {
        let is_anonymous = |field: &Piece| field.name.is_anonymous() && field.ty.is_some();
        let mut fields = self.fields(piece, window);
        if piece.is_union() {
            fields.retain(is_anonymous);
        }
        let (mut next, most) = (0, fields.len() + MOST_FROM_ANONYMOUS);
        while next < fields.len() && fields.len() < most {
            if is_anonymous(&fields[next]) {
                let inner = self.fields(&fields[next], window);
                fields.extend(inner);
            }
            next += 1;
        }
        fields
    }
}

fn names<'a>(fields: &[&Piece<'a>]) -> Vec<Name<'a>> {
    let name = |field: &&Piece<'a>| Name {
        text: field.name.as_str(),
        place: field.start as u128,
        may_be_filler: field.role >= Role::LikelyFiller,
    };
    fields.iter().map(name).collect()
}

/// The names of the fields that hold data, in order.
fn data_names<'a>(fields: &[&Piece<'a>]) -> Vec<&'a str> {
    let data = fields.iter().filter(|field| field.role < Role::LikelyFiller);
    data.map(|field| field.name.as_str()).collect()
}

fn have_the_same_names(ours: &[&Piece], theirs: &[&Piece]) -> bool {
    let [ours, theirs] = [ours, theirs]
        .map(|fields| data_names(fields).into_iter().map(normalised).collect::<HashSet<_>>());
    ours == theirs
}

fn moved_field(rule: Rule, field: &Piece, other: &Piece, help: String) -> Mismatch {
    let (ours, theirs) = (field.start, other.start);
    let message = if are_alike(field.name, other.name) {
        format!("Rust has it at offset {ours}, and the kernel at {theirs}")
    } else {
        format!("Rust has it at offset {ours}, and the kernel has `{}` at {theirs}", other.name)
    };
    // Several bit-fields share the kernel's offset, so the table marks Rust's.
    let offset = if is_bit_field(other) { ours } else { theirs };
    Mismatch { offset, ..Mismatch::new(rule, field, other, message, help) }
}

fn help_for(moved: &Moved, all_moved: &[Moved], ours: &[&Piece], theirs: &[&Piece]) -> String {
    let (field, other) = (ours[moved.host], theirs[moved.kernel]);
    let position = |fields: &[&Piece], wanted: &Piece| {
        fields.iter().filter(|f| f.role < Role::LikelyFiller && f.start < wanted.start).count()
    };
    let is_out_of_order = position(ours, field) != position(theirs, other);
    if is_bit_field(other) && !moved.crosses {
        help::BIT_FIELDS.to_owned()
    } else if is_out_of_order && data_names(ours).len() == data_names(theirs).len() {
        help::reorder(&data_names(theirs))
    } else if moved.crosses {
        let mut crossed: Vec<_> = all_moved.iter().map(|moved| theirs[moved.kernel]).collect();
        crossed.sort_by_key(|field| field.start);
        help::reorder(&crossed.iter().map(|field| field.name.as_str()).collect::<Vec<_>>())
    } else {
        let vector =
            field.ty.zip(other.ty).and_then(|(ours, theirs)| help::use_vector(ours, theirs));
        vector.unwrap_or_else(|| help::MATCH_EARLIER_FIELDS.to_owned())
    }
}

fn is_bit_field(piece: &Piece) -> bool {
    piece.shape() == Some(&Shape::Scalar(Scalar::BitField))
}

/// Whether `field`, one of the `members` of `parent`, shares its bytes with others through a union.
fn is_in_union(field: &Piece, parent: &Piece, members: &[Piece]) -> bool {
    let is_around = |member: &Piece| member.name.is_anonymous() && member.covers(field);
    parent.is_union() || members.iter().any(|member| member.is_union() && is_around(member))
}

/// Whether `outer` holds `inner` among other things: as a struct does its fields, or an integer its
/// bit-fields.
fn stands_for(outer: &Piece, inner: &Piece) -> bool {
    let can_hold = matches!(outer.shape(), Some(Shape::Struct(_))) || is_bit_field(inner);
    can_hold && outer.covers(inner)
}

/// Whether `piece` has a field with the name and the offset of `wanted`, at any depth of structs.
fn has_field_at(piece: &Piece, wanted: &Piece) -> bool {
    let (mut outer, mut offset) = (piece.ty, wanted.start.wrapping_sub(piece.start));
    while let Some(ty) = outer.filter(|ty| matches!(ty.shape, Shape::Struct(_))) {
        let before = ty.members().partition_point(|member| member.offset <= offset);
        let Some(member) = ty.members()[..before].last() else { break };
        offset -= member.offset;
        // The struct's own fields have been matched already, and `k` is not `K` among them.
        let is_nested = piece.ty.is_some_and(|outermost| outermost.id != ty.id);
        if is_nested && offset == 0 && are_alike(&member.name, wanted.name) {
            return true;
        }
        outer = Some(ty.get(member.ty));
    }
    false
}
