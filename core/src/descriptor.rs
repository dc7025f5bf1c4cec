//! A type's descriptor: the [`Layout`] constant that gives its size, alignment and contents.

use crate::borrowing::Borrow;
use crate::passing::{AsValue, Passed};

/// A type that is plain bytes, and whose [`Layout`] is known.
///
/// Implement it with [`#[derive(DeviceRepr)]`](crate::DeviceRepr).
///
/// Beside numbers, arrays, pointers and this crate's types, `Wrapping`, `Saturating`,
/// `ManuallyDrop` and `MaybeUninit` have it. A `MaybeUninit<T>` is checked as a `T`, but no
/// download or dry run reads its bytes. A `bool` inside a wrapper or an array needs `allow_bool` as
/// any other does.
///
/// A generic type has it wherever its fields do, so a parameter that is only a marker needs no
/// layout. Such a type may lead back to itself through pointers:
///
/// - Where a field spells out `DevicePointer` or `*`, as in `next: DevicePointer<Node<T>>`, that
///   works for each `T` that has a layout.
/// - The pointer may also be behind an alias or a wrapper, as in `next: Link<T>`. One type on the
///   way must then hold its parameters by value, as in `value: T` or `[T; 3]`, and bound them only
///   by common traits such as `Copy`, `Pod` and `DeviceLayout`. Otherwise rustc reports an overflow
///   (E0275). To mend that, spell out `DevicePointer` in one of the fields.
///
/// # Safety
///
/// Impls by hand are not supported. The derive checks these, except in a field that is marked `unsafe`:
///
/// - `LAYOUT` has the real size, alignment and offsets of `Self`.
/// - Neither `Self` nor anything in it implements `Drop`.
/// - Any bytes are a valid `Self`, as long as the `bool`s and enum tags in `LAYOUT` are valid.
/// - Outside unions and unselected variants, every number and pointer in `LAYOUT` is initialised.
/// - No other thread can change a value while it is copied.
///
/// The trait says nothing of a kernel's type. It is a launch that compares the two.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no device layout",
    label = "a kernel cannot read this",
    note = "add `#[derive(DeviceRepr)]` to a type of your own",
    note = "on a field of a foreign type, say what it is like, as in `#[device_repr(like = [f32; 3])]`, or write `#[device_repr(opaque)]`",
    note = "a struct that borrows buffers has `#[derive(KernelArgument)]` and can only go to a launch; one that is kept in device memory needs `#[derive(DeviceRepr)]` and `DevicePointer` fields"
)]
pub unsafe trait DeviceLayout: Described + Passed<__As = AsValue> + Sized {
    /// The type's size, alignment and contents.
    const LAYOUT: &'static Layout = Self::__LAYOUT;
}

/// A type that has a descriptor, which is all that a pointer needs of its pointee. Unlike
/// [`DeviceLayout`] it promises nothing about the type's values, so a generic type's impl can have
/// fewer bounds. That keeps rustc from going in circles where the type points to itself.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no device layout",
    label = "a kernel cannot read this",
    note = "add `#[derive(DeviceRepr)]` to a type of your own"
)]
pub trait Described: Sized {
    #[doc(hidden)]
    const __LAYOUT: &'static Layout;
}

/// The size, alignment and contents of a Rust type. With the feature `alloc`, which `device-repr`
/// turns on, `Display` draws it.
///
/// ```
/// use device_repr_core::{DeviceLayout, DeviceRepr};
///
/// #[derive(DeviceRepr)]
/// #[repr(C)]
/// struct Sample { channel: u8, value: f32 }
///
/// assert_eq!(Sample::LAYOUT.fields()[1].offset(), 4);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The name with its module paths. It is a function because `type_name` is not const.
    pub(crate) path: fn() -> &'static str,
    pub(crate) size: usize,
    pub(crate) align: usize,
    pub(crate) kind: Kind,
    /// Whether some bytes are no valid value, because of a `bool` or an enum.
    pub(crate) restricted: bool,
    /// Whether it is a `bool`, perhaps in arrays and wrappers, so that a field needs `allow_bool`.
    pub(crate) is_bool: bool,
    pub(crate) is_maybe_uninit: bool,
    /// What CUDA C++ calls the type, if it has one of its own.
    pub(crate) cuda: Option<&'static str>,
    /// Set where the type is a reference to a buffer, of which a kernel gets a pointer.
    pub(crate) borrow: Option<Borrow>,
    /// Whether it is such a reference, or holds one at any depth.
    pub(crate) has_buffers: bool,
}

/// What a [`Layout`] holds.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Kind {
    Scalar(Scalar),
    /// The pointee, or `None` for `void`. It is behind a function, since otherwise the constant of a
    /// type that points to itself would depend on itself.
    Pointer(fn() -> Option<&'static Layout>),
    Array(&'static Layout, usize),
    Struct(&'static [Field]),
    Union(&'static [Field]),
    Enum {
        tag: &'static Layout,
        variants: &'static [Variant],
    },
    Opaque,
}

impl Kind {
    /// Where the last of the described parts ends.
    const fn extent(&self) -> usize {
        match *self {
            Self::Struct(fields) | Self::Union(fields) => end_of(fields, 0),
            Self::Enum { tag, mut variants } => {
                let mut end = tag.size;
                while let [variant, rest @ ..] = variants {
                    end = end_of(variant.fields, end);
                    variants = rest;
                }
                end
            }
            Self::Array(element, len) => element.size * len,
            Self::Scalar(_) | Self::Pointer(_) | Self::Opaque => 0,
        }
    }
}

/// Where the last of `fields` ends, or `end` if that is later.
const fn end_of(mut fields: &[Field], mut end: usize) -> usize {
    while let [field, rest @ ..] = fields {
        if field.offset + field.layout.size > end {
            end = field.offset + field.layout.size;
        }
        fields = rest;
    }
    end
}

const fn any_restricted(mut fields: &[Field]) -> bool {
    while let [field, rest @ ..] = fields {
        if field.layout.restricted {
            return true;
        }
        fields = rest;
    }
    false
}

/// What the bits of a number mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Scalar {
    Bool,
    Signed,
    Unsigned,
    /// An integer of either sign, such as `char`. From plain PTX it may be a pointer as well.
    Integer,
    /// The bytes that a bit-field touches.
    BitField,
    /// IEEE 754, of any width.
    Float,
    BFloat,
    E4M3,
    E5M2,
}

impl Scalar {
    /// Whether it is a floating-point number of any format.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float | Self::BFloat | Self::E4M3 | Self::E5M2)
    }
}

/// A field of a struct, a union or a variant.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub(crate) name: &'static str,
    pub(crate) offset: usize,
    pub(crate) layout: &'static Layout,
}

/// A variant of an enum.
#[derive(Clone, Copy, Debug)]
pub struct Variant {
    pub(crate) name: &'static str,
    pub(crate) value: i128,
    pub(crate) fields: &'static [Field],
}

impl Layout {
    pub(crate) const fn new<T>(kind: Kind) -> Self {
        Self::sized::<T>(kind, size_of::<T>(), align_of::<T>())
    }

    /// A descriptor that has only its name from `T`.
    pub(crate) const fn sized<T>(kind: Kind, size: usize, align: usize) -> Self {
        // Downloads and the dry run read through these offsets, so a wrong one must not compile.
        assert!(
            kind.extent() <= size,
            "a described field ends outside its type; this is a bug in device-repr"
        );
        let restricted = match kind {
            Kind::Scalar(Scalar::Bool) | Kind::Enum { .. } => true,
            Kind::Array(element, len) => element.restricted && len > 0,
            Kind::Struct(fields) => any_restricted(fields),
            // A union promises nothing until a member is read, which is unsafe.
            Kind::Scalar(_) | Kind::Pointer(_) | Kind::Union(_) | Kind::Opaque => false,
        };
        let is_bool = match kind {
            Kind::Array(element, _) => element.is_bool,
            _ => matches!(kind, Kind::Scalar(Scalar::Bool)),
        };
        Self {
            path: core::any::type_name::<T>,
            size,
            align,
            kind,
            restricted,
            is_bool,
            is_maybe_uninit: false,
            cuda: None,
            borrow: None,
            has_buffers: false,
        }
    }

    pub(crate) const fn known_as(mut self, cuda: &'static str) -> Self {
        self.cuda = Some(cuda);
        self
    }

    /// The size in bytes.
    pub const fn size(&self) -> usize {
        self.size
    }

    /// The alignment in bytes.
    pub const fn align(&self) -> usize {
        self.align
    }

    /// The fields of a struct or a union, as declared. Other types have none.
    pub const fn fields(&self) -> &'static [Field] {
        match self.kind {
            Kind::Struct(fields) | Kind::Union(fields) => fields,
            _ => &[],
        }
    }

    /// The variants of an enum. Other types have none.
    pub const fn variants(&self) -> &'static [Variant] {
        match self.kind {
            Kind::Enum { variants, .. } => variants,
            _ => &[],
        }
    }

    /// The element and the length of an array.
    pub const fn array(&self) -> Option<(&'static Layout, usize)> {
        match self.kind {
            Kind::Array(element, len) => Some((element, len)),
            _ => None,
        }
    }

    /// What a pointer points to, unless that is `c_void`.
    pub fn pointee(&self) -> Option<&'static Layout> {
        match self.kind {
            Kind::Pointer(pointee) => pointee(),
            _ => None,
        }
    }
}

/// What `device-repr` needs to know of a [`Layout`] beyond its public methods.
pub trait LayoutDetails {
    /// What it holds.
    fn kind(&self) -> Kind;
    /// The type's name with its module paths.
    fn path(&self) -> &'static str;
    /// Whether some bytes are no valid value, because of a `bool` or an enum.
    fn is_restricted(&self) -> bool;
    /// What CUDA C++ calls the type, if it has one of its own.
    fn cuda_name(&self) -> Option<&'static str>;
    /// How a buffer is borrowed, if the type is a reference to one.
    fn buffer_borrow(&self) -> Option<Borrow>;
    /// The `T` of a `MaybeUninit<T>`, which is described as a union and is a plain `T` in C++.
    fn maybe_uninit_content(&self) -> Option<&'static Layout>;
}

impl LayoutDetails for Layout {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn path(&self) -> &'static str {
        (self.path)()
    }

    #[inline]
    fn is_restricted(&self) -> bool {
        self.restricted
    }

    fn cuda_name(&self) -> Option<&'static str> {
        self.cuda
    }

    fn buffer_borrow(&self) -> Option<Borrow> {
        self.borrow
    }

    fn maybe_uninit_content(&self) -> Option<&'static Layout> {
        if !self.is_maybe_uninit {
            return None;
        }
        self.fields().first().map(Field::layout)
    }
}

impl Field {
    /// The name, or the position in a tuple struct.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The distance in bytes from the start of the struct, union or enum.
    pub const fn offset(&self) -> usize {
        self.offset
    }

    /// The layout of the field's type.
    pub const fn layout(&self) -> &'static Layout {
        self.layout
    }
}

impl Variant {
    /// The name.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The discriminant.
    pub const fn value(&self) -> i128 {
        self.value
    }

    /// The fields, as declared.
    pub const fn fields(&self) -> &'static [Field] {
        self.fields
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AT_TWO: &[Field] = &[Field { name: "late", offset: 2, layout: u32::LAYOUT }];

    #[test]
    fn a_field_may_end_with_its_type() {
        assert_eq!(Layout::new::<[u8; 6]>(Kind::Struct(AT_TWO)).size(), 6);
    }

    #[test]
    #[should_panic = "ends outside its type"]
    fn a_field_of_a_struct_may_not_end_later() {
        Layout::new::<[u8; 5]>(Kind::Struct(AT_TWO));
    }

    #[test]
    #[should_panic = "ends outside its type"]
    fn a_field_of_a_variant_may_not_end_later() {
        const VARIANTS: &[Variant] = &[Variant { name: "Late", value: 0, fields: AT_TWO }];
        Layout::new::<[u8; 5]>(Kind::Enum { tag: u8::LAYOUT, variants: VARIANTS });
    }
}
