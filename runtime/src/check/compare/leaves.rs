//! The verdict on two numbers, pointers, enums or gaps that share bytes.

use super::piece::Piece;
use super::{Mismatch, Outcome, sizes_differ};
use crate::check::help;
use crate::check::rule::Rule;
use crate::model::{Member, Scalar, Shape, Type};

pub(super) fn compare<'a>(host: &Piece<'a>, kernel: &Piece<'a>) -> Outcome<'a> {
    let mismatch = |rule, message, help| Some(Mismatch::new(rule, host, kernel, message, help));
    let is_blob = |piece: &Piece| piece.shape() == Some(&Shape::Bytes);
    let covers = |a: &Piece, b: &Piece| a.start <= b.start && b.end <= a.end;
    let (h, k) = match (host.ty, kernel.ty) {
        (Some(h), Some(k)) => (h, k),
        // Opaque bytes may have padding of their own.
        _ if is_blob(host) || is_blob(kernel) => return Outcome::default(),
        (None, Some(k)) if kernel.start >= host.start || k.scalar() == Some(Scalar::BitField) => {
            let message = format!(
                "the kernel reads `{k}` at offset {}, where Rust has padding",
                kernel.start
            );
            return mismatch(Rule::FieldInHostPadding, message, Some(help::add_field(k))).into();
        }
        (Some(h), None) if host.start >= kernel.start && !host.name().starts_with('_') => {
            let message =
                format!("Rust has `{h}` at offset {}, where the kernel has padding", host.start);
            let help =
                "add the field to the C++ type, or call it `_pad` if it is filler".to_owned();
            return mismatch(Rule::FieldInKernelPadding, message, Some(help)).into();
        }
        _ => return Outcome::default(),
    };
    let fix =
        || if host.name() == Member::TAG { Some(help::TAG.to_owned()) } else { help::use_type(k) };
    let both = || format!("Rust has `{h}` where the kernel has `{k}`");
    if is_blob(host) && (is_blob(kernel) || covers(host, kernel))
        || is_blob(kernel) && covers(kernel, host)
    {
        None
    } else if k.scalar() == Some(Scalar::BitField) {
        let is_integer =
            is_blob(host) || !h.scalar().is_some_and(Scalar::is_float) && h.pointee().is_none();
        let help = "hold bit-fields in an unsigned integer".to_owned();
        mismatch(Rule::FieldKind, both(), Some(help)).filter(|_| !is_integer)
    } else if host.start != kernel.start {
        let message = format!(
            "Rust has `{h}` at offset {}, and the kernel `{k}` at {}",
            host.start, kernel.start
        );
        mismatch(Rule::FieldOffset, message, None)
    } else if h.size != k.size {
        mismatch(Rule::FieldWidth, sizes_differ(h, k), fix())
    } else {
        match (&h.shape, &k.shape) {
            (Shape::Enum(ours), Shape::Enum(theirs)) => {
                return super::variants::compare(host, kernel, ours, theirs);
            }
            (Shape::Pointer { to: ours, .. }, Shape::Pointer { to: theirs, .. }) => {
                let pointees = vec![(h.get(*ours), k.get(*theirs), host.path.clone())];
                return Outcome { pointees, ..Outcome::default() };
            }
            _ => kinds(h, k).and_then(|rule| mismatch(rule, both(), fix())),
        }
    }
    .into()
}

/// The rule that two leaves of one size break, if any.
pub(super) fn kinds(host: Type, kernel: Type) -> Option<Rule> {
    use Scalar::{BitField, Bool, Integer, Signed, Unsigned};
    use Shape::{Enum, Pointer, Scalar as Number};
    match (&host.shape, &kernel.shape) {
        (Shape::Bytes, _) | (_, Shape::Bytes) => None,
        (Number(a), Number(b)) if a == b => None,
        // The bits of a half or an 8-bit float, from a host that has no type for it.
        (Number(Unsigned), Number(float)) if float.is_float() && host.size <= 2 => None,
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
