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
    code.add(format!("pub struct {generic} {{"));
    let (mut bounds, mut comparisons) = (Vec::new(), Vec::new());
    for (index, NamedField { name, spelling, doc, .. }) in fields.iter().enumerate() {
        let spelling = instance.generalise(index, spelling);
        code.add_doc(format!("{doc} in that instance."));
        code.add(format!("pub {name}: {spelling},"));
        bounds.push(format!("for<'z> {spelling}: core::cmp::PartialEq,"));
        comparisons.push(format!("is_equal &= self.{name} == other.{name};"));
    }
    code.add("}");
    // The derives would ask the same of the parameter, which the struct may only point to.
    defaults::write_generic(instance, catalogue, code);
    code.add(format!("\nimpl<{parameter}> core::cmp::PartialEq for {generic} where"));
    for bound in bounds {
        code.add_line(&format!("    {bound}"));
    }
    code.add("{\nfn eq(&self, other: &Self) -> bool {\nlet mut is_equal = true;");
    code.add(comparisons.join("\n"));
    code.add("is_equal\n}\n}\n\n");
}
