//! What the `device-repr` command needs to give a struct that it has no Rust type for. Not public API.

use std::fmt;

use device_repr_core::Layout;

use super::{DryRun, Known};
use crate::image::Signature;
use crate::model::{MemberName, Scalar, Shape, Type};

/// The kernel's type of a parameter, or of a part of one. `Display` spells it.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct __Type<'a>(Type<'a>);

/// What a [`__Type`] is.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum __Kind<'a> {
    /// Of known size and unknown contents, as a struct is in plain PTX.
    Bytes,
    Bool,
    Integer {
        is_signed: Option<bool>,
    },
    Enum(&'a [(String, i128)]),
    Float,
    Pointer,
    Struct,
    Array,
    BitField,
    Union,
    EnumWithData,
}

/// An integer or a pointer in an argument.
#[doc(hidden)]
#[derive(Debug)]
pub struct __Field {
    /// The way to it from the parameter, such as `.layers[1].n`. It may be empty.
    pub path: String,
    pub offset: usize,
    pub layout: &'static Layout,
    pub bits: u128,
}

#[doc(hidden)]
impl<'a> __Type<'a> {
    pub fn of_parameter(signature: &'a Signature, index: usize) -> Self {
        Self(signature.type_of(index))
    }

    pub fn size(self) -> usize {
        self.0.size
    }

    pub fn kind(self) -> __Kind<'a> {
        match &self.0.node().shape {
            Shape::Unknown | Shape::Bytes => __Kind::Bytes,
            Shape::Scalar(Scalar::Bool) => __Kind::Bool,
            Shape::Scalar(Scalar::BitField) => __Kind::BitField,
            Shape::Scalar(scalar) if scalar.is_float() => __Kind::Float,
            Shape::Scalar(_) => __Kind::Integer { is_signed: self.0.is_signed() },
            Shape::Enum(values) => __Kind::Enum(values),
            Shape::Pointer { .. } => __Kind::Pointer,
            Shape::Array { .. } => __Kind::Array,
            Shape::Struct(members) if members.iter().any(|it| it.name == MemberName::Tag) => {
                __Kind::EnumWithData
            }
            Shape::Struct(_) => __Kind::Struct,
            Shape::Union(_) => __Kind::Union,
            Shape::Variants(_) => __Kind::EnumWithData,
        }
    }

    /// The name, offset and type of each field or element that takes space. An element's name is
    /// its index.
    pub fn parts(self) -> Vec<(String, usize, Self)> {
        if let Shape::Array { of, .. } = self.0.shape {
            let element = Self(self.0.get(of));
            let offsets = (0..self.size()).step_by(element.size().max(1)).enumerate();
            return offsets.map(|(index, offset)| (index.to_string(), offset, element)).collect();
        }
        let members = self.0.members().iter().filter(|it| it.name != MemberName::Spare);
        let parts = members.map(|it| (it.name.to_string(), it.offset, Self(self.0.get(it.ty))));
        parts.filter(|(_, _, ty)| ty.size() > 0).collect()
    }
}

impl fmt::Display for __Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for __Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl DryRun {
    /// For the `device-repr` command. Not public API. Adds the next argument, of which only `fields`
    /// are known. The report gets `notes`, which say what that leaves unchecked.
    #[doc(hidden)]
    pub fn __arg_of_fields(&mut self, fields: Vec<__Field>, notes: Vec<String>) {
        self.launch.push_unknown(self.next_size());
        self.known.push(Known::Value);
        for __Field { path, offset, layout, bits } in fields {
            self.launch.set_field(path, offset, layout, bits);
        }
        self.notes.extend(notes);
    }
}
