//! From DWARF entries to the shared model, and only those that a parameter or variable reaches.

use std::collections::HashMap;

use super::entries::{Entries, Entry, Offset};
use super::lowered::Lowered;
use crate::image::typed::{Graph, Result};
use crate::image::{known, limits, mangled};
use crate::model::Constness::{self, Const, Mutable};
use crate::model::{Id, Scalar, Shape, Type, Types};

pub(super) struct Converter<'e, 'a> {
    pub entries: &'e Entries<'a>,
    lowered: &'e Lowered,
    pub graph: Graph,
    /// Each entry's type, and whether it is `const`.
    done: HashMap<Offset, (Id, Constness)>,
    /// Pointers whose pointees `finish` will convert, so that neither a cycle nor a long chain recurses.
    pointers: Vec<(Id, Option<Offset>)>,
}

impl<'e, 'a> Converter<'e, 'a> {
    pub fn new(entries: &'e Entries<'a>, lowered: &'e Lowered) -> Self {
        Self { entries, lowered, graph: Graph::new(), done: HashMap::new(), pointers: Vec::new() }
    }

    pub fn get(&self, id: Id) -> Type<'_> {
        self.graph.types.get(id)
    }

    pub fn finish(mut self) -> Result<Types> {
        while let Some((pointer, pointee)) = self.pointers.pop() {
            let (to, mut constness) = self.resolve(pointee, 0)?;
            if let Some((_, Const)) = self.get(pointer).pointee() {
                constness = Const;
            }
            self.graph.types.set_pointee(pointer, to, constness);
        }
        Ok(self.graph.types)
    }

    /// The type of the entry at `offset`, and whether it is `const`. No offset means `void`.
    pub fn resolve(&mut self, offset: Option<Offset>, depth: usize) -> Result<(Id, Constness)> {
        let Some(offset) = offset else {
            return Ok((Types::VOID, Mutable));
        };
        if let Some(&done) = self.done.get(&offset) {
            return Ok(done);
        }
        limits::NESTING.check(depth)?;
        let (entry, depth) = (self.entries.get(offset)?, depth + 1);
        let resolved = match entry.tag.unwrap_or(gimli::DW_TAG_null) {
            gimli::DW_TAG_const_type => (self.resolve(entry.ty, depth)?.0, Const),
            gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type => self.resolve(entry.ty, depth)?,
            gimli::DW_TAG_typedef => {
                let (id, constness) = self.resolve(entry.ty, depth)?;
                (self.alias(entry, id)?, constness)
            }
            gimli::DW_TAG_array_type => {
                let (element, constness) = self.resolve(entry.ty, depth)?;
                (self.array(entry, element)?, constness)
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                (self.record(entry, depth)?, Mutable)
            }
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type => {
                // rustc has no `const` types. Its `&T` may still be written, if `T` is an atomic.
                let constness = if entry.name.starts_with("*const ") { Const } else { Mutable };
                (self.pointer(entry.ty, constness)?, Mutable)
            }
            gimli::DW_TAG_base_type => (self.base(entry)?, Mutable),
            gimli::DW_TAG_enumeration_type => (self.enumeration(entry)?, Mutable),
            _ => (Types::VOID, Mutable),
        };
        self.done.insert(offset, resolved);
        Ok(resolved)
    }

    /// A typedef lends its name to a number and to what has no name of its own. One that asks for
    /// more alignment than its struct has is a struct of its own.
    fn alias(&mut self, typedef: &Entry, id: Id) -> Result<Id> {
        let (name, ty) = (&source_name(typedef.name), self.get(id));
        let is_anonymous = ty.name.is_empty() && ty.pointee().is_none();
        if name == "CUdeviceptr" && ty.scalar().is_some() {
            return self.graph.admit(name, ty.size, Shape::Scalar(Scalar::Integer));
        }
        let is_record = matches!(ty.shape, Shape::Struct(_) | Shape::Union(_));
        let own_align = typedef.align.or(self.lowered.typedef_align(name, typedef.line));
        let own_align = own_align
            .filter(|&align| is_record && ty.allows_align(align) && Some(align) > ty.details.align);
        let is_integer = ty.scalar().is_some_and(|scalar| !scalar.is_float());
        if is_anonymous || is_integer || own_align.is_some() {
            let align = own_align.or(ty.details.align);
            let alias = self.graph.admit(name, ty.size, ty.shape.clone())?;
            self.graph.types.details_mut(alias).align = align;
            if !is_integer || is_anonymous {
                self.graph.types.details_mut(alias).scope = self.scope(typedef);
            }
            return Ok(alias);
        }
        Ok(id)
    }

    pub fn pointer(&mut self, pointee: Option<Offset>, constness: Constness) -> Result<Id> {
        let id = self.graph.admit("", 8, Shape::Pointer { to: Types::VOID, constness })?;
        self.pointers.push((id, pointee));
        Ok(id)
    }

    /// Adds the struct, union or enum that `entry` declares, with what is known of its details.
    pub fn admit_declared(
        &mut self,
        entry: &Entry,
        name: &str,
        size: usize,
        shape: Shape,
    ) -> Result<Id> {
        let id = self.graph.admit(name, size, shape)?;
        let in_lowered = if name.is_empty() { entry.name } else { name };
        let lowered = self.lowered.details(in_lowered, entry.line);
        let mut scope = self.scope(entry);
        if scope.is_empty() {
            scope = lowered.scope;
        }
        self.graph.types.details_mut(id).scope = scope;
        if let Some(align) = entry.align.or(lowered.align) {
            self.graph.set_align(id, align);
        }
        Ok(id)
    }

    fn scope(&self, entry: &Entry) -> Vec<String> {
        self.lowered.scope(entry.name).unwrap_or_else(|| self.entries.scope(entry))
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
        let Some(size) = entry.size.filter(|&size| size > 0) else { return Ok(Types::VOID) };
        self.graph.admit(entry.name, size, scalar.map_or(Shape::Bytes, Shape::Scalar))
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
        let name = source_name(entry.name);
        let Some(size) = entry.size.filter(|&size| size > 0) else {
            return self.admit_declared(entry, &name, 0, Shape::Unknown);
        };
        let enumerators = self.entries.children(entry, &[gimli::DW_TAG_enumerator]);
        let values: Option<Vec<_>> =
            enumerators.map(|e| Some((source_name(e.name), e.value?))).collect();
        match values.filter(|values| !values.is_empty()) {
            Some(values) => self.admit_declared(entry, &name, size, Shape::Enum(values)),
            // Like `std::byte`, it takes any value.
            None => self.admit_declared(entry, &name, size, Shape::Scalar(Scalar::Integer)),
        }
    }
}

/// A name as the source has it, or nothing for an anonymous type.
///
/// nvcc mangles the names of enumerators and of enums inside a namespace, and CUDA 12 those of such
/// structs and typedefs too. It calls an anonymous type `__C14`, or mangles a name for it.
pub(super) fn source_name(name: &str) -> String {
    let full = mangled::demangle(name);
    let name = full.as_deref().map_or(name, |full| mangled::split_scope(full).1);
    let is_numbered = name.strip_prefix("__C").is_some_and(|number| number.parse::<u32>().is_ok());
    if is_numbered || name.starts_with('{') || name.starts_with("_Z") {
        return String::new();
    }
    name.to_owned()
}
