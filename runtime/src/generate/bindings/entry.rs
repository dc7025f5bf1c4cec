//! What one C++ type becomes in Rust.

use super::builtin::builtin;
use super::defaults;
use super::enums::Enum;
use super::layout::{AlignEvidence, Alignment, Content, Record, Repr};
use super::merge::{Distinct, Root, parts};
use super::templates::Instance;
use crate::model::{Member, Scalar, Shape, Through, Type};

/// The longest array that implements `Default`.
const LONGEST_DEFAULT: usize = 32;

pub(super) struct Entry<'a> {
    pub ty: Type<'a>,
    /// The Rust name of what the bindings declare. Empty for the rest.
    pub name: String,
    pub form: Form,
    /// The path of the user's own type, which then stands in place of `form`.
    pub own: Option<&'a str>,
    pub align: Alignment,
    pub align_evidence: AlignEvidence,
    pub traits: Traits,
    /// The first bytes of a struct's or a union's default value in C++, if Rust can have that.
    pub default: Option<&'a [u8]>,
    /// Whether it is a struct with pointers that buffers can be lent to.
    pub can_borrow: bool,
    /// If this is set, `name` is an alias of an instance of a generic struct.
    pub instance: Option<Instance>,
    /// Whether Rust needs it. It may be the type of a member that another stands for.
    pub is_used: bool,
}

/// Finds the entry of a type while the catalogue is being made, if it has one yet.
pub(super) type EntryOf<'e> = &'e dyn Fn(Type) -> Option<&'e Entry<'e>>;

pub(super) enum Form {
    /// `void`, or a type of which the files say too little.
    Unknown,
    Builtin(String),
    Pointer,
    Array,
    Enum(Enum),
    Record(Record),
}

/// Which traits a struct can derive that has a field of this type, beside `Clone`, `Copy` and `Debug`.
#[derive(Clone, Copy)]
pub(super) struct Traits {
    /// Whether it has a `Default`, and that is all zeros.
    pub default: bool,
    pub partial_eq: bool,
    /// Whether zero bytes are known to be a valid value.
    pub zero: bool,
    /// Whether any bytes are.
    pub any_bytes: bool,
    /// Whether it is numbers and nothing else, without padding.
    pub pod: bool,
}

impl Traits {
    const ALL: Self =
        Self { default: true, partial_eq: true, zero: true, any_bytes: true, pod: true };
    const NONE: Self =
        Self { default: false, partial_eq: false, zero: false, any_bytes: false, pod: false };

    fn and(self, other: Self) -> Self {
        Self {
            default: self.default && other.default,
            partial_eq: self.partial_eq && other.partial_eq,
            zero: self.zero && other.zero,
            any_bytes: self.any_bytes && other.any_bytes,
            pod: self.pod && other.pod,
        }
    }
}

impl<'a> Entry<'a> {
    /// `entry_of` has the entries of all that the type holds by value.
    pub fn new(distinct: &Distinct<'a>, entry_of: EntryOf) -> Self {
        let Distinct { root: root @ Root { ty, .. }, align: evidence, own, .. } = *distinct;
        let mut default = None;
        let align_of = |part: Type| entry_of(part).map_or(Alignment::BYTE, |entry| entry.align);
        let traits_of = |part: Type| entry_of(part).map_or(Traits::NONE, |entry| entry.traits);
        let natural = |bytes| Alignment { bytes, is_forced: false };
        let is_pointer = ty.size == 8 && (ty.pointee().is_some() || ty.name == "CUdeviceptr");

        let (form, mut align, mut traits) = if is_pointer && !ty.is_composite() {
            (Form::Pointer, natural(8), Traits { pod: false, ..Traits::ALL })
        } else if let Some((spelling, bytes)) = builtin(ty) {
            // Every vector has a `repr(align)`.
            let is_forced = ty.is_composite();
            let any_bytes = ty.scalar() != Some(Scalar::Bool);
            let traits = Traits { any_bytes, pod: any_bytes, ..Traits::ALL };
            (Form::Builtin(spelling), Alignment { bytes, is_forced }, traits)
        } else if ty.shape == Shape::Unknown || (ty.shape == Shape::Bytes && !root.is_typed) {
            (Form::Unknown, natural(evidence.exact.unwrap_or(1)), Traits::NONE)
        } else if ty.scalar() == Some(Scalar::BitField) {
            (Form::Unknown, Alignment::BYTE, Traits::NONE)
        } else if let Shape::Array { of, len } = ty.shape {
            let of_len = Traits { default: len <= LONGEST_DEFAULT, ..Traits::ALL };
            (Form::Array, align_of(ty.get(of)), traits_of(ty.get(of)).and(of_len))
        } else if let Shape::Enum(values) = &ty.shape {
            let definition = Enum::new(&ty.name, values, ty.size, distinct.holds_flags);
            let (has_zero, any_bytes) = (definition.has_zero(), definition.holds_flags);
            let traits = Traits {
                default: has_zero,
                partial_eq: true,
                zero: has_zero,
                any_bytes,
                pod: false,
            };
            (Form::Enum(definition), natural(ty.size), traits)
        } else {
            let record = Record::new(ty, evidence, align_of);
            let is_forced = record.repr == Repr::Aligned
                || ty.members().iter().any(|member| align_of(ty.get(member.ty)).is_forced);
            let align = Alignment { bytes: record.align, is_forced };
            let mut traits = record_traits(ty, &record, traits_of);
            default = defaults::value(distinct, &record, entry_of);
            traits.default &= default == Some(&[]);
            (Form::Record(record), align, traits)
        };
        let mut can_borrow =
            matches!(&form, Form::Record(record) if can_borrow(ty, record, entry_of));
        if own.is_some() {
            // Nothing is assumed of that type's traits or `repr`.
            (traits, align.is_forced, can_borrow) = (Traits::NONE, true, false);
        }
        Self {
            ty,
            name: String::new(),
            form,
            own,
            align,
            align_evidence: evidence,
            traits,
            default,
            can_borrow,
            instance: None,
            is_used: false,
        }
    }

    /// The members that it has in Rust.
    pub fn members(&self) -> &[Member] {
        match &self.form {
            Form::Record(record) => &record.members.kept,
            _ => self.ty.members(),
        }
    }

    /// The types that it holds or points to in Rust.
    pub fn parts(&self) -> Vec<Type<'a>> {
        match self.members() {
            [] => parts(self.ty),
            members => members.iter().map(|member| self.ty.get(member.ty)).collect(),
        }
    }

    /// Whether the bindings declare it, if only as an alias.
    pub fn is_declared(&self) -> bool {
        self.own.is_some() || matches!(self.form, Form::Enum(_) | Form::Record(_))
    }
}

fn record_traits(ty: Type, record: &Record, traits_of: impl Fn(Type) -> Traits) -> Traits {
    if record.is_union() {
        return Traits { zero: true, any_bytes: true, ..Traits::NONE };
    }
    let of_fields = record.fields.iter().map(|field| match &field.content {
        Content::Member(member) | Content::Unaligned(member) => traits_of(ty.get(member.ty)),
        // Bytes that hold nothing may differ between equal values.
        Content::Bits(_) | Content::Padding | Content::Opaque => {
            let default = field.size <= LONGEST_DEFAULT;
            Traits { default, partial_eq: false, pod: false, ..Traits::ALL }
        }
    });
    let filled: usize = record.fields.iter().map(|field| field.size).sum();
    of_fields.fold(Traits { pod: filled == ty.size && filled > 0, ..Traits::ALL }, Traits::and)
}

/// Whether the struct `ty` has pointers that buffers can be lent to.
fn can_borrow(ty: Type, record: &Record, entry_of: EntryOf) -> bool {
    // A `KernelArgument` is laid out as a plain C struct, and a launch writes only aligned addresses.
    if record.is_union() || record.repr == Repr::Packed {
        return false;
    }
    let takes_buffers = |part: Type| {
        entry_of(part).is_some_and(|entry| entry.can_borrow || matches!(entry.form, Form::Pointer))
    };
    record.fields.iter().any(|field| match &field.content {
        Content::Member(member) => {
            field.size > 0 && takes_buffers(ty.get(member.ty).innermost(Through::Arrays))
        }
        _ => false,
    })
}

/// `ty` without the arrays around it, and their lengths from the outermost on.
pub(super) fn element(mut ty: Type) -> (Type, Vec<usize>) {
    let mut lens = Vec::new();
    while let Shape::Array { of, len } = ty.shape {
        lens.push(len);
        ty = ty.get(of);
    }
    (ty, lens)
}
