//! Types from the DWARF that `-G` puts into PTX.

mod convert;
mod entries;
mod sections;

use std::collections::HashMap;

use convert::Converter;
use entries::Entries;

use super::ptx::{Declared, Ptx};
use super::typed::{Named, Typed, Unreadable, if_any_typed};

/// `None` where the file has no types, as with `-lineinfo` or from Triton.
pub(super) fn read(ptx: &Ptx) -> Result<Option<Typed>, Unreadable> {
    let mut labels = sections::Labels::new();
    let [strings, abbrev, info] = ["debug_str", "debug_abbrev", "debug_info"]
        .map(|name| sections::assemble(ptx, name, &mut labels));
    let (strings, abbrev, info) = (strings?, abbrev?, info?);
    read_sections(ptx, &info, &abbrev, &strings)
}

/// The types that the DWARF sections give to the kernels and variables that `ptx` declares.
pub(super) fn read_sections(
    ptx: &Ptx,
    info: &[u8],
    abbrev: &[u8],
    strings: &[u8],
) -> Result<Option<Typed>, Unreadable> {
    let entries = Entries::read(info, abbrev, strings)?;
    let mut converter = Converter::new(&entries);
    let described = |symbol| entries.symbols.get(symbol).map(|&at| entries.get(at)).transpose();

    let mut kernels = Vec::new();
    for kernel in &ptx.entries {
        let Some(function) = described(kernel.symbol)? else {
            kernels.push(None);
            continue;
        };
        let mut listed = Vec::new();
        for parameter in entries.children(function, &[gimli::DW_TAG_formal_parameter]) {
            let (name, ty) = (parameter.name.to_owned(), converter.type_of(parameter)?);
            listed.push(Named { name, ty });
        }
        let fits = |declared: &Declared, named: &Named| declared.fits(converter.get(named.ty));
        kernels.push(if_any_typed(pair(&kernel.parameters, &listed, fits)));
    }

    let mut variables = HashMap::new();
    for (symbol, declared) in &ptx.variables {
        if let Some(variable) = described(symbol)? {
            let ty = converter.type_of(variable)?;
            if converter.get(ty).size == declared.size {
                variables.insert(symbol.to_string(), ty);
            }
        }
    }

    let types = converter.finish()?;
    let needs_none = ptx.is_debug && ptx.entries.iter().all(|e| e.parameters.is_empty());
    Ok((needs_none || entries.has_types).then(|| Typed {
        types,
        kernels,
        variables,
        absence: Some("the debug types do not describe this kernel".to_owned()),
    }))
}

/// Matches the parameters that the DWARF lists with those that the PTX declares.
///
/// nvcc leaves out an unused struct over 128 bytes and an unused tensor map, so positions can lie.
/// A parameter then keeps a type only if the earliest and the latest possible matchings agree.
fn pair(
    declared: &[Declared],
    listed: &[Named],
    fits: impl Fn(&Declared, &Named) -> bool,
) -> Vec<Option<Named>> {
    if declared.len() == listed.len() {
        let both = declared.iter().zip(listed);
        return both.map(|(d, named)| fits(d, named).then(|| named.clone())).collect();
    }
    let (mut forwards, mut backwards) = (declared.iter(), declared.iter());
    let mut paired = vec![None; declared.len()];
    let earliest = listed.iter().map(|named| {
        forwards.find(|d| fits(d, named))?;
        Some(declared.len() - forwards.len() - 1)
    });
    let latest = listed.iter().rev().map(|named| backwards.rposition(|d| fits(d, named)));
    let matchings = earliest.collect::<Option<Vec<_>>>().zip(latest.collect::<Option<Vec<_>>>());
    if let Some((earliest, latest)) = matchings {
        for ((first, last), named) in earliest.iter().zip(latest.iter().rev()).zip(listed) {
            if first == last {
                paired[*first] = Some(named.clone());
            }
        }
    }
    paired
}
