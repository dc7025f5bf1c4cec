//! The names of the methods that launch kernels. All are chosen together, so that no name passes from
//! a generic method to a kernel that is added, or back.

use super::File;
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
    files: &[File],
    scope: &mut Scope,
) -> Vec<String> {
    // Each wish comes with its number of parameters, if that is known.
    let mut all = Vec::new();
    for binding in &*bindings {
        all.push((kernel_wish(binding, files), Some(binding.slots.len())));
    }
    for (name, _) in &choices.families {
        let names = [name, &format!("{name}_generic")].map(|name| Case::Snake.spell(name));
        all.push((Wish { names: names.into(), is_exact: false, past: Vec::new() }, None));
    }
    for set in sets {
        let first = &bindings[set.members[0]];
        all.push((set_wish(set, &files[first.kernel.file]), Some(first.slots.len())));
    }
    let (wishes, counts): (Vec<_>, Vec<_>) = all.into_iter().unzip();
    let are_alike = |a: usize, b: usize| counts[a].zip(counts[b]).is_none_or(|(a, b)| a == b);
    let mut names = scope.grant(&wishes, are_alike).into_iter();
    for (binding, name) in bindings.iter_mut().zip(&mut names) {
        binding.method = name;
    }
    names.collect()
}

fn kernel_wish(binding: &Binding, files: &[File]) -> Wish {
    let signature = binding.kernel.signature;
    let types = (0..binding.slots.len()).map(|index| signature.type_of(index).to_string());
    let subject = Subject {
        qualified: &binding.name,
        file: &files[binding.kernel.file],
        parameters: &Vec::from_iter(types).join(", "),
        rest: &demangle(signature.mangled_name()).unwrap_or_default(),
    };
    subject.wish(Case::Snake)
}

fn set_wish(set: &Set, file: &File) -> Wish {
    let qualified = &format!("{}<{}>", set.template, set.fixed.join(", "));
    let mut wish =
        Subject { qualified, file, parameters: "", rest: &set.parameters }.wish(Case::Snake);
    wish.names.insert(1, Case::Snake.spell(&format!("{}_generic", wish.names[0])));
    // It is `reduce` until `reduce<float, 512>` joins `reduce<float, 256>`, and then `reduce_256`.
    let bare = set.bare_name();
    if set.has_siblings {
        wish.past.push(bare);
    } else {
        wish.names.insert(0, bare);
    }
    wish
}
