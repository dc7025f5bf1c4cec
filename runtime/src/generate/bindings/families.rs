//! Kernels that differ only in types, behind one generic method.
//!
//! The kernels' parameters are laid side by side. Each column of types that is not the same in all
//! of them has a type variable, which is what differs: `T` in `Range<T>`. Columns whose variables agree
//! in every kernel share one.

use std::collections::{HashMap, HashSet};

use super::choices::Choices;
use super::code::{Code, quote, with_arguments};
use super::instances::Set;
use super::kernels::{Binding, KERNEL_ID, write_arguments};
use super::launch_method::Method;
use super::names::{Case, words};
use super::rust_type::{RustType, what_differs};
use super::scope::Scope;
use super::takes::Takes;
use super::writer::{Slot, Writer};
use crate::error::{Error, Result};
use crate::image::names;
use crate::model::{Scalar, Through};

pub(super) struct Family<'b, 'a> {
    members: Vec<&'b Binding<'a>>,
    /// For each parameter, what differs in its type in each of the members.
    columns: Vec<Vec<RustType>>,
    /// The first parameter that has each variable. The first `key_count` choose the kernel.
    variables: Vec<usize>,
    pub key_count: usize,
}

impl<'b, 'a> Family<'b, 'a> {
    /// The families that the user has named, and then one for each of `sets`, with their `methods`.
    /// Those come in that order, and `warnings` gets what is left out.
    pub fn all_of(
        bindings: &'b [Binding<'a>],
        choices: &Choices,
        sets: &[Set],
        methods: Vec<String>,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<(String, Self)>> {
        let (mut methods, mut families) = (methods.into_iter(), Vec::new());
        for ((name, patterns), method) in choices.families.iter().zip(&mut methods) {
            if !name.contains(char::is_alphabetic) {
                let problem = format!(
                    "{name:?} cannot be a method's name; give the family one such as \"affine\""
                );
                return Err(Error::Bindings { problem });
            }
            let matching = matching(bindings, patterns)?;
            let members = with_known_signs(&matching, bindings);
            for &position in matching.iter().filter(|position| !members.contains(position)) {
                let (kernel, name) = (quote(&bindings[position].name), quote(name));
                warnings.push(format!(
                    "{kernel} is left out of the family {name}: no Rust integer is known to have the \
                     sign of its element; for a `char`, write `signed char` or `unsigned char`."
                ));
            }
            let family = Self::new(&members, bindings).map_err(|reason| {
                let problem = format!(
                    "the kernels of the family `{name}` differ in more than their types: {reason}; \
                     name only those that are alike"
                );
                Error::Bindings { problem }
            });
            families.push((method, family?));
        }
        for (set, method) in sets.iter().zip(methods) {
            families.extend(Self::new(&set.members, bindings).map(|family| (method, family)));
        }
        Ok(families)
    }

    /// The family of the `bindings` at `positions`, or why they are none.
    pub fn new(positions: &[usize], bindings: &'b [Binding<'a>]) -> Result<Self, String> {
        let members: Vec<_> = positions.iter().map(|&position| &bindings[position]).collect();
        let first = *members.first().ok_or("none has an element of a known sign")?;
        let outline = |slot: &Slot| (slot.name.clone(), slot.takes.outline());
        for member in &members {
            if !member.slots.iter().map(outline).eq(first.slots.iter().map(outline)) {
                let [first, other] = [first, member].map(|one| &one.name);
                return Err(format!(
                    "the parameters of `{first}` and `{other}` differ in number, name or kind"
                ));
            }
        }
        let column = |index: usize| {
            let types = members.iter().filter_map(|member| member.slots[index].takes.rust_type());
            what_differs(types.cloned().collect())
        };
        let columns: Vec<_> = (0..first.slots.len()).map(column).collect();
        let distinct_types = |index: usize| HashSet::<_>::from_iter(&columns[index]).len();
        let is_variable =
            |&at: &usize| distinct_types(at) > 1 && !columns[..at].contains(&columns[at]);
        let mut variables: Vec<_> = (0..columns.len()).filter(is_variable).collect();
        let mut seen = HashMap::new();
        for (row, member) in members.iter().enumerate() {
            let types: Vec<_> = variables.iter().map(|&index| &columns[index][row]).collect();
            if let Some(earlier) = seen.insert(types, member) {
                let [earlier, later] = [earlier, member].map(|one| &one.name);
                return Err(format!("`{earlier}` and `{later}` take the same types"));
            }
        }
        if variables.is_empty() {
            return Err(format!("`{}` is the only one", first.name));
        }
        // Where one variable is enough to choose the kernel, the others follow from it. A buffer's
        // element is preferred, since that is what callers are generic in.
        let is_element = |index: usize| {
            let mut uses =
                first.slots.iter().zip(&columns).filter(|(_, own)| **own == columns[index]);
            uses.any(|(slot, _)| matches!(slot.takes, Takes::Pointer { .. }))
        };
        let deciding = (0..variables.len())
            .filter(|&at| distinct_types(variables[at]) == members.len())
            .min_by_key(|&at| !is_element(variables[at]));
        let mut key_count = variables.len();
        if let Some(at) = deciding {
            variables[..=at].rotate_right(1);
            key_count = 1;
        }
        Ok(Self { members, columns, variables, key_count })
    }

    /// Writes its part of `Kernels`. Any bytes are a valid value of each of `any_bytes`.
    pub fn write(
        &self,
        method: &str,
        any_bytes: &HashSet<RustType>,
        writer: &mut Writer,
    ) -> Method {
        let first = self.members[0];
        let element_trait = Case::Camel.spell(&format!("{method}_element"));
        let element_trait = writer.types.take_type(&element_trait, method);
        let constant = method.to_ascii_uppercase();
        let keys = self.keys(writer);
        let bound = with_arguments(&element_trait, &keys[1..]);

        // A type that follows from the element is called after the first parameter that has it.
        let mut trait_items = Scope::reserving(&[&constant]);
        let mut associated = Vec::new();
        for &index in &self.variables[self.key_count..] {
            let name = &first.slots[index].name;
            associated.push((trait_items.take_type(&Case::Camel.spell(name), name), name));
        }
        self.write_trait(method, &element_trait, &bound, &associated, any_bytes, &mut writer.code);

        let following =
            associated.iter().map(|(name, _)| format!("<{} as {bound}>::{name}", keys[0]));
        let mut slots = first.slots.clone();
        for (&index, name) in self.variables.iter().zip(keys.iter().cloned().chain(following)) {
            let variable = &self.columns[index];
            for (slot, _) in slots.iter_mut().zip(&self.columns).filter(|(_, own)| *own == variable)
            {
                slot.declaration = format!("{} in {}", slot.declaration, quote(&first.name));
                slot.takes = slot.takes.map(|ty| ty.replace(&variable[0], &name));
                slot.varies = true;
            }
        }
        let arguments = write_arguments(method, &slots, writer);
        let mut generics = vec![(keys[0].clone(), bound.clone())];
        generics.extend(
            keys[1..].iter().map(|key| (key.clone(), "device_repr::DeviceLayout".to_owned())),
        );
        let members: Vec<_> =
            self.members.iter().map(|m| format!("[`Self::{}`]", m.method)).collect();
        let id = format!("<{} as {bound}>::{constant}", keys[0]);
        let method = Method { name: method.to_owned(), generics, arguments, id };
        writer.code.add_block("\nimpl Kernels", |code| {
            method.write_unsafe(code, |code| {
                code.add_doc("Launches the kernel of this family that takes these types.");
                code.add_doc(format!("The family is {}.", members.join(", ")));
            });
        });
        method
    }

    /// The safe form of its `method`, unless no kernel can be checked. If only some can, this writes a
    /// trait for their elements.
    pub fn safe_method(&self, method: &Method, writer: &mut Writer) -> Option<Method> {
        let rows = (0..self.members.len()).filter(|&row| self.members[row].obstacle.is_none());
        let (rows, mut method) = (Vec::from_iter(rows), method.clone());
        if rows.is_empty() || rows.len() == self.members.len() {
            return (!rows.is_empty()).then_some(method);
        }
        let (name, keys) = (&method.name, self.keys(writer));
        let safe_trait = Case::Camel.spell(&format!("safe_{name}_element"));
        let safe_trait = writer.types.take_type(&safe_trait, name);
        let bound = with_arguments(&safe_trait, &keys[1..]);
        let Writer { code, safe_kernels, .. } = writer;
        code.blank_line();
        code.add_doc(format!("The types for which [`{safe_kernels}::{name}`] has a kernel."));
        code.add(format!(
            "#[diagnostic::on_unimplemented(
                message = \"`{name}` has no kernel for `{{Self}}` that can be checked\",
                note = \"the documentation of `{safe_kernels}` says why a kernel has no safe method\"
            )]
            pub trait {bound}: {} {{}}",
            method.generics[0].1
        ));
        for row in rows {
            let keys = &self.types_of(row)[..self.key_count];
            code.add(format!(
                "impl {} for {} {{}}",
                with_arguments(&safe_trait, &keys[1..]),
                keys[0]
            ));
        }
        method.generics[0].1 = bound;
        Some(method)
    }

    /// The names of the type parameters that choose the kernel.
    fn keys(&self, writer: &Writer) -> Vec<String> {
        let wanted = |n| if n == 1 { "T".to_owned() } else { format!("T{n}") };
        (1..=self.key_count).map(|n| writer.types.unused(&wanted(n))).collect()
    }

    /// What each variable is in the member at `row`.
    fn types_of(&self, row: usize) -> Vec<String> {
        self.variables.iter().map(|&at| self.columns[at][row].to_string()).collect()
    }

    /// `generic` is the trait's `name` with its parameters. `associated` has the name of each type
    /// that follows from the keys, and of its parameter.
    fn write_trait(
        &self,
        method: &str,
        name: &str,
        generic: &str,
        associated: &[(String, &String)],
        any_bytes: &HashSet<RustType>,
        code: &mut Code,
    ) {
        // Where it holds for all, generic code can lend a safe method `&mut` buffers with no other bound.
        let bounds = |variable: usize| {
            let are_any =
                self.columns[self.variables[variable]].iter().all(|ty| any_bytes.contains(ty));
            let any = if are_any { " + device_repr::bindings::AnyBytes" } else { "" };
            format!("device_repr::DeviceLayout + core::marker::Copy{any}")
        };
        let constant = format!("const {}: {KERNEL_ID}<Kernels>", method.to_ascii_uppercase());
        code.blank_line();
        code.add_doc(format!("The types for which [`Kernels::{method}`] has a kernel."));
        code.add(format!(
            "#[diagnostic::on_unimplemented(message = \"`{method}` has no kernel for `{{Self}}`\")]"
        ));
        code.add_block(format!("pub trait {generic}: {}", bounds(0)), |code| {
            for (variable, (associated, parameter)) in (self.key_count..).zip(associated) {
                code.add_doc(format!("The type in which `{parameter}` differs."));
                code.add(format!("type {associated}: {};", bounds(variable)));
            }
            code.add(format!("/// The kernel for these types.\n{constant};"));
        });
        for (row, member) in self.members.iter().enumerate() {
            let types = self.types_of(row);
            let (keys, following) = types.split_at(self.key_count);
            let head = format!("\nimpl {} for {}", with_arguments(name, &keys[1..]), keys[0]);
            code.add_block(head, |code| {
                for ((associated, _), ty) in associated.iter().zip(following) {
                    code.add(format!("type {associated} = {ty};"));
                }
                code.add(format!("{constant} = Kernels::{};", member.constant()));
            });
        }
    }
}

/// Those of the `bindings` at `positions` that a Rust type may choose. A plain `char` is `u8` to Rust
/// and mostly has a sign, so `u8` must not lead to its kernel.
pub(super) fn with_known_signs(positions: &[usize], bindings: &[Binding]) -> Vec<usize> {
    let parameter = |position: usize, index| {
        let Binding { kernel, slots, .. } = &bindings[position];
        let is_typed = slots.get(index).is_some_and(|slot: &Slot| slot.takes.rust_type().is_some());
        is_typed.then(|| kernel.signature.type_of(index).innermost(Through::ArraysAndPointers))
    };
    let has_no_sign = |position, index| {
        parameter(position, index).is_some_and(|ty| {
            ty.scalar() == Some(Scalar::Integer) || words(&ty.name).iter().any(|w| w == "char")
        })
    };
    // A `const char*` that all of them take chooses nothing.
    let chooses = |index| {
        let name = |position| parameter(position, index).map(|ty| &ty.node().name);
        positions.iter().any(|&position| name(position) != name(positions[0]))
    };
    let is_known = |&position: &usize| {
        !(0..bindings[position].slots.len()).any(|at| has_no_sign(position, at) && chooses(at))
    };
    positions.iter().copied().filter(is_known).collect()
}

/// Whether `name` fits `pattern`, in which one `*` stands for any text.
pub(super) fn fits(name: &str, pattern: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == pattern,
    }
}

/// The positions of the kernels whose name, in C++ or in Rust, fits one of `patterns`.
fn matching(bindings: &[Binding], patterns: &[String]) -> Result<Vec<usize>> {
    let fits = |binding: &Binding, pattern: &str| {
        [&binding.name, &binding.method].iter().any(|name| fits(name, pattern))
    };
    let unmatched = patterns.iter().find(|p| !bindings.iter().any(|binding| fits(binding, p)));
    if patterns.is_empty() || unmatched.is_some() {
        let known = bindings.iter().map(|binding| binding.name.as_str());
        return Err(names::unknown("kernel", unmatched.map_or("", String::as_str), known));
    }
    let is_matched = |&at: &usize| patterns.iter().any(|pattern| fits(&bindings[at], pattern));
    Ok((0..bindings.len()).filter(is_matched).collect())
}
