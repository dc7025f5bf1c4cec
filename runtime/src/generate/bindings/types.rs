//! Declares each type that the kernels use, and asserts its layout.

use std::collections::HashSet;

use device_repr_core::__private::MAX_ALIGN;

use super::bit_fields::BitField;
use super::catalogue::{Catalogue, qualified};
use super::code::{Code, literal, quote};
use super::defaults;
use super::entry::{Entry, Form};
use super::fields::{NamedField, named_fields};
use super::layout::{Content, Field, Record, Repr};
use super::templates::Instance;
use crate::model::{Bytes, Scalar, Shape, Through, Type};

pub(super) fn write_all(catalogue: &Catalogue, code: &mut Code) {
    let mut pods = HashSet::new();
    for entry in catalogue.declared() {
        code.blank_line();
        let cpp_name = quote(qualified(entry.ty));
        let mut fields = Vec::new();
        if let Some(path) = entry.own {
            code.add_doc(format!("Your own type for the C++ type {cpp_name}."));
            code.add(format!("pub type {} = {path};", entry.name));
        } else if let Form::Enum(definition) = &entry.form {
            code.add_doc(format!("The C++ enum {cpp_name}."));
            definition.write(&entry.name, code);
        } else if let Form::Record(record) = &entry.form {
            fields = named_fields(entry.ty, record, catalogue);
            write_generic(entry, record, catalogue, code);
            let (size, align) = (Bytes(entry.ty.size), record.align);
            let subject = if entry.ty.name.is_empty() {
                "An anonymous C++ type".to_owned()
            } else {
                format!("The C++ type {cpp_name}")
            };
            code.add_doc(format!("{subject}: {size}, aligned to {align}."));
            defaults::describe(entry, code);
            if let Some(Instance { template, argument, .. }) = &entry.instance {
                code.add(format!("pub type {} = {template}<{argument}>;", entry.name));
            } else {
                write_record(entry, record, &fields, code);
                write_impls(entry, record, &fields, catalogue, code);
            }
            // The instances for `long` and for `long long` are one Rust type.
            if entry.traits.pod && pods.insert(catalogue.spell(entry.ty)) {
                write_pod(&entry.name, &fields, code);
            }
        }
        write_assertions(entry, &fields, code);
    }
}

fn write_record(entry: &Entry, record: &Record, fields: &[NamedField], code: &mut Code) {
    describe_borrowing(entry, code);
    let debug = if derives_debug(record) { "Debug, " } else { "" };
    let default = if entry.traits.default { "Default, " } else { "" };
    let partial_eq = if entry.traits.partial_eq { "PartialEq, " } else { "" };
    code.add(format!(
        "#[derive(Clone, Copy, {debug}{default}{partial_eq}device_repr::DeviceRepr)]"
    ));
    if entry.members().iter().any(|member| is_bool(entry.ty.get(member.ty))) {
        code.add("#[device_repr(allow_bool)]");
    }
    write_cap(record, code);
    write_body(&entry.name, record, fields, code);
}

/// Writes the generic struct that `entry` is an instance of, if it is the first.
fn write_generic(entry: &Entry, record: &Record, catalogue: &Catalogue, code: &mut Code) {
    let Some(instance @ Instance { is_first: true, .. }) = &entry.instance else { return };
    let (generic, parameter) = (instance.generic(), &instance.parameter);
    let cpp_name = quote(qualified(entry.ty));
    code.add_doc(format!("The C++ template of which {cpp_name} is an instance."));
    describe_borrowing(entry, code);
    code.add("#[derive(Clone, Copy, Debug, device_repr::DeviceRepr)]\n#[device_repr(allow_bool)]");
    let mut fields = named_fields(entry.ty, record, catalogue);
    for (index, field) in fields.iter_mut().enumerate() {
        field.ty = instance.generalise(index, &field.ty);
        field.doc += " in that instance.";
    }
    write_body(&generic, record, &fields, code);
    // The derives would ask the same of the parameter, which the struct may only point to.
    defaults::write_generic(instance, catalogue, code);
    code.add(format!("\nimpl<{parameter}> core::cmp::PartialEq for {generic} where"));
    code.indent("{", |code| {
        for NamedField { ty, .. } in &fields {
            code.add(format!("for<'z> {ty}: core::cmp::PartialEq,"));
        }
    });
    code.indent("}", |code| {
        code.add_block("fn eq(&self, other: &Self) -> bool", |code| {
            code.add("let mut is_equal = true;");
            for NamedField { name, .. } in fields {
                code.add(format!("is_equal &= self.{name} == other.{name};"));
            }
            code.add("is_equal");
        });
    });
    code.blank_line();
}

/// Writes a struct or a union from its `repr` on.
fn write_body(name: &str, record: &Record, fields: &[NamedField], code: &mut Code) {
    code.add(match record.repr {
        Repr::Plain => "#[repr(C)]".to_owned(),
        Repr::Packed => format!("#[repr(C, packed({}))]", record.align),
        Repr::Aligned => format!("#[repr(C, align({}))]", record.align),
    });
    let keyword = if record.is_union() { "union" } else { "struct" };
    code.add_block(format!("pub {keyword} {name}"), |code| {
        for NamedField { field, name, ty, doc } in fields {
            code.add_doc(doc);
            if matches!(field.content, Content::Opaque) {
                // Any bytes are a valid array of bytes, which is what the attribute promises.
                code.add("#[device_repr(unsafe(opaque))]");
            }
            code.add(format!("pub {name}: {ty},"));
        }
    });
}

fn describe_borrowing(entry: &Entry, code: &mut Code) {
    if entry.can_borrow {
        code.add_doc(
            "Its pointers are raw addresses. To give a launch buffers in their place, use the struct \
             of this name with `Borrowed` after it, which exists if a kernel takes this by value.",
        );
    }
}

/// Raises the derives' cap on alignment where the C++ type is above it.
pub(super) fn write_cap(record: &Record, code: &mut Code) {
    if record.align > MAX_ALIGN {
        code.add(format!("#[device_repr(max_align = {})]", record.align));
    }
}

fn is_bool(ty: Type) -> bool {
    ty.innermost(Through::Arrays).scalar() == Some(Scalar::Bool)
}

fn derives_debug(record: &Record) -> bool {
    let has_bits = record.fields.iter().any(|field| matches!(field.content, Content::Bits(_)));
    !record.is_union() && !has_bits
}

/// What cannot be derived, and the methods for bit-fields.
fn write_impls(
    entry: &Entry,
    record: &Record,
    fields: &[NamedField],
    catalogue: &Catalogue,
    code: &mut Code,
) {
    let name = &entry.name;
    // Reading a union's bytes is unsafe, so its bit-fields get no methods.
    let readable = if record.is_union() { &[] } else { fields };
    let bit_fields = BitField::all_of(entry.ty, record, readable, catalogue);
    if !bit_fields.is_empty() {
        code.add_block(format!("\nimpl {name}"), |code| {
            bit_fields.iter().for_each(|bit_field| bit_field.write_methods(code));
        });
    }
    let write_fmt = |code: &mut Code| {
        code.add(format!("let mut fields = f.debug_struct(\"{name}\");"));
        for NamedField { field, name, .. } in readable {
            if matches!(field.content, Content::Member(_) | Content::Unaligned(_)) {
                // The braces copy the field, which may be packed.
                code.add(format!("fields.field(\"{name}\", &{{ self.{name} }});"));
            }
            for BitField { getter, .. } in bit_fields.iter().filter(|bits| bits.storage == *name) {
                code.add(format!("fields.field(\"{getter}\", &self.{getter}());"));
            }
        }
        let finish = if record.is_union() { "finish_non_exhaustive" } else { "finish" };
        code.add(format!("fields.{finish}()"));
    };
    if !derives_debug(record) {
        code.add_block(format!("\nimpl core::fmt::Debug for {name}"), |code| {
            let head = "fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result";
            code.add_block(head, write_fmt);
        });
    }
    if !entry.traits.default {
        defaults::write(entry, code);
    }
}

/// Lets `cast` view a buffer of numbers as one of this struct.
fn write_pod(name: &str, fields: &[NamedField], code: &mut Code) {
    let fields = fields.iter().map(|NamedField { name, ty, .. }| format!("{name}: {ty}"));
    code.blank_line();
    code.add_list(
        &format!("device_repr::bindings::pod!({name} {{ "),
        &Vec::from_iter(fields),
        " });",
    );
}

fn write_assertions(entry: &Entry, fields: &[NamedField], code: &mut Code) {
    let (name, size, align) = (&entry.name, entry.ty.size, entry.align.bytes);
    // Of a type that the kernels only point to, not even the size may be known.
    if entry.ty.shape == Shape::Unknown {
        return;
    }
    let mut claims =
        vec![(format!("size_of::<{name}>() == {size}"), format!("has {}", Bytes(size)))];
    let evidence = entry.align_evidence;
    let is_shown = !matches!(entry.form, Form::Record(_) | Form::Unknown)
        || evidence.exact.or(evidence.stated).is_some();
    if is_shown || evidence.asked.is_some() {
        // Unless it is a parameter, a type of the user's own does no harm by being aligned more.
        let relation = if is_shown || entry.own.is_none() { "==" } else { ">=" };
        let condition = format!("align_of::<{name}>() {relation} {align}");
        claims.push((condition, format!("is aligned to {align}")));
    }
    code.add("\nconst _: () = {");
    code.indent("};", |code| {
        for (condition, fact) in claims {
            let mut arguments = vec![condition];
            if let Some(path) = entry.own {
                let cpp_name = quote(qualified(entry.ty));
                let message = format!(
                    "the C++ type {cpp_name} {fact}, and `{path}` differs; give it the same fields, \
                     `#[repr(C)]` and any `repr(align)`"
                );
                arguments.push(literal(&message.replace('{', "{{").replace('}', "}}")));
            }
            code.add_list("assert!(", &arguments, ");");
        }
        for NamedField { name: field, field: Field { offset, .. }, .. } in fields {
            code.add(format!("assert!(core::mem::offset_of!({name}, {field}) == {offset});"));
        }
    });
}
