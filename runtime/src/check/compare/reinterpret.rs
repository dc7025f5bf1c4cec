//! The same bytes under two descriptions: a blob for a struct, lanes packed into a word, and arrays
//! with rows of other lengths.
//!
//! | Verdict | For |
//! |---|---|
//! | no finding | a byte array for an unsigned integer, and the reverse; 8-bit floats for CUDA's vector of their format |
//! | a note that the contents were not checked | a byte array for a struct, and the reverse; bindgen's opaque blobs |
//! | `reinterpreted` | lanes packed into an integer; bytes for an array of wider numbers; an array of unsigned words for a struct of mixed fields |
//! | refused, as more likely a mistake | bytes for a single `float` or `double`; lanes for a `usize` or a `size_t`; an array with one word for each of a struct's numbers |

use std::collections::HashSet;

use super::piece::Piece;
use super::spelling::{are_alike, is_chosen, normalised};
use super::{Mismatch, Outcome, is_byte_array, is_vector, types_differ};
use crate::check::help;
use crate::model::{Member, Scalar, Shape, Through, Type};
use crate::report::Rule;

/// The verdict on two pieces whose numbers differ, if one is a blob for the other or packs its lanes.
pub(super) fn same_bytes<'a>(host: &Piece, kernel: &Piece) -> Option<Outcome<'a>> {
    let (ours, theirs) = (host.ty?, kernel.ty?);
    // A buffer against `char[8]` is far more often an argument in the wrong place than a blob.
    let has_address = ours.unwrapped().pointee().is_some() || theirs.pointee().is_some();
    if host.range() != kernel.range() || has_address {
        return None;
    }
    if let Some(outcome) = fp8_vector(host, kernel, Rule::FieldKind) {
        return Some(outcome);
    }
    if is_blob_for(host, theirs) || is_blob_for(kernel, ours) {
        return Some(Outcome::unchecked(host));
    }
    let either_way = |holds: fn(Type, Type) -> bool| holds(ours, theirs) || holds(theirs, ours);
    if either_way(are_bytes_of_word) {
        return Some(Outcome::default());
    }
    if either_way(is_storage_for) || either_way(packs) || may_be_blob_for(host, theirs) {
        let (message, help) = (read_as(ours, theirs), help::REINTERPRETED);
        return Some(Mismatch::new(Rule::Reinterpreted, host, kernel, message, help).into());
    }
    None
}

pub(super) fn read_as(host: Type, kernel: Type) -> String {
    format!("Rust has `{host}`, and the kernel reads those bytes as `{kernel}`")
}

/// Whether `word` is a number that is only bits, and `bytes` spells those out.
fn are_bytes_of_word(bytes: Type, word: Type) -> bool {
    let is_unsigned = matches!(word.scalar(), Some(Scalar::Unsigned | Scalar::Integer));
    is_byte_array(bytes) && (is_unsigned || is_small_float(word))
}

/// Whether `bytes` may be storage for the numbers in `other`, as `[u8; 16]` is for `float[4]`. A single
/// number does not count: `[u8; 4]` against one `float` is more likely a pixel of the wrong type.
fn is_storage_for(bytes: Type, other: Type) -> bool {
    is_byte_array(bytes) && other.unwrapped().is_composite()
}

/// Whether `piece` only gives `other` its size, and says nothing of its contents.
fn is_blob_for(piece: &Piece, other: Type) -> bool {
    let Some(ty) = piece.ty else { return false };
    let has_fields = !other.innermost(Through::Arrays).members().is_empty();
    if is_byte_array(ty) && has_fields {
        // `perm: [u8; 16]` against `struct { int perm[4]; }` is no blob, but that field with a wrong type.
        let is_copy = matches!(other.members(), [field] if are_alike(&field.name, piece.name));
        return !(is_chosen(piece.name) && is_copy);
    }
    let is_array = matches!(ty.unwrapped().shape, Shape::Array { .. });
    let names = normalised(piece.name.as_str()) + " " + &normalised(&ty.name);
    // bindgen also names every anonymous type, and a renderer has its `opaque_colour`.
    let is_called_a_blob = names.contains("bindgenopaque")
        || names.contains("bindgenunion")
        || (is_array && has_fields && names.contains("opaque"));
    is_called_a_blob && ty.innermost(Through::ArraysAndNewtypes).scalar() == Some(Scalar::Unsigned)
}

/// Whether `host` is an array of unsigned words that may be a blob for the struct `kernel`.
fn may_be_blob_for(host: &Piece, kernel: Type) -> bool {
    let (Some(words), Shape::Struct(fields)) = (host.ty, &kernel.shape) else { return false };
    let word = words.innermost(Through::Arrays);
    if host.stride().is_none() || word.scalar() != Some(Scalar::Unsigned) || is_count(word) {
        return false;
    }
    // `[u32; 2]` is no blob, but a copy with wrong types, where the fields are all of one size
    // (`{ float x, y; }`), where they are two numbers (`{ float x; short y; }`), or where one has its name.
    let types = || fields.iter().map(|field| kernel.get(field.ty));
    let sizes: HashSet<_> = types().map(|ty| ty.innermost(Through::Arrays).size).collect();
    let has_a_word_for_each = types().map(element_count).sum::<usize>() == element_count(words);
    let has_namesake = is_chosen(host.name) && fields.iter().any(|f| are_alike(&f.name, host.name));
    sizes.len() > 1 && !has_a_word_for_each && !has_namesake
}

/// How many elements an array has, through all its dimensions. Anything else counts as one.
fn element_count(ty: Type) -> usize {
    ty.size.checked_div(ty.innermost(Through::Arrays).size).unwrap_or(0)
}

/// Whether the integer's type says that it is a length or an index, and so not just bits.
fn is_count(ty: Type) -> bool {
    matches!(ty.name.as_str(), "usize" | "isize" | "size_t" | "ptrdiff_t")
}

/// Whether `word` is an integer, or a vector of them, into which the narrower `lanes` are packed.
fn packs(word: Type, lanes: Type) -> bool {
    let (Some(wide), Some(lane)) = (integer_word(word), lane_of(lanes)) else { return false };
    // Two `int` fields opposite a `usize` are a mistake in width, unless they are stated as lanes.
    let are_stated = is_vector(lanes) || matches!(lanes.shape, Shape::Array { .. });
    let fits = is_small_float(lane) || (is_integer(lane) && (are_stated || lane.size == 1));
    fits && lane.size < wide.size
}

/// Whether a kernel that points to `kernel` commonly loads several of a buffer's `host` at once.
pub(super) fn is_wide_load(host: Type, kernel: Type) -> bool {
    let (Some(lane), Some(word)) = (lane_of(host), integer_word(kernel)) else { return false };
    if !kernel.size.is_multiple_of(host.size) && !host.size.is_multiple_of(kernel.size) {
        return false;
    }
    if lane.size >= word.size {
        return false;
    }
    // `uint4` and `int4` are the usual names for any 16 bytes.
    let is_16_bytes = is_vector(kernel) && kernel.size == 16 && word.size == 4;
    let is_u32 = word.scalar() == Some(Scalar::Unsigned) && word.size == 4;
    is_16_bytes || (is_small_float(lane) && (is_vector(kernel) || is_u32))
}

/// The verdict on 8-bit floats opposite one of CUDA's vectors of them, where another format breaks
/// `rule`. CUDA declares such a vector as a struct around an integer, so only its name tells.
pub(super) fn fp8_vector<'a>(host: &Piece, kernel: &Piece, rule: Rule) -> Option<Outcome<'a>> {
    let (ours, theirs) = (host.ty?, kernel.ty?);
    let expected = match theirs.name.as_str() {
        "__nv_fp8x2_e4m3" | "__nv_fp8x4_e4m3" => Scalar::E4M3,
        "__nv_fp8x2_e5m2" | "__nv_fp8x4_e5m2" => Scalar::E5M2,
        _ => return None,
    };
    let mismatch =
        || Mismatch::new(rule, host, kernel, types_differ(ours, theirs), help::SAME_FP8_FORMAT);
    match lane_of(ours)?.scalar()? {
        format if format == expected => Some(Outcome::default()),
        Scalar::E4M3 | Scalar::E5M2 => Some(mismatch().into()),
        _ => None,
    }
}

/// The warning for two arrays that both state rows, of different lengths. A flat array states none.
pub(super) fn other_rows(host: &Piece, kernel: &Piece) -> Option<Mismatch> {
    let (ours, theirs) = (host.ty?, kernel.ty?);
    let (our_row, their_row) = (row_of(ours)?, row_of(theirs)?);
    let is_flattened =
        starts_with_part(our_row, their_row.size) || starts_with_part(their_row, our_row.size);
    if host.start != kernel.start || is_flattened {
        return None;
    }
    let message = format!(
        "Rust has `{ours}`, in rows of {} bytes, where the kernel has `{theirs}`, in rows of {}",
        our_row.size, their_row.size
    );
    let help = "give the rows the kernel's length: C++'s `T a[2][3]` is `[[T; 3]; 2]`";
    Some(Mismatch::new(Rule::ArrayShape, host, kernel, message, help))
}

/// The warning for an array of structs opposite a struct of arrays with the names of their fields.
pub(super) fn interleaved(host: &Piece, kernel: &Piece) -> Option<Mismatch> {
    let (ours, theirs) = (host.ty?, kernel.ty?);
    let (element, arrays) = match row_of(ours) {
        Some(element) => (element, theirs),
        None => (row_of(theirs)?, ours),
    };
    let is_array_for = |(field, array): (&Member, &Member)| {
        are_alike(&field.name, &array.name)
            && is_chosen(&field.name)
            && arrays.get(array.ty).size > element.get(field.ty).size
    };
    let count = element.members().iter().zip(arrays.members()).filter(|&p| is_array_for(p)).count();
    if host.range() != kernel.range() || count < 2 {
        return None;
    }
    let message = format!(
        "Rust has `{ours}` where the kernel has `{theirs}`; one is an array of structs, and the \
         other a struct of arrays"
    );
    let help = "nest the arrays and the fields as the kernel does";
    Some(Mismatch::new(Rule::ArrayShape, host, kernel, message, help))
}

/// The element of an array, if that has parts of its own.
fn row_of(array: Type) -> Option<Type> {
    let Shape::Array { of, len: 2.. } = array.shape else { return None };
    Some(array.get(of)).filter(|row| row.unwrapped().is_composite())
}

/// Whether `ty`, or its first element or field at any depth, has `size`.
fn starts_with_part(mut ty: Type, size: usize) -> bool {
    while ty.size > size {
        ty = match (&ty.shape, ty.members().first()) {
            (Shape::Array { of, .. }, _) => ty.get(*of),
            (_, Some(first)) => ty.get(first.ty),
            _ => return false,
        };
    }
    ty.size == size
}

/// The one type of number that `ty` consists of, as a number, an array or a struct without padding.
fn lane_of(ty: Type) -> Option<Type> {
    let inner = ty.innermost(Through::ArraysAndNewtypes);
    let Shape::Struct(members) = &inner.node().shape else {
        return inner.scalar().map(|_| inner);
    };
    let lane = inner.get(members.first()?.ty);
    let is_same = |other: Type| other.size == lane.size && other.scalar() == lane.scalar();
    let is_uniform = members.iter().all(|member| is_same(inner.get(member.ty)));
    let has_padding = lane.size * members.len() != inner.size;
    if lane.scalar().is_some() && is_uniform && !has_padding { Some(lane) } else { None }
}

/// `ty` if it is an integer, or its lane if it is a vector of integers.
fn integer_word(ty: Type) -> Option<Type> {
    let word = if is_vector(ty) { lane_of(ty)? } else { ty };
    // From plain PTX, 64 bits of either sign may be a pointer.
    let may_be_pointer = word.scalar() == Some(Scalar::Integer) && word.size == 8;
    if is_integer(word) && !may_be_pointer && !is_count(word) { Some(word) } else { None }
}

fn is_integer(ty: Type) -> bool {
    matches!(ty.scalar(), Some(Scalar::Signed | Scalar::Unsigned | Scalar::Integer))
}

/// A half or an 8-bit float, which is often handled as its bits.
pub(super) fn is_small_float(ty: Type) -> bool {
    ty.scalar().is_some_and(Scalar::is_float) && ty.size <= 2
}
