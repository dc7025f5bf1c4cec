//! Brings a Rust descriptor into the shared model.

use std::collections::HashMap;

use device_repr_core::{Field, Layout, Variant};

use super::{Constness, Id, Kind, LayoutDetails, Member, MemberName, Shape, Types};

impl Types {
    /// Adds `layout` and all that it points to.
    pub fn lower(&mut self, layout: &Layout) -> Id {
        let mut lowering = Lowering { types: self, done: HashMap::new(), pointers: Vec::new() };
        let id = lowering.layout(layout);
        while let Some((pointer, pointee)) = lowering.pointers.pop() {
            let to = lowering.layout(pointee);
            lowering.types.set_pointee(pointer, to, Constness::Unknown);
        }
        id
    }
}

struct Lowering<'a> {
    types: &'a mut Types,
    /// By the descriptor's address. A constant may have several addresses, but not endlessly many,
    /// so the walk through a type that points to itself ends.
    done: HashMap<*const Layout, Id>,
    /// Pointers whose pointees have yet to be added.
    pointers: Vec<(Id, &'static Layout)>,
}

impl Lowering<'_> {
    fn layout(&mut self, layout: &Layout) -> Id {
        if let Some(&id) = self.done.get(&std::ptr::from_ref(layout)) {
            return id;
        }
        let shape = match layout.kind() {
            Kind::Scalar(scalar) => Shape::Scalar(scalar),
            Kind::Opaque => Shape::Bytes,
            Kind::Pointer(_) => Shape::Pointer { to: Types::VOID, constness: Constness::Unknown },
            Kind::Array(element, len) => Shape::Array { of: self.layout(element), len },
            Kind::Struct(fields) => Shape::Struct(self.members(fields, 0)),
            Kind::Union(fields) => {
                let mut members = self.members(fields, 0);
                if let (Some(_), [content]) = (layout.maybe_uninit_content(), &mut members[..]) {
                    content.name = MemberName::MaybeUninit;
                }
                Shape::Union(members)
            }
            Kind::Enum { tag, variants } => self.enumeration(layout.size(), tag, variants),
        };
        let id = self.types.push(layout.name(), layout.size(), shape);
        self.done.insert(layout, id);
        self.pointers.extend(layout.pointee().map(|to| (id, to)));
        id
    }

    /// The fields that take space, with offsets from `base`.
    fn members(&mut self, fields: &[Field], base: usize) -> Vec<Member> {
        let mut members = Vec::new();
        for field in fields {
            if field.layout().size() > 0 {
                let ty = self.layout(field.layout());
                let name = MemberName::new(field.name());
                members.push(Member { name, offset: field.offset() - base, ty });
            }
        }
        members
    }

    /// An enum with more than a tag becomes what C++ would write: a tag, then a union.
    fn enumeration(&mut self, size: usize, tag: &Layout, variants: &[Variant]) -> Shape {
        let values = Shape::Enum(variants.iter().map(|v| (v.name().into(), v.value())).collect());
        if size == tag.size() {
            return values;
        }
        let ty = self.types.push(tag.name(), tag.size(), values);
        let mut members = vec![Member { name: MemberName::Tag, offset: 0, ty }];
        let fields = variants.iter().flat_map(|variant| variant.fields());
        let with_bytes = fields.filter(|field| field.layout().size() > 0);
        if let Some(start) = with_bytes.map(|field| field.offset()).min() {
            let mut payloads = Vec::new();
            for variant in variants {
                let fields = self.members(variant.fields(), start);
                if !fields.is_empty() {
                    let ty = self.types.push("", size - start, Shape::Struct(fields));
                    payloads.push(Member { name: MemberName::new(variant.name()), offset: 0, ty });
                }
            }
            let ty = self.types.push("", size - start, Shape::Variants(payloads));
            members.push(Member { name: MemberName::Data, offset: start, ty });
        }
        Shape::Struct(members)
    }
}
