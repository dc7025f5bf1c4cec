//! The verdict on two leaves that share bytes. A leaf is what has no parts: a number, a pointer, an
//! enum, opaque bytes or padding.
//!
//! Beside the same type, these give no finding:
//!
//! - a half or an 8-bit float for the unsigned integer of its size, and the reverse, although that
//!   integer may be a count;
//! - `bool` for a byte, and either sign for `char`;
//! - an integer for an enum, whatever its value;
//! - integers or bytes over bit-fields, wherever those lie within their bytes.
//!
//! `u64` or `usize` for a pointer is `integer-for-pointer`, also as an element or a field.
//! With debug types, a `CUdeviceptr` takes a buffer as well as an integer.

use super::filler::opposite_no_data;
use super::piece::Piece;
use super::reinterpret::is_small_float;
use super::{Mismatch, Outcome, Pair, is_byte, sizes_differ, types_differ, variants};
use crate::check::help;
use crate::model::{MemberName, Scalar, Shape, Type};
use crate::report::Rule;

pub(super) fn compare<'a>(host: &Piece<'a>, kernel: &Piece<'a>) -> Outcome<'a> {
    match (host.ty, kernel.ty) {
        (Some(ours), Some(theirs)) => both_typed(host, kernel, ours, theirs),
        (None, Some(theirs)) => in_host_padding(host, kernel, theirs),
        (Some(ours), None) => in_kernel_padding(host, kernel, ours),
        (None, None) => Outcome::default(),
    }
}

fn in_host_padding<'a>(host: &Piece, kernel: &Piece, theirs: Type) -> Outcome<'a> {
    // Opaque bytes may have padding of their own. A number that starts earlier is reported there.
    let starts_earlier = kernel.start < host.start && theirs.scalar() != Some(Scalar::BitField);
    if theirs.shape == Shape::Bytes || starts_earlier {
        return Outcome::default();
    }
    let message = format!("the kernel reads `{theirs}` {}", opposite_no_data(kernel, host));
    let mismatch =
        Mismatch::new(Rule::FieldInHostPadding, host, kernel, message, help::add_field(theirs));
    Mismatch { is_at_kernel_field: true, ..mismatch }.into()
}

fn in_kernel_padding<'a>(host: &Piece, kernel: &Piece, ours: Type) -> Outcome<'a> {
    let is_unused = host.name.as_str().starts_with('_');
    if ours.shape == Shape::Bytes || host.start < kernel.start || is_unused {
        return Outcome::default();
    }
    let message = format!("Rust has `{ours}` {}", opposite_no_data(host, kernel));
    let help = "add the field to the C++ type, or call it `_pad` if it is filler";
    Mismatch::new(Rule::FieldInKernelPadding, host, kernel, message, help).into()
}

fn both_typed<'a>(host: &Piece, kernel: &Piece, ours: Type<'a>, theirs: Type<'a>) -> Outcome<'a> {
    let mismatch = |rule, message, help: String| Mismatch::new(rule, host, kernel, message, help);
    let both_types = || types_differ(ours, theirs);
    let right_type = || match host.name {
        MemberName::Tag => help::TAG.to_owned(),
        _ => help::use_type(ours, theirs),
    };

    let is_host_opaque = ours.shape == Shape::Bytes;
    if theirs.shape == Shape::Bytes && (is_host_opaque || kernel.covers(host)) {
        return Outcome::default();
    }
    if is_host_opaque && (host.covers(kernel) || theirs.scalar() == Some(Scalar::BitField)) {
        // Where the kernel too has only an array of bytes, there was nothing more to check.
        let is_raw = is_byte(theirs) && kernel.path.ends_with(']');
        return if is_raw { Outcome::default() } else { Outcome::unchecked(host) };
    }
    if theirs.scalar() == Some(Scalar::BitField) {
        if ours.scalar().is_some_and(Scalar::is_float) || ours.pointee().is_some() {
            return mismatch(Rule::FieldKind, both_types(), help::BIT_FIELDS.to_owned()).into();
        }
        return Outcome::default();
    }
    if host.start != kernel.start {
        let message = format!(
            "Rust has `{ours}` at offset {}, and the kernel has `{theirs}` at {}",
            host.start, kernel.start
        );
        return mismatch(Rule::FieldOffset, message, help::MATCH_EARLIER_FIELDS.to_owned()).into();
    }
    if ours.size != theirs.size {
        return mismatch(Rule::FieldWidth, sizes_differ(ours, theirs), right_type()).into();
    }

    let mut outcome = Outcome::default();
    match (&ours.shape, &theirs.shape) {
        (Shape::Enum(ours), Shape::Enum(theirs)) => {
            return variants::compare(host, kernel, ours, theirs);
        }
        (Shape::Pointer { to: our_pointee, .. }, Shape::Pointer { to: their_pointee, .. }) => {
            let path = host.path.clone();
            let (host, kernel) = (ours.get(*our_pointee), theirs.get(*their_pointee));
            outcome.pointees.push(Pair { path, host, kernel, mismatches: Vec::new() });
        }
        (Shape::Scalar(Scalar::Signed | Scalar::Unsigned), Shape::Pointer { .. }) => {
            outcome.idioms.push(mismatch(Rule::IntegerForPointer, both_types(), right_type()));
        }
        _ => {}
    }
    if let Some(rule) = rule_for_kinds(ours, theirs) {
        outcome.push(mismatch(rule, both_types(), right_type()));
    }
    outcome
}

/// The rule that two leaves of one size break, if any.
pub(super) fn rule_for_kinds(host: Type, kernel: Type) -> Option<Rule> {
    use Scalar::{BitField, Bool, Integer, Signed, Unsigned};
    use Shape::{Enum, Pointer, Scalar as Number};
    match (&host.shape, &kernel.shape) {
        (Shape::Bytes, _) | (_, Shape::Bytes) => None,
        (Number(a), Number(b)) if a == b => None,
        // One side has no type for a half or an 8-bit float, and handles its bits.
        (Number(Unsigned), Number(_)) if is_small_float(kernel) => None,
        (Number(_), Number(Unsigned | Integer)) if is_small_float(host) => None,
        (Number(float), _) | (_, Number(float)) if float.is_float() => Some(Rule::FieldKind),
        (Number(Signed), Number(Unsigned) | Pointer { .. })
        | (Number(Unsigned), Number(Signed)) => Some(Rule::Signedness),
        (Pointer { .. }, Pointer { .. } | Number(Integer)) | (Number(Unsigned), Pointer { .. }) => {
            None
        }
        (Pointer { .. }, _) => Some(Rule::PointerForInteger),
        (Number(_) | Enum(_), Number(Bool | Signed | Unsigned | Integer | BitField) | Enum(_)) => {
            None
        }
        _ => Some(Rule::FieldKind),
    }
}
