//! A type's name, and its drawing as a list of offsets.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::ops::Range;

use crate::descriptor::{Field, Kind, Layout, Variant};

/// The most rows drawn for one type. Nesting can multiply a few declarations into billions.
const MAX_ROWS: usize = 500;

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

/// Draws a layout, a Rust type's or a kernel's, with each row on a new line.
#[allow(missing_debug_implementations)]
pub struct Outline<'a> {
    out: &'a mut dyn fmt::Write,
    margin: &'a str,
    depth: usize,
    rows: usize,
}

impl<'a> Outline<'a> {
    /// Each row will begin with `margin`.
    pub fn new(out: &'a mut dyn fmt::Write, margin: &'a str) -> Self {
        Self { out, margin, depth: 0, rows: 0 }
    }

    /// Whether it has ended with `...`, and draws no more.
    pub fn is_full(&self) -> bool {
        self.rows > MAX_ROWS
    }

    /// Draws a field, and has `contents` draw what it holds, indented.
    pub fn part(
        &mut self,
        offset: usize,
        label: impl fmt::Display,
        contents: impl FnOnce(&mut Self) -> fmt::Result,
    ) -> fmt::Result {
        self.row(offset, label)?;
        self.depth += 1;
        let result = if self.is_full() { Ok(()) } else { contents(self) };
        self.depth -= 1;
        result
    }

    /// Draws a gap, unless it is empty.
    pub fn padding(&mut self, gap: Range<usize>) -> fmt::Result {
        if gap.is_empty() {
            return Ok(());
        }
        self.row(gap.start, format_args!("(padding, {})", Bytes(gap.len())))
    }

    /// Draws one of an enum's values.
    pub fn value(&mut self, name: &str, value: i128) -> fmt::Result {
        self.row("", format_args!("{name} = {value}"))
    }

    fn row(&mut self, offset: impl fmt::Display, label: impl fmt::Display) -> fmt::Result {
        let (margin, indent) = (self.margin, 2 * self.depth);
        self.rows += 1;
        match self.rows.saturating_sub(MAX_ROWS) {
            0 => write!(self.out, "\n{margin}{offset:>6}  {:indent$}{label}", ""),
            1 => write!(self.out, "\n{margin}{:>6}", "..."),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}, align {}", self.name(), Bytes(self.size), self.align)?;
        draw(self, 0, &mut Outline::new(f, ""))
    }
}

/// Draws what a value at offset `base` holds. An enum with data is drawn as C++ would write it: a tag,
/// then a union.
fn draw(layout: &Layout, base: usize, outline: &mut Outline) -> fmt::Result {
    let (tag, variants) = match layout.kind {
        Kind::Array(element, _) => return draw(element, base, outline),
        Kind::Enum { tag, variants } => (tag, variants),
        _ => return draw_fields(layout.fields(), base, 0..layout.size, outline),
    };
    let values = |below: &mut Outline| {
        variants.iter().try_for_each(|variant| below.value(variant.name, variant.value))
    };
    if tag.size == layout.size {
        return values(outline);
    }
    outline.part(base, format_args!("(tag): {}", tag.name()), values)?;
    let fields = variants.iter().flat_map(|variant| with_bytes(variant.fields));
    let Some(start) = fields.map(Field::offset).min() else {
        return outline.padding(base + tag.size..base + layout.size);
    };
    outline.padding(base + tag.size..base + start)?;
    outline.part(base + start, "(data)", |below| {
        let has_data = |variant: &&Variant| with_bytes(variant.fields).next().is_some();
        variants.iter().filter(has_data).try_for_each(|Variant { name, fields, .. }| {
            let data = start..layout.size;
            below.part(base + start, name, |below| draw_fields(fields, base, data, below))
        })
    })
}

/// Draws `fields`, and the gaps that they leave in `span`. Both count their offsets from `base`.
fn draw_fields(
    fields: &[Field],
    base: usize,
    span: Range<usize>,
    outline: &mut Outline,
) -> fmt::Result {
    let mut fields: Vec<_> = with_bytes(fields).collect();
    fields.sort_by_key(|field| field.offset);
    let mut end = base + span.start;
    for Field { name, offset, layout } in &fields {
        let start = base + offset;
        outline.padding(end..start)?;
        outline.part(start, format_args!("{name}: {}", layout.name()), |below| {
            draw(layout, start, below)
        })?;
        end = end.max(start + layout.size);
    }
    if fields.is_empty() { Ok(()) } else { outline.padding(end..base + span.end) }
}

fn with_bytes(fields: &[Field]) -> impl Iterator<Item = &Field> {
    fields.iter().filter(|field| field.layout.size > 0)
}
