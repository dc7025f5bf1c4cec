//! Draws one type as a list of offsets.

use device_repr_core::__private::MAX_ROWS;

use super::{Bytes, Shape, Type};

/// The language whose declarations a row imitates.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Language {
    Rust,
    Cuda,
}

impl Language {
    /// `name: Type` for Rust, and `type name[4]` for CUDA.
    pub(crate) fn declare(self, name: &str, ty: Type<'_>) -> String {
        match self {
            Self::Rust if ty.name.is_empty() => name.to_owned(),
            Self::Rust => format!("{name}: {ty}"),
            Self::Cuda => {
                let spelling = ty.to_string();
                // An array's lengths go after the name, unless its elements point to arrays.
                let dimensions_start = match ty.shape {
                    Shape::Array { .. } if !spelling.contains("]*") => spelling.find('['),
                    _ => None,
                };
                let (element, dimensions) =
                    spelling.split_at(dimensions_start.unwrap_or(spelling.len()));
                format!("{element} {name}{dimensions}").trim().to_owned()
            }
        }
    }
}

/// The contents of the kernel's `ty`, one line for each field, gap and variant.
pub(crate) fn outline(ty: Type<'_>) -> Vec<String> {
    let mut rows = Vec::new();
    add_rows(ty, 0, "", &mut rows);
    if rows.len() > MAX_ROWS {
        rows.truncate(MAX_ROWS);
        rows.push(format!("{:>6}", "..."));
    }
    rows
}

fn add_rows(ty: Type<'_>, base: usize, indent: &str, rows: &mut Vec<String>) {
    match &ty.shape {
        Shape::Array { of, .. } => add_rows(ty.get(*of), base, indent, rows),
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
                rows.push(format!(
                    "{offset:6}  {indent}{}",
                    Language::Cuda.declare(&member.name, ty)
                ));
                add_rows(ty, offset, &format!("{indent}  "), rows);
            }
        }
    }
}
