//! From DWARF entries to the shared model, and only those that a parameter or variable reaches.

use std::collections::HashMap;
use std::ops::Range;

use super::entries::{Entries, Entry, Offset};
use crate::image::typed::{Graph, Unreadable, damaged};
use crate::image::{known, limits, mangled};
use crate::model::{Id, Member, Scalar, Shape, Type, Types, gaps};

type Result<T> = std::result::Result<T, Unreadable>;

pub(super) struct Converter<'e, 'a> {
    entries: &'e Entries<'a>,
    graph: Graph,
    /// Each entry's type, and whether it is `const`.
    done: HashMap<Offset, (Id, bool)>,
    /// Pointees wait here, so that neither a cycle nor a long chain recurses.
    pointers: Vec<(Id, Option<Offset>)>,
}

impl<'e, 'a> Converter<'e, 'a> {
    pub fn new(entries: &'e Entries<'a>) -> Self {
        Self { entries, graph: Graph::new(), done: HashMap::new(), pointers: Vec::new() }
    }

    pub fn get(&self, id: Id) -> Type<'_> {
        self.graph.types.get(id)
    }

    pub fn type_of(&mut self, entry: &Entry) -> Result<Id> {
        Ok(self.resolve(entry.ty, 0)?.0)
    }

    pub fn finish(mut self) -> Result<Types> {
        while let Some((pointer, pointee)) = self.pointers.pop() {
            let (to, constant) = self.resolve(pointee, 0)?;
            self.graph.types.aim(pointer, to, constant);
        }
        Ok(self.graph.types)
    }

    fn resolve(&mut self, offset: Option<Offset>, depth: usize) -> Result<(Id, bool)> {
        let Some(offset) = offset else {
            return Ok((Types::VOID, false));
        };
        if let Some(&done) = self.done.get(&offset) {
            return Ok(done);
        }
        limits::NESTING.check(depth)?;
        let (entry, depth) = (self.entries.get(offset)?, depth + 1);
        let resolved = match entry.tag.unwrap_or(gimli::DW_TAG_null) {
            gimli::DW_TAG_const_type => (self.resolve(entry.ty, depth)?.0, true),
            gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type => self.resolve(entry.ty, depth)?,
            gimli::DW_TAG_typedef => {
                let (id, constant) = self.resolve(entry.ty, depth)?;
                (self.alias(entry.name, id)?, constant)
            }
            gimli::DW_TAG_array_type => {
                let (element, constant) = self.resolve(entry.ty, depth)?;
                (self.array(entry, element)?, constant)
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                (self.record(entry, depth)?, false)
            }
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type => (self.pointer(entry)?, false),
            gimli::DW_TAG_base_type => (self.base(entry)?, false),
            gimli::DW_TAG_enumeration_type => (self.enumeration(entry)?, false),
            _ => (Types::VOID, false),
        };
        self.done.insert(offset, resolved);
        Ok(resolved)
    }

    /// A typedef lends its name to a number and to what has no name of its own.
    fn alias(&mut self, name: &str, id: Id) -> Result<Id> {
        let ty = self.get(id);
        let is_anonymous = ty.name.is_empty() && ty.pointee().is_none();
        if name == "CUdeviceptr" && ty.scalar().is_some() {
            return self.graph.admit(name, ty.size, Shape::Scalar(Scalar::Integer));
        }
        if is_anonymous || ty.scalar().is_some_and(|scalar| !scalar.is_float()) {
            return self.graph.admit(name, ty.size, ty.shape.clone());
        }
        Ok(id)
    }

    fn pointer(&mut self, entry: &Entry) -> Result<Id> {
        let (to, constant) = (Types::VOID, false);
        let id = self.graph.admit("", 8, Shape::Pointer { to, constant })?;
        self.pointers.push((id, entry.ty));
        Ok(id)
    }

    fn base(&mut self, entry: &Entry) -> Result<Id> {
        let by_encoding = entry.encoding.and_then(|encoding| match encoding {
            gimli::DW_ATE_boolean => Some(Scalar::Bool),
            gimli::DW_ATE_float => Some(Scalar::Float),
            gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => Some(Scalar::Signed),
            gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char => Some(Scalar::Unsigned),
            gimli::DW_ATE_UTF => Some(Scalar::Integer),
            _ => None,
        });
        let scalar = known::scalar(entry.name).map(|known| known.1).or(by_encoding);
        match entry.size.filter(|&size| size > 0) {
            Some(size) => {
                self.graph.admit(entry.name, size, scalar.map_or(Shape::Bytes, Shape::Scalar))
            }
            None => Ok(Types::VOID),
        }
    }

    fn array(&mut self, entry: &Entry<'a>, mut of: Id) -> Result<Id> {
        if self.get(of).shape == Shape::Unknown {
            return Ok(of);
        }
        let dimensions = self.entries.children(entry, &[gimli::DW_TAG_subrange_type]);
        let lens: Vec<_> = dimensions.map(|range| range.count.unwrap_or(0)).collect();
        for len in lens.into_iter().rev() {
            let size = self.get(of).size.saturating_mul(len);
            of = self.graph.admit("", size, Shape::Array { of, len })?;
        }
        Ok(of)
    }

    fn enumeration(&mut self, entry: &Entry<'a>) -> Result<Id> {
        let name = unqualified(entry.name);
        let Some(size) = entry.size.filter(|&size| size > 0) else {
            return self.graph.admit(&name, 0, Shape::Unknown);
        };
        let enumerators = self.entries.children(entry, &[gimli::DW_TAG_enumerator]);
        let values: Option<Vec<_>> =
            enumerators.map(|e| Some((unqualified(e.name), e.value?))).collect();
        match values.filter(|values| !values.is_empty()) {
            Some(values) => self.graph.admit(&name, size, Shape::Enum(values)),
            // Like `std::byte`, it takes any value.
            None => self.graph.admit(&name, size, Shape::Scalar(Scalar::Integer)),
        }
    }

    fn record(&mut self, entry: &Entry<'a>, depth: usize) -> Result<Id> {
        // nvcc calls anonymous types `__C14`, or mangles a name for them.
        let numbered = entry.name.strip_prefix("__C").is_some_and(|n| n.parse::<u32>().is_ok());
        let name = if numbered || entry.name.starts_with("_Z") { "" } else { entry.name };
        // A struct that the code never dereferences has no size. An empty one has size 1.
        let size = entry.size.filter(|&size| size > 0 && !entry.is_declaration);
        // CUDA's own halves are structs around integers. Only the implementation has such names.
        if name.starts_with("__")
            && let Some(id) = known::push(&mut self.graph.types, name)
        {
            return Ok(id);
        }
        let Some(size) = size else {
            return self.graph.admit(name, 0, Shape::Unknown);
        };
        let shape = match self.members(entry, size, depth)? {
            None => Shape::Bytes,
            Some(members) if entry.tag == Some(gimli::DW_TAG_union_type) => Shape::Union(members),
            Some(members) => match (known::wrapped_float(name), &members[..]) {
                (Some((width, float)), [only])
                    if width == size && self.get(only.ty).scalar() == Some(Scalar::Unsigned) =>
                {
                    Shape::Scalar(float)
                }
                _ => Shape::Struct(members),
            },
        };
        self.graph.admit(name, size, shape)
    }

    /// The members, with those of bases and of anonymous structs among them. `None` if any is of
    /// unknown place or size, since its bytes would pass for padding.
    fn members(
        &mut self,
        record: &Entry<'a>,
        size: usize,
        depth: usize,
    ) -> Result<Option<Vec<Member>>> {
        let (entries, mut members, mut units) = (self.entries, Vec::new(), Vec::new());
        let tags = [gimli::DW_TAG_member, gimli::DW_TAG_inheritance];
        for entry in entries.children(record, &tags).filter(|entry| !entry.is_declaration) {
            let id = self.resolve(entry.ty, depth)?.0;
            if entry.bit_size.is_some() {
                members.extend(self.bit_field(entry, id)?);
                units.extend(entry.location.map(|start| start..start + self.get(id).size));
                continue;
            }
            let in_union = record.tag == Some(gimli::DW_TAG_union_type);
            let ty = self.get(id);
            let offset = entry.location.or(in_union.then_some(0));
            let Some(offset) = offset.filter(|_| ty.shape != Shape::Unknown) else {
                return Ok(None);
            };
            let is_base = entry.name.is_empty() || entry.name.starts_with("__b_");
            match &ty.shape {
                Shape::Struct(inherited) if is_base && !in_union => {
                    members.extend(
                        inherited.iter().map(|member| Member {
                            offset: offset + member.offset,
                            ..member.clone()
                        }),
                    );
                    limits::TYPES.check(members.len())?;
                }
                // A base may lend its tail padding to the members after it.
                _ if offset + ty.size > size => return Ok(None),
                _ => members.push(Member {
                    name: if is_base { "" } else { entry.name }.to_owned(),
                    offset,
                    ty: id,
                }),
            }
        }
        self.add_spare_bytes(&mut members, units, size)?;
        Ok(Some(members))
    }

    /// Adds the bytes of the bit-fields' storage `units` that no member covers. A host may hold them
    /// in its integer, or leave them as padding.
    fn add_spare_bytes(
        &mut self,
        members: &mut Vec<Member>,
        mut units: Vec<Range<usize>>,
        size: usize,
    ) -> Result<()> {
        units.sort_by_key(|unit| unit.start);
        let outside = gaps(units, size);
        let taken =
            members.iter().map(|member| member.offset..member.offset + self.get(member.ty).size);
        let mut taken: Vec<_> = taken.chain(outside).collect();
        taken.sort_by_key(|range| range.start);
        for spare in gaps(taken, size) {
            let ty = self.graph.admit("bits", spare.len(), Shape::Scalar(Scalar::BitField))?;
            members.push(Member { name: Member::SPARE.to_owned(), offset: spare.start, ty });
        }
        Ok(())
    }

    /// A member for the bytes that the bit-field touches.
    fn bit_field(&mut self, entry: &Entry, storage: Id) -> Result<Option<Member>> {
        let (bits, storage) = (entry.bit_size.unwrap_or(0), self.get(storage));
        if bits == 0 || entry.name.is_empty() {
            return Ok(None);
        }
        let unit_end = 8 * (entry.location.unwrap_or(0) + entry.size.unwrap_or(storage.size));
        let from_unit = || {
            let end = unit_end.checked_add_signed((entry.bit_offset? as isize).checked_neg()?)?;
            end.checked_sub(bits).filter(|&first| first <= limits::TYPE_SIZE)
        };
        let first = entry.data_bit_offset.or_else(from_unit);
        let first = first.ok_or_else(|| damaged("a bit-field has no place"))?;
        let (name, size) = (format!("{storage}:{bits}"), (first + bits).div_ceil(8) - first / 8);
        Ok(Some(Member {
            name: entry.name.to_owned(),
            offset: first / 8,
            ty: self.graph.admit(&name, size, Shape::Scalar(Scalar::BitField))?,
        }))
    }
}

/// nvcc mangles the names of enumerators, and of enums inside a namespace.
fn unqualified(name: &str) -> String {
    let full = mangled::demangle(name);
    let last = full.as_deref().and_then(|full| full.rsplit("::").next());
    last.unwrap_or(name).to_owned()
}
