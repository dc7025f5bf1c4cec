//! Draws a host type beside a kernel type.

use std::collections::{BTreeMap, BTreeSet};

use super::compare::{Mismatch, Pair, child_path};
use crate::model::{Bytes, Language, Shape, Type};

/// In a longer table, only the rows near a mismatch are drawn.
const FULL_UP_TO: usize = 24;
const CONTEXT: usize = 2;

/// The cells of one side, by offset.
type Column = BTreeMap<usize, Vec<String>>;

/// The offset, Rust's cell, the kernel's cell, and the name of any finding there.
type Row = [String; 4];

/// `None` where the kernel's side has no fields to show. `aligns` are the host's and the kernel's.
pub(super) fn draw(
    pair: &Pair,
    mismatches: &[&Mismatch],
    aligns: [Option<usize>; 2],
) -> Option<String> {
    if pair.kernel.members().is_empty() && !matches!(pair.kernel.shape, Shape::Array { .. }) {
        return None;
    }
    let column = |language, ty, paths: Vec<&str>| {
        let mut column = Column::new();
        add_cells(language, ty, 0, "", &paths, &mut column);
        column
    };
    let host =
        column(Language::Rust, pair.host, mismatches.iter().map(|m| &*m.host_path).collect());
    let kernel =
        column(Language::Cuda, pair.kernel, mismatches.iter().map(|m| &*m.kernel_path).collect());
    let title = |language: &str, ty: Type, align: Option<usize>| {
        let align = align.map(|align| format!(", align {align}")).unwrap_or_default();
        format!("{language} `{ty}`, {}{align}", Bytes(ty.size))
    };

    let titles = [title("Rust", pair.host, aligns[0]), title("CUDA", pair.kernel, aligns[1])];
    Some(aligned(&rows(titles, &host, &kernel, mismatches)))
}

/// The heading, and a row for each cell at each offset that is drawn.
fn rows(titles: [String; 2], host: &Column, kernel: &Column, mismatches: &[&Mismatch]) -> Vec<Row> {
    let offsets: BTreeSet<_> = host.keys().chain(kernel.keys()).copied().collect();

    // The name of the first finding at each offset, by the offset's index.
    let mut marks = BTreeMap::new();
    for mismatch in mismatches.iter().filter(|mismatch| !mismatch.path().is_empty()) {
        let index = offsets.range(..=mismatch.offset).count().saturating_sub(1);
        marks.entry(index).or_insert(mismatch.rule.name());
    }

    let [host_title, kernel_title] = titles;
    let mut rows = vec![["offset".to_owned(), host_title, kernel_title, String::new()]];
    for (index, offset) in offsets.iter().enumerate() {
        let is_near = index < CONTEXT || marks.keys().any(|mark| mark.abs_diff(index) <= CONTEXT);
        if offsets.len() > FULL_UP_TO && !is_near {
            if rows.last().is_some_and(|last| last[0] != "...") {
                rows.push(["...".to_owned(), String::new(), String::new(), String::new()]);
            }
            continue;
        }
        // The members of a union, and bit-fields, share an offset.
        let [ours, theirs] =
            [host, kernel].map(|column| column.get(offset).map_or(&[][..], Vec::as_slice));
        let mut mark = marks.get(&index).map(|name| format!("<- {name}"));
        for line in 0..ours.len().max(theirs.len()).min(FULL_UP_TO) {
            let cell = |cells: &[String]| cells.get(line).cloned().unwrap_or_default();
            let mark = mark.take().unwrap_or_default();
            rows.push([offset.to_string(), cell(ours), cell(theirs), mark]);
        }
    }
    rows
}

/// The rows as lines, with their cells in columns.
fn aligned(rows: &[Row]) -> String {
    // A format width has 16 bits, and a template's name can be longer.
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(60)
    };
    let (first, second, third) = (width(0), width(1), width(2));
    let mut text = String::new();
    for [offset, ours, theirs, mark] in rows {
        text += format!("  {offset:>first$}  {ours:second$}   {theirs:third$}  {mark}").trim_end();
        text.push('\n');
    }
    text
}

/// Adds the fields of `ty`, and the fields of those that any of `paths` leads into.
fn add_cells(
    language: Language,
    ty: Type,
    base: usize,
    path: &str,
    paths: &[&str],
    column: &mut Column,
) {
    let below = paths.iter().filter_map(|full| full.strip_prefix(path));
    let is_entered = path.is_empty() || below.clone().any(|rest| rest.starts_with(['.', '[']));
    if is_entered
        && let Shape::Array { of, .. } = ty.shape
        && ty.get(of).is_composite()
    {
        let indices: BTreeSet<_> = below.filter_map(leading_index).collect();
        for index in indices {
            let (element, path) = (ty.get(of), format!("{path}[{index}]"));
            add_cells(language, element, base + index * element.size, &path, paths, column);
        }
    } else if is_entered && !ty.members().is_empty() {
        for (range, member) in ty.contents() {
            let at = base + range.start;
            match member {
                Some(member) => {
                    let path = child_path(path, &member.name);
                    add_cells(language, ty.get(member.ty), at, &path, paths, column);
                }
                None => column.entry(at).or_default().push("(padding)".to_owned()),
            }
        }
    } else {
        let cell = language.declare(path.trim_start_matches('.'), ty);
        column.entry(base).or_default().push(cell);
    }
}

/// The 2 of a path such as `[2].x`.
fn leading_index(path: &str) -> Option<usize> {
    let (index, _) = path.strip_prefix('[')?.split_once(']')?;
    index.parse().ok()
}
