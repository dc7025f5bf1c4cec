//! Kernels that differ only in types, behind one generic method.
//!
//! The kernels' parameters are laid side by side. Each column of types that is not the same in all
//! of them has a type variable, which is what differs: `T` in `Range<T>`. Columns whose variables agree
//! in every kernel share one.

use std::collections::{BTreeMap, HashSet};

use super::choices::Choices;
use super::code::quote;
use super::kernels::{Binding, write_arguments, write_method};
use super::names::{Case, Scope, words};
use super::takes::Takes;
use super::templates::{replace_innermost, what_differs};
use super::writer::{Slot, Writer};
use crate::error::{Error, Result};
use crate::image::mangled::{split_group, split_list, split_scope, template_name};
use crate::image::{known, names};

pub(super) struct Family<'b, 'a> {
    method: String,
    members: Vec<&'b Binding<'a>>,
    /// Each variable's type in each of the members. The first `key_count` choose the kernel.
    variables: Vec<Vec<&'b str>>,
    key_count: usize,
}

impl<'b, 'a> Family<'b, 'a> {
    /// The families that the user has named, and then one for each template that allows it.
    pub fn all_of(
        bindings: &'b [Binding<'a>],
        choices: &Choices,
        methods: &mut Scope,
    ) -> Result<Vec<Self>> {
        let mut families = Vec::new();
        for (name, patterns) in &choices.families {
            if !name.contains(char::is_alphabetic) {
                let problem = format!(
                    "{name:?} cannot be a method's name; give the family one such as \"affine\""
                );
                return Err(Error::Bindings { problem });
            }
            let family = Self::new(name, matching(bindings, patterns)?).map_err(|reason| {
                let problem = format!(
                    "the kernels of the family `{name}` differ in more than their types: {reason}; \
                     name only those that are alike"
                );
                Error::Bindings { problem }
            });
            families.push(family?);
        }
        for (template, instances) in group(bindings.iter(), template_of) {
            let instances = without_repeats(instances);
            let name = template.rsplit("::").next().unwrap_or(&template);
            match Self::new(name, instances.clone()) {
                Ok(family) => families.push(family),
                // `reduce<float, 256>` and `reduce<float, 512>` belong to two families.
                Err(_) => {
                    for (others, members) in group(instances.into_iter(), other_arguments) {
                        families.extend(Self::new(&format!("{name}_{others}"), members));
                    }
                }
            }
        }
        for family in &mut families {
            let name = Case::Snake.spell(&family.method);
            let wanted = if methods.has(&name) { format!("{name}_generic") } else { name };
            family.method = methods.take(&wanted);
        }
        Ok(families)
    }

    /// The family of `members`, or why they are none.
    fn new(name: &str, members: Vec<&'b Binding<'a>>) -> Result<Self, String> {
        let first = members[0];
        let outline = |slot: &Slot| (slot.name.clone(), slot.takes.with_type_name(""));
        for member in &members {
            if !member.slots.iter().map(outline).eq(first.slots.iter().map(outline)) {
                let [first, other] = [first, member].map(|one| one.kernel.signature.name());
                return Err(format!(
                    "the parameters of `{first}` and `{other}` differ in number, name or kind"
                ));
            }
        }
        let mut variables = Vec::new();
        for index in 0..first.slots.len() {
            let column = column(&members, index);
            if column.iter().any(|ty| *ty != column[0]) && !variables.contains(&column) {
                variables.push(column);
            }
        }
        let mut seen = BTreeMap::new();
        for (row, member) in members.iter().enumerate() {
            let types: Vec<_> = variables.iter().map(|variable| variable[row]).collect();
            if let Some(earlier) = seen.insert(types, member) {
                let [earlier, later] = [earlier, member].map(|one| one.kernel.signature.name());
                return Err(format!("`{earlier}` and `{later}` take the same types"));
            }
        }
        if variables.is_empty() {
            return Err(format!("`{}` is the only one", first.kernel.signature.name()));
        }
        // Where one variable is enough to choose the kernel, the others follow from it. A buffer's
        // element is preferred, since that is what callers are generic in.
        let is_element = |variable: &Vec<&str>| {
            let mut slots = first.slots.iter().enumerate();
            slots.any(|(index, slot)| {
                matches!(slot.takes, Takes::Pointer { .. }) && column(&members, index) == *variable
            })
        };
        let deciding = (0..variables.len())
            .filter(|&at| HashSet::<_>::from_iter(&variables[at]).len() == members.len())
            .min_by_key(|&at| !is_element(&variables[at]));
        let mut key_count = variables.len();
        if let Some(at) = deciding {
            variables[..=at].rotate_right(1);
            key_count = 1;
        }
        Ok(Self { method: name.to_owned(), members, variables, key_count })
    }

    pub fn write(&self, writer: &mut Writer) {
        let (method, first) = (&self.method, self.members[0]);
        let element_trait = writer.types.take(&Case::Camel.spell(&format!("{method}_element")));
        let constant = method.to_ascii_uppercase();
        let keys: Vec<_> = (1..=self.key_count)
            .map(|n| writer.type_parameter(&if n == 1 { "T".to_owned() } else { format!("T{n}") }))
            .collect();
        let bound = with_arguments(&element_trait, &keys[1..]);
        let variable_of =
            |index| self.variables.iter().position(|v| *v == column(&self.members, index));

        // A type that follows from the element is called after the first parameter that has it.
        let mut trait_items = Scope::reserving(&[&constant]);
        let mut associated = Vec::new();
        for variable in self.key_count..self.variables.len() {
            let index = (0..first.slots.len()).find(|&index| variable_of(index) == Some(variable));
            let name = &first.slots[index.unwrap_or(0)].name;
            associated.push((trait_items.take(&Case::Camel.spell(name)), name));
        }
        self.write_trait(&element_trait, &keys, &associated, writer);

        let mut slots = first.slots.clone();
        for (index, slot) in slots.iter_mut().enumerate() {
            let Some(variable) = variable_of(index) else { continue };
            let name = keys.get(variable).cloned().unwrap_or_else(|| {
                format!("<{} as {bound}>::{}", keys[0], associated[variable - keys.len()].0)
            });
            let in_first = slot.takes.type_name().unwrap_or("");
            let ty = replace_innermost(in_first, self.variables[variable][0], &name);
            slot.declaration =
                format!("{} in {}", slot.declaration, quote(first.kernel.signature.name()));
            (slot.takes, slot.varies) = (slot.takes.with_type_name(&ty), true);
        }
        let arguments = write_arguments(method, &slots, writer);
        let mut generics = vec![format!("{}: {bound}", keys[0])];
        generics.extend(keys[1..].iter().map(|key| format!("{key}: device_repr::DeviceLayout")));
        let members: Vec<_> =
            self.members.iter().map(|m| format!("[`Self::{}`]", m.method)).collect();
        writer.code.add("\nimpl Kernels {");
        writer.code.add_doc("Launches the kernel of this family that takes these types.");
        writer.code.add_doc(format!("The family is {}.", members.join(", ")));
        let id = format!("<{} as {bound}>::{constant}", keys[0]);
        write_method(method, &generics, &arguments, &slots, &id, writer);
        writer.code.add("}");
    }

    /// `associated` has the name of each type that follows from the keys, and of its parameter.
    fn write_trait(
        &self,
        name: &str,
        keys: &[String],
        associated: &[(String, &String)],
        writer: &mut Writer,
    ) {
        const PLAIN: &str = "device_repr::DeviceLayout + core::marker::Copy";
        let (method, code) = (&self.method, &mut writer.code);
        let constant = method.to_ascii_uppercase();
        let constant = format!("const {constant}: device_repr::bindings::KernelId<Kernels>");
        code.blank_line();
        code.add_doc(format!("The types for which [`Kernels::{method}`] has a kernel."));
        code.add(format!(
            "#[diagnostic::on_unimplemented(message = \"`{method}` has no kernel for `{{Self}}`\")]"
        ));
        code.add(format!("pub trait {}: {PLAIN} {{", with_arguments(name, &keys[1..])));
        for (associated, parameter) in associated {
            code.add_doc(format!("The type in which `{parameter}` differs."));
            code.add(format!("type {associated}: {PLAIN};"));
        }
        code.add(format!("/// The kernel for these types.\n{constant};\n}}"));
        for (row, member) in self.members.iter().enumerate() {
            let types: Vec<_> = self.variables.iter().map(|types| types[row].to_owned()).collect();
            let (keys, following) = types.split_at(self.key_count);
            code.add(format!("\nimpl {} for {} {{", with_arguments(name, &keys[1..]), keys[0]));
            for ((associated, _), ty) in associated.iter().zip(following) {
                code.add(format!("type {associated} = {ty};"));
            }
            code.add(format!("{constant} = Kernels::{};\n}}", member.constant()));
        }
    }
}

fn with_arguments(name: &str, arguments: &[String]) -> String {
    if arguments.is_empty() { name.to_owned() } else { format!("{name}<{}>", arguments.join(", ")) }
}

/// What differs in the type of parameter `index`, for each of `members`.
fn column<'b>(members: &[&'b Binding], index: usize) -> Vec<&'b str> {
    let types = members.iter().map(|member| member.slots[index].takes.type_name().unwrap_or(""));
    what_differs(types.collect())
}

/// The kernels whose name, in C++ or in Rust, fits one of `patterns`. A `*` stands for any text.
fn matching<'b, 'a>(
    bindings: &'b [Binding<'a>],
    patterns: &[String],
) -> Result<Vec<&'b Binding<'a>>> {
    let fits = |binding: &Binding, pattern: &str| {
        [binding.kernel.signature.name(), &binding.method].iter().any(|name| {
            match pattern.split_once('*') {
                Some((start, end)) => {
                    name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
                }
                None => *name == pattern,
            }
        })
    };
    let unmatched = patterns.iter().find(|p| !bindings.iter().any(|binding| fits(binding, p)));
    if patterns.is_empty() || unmatched.is_some() {
        let known = bindings.iter().map(|binding| binding.kernel.signature.name());
        return Err(names::unknown("kernel", unmatched.map_or("", String::as_str), known));
    }
    Ok(bindings.iter().filter(|binding| patterns.iter().any(|p| fits(binding, p))).collect())
}

/// The `bindings` that have a key, by that key.
fn group<'b, 'a>(
    bindings: impl Iterator<Item = &'b Binding<'a>>,
    key_of: fn(&str) -> Option<String>,
) -> BTreeMap<String, Vec<&'b Binding<'a>>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for binding in bindings {
        if let Some(key) = key_of(binding.kernel.signature.name()) {
            groups.entry(key).or_default().push(binding);
        }
    }
    groups
}

/// The first of those instances that are alike to Rust: one from each of several files, or those for
/// `long` and for `long long`.
fn without_repeats<'b, 'a>(mut instances: Vec<&'b Binding<'a>>) -> Vec<&'b Binding<'a>> {
    let mut seen = HashSet::new();
    instances.retain(|binding| {
        let name = binding.kernel.signature.name();
        let arguments = split_group(name, '<', '>').map_or("", |(_, arguments)| arguments);
        let in_rust = split_list(arguments).map(|argument| match known::scalar(argument) {
            Some(_) => words(argument).concat(),
            None => argument.to_owned(),
        });
        // Each file has kernels of its own in an anonymous namespace.
        seen.insert(Vec::from_iter(in_rust)) || name.contains("(anonymous namespace)")
    });
    instances
}

/// `ns::scale` for `ns::scale<float>`.
fn template_of(name: &str) -> Option<String> {
    let (scope, own) = split_scope(name);
    split_group(own, '<', '>')?;
    Some([scope, vec![template_name(own).to_owned()]].concat().join("::"))
}

/// The template arguments that are no types of numbers, in words: `add_256` for `f<float, Add, 256>`.
fn other_arguments(name: &str) -> Option<String> {
    let (_, arguments) = split_group(name, '<', '>')?;
    let is_number_type =
        |text: &str| known::scalar(text).is_some() || known::vector(text).is_some();
    let others = split_list(arguments).filter(|argument| !is_number_type(argument));
    let others: Vec<_> = others.flat_map(words).collect();
    // Past a few, as in a library's internals, the name would help no one.
    if (1..=4).contains(&others.len()) { Some(others.join("_")) } else { None }
}
