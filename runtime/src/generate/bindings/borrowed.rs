//! For each struct parameter with pointers, a form that takes buffers in their place.

use std::collections::HashSet;

use super::Kernel;
use super::catalogue::Catalogue;
use super::code::with_arguments;
use super::entry::{Entry, Form, element};
use super::fields::named_fields;
use super::layout::{Content, Record, Repr};
use super::takes::{Bound, Takes};
use super::types::write_cap;
use super::writer::{Slot, Writer};
use crate::model::{Scalar, Through};

pub(super) fn write_all(kernels: &[Kernel], catalogue: &Catalogue, writer: &mut Writer) {
    let mut pending: Vec<_> = kernels.iter().flat_map(|kernel| kernel.parameter_types()).collect();
    // A struct that is only pointed to lives in device memory, where nothing can be borrowed.
    let mut passed = HashSet::new();
    while let Some(ty) = pending.pop() {
        let entry = catalogue.entry(ty);
        if entry.can_borrow && passed.insert(&entry.name) {
            pending.extend(entry.parts().into_iter().map(|part| part.innermost(Through::Arrays)));
        }
    }
    let mut written = HashSet::new();
    for entry in catalogue.declared().filter(|entry| passed.contains(&entry.name)) {
        // The instances of a generic struct share one form.
        let name = entry.instance.as_ref().map_or(&entry.name, |instance| &instance.template);
        if written.insert(name) {
            write_borrowed(name, entry, catalogue, writer);
        }
    }
}

fn slots(entry: &Entry, record: &Record, catalogue: &Catalogue) -> Vec<Slot> {
    let mut slots = Vec::new();
    for (index, named) in named_fields(entry.ty, record, catalogue).into_iter().enumerate() {
        let (mut takes, mut lens) = (Takes::Value(named.ty), Vec::new());
        if let Content::Member(member) = &named.field.content {
            let (inner, own_lens) = element(entry.ty.get(member.ty));
            let inner_takes = Takes::for_type(inner, catalogue);
            if named.field.size > 0 && !matches!(inner_takes, Takes::Value(_) | Takes::Anything) {
                (takes, lens) = (inner_takes, own_lens);
            }
        }
        let mut varies = false;
        if let Some(instance) = &entry.instance {
            takes = takes.map(|ty| instance.generalise(index, ty));
            varies = instance.varies[index];
        }
        slots.push(Slot { name: named.name, declaration: named.doc, takes, lens, varies });
    }
    slots
}

/// `plain_name` is that of the struct with raw pointers.
fn write_borrowed(plain_name: &str, entry: &Entry, catalogue: &Catalogue, writer: &mut Writer) {
    let Form::Record(record) = &entry.form else {
        return;
    };
    let slots = slots(entry, record, catalogue);
    let wanted = format!("{}Borrowed", plain_name.trim_end_matches('_'));
    let name = writer.types.take_type(&wanted, plain_name);
    writer.code.blank_line();
    writer.code.add_doc(format!(
        "[`{plain_name}`] with buffers in place of its pointers. A launch borrows, orders and \
         checks each as if it were an argument of its own. Pass it by `&mut` to use it again."
    ));
    writer.code.add("#[derive(Debug, device_repr::KernelArgument)]");
    write_cap(record, &mut writer.code);
    if record.repr == Repr::Aligned {
        writer.code.add(format!("#[repr(align({}))]", record.align));
    }
    let written = writer.write_struct(name, &slots);

    let marker = writer.types.unused("Name");
    let (mut plain, mut generics) = (plain_name.to_owned(), vec![marker.clone()]);
    if let Some(instance) = &entry.instance {
        plain = instance.generic();
        generics.push(format!("{}: device_repr::DeviceLayout", instance.parameter));
    }
    let passes_as = format!("device_repr::bindings::PassesAs<{plain}, {marker}>");
    writer.code.blank_line();
    for form in [Some(plain), span(entry, &slots)].into_iter().flatten() {
        writer.code.add_generic("impl", &generics, &format!(" {passes_as} for {form} {{}}"));
    }
    let (mut arguments, mut safe_generics) = (Vec::new(), vec![marker.clone()]);
    for (parameter, bound) in written.parameters.iter().zip(written.bounds) {
        safe_generics.push(match &bound {
            Bound::Trait { safe: Some(safe), .. } => format!("{parameter}: {safe}"),
            _ => parameter.clone(),
        });
        match bound {
            Bound::Trait { path, .. } => {
                generics.push(format!("{parameter}: {path}"));
                arguments.push(parameter.clone());
            }
            Bound::Type(ty) => arguments.push(ty.to_string()),
        }
    }
    let borrowed = format!("{}<{}>", written.name, arguments.join(", "));
    let rest = format!(" {passes_as} for {borrowed} where Self: device_repr::Argument {{}}");
    writer.code.add_generic("impl", &generics, &rest);
    let any_instance = with_arguments(&written.name, &written.parameters);
    let rest = format!(" device_repr::bindings::SafeArgument<{marker}> for {any_instance} {{}}");
    writer.code.add_generic("impl", &safe_generics, &rest);
}

/// Our span that has the layout of `entry`, if that is a pointer and then an integer.
fn span(entry: &Entry, slots: &[Slot]) -> Option<String> {
    let ([_, len], [data_slot, len_slot]) = (entry.members(), slots) else {
        return None;
    };
    if (len.offset, entry.ty.size, entry.align.bytes) != (8, 16, 8) || len_slot.varies {
        return None;
    }
    let len = entry.ty.get(len.ty).unwrapped();
    let len = match (len.scalar()?, len.size) {
        (Scalar::Unsigned, 8) => "usize",
        (Scalar::Unsigned, 4) => "u32",
        (Scalar::Signed, 4) => "i32",
        _ => return None,
    };
    let Takes::Pointer { element, is_const } = &data_slot.takes else {
        return None;
    };
    let span = if *is_const { "Span" } else { "SpanMut" };
    Some(format!("device_repr::{span}<'_, {element}, {len}>"))
}
