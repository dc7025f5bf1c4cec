//! The types that only rustc describes: enums with data, and what takes no space.

use super::convert::Converter;
use super::entries::Entry;
use crate::image::typed::Result;
use crate::model::{Constness, Id, Member, MemberName, Shape};

impl<'a> Converter<'_, 'a> {
    /// Whether `entry` has a type such as `()` or `PhantomData`. In C++ no type has size 0.
    pub(super) fn takes_no_space(&self, entry: &Entry) -> bool {
        let ty = entry.ty.and_then(|ty| self.entries.get(ty).ok());
        entry.is_rust && ty.is_some_and(|ty| ty.size == Some(0))
    }

    /// The type that a Rust struct stands for, if it is an enum or a pointer.
    pub(super) fn rust_record(
        &mut self,
        record: &Entry<'a>,
        size: usize,
        depth: usize,
    ) -> Result<Option<Id>> {
        let entries = self.entries;
        // Ours and cust's hold an integer, and the host passes them as pointers.
        if record.name.starts_with("DevicePointer<") && size == 8 {
            let mut arguments = entries.children(record, &[gimli::DW_TAG_template_type_parameter]);
            let pointee = arguments.next().and_then(|pointee| pointee.ty);
            return self.pointer(pointee, Constness::Mutable).map(Some);
        }
        let Some(part) = entries.children(record, &[gimli::DW_TAG_variant_part]).next() else {
            return Ok(None);
        };
        let mut variants = Vec::new();
        for variant in entries.children(part, &[gimli::DW_TAG_variant]) {
            for member in entries.children(variant, &[gimli::DW_TAG_member]) {
                let ty = self.resolve(member.ty, depth)?.0;
                variants.push(Variant { name: member.name, tag: variant.value, ty });
            }
        }
        let shape = match entries.children(part, &[gimli::DW_TAG_member]).next() {
            Some(tag) => self.tagged(tag, &variants, size, depth)?,
            None => None,
        };
        if shape.is_none()
            && let Some(pointer) = self.optional_pointer(&variants, size)
        {
            return Ok(Some(pointer));
        }
        self.admit_declared(record, record.name, size, shape.unwrap_or(Shape::Bytes)).map(Some)
    }

    /// A tag and then a union, which is how the host's enums are compared too. `None` where the tag
    /// hides in a field's unused values.
    fn tagged(
        &mut self,
        tag: &Entry,
        variants: &[Variant],
        size: usize,
        depth: usize,
    ) -> Result<Option<Shape>> {
        let tag_type = self.resolve(tag.ty, depth)?.0;
        let (tag_name, tag_size) = (self.get(tag_type).name.clone(), self.get(tag_type).size);
        let values = variants.iter().map(|variant| Some((variant.name.to_owned(), variant.tag?)));
        let fields = variants.iter().flat_map(|variant| self.get(variant.ty).members());
        let start = fields.map(|field| field.offset).min().unwrap_or(size);
        let is_struct = |variant: &Variant| matches!(self.get(variant.ty).shape, Shape::Struct(_));
        let Some(values) = values.collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        if tag.location != Some(0)
            || !(tag_size..=size).contains(&start)
            || !variants.iter().all(is_struct)
        {
            return Ok(None);
        }

        let ty = self.graph.admit(&tag_name, tag_size, Shape::Enum(values))?;
        let mut members = vec![Member { name: MemberName::Tag, offset: 0, ty }];
        let mut payloads = Vec::new();
        for variant in variants {
            let mut fields = self.get(variant.ty).members().to_vec();
            for field in &mut fields {
                field.offset -= start;
            }
            if !fields.is_empty() {
                let ty = self.graph.admit("", size - start, Shape::Struct(fields))?;
                payloads.push(Member { name: MemberName::new(variant.name), offset: 0, ty });
            }
        }
        if !payloads.is_empty() {
            let ty = self.graph.admit("", size - start, Shape::Union(payloads))?;
            members.push(Member { name: MemberName::Data, offset: start, ty });
        }
        Ok(Some(Shape::Struct(members)))
    }

    /// The pointer in an enum such as `Option<&T>`, where null is the other variant.
    fn optional_pointer(&self, variants: &[Variant], size: usize) -> Option<Id> {
        let mut types = variants.iter().map(|variant| self.get(variant.ty).unwrapped());
        types.find(|ty| ty.size == size && ty.pointee().is_some()).map(|pointer| pointer.id)
    }
}

struct Variant<'a> {
    name: &'a str,
    /// `None` for the variant that any other value selects.
    tag: Option<i128>,
    /// A struct as large as the enum.
    ty: Id,
}

/// A field's name in the source. rustc calls those of a tuple `__0`, `__1` and so on.
pub(super) fn field_name(name: &str) -> &str {
    name.strip_prefix("__").filter(|index| index.parse::<u32>().is_ok()).unwrap_or(name)
}
