//! A type's name, and its drawing as a list of offsets.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;

use crate::descriptor::{Field, Kind, Layout, Variant};
use crate::padding::gaps;

/// The most rows drawn for one type. Nesting can multiply a few declarations into billions.
pub const MAX_ROWS: usize = 500;

/// "1 byte", "4 bytes".
#[derive(Debug)]
pub struct Bytes(pub usize);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} byte{}", self.0, if self.0 == 1 { "" } else { "s" })
    }
}

impl Layout {
    /// The type's name with its generic arguments and without module paths: `Range<f64, 3>`.
    pub fn name(&self) -> String {
        let in_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '#' | '{' | '}');
        let mut name = String::new();
        for part in (self.path)().split("::") {
            name.truncate(name.trim_end_matches(in_word).len());
            name += part;
        }
        name.replace("r#", "")
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}, align {}", self.name(), Bytes(self.size), self.align)?;
        let mut rows = Vec::new();
        draw(&mut rows, Contents::Type(self), 0, self.size, "");
        if rows.len() > MAX_ROWS {
            rows.truncate(MAX_ROWS);
            rows.push(format!("{:>6}", "..."));
        }
        rows.iter().try_for_each(|row| write!(f, "\n{row}"))
    }
}

/// What is drawn below a row. An enum with data is drawn as C++ would write it: a tag, then a union.
#[derive(Clone, Copy)]
enum Contents<'a> {
    Type(&'a Layout),
    /// The names and values of a tag.
    Values(&'a [Variant]),
    /// The union of the variants that have fields. It begins at this offset in the enum.
    Payloads(&'a [Variant], usize),
    /// The fields of one variant, likewise.
    Payload(&'a [Field], usize),
}

/// One row, and what it holds. `offset` is from the start of the row above.
struct Part<'a> {
    label: String,
    offset: usize,
    size: usize,
    contents: Option<Contents<'a>>,
}

/// Adds the rows of `contents`, which takes `size` bytes from offset `base`.
fn draw(rows: &mut Vec<String>, contents: Contents, base: usize, size: usize, indent: &str) {
    let mut parts = match contents {
        Contents::Type(layout) => match layout.kind {
            Kind::Array(element, _) => {
                return draw(rows, Contents::Type(element), base, element.size, indent);
            }
            Kind::Enum { tag, variants } if tag.size == size => {
                return draw(rows, Contents::Values(variants), base, size, indent);
            }
            Kind::Enum { tag, variants } => tag_and_data(tag, variants, size),
            _ => fields(layout.fields(), 0),
        },
        Contents::Values(variants) => {
            let row = |variant: &Variant| {
                format!("{:6}  {indent}{} = {}", "", variant.name, variant.value)
            };
            return rows.extend(variants.iter().map(row));
        }
        Contents::Payloads(variants, start) => payloads(variants, start, size),
        Contents::Payload(payload, start) => fields(payload, start),
    };
    if parts.is_empty() {
        return;
    }
    let by_offset = |part: &Part| part.offset;
    parts.sort_by_key(by_offset);
    for gap in gaps(parts.iter().map(|part| part.offset..part.offset + part.size), size) {
        let label = format!("(padding, {})", Bytes(gap.len()));
        parts.push(Part { label, offset: gap.start, size: gap.len(), contents: None });
    }
    parts.sort_by_key(by_offset);
    for part in parts {
        if rows.len() > MAX_ROWS {
            return;
        }
        rows.push(format!("{:6}  {indent}{}", base + part.offset, part.label));
        if let Some(contents) = part.contents {
            draw(rows, contents, base + part.offset, part.size, &format!("{indent}  "));
        }
    }
}

fn with_bytes(fields: &[Field]) -> impl Iterator<Item = &Field> {
    fields.iter().filter(|field| field.layout.size > 0)
}

fn fields(fields: &[Field], start: usize) -> Vec<Part<'_>> {
    let part = |field: &Field| Part {
        label: format!("{}: {}", field.name, field.layout.name()),
        offset: field.offset - start,
        size: field.layout.size,
        contents: Some(Contents::Type(field.layout)),
    };
    with_bytes(fields).map(part).collect()
}

fn tag_and_data<'a>(tag: &Layout, variants: &'a [Variant], size: usize) -> Vec<Part<'a>> {
    let label = format!("(tag): {}", tag.name());
    let contents = Some(Contents::Values(variants));
    let mut parts = Vec::from([Part { label, offset: 0, size: tag.size, contents }]);
    let fields = variants.iter().flat_map(|variant| with_bytes(variant.fields));
    if let Some(start) = fields.map(Field::offset).min() {
        let contents = Some(Contents::Payloads(variants, start));
        parts.push(Part {
            label: "(data)".to_string(),
            offset: start,
            size: size - start,
            contents,
        });
    }
    parts
}

fn payloads(variants: &[Variant], start: usize, size: usize) -> Vec<Part<'_>> {
    let part = |variant: &Variant| Part {
        label: variant.name.to_string(),
        offset: 0,
        size,
        contents: Some(Contents::Payload(variant.fields, start)),
    };
    variants
        .iter()
        .filter(|variant| with_bytes(variant.fields).next().is_some())
        .map(part)
        .collect()
}
