//! One list of kernels and variables from the many builds and modules of a file.

use std::collections::HashMap;

use super::difference;
use crate::image::architecture::Architecture;
use crate::image::target::Contents;
use crate::image::{Signature, Signatures, SymbolSignature};

/// A kernel is compared with this many different ones of its name. If it matches none, it is listed.
const MOST_COMPARED: usize = 16;

/// One module's builds as one. Each kernel comes from the build with the best evidence for it, and
/// among those from the newest.
pub(super) fn architectures(mut builds: Vec<(Architecture, Signatures)>) -> Signatures {
    builds.sort_by_key(|(architecture, _)| *architecture);
    let (mut kernels, mut variables) = (Vec::new(), Vec::new());
    for (architecture, build) in builds {
        for mut kernel in build.kernels {
            kernel.built_for.push(architecture);
            kernels.push(kernel);
        }
        variables.extend(build.symbols.into_iter().map(|variable| (architecture, variable)));
    }
    let kernels = by_name(kernels, Signature::mangled_name).into_iter().filter_map(best_build);
    let variables = by_name(variables, |(_, variable)| &variable.symbol);
    let symbols = variables.into_iter().filter_map(best_variable).collect();
    Signatures { kernels: kernels.collect(), symbols, contents: Contents::default() }
}

fn best_build(mut builds: Vec<Signature>) -> Option<Signature> {
    let mut built_for: Vec<_> = builds.iter().flat_map(|build| build.built_for.clone()).collect();
    built_for.dedup();
    let best = (0..builds.len()).max_by_key(|&index| builds[index].basis)?;
    let mut best = builds.remove(best);
    best.disagreement = builds.iter().find_map(|other| {
        let difference = difference::between(&best, other)?;
        Some(difference.describe(best.built_for[0], other.built_for[0]))
    });
    best.built_for = built_for;
    Some(best)
}

fn best_variable(mut builds: Vec<(Architecture, SymbolSignature)>) -> Option<SymbolSignature> {
    let best = (0..builds.len()).max_by_key(|&index| builds[index].1.evidence())?;
    let (architecture, mut best) = builds.remove(best);
    if !is_compiler_generated(&best.symbol) {
        best.disagreement = builds.iter().find_map(|(other_architecture, other)| {
            let difference = difference::between_variables(&best, other)?;
            Some(difference.describe(architecture, *other_architecture))
        });
    }
    Some(best)
}

/// Whether `symbol` is a string literal, an unnamed constant or a virtual table. The host copies to
/// none of them, and `$str$1` can be another string in each build.
fn is_compiler_generated(symbol: &str) -> bool {
    symbol.contains('$') || symbol.starts_with("__unnamed_") || symbol.starts_with("_ZTV")
}

/// The modules of a library as one. A template that several of them instantiate is listed once.
/// Two `static` kernels that share a name and differ are both listed.
pub(super) fn modules(mut modules: Vec<Signatures>) -> Signatures {
    if modules.len() == 1 {
        return modules.remove(0);
    }
    let (mut all, mut variables) = (Vec::new(), Vec::new());
    for module in modules {
        all.extend(module.kernels);
        variables.extend(module.symbols);
    }
    let kernels = by_name(all, Signature::mangled_name).into_iter().flat_map(distinct).collect();
    Signatures { kernels, symbols: symbols(variables), contents: Contents::default() }
}

/// Merges those among kernels of one name that take the same arguments.
fn distinct(same_name: Vec<Signature>) -> Vec<Signature> {
    let mut kept: Vec<Signature> = Vec::new();
    for mut kernel in same_name {
        let mut candidates = kept.iter_mut().take(MOST_COMPARED);
        let Some(same) = candidates.find(|kept| difference::between(kept, &kernel).is_none())
        else {
            kept.push(kernel);
            continue;
        };
        if kernel.basis > same.basis {
            std::mem::swap(same, &mut kernel);
        }
        same.disagreement = same.disagreement.take().or(kernel.disagreement);
        same.built_for.extend(kernel.built_for);
    }
    for kernel in &mut kept {
        kernel.built_for.sort_unstable();
        kernel.built_for.dedup();
    }
    kept
}

/// Each variable once, from its best evidence.
pub(super) fn symbols(all: impl IntoIterator<Item = SymbolSignature>) -> Vec<SymbolSignature> {
    let groups = by_name(all.into_iter().collect(), |variable| &variable.symbol);
    let best_of = |group: Vec<SymbolSignature>| {
        let disagreement = group.iter().find_map(|variable| variable.disagreement.clone());
        let mut best = group.into_iter().max_by_key(SymbolSignature::evidence)?;
        best.disagreement = disagreement;
        Some(best)
    };
    groups.into_iter().filter_map(best_of).collect()
}

/// Groups `items` by name, and keeps their order.
fn by_name<T>(items: Vec<T>, name: impl Fn(&T) -> &str) -> Vec<Vec<T>> {
    let (mut groups, mut positions) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let position = *positions.entry(name(&item).to_owned()).or_insert(groups.len());
        match groups.get_mut(position) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}
