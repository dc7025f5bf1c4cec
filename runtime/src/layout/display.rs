//! Draws one type as a list of offsets.

use std::fmt;

use super::Layout;
use super::model::{Shape, Type, Types};

/// The most rows drawn for one type. Nesting can multiply a few declarations into billions.
const MAX_ROWS: usize = 500;

/// The language whose declarations a row imitates.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Language {
    Rust,
    Cuda,
}

impl Language {
    pub(crate) fn declare(self, name: &str, ty: Type<'_>) -> String {
        match self {
            Self::Rust if ty.name.is_empty() => name.to_owned(),
            Self::Rust => format!("{name}: {ty}"),
            Self::Cuda => {
                let spelling = ty.to_string();
                let dimensions = match ty.shape {
                    Shape::Array { .. } if !spelling.contains("]*") => spelling.find('['),
                    _ => None,
                };
                let (element, dimensions) = spelling.split_at(dimensions.unwrap_or(spelling.len()));
                format!("{element} {name}{dimensions}").trim().to_owned()
            }
        }
    }

    /// The contents of `ty`, one line for each field, gap and variant.
    pub(crate) fn outline(self, ty: Type<'_>) -> Vec<String> {
        let mut rows = Vec::new();
        self.rows(ty, 0, "", &mut rows);
        if rows.len() > MAX_ROWS {
            rows.truncate(MAX_ROWS);
            rows.push(format!("{:>6}", "..."));
        }
        rows
    }

    fn rows(self, ty: Type<'_>, base: usize, indent: &str, rows: &mut Vec<String>) {
        match &ty.shape {
            Shape::Array { of, .. } => self.rows(ty.get(*of), base, indent, rows),
            Shape::Enum(variants) => {
                let row =
                    |(name, value): &(String, i128)| format!("{:6}  {indent}{name} = {value}", "");
                rows.extend(variants.iter().map(row));
            }
            _ => {}
        }
        for (range, member) in ty.contents() {
            if rows.len() > MAX_ROWS {
                return;
            }
            let offset = base + range.start;
            match member {
                None => rows.push(format!("{offset:6}  {indent}(padding, {})", Bytes(range.len()))),
                Some(member) => {
                    let ty = ty.get(member.ty);
                    rows.push(format!("{offset:6}  {indent}{}", self.declare(&member.name, ty)));
                    self.rows(ty, offset, &format!("{indent}  "), rows);
                }
            }
        }
    }
}

/// "1 byte", "4 bytes".
pub(crate) struct Bytes(pub usize);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} byte{}", self.0, if self.0 == 1 { "" } else { "s" })
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut types = Types::new();
        let id = types.lower(self);
        write!(f, "{}, {}, align {}", self.name(), Bytes(self.size), self.align)?;
        let rows = Language::Rust.outline(types.get(id));
        rows.iter().try_for_each(|row| write!(f, "\n{row}"))
    }
}
