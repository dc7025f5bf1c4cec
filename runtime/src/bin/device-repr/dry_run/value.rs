//! Reads one value, such as `out:4000` or `7u8`, for a parameter or a field.

use std::num::IntErrorKind::{NegOverflow, PosOverflow};
use std::ops::RangeInclusive;

use device_repr::__private::{__Kind as Kind, Bytes};
use device_repr::{DeviceLayout, Layout};

use super::listed;
use super::syntax::QUOTE_BRACES;

const SUFFIXES: [(&str, usize, Kind); 16] = [
    ("u8", 1, UNSIGNED),
    ("u16", 2, UNSIGNED),
    ("u32", 4, UNSIGNED),
    ("u64", 8, UNSIGNED),
    ("u128", 16, UNSIGNED),
    ("usize", 8, UNSIGNED),
    ("i8", 1, SIGNED),
    ("i16", 2, SIGNED),
    ("i32", 4, SIGNED),
    ("i64", 8, SIGNED),
    ("i128", 16, SIGNED),
    ("isize", 8, SIGNED),
    // Before `f16`, with which it ends.
    ("bf16", 2, Kind::Float),
    ("f16", 2, Kind::Float),
    ("f32", 4, Kind::Float),
    ("f64", 8, Kind::Float),
];
const UNSIGNED: Kind = Kind::Integer { is_signed: Some(false) };
const SIGNED: Kind = Kind::Integer { is_signed: Some(true) };

pub enum Value {
    Unknown,
    /// The dry run computes with no floats, so which one it is does not matter.
    Float,
    Integer(i128, &'static Layout),
    Null,
    Buffer {
        is_mutable: bool,
        bytes: usize,
        misalignment: u32,
    },
}

/// What a value has to fit.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    /// "parameter" or "field".
    pub noun: &'static str,
    pub kind: Kind<'a>,
    pub size: usize,
}

impl Slot<'_> {
    /// The field that `text` implies where the PTX has no types.
    pub fn implied_by(text: &str) -> Self {
        let (size, kind) = match split_suffix(text) {
            _ if is_pointer(text) => (8, Kind::Pointer),
            (_, Some(suffix)) => suffix,
            ("true" | "false", None) => (1, Kind::Bool),
            (_, None) => (4, Kind::Bytes),
        };
        Self { noun: "field", kind, size }
    }

    pub fn read(self, text: &str) -> Result<Value, String> {
        let Self { noun, kind, size } = self;
        if text == "_" {
            return Ok(Value::Unknown);
        }
        if matches!(kind, Kind::Struct | Kind::Array) {
            let what = if kind == Kind::Array { "an array" } else { "a struct" };
            return Err(format!(
                "the {noun} is {what} of {}; write _ for it, or list what it holds in braces; \
                 {QUOTE_BRACES}",
                Bytes(size)
            ));
        }
        self.check_takes_values()?;
        if is_pointer(text) {
            if size != 8 || matches!(kind, Kind::Float | Kind::Enum(_)) {
                return Err(format!(
                    "the {noun} is not a pointer, so it cannot take `{text}`; give a number, or _"
                ));
            }
            return pointer(text);
        }
        if let Kind::Enum(values) = kind
            && let Some(&(_, value)) = values.iter().find(|(name, _)| name == text)
        {
            return self.integer(value, text);
        }
        let (number, suffix) = split_suffix(text);
        let value = self.number(number, text)?;
        match suffix {
            Some((width, _)) if width != size => Err(format!(
                "`{text}` has {}, and the {noun} has {size}; leave the suffix out",
                Bytes(width)
            )),
            Some((_, Kind::Float)) if !matches!(kind, Kind::Float | Kind::Bytes) => {
                Err(format!("`{text}` is a float, and the {noun} is not; leave the suffix out"))
            }
            Some(_) if kind == Kind::Float => Ok(value),
            Some((_, kind)) => Self { kind, ..self }.number(number, text),
            None => Ok(value),
        }
    }

    /// Refuses the types that can only be left unknown.
    pub fn check_takes_values(self) -> Result<(), String> {
        let what = match self.kind {
            Kind::BitField => "a bit-field",
            Kind::Union => "a union",
            Kind::EnumWithData => "an enum with data",
            _ => return Ok(()),
        };
        let noun = self.noun;
        Err(format!("the {noun} is {what}, to which the command can give no value; write _ for it"))
    }

    /// `number` is `text` without its suffix.
    fn number(self, number: &str, text: &str) -> Result<Value, String> {
        let integer = match number {
            "_" => return Ok(Value::Unknown),
            "false" => Ok(0),
            "true" => Ok(1),
            _ => match number.strip_prefix("0x") {
                Some(digits) => i128::from_str_radix(digits, 16),
                None => number.parse(),
            },
        };
        let is_float = number.parse::<f64>().is_ok();
        match (integer, self.kind) {
            (Ok(_), Kind::Float) => Ok(Value::Float),
            (Ok(integer), _) => self.integer(integer, text),
            (Err(_), Kind::Float) if is_float => Ok(Value::Float),
            (Err(error), _) if matches!(error.kind(), PosOverflow | NegOverflow) => {
                Err(self.misfit(text))
            }
            (Err(_), Kind::Bytes) if is_float => Ok(Value::Float),
            (Err(_), Kind::Enum(values)) => Err(format!(
                "the enum has no `{text}`; give a whole number, or one of {}",
                listed(values.iter().map(|(name, _)| format!("`{name}`")))
            )),
            (Err(_), _) if is_float => Err(format!(
                "the {} is an integer, and `{text}` is not; give a whole number",
                self.noun
            )),
            (Err(_), _) => Err(format!(
                "`{text}` is not an argument; write in:BYTES, out:BYTES, null, a number such as 7 \
                 or 7u64, _, or a list such as {{1, 2}} or {{x=1, y=2}}"
            )),
        }
    }

    fn integer(self, integer: i128, text: &str) -> Result<Value, String> {
        let layouts = match self.size {
            1 => [u8::LAYOUT, i8::LAYOUT],
            2 => [u16::LAYOUT, i16::LAYOUT],
            4 => [u32::LAYOUT, i32::LAYOUT],
            8 => [u64::LAYOUT, i64::LAYOUT],
            16 => [u128::LAYOUT, i128::LAYOUT],
            _ => return Self { kind: Kind::Struct, ..self }.read(text),
        };
        if !self.range().contains(&integer) {
            return Err(self.misfit(text));
        }
        Ok(Value::Integer(integer, layouts[usize::from(integer < 0)]))
    }

    /// Where the sign is not known, either will do.
    fn range(self) -> RangeInclusive<i128> {
        let unused = 128 - 8 * self.size.clamp(1, 16);
        let unsigned_max = i128::try_from(u128::MAX >> unused).unwrap_or(i128::MAX);
        match self.kind {
            Kind::Bool => 0..=1,
            UNSIGNED => 0..=unsigned_max,
            SIGNED => i128::MIN >> unused..=i128::MAX >> unused,
            _ => i128::MIN >> unused..=unsigned_max,
        }
    }

    fn misfit(self, text: &str) -> String {
        let (noun, bits, (least, most)) = (self.noun, 8 * self.size, self.range().into_inner());
        let is_implied = self.kind == Kind::Bytes && noun == "field";
        let wider = if is_implied { ", or add a suffix such as u64 if it is wider" } else { "" };
        format!(
            "{text} does not fit the {noun}'s {bits} bits; give a number from {least} to {most}{wider}"
        )
    }
}

fn is_pointer(text: &str) -> bool {
    text == "null" || text.starts_with("in:") || text.starts_with("out:")
}

fn pointer(text: &str) -> Result<Value, String> {
    let Some((kind, extent)) = text.split_once(':') else {
        return Ok(Value::Null);
    };
    let (bytes, misalignment) = extent.split_once('+').unwrap_or((extent, "0"));
    let (Ok(bytes), Ok(misalignment)) = (bytes.parse(), misalignment.parse()) else {
        return Err(format!(
            "`{text}` does not give a buffer's size in bytes; write `{kind}:4000` or `{kind}:4000+4`"
        ));
    };
    Ok(Value::Buffer { is_mutable: kind == "out", bytes, misalignment })
}

/// The number, and the size and kind that its suffix gives it.
fn split_suffix(text: &str) -> (&str, Option<(usize, Kind<'static>)>) {
    let split = |(suffix, size, kind)| {
        // The end of `0x1f32` is digits.
        let is_digits = kind == Kind::Float && text.starts_with("0x");
        let number = text.strip_suffix::<&str>(suffix).filter(|_| !is_digits)?;
        Some((number, Some((size, kind))))
    };
    SUFFIXES.into_iter().find_map(split).unwrap_or((text, None))
}
