//! What a parameter, or a field of a struct that borrows buffers, takes in Rust.

use super::catalogue::Catalogue;
use super::entry::Form;
use crate::image::Signature;
use crate::model::{Constness, Scalar, Shape, Type};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Takes {
    /// A value of just this type.
    Value(String),
    Pointer {
        element: String,
        is_const: bool,
    },
    /// A `void*`, or a pointer whose element is unknown.
    VoidPointer {
        is_const: bool,
    },
    /// This struct, or the form of it that borrows buffers.
    Struct(String),
    /// The rest are for parameters whose type is not known in full.
    AnyPointer,
    AnyInteger {
        bits: usize,
    },
    PointerOrInteger,
    Anything,
}

impl Takes {
    pub fn for_parameter(signature: &Signature, index: usize, catalogue: &Catalogue) -> Self {
        let ty = signature.type_of(index);
        if !signature.parameters()[index].is_typed() && catalogue.entry(ty).own.is_none() {
            match (&ty.shape, ty.size) {
                (Shape::Scalar(Scalar::Integer), 8) => return Self::PointerOrInteger,
                (Shape::Scalar(Scalar::Integer), size @ (1 | 2 | 4)) => {
                    return Self::AnyInteger { bits: 8 * size };
                }
                (Shape::Scalar(Scalar::Integer), _) => return Self::Anything,
                (Shape::Pointer { constness: Constness::Unknown, .. }, _) => {
                    return Self::AnyPointer;
                }
                _ => {}
            }
        }
        // Only cudarc's own type can be filled in by the driver. Its alignment changed in CUDA 13.
        if ["CUtensorMap", "CUtensorMap_st"].contains(&ty.name.as_str()) && ty.size == 128 {
            return Self::Value("device_repr::cudarc::driver::sys::CUtensorMap".to_owned());
        }
        Self::for_type(ty, catalogue)
    }

    pub fn for_type(ty: Type, catalogue: &Catalogue) -> Self {
        let entry = catalogue.entry(ty);
        if matches!(entry.form, Form::Pointer) && entry.own.is_none() {
            let Some((pointee, constness)) = ty.pointee() else {
                return Self::AnyPointer;
            };
            let is_const = constness == Constness::Const;
            return match catalogue.spell(pointee) {
                Some(element) => Self::Pointer { element, is_const },
                None => Self::VoidPointer { is_const },
            };
        }
        match catalogue.spell(ty) {
            Some(name) if entry.can_borrow => Self::Struct(name),
            Some(spelling) => Self::Value(spelling),
            None => Self::Anything,
        }
    }

    /// The Rust type that it is about, if any.
    pub fn type_name(&self) -> Option<&str> {
        match self {
            Self::Value(name) | Self::Struct(name) | Self::Pointer { element: name, .. } => {
                Some(name)
            }
            _ => None,
        }
    }

    /// The same with `name` as its [`type_name`](Self::type_name).
    pub fn with_type_name(&self, name: &str) -> Self {
        match self {
            Self::Value(_) => Self::Value(name.to_owned()),
            Self::Struct(_) => Self::Struct(name.to_owned()),
            &Self::Pointer { is_const, .. } => Self::Pointer { element: name.to_owned(), is_const },
            _ => self.clone(),
        }
    }

    /// The trait that an argument for `name` must have, unless only one type will do.
    pub fn bound(&self, name: &str) -> Option<String> {
        let (bound, first_argument) = match self {
            Self::Value(_) => return None,
            Self::Anything => return Some("device_repr::Argument".to_owned()),
            Self::Pointer { element, is_const: true } => ("ConstPointer", format!("{element}, ")),
            Self::Pointer { element, is_const: false } => ("MutPointer", format!("{element}, ")),
            Self::VoidPointer { is_const: true } => ("ConstVoidPointer", String::new()),
            Self::VoidPointer { is_const: false } => ("MutVoidPointer", String::new()),
            Self::Struct(name) => ("PassesAs", format!("{name}, ")),
            Self::AnyPointer => ("AnyPointer", String::new()),
            Self::AnyInteger { bits } => ("AnyInteger", format!("{bits}, ")),
            Self::PointerOrInteger => ("PointerOrInteger", String::new()),
        };
        Some(format!("device_repr::bindings::{bound}<{first_argument}names::{name}>"))
    }

    /// A sentence for the documentation, unless the field's type says it all.
    pub fn description(&self) -> String {
        let borrow = |is_const: bool| if is_const { "`&`" } else { "`&mut`" };
        match self {
            Self::Value(_) => String::new(),
            Self::Pointer { element, is_const } => {
                format!("It takes a {} buffer of `{element}`.", borrow(*is_const))
            }
            Self::VoidPointer { is_const } => {
                format!("It takes a {} buffer of any element.", borrow(*is_const))
            }
            Self::Struct(name) => format!("It takes `{name}`, or its form that borrows buffers."),
            Self::AnyPointer => "It takes any buffer: `&mut` if the kernel writes it.".to_owned(),
            Self::AnyInteger { bits } => format!("It takes an `i{bits}` or a `u{bits}`."),
            Self::PointerOrInteger => "It takes any buffer, or an integer of 64 bits.".to_owned(),
            Self::Anything => "It takes any argument, which is checked at launch.".to_owned(),
        }
    }
}
