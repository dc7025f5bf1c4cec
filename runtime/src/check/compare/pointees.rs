//! A buffer's element against the kernel's pointee.

use std::collections::HashMap;

use super::walk::Walk;
use super::{Mismatch, Outcome, leaves, sizes_differ};
use crate::check::help;
use crate::check::rule::Rule;
use crate::model::{Id, Scalar, Shape, Type};

impl<'a> Walk<'a> {
    pub(super) fn pointees(&mut self, host: Type<'a>, kernel: Type<'a>) -> Outcome<'a> {
        if is_untyped(host) || is_untyped(kernel) {
            return Outcome::default();
        }
        // A buffer of arrays is a buffer of their elements, and likewise for the kernel's pointer.
        if let Some(host) = element_of_size(host, kernel.size) {
            return self.values(host, kernel, Rule::BufferElement);
        }
        if let Some(kernel) = element_of_size(kernel, host.size) {
            return self.values(host, kernel, Rule::BufferElement);
        }
        // A struct that ends in `data[]` is as long as the host makes it.
        let last = kernel.members().last().map(|member| &kernel.get(member.ty).node().shape);
        if host.size > kernel.size && matches!(last, Some(Shape::Array { len: 0, .. })) {
            return self.values(host, kernel, Rule::BufferElement);
        }
        let (mut h, k) = (host.unwrapped(), kernel.unwrapped());
        // `[f32; 16]` is four `float4`s, where `[f32; 3]` is no whole one.
        while let (Shape::Array { of, .. }, true) = (&h.shape, host.size.is_multiple_of(k.size)) {
            h = h.get(*of).unwrapped();
        }
        let tiling = match h.size < k.size {
            true => tiles(k, h, &|lane| leaves::kinds(h, lane), &mut HashMap::new()),
            false => tiles(h, k, &|lane| leaves::kinds(lane, k), &mut HashMap::new()),
        };
        let whole =
            |rule| Mismatch::whole(rule, sizes_differ(host, kernel), help::use_type(kernel));
        match tiling {
            Tiling::Exact => Outcome::default(),
            Tiling::OtherSign => Some(whole(Rule::Signedness)).into(),
            Tiling::No => {
                let mut outcome = Outcome::from(Some(whole(Rule::BufferElement)));
                if h.is_composite() && k.is_composite() {
                    outcome.merge(self.values(host, kernel, Rule::BufferElement));
                }
                outcome
            }
        }
    }
}

/// `void`, a type that the evidence leaves unknown, an empty one, or bytes: `u8`, `char`, `uint8_t`.
fn is_untyped(ty: Type) -> bool {
    let is_byte = ty.size == 1 && matches!(ty.scalar(), Some(Scalar::Unsigned | Scalar::Integer));
    is_byte || ty.shape == Shape::Unknown || ty.is_empty_record()
}

/// `ty`, or its element at some depth of arrays and newtypes, if that has `size`.
fn element_of_size(ty: Type, size: usize) -> Option<Type> {
    match ty.shape {
        _ if ty.size == size => Some(ty),
        Shape::Array { of, .. } => element_of_size(ty.get(of), size),
        _ => Some(ty.unwrapped())
            .filter(|inner| inner.id != ty.id)
            .and_then(|inner| element_of_size(inner, size)),
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tiling {
    Exact,
    OtherSign,
    No,
}

/// Whether `whole` is nothing but leaves like `tile`, without padding, as `float3` is floats.
fn tiles(
    whole: Type,
    tile: Type,
    kinds: &impl Fn(Type) -> Option<Rule>,
    seen: &mut HashMap<Id, Tiling>,
) -> Tiling {
    if let Some(&tiling) = seen.get(&whole.id) {
        return tiling;
    }
    let mut inner = |id| tiles(whole.get(id), tile, kinds, seen);
    let tiling = match &whole.shape {
        _ if tile.scalar().is_none() && tile.pointee().is_none() => Tiling::No,
        Shape::Array { of, .. } => inner(*of),
        Shape::Struct(_) => {
            let parts = whole.contents().into_iter();
            parts
                .map(|(_, member)| member.map_or(Tiling::No, |m| inner(m.ty)))
                .max()
                .unwrap_or(Tiling::No)
        }
        Shape::Union(members) => {
            let full = members.iter().filter(|member| whole.get(member.ty).size == whole.size);
            full.map(|member| inner(member.ty)).min().unwrap_or(Tiling::No)
        }
        Shape::Bytes if whole.size.is_multiple_of(tile.size) => Tiling::Exact,
        _ if whole.size != tile.size => Tiling::No,
        _ => match kinds(whole) {
            None => Tiling::Exact,
            Some(Rule::Signedness) => Tiling::OtherSign,
            Some(_) => Tiling::No,
        },
    };
    seen.insert(whole.id, tiling);
    tiling
}
