//! A getter and a setter for each bit-field.

use super::builtin::{builtin, scalar_name};
use super::catalogue::Catalogue;
use super::code::{Code, quote};
use super::entry::{Entry, Form};
use super::fields::NamedField;
use super::layout::{Content, Field, Record};
use super::names::Case;
use super::scope::{Scope, Wish};
use crate::model::{Bits, Member, Scalar, Type};

pub(super) struct BitField<'a> {
    pub getter: String,
    setter: String,
    /// The field that holds its bytes.
    pub storage: &'a str,
    placed: Placed<'a>,
    /// What it is declared as.
    entry: &'a Entry<'a>,
    /// The Rust integer, or `bool`, that its bits are read as.
    integer: (String, Scalar),
}

/// A bit-field whose bits are known, and lie within its bytes.
struct Placed<'a> {
    member: &'a Member,
    declared: Type<'a>,
    /// Quoted.
    declaration: String,
    /// Counted from the start of the field that holds it.
    first_bit: usize,
    width: usize,
}

impl<'a> BitField<'a> {
    /// Those of the struct `ty`. One gets no methods if the file does not say where it lies, or which
    /// sign it has.
    pub fn all_of(
        ty: Type<'a>,
        record: &Record,
        fields: &'a [NamedField],
        catalogue: &'a Catalogue,
    ) -> Vec<Self> {
        let mut found = Vec::new();
        for NamedField { field, name, .. } in fields {
            for placed in placed(ty, field) {
                let entry = catalogue.entry(placed.declared);
                let Some(integer) = integer(placed.declared, &entry.form) else { continue };
                let (getter, setter) = Default::default();
                found.push(Self { getter, setter, storage: name, placed, entry, integer });
            }
        }
        // A method of these names would hide that of the trait.
        let mut methods = Scope::reserving(&["clone", "default", "fmt"]);
        let names = record.members.distinct_names(found.iter().map(|one| one.placed.member));
        let getters = methods.name_members(&names);
        let setters = methods.grant(names.iter().map(|name| setter_wish(name)));
        for (bit_field, names) in found.iter_mut().zip(getters.into_iter().zip(setters)) {
            (bit_field.getter, bit_field.setter) = names;
        }
        found
    }

    pub fn write_methods(&self, code: &mut Code) {
        let Self { getter, setter, storage, placed, entry, integer: (integer, scalar) } = self;
        let (name, first_bit, declaration) = (&entry.name, placed.first_bit, &placed.declaration);
        let width = placed.width.min(8 * placed.declared.size);
        let reader = if *scalar == Scalar::Signed { "read_signed_bits" } else { "read_bits" };
        let as_integer =
            if *scalar == Scalar::Bool { "bits != 0" } else { &format!("bits as {integer}") };
        let (taken, given, read, written) = match (&entry.form, entry.own) {
            (Form::Enum(definition), None) if definition.holds_flags => {
                (name, name.clone(), format!("{name}({as_integer})"), "value.0")
            }
            (Form::Enum(_), None) => {
                let given = format!("core::option::Option<{name}>");
                (name, given, format!("{name}::from_value({as_integer})"), "value")
            }
            _ => (integer, integer.clone(), as_integer.to_owned(), "value"),
        };
        code.blank_line();
        code.add(format!(
            "/// {declaration}
            pub const fn {getter}(&self) -> {given} {{
                let bits = device_repr::bindings::{reader}(&self.{storage}, {first_bit}, {width});
                {read}
            }}

            /// Sets {declaration} to the lowest bits of `value`.
            pub const fn {setter}(&mut self, value: {taken}) {{
                let bits = {written} as u128;
                device_repr::bindings::write_bits(&mut self.{storage}, {first_bit}, {width}, bits);
            }}"
        ));
    }
}

/// The names that the setter of the bit-field `name` could have. That of `in_` is `set_in`.
fn setter_wish(name: &str) -> Wish {
    let getters = Case::Snake.wish(name).names;
    let stems = [getters[0].trim_end_matches('_')].into_iter().chain(getters.iter().map(|g| &**g));
    Wish { names: stems.map(|stem| format!("set_{stem}")).collect(), ..Wish::default() }
}

/// The Rust integer, or `bool`, for a bit-field that is declared as `ty`.
fn integer(ty: Type, form: &Form) -> Option<(String, Scalar)> {
    if let Form::Enum(definition) = form {
        return Some((definition.integer.to_owned(), definition.scalar));
    }
    match ty.scalar().filter(|scalar| !scalar.is_float())? {
        // The sign of a plain `char` decides what its highest bit means.
        Scalar::Integer if ty.is_signed()? => {
            Some((scalar_name(Scalar::Signed, ty.size)?.to_owned(), Scalar::Signed))
        }
        scalar => Some((builtin(ty)?.0, scalar)),
    }
}

/// The documentation of a `field` of `ty` that holds bit-fields.
pub(super) fn describe(ty: Type, field: &Field) -> String {
    let mut doc = "The bytes of bit-fields.".to_owned();
    for placed in placed(ty, field) {
        doc += &format!(" {} begins at bit {}.", placed.declaration, placed.first_bit);
    }
    doc
}

fn placed<'a>(ty: Type<'a>, field: &'a Field) -> Vec<Placed<'a>> {
    let Content::Bits(members) = &field.content else { return Vec::new() };
    let with_bits = members.iter().filter_map(|member| {
        let member_type = ty.get(member.ty);
        let Bits { first, width, declared } = member_type.details.bits?;
        let first_bit = 8 * (member.offset - field.offset) + first;
        let is_inside = width > 0 && first + width <= 8 * member_type.size;
        let declared = ty.get(declared);
        let declaration = quote(format!("{declared} {} : {width}", member.name));
        is_inside.then_some(Placed { member, declared, declaration, first_bit, width })
    });
    with_bits.collect()
}
