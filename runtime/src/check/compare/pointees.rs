//! A buffer's element against the kernel's pointee.
//!
//! Any buffer fits a `void*`, a `char*` or a `uint8_t*`. A `u8` buffer fits a pointer to nothing
//! but bytes, such as `uchar3*`, and is `bytes-for-pointer` for any other. A longer struct fits a
//! pointer to one that ends in `data[]`. What Rust has in the place of that array is not compared,
//! since it is often a payload of another type.

use super::piece::Piece;
use super::tiling::tiled;
use super::walk::Walk;
use super::{
    Mismatch, Outcome, is_byte, leaves, reinterpret, sizes_differ, type_names, without_maybe_uninit,
};
use crate::check::help;
use crate::model::{Shape, Through, Type, Types};
use crate::report::Rule;

impl<'a> Walk<'a> {
    pub(super) fn pointees(&mut self, host: Type<'a>, kernel: Type<'a>) -> Outcome<'a> {
        let host = without_maybe_uninit(host);
        let mut outcome = self.elements(host, kernel);
        if outcome.differs_beyond_sign() && reinterpret::is_wide_load(host, kernel) {
            let message = reinterpret::read_as(host, kernel);
            return Mismatch::whole(Rule::Reinterpreted, message, help::WIDE_LOAD).into();
        }
        for mismatch in &mut outcome.mismatches {
            if mismatch.rule == Rule::BufferElement {
                mismatch.help = help::buffer_element(host, kernel);
            }
        }
        outcome
    }

    fn elements(&mut self, host: Type<'a>, kernel: Type<'a>) -> Outcome<'a> {
        let [ours, theirs] = Piece::wholes(host, kernel);
        if let Some(outcome) = reinterpret::fp8_vector(&ours, &theirs, Rule::BufferElement) {
            return outcome;
        }
        if is_untyped(host) || is_untyped(kernel) {
            let idioms = Vec::from_iter(bytes_for_pointer(host, kernel));
            return Outcome { idioms, ..Outcome::default() };
        }
        if let Some(outcome) = self.open_ended(host, kernel) {
            return outcome;
        }
        if type_names::is_one_struct_in_two_sizes(host, kernel) {
            return self.other_element(host, kernel);
        }
        // A buffer of arrays is a buffer of their elements, and likewise for the kernel's pointer.
        if let Some(host) = element_of_size(host, kernel.size) {
            return self.values(host, kernel, Rule::BufferElement);
        }
        if let Some(kernel) = element_of_size(kernel, host.size) {
            return self.values(host, kernel, Rule::BufferElement);
        }
        tiled(host, kernel).unwrap_or_else(|| self.other_element(host, kernel))
    }

    /// The verdict on a kernel's struct that ends in `data[]` or `data[1]`, and so is as long as the
    /// host makes it.
    fn open_ended(&mut self, host: Type<'a>, kernel: Type<'a>) -> Option<Outcome<'a>> {
        let (offset, len) = final_array(kernel)?;
        // One element is also just a short array, so the host has to have an array there too.
        let is_old_idiom =
            len == 1 && offset > 0 && final_array(host).is_some_and(|a| a.0 == offset);
        if host.size <= kernel.size || !(len == 0 || is_old_idiom) {
            return None;
        }
        let mut outcome = self.values(host, kernel, Rule::BufferElement);
        outcome.mismatches.retain(|m| m.rule != Rule::FieldInKernelPadding || m.offset < offset);
        if is_old_idiom {
            let message = sizes_differ(host, kernel) + ", which ends in an array of one element";
            let help = "that is right if the array runs on past the struct and the kernel reads only \
                        the buffer's first element; otherwise give both arrays the same length";
            outcome.push(Mismatch::whole(Rule::ArrayShape, message, help));
        }
        Some(outcome)
    }

    /// The refusal of an element of another size, with the fields that explain it.
    fn other_element(&mut self, host: Type<'a>, kernel: Type<'a>) -> Outcome<'a> {
        let (message, help) = (sizes_differ(host, kernel), help::buffer_element(host, kernel));
        let mut outcome = Outcome::from(Mismatch::whole(Rule::BufferElement, message, help));
        let has_fields = !host.innermost(Through::ArraysAndNewtypes).members().is_empty();
        if has_fields && kernel.unwrapped().is_composite() {
            outcome.merge(self.values(host, kernel, Rule::BufferElement));
        }
        outcome
    }
}

/// `void`, a type that the evidence leaves unknown, an empty one, or a byte.
fn is_untyped(ty: Type) -> bool {
    is_byte(ty) || ty.shape == Shape::Unknown || ty.is_empty_record()
}

fn bytes_for_pointer(host: Type, kernel: Type) -> Option<Mismatch> {
    let inner = kernel.unwrapped();
    let is_one_byte =
        inner.size == 1 && (inner.is_composite() || leaves::rule_for_kinds(host, inner).is_none());
    if !is_byte(host) || kernel.id == Types::VOID || is_one_byte {
        return None;
    }
    // A `uchar3` or a row of bytes holds just what the buffer does.
    let is_made_of_bytes = kernel.is_composite()
        && kernel.size > 1
        && tiled(host, kernel).is_some_and(|outcome| outcome.mismatches.is_empty());
    if is_made_of_bytes {
        return None;
    }
    let message = reinterpret::read_as(host, kernel);
    Some(Mismatch::whole(Rule::BytesForPointer, message, help::buffer_element(host, kernel)))
}

/// The offset and the length of the array with which a struct ends, at any depth.
fn final_array(ty: Type) -> Option<(usize, usize)> {
    let last = ty.members().last()?;
    let inner = ty.get(last.ty);
    match inner.shape {
        Shape::Array { len, .. } => Some((last.offset, len)),
        Shape::Struct(_) => final_array(inner).map(|(offset, len)| (last.offset + offset, len)),
        _ => None,
    }
}

/// `ty`, or its element at some depth of arrays and newtypes, if that has `size`.
fn element_of_size(ty: Type, size: usize) -> Option<Type> {
    ty.layers(Through::ArraysAndNewtypes).find(|layer| layer.size == size)
}
