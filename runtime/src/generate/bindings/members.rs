//! The members that a C++ type has in Rust.
//!
//! Many unions only give the same numbers several names, as `union { float x, r, s; }` and
//! `union { struct { float x, y, z; }; float v[3]; }` do. Whichever member a kernel writes, each
//! number keeps its type, so one member can stand for all, as plain fields. Any other union stays.
//! So does `union { Sphere sphere; Box box; }`, whose members are alternatives even if all their
//! numbers are floats.

use std::collections::{BTreeMap, HashMap};

use super::builtin::builtin;
use crate::model::{Member, MemberName, Scalar, Shape, Through, Type};

/// The most members and elements that are looked at for one type. Past that, a union stays a union.
const MOST_STEPS: usize = 1 << 14;

pub(super) struct Members {
    pub is_union: bool,
    /// Their offsets count from the start of the whole type.
    pub kept: Vec<Member>,
    /// The members of unions that are only other names for those.
    pub aliases: Vec<Member>,
}

/// The numbers, enums and pointers in a value, by their offsets.
type Leaves<'a> = BTreeMap<usize, Type<'a>>;

impl Members {
    /// The members of `ty` as C++ has them.
    pub fn declared(ty: Type) -> Self {
        let is_union = matches!(ty.shape, Shape::Union(_) | Shape::Variants(_));
        Self { is_union, kept: ty.members().to_vec(), aliases: Vec::new() }
    }

    /// The members of `ty` without its unions of aliases, if it has or is one.
    pub fn flattened(ty: Type) -> Option<Self> {
        if !ty.members().iter().any(|member| member.name.is_anonymous()) {
            return None;
        }
        let members = Self { is_union: false, kept: Vec::new(), aliases: Vec::new() };
        let mut flattener = Flattener { members, steps_left: MOST_STEPS };
        flattener.add_members(ty, 0)?;
        (flattener.members.kept != ty.members()).then_some(flattener.members)
    }

    /// The C++ names of `some` of them. A base's field that a later one hides gets its offset.
    pub fn distinct_names<'m>(&self, some: impl Iterator<Item = &'m Member>) -> Vec<String> {
        let mut all = Vec::from_iter(self.kept.iter().chain(&self.aliases));
        all.sort_by_key(|member| member.offset);
        let last: HashMap<_, _> = all.into_iter().map(|member| (&member.name, member)).collect();
        let name = |member: &Member| {
            if last.get(&member.name) == Some(&member) {
                member.name.to_string()
            } else {
                format!("{}_at_{}", member.name, member.offset)
            }
        };
        some.map(name).collect()
    }
}

struct Flattener {
    members: Members,
    steps_left: usize,
}

impl Flattener {
    /// Adds the members of `ty`, which lies at `offset`. It adds nothing if `ty` must stay whole.
    fn add_members(&mut self, ty: Type, offset: usize) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        match &ty.shape {
            Shape::Struct(members) => members.iter().for_each(|one| self.add(ty, one, offset)),
            Shape::Union(_) => self.add_one_member(ty, offset)?,
            _ => return None,
        }
        Some(())
    }

    /// Adds a `member` of `parent`, which lies at `offset`.
    fn add(&mut self, parent: Type, member: &Member, offset: usize) {
        let offset = offset + member.offset;
        if !member.name.is_anonymous() || self.add_members(parent.get(member.ty), offset).is_none()
        {
            self.members.kept.push(Member { offset, ..member.clone() });
        }
    }

    /// Adds the member that stands for all of `union`, if there is one.
    fn add_one_member(&mut self, union: Type, offset: usize) -> Option<()> {
        let (swizzles, members): (Vec<_>, Vec<_>) =
            union.members().iter().partition(|member| is_swizzle(union.get(member.ty)));
        let (mut all, mut with_leaves) = (Leaves::new(), Vec::new());
        for member in members {
            let mut own = Leaves::new();
            self.add_leaves(union.get(member.ty), member.offset, &mut own)?;
            own.iter().try_for_each(|(&at, &leaf)| add_leaf(leaf, at, &mut all))?;
            with_leaves.push((member, own));
        }
        let (&last_offset, &last) = all.last_key_value()?;
        let overlap = all.iter().zip(all.keys().skip(1)).any(|((at, l), &next)| at + l.size > next);
        // A kernel that assigns a member may write any bytes where that member has no leaf.
        let is_whole = |(_, own): &&(&Member, Leaves)| own.len() == all.len();
        let are_whole = with_leaves.iter().all(|one| is_whole(&one));
        if overlap || !((are_whole && swizzles.is_empty()) || all.values().copied().all(is_number))
        {
            return None;
        }

        // The member must have every leaf, or Rust would have padding where the kernel has data.
        let whole = with_leaves.iter().filter(is_whole);
        let mut chosen = whole.min_by_key(|(member, _)| !member.name.is_anonymous())?.0;
        // `x, y, z` beside `float data[4]` are still the better names. The fourth is then `data_3`.
        let has_one_type = all.values().all(|&leaf| are_same(leaf, last));
        let lacks_last = |(member, own): &&(&Member, Leaves)| {
            let has_rest = own.len() + 1 == all.len() && !own.contains_key(&last_offset);
            member.name.is_anonymous() && has_rest && has_one_type
        };
        let mut last_lane = None;
        if !chosen.name.is_anonymous()
            && let Some((shorter, _)) = with_leaves.iter().find(lacks_last)
        {
            let name = MemberName::new(format!("{}_{}", chosen.name, all.len() - 1));
            last_lane = Some(Member { name, offset: offset + last_offset, ty: last.id });
            chosen = shorter;
        }
        if !chosen.name.is_anonymous() {
            let types = with_leaves.iter().map(|(member, _)| union.get(member.ty));
            if !are_whole || has_different_structs(types) {
                return None;
            }
        }
        self.add(union, chosen, offset);
        self.members.kept.extend(last_lane);
        for (other, _) in with_leaves.iter().filter(|(member, _)| *member != chosen) {
            self.add_alias(union, other, offset);
        }
        Some(())
    }

    /// [`add`](Self::add), for a member that another stands for.
    fn add_alias(&mut self, parent: Type, member: &Member, offset: usize) {
        let (ty, offset) = (parent.get(member.ty), offset + member.offset);
        if member.name.is_anonymous() {
            ty.members().iter().for_each(|inner| self.add_alias(ty, inner, offset));
        } else {
            self.members.aliases.push(Member { offset, ..member.clone() });
        }
    }

    /// `None` if a part of `ty` is unknown or a bit-field, or two types begin at one offset.
    fn add_leaves<'a>(&mut self, ty: Type<'a>, at: usize, leaves: &mut Leaves<'a>) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        match &ty.shape {
            &Shape::Array { of, len } if len > 0 => (0..len).try_for_each(|index| {
                self.add_leaves(ty.get(of), at + index * ty.get(of).size, leaves)
            }),
            Shape::Struct(members) | Shape::Union(members) => members
                .iter()
                .try_for_each(|one| self.add_leaves(ty.get(one.ty), at + one.offset, leaves)),
            Shape::Scalar(Scalar::BitField) => None,
            Shape::Scalar(_) | Shape::Enum(_) | Shape::Pointer { .. } => add_leaf(ty, at, leaves),
            Shape::Array { .. } | Shape::Variants(_) | Shape::Bytes | Shape::Unknown => None,
        }
    }
}

/// Whether two of `types` are different structs of the user's, or arrays of those.
fn has_different_structs<'a>(types: impl Iterator<Item = Type<'a>>) -> bool {
    let elements = types.map(|ty| ty.innermost(Through::Arrays));
    let mut structs = elements.filter(|&ty| ty.is_composite() && builtin(ty).is_none());
    structs.next().is_some_and(|first| structs.any(|other| !are_same(first, other)))
}

/// `None` if a leaf of another type is there already.
fn add_leaf<'a>(leaf: Type<'a>, offset: usize, leaves: &mut Leaves<'a>) -> Option<()> {
    are_same(*leaves.entry(offset).or_insert(leaf), leaf).then_some(())
}

/// Whether two types are one. That of a number may have several names.
fn are_same(a: Type, b: Type) -> bool {
    a.size == b.size && a.shape == b.shape && (a.name == b.name || (is_number(a) && is_number(b)))
}

/// Whether any bytes are a valid value of `ty`, and none is an address.
fn is_number(ty: Type) -> bool {
    ty.scalar().is_some_and(|scalar| scalar != Scalar::Bool) && ty.name != "CUdeviceptr"
}

/// Whether `ty` is like the type of GLM's `v.zyx`, whose methods reach the union's other members.
/// Its `char _buffer[1]` only marks where those are.
fn is_swizzle(ty: Type) -> bool {
    let is_mark = |layer: Type| matches!(layer.members(), [one] if one.name.as_str() == "_buffer");
    ty.size == 1 && ty.layers(Through::Wrappers).any(is_mark)
}
