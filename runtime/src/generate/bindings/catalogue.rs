//! All of the kernels' types, with their Rust names.

use std::collections::{HashMap, HashSet};

use super::choices::{self, Choices};
use super::entry::{Entry, Form};
use super::fields::anonymous_name;
use super::merge::{Distinct, Merged, Root, parts};
use super::names::{Case, Subject};
use super::rust_type::RustType;
use super::scope::Scope;
use super::templates::{self, Instance};
use super::{Kernel, Variable};
use crate::error::Result;
use crate::image::known;
use crate::model::{Shape, Through, Type};
use crate::report::Evidence;

/// The most pointers and arrays around one type. A damaged file can make a pointer point to itself.
const MOST_WRAPPERS: usize = 32;

pub(super) struct Catalogue<'a> {
    merged: Merged<'a>,
    /// One for each of the merged types.
    pub entries: Vec<Entry<'a>>,
    /// Their positions, each after those of the types that it holds.
    order: Vec<usize>,
}

impl<'a> Catalogue<'a> {
    /// The types that `kernels` and `variables` use, with names from `scope`.
    pub fn new(
        kernels: &[Kernel<'a>],
        variables: &[Variable<'a>],
        choices: &'a Choices,
        scope: &mut Scope,
    ) -> Result<Self> {
        let mut roots = Vec::new();
        for &Kernel { signature, file } in kernels {
            for (index, parameter) in signature.parameters().iter().enumerate() {
                let is_typed = parameter.is_typed();
                roots.push(Root { ty: signature.type_of(index), file, is_typed });
            }
        }
        for &Variable { signature, file } in variables {
            let is_typed = signature.evidence() == Evidence::Typed;
            roots.push(Root { ty: signature.ty(), file, is_typed });
        }
        let mut merged = Merged::new(roots.clone());
        add_align_evidence(&mut merged, kernels, variables);
        choices::apply(choices, &mut merged)?;

        let mut entries: Vec<Option<Entry>> = merged.types.iter().map(|_| None).collect();
        let order = members_first(&merged);
        for &position in &order {
            let entry_of = |ty: Type| entries[merged.position(ty)].as_ref();
            entries[position] = Some(Entry::new(&merged.types[position], &entry_of));
        }
        let entries = entries.into_iter().flatten().collect();
        let mut catalogue = Self { merged, entries, order };
        catalogue.mark_used(roots.iter().map(|root| root.ty).collect());
        catalogue.name_types(scope);
        catalogue.make_generic(scope);
        Ok(catalogue)
    }

    /// Marks the types in `pending`, and all that those hold or point to in Rust.
    fn mark_used(&mut self, mut pending: Vec<Type<'a>>) {
        while let Some(ty) = pending.pop() {
            let entry = &mut self.entries[self.merged.position(ty)];
            if !std::mem::replace(&mut entry.is_used, true) {
                pending.extend(entry.parts());
            }
        }
    }

    fn name_types(&mut self, scope: &mut Scope) {
        let declared = (0..self.entries.len()).filter(|&at| self.entries[at].is_declared());
        let named: Vec<_> = declared.filter(|&at| !self.entries[at].ty.name.is_empty()).collect();
        let qualified: Vec<_> = named.iter().map(|&at| qualified(self.entries[at].ty)).collect();
        let mut namesakes: HashMap<&str, usize> = HashMap::new();
        for name in &qualified {
            *namesakes.entry(name).or_default() += 1;
        }
        let wishes = named.iter().zip(&qualified).map(|(&at, qualified)| {
            let file = self.merged.types[at].root.file;
            let rest = if namesakes[&**qualified] > 1 { &self.merged.describe(at) } else { "" };
            Subject { qualified, file, parameters: "", rest }.wish(Case::Camel)
        });
        // rustc does not always refuse one type in another's place: think of `Edge::Wrap as i32`.
        let names = scope.grant(wishes);
        for (&at, name) in named.iter().zip(names) {
            self.entries[at].name = name;
        }

        // An anonymous type is called after the first member that has it.
        for at in 0..self.entries.len() {
            if self.entries[at].is_declared() && self.entries[at].name.is_empty() {
                self.entries[at].name = scope.take_type("Anonymous", &self.merged.describe(at));
            }
            let ty = self.entries[at].ty;
            for member in ty.members() {
                let inner =
                    self.merged.position(ty.get(member.ty).innermost(Through::ArraysAndPointers));
                if self.entries[inner].is_declared() && self.entries[inner].name.is_empty() {
                    let own = if member.name.is_anonymous() {
                        &anonymous_name(ty, member)
                    } else {
                        member.name.as_str()
                    };
                    let name = format!("{}{}", self.entries[at].name, Case::Camel.spell(own));
                    self.entries[inner].name = scope.take_type(&name, own);
                }
            }
        }
    }

    /// Structs that hold instances look alike only once those are generic, so this takes rounds.
    fn make_generic(&mut self, scope: &mut Scope) {
        loop {
            let groups = templates::find(self);
            if groups.is_empty() {
                return;
            }
            let wishes = groups.iter().map(|group| {
                let first = group.instances[0].0;
                let file = self.merged.types[first].root.file;
                let rest = &self.entries[first].name;
                Subject { qualified: &group.qualified, file, parameters: "", rest }
                    .wish(Case::Camel)
            });
            let names = scope.grant(wishes);
            let parameter = scope.unused("T");
            for (group, template) in groups.into_iter().zip(names) {
                for (number, (position, argument)) in group.instances.into_iter().enumerate() {
                    self.entries[position].instance = Some(Instance {
                        template: template.clone(),
                        parameter: parameter.clone(),
                        argument,
                        varies: group.varies.clone(),
                        is_first: number == 0,
                    });
                }
            }
        }
    }

    pub fn entry(&self, ty: Type) -> &Entry<'a> {
        &self.entries[self.merged.position(ty)]
    }

    /// What the bindings declare: structs, unions, enums, and aliases of the user's own types.
    ///
    /// Each comes after its members. rustc then has their layouts already, and does not reach its
    /// recursion limit in a deep struct.
    pub fn declared(&self) -> impl Iterator<Item = &Entry<'a>> {
        let entries = self.order.iter().map(|&at| &self.entries[at]);
        entries.filter(|entry| entry.is_declared() && entry.is_used)
    }

    /// The Rust type for `ty`, or `None` if there is none, as for `void`.
    pub fn spell(&self, ty: Type) -> Option<RustType> {
        self.spell_within(ty, MOST_WRAPPERS)
    }

    fn spell_within(&self, ty: Type, wrappers_left: usize) -> Option<RustType> {
        let entry = self.entry(ty);
        // Not by its alias, since two C++ types may be replaced by one.
        if let Some(path) = entry.own {
            return Some(RustType::named(path));
        }
        if let Some(Instance { template, argument, .. }) = &entry.instance {
            return Some(argument.clone().in_generic(template));
        }
        if entry.is_declared() {
            return Some(RustType::named(&entry.name));
        }
        let inner = |id| self.spell_within(ty.get(id), wrappers_left.checked_sub(1)?);
        match (&entry.form, &ty.shape) {
            (Form::Builtin(path), _) => Some(RustType::named(path)),
            (Form::Array, &Shape::Array { of, len }) => Some(inner(of)?.in_array(len)),
            (Form::Pointer, _) => {
                // A `CUdeviceptr` has no pointee.
                let to = ty.pointee().and_then(|(to, _)| inner(to.id));
                Some(to.unwrap_or_else(RustType::void).in_generic("device_repr::DevicePointer"))
            }
            _ => None,
        }
    }

    /// The Rust types of which any bytes are known to be a valid value.
    pub fn any_bytes_types(&self) -> HashSet<RustType> {
        let entries = self.entries.iter().filter(|entry| entry.traits.any_bytes);
        entries.filter_map(|entry| self.spell(entry.ty)).collect()
    }

    /// Whether a parameter of type `ty` has a pointer that can only be given a raw address.
    pub fn needs_raw_address(&self, ty: Type) -> bool {
        let (mut pending, mut seen) = (vec![(ty, true)], HashSet::new());
        while let Some((ty, is_within_borrowed)) = pending.pop() {
            let entry = self.entry(ty);
            let takes_buffers = is_within_borrowed && entry.own.is_none();
            if matches!(entry.form, Form::Pointer) {
                if !takes_buffers {
                    return true;
                }
            } else if ty.size > 0 && seen.insert((self.merged.position(ty), takes_buffers)) {
                let passes_on = entry.can_borrow || matches!(entry.form, Form::Array);
                let parts = entry.parts().into_iter();
                pending.extend(parts.map(|part| (part, takes_buffers && passes_on)));
            }
        }
        false
    }

    /// Whether `ty` is, holds or points to a type of the user's own.
    pub fn leads_to_own_type(&self, ty: Type) -> bool {
        let (mut pending, mut seen) = (vec![ty], HashSet::new());
        while let Some(ty) = pending.pop() {
            if self.entry(ty).own.is_some() {
                return true;
            }
            if seen.insert(self.merged.position(ty)) {
                pending.extend(parts(ty));
            }
        }
        false
    }
}

/// Adds what CUDA's vectors, the parameters and the variables show of their types' alignments.
fn add_align_evidence(merged: &mut Merged, kernels: &[Kernel], variables: &[Variable]) {
    for Distinct { root: Root { ty, .. }, align, .. } in &mut merged.types {
        let vector = known::vector(&ty.name).filter(|_| ty.details.scope.is_empty());
        align.stated = align.stated.or(vector.map(|(_, _, align)| align));
    }
    for kernel in kernels {
        for (ty, parameter) in kernel.parameter_types().zip(kernel.signature.parameters()) {
            let position = merged.position(ty);
            let exact = &mut merged.types[position].align.exact;
            *exact = exact.or(parameter.align());
        }
    }
    for Variable { signature, .. } in variables {
        let position = merged.position(signature.ty().innermost(Through::Arrays));
        let at_most = &mut merged.types[position].align.at_most;
        *at_most = [*at_most, signature.declared.align].into_iter().flatten().min();
    }
}

/// The positions of all types, each after those that it holds by value.
fn members_first(merged: &Merged) -> Vec<usize> {
    fn visit(merged: &Merged, position: usize, is_seen: &mut [bool], order: &mut Vec<usize>) {
        if std::mem::replace(&mut is_seen[position], true) {
            return;
        }
        let ty = merged.types[position].root.ty;
        if ty.pointee().is_none() {
            for part in parts(ty) {
                visit(merged, merged.position(part), is_seen, order);
            }
        }
        order.push(position);
    }

    let (mut is_seen, mut order) = (vec![false; merged.types.len()], Vec::new());
    for position in 0..merged.types.len() {
        visit(merged, position, &mut is_seen, &mut order);
    }
    order
}

/// The name of `ty` with its namespaces and classes.
pub(super) fn qualified(ty: Type) -> String {
    let scope: String = ty.details.scope.iter().map(|name| format!("{name}::")).collect();
    format!("{scope}{ty}")
}
