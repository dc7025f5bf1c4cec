//! The C++ definition of one derived type, and the assertions that hold it to the Rust one.

use std::collections::HashSet;

use device_repr_core::{Field, Layout, Variant};

use super::Contents;
use super::names::{existing_identifier, identifier, type_name};
use super::spelling::{declare, natural_align};
use crate::error::{Error, Result};
use crate::model::{Kind, LayoutDetails};

type Lines = Vec<String>;

fn block(head: String, body: Lines, tail: &str) -> Lines {
    let body =
        body.into_iter().map(|line| if line.is_empty() { line } else { format!("    {line}") });
    [format!("{head} {{")].into_iter().chain(body).chain([format!("}}{tail}")]).collect()
}

/// C++ has no field of size 0, so those are left out.
fn with_bytes(fields: &[Field]) -> impl Iterator<Item = &Field> + Clone {
    fields.iter().filter(|field| field.layout().size() > 0)
}

fn most_aligned<'a>(fields: impl Iterator<Item = &'a Field>) -> usize {
    fields.map(|field| natural_align(field.layout())).max().unwrap_or(1)
}

/// The C++ names of `names`, which share one scope.
fn identifiers<'a>(owner: &Layout, names: impl Iterator<Item = &'a str>) -> Result<Vec<String>> {
    let names = names.map(identifier).collect::<Result<Vec<_>>>()?;
    let mut seen = HashSet::new();
    for name in &names {
        if !seen.insert(name.as_str()) {
            let owner = owner.name();
            let problem = format!("two names in `{owner}` are both `{name}` in C++; rename one");
            return Err(Error::Header { problem });
        }
    }
    Ok(names)
}

/// Whether the type is a plain C++ enum.
pub(crate) fn is_plain_enum(layout: &Layout) -> bool {
    matches!(layout.kind(), Kind::Enum { tag, .. } if tag.size() == layout.size())
}

/// `struct` or `union`.
pub(super) fn keyword(layout: &Layout) -> &'static str {
    if matches!(layout.kind(), Kind::Union(_)) { "union" } else { "struct" }
}

pub(super) fn definition(layout: &Layout) -> Result<Lines> {
    let name = type_name(layout)?;
    let (body, natural) = match layout.kind() {
        Kind::Enum { tag, variants } if is_plain_enum(layout) => {
            return enumeration(layout, &name, tag, variants);
        }
        Kind::Enum { tag, variants } => tagged_union(layout, &name, tag, variants)?,
        _ => (members(layout, layout.fields(), 0, &[])?, most_aligned(with_bytes(layout.fields()))),
    };
    let alignas = if layout.align() > natural && layout.size() > 0 {
        format!(" alignas({})", layout.align())
    } else {
        String::new()
    };
    let mut lines = block(format!("{}{alignas} {name}", keyword(layout)), body, ";");
    if layout.align() < natural {
        lines.insert(0, format!("#pragma pack(push, {})", layout.align()));
        lines.push("#pragma pack(pop)".to_owned());
    }
    Ok(lines)
}

/// `fields` at their offsets from `base`, with filler where C++ would place one earlier. `outer` has
/// the names of the enclosing struct, which can hide a type as the fields' own names can.
fn members(owner: &Layout, fields: &[Field], base: usize, outer: &[String]) -> Result<Lines> {
    let names = identifiers(owner, with_bytes(fields).map(Field::name))?;
    let locals = [outer, &names].concat();
    let mut fillers = (0..).map(|n| format!("_pad{n}")).filter(|filler| !names.contains(filler));
    let (mut lines, mut end) = (Vec::new(), 0_usize);
    for (field, name) in with_bytes(fields).zip(&names) {
        let offset = field.offset() - base;
        if offset > end.next_multiple_of(natural_align(field.layout()).min(owner.align())) {
            lines.extend(
                fillers.next().map(|filler| format!("unsigned char {filler}[{}];", offset - end)),
            );
        }
        lines.push(declare(field.layout(), name, &locals)? + ";");
        end = offset + field.layout().size();
    }
    Ok(lines)
}

fn enumeration(owner: &Layout, name: &str, tag: &Layout, variants: &[Variant]) -> Result<Lines> {
    if tag.size() > 8 {
        let problem = format!(
            "`{}` has a 128-bit tag, which CUDA C++ lacks; use `#[repr(u64)]`",
            owner.name()
        );
        return Err(Error::Header { problem });
    }
    let literal = |value: i128| match i64::try_from(value) {
        Ok(i64::MIN) => format!("{} - 1", i64::MIN + 1),
        Ok(value) => value.to_string(),
        Err(_) => format!("{value}ull"),
    };
    let names = identifiers(owner, variants.iter().map(Variant::name))?;
    let values = names
        .iter()
        .zip(variants)
        .map(|(name, variant)| format!("{name} = {},", literal(variant.value())));
    Ok(block(format!("enum class {name} : {}", declare(tag, "", &[])?), values.collect(), ";"))
}

/// The offset of the union in an enum with data: after the tag, unless the variants start at offsets that no
/// one union can have, as under `repr(u8)` alone. Then it lies over the tag.
fn union_offset(variants: &[Variant]) -> usize {
    let fields = variants.iter().flat_map(|variant| with_bytes(variant.fields()));
    let start = fields.clone().map(Field::offset).min().unwrap_or(0);
    if start.is_multiple_of(most_aligned(fields)) { start } else { 0 }
}

/// The body of an enum with data, and the alignment that it would have by itself.
fn tagged_union(
    layout: &Layout,
    name: &str,
    tag: &Layout,
    variants: &[Variant],
) -> Result<(Lines, usize)> {
    let payloads =
        || variants.iter().filter(|variant| with_bytes(variant.fields()).next().is_some());
    let members_of_union = identifiers(layout, payloads().map(Variant::name))?;
    let mut nested = Vec::from(["Tag", "tag", "data"].map(String::from));
    for variant in payloads() {
        nested.extend([format!("{}Fields", variant.name()), format!("as_{}", variant.name())]);
    }
    for variant in variants {
        nested.extend([format!("is_{}", variant.name()), format!("set_{}", variant.name())]);
    }
    if nested.iter().any(|nested| nested == name) {
        let problem = format!(
            "the C++ struct of the enum `{}` would have a member of its own name; rename the enum",
            layout.name()
        );
        return Err(Error::Header { problem });
    }
    identifiers(layout, nested.iter().map(String::as_str))?;
    let locals = [&members_of_union[..], &nested].concat();

    let base = union_offset(variants);
    let natural = most_aligned(variants.iter().flat_map(|variant| with_bytes(variant.fields())));
    let mut lines = enumeration(layout, "Tag", tag, variants)?;
    let mut union = Vec::new();
    for variant in payloads() {
        let fields = members(layout, variant.fields(), base, &locals)?;
        lines.extend(block(format!("struct {}Fields", variant.name()), fields, ";"));
        // Another variant may be called what this one's struct is.
        let ty = format!("{}Fields", variant.name());
        let keyword = if members_of_union.contains(&ty) { "struct " } else { "" };
        union.push(format!("{keyword}{ty} {};", identifier(variant.name())?));
    }
    let mut storage = vec!["Tag tag;".to_owned()];
    if base > tag.size().next_multiple_of(natural) {
        storage.push(format!("unsigned char _pad0[{}];", base - tag.size()));
    }
    if !union.is_empty() {
        storage.extend(block("union".to_owned(), union, " data;"));
        if base == 0 {
            storage = block("union".to_owned(), storage, ";");
        }
    }
    lines.push(String::new());
    lines.extend(storage);
    for variant in variants {
        lines.push(String::new());
        lines.extend(accessors(variant)?);
    }
    Ok((lines, natural.max(tag.align())))
}

/// `is_X()`; `as_X()`, which is null for another variant; and `set_X()`, which returns the fields.
fn accessors(variant: &Variant) -> Result<Lines> {
    let (name, id) = (variant.name(), identifier(variant.name())?);
    let mut lines = vec![format!("bool is_{name}() const {{ return tag == Tag::{id}; }}")];
    if with_bytes(variant.fields()).next().is_none() {
        lines.push(format!("void set_{name}() {{ tag = Tag::{id}; }}"));
    } else {
        let or_null = format!("return is_{name}() ? &data.{id} : nullptr;");
        lines.push(format!("const {name}Fields* as_{name}() const {{ {or_null} }}"));
        lines.push(format!("{name}Fields* as_{name}() {{ {or_null} }}"));
        lines.push(format!("{name}Fields& set_{name}() {{ tag = Tag::{id}; return data.{id}; }}"));
    }
    Ok(lines.into_iter().map(|line| format!("DEVICE_REPR_FN {line}")).collect())
}

/// The `static_assert`s of the type that is `name` in C++.
pub(super) fn assertions(layout: &Layout, name: &str, contents: Contents) -> Result<Lines> {
    let assert = |what: String, value: usize| {
        format!("static_assert({what} == {value}, \"`{name}` differs from the Rust type\");")
    };
    if layout.size() == 0 {
        return Ok(Vec::new());
    }
    let mut lines = vec![
        assert(format!("sizeof({name})"), layout.size()),
        assert(format!("alignof({name})"), layout.align()),
    ];
    let offset = |path: &str, field: &Field| {
        assert(format!("DEVICE_REPR_OFFSET({name}, {path})"), field.offset())
    };
    if contents == Contents::Assertions {
        // A definition that someone wrote by hand has other names for `0` or `_pad`.
        let fields = with_bytes(layout.fields());
        for field in fields.filter(|field| field.name().starts_with(char::is_alphabetic)) {
            let member = existing_identifier(field.name())?;
            lines.push(offset(&member, field));
            lines.push(assert(format!("sizeof({name}::{member})"), field.layout().size()));
        }
        return Ok(lines);
    }
    for field in with_bytes(layout.fields()) {
        lines.push(offset(&identifier(field.name())?, field));
    }
    for variant in layout.variants() {
        for field in with_bytes(variant.fields()) {
            let path =
                format!("data.{}.{}", identifier(variant.name())?, identifier(field.name())?);
            lines.push(offset(&path, field));
        }
    }
    Ok(lines)
}
