//! The namespaces, alignments and enums that nvcc leaves out of its DWARF.
//!
//! Its front end can write the device code as C, in which structs have mangled names and state any
//! alignment of their own. That text is undocumented, so whatever is not recognised stays unknown.

use std::collections::HashMap;

use super::convert::source_name;
use crate::image::instance::{replace_enum_values, spell_enum_value};
use crate::image::mangled::{self, split_scope, template_name};
use crate::model::Details;

#[derive(Default)]
pub(in crate::image) struct Lowered {
    /// The structs and unions, by their names without scope or template arguments.
    records: HashMap<String, Vec<Record>>,
    /// The alignments that typedefs ask for, by their names without scope and their lines.
    typedefs: HashMap<(String, usize), usize>,
    /// The first enumerator of each value, by the enum's name with its scope.
    enums: HashMap<String, HashMap<i128, String>>,
}

struct Record {
    /// As [`comparable`] spells it.
    name: String,
    line: usize,
    scope: Vec<String>,
    align: Option<usize>,
}

impl Lowered {
    pub fn parse(text: &str) -> Self {
        let mut by_symbol: HashMap<&str, (usize, Option<usize>)> = HashMap::new();
        let (mut lowered, mut lines) = (Self::default(), numbered_lines(text));
        while let Some((number, line)) = lines.next() {
            if let Some((name, align)) = aligned_typedef(line) {
                lowered.typedefs.insert((name, number), align);
            }
            if let Some(symbol) = line.strip_prefix("enum ").and_then(|s| s.strip_suffix(" {")) {
                let name = lowered.demangle(symbol).unwrap_or_else(|| symbol.to_owned());
                let values = enumerators(lines.by_ref().map(|(_, line)| line));
                lowered.enums.extend(values.map(|values| (name, values)));
            }
            let Some(rest) = line.strip_prefix("struct ").or_else(|| line.strip_prefix("union "))
            else {
                continue;
            };
            let (symbol, rest) = rest.split_at(rest.find([' ', ';']).unwrap_or(0));
            if rest.starts_with(';') {
                by_symbol.entry(symbol).or_insert((number, None));
            } else if rest.starts_with(" {") {
                let body = [line].into_iter().chain(lines.by_ref().map(|(_, line)| line));
                by_symbol.insert(symbol, (number, stated_alignment(body)));
            }
        }

        for (symbol, (line, align)) in by_symbol {
            let full = mangled::demangle(symbol).unwrap_or_else(|| symbol.to_owned());
            let name = split_scope(&full).1;
            let scope = lowered.scope(symbol).unwrap_or_default();
            let record = Record { name: comparable(name), line, scope, align };
            lowered.records.entry(template_name(name).to_owned()).or_default().push(record);
        }
        lowered
    }

    pub fn has_enums(&self) -> bool {
        !self.enums.is_empty()
    }

    /// The enumerator that has the value `number` in the enum `ty`, or `number` if none has.
    pub fn enumerator<'a>(&'a self, ty: &str, number: &'a str) -> Option<&'a str> {
        Some(self.enums.get(ty)?.get(&number.parse().ok()?).map_or(number, String::as_str))
    }

    /// The C++ spelling of `symbol`, with the enumerators in its template arguments.
    pub fn demangle(&self, symbol: &str) -> Option<String> {
        let spell =
            |ty: &str, number: &str| spell_enum_value(ty, number, self.enumerator(ty, number));
        Some(replace_enum_values(&mangled::demangle_with_casts(symbol)?, spell))
    }

    /// The namespaces and classes in `symbol`, if it is mangled.
    pub fn scope(&self, symbol: &str) -> Option<Vec<String>> {
        Some(split_scope(&self.demangle(symbol)?).0)
    }

    pub fn typedef_align(&self, name: &str, line: Option<usize>) -> Option<usize> {
        self.typedefs.get(&(name.to_owned(), line?)).copied()
    }

    /// What all records agree on that the DWARF could mean by `name`, declared on `line`.
    pub fn details(&self, name: &str, line: Option<usize>) -> Details {
        let Some(records) = self.records.get(template_name(name)) else {
            return Details::default();
        };
        let name = comparable(name);
        let candidates = narrowed(records.iter().collect(), |record| record.name == name);
        let candidates = narrowed(candidates, |record| Some(record.line) == line);
        let (first, mut details) = (candidates[0], Details::default());
        if candidates.iter().all(|record| record.scope == first.scope) {
            details.scope = first.scope.clone();
        }
        if candidates.iter().all(|record| record.align == first.align) {
            details.align = first.align;
        }
        details
    }
}

/// The `records` that pass `test`, or all of them if none does.
fn narrowed(mut records: Vec<&Record>, test: impl Fn(&Record) -> bool) -> Vec<&Record> {
    if records.iter().any(|record| test(record)) {
        records.retain(|record| test(record));
    }
    records
}

/// The lines of code, each with its number in the source, which markers such as `# 7 "a.cu"` give.
fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 1_usize;
    text.lines().filter_map(move |line| {
        let marker = line.strip_prefix("# ").or_else(|| line.strip_prefix("#line "));
        if let Some(number) = marker.and_then(|rest| rest.split(' ').next()?.parse().ok()) {
            next = number;
            return None;
        }
        let number = next;
        next = next.saturating_add(1);
        Some((number, line))
    })
}

/// The first enumerator of each value, from `lines` such as `A = (-2),` and `B};`.
fn enumerators<'a>(lines: impl Iterator<Item = &'a str>) -> Option<HashMap<i128, String>> {
    let number = |text: &str| text.trim_end_matches(['U', 'L']).parse::<i128>().ok();
    let (mut names, mut next) = (HashMap::new(), 0);
    for line in lines.filter(|line| !line.is_empty()) {
        let item = line.split([',', '}']).next()?;
        let (symbol, written) = item.split_once(" = ").unwrap_or((item, ""));
        let written = written.trim_matches(['(', ')']);
        // The lowest integer is written as `-2147483647-1`.
        let value = match written.strip_suffix("-1").filter(|rest| !rest.is_empty()) {
            Some(above) => number(above)?.checked_sub(1)?,
            None if written.is_empty() => next,
            None => number(written)?,
        };
        let name = source_name(symbol);
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
            return None;
        }
        names.entry(value).or_insert(name);
        if line.contains('}') {
            return Some(names);
        }
        next = value.checked_add(1)?;
    }
    None
}

/// The name and the alignment of a line such as `typedef struct V A __attribute__((__aligned__(16)));`.
fn aligned_typedef(line: &str) -> Option<(String, usize)> {
    let (declaration, _) = line.strip_prefix("typedef ")?.split_once(" __attribute__")?;
    let name = source_name(declaration.rsplit(' ').next()?);
    Some((name, stated_alignment([line].into_iter())?))
}

/// The largest alignment in the definition with which `lines` begin. It reads no further.
fn stated_alignment<'a>(lines: impl Iterator<Item = &'a str>) -> Option<usize> {
    let (mut largest, mut depth) = (None, 0);
    for line in lines {
        for rest in line.split("__aligned__(").skip(1) {
            largest = largest.max(rest.split(')').next().and_then(|number| number.parse().ok()));
        }
        depth += line.matches('{').count();
        depth = depth.saturating_sub(line.matches('}').count());
        if depth == 0 {
            break;
        }
    }
    largest
}

/// `name` without spaces, and with no scopes in its template arguments, which the DWARF omits.
fn comparable(name: &str) -> String {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut text = String::new();
    for part in name.split("::") {
        text.truncate(text.trim_end_matches(is_in_name).len());
        text += part;
    }
    text.replace(' ', "")
}
