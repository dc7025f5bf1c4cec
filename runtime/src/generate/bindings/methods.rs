//! The names of the methods that launch kernels. All are chosen together, so that no name passes from
//! a generic method to a kernel that is added, or back.

use super::Kernel;
use super::choices::Choices;
use super::instances::Set;
use super::kernels::Binding;
use super::names::{Case, Subject};
use super::scope::{Scope, Wish};
use crate::image::mangled::demangle;

/// Names each of `bindings`, and returns the methods of the user's families and then of `sets`.
pub(super) fn name_all(
    bindings: &mut [Binding],
    choices: &Choices,
    sets: &[Set],
    scope: &mut Scope,
) -> Vec<String> {
    let mut wishes: Vec<_> = bindings.iter().map(|binding| kernel_wish(binding.kernel)).collect();
    for (name, _) in &choices.families {
        let names = [name, &format!("{name}_generic")].map(|name| Case::Snake.spell(name));
        wishes.push(Wish { names: names.into(), ..Wish::default() });
    }
    wishes.extend(sets.iter().map(|set| set.wish.clone()));
    let mut names = scope.grant(wishes).into_iter();
    for (binding, name) in bindings.iter_mut().zip(&mut names) {
        binding.method = name;
    }
    names.collect()
}

/// The names that the method of `kernel` could have.
pub(super) fn kernel_wish(kernel: Kernel) -> Wish {
    let types = Vec::from_iter(kernel.parameter_types().map(|ty| ty.to_string()));
    let subject = Subject {
        qualified: &kernel.name(),
        file: kernel.file,
        parameters: &types.join(", "),
        rest: &demangle(kernel.signature.mangled_name()).unwrap_or_default(),
    };
    Wish { parameter_count: Some(types.len()), ..subject.wish(Case::Snake) }
}
