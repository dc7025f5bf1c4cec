//! Draws a host type beside a kernel type.

use std::collections::BTreeMap;

use super::compare::{Mismatch, Pair, child_path};
use crate::model::{Bytes, Language, Shape, Type};

/// In a longer table, only the rows near a mismatch are drawn.
const FULL_UP_TO: usize = 24;
const CONTEXT: usize = 2;

/// The cells of one side, by offset.
type Column = BTreeMap<usize, Vec<String>>;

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
        cells(language, ty, 0, "", &paths, &mut column);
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

    let mut offsets: Vec<_> = host.keys().chain(kernel.keys()).copied().collect();
    offsets.sort_unstable();
    offsets.dedup();
    let located = mismatches.iter().filter(|mismatch| !mismatch.path().is_empty());
    let row_of = |mismatch: &Mismatch| {
        offsets.partition_point(|&at| at <= mismatch.offset).saturating_sub(1)
    };
    let marks: BTreeMap<_, _> = located.rev().map(|m| (row_of(m), m.rule.name())).collect();

    let (host_title, kernel_title) =
        (title("Rust", pair.host, aligns[0]), title("CUDA", pair.kernel, aligns[1]));
    let mut rows = vec![["offset".to_owned(), host_title, kernel_title, String::new()]];
    for (row, offset) in offsets.iter().enumerate() {
        let is_near = row < CONTEXT || marks.keys().any(|mark| mark.abs_diff(row) <= CONTEXT);
        if offsets.len() > FULL_UP_TO && !is_near {
            if rows.last().is_some_and(|last| last[0] != "...") {
                rows.push(["...".to_owned(), String::new(), String::new(), String::new()]);
            }
            continue;
        }
        let [ours, theirs] =
            [&host, &kernel].map(|column| column.get(offset).map_or(&[][..], Vec::as_slice));
        for line in 0..ours.len().max(theirs.len()).min(FULL_UP_TO) {
            let cell = |cells: &[String]| cells.get(line).cloned().unwrap_or_default();
            let mark = marks.get(&row).filter(|_| line == 0).map(|name| format!("<- {name}"));
            rows.push([offset.to_string(), cell(ours), cell(theirs), mark.unwrap_or_default()]);
        }
    }
    // A format width has 16 bits, and a template's name can be longer.
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(60)
    };
    let (first, second, third) = (width(0), width(1), width(2));
    let line = |[a, b, c, d]: &[String; 4]| {
        format!("  {a:>first$}  {b:second$}   {c:third$}  {d}").trim_end().to_owned() + "\n"
    };
    Some(rows.iter().map(line).collect())
}

/// Adds the fields of `ty`, and the fields of those that any of `paths` leads into.
fn cells(
    language: Language,
    ty: Type,
    base: usize,
    path: &str,
    paths: &[&str],
    column: &mut Column,
) {
    let below = paths.iter().filter_map(|full| full.strip_prefix(path));
    let is_entered = path.is_empty() || below.clone().any(|rest| rest.starts_with(['.', '[']));
    match ty.shape {
        Shape::Array { of, .. } if is_entered && ty.get(of).is_composite() => {
            let indices = below.filter_map(|rest| {
                rest.strip_prefix('[')?.split(']').next()?.parse::<usize>().ok()
            });
            let mut indices: Vec<_> = indices.collect();
            indices.sort_unstable();
            indices.dedup();
            for index in indices {
                let (element, path) = (ty.get(of), format!("{path}[{index}]"));
                cells(language, element, base + index * element.size, &path, paths, column);
            }
        }
        _ if is_entered && !ty.members().is_empty() => {
            for (range, member) in ty.contents() {
                let at = base + range.start;
                match member {
                    Some(m) => {
                        cells(language, ty.get(m.ty), at, &child_path(path, &m.name), paths, column)
                    }
                    None => column.entry(at).or_default().push("(padding)".to_owned()),
                }
            }
        }
        _ => {
            let cell = language.declare(path.trim_start_matches('.'), ty);
            column.entry(base).or_default().push(cell.trim_start_matches(": ").to_owned());
        }
    }
}
