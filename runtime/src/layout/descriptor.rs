//! The const description of a Rust type.

use std::ops::Range;

use super::model::Scalar;

/// A type whose bytes mean the same on the device, and whose [`Layout`] is known.
///
/// Implement it with [`#[derive(DeviceRepr)]`](crate::DeviceRepr).
///
/// # Safety
///
/// `LAYOUT` describes `Self` truly, `Self` has no drop glue, and any bytes are a valid `Self` in
/// which the described `bool`s and enum tags are valid. The derive proves this. Impls by hand are
/// not supported.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no device layout",
    label = "a kernel cannot read this",
    note = "add `#[derive(DeviceRepr)]` to a type of your own",
    note = "mark a field of a foreign type `#[device_repr(opaque)]`"
)]
pub unsafe trait DeviceLayout: Value + Sized {
    /// The type's descriptor.
    const LAYOUT: &'static Layout;
}

/// A [`DeviceLayout`] type or a reference to one. As a supertrait it lets an argument list take
/// both, which two blanket impls could not.
///
/// # Safety
///
/// `__address` points to a live `__Type`.
pub unsafe trait Value {
    /// The value's type, not the reference's.
    type __Type: DeviceLayout;

    /// Where the value is.
    #[inline]
    fn __address(&self) -> *const () {
        std::ptr::from_ref(self).cast()
    }
}

// SAFETY: the referent is a live `T`.
#[diagnostic::do_not_recommend]
unsafe impl<T: DeviceLayout> Value for &T {
    type __Type = T;

    #[inline]
    fn __address(&self) -> *const () {
        std::ptr::from_ref::<T>(self).cast()
    }
}

/// The size, alignment and contents of a Rust type. `Display` draws it.
///
/// ```
/// use device_repr::{DeviceLayout, DeviceRepr};
///
/// #[derive(DeviceRepr)]
/// #[repr(C)]
/// struct Sample { channel: u8, value: f32 }
///
/// assert_eq!(Sample::LAYOUT.fields()[1].offset(), 4);
/// assert_eq!(Sample::LAYOUT.padding(), [1..4]);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// `type_name` is not yet const.
    pub(crate) path: fn() -> &'static str,
    pub(crate) size: usize,
    pub(crate) align: usize,
    pub(crate) kind: Kind,
    /// Whether some bytes are no valid value, because of a `bool` or an enum.
    #[cfg_attr(not(feature = "cudarc"), allow(dead_code))]
    pub(crate) restricted: bool,
    /// What CUDA C++ calls the type, if it has one of its own.
    pub(crate) cuda: Option<&'static str>,
}

/// What a [`Layout`] holds.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Kind {
    Scalar(Scalar),
    /// A function, or a type that points to itself would be a const cycle. `None` is `void`.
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
        let restricted = match kind {
            Kind::Scalar(Scalar::Bool) | Kind::Enum { .. } => true,
            Kind::Array(element, len) => element.restricted && len > 0,
            Kind::Struct(mut fields) => loop {
                match fields {
                    [] => break false,
                    [first, ..] if first.layout.restricted => break true,
                    [_, rest @ ..] => fields = rest,
                }
            },
            // A union promises nothing until a member is read, which is unsafe.
            Kind::Scalar(_) | Kind::Pointer(_) | Kind::Union(_) | Kind::Opaque => false,
        };
        Self {
            path: std::any::type_name::<T>,
            size: size_of::<T>(),
            align: align_of::<T>(),
            kind,
            restricted,
            cuda: None,
        }
    }

    pub(crate) const fn known_as(mut self, cuda: &'static str) -> Self {
        self.cuda = Some(cuda);
        self
    }

    /// The type's name with its generic arguments and without module paths: `Range<f64, 3>`.
    pub fn name(&self) -> String {
        let in_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '#' | '{' | '}');
        let mut name = String::new();
        for part in (self.path)().split("::") {
            name.truncate(name.trim_end_matches(in_word).len());
            name += part;
        }
        name.replace("r#", "")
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

    /// The byte ranges, in order, that no field covers at any depth, in any member or variant.
    pub fn padding(&self) -> Vec<Range<usize>> {
        let mut data = self.data();
        data.sort_by_key(|range| range.start);
        gaps(data, self.size)
    }

    fn data(&self) -> Vec<Range<usize>> {
        let at =
            |offset: usize| move |range: Range<usize>| offset + range.start..offset + range.end;
        let of = |field: &Field| field.layout.data().into_iter().map(at(field.offset));
        match self.kind {
            Kind::Struct(fields) | Kind::Union(fields) => fields.iter().flat_map(of).collect(),
            Kind::Enum { tag, variants } => {
                let fields = variants.iter().flat_map(|variant| variant.fields);
                fields.flat_map(of).chain(tag.data()).collect()
            }
            Kind::Array(element, len) => match gaps(element.padding(), element.size) {
                one if one.iter().map(Range::len).sum::<usize>() == element.size => {
                    std::iter::once(0..self.size).collect()
                }
                one => (0..len)
                    .flat_map(|index| one.iter().cloned().map(at(index * element.size)))
                    .collect(),
            },
            _ => std::iter::once(0..self.size).collect(),
        }
    }
}

/// The parts of `0..size` that `covered`, sorted by start, leaves out.
pub(crate) fn gaps(
    covered: impl IntoIterator<Item = Range<usize>>,
    size: usize,
) -> Vec<Range<usize>> {
    let (mut gaps, mut end) = (Vec::new(), 0);
    let covered = covered.into_iter().filter(|range| !range.is_empty());
    for range in covered.chain(std::iter::once(size..size)) {
        if range.start > end {
            gaps.push(end..range.start);
        }
        end = end.max(range.end);
    }
    gaps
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
