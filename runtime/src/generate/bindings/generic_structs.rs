//! Declares the generic struct that several instances of a template share.

use super::catalogue::{Catalogue, qualified};
use super::code::{Code, quote};
use super::defaults;
use super::entry::Entry;
use super::fields::{NamedField, named_fields};
use super::layout::Record;
use super::templates::Instance;
use super::types::{describe_borrowing, write_body};

/// Writes the generic struct that `entry` is an instance of.
pub(super) fn write(
    entry: &Entry,
    instance: &Instance,
    record: &Record,
    catalogue: &Catalogue,
    code: &mut Code,
) {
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
