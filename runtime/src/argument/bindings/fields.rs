//! What C++ structs can hold and Rust's cannot spell: bit-fields, fields out of alignment, and
//! default values.

use std::fmt;
use std::mem::MaybeUninit;

use device_repr_core::__private::ZeroValid;
use device_repr_core::DeviceRepr;

use crate::model::validity::validate;

/// A field of a generated struct that C++ has placed where Rust's `T` would be out of alignment.
///
/// Read it as `{ field.0 }`, which copies it. Rust allows no reference to it.
#[derive(Clone, Copy, Default, DeviceRepr)]
#[device_repr(crate = "device_repr_core", allow_bool)]
#[repr(C, packed)]
pub struct Unaligned<T>(pub T);

impl<T: Copy + fmt::Debug> fmt::Debug for Unaligned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(&{ self.0 }, f)
    }
}

impl<T: Copy + PartialEq> PartialEq for Unaligned<T> {
    fn eq(&self, other: &Self) -> bool {
        T::eq(&{ self.0 }, &{ other.0 })
    }
}

/// The value whose bytes are all zero. For a generated struct without `Default`, write
/// `Params { n: 3, ..zeroed() }`.
pub fn zeroed<T: ZeroValid + device_repr_core::DeviceLayout>() -> T {
    // SAFETY: `ZeroValid` promises that zero bytes are a valid `T`. The bound `DeviceLayout` rules
    // out its wrappers, which promise that of another type.
    unsafe { std::mem::zeroed() }
}

/// The value whose bytes begin with `first`, and are zero after that.
///
/// # Panics
///
/// If that is no valid value, which only a type of the user's own inside `T` can cause.
pub fn from_first_bytes<T: device_repr_core::DeviceLayout>(first: &[u8]) -> T {
    let mut value = [MaybeUninit::<T>::zeroed()];
    let len = first.len().min(size_of::<T>());
    // SAFETY: both ends have at least `len` bytes, and `value` is a local of its own.
    unsafe { value.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(first.as_ptr(), len) };
    // SAFETY: every byte but perhaps padding is zero or one of `first`, and `validate` reads no padding.
    match unsafe { validate(&value, 0) } {
        // SAFETY: it is a valid `T`, and `value` never drops it, so this makes the only copy.
        Ok(valid) => unsafe { valid.as_ptr().read() },
        Err(error) => panic!("your own type cannot hold the default value that C++ has: {error}"),
    }
}

/// The `width` bits from bit `first` of `bytes` on, where bit 0 is the lowest of the first byte.
pub const fn read_bits(bytes: &[u8], first: usize, width: usize) -> u128 {
    let (mut value, mut bit) = (0, 0);
    while bit < width {
        let at = first + bit;
        value |= (((bytes[at / 8] >> (at % 8)) & 1) as u128) << bit;
        bit += 1;
    }
    value
}

/// [`read_bits`], with the highest of them as the sign.
pub const fn read_signed_bits(bytes: &[u8], first: usize, width: usize) -> i128 {
    let unused = 128 - width;
    ((read_bits(bytes, first, width) << unused) as i128) >> unused
}

/// Sets the bits that [`read_bits`] reads to the lowest bits of `value`.
pub const fn write_bits(bytes: &mut [u8], first: usize, width: usize, value: u128) {
    let mut bit = 0;
    while bit < width {
        let at = first + bit;
        bytes[at / 8] &= !(1 << (at % 8));
        bytes[at / 8] |= (((value >> bit) & 1) as u8) << (at % 8);
        bit += 1;
    }
}
