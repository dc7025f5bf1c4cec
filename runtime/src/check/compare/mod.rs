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
//!
//! # One argument through the comparison
//!
//! The kernel `body` in `tests/kernels/cases.cu` takes the first struct, and Rust passes the
//! second:
//!
//! ```text
//! struct Body { float mass; float4 velocity; };   // 32 bytes, since a float4 is aligned to 16
//! struct Body { mass: f32, velocity: [f32; 4] }   // 20 bytes
//! ```
//!
//! **The whole value.** `../launch` makes an `Assignment` of the two types, and compares their
//! sizes and alignments. 20 bytes for 32 is the first *mismatch*, `argument-too-small`. Plain PTX
//! shows no more.
//!
//! **The types are laid over each other.** `walk` works on *pieces*. A piece is a type, or padding,
//! at its place in the value. Given two pieces that share bytes, the walk opens the coarser one,
//! and goes on with each of its parts. It stops at two *leaves*, which have no parts, and `leaves`
//! judges those. So the cost follows the declarations, and not the lengths of arrays.
//!
//! - Bytes 0..20 are a struct on both sides, so their fields' names are compared. The kernel's is
//!   larger, and is opened.
//! - Bytes 0..4 are the kernel's `mass`. Rust's `Body` is opened, and has an `f32` at the place of
//!   that `float`, so they agree.
//! - Bytes 4..16 are the kernel's padding. Rust's `Body` is opened, and then `velocity`, whose
//!   elements are `field-in-kernel-padding`.
//! - Bytes 16..20 are in the kernel's `velocity`. Both are opened in turn, and `velocity[3]` agrees
//!   with `velocity.x`.
//!
//! Before each step, `filler` says whether the two pieces are to be skipped. Where two pieces
//! differ, `reinterpret` says whether they are the same bytes under two descriptions.
//!
//! **Names.** For the two structs, `names` has `matching` pair the fields. `velocity` is at offset
//! 4 on one side and at 16 on the other, which is `field-offset`.
//!
//! **Pointers.** Two pointers put what they point to in a queue, and `pointees` later takes each
//! such pair through the same walk. Each pair is compared once, so a linked list ends. `Body` has
//! none.
//!
//! **Findings.** `../assignment` drops the mismatches that the policy allows, and those that only
//! follow from another. The elements of `velocity` lie in padding because `velocity` has moved, so
//! they go. `../table` draws the layouts. `tests/tests/host/reports.rs` has the report.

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
