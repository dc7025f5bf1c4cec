//! The `repr` and the fields that give a Rust struct or union the layout of a C++ one.
//!
//! Debug types give every size and offset, but say nothing of `packed`, and not every file has each
//! alignment. What is missing is inferred. A wrong guess changes no size and no offset, since a field
//! that Rust would put elsewhere is padded into place, or wrapped in `Unaligned`.

use super::members::Members;
use crate::model::{Member, MemberName, Scalar, Shape, Type};

/// What the files say of a type's alignment.
#[derive(Clone, Copy, Default)]
pub(super) struct AlignEvidence {
    /// That of a parameter of this type, which is the type's own.
    pub exact: Option<usize>,
    /// Its `alignof`, which leaves out what a typedef asks for.
    pub asked: Option<usize>,
    /// What its source asks for. A member may need more.
    pub stated: Option<usize>,
    /// That of a variable of this type, which may be more than the type needs.
    pub at_most: Option<usize>,
}

/// How Rust aligns the type of a member.
#[derive(Clone, Copy)]
pub(super) struct Alignment {
    pub bytes: usize,
    /// Whether it has or holds a `repr(align)`, and so cannot be a field of a packed type.
    pub is_forced: bool,
}

impl Alignment {
    pub const BYTE: Self = Self { bytes: 1, is_forced: false };
}

pub(super) struct Record {
    pub members: Members,
    pub fields: Vec<Field>,
    pub align: usize,
    pub repr: Repr,
}

/// What a `repr(C)` needs beside it to have [`Record::align`].
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repr {
    Plain,
    Packed,
    Aligned,
}

pub(super) struct Field {
    pub offset: usize,
    pub size: usize,
    pub align: Alignment,
    pub content: Content,
}

pub(super) enum Content {
    Member(Member),
    /// A member in the wrapper `Unaligned`.
    Unaligned(Member),
    /// The bytes of bit-fields that follow each other.
    Bits(Vec<Member>),
    Padding,
    /// All of a type whose members are unknown, or cannot be a Rust type's.
    Opaque,
}

impl Field {
    fn bytes(offset: usize, size: usize, content: Content) -> Self {
        Self { offset, size, align: Alignment::BYTE, content }
    }

    fn end(&self) -> usize {
        self.offset + self.size
    }
}

impl Record {
    /// Lays out `ty`. `align_of` answers for the types of its members.
    pub fn new(ty: Type, evidence: AlignEvidence, align_of: impl Fn(Type) -> Alignment) -> Self {
        let mut members = Members::declared(ty);
        let declared = fields(ty, &members, &align_of).unwrap_or_else(|| {
            members.is_union = false;
            vec![Field::bytes(0, ty.size, Content::Opaque)]
        });
        let mut record = Self { members, fields: declared, align: 1, repr: Repr::Plain };
        // A bit-field aligns its struct as the type that it was declared with does.
        let storage = ty.members().iter().filter_map(|member| ty.get(member.ty).details.bits);
        let storage = storage.map(|bits| ty.get(bits.declared).size).max();
        let own = if ty.scalar().is_some() { Some(ty.size) } else { storage };
        let natural = record.largest_field_align().max(own.unwrap_or(1).next_power_of_two());

        let inferred = record.infer_align(ty.size, natural, evidence.stated);
        let inferred = inferred.min(evidence.at_most.unwrap_or(inferred));
        let asked = evidence.asked.map(|asked| asked.max(evidence.stated.unwrap_or(1)));
        record.align = evidence.exact.or(asked).unwrap_or(inferred);
        // Only a damaged file has a size that is no multiple of the alignment.
        while !ty.size.is_multiple_of(record.align) {
            record.align /= 2;
        }
        // This comes after the alignment, which the members that it leaves out have a say in.
        if let Some(members) = Members::flattened(ty)
            && let Some(fields) = fields(ty, &members, &align_of)
        {
            (record.members, record.fields) = (members, fields);
        }
        record.choose_repr();
        record.add_padding(ty.size);
        record
    }

    pub fn is_union(&self) -> bool {
        self.members.is_union
    }

    fn largest_field_align(&self) -> usize {
        self.fields.iter().map(|field| field.align.bytes).max().unwrap_or(1)
    }

    fn end(&self) -> usize {
        self.fields.iter().map(Field::end).max().unwrap_or(0)
    }

    fn infer_align(&self, size: usize, natural: usize, stated: Option<usize>) -> usize {
        let powers = || (0..usize::BITS - 1).map(|exponent| 1 << exponent);
        let explains_size = |align: usize| self.end().max(1).next_multiple_of(align) == size;
        let is_aligned = |field: &&Field| field.offset.is_multiple_of(field.align.bytes);
        if self.fields.iter().all(|field| is_aligned(&field)) && size.is_multiple_of(natural) {
            // More padding at the end than the members call for comes from an `alignas`.
            let least = natural.max(stated.unwrap_or(1));
            return powers().find(|&align| align >= least && explains_size(align)).unwrap_or(least);
        }
        let packing = powers().take_while(|&packing| packing < natural).find(|&packing| {
            explains_size(packing) && (self.is_union() || self.is_packed_to(packing))
        });
        // Otherwise only some of the members are packed, and the others align the struct.
        let others = self.fields.iter().filter(is_aligned).map(|field| field.align.bytes);
        let others = others.filter(|&align| size.is_multiple_of(align)).max();
        stated.or(packing).or(others).unwrap_or(1)
    }

    /// Whether `#pragma pack(packing)` gives the fields their offsets.
    fn is_packed_to(&self, packing: usize) -> bool {
        let mut end = 0_usize;
        self.fields.iter().all(|field| {
            let offset = end.next_multiple_of(field.align.bytes.min(packing));
            end = field.end();
            offset == field.offset
        })
    }

    fn choose_repr(&mut self) {
        let align = self.align;
        let fits = |field: &Field| {
            field.align.bytes <= align && field.offset.is_multiple_of(field.align.bytes)
        };
        let fits_packed = |field: &Field| {
            !field.align.is_forced && field.offset.is_multiple_of(field.align.bytes.min(align))
        };
        if align < self.largest_field_align() && self.fields.iter().all(fits_packed) {
            self.repr = Repr::Packed;
            return;
        }
        for field in self.fields.iter_mut().filter(|field| !fits(field)) {
            if let Content::Member(member) = &field.content {
                field.content = Content::Unaligned(member.clone());
                field.align = Alignment::BYTE;
            }
        }
        if align > self.largest_field_align() {
            self.repr = Repr::Aligned;
        }
    }

    /// Fills each gap that Rust would not leave by itself.
    fn add_padding(&mut self, size: usize) {
        let last_end = self.end();
        let mut end = 0_usize;
        for field in std::mem::take(&mut self.fields) {
            if end.next_multiple_of(field.align.bytes.min(self.align)) < field.offset {
                self.fields.push(Field::bytes(end, field.offset - end, Content::Padding));
            }
            end = field.end();
            self.fields.push(field);
        }
        if last_end.next_multiple_of(self.align) < size {
            let start = if self.is_union() { 0 } else { last_end };
            self.fields.push(Field::bytes(start, size - start, Content::Padding));
        }
    }
}

/// A field for each member and for each run of bit-fields, or `None` if Rust cannot have them so.
fn fields(
    ty: Type,
    &Members { is_union, ref kept, .. }: &Members,
    align_of: impl Fn(Type) -> Alignment,
) -> Option<Vec<Field>> {
    if !ty.is_composite() {
        return None;
    }
    let mut fields: Vec<Field> = Vec::new();
    for (index, member) in kept.iter().enumerate() {
        let member_type = ty.get(member.ty);
        let (offset, size) = (member.offset, member_type.size);
        let is_bit_field = member_type.scalar() == Some(Scalar::BitField);
        if is_bit_field
            && let Some(Field { offset: start, size: run, content: Content::Bits(members), .. }) =
                fields.last_mut()
        {
            *run = (*run).max(offset + size - *start);
            members.push(member.clone());
            continue;
        }
        if member_type.shape == Shape::Unknown {
            return None;
        }
        let overlaps = !is_union && fields.last().is_some_and(|last| offset < last.end());
        let next = kept.get(index + 1);
        // `[[no_unique_address]]` lets an empty member share its place. It holds nothing.
        let shares_place = overlaps || next.is_some_and(|next| next.offset < offset + size);
        if member_type.is_empty_record() && !is_union && shares_place {
            continue;
        }
        if is_union && member.name == MemberName::Spare {
            continue;
        }
        if overlaps || (is_union && offset > 0) {
            return None;
        }
        if is_bit_field {
            fields.push(Field::bytes(offset, size, Content::Bits(vec![member.clone()])));
        } else {
            let align = align_of(member_type);
            fields.push(Field { offset, size, align, content: Content::Member(member.clone()) });
        }
    }
    Some(fields)
}
