//! The distinct types of several files.
//!
//! A header's struct appears once in each file that includes it, and often several times in one
//! file. Each must become one Rust type, or a value could not go from one kernel to the next.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;

use super::File;
use super::layout::AlignEvidence;
use crate::model::{Constness, DefaultValue, Node, Shape, Type};

/// How many members or pointers deep two types of one name are compared. If they differ only
/// further down they become one, and a launch's own check tells them apart.
const DEEPEST: usize = 64;

/// The type of a parameter or a variable.
#[derive(Clone, Copy)]
pub(super) struct Root<'a> {
    pub ty: Type<'a>,
    pub file: &'a File,
    /// Whether it comes from debug types.
    pub is_typed: bool,
}

/// One of the distinct types, as it first appeared.
pub(super) struct Distinct<'a> {
    pub root: Root<'a>,
    /// What all files say of its alignment. Of two that state or ask one, the larger counts.
    pub align: AlignEvidence,
    /// What the files that know its default value agree on.
    pub default: Option<&'a DefaultValue>,
    /// The path of the user's own type, which stands in its place.
    pub own: Option<&'a str>,
    /// Whether the user has said that this enum takes any value.
    pub holds_flags: bool,
}

impl<'a> Distinct<'a> {
    /// Adds what one more file says of it.
    fn learn(&mut self, ty: Type<'a>) {
        let details = &ty.node().details;
        self.align.stated = self.align.stated.max(details.align);
        self.align.asked = self.align.asked.max(details.answers.align);
        self.default = match (self.default, &details.answers.default) {
            (Some(first), Some(other)) if first != other => Some(&DefaultValue::NoConstant),
            (first, other) => first.or(other.as_ref()),
        };
    }
}

pub(super) struct Merged<'a> {
    /// In the order of their first use, so a struct comes before the types of its members.
    pub types: Vec<Distinct<'a>>,
    positions: HashMap<*const Node, usize>,
}

impl<'a> Merged<'a> {
    /// Merges all that `roots` hold or point to.
    pub fn new(mut roots: Vec<Root<'a>>) -> Self {
        let (mut all, mut positions) = (Vec::new(), HashMap::new());
        roots.reverse();
        while let Some(root) = roots.pop() {
            if let Entry::Vacant(position) = positions.entry(address(root.ty)) {
                position.insert(all.len());
                roots.extend(parts(root.ty).into_iter().rev().map(|ty| Root { ty, ..root }));
                all.push(root);
            }
        }

        complete(&mut all);

        // Pointers make cycles, so all types that look alike start as one, and are then split for
        // as long as their parts differ.
        let mut classes = number(all.iter().map(appearance));
        for _ in 0..DEEPEST {
            let class_of = |ty| classes[positions[&address(ty)]];
            let finer = number(all.iter().map(|root| {
                (class_of(root.ty), Vec::from_iter(parts(root.ty).into_iter().map(class_of)))
            }));
            if finer == classes {
                break;
            }
            classes = finer;
        }

        let mut types: Vec<Distinct> = Vec::new();
        for position in positions.values_mut() {
            *position = classes[*position];
        }
        for (root, class) in all.into_iter().zip(classes) {
            if class == types.len() {
                let align = AlignEvidence::default();
                types.push(Distinct { root, align, default: None, own: None, holds_flags: false });
            }
            types[class].learn(root.ty);
        }
        Self { types, positions }
    }

    /// Where `ty` is among [`types`](Self::types).
    pub fn position(&self, ty: Type) -> usize {
        self.positions[&address(ty)]
    }

    /// A text that differs for any two of the types, and does not depend on their order.
    pub fn describe(&self, position: usize) -> String {
        let (mut pending, mut numbers, mut text) = (vec![position], HashMap::new(), String::new());
        while let Some(position) = pending.pop() {
            let next = numbers.len();
            let number = *numbers.entry(position).or_insert(next);
            text += &number.to_string();
            if number == next {
                let root = &self.types[position].root;
                text += &appearance(root);
                pending.extend(parts(root.ty).into_iter().map(|part| self.position(part)));
            }
        }
        text
    }
}

/// A file that only points to a struct may not have its members. Puts the full struct in the place of
/// such a one, where all the full structs of that name look alike.
fn complete(all: &mut [Root]) {
    let name = |root: &Root| (root.ty.details.scope.clone(), root.ty.name.clone());
    let mut full: HashMap<_, Vec<Root>> = HashMap::new();
    for root in all.iter().filter(|root| root.ty.is_composite() && !root.ty.name.is_empty()) {
        full.entry(name(root)).or_default().push(*root);
    }
    let contents = |root: &Root| {
        (appearance(root), Vec::from_iter(parts(root.ty).iter().map(Type::to_string)))
    };
    full.retain(|_, same| same.iter().all(|root| contents(root) == contents(&same[0])));
    for root in all.iter_mut().filter(|root| root.ty.shape == Shape::Unknown && root.is_typed) {
        if let Some(same) = full.get(&name(root)) {
            *root = same[0];
        }
    }
}

fn address(ty: Type) -> *const Node {
    ty.node()
}

/// The types that `ty` holds or points to.
pub(super) fn parts(ty: Type) -> Vec<Type> {
    match ty.shape {
        Shape::Pointer { to: part, .. } | Shape::Array { of: part, .. } => vec![ty.get(part)],
        _ => {
            let members = ty.members().iter().map(|member| member.ty);
            members.chain(ty.details.bits.map(|bits| bits.declared)).map(|id| ty.get(id)).collect()
        }
    }
}

/// All of a type but its parts. Alignment is left out, since a file may not state it.
fn appearance(root: &Root) -> String {
    let ty = root.ty;
    let members: Vec<_> =
        ty.members().iter().map(|member| (member.name.as_str(), member.offset)).collect();
    let shape = match &ty.shape {
        Shape::Pointer { constness, .. } => format!("pointer {}", *constness == Constness::Const),
        Shape::Array { len, .. } => format!("array {len}"),
        Shape::Struct(_) => format!("struct {members:?}"),
        Shape::Union(_) | Shape::Variants(_) => format!("union {members:?}"),
        Shape::Bytes => format!("bytes {}", root.is_typed),
        Shape::Unknown | Shape::Scalar(_) | Shape::Enum(_) => format!("{:?}", ty.shape),
    };
    let bits = ty.details.bits.map(|bits| (bits.first, bits.width));
    format!("{:?}", (&ty.details.scope, &ty.name, ty.size, bits, shape))
}

/// A number for each key, counting the distinct ones in the order in which they first appear.
fn number<K: Eq + Hash>(keys: impl Iterator<Item = K>) -> Vec<usize> {
    let mut numbers = HashMap::new();
    let number_of = |key| {
        let next = numbers.len();
        *numbers.entry(key).or_insert(next)
    };
    keys.map(number_of).collect()
}
