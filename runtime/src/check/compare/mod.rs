//! Compares a host type with a kernel type, and then what they point to.
//!
//! The comparison is of the numbers in each byte, so a nested struct matches a flat one, a newtype
//! its content, and a unit struct an empty one. C++ as people write it should give no finding, and
//! each module says what it lets through:
//!
//! | Module | Decides on |
//! |---|---|
//! | `leaves` | two numbers, pointers or enums |
//! | `pointees`, `tiling` | a buffer's element |
//! | `reinterpret` | blobs, packed lanes, and the rows of arrays |
//! | `unions` | unions, and Rust's enums with data |
//! | `matching`, `names`, `variants`, `type_names` | what names show where the bytes fit |
//! | `filler` | fields that only take up space |

mod filler;
mod leaves;
mod matching;
mod names;
mod outcome;
mod piece;
mod pointees;
mod reinterpret;
mod spelling;
mod tiling;
mod type_names;
mod unions;
mod variants;
mod walk;

use std::collections::{HashSet, VecDeque};

pub(super) use filler::may_be_filler;
pub(super) use outcome::Mismatch;
use outcome::Outcome;
pub(super) use piece::child_path;
pub(super) use type_names::swapped_arguments;
use walk::Walk;

use crate::image::known;
use crate::model::{Bytes, MemberName, Scalar, Shape, Type, vector};
use crate::report::Rule;

/// A pair of types and their mismatches.
#[derive(Clone)]
pub(super) struct Pair<'a> {
    /// The way from the argument to this pair: empty, or through pointers. In an [`Outcome`] it
    /// leads from the compared value to the host's pointer.
    pub path: String,
    pub host: Type<'a>,
    pub kernel: Type<'a>,
    pub mismatches: Vec<Mismatch>,
}

pub(super) struct Comparison<'a> {
    /// The value itself first, then each pair of pointees.
    pub pairs: Vec<Pair<'a>>,
    /// The paths of the fields whose contents one side does not describe.
    pub unchecked: Vec<String>,
    /// Whether the work limit was reached, so that some fields went unchecked.
    pub is_partial: bool,
}

/// Compares the bytes that both types cover, and every pointee that they reach.
pub(super) fn compare<'a>(host: Type<'a>, kernel: Type<'a>) -> Comparison<'a> {
    let mut walk = Walk::default();
    let (mut pairs, mut unchecked) = (Vec::new(), Vec::new());
    let mut seen = HashSet::from([(host.id, kernel.id)]);
    let outcome = walk.values(host, kernel, Rule::ArgumentKind);
    let mut queue = VecDeque::from([(String::new(), host, kernel, outcome)]);
    while let Some((path, host, kernel, outcome)) = queue.pop_front() {
        for next in outcome.pointees {
            if seen.insert((next.host.id, next.kernel.id)) {
                let outcome = walk.pointees(next.host, next.kernel);
                let path = format!("{path}{}[]", next.path);
                queue.push_back((path, next.host, next.kernel, outcome));
            }
        }
        unchecked.extend(outcome.unchecked.iter().map(|field| format!("{path}{field}")));
        let mismatches = [outcome.mismatches, outcome.idioms].concat();
        pairs.push(Pair { path, host, kernel, mismatches });
    }
    Comparison { pairs, unchecked, is_partial: walk.is_exhausted() }
}

pub(super) fn types_differ(host: Type, kernel: Type) -> String {
    format!("Rust has `{host}` where the kernel has `{kernel}`")
}

/// The message for two types of different sizes.
pub(super) fn sizes_differ(host: Type, kernel: Type) -> String {
    let [ours, theirs] = [host.size, kernel.size].map(Bytes);
    format!("Rust has `{host}`, {ours}, where the kernel has `{kernel}`, {theirs}")
}

/// Whether it is one of CUDA's vector types, such as `float4`, or ours for one.
fn is_vector(ty: Type) -> bool {
    known::vector(&ty.name).is_some() || vector::is_rust_name(&ty.name)
}

/// `u8`, `char` or `uint8_t`.
fn is_byte(ty: Type) -> bool {
    ty.size == 1 && matches!(ty.scalar(), Some(Scalar::Unsigned | Scalar::Integer))
}

fn is_byte_array(ty: Type) -> bool {
    matches!(ty.shape, Shape::Array { of, .. } if is_byte(without_maybe_uninit(ty.get(of))))
}

/// `T` for a `MaybeUninit<T>`, which is described as a union.
fn without_maybe_uninit(ty: Type) -> Type {
    match ty.members() {
        [content] if content.name == MemberName::MaybeUninit => ty.get(content.ty),
        _ => ty,
    }
}
