//! What a parameter, or a field of a struct that borrows buffers, takes in Rust.

use super::catalogue::Catalogue;
use super::entry::Form;
use super::rust_type::RustType;
use crate::image::Signature;
use crate::model::{Constness, Scalar, Shape, Type};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Takes {
    /// A value of just this type.
    Value(RustType),
    Pointer {
        element: RustType,
        is_const: bool,
    },
    /// A `void*`, or a pointer whose element is unknown.
    VoidPointer {
        is_const: bool,
    },
    /// This struct, or the form of it that borrows buffers.
    Struct(RustType),
    /// The rest are for parameters whose type is not known in full.
    AnyPointer,
    AnyInteger {
        bits: usize,
    },
    PointerOrInteger,
    Anything,
}

/// What an argument must be for a launch.
#[derive(Clone)]
pub(super) enum Bound {
    Trait {
        path: String,
        /// What a safe launch asks beside that.
        safe: Option<String>,
    },
    Type(RustType),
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
            return Self::Value(RustType::named("device_repr::cudarc::driver::sys::CUtensorMap"));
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
    pub fn rust_type(&self) -> Option<&RustType> {
        match self {
            Self::Value(ty) | Self::Struct(ty) | Self::Pointer { element: ty, .. } => Some(ty),
            _ => None,
        }
    }

    /// The same with a `change` to its [`rust_type`](Self::rust_type).
    pub fn map(&self, change: impl FnOnce(&RustType) -> RustType) -> Self {
        let mut takes = self.clone();
        if let Self::Value(ty) | Self::Struct(ty) | Self::Pointer { element: ty, .. } = &mut takes {
            *ty = change(ty);
        }
        takes
    }

    /// What is equal for two that differ only in their Rust types.
    pub fn outline(&self) -> Self {
        self.map(|_| RustType::void())
    }

    /// `name` is that of the parameter or the field.
    pub fn bound(&self, name: &str) -> Bound {
        let start = match self {
            Self::Value(ty) => return Bound::Type(ty.clone()),
            Self::Anything => {
                return Bound::Trait { path: "device_repr::Argument".to_owned(), safe: None };
            }
            Self::Pointer { element, is_const: true } => &format!("ConstPointer<{element}, "),
            Self::Pointer { element, is_const: false } => &format!("MutPointer<{element}, "),
            Self::VoidPointer { is_const: true } => "ConstVoidPointer<",
            Self::VoidPointer { is_const: false } => "MutVoidPointer<",
            Self::Struct(ty) => &format!("PassesAs<{ty}, "),
            Self::AnyPointer => "AnyPointer<",
            Self::AnyInteger { bits } => &format!("AnyInteger<{bits}, "),
            Self::PointerOrInteger => "PointerOrInteger<",
        };
        let path = |start| format!("device_repr::bindings::{start}names::{name}>");
        let may_be_address = !matches!(self, Self::AnyInteger { .. });
        Bound::Trait { path: path(start), safe: may_be_address.then(|| path("SafeArgument<")) }
    }

    /// What the documentation says after "It takes", unless the field's type says it all.
    pub fn description(&self) -> Option<String> {
        let buffer = |is_const| if is_const { "a `&` buffer" } else { "a `&mut` buffer" };
        Some(match self {
            Self::Value(_) => return None,
            Self::Pointer { element, is_const } => format!("{} of `{element}`", buffer(*is_const)),
            Self::VoidPointer { is_const } => format!("{} of any element", buffer(*is_const)),
            Self::Struct(ty) => format!("`{ty}`, or its form that borrows buffers"),
            Self::AnyPointer => "any buffer: `&mut` if the kernel writes it".to_owned(),
            Self::AnyInteger { bits } => format!("an `i{bits}` or a `u{bits}`"),
            Self::PointerOrInteger => "any buffer, or an integer of 64 bits".to_owned(),
            Self::Anything => "any argument, which is checked at launch".to_owned(),
        })
    }
}
