//! C++ enums: as Rust enums, or as integers with constants where they hold flags.

use std::collections::{BTreeSet, HashMap};

use super::builtin::scalar_name;
use super::code::{Code, quote};
use super::variants;
use crate::model::Scalar;

const OPTION: &str = "core::option::Option";

pub(super) struct Enum {
    /// The Rust integer that holds it.
    pub integer: &'static str,
    /// Whether that is signed or unsigned.
    pub scalar: Scalar,
    /// Whether it takes any value.
    pub holds_flags: bool,
    variants: Vec<Variant>,
}

struct Variant {
    cpp_name: String,
    name: String,
    value: i128,
}

impl Enum {
    pub fn new(name: &str, values: &[(String, i128)], size: usize, holds_flags: bool) -> Self {
        // Debug types do not give the sign of the underlying type, so the values decide it.
        let is_signed = values.iter().any(|&(_, value)| value < 0);
        let unused_bits = 128 - 8 * size;
        let in_range = |value: i128| {
            let shifted = value << unused_bits;
            if is_signed {
                shifted >> unused_bits
            } else {
                (shifted as u128 >> unused_bits) as i128
            }
        };
        let enumerators: Vec<_> = values.iter().map(|(name, _)| name.as_str()).collect();
        let names = variants::names(name, &enumerators);
        let variants = values.iter().zip(names).map(|((cpp_name, value), name)| Variant {
            cpp_name: cpp_name.clone(),
            name,
            value: in_range(*value),
        });
        let variants: Vec<_> = variants.collect();
        let scalar = if is_signed { Scalar::Signed } else { Scalar::Unsigned };
        // Rust 1.88 has no enums of 128 bits.
        let holds_flags = holds_flags || size == 16 || look_like_flags(&variants, size);
        Self { integer: scalar_name(scalar, size).unwrap_or("u128"), scalar, holds_flags, variants }
    }

    /// Whether `bytes`, which are as many as it has, are a valid value.
    pub fn has_value(&self, bytes: &[u8]) -> bool {
        let is_it = |variant: &Variant| variant.value.to_le_bytes().starts_with(bytes);
        self.holds_flags || self.variants.iter().any(is_it)
    }

    /// Whether zero is a valid value.
    pub fn has_zero(&self) -> bool {
        self.has_value(&[0; 16])
    }

    /// Writes the type, after its documentation.
    pub fn write(&self, name: &str, code: &mut Code) {
        if self.holds_flags {
            code.add_doc("It takes any value, so that flags can be joined with `|`.");
        } else {
            code.add_doc(
                "Rust allows it no other value. If a kernel may write one, name it in `flag_enum`, \
                 or download with a `device_repr::Copier`, which validates.",
            );
        }
        let default = if self.has_zero() { "Default, " } else { "" };
        code.add(format!(
            "#[derive(Clone, Copy, Debug, {default}PartialEq, Eq, Hash, device_repr::DeviceRepr)]"
        ));
        if self.holds_flags { self.write_flags(name, code) } else { self.write_enum(name, code) }
    }

    fn write_enum(&self, name: &str, code: &mut Code) {
        let integer = self.integer;
        // Rust allows a value only once, so its later names become constants.
        let first_names: HashMap<_, _> =
            self.variants.iter().rev().map(|one| (one.value, &one.name)).collect();
        let (distinct, aliases): (Vec<_>, Vec<_>) =
            self.variants.iter().partition(|one| *first_names[&one.value] == one.name);
        code.add_block(format!("#[repr({integer})]\npub enum {name}"), |code| {
            for Variant { cpp_name, name, value } in &distinct {
                code.add_doc(quote(cpp_name));
                if *value == 0 {
                    code.add("#[default]");
                }
                code.add(format!("{name} = {value},"));
            }
        });
        code.add_block(format!("\nimpl {name}"), |code| {
            for Variant { cpp_name, name, value } in aliases {
                code.add_doc(quote(cpp_name));
                code.add(format!("pub const {name}: Self = Self::{};\n", first_names[value]));
            }
            code.add_doc("The variant that has this value, if there is one.");
            let head = format!("pub const fn from_value(value: {integer}) -> {OPTION}<Self>");
            code.add_block(head, |code| {
                code.add(format!("{OPTION}::Some(match value {{"));
                code.indent("})", |code| {
                    for Variant { name, value, .. } in &distinct {
                        code.add(format!("{value} => Self::{name},"));
                    }
                    code.add(format!("_ => return {OPTION}::None,"));
                });
            });
        });
    }

    fn write_flags(&self, name: &str, code: &mut Code) {
        code.add(format!("#[repr(transparent)]\npub struct {name}(pub {});", self.integer));
        code.add_block(format!("\nimpl {name}"), |code| {
            for Variant { cpp_name, name, value } in &self.variants {
                code.add_doc(quote(cpp_name));
                code.add(format!("pub const {name}: Self = Self({value});"));
            }
            code.add(
                "
                /// Whether all flags of `other` are set.
                pub const fn contains(self, other: Self) -> bool {
                    self.0 & other.0 == other.0
                }",
            );
        });
        for (operator, method, sign) in [("BitOr", "bitor", '|'), ("BitAnd", "bitand", '&')] {
            code.add(format!(
                "
                impl core::ops::{operator} for {name} {{
                    type Output = Self;

                    fn {method}(self, other: Self) -> Self {{
                        Self(self.0 {sign} other.0)
                    }}
                }}"
            ));
        }
    }
}

/// Whether the values are several single bits and unions of them, with a union that has no name:
/// 1, 2, 4, but neither 0, 1, 2 nor 1, 2, 5. A value with every bit set may stand beside them.
fn look_like_flags(variants: &[Variant], size: usize) -> bool {
    let every_bit = u128::MAX >> (128 - 8 * size);
    let values = variants.iter().map(|variant| variant.value as u128 & every_bit);
    let values: BTreeSet<_> = values.filter(|&value| value != every_bit).collect();
    let bits: Vec<_> = values.iter().filter(|value| value.count_ones() == 1).collect();
    let all_bits = bits.iter().fold(0, |all, &&bit| all | bit);
    let has_gaps = values.iter().zip(values.iter().skip(1)).any(|(value, next)| value + 1 < *next);
    bits.len() >= 2 && has_gaps && values.iter().all(|value| value & !all_bits == 0)
}
