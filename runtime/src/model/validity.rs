//! Whether bytes from the device are a valid value. Only `bool`s and enum tags are read.

use std::mem::MaybeUninit;

use device_repr_core::{DeviceLayout, Field, Layout, Variant};

use super::{Kind, LayoutDetails, Scalar};
use crate::error::{Error, Result};

/// Checks `elements`, the first of which has index `first` in its buffer.
///
/// # Safety
///
/// The bytes of `elements` are initialised, except perhaps for padding.
pub(crate) unsafe fn validate<T: DeviceLayout>(
    elements: &[MaybeUninit<T>],
    first: usize,
) -> Result<&[T]> {
    if T::LAYOUT.is_restricted() {
        for (index, element) in elements.iter().enumerate() {
            // SAFETY: `element` is as large as its layout, and the caller promises that its bytes
            // are initialised, padding aside.
            if let Some(found) = unsafe { find_invalid(T::LAYOUT, element.as_ptr().cast()) } {
                return Err(Error::InvalidValue {
                    index: first + index,
                    field: T::LAYOUT.name() + &found.path,
                    offset: found.offset,
                    value: found.value,
                    expected: found.layout.name(),
                });
            }
        }
    }
    // SAFETY: the bytes are initialised, every `bool` and tag was found valid above, and
    // `DeviceLayout` promises that this makes a valid `T`.
    Ok(unsafe { std::slice::from_raw_parts(elements.as_ptr().cast(), elements.len()) })
}

/// A `bool` or a tag that has no valid value, and where it lies.
struct Invalid {
    path: String,
    offset: usize,
    value: u128,
    layout: &'static Layout,
}

impl Invalid {
    /// The same, seen from the parent that holds it at `offset` under the name `step`.
    fn inside(mut self, step: &str, offset: usize) -> Box<Self> {
        self.path.insert_str(0, step);
        self.offset += offset;
        Box::new(self)
    }
}

/// The variant that a tag of `size` bytes selects.
pub(crate) fn selected(variants: &[Variant], tag: u128, size: usize) -> Option<&Variant> {
    let mask = u128::MAX >> (128 - 8 * size);
    variants.iter().find(|v| v.value() as u128 & mask == tag)
}

/// The first `bool` or tag that is not valid in the value at `at`.
///
/// # Safety
///
/// `at` points to `layout.size()` bytes, initialised except perhaps for padding.
unsafe fn find_invalid(layout: &'static Layout, at: *const u8) -> Option<Box<Invalid>> {
    let read = |size: usize| {
        let mut bytes = [0; 16];
        // SAFETY: this reads only a `bool` or a tag. Either starts the value and is no padding, so
        // its bytes are among those that the caller promises to be initialised.
        bytes[..size].copy_from_slice(unsafe { std::slice::from_raw_parts(at, size) });
        u128::from_le_bytes(bytes)
    };
    let invalid = |value| Some(Box::new(Invalid { path: String::new(), offset: 0, value, layout }));
    let in_fields = |fields: &[Field]| {
        fields.iter().filter(|f| f.layout().is_restricted()).find_map(|field| {
            // SAFETY: a field lies within its parent, whose bytes are readable and initialised.
            let found = unsafe { find_invalid(field.layout(), at.add(field.offset())) }?;
            Some(found.inside(&format!(".{}", field.name()), field.offset()))
        })
    };
    match layout.kind() {
        Kind::Scalar(Scalar::Bool) => match read(1) {
            0 | 1 => None,
            byte => invalid(byte),
        },
        Kind::Struct(fields) => in_fields(fields),
        Kind::Array(element, len) => (0..len).find_map(|index| {
            // SAFETY: an element lies within its array, whose bytes are readable and initialised.
            let found = unsafe { find_invalid(element, at.add(index * element.size())) }?;
            Some(found.inside(&format!("[{index}]"), index * element.size()))
        }),
        Kind::Enum { tag, variants } => match selected(variants, read(tag.size()), tag.size()) {
            None => invalid(read(tag.size())),
            Some(variant) => {
                Some(in_fields(variant.fields())?.inside(&format!(".{}", variant.name()), 0))
            }
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use device_repr_core::DeviceOption;
    use device_repr_derive::DeviceRepr;

    #[derive(Debug, PartialEq, DeviceRepr)]
    #[device_repr(crate = "crate")]
    #[repr(i16)]
    #[allow(dead_code)]
    enum Sign {
        Minus = -1,
        Plus = 1,
    }

    #[derive(Debug, PartialEq, DeviceRepr)]
    #[device_repr(crate = "crate", allow_bool)]
    #[repr(C)]
    struct Cell {
        flags: [bool; 3],
        sign: Sign,
        extra: DeviceOption<bool>,
    }

    fn check(bytes: [u8; 8]) -> Result<()> {
        // SAFETY: both are eight bytes, and `MaybeUninit` takes any.
        let cell: MaybeUninit<Cell> = unsafe { std::mem::transmute(bytes) };
        // SAFETY: every byte is initialised.
        unsafe { validate(&[cell], 40).map(drop) }
    }

    #[test]
    fn padding_and_unselected_payloads_are_not_data() {
        assert!(check([1, 0, 1, 0xee, 0xff, 0xff, 0, 0xee]).is_ok());
        assert!(check([0, 0, 0, 0xee, 1, 0, 1, 1]).is_ok());
    }

    #[test]
    fn an_invalid_value_names_its_index_field_and_byte() {
        let cases = [
            ([0, 7, 0, 0, 1, 0, 0, 0], "Cell.flags[1]", 1, 7),
            ([0, 0, 0, 0, 0xff, 0, 0, 0], "Cell.sign", 4, 0xff),
            ([0, 0, 0, 0, 1, 0, 2, 0], "Cell.extra", 6, 2),
            ([0, 0, 0, 0, 1, 0, 1, 9], "Cell.extra.Some.0", 7, 9),
        ];
        for (bytes, path, byte, found) in cases {
            let Err(Error::InvalidValue { index, field, offset, value, .. }) = check(bytes) else {
                panic!("{path} was accepted");
            };
            assert_eq!((index, field.as_str(), offset, value), (40, path, byte, found));
        }
    }

    #[test]
    fn a_wrapper_is_validated_unless_it_may_be_uninitialised() {
        assert!(<std::num::Wrapping<Sign>>::LAYOUT.is_restricted());
        assert!(<std::mem::ManuallyDrop<Sign>>::LAYOUT.is_restricted());
        assert!(!<MaybeUninit<Sign>>::LAYOUT.is_restricted());
    }

    #[test]
    fn types_that_take_any_bytes_are_not_walked() {
        assert_eq!(
            [<[device_repr_core::Float4; 9]>::LAYOUT, <[bool; 0]>::LAYOUT, Cell::LAYOUT]
                .map(|l| l.is_restricted()),
            [false, false, true]
        );
    }
}
