//! Declares the generic struct that several instances of a template share.

use super::catalogue::{Catalogue, qualified};
use super::code::{Code, quote};
use super::defaults;
use super::entry::Entry;
use super::fields::NamedField;
use super::layout::Record;
use super::templates::Instance;
use super::types::{describe_borrowing, write_repr};

/// Writes the generic struct that `entry` is an instance of.
pub(super) fn write(
    entry: &Entry,
    instance: &Instance,
    record: &Record,
    fields: &[NamedField],
    catalogue: &Catalogue,
    code: &mut Code,
) {
    let (generic, parameter) = (instance.generic(), &instance.parameter);
    let cpp_name = quote(qualified(entry.ty));
    code.add_doc(format!("The C++ template of which {cpp_name} is an instance."));
    describe_borrowing(entry, code);
    code.add("#[derive(Clone, Copy, Debug, device_repr::DeviceRepr)]\n#[device_repr(allow_bool)]");
    write_repr(record, code);
    let types = fields.iter().enumerate().map(|(at, field)| instance.generalise(at, &field.ty));
    code.add_block(format!("pub struct {generic}"), |code| {
        for (NamedField { name, doc, .. }, ty) in fields.iter().zip(types.clone()) {
            code.add_doc(format!("{doc} in that instance."));
            code.add(format!("pub {name}: {ty},"));
        }
    });
    // The derives would ask the same of the parameter, which the struct may only point to.
    defaults::write_generic(instance, catalogue, code);
    code.add(format!("\nimpl<{parameter}> core::cmp::PartialEq for {generic} where"));
    code.indent("{", |code| {
        types.for_each(|ty| code.add(format!("for<'z> {ty}: core::cmp::PartialEq,")));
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
