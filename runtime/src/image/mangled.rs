//! What a mangled C++ name says of a kernel. `cpp_demangle` keeps its tree private, so we read its text.

use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

use super::{internal, known, limits};
use crate::model::{Constness, Id, Shape, Types};

/// The C++ spelling of `symbol`, with its parameters and without a return type.
pub(crate) fn demangle(symbol: &str) -> Option<String> {
    demangle_as(symbol, DemangleOptions::new().no_return_type().hide_expression_literal_types())
}

/// [`demangle`], with the type of each value among the template arguments, as in `act<(Act)1>`.
pub(crate) fn demangle_with_casts(symbol: &str) -> Option<String> {
    demangle_as(symbol, DemangleOptions::new().no_return_type())
}

fn demangle_as(symbol: &str, options: DemangleOptions) -> Option<String> {
    if let Some(name) = internal::static_name(symbol) {
        return Some(demangle_itanium(name, options).unwrap_or_else(|| name.to_owned()));
    }
    demangle_itanium(symbol, options)
}

fn demangle_itanium(symbol: &str, options: DemangleOptions) -> Option<String> {
    struct Bounded(String);

    impl fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 += text;
            if self.0.len() > limits::NAME {
                return Err(fmt::Error);
            }
            Ok(())
        }
    }

    if !symbol.starts_with("_Z") || symbol.len() > limits::NAME {
        return None;
    }
    let mut text = Bounded(String::new());
    Symbol::new(symbol).ok()?.structured_demangle(&mut text, &options).ok()?;
    Some(internal::without_namespace(text.0))
}

/// `text` before the bracketed group that ends it, and the inside of that group.
pub(crate) fn split_group(text: &str, open: char, close: char) -> Option<(&str, &str)> {
    let inner = text.strip_suffix(close)?;
    let mut depth = 1;
    let (at, _) = inner.char_indices().rev().find(|&(_, c)| {
        depth += i32::from(c == close) - i32::from(c == open);
        depth == 0
    })?;
    Some((inner[..at].trim_end(), &inner[at + 1..]))
}

/// The namespaces and classes with which a type's `demangled` name begins, and the rest of it.
pub(crate) fn split_scope(demangled: &str) -> (Vec<String>, &str) {
    let (mut scope, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, c) in demangled.char_indices() {
        depth += i32::from("<([{".contains(c)) - i32::from(">)]}".contains(c));
        if depth == 0 && at >= start && demangled[at..].starts_with("::") {
            scope.push(demangled[start..at].to_owned());
            start = at + 2;
        }
    }
    (scope, &demangled[start..])
}

/// An unqualified `name` without its template arguments.
pub(crate) fn template_name(name: &str) -> &str {
    name.split_once('<').map_or(name, |(template, _)| template.trim_end())
}

/// The type of each parameter in `demangled`, with [`Shape::Unknown`] for users' own.
pub(super) fn parameters(symbol: &str, demangled: &str, types: &mut Types) -> Option<Vec<Id>> {
    // The demangler applies the `*` of `Args*...` to the last of the pack only.
    if symbol.contains("DpP") || symbol.contains("DpR") {
        return None;
    }
    let (_, list) = split_group(demangled, '(', ')')?;
    Some(split_list(list).map(|text| parse(text, types, 0).0).collect())
}

/// The items of a list of parameters or of template arguments.
pub(crate) fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let items = list.split(move |c| {
        depth += i32::from("<([{".contains(c)) - i32::from(">)]}".contains(c));
        c == ',' && depth == 0
    });
    items.map(str::trim).filter(|text| !text.is_empty())
}

/// The type, and whether it is `const`. The demangler puts qualifiers last: `float const*`.
fn parse(text: &str, types: &mut Types, depth: usize) -> (Id, Constness) {
    let (mut text, mut constness) = (text.trim(), Constness::Mutable);
    while let Some((rest, qualifier @ ("const" | "volatile" | "restrict"))) = text.rsplit_once(' ')
    {
        if qualifier == "const" {
            constness = Constness::Const;
        }
        text = rest;
    }
    let pointee = text.strip_suffix("&&").or_else(|| text.strip_suffix(['*', '&']));
    // `Class::*` is a pointer to a member, which is no address.
    let pointee = pointee.filter(|pointee| !pointee.ends_with("::"));
    let id = if depth > limits::NESTING.most {
        None
    } else if let Some(pointee) = pointee {
        let (to, constness) = parse(pointee, types, depth + 1);
        Some(types.push("", 8, Shape::Pointer { to, constness }))
    } else if split_group(text, '[', ']').is_some() {
        pointer_to_array(text, types, depth)
    } else if text == "void" {
        Some(Types::VOID)
    } else {
        known::push(types, text)
    };
    (id.unwrap_or_else(|| types.push(text, 0, Shape::Unknown)), constness)
}

/// Reads a type such as `float const (*) [4][2]`.
fn pointer_to_array(mut text: &str, types: &mut Types, depth: usize) -> Option<Id> {
    let mut lens = Vec::new();
    while let Some((rest, len)) = split_group(text, '[', ']') {
        lens.push(len.parse::<usize>().ok()?);
        text = rest;
    }
    let element = text.strip_suffix("(*)").or_else(|| text.strip_suffix("(&)"))?;
    limits::NESTING.check(lens.len()).ok()?;
    let (mut to, constness) = parse(element, types, depth + 1);
    for len in lens {
        let size = types.get(to).size.checked_mul(len);
        to = match size.filter(|size| (1..=limits::TYPE_SIZE).contains(size)) {
            Some(size) => types.push("", size, Shape::Array { of: to, len }),
            None => Types::VOID,
        };
    }
    Some(types.push("", 8, Shape::Pointer { to, constness }))
}
