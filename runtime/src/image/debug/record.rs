//! Structs, classes and unions, with their bases and bit-fields.

use std::ops::Range;

use super::convert::{Converter, source_name};
use super::entries::Entry;
use super::rust;
use crate::image::typed::{Result, damaged};
use crate::image::{known, limits};
use crate::model::{Bits, Id, Member, MemberName, Scalar, Shape, gaps};

impl<'a> Converter<'_, 'a> {
    pub(super) fn record(&mut self, entry: &Entry<'a>, depth: usize) -> Result<Id> {
        let name = &source_name(entry.name);
        // A struct that the code never dereferences has no size. An empty one has size 1.
        let size = entry.size.filter(|&size| size > 0 && !entry.is_declaration);
        // CUDA's own halves are structs around integers. Only the implementation has such names.
        if name.starts_with("__")
            && let Some(id) = known::push(&mut self.graph.types, name)
        {
            return Ok(id);
        }
        let Some(size) = size else {
            return self.admit_declared(entry, name, 0, Shape::Unknown);
        };
        if entry.is_rust
            && let Some(id) = self.rust_record(entry, size, depth)?
        {
            return Ok(id);
        }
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
        self.admit_declared(entry, name, size, shape)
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
        let in_union = record.tag == Some(gimli::DW_TAG_union_type);
        for entry in entries.children(record, &tags).filter(|entry| !entry.is_declaration) {
            if self.takes_no_space(entry) {
                continue;
            }
            let id = self.resolve(entry.ty, depth)?.0;
            let is_number = matches!(self.get(id).shape, Shape::Scalar(_) | Shape::Enum(_));
            let is_unnamed_bit_field = is_number && entry.name.is_empty() && !entry.is_rust;
            if is_unnamed_bit_field && in_union {
                // Its spare bytes would be a member that anything matches.
                continue;
            }
            if entry.bit_size.is_some() {
                members.extend(self.bit_field(entry, id)?);
                units.extend(entry.location.map(|start| start..start + self.get(id).size));
                continue;
            }
            let ty = self.get(id);
            let offset = match entry.location {
                Some(offset) => offset,
                None if in_union => 0,
                None => return Ok(None),
            };
            if ty.shape == Shape::Unknown {
                return Ok(None);
            }
            if !in_union && ty.scalar().is_some() && self.is_within_bit_field(offset, &members) {
                // A bit-field as wide as its type is given as a plain member, at the byte where it
                // begins. In a packed struct it can begin at any bit, and which one is not said.
                let name = format!("{ty}:{}", 8 * ty.size);
                let len = (ty.size + 1).min(size.saturating_sub(offset));
                let ty = self.graph.admit(&name, len, Shape::Scalar(Scalar::BitField))?;
                members.push(Member { name: MemberName::new(entry.name), offset, ty });
                continue;
            }
            if is_unnamed_bit_field {
                // One as wide as its type, such as `unsigned :32`, is given as a plain member too.
                units.push(offset..offset + ty.size);
                continue;
            }
            let is_base = entry.name.is_empty() || entry.name.starts_with("__b_");
            let name = if entry.is_rust { rust::field_name(entry.name) } else { entry.name };
            if let Shape::Struct(inherited) = &ty.shape
                && is_base
                && !in_union
            {
                for member in inherited {
                    members.push(Member { offset: offset + member.offset, ..member.clone() });
                }
                limits::TYPES.check(members.len())?;
                continue;
            }
            // A base may lend its tail padding to the members after it.
            if offset + ty.size > size {
                return Ok(None);
            }
            let name = if is_base { MemberName::Anonymous } else { MemberName::new(name) };
            members.push(Member { name, offset, ty: id });
        }
        self.add_spare_bytes(&mut members, units, size)?;
        Ok(Some(members))
    }

    /// Whether the byte at `offset` is one that the last of `members`, a bit-field, ends in.
    fn is_within_bit_field(&self, offset: usize, members: &[Member]) -> bool {
        members.last().is_some_and(|last| {
            let ty = self.get(last.ty);
            let is_bit_field =
                ty.scalar() == Some(Scalar::BitField) && last.name != MemberName::Spare;
            is_bit_field && offset + 1 == last.offset + ty.size
        })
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
            members.push(Member { name: MemberName::Spare, offset: spare.start, ty });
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
        let bits = Bits { first: first % 8, width: bits, declared: storage.id };
        let ty = self.graph.admit(&name, size, Shape::Scalar(Scalar::BitField))?;
        self.graph.types.details_mut(ty).bits = Some(bits);
        Ok(Some(Member { name: MemberName::new(entry.name), offset: first / 8, ty }))
    }
}
