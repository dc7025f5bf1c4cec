//! Whether two builds of one kernel take the same arguments, or two builds of one variable hold
//! the same type. What either does not show is no difference.

use std::collections::HashSet;
use std::fmt::Display;

use crate::image::architecture::Architecture;
use crate::image::ptx::Declared;
use crate::image::{Signature, SymbolSignature};
use crate::model::{Id, Member, Shape, Type};
use crate::report::Evidence;

/// The most types and fields that are compared for one kernel, since pointers can lead anywhere.
const STEPS: usize = 4096;

/// "`subject` `first` for one architecture and `second` for the other".
pub(super) struct Difference {
    subject: String,
    first: String,
    second: String,
}

impl Difference {
    fn new(subject: impl Into<String>, first: impl Display, second: impl Display) -> Self {
        Self { subject: subject.into(), first: first.to_string(), second: second.to_string() }
    }

    pub fn describe(&self, first_build: Architecture, second_build: Architecture) -> String {
        let Self { subject, first, second } = self;
        format!("{subject} {first} for {first_build} and {second} for {second_build}")
    }
}

/// The first difference, if there is any.
pub(super) fn between(first: &Signature, second: &Signature) -> Option<Difference> {
    let (count, other_count) = (first.parameters.len(), second.parameters.len());
    if count != other_count {
        return Some(Difference::new("the number of parameters is", count, other_count));
    }
    let mut walk = Walk::default();
    for (index, (a, b)) in first.parameters.iter().zip(&second.parameters).enumerate() {
        let mut difference = declarations(a.declared, b.declared);
        if difference.is_none() && a.is_typed() && b.is_typed() {
            difference = walk.types(first.type_of(index), second.type_of(index));
        }
        if let Some(mut difference) = difference {
            difference.subject = format!("in parameter {}, {}", index + 1, difference.subject);
            return Some(difference);
        }
    }
    None
}

/// The first difference in size or type, if there is any.
pub(super) fn between_variables(
    first: &SymbolSignature,
    second: &SymbolSignature,
) -> Option<Difference> {
    if first.size() != second.size() {
        return Some(Difference::new("the size in bytes is", first.size(), second.size()));
    }
    if first.evidence() == Evidence::Typed && second.evidence() == Evidence::Typed {
        return Walk::default().types(first.ty(), second.ty());
    }
    // The compiler may raise a variable's alignment, which changes none of its bytes.
    if first.declared.align != second.declared.align {
        return None;
    }
    declarations(first.declared, second.declared)
}

fn declarations(a: Declared, b: Declared) -> Option<Difference> {
    if a.size != b.size {
        return Some(Difference::new("the size in bytes is", a.size, b.size));
    }
    let (align, other_align) = (a.align?, b.align?);
    if align != other_align {
        return Some(Difference::new("the alignment is", align, other_align));
    }
    if a.fingerprint() != b.fingerprint() {
        return Some(Difference::new("the type is", format!("`{a}`"), format!("`{b}`")));
    }
    None
}

#[derive(Default)]
struct Walk {
    seen: HashSet<(Id, Id)>,
    steps: usize,
}

impl Walk {
    fn types<'a>(&mut self, first: Type<'a>, second: Type<'a>) -> Option<Difference> {
        let mut pending = vec![(first, second)];
        while let Some((a, b)) = pending.pop() {
            if self.steps > STEPS || !self.seen.insert((a.id, b.id)) {
                continue;
            }
            self.steps += 1 + a.members().len();
            let differs = || Difference::new("a type is", spell(a), spell(b));
            match (&a.node().shape, &b.node().shape) {
                (Shape::Unknown, _) | (_, Shape::Unknown) => continue,
                (Shape::Bytes, _) | (_, Shape::Bytes) => {}
                (Shape::Pointer { to, .. }, Shape::Pointer { to: other, .. })
                | (Shape::Array { of: to, .. }, Shape::Array { of: other, .. }) => {
                    pending.push((a.get(*to), b.get(*other)));
                }
                (Shape::Enum(values), Shape::Enum(others)) => {
                    self.steps += values.len();
                    let mut pairs = values.iter().zip(others);
                    if let Some(((name, x), (_, y))) = pairs.find(|(x, y)| x.0 == y.0 && x.1 != y.1)
                    {
                        return Some(Difference::new(format!("`{name}` is"), x, y));
                    }
                }
                (Shape::Struct(_), Shape::Struct(_))
                | (Shape::Union(_), Shape::Union(_))
                | (Shape::Variants(_), Shape::Variants(_)) => {
                    if let Some(difference) = fields(a, b) {
                        return Some(difference);
                    }
                    let pairs = a.members().iter().zip(b.members());
                    pending.extend(pairs.map(|(x, y)| (a.get(x.ty), b.get(y.ty))));
                }
                (shape, other) if shape != other => return Some(differs()),
                _ => {}
            }
            if a.size != b.size {
                return Some(differs());
            }
        }
        None
    }
}

fn spell(ty: Type) -> String {
    format!("`{ty}` of {} bytes", ty.size)
}

fn fields(a: Type, b: Type) -> Option<Difference> {
    let (ours, theirs) = (a.members(), b.members());
    // The compiler's own names, as for a base class, can hold a hash of the build.
    let is_same = |x: &Member, y: &Member| {
        x.offset == y.offset && (x.name == y.name || x.name.as_str().starts_with("__"))
    };
    let place = |member: &Member| format!("`{}` at byte {}", member.name, member.offset);
    if let Some((x, y)) = ours.iter().zip(theirs).find(|(x, y)| !is_same(x, y)) {
        return Some(Difference::new(format!("`{a}` has"), place(x), place(y)));
    }
    if ours.len() != theirs.len() {
        let subject = format!("the number of fields in `{a}` is");
        return Some(Difference::new(subject, ours.len(), theirs.len()));
    }
    None
}
