//! The order in which a self-test reads a value's fields: as C++ for the device, and as bytes on
//! the host.

use device_repr_core::{DeviceLayout, Field, Layout};

use crate::error::Result;
use crate::generate::header::definition::is_plain_enum;
use crate::generate::header::names::identifier;
use crate::generate::header::spelling::declare;
use crate::model::validity::selected;
use crate::model::{Kind, LayoutDetails, Scalar};

/// How one type is read.
enum Reading {
    /// By value, converted to this type, so that a field of another kind shows.
    Value(&'static Layout),
    Bytes,
    /// Through its fields, elements or variants.
    Parts,
}

fn reading(layout: &'static Layout, in_union: bool) -> Reading {
    // Another member's bytes may not be a valid `bool` or tag.
    if in_union && layout.is_restricted() {
        return Reading::Bytes;
    }
    match layout.kind() {
        Kind::Scalar(scalar) if scalar.is_float() && layout.size() <= 2 => Reading::Bytes,
        Kind::Opaque => Reading::Bytes,
        Kind::Scalar(_) => Reading::Value(layout),
        Kind::Pointer(_) => Reading::Value(u64::LAYOUT),
        Kind::Enum { tag, .. } if is_plain_enum(layout) => Reading::Value(tag),
        _ => Reading::Parts,
    }
}

/// Statements that append every field of the C++ expression `value` to `out`.
pub(super) fn statements(layout: &'static Layout, value: &str, in_union: bool) -> Result<String> {
    if let Some(content) = layout.maybe_uninit_content() {
        // It is a union only in Rust.
        return statements(content, value, true);
    }
    let fields = |fields: &[Field], owner: &str| -> Result<String> {
        let in_union = in_union || matches!(layout.kind(), Kind::Union(_));
        let one = |f: &Field| {
            statements(f.layout(), &format!("{owner}.{}", identifier(f.name())?), in_union)
        };
        fields.iter().filter(|field| field.layout().size() > 0).map(one).collect()
    };
    if layout.size() == 0 {
        return Ok(String::new());
    }
    Ok(match (reading(layout, in_union), layout.kind()) {
        (Reading::Value(ty), _) => format!("out.value(({}){value});\n", declare(ty, "", &[])?),
        (Reading::Bytes, _) => format!("out.bytes(&{value}, {});\n", layout.size()),
        (_, Kind::Array(element, len)) => {
            // The remainder keeps a wrong header's shorter array in bounds.
            let i = format!("i{}", value.len());
            let inner = statements(element, &format!("{value}[{i}]"), in_union)?;
            let index = format!("size_t {i} = n % (sizeof({value}) / sizeof({value}[0]));");
            format!("for (size_t n = 0; n < {len}; n++) {{\n{index}\n{inner}}}\n")
        }
        (_, Kind::Enum { tag, variants }) => {
            let mut text = statements(tag, &format!("{value}.tag"), in_union)?;
            for variant in variants {
                let inner = fields(
                    variant.fields(),
                    &format!("{value}.data.{}", identifier(variant.name())?),
                )?;
                text += &format!("if ({value}.is_{}()) {{\n{inner}}}\n", variant.name());
            }
            text
        }
        _ => fields(layout.fields(), value)?,
    })
}

/// The path and the bytes of each thing that [`statements`] reads of the value that `bytes` begin with.
pub(super) fn leaves(
    layout: &'static Layout,
    bytes: &[u8],
    path: String,
    in_union: bool,
) -> Vec<(String, Vec<u8>)> {
    let in_member = in_union || matches!(layout.kind(), Kind::Union(_));
    let part = |layout, offset, path| leaves(layout, &bytes[offset..], path, in_member);
    let fields = |fields: &[Field], owner: &str| -> Vec<_> {
        let one = |f: &Field| part(f.layout(), f.offset(), format!("{owner}.{}", f.name()));
        fields.iter().flat_map(one).collect()
    };
    if layout.size() == 0 {
        return Vec::new();
    }
    match (reading(layout, in_union), layout.kind()) {
        (Reading::Value(_) | Reading::Bytes, _) => vec![(path, bytes[..layout.size()].to_vec())],
        (_, Kind::Array(element, len)) => {
            let one = |index| part(element, index * element.size(), format!("{path}[{index}]"));
            (0..len).flat_map(one).collect()
        }
        (_, Kind::Enum { tag, variants }) => {
            let tag = &bytes[..tag.size()];
            let mut found = vec![(format!("{path}.tag"), tag.to_vec())];
            let value = tag.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte));
            if let Some(variant) = selected(variants, value, tag.len()) {
                found.extend(fields(variant.fields(), &format!("{path}.{}", variant.name())));
            }
            found
        }
        _ => fields(layout.fields(), &path),
    }
}

/// How many choices [`make_valid`] needs to show every variant.
pub(super) fn choices(layout: &Layout) -> usize {
    let most =
        |fields: &[Field]| fields.iter().map(|field| choices(field.layout())).max().unwrap_or(1);
    match layout.kind() {
        Kind::Scalar(Scalar::Bool) => 2,
        Kind::Array(element, _) => choices(element),
        Kind::Enum { variants, .. } => variants
            .len()
            .saturating_mul(variants.iter().map(|v| most(v.fields())).max().unwrap_or(1)),
        _ => most(layout.fields()),
    }
}

/// Writes valid `bool`s and tags into `bytes`, picked by `choice`. Neighbours get different ones.
pub(super) fn make_valid(layout: &Layout, bytes: &mut [u8], choice: usize) {
    let fields = |fields: &[Field], bytes: &mut [u8], choice: usize| {
        for (index, field) in fields.iter().enumerate() {
            make_valid(field.layout(), &mut bytes[field.offset()..], choice + index);
        }
    };
    if !layout.is_restricted() {
        return;
    }
    match layout.kind() {
        Kind::Scalar(_) => bytes[0] = (choice % 2) as u8,
        Kind::Array(element, len) => {
            for index in 0..len {
                make_valid(element, &mut bytes[index * element.size()..], choice + index);
            }
        }
        Kind::Enum { tag, variants } => {
            let variant = &variants[choice % variants.len()];
            bytes[..tag.size()].copy_from_slice(&variant.value().to_le_bytes()[..tag.size()]);
            fields(variant.fields(), bytes, choice / variants.len());
        }
        _ => fields(layout.fields(), bytes, choice),
    }
}
