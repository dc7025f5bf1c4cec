//! Types from the DWARF that `-G` puts into PTX.

mod convert;
mod entries;
mod enumerators;
mod lowered;
mod record;
mod rust;

use std::collections::HashMap;

use convert::Converter;
use device_repr_ptx::module::data::{self, Labels};
use entries::{Entries, Entry};
pub(super) use lowered::Lowered;

use super::mangled;
use super::ptx::{Declared, Ptx};
use super::typed::{Named, Result, Typed, Variable, if_any_typed};
use crate::model::{Constness, Types};

/// The types of `ptx`, with the details that `lowered` adds. `None` where the file has none, as with
/// `-lineinfo` or from Triton.
pub(super) fn read(ptx: &Ptx, lowered: &Lowered) -> Result<Option<Typed>> {
    let (mut labels, mut sections) = (Labels::new(), [Vec::new(), Vec::new(), Vec::new()]);
    for (name, bytes) in ["debug_str", "debug_abbrev", "debug_info"].iter().zip(&mut sections) {
        for (_, contents) in ptx.sections.iter().filter(|(section, _)| section == name) {
            data::assemble(contents, &mut labels, bytes)?;
        }
    }
    let [strings, abbrev, info] = sections;
    read_sections(ptx, [&info, &abbrev, &strings], lowered)
}

/// The types that the DWARF sections give to the kernels and variables that `ptx` declares.
pub(super) fn read_sections(
    ptx: &Ptx,
    [info, abbrev, strings]: [&[u8]; 3],
    lowered: &Lowered,
) -> Result<Option<Typed>> {
    let entries = &Entries::read(info, abbrev, strings, ptx.stored_size)?;
    let mut converter = Converter::new(entries, lowered);
    let described = |symbol| entries.symbols.get(symbol).map(|&at| entries.get(at)).transpose();

    let mut kernels = Vec::new();
    for kernel in &ptx.entries {
        let Some(function) = described(kernel.symbol)? else {
            kernels.push(None);
            continue;
        };
        kernels.push(if_any_typed(parameters(&mut converter, function, &kernel.parameters)?));
    }

    let mut variables = HashMap::new();
    for (symbol, declared) in &ptx.variables {
        if let Some(variable) = described(symbol)? {
            let (ty, constness) = converter.resolve(variable.ty, 0)?;
            if converter.get(ty).size == declared.size {
                let is_const = constness == Constness::Const;
                variables.insert(symbol.to_string(), Variable { ty, is_const });
            }
        }
    }

    let mut types = converter.finish()?;
    for (kernel, parameters) in ptx.entries.iter().zip(&kernels) {
        if let Some(parameters) = parameters {
            add_scopes(kernel.symbol, parameters, lowered, &mut types);
        }
    }
    let symbols = ptx.entries.iter().map(|kernel| kernel.symbol);
    for symbol in symbols.chain(ptx.variables.iter().map(|&(symbol, _)| symbol)) {
        if let Some(entry) = described(symbol)?.filter(|entry| entry.name.ends_with('>')) {
            enumerators::add(symbol, entry, entries, &mut types);
        }
        enumerators::add_lowered(symbol, lowered, &mut types);
    }
    // A debug build of kernels without parameters has no types, and lacks none.
    let needs_no_types =
        ptx.is_debug && ptx.entries.iter().all(|kernel| kernel.parameters.is_empty());
    if !entries.has_types && !needs_no_types {
        return Ok(None);
    }
    let why_untyped = Some("the debug types do not describe this kernel".to_owned());
    Ok(Some(Typed { types, kernels, variables, why_untyped }))
}

/// What the DWARF of `function` says of each of its `declared` parameters.
fn parameters<'a>(
    converter: &mut Converter<'_, 'a>,
    function: &Entry<'a>,
    declared: &[Declared],
) -> Result<Vec<Option<Named>>> {
    let mut listed = Vec::new();
    for parameter in converter.entries.children(function, &[gimli::DW_TAG_formal_parameter]) {
        if !converter.takes_no_space(parameter) {
            let (name, ty) = (parameter.name.to_owned(), converter.resolve(parameter.ty, 0)?.0);
            listed.push(Named { name, ty });
        }
    }
    // rustc passes a `repr(transparent)` struct as the number or pointer in it.
    if function.is_rust && listed.len() == declared.len() {
        for (named, declared) in listed.iter_mut().zip(declared) {
            let ty = converter.get(named.ty);
            if !declared.fits(ty) {
                named.ty = ty.unwrapped().id;
            }
        }
    }
    Ok(pair(declared, &listed, |declared, named| declared.fits(converter.get(named.ty))))
}

/// Gives parameters' types, and their pointees, the scopes that a C++ kernel's name spells out.
fn add_scopes(symbol: &str, parameters: &[Option<Named>], lowered: &Lowered, types: &mut Types) {
    let mut in_name = Types::new();
    let spelled = (lowered.demangle(symbol))
        .and_then(|demangled| mangled::parameters(symbol, &demangled, &mut in_name))
        .filter(|spelled| spelled.len() == parameters.len());
    for (spelled, named) in spelled.into_iter().flatten().zip(parameters) {
        let Some(named) = named else { continue };
        let (mut spelled, mut ty) = (in_name.get(spelled), types.get(named.ty));
        while let (Some(left), Some(right)) = (spelled.pointee(), ty.pointee()) {
            (spelled, ty) = (left.0, right.0);
        }
        let (scope, name) = mangled::split_scope(&spelled.name);
        let is_same = mangled::template_name(name) == mangled::template_name(&ty.name);
        if is_same && ty.details.scope.is_empty() {
            let id = ty.id;
            types.details_mut(id).scope = scope;
        }
    }
}

/// Matches the parameters that the DWARF lists with those that the PTX declares.
///
/// nvcc leaves out an unused struct over 128 bytes and an unused tensor map, so the lists can differ in
/// length. A parameter then keeps a type only if the earliest and the latest possible matchings agree.
fn pair(
    declared: &[Declared],
    listed: &[Named],
    fits: impl Fn(&Declared, &Named) -> bool,
) -> Vec<Option<Named>> {
    if declared.len() == listed.len() {
        let pairs = declared.iter().zip(listed);
        return pairs
            .map(|(declared, named)| fits(declared, named).then(|| named.clone()))
            .collect();
    }
    let mut paired = vec![None; declared.len()];
    // Each search goes on from where the one before it has stopped.
    let (mut forwards, mut backwards) = (0..declared.len(), (0..declared.len()).rev());
    let earliest: Option<Vec<usize>> =
        listed.iter().map(|named| forwards.find(|&at| fits(&declared[at], named))).collect();
    let latest: Option<Vec<usize>> =
        listed.iter().rev().map(|named| backwards.find(|&at| fits(&declared[at], named))).collect();
    if let (Some(earliest), Some(latest)) = (earliest, latest) {
        for ((first, last), named) in earliest.iter().zip(latest.iter().rev()).zip(listed) {
            if first == last {
                paired[*first] = Some(named.clone());
            }
        }
    }
    paired
}
