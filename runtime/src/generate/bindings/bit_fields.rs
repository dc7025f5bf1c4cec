//! A getter and a setter for each bit-field.

use super::builtin::{builtin, scalar_name};
use super::catalogue::Catalogue;
use super::code::{Code, quote};
use super::entry::Form;
use super::enums::Enum;
use super::fields::{NamedField, distinct_names};
use super::layout::Content;
use super::names::Case;
use super::scope::{Scope, Wish};
use crate::model::{Bits, Member, Scalar, Type};

pub(super) struct BitField {
    pub getter: String,
    setter: String,
    /// The field that holds its bytes.
    pub storage: String,
    /// Counted from the start of `storage`.
    first_bit: usize,
    width: usize,
    declaration: String,
    /// The Rust integer, or `bool`, that its bits are read as.
    integer: String,
    scalar: Scalar,
    value: Value,
}

/// What the methods take and give.
enum Value {
    Integer,
    Enum(String),
    Flags(String),
}

impl BitField {
    /// Those of the struct `ty`. One gets no methods if the file does not say where it lies, or which
    /// sign it has.
    pub fn all_of(ty: Type, fields: &[NamedField], catalogue: &Catalogue) -> Vec<Self> {
        let (mut found, mut found_members) = (Vec::new(), Vec::new());
        for NamedField { field, name, .. } in fields {
            let Content::Bits(members) = &field.content else { continue };
            for (member, bits) in placed(ty, members) {
                let declared = ty.get(bits.declared);
                let entry = catalogue.entry(declared);
                let Some((integer, scalar)) = integer(declared, &entry.form) else { continue };
                let value = match &entry.form {
                    _ if entry.own.is_some() => Value::Integer,
                    Form::Enum(Enum { holds_flags: true, .. }) => Value::Flags(entry.name.clone()),
                    Form::Enum(_) => Value::Enum(entry.name.clone()),
                    _ => Value::Integer,
                };
                found_members.push(member);
                found.push(Self {
                    getter: String::new(),
                    setter: String::new(),
                    storage: name.clone(),
                    first_bit: 8 * (member.offset - field.offset) + bits.first,
                    width: bits.width.min(8 * declared.size),
                    declaration: declaration(ty, member, bits),
                    integer,
                    scalar,
                    value,
                });
            }
        }
        // A method of these names would hide that of the trait.
        let mut methods = Scope::reserving(&["clone", "default", "fmt"]);
        let names = distinct_names(ty, found_members.into_iter());
        let getters = methods.name_members(&names);
        let setters = methods.grant(names.iter().map(|name| setter_wish(name)));
        for (bit_field, names) in found.iter_mut().zip(getters.into_iter().zip(setters)) {
            (bit_field.getter, bit_field.setter) = names;
        }
        found
    }

    pub fn write_methods(&self, code: &mut Code) {
        let Self { getter, setter, storage, first_bit, width, declaration, integer, .. } = self;
        let reader = if self.scalar == Scalar::Signed { "read_signed_bits" } else { "read_bits" };
        let as_integer =
            if self.scalar == Scalar::Bool { "bits != 0" } else { &format!("bits as {integer}") };
        let (taken, given, read, written) = match &self.value {
            Value::Integer => (integer, integer.clone(), as_integer.to_owned(), "value"),
            Value::Flags(name) => (name, name.clone(), format!("{name}({as_integer})"), "value.0"),
            Value::Enum(name) => {
                let given = format!("core::option::Option<{name}>");
                (name, given, format!("{name}::from_value({as_integer})"), "value")
            }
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

/// The documentation of the field at `offset` that holds `members`.
pub(super) fn describe(ty: Type, offset: usize, members: &[&Member]) -> String {
    let mut doc = "The bytes of bit-fields.".to_owned();
    for (member, bits) in placed(ty, members) {
        let first_bit = 8 * (member.offset - offset) + bits.first;
        doc += &format!(" {} begins at bit {first_bit}.", declaration(ty, member, bits));
    }
    doc
}

/// Those of `members` whose bits are known, and lie within their bytes.
fn placed<'a>(ty: Type, members: &[&'a Member]) -> Vec<(&'a Member, Bits)> {
    let with_bits = members.iter().filter_map(|&member| {
        let member_type = ty.get(member.ty);
        let bits = member_type.details.bits?;
        let is_inside = bits.width > 0 && bits.first + bits.width <= 8 * member_type.size;
        if is_inside { Some((member, bits)) } else { None }
    });
    with_bits.collect()
}

fn declaration(ty: Type, member: &Member, bits: Bits) -> String {
    quote(format!("{} {} : {}", ty.get(bits.declared), member.name, bits.width))
}
