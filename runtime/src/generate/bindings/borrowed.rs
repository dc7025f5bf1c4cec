//! For each struct parameter with pointers, a form that takes buffers in their place.

use std::collections::HashSet;

use super::Kernel;
use super::catalogue::Catalogue;
use super::entry::{Entry, Form, element};
use super::layout::{Content, Repr};
use super::takes::Takes;
use super::types::{named_fields, write_cap};
use super::writer::{Bound, Slot, Writer};
use crate::model::{Scalar, Shape, Type};

pub(super) fn write_all(kernels: &[Kernel], catalogue: &Catalogue, writer: &mut Writer) {
    let mut pending = Vec::new();
    for Kernel { signature, .. } in kernels {
        pending.extend((0..signature.parameters().len()).map(|index| signature.type_of(index)));
    }
    // A struct that is only pointed to lives in device memory, where nothing can be borrowed.
    let mut passed = HashSet::new();
    while let Some(ty) = pending.pop() {
        let entry = catalogue.entry(ty);
        if entry.can_borrow && passed.insert(&entry.name) {
            pending.extend(ty.members().iter().map(|member| element(ty.get(member.ty)).0));
        }
    }
    for entry in catalogue.declared().filter(|entry| passed.contains(&entry.name)) {
        write_borrowed(entry, catalogue, writer);
    }
}

fn write_borrowed(entry: &Entry, catalogue: &Catalogue, writer: &mut Writer) {
    let (Form::Record(record), plain) = (&entry.form, &entry.name) else {
        return;
    };
    let mut slots = Vec::new();
    for named in named_fields(entry.ty, record, catalogue) {
        let (mut takes, mut lens) = (Takes::Value(named.spelling), Vec::new());
        if let Content::Member(member) = named.field.content {
            let (inner, own_lens) = element(entry.ty.get(member.ty));
            let inner_takes = Takes::for_type(inner, catalogue);
            if named.field.size > 0 && !matches!(inner_takes, Takes::Value(_) | Takes::Anything) {
                (takes, lens) = (inner_takes, own_lens);
            }
        }
        slots.push(Slot { name: named.name, declaration: named.doc, takes, lens, varies: false });
    }

    let name = writer.types.take(&format!("{}Borrowed", plain.trim_end_matches('_')));
    writer.code.blank_line();
    writer.code.add_doc(format!(
        "[`{plain}`] with buffers in place of its pointers. A launch borrows, orders and checks \
         each as if it were an argument of its own. Pass it by `&mut` to use it again."
    ));
    writer.code.add("#[derive(Debug, device_repr::KernelArgument)]");
    write_cap(record, &mut writer.code);
    if record.repr == Repr::Aligned {
        writer.code.add(format!("#[repr(align({}))]", record.align));
    }
    writer.write_struct(&name, &slots);

    let marker = writer.type_parameter("Name");
    let passes_as = format!("device_repr::bindings::PassesAs<{plain}, {marker}>");
    writer.code.add(format!("\nimpl<{marker}> {passes_as} for {plain} {{}}"));
    if let Some(span) = span(entry.ty, catalogue) {
        writer.code.add(format!("impl<{marker}> {passes_as} for {span} {{}}"));
    }
    let parameters = writer.type_parameters(&slots);
    let mut bounded = vec![marker];
    for (parameter, bound) in parameters.iter().zip(writer.bounds(&slots)) {
        if let Bound::Trait(path) = bound {
            bounded.push(format!("{parameter}: {path}"));
        }
    }
    let borrowed = format!("{name}<{}>", parameters.join(", "));
    let rest = format!(" {passes_as} for {borrowed} where Self: device_repr::Argument {{}}");
    writer.code.add_generic("impl", &bounded, &rest);
}

/// Our span that has the layout of `ty`, if that is a pointer and then an integer.
fn span(ty: Type, catalogue: &Catalogue) -> Option<String> {
    let Shape::Struct(members) = &ty.unwrapped().node().shape else {
        return None;
    };
    let [data, len] = &members[..] else {
        return None;
    };
    if (data.offset, len.offset, ty.size, catalogue.entry(ty).align.bytes) != (0, 8, 16, 8) {
        return None;
    }
    let len = ty.get(len.ty).unwrapped();
    let len = match (len.scalar()?, len.size) {
        (Scalar::Unsigned, 8) => "usize",
        (Scalar::Unsigned, 4) => "u32",
        (Scalar::Signed, 4) => "i32",
        _ => return None,
    };
    let Takes::Pointer { element, is_const } = Takes::for_type(ty.get(data.ty), catalogue) else {
        return None;
    };
    let span = if is_const { "Span" } else { "SpanMut" };
    Some(format!("device_repr::{span}<'_, {element}, {len}>"))
}
