//! Which instances of a kernel template may share a generic method.
//!
//! The call's types choose among them, so they may differ only in template arguments that those types
//! show. `apply<float, Add>(float*)` and `apply<int, Mul>(int*)` share none, or a buffer's element
//! would choose the operation.

use std::collections::{BTreeMap, HashSet};

use super::choices::Choices;
use super::families::{Family, with_known_signs};
use super::kernels::Binding;
use super::names::{Case, Subject, words};
use super::scope::Wish;
use crate::image::instance::{declared_parameters, placeholder};
use crate::image::mangled::{split_group, split_list, split_scope};
use crate::image::{Signature, known};
use crate::model::{Through, Type};

/// The most words of template arguments in a generic method's name. Past a few, as in a library's
/// internals, the name would help no one.
const MOST_WORDS: usize = 4;

/// The instances of one template that agree in all that a call does not show.
pub(super) struct Set {
    /// The names that their method could have.
    pub wish: Wish,
    /// Positions among the bindings.
    pub members: Vec<usize>,
}

struct Instance<'b> {
    position: usize,
    signature: &'b Signature,
    arguments: Vec<&'b str>,
}

/// The sets that are families. A family that the user has called after a template takes the place of
/// that template's own.
pub(super) fn sets(bindings: &[Binding], choices: &Choices) -> Vec<Set> {
    // Files are compiled apart, so two may each have a template of one name.
    let mut templates: BTreeMap<_, Vec<Instance>> = BTreeMap::new();
    for (position, Binding { kernel, name, .. }) in bindings.iter().enumerate() {
        if let Some((template, arguments)) = split_group(name, '<', '>')
            && let Some(parameters) = declared_parameters(kernel.signature.mangled_name())
        {
            let arguments = split_list(arguments).collect();
            let instance = Instance { position, signature: kernel.signature, arguments };
            let key = (template, parameters, kernel.file.position);
            templates.entry(key).or_default().push(instance);
        }
    }
    let named: Vec<_> = choices.families.iter().map(|(name, _)| Case::Snake.spell(name)).collect();
    let mut sets = Vec::new();
    for ((template, parameters, _), instances) in &templates {
        let mut groups = Vec::new();
        for (fixed, group) in split(instances.iter(), parameters, |_| true) {
            match family(&group, bindings) {
                Some(members) => groups.push((fixed, Some(members))),
                // The instances for numbers may still be alike.
                None => groups.extend(
                    split(group.into_iter(), parameters, is_number)
                        .into_iter()
                        .map(|(fixed, group)| (fixed, family(&group, bindings))),
                ),
            }
        }
        let (is_split, bare) = (groups.len() > 1, Case::Snake.spell(split_scope(template).1));
        for (fixed, members) in groups {
            let Some(members) = members else { continue };
            let fixed = Vec::from_iter(fixed.into_iter().flatten()).join(", ");
            let mut wish = wish(&format!("{template}<{fixed}>"), parameters, &bindings[members[0]]);
            let has_siblings = is_split && !fixed.is_empty();
            if has_siblings && words(&fixed).len() <= MOST_WORDS {
                // `reduce` becomes `reduce_256` when `reduce<float, 512>` joins `reduce<float, 256>`.
                wish.past.push(bare.clone());
            } else if !has_siblings && !named.contains(&bare) {
                wish.names.insert(0, bare.clone());
            } else {
                continue;
            }
            sets.push(Set { wish, members });
        }
    }
    sets
}

/// The names for a set that is called `qualified`. The template's `parameters` tell it from another
/// template of its name.
fn wish(qualified: &str, parameters: &str, first: &Binding) -> Wish {
    let subject = Subject { qualified, file: first.kernel.file, parameters: "", rest: parameters };
    let mut wish = Wish { parameter_count: Some(first.slots.len()), ..subject.wish(Case::Snake) };
    wish.names.insert(1, Case::Snake.spell(&format!("{}_generic", wish.names[0])));
    wish
}

/// The `instances` by their template arguments, with `None` for each that a call shows and that
/// `may_differ` allows.
fn split<'i, 'b>(
    instances: impl Iterator<Item = &'i Instance<'b>>,
    parameters: &str,
    may_differ: fn(&str) -> bool,
) -> BTreeMap<Vec<Option<&'b str>>, Vec<&'i Instance<'b>>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for instance in instances {
        let mut fixed: Vec<_> = instance.arguments.iter().copied().map(Some).collect();
        for position in shown(instance, parameters) {
            fixed[position].take_if(|argument| may_differ(argument));
        }
        groups.entry(fixed).or_default().push(instance);
    }
    groups
}

/// The positions of the types among an instance's `arguments` that its template's `parameters` show.
fn shown(Instance { signature, arguments, .. }: &Instance, parameters: &str) -> Vec<usize> {
    let mentions = |text: &str, position| {
        let mut names = text.split(|c: char| c != '$' && !c.is_ascii_digit());
        names.any(|name| name == placeholder(position))
    };
    // The type `Traits<T>::Element` does not tell what `T` is.
    let is_plain = |parameter: &&str| {
        let mut scopes = parameter.rsplit("::").skip(1);
        !scopes.any(|scope| scope.ends_with('>') || scope.contains('$'))
    };
    let is_type = |argument: &str| {
        argument.starts_with(|c: char| c.is_alphabetic() || "_(".contains(c))
            && !["true", "false"].contains(&argument)
    };
    let parameters: Vec<_> = split_list(parameters).collect();
    let plain = Vec::from_iter(parameters.iter().copied().filter(is_plain)).join(",");
    let mut positions = 0..arguments.len();
    let shown = positions.clone().filter(|&at| is_type(arguments[at]) && mentions(&plain, at));
    let mut shown: Vec<_> = shown.collect();
    // It does tell where it is `T` itself, or a vector of `T`.
    let is_element = |&at: &usize| {
        let uses = (0..parameters.len()).filter(|&index| mentions(parameters[index], at));
        let mut elements = uses
            .map(|index| signature.type_of(index).innermost(Through::ArraysAndPointers))
            .peekable();
        elements.peek().is_some() && elements.all(|ty| is_made_of(ty, arguments[at]))
    };
    if shown.is_empty() && parameters.len() == signature.parameters().len() {
        shown.extend(positions.find(is_element));
    }
    shown
}

/// Whether `ty` is the C++ type `number`, or one of CUDA's vectors of it.
fn is_made_of(ty: Type, number: &str) -> bool {
    let lane = match known::vector(&ty.name) {
        Some(_) if ty.name == number => return true,
        Some((lane, ..)) => known::scalar(lane),
        None => ty.scalar().map(|scalar| (ty.size, scalar)),
    };
    lane.is_some() && lane == known::scalar(number)
}

fn is_number(argument: &str) -> bool {
    known::scalar(argument).is_some() || known::vector(argument).is_some()
}

/// Those of `group` that make up a family, if there is one.
fn family(group: &[&Instance], bindings: &[Binding]) -> Option<Vec<usize>> {
    let positions: Vec<_> = group.iter().map(|instance| instance.position).collect();
    let (kept, mut seen) = (with_known_signs(&positions, bindings), HashSet::new());
    let mut group = group.to_vec();
    group.retain(|instance| {
        // Those for `long` and for `long long` are one to Rust.
        let in_rust = instance.arguments.iter().map(|&argument| match known::scalar(argument) {
            Some(_) => words(argument).concat(),
            None => argument.to_owned(),
        });
        kept.contains(&instance.position) && seen.insert(Vec::from_iter(in_rust))
    });
    let members: Vec<_> = group.iter().map(|instance| instance.position).collect();
    let family = Family::new(&members, bindings).ok()?;

    // One number may follow from another, as a wider sum does. An operation must be asked for.
    let column = |at: usize| group.iter().map(move |instance| instance.arguments[at]);
    let differs = |&at: &usize| column(at).any(|argument| argument != group[0].arguments[at]);
    let differing: Vec<_> = (0..group[0].arguments.len()).filter(differs).collect();
    let are_numbers = differing.iter().all(|&at| column(at).all(is_number));
    (are_numbers || differing.len() <= family.key_count).then_some(members)
}
