//! An optional value that a kernel can read.

use crate::DeviceRepr;

/// An `Option<T>` with a defined layout: a one-byte tag, then the value.
///
/// It matches the C++ `struct { bool present; T value; }` and the tagged union that a generated
/// header has. Zero bytes are `None`. As with any enum, a kernel can write a tag that is not valid, and
/// only a download through `device_repr::Copier` checks for that.
///
/// ```
/// use device_repr_core::DeviceOption;
///
/// let limit = DeviceOption::from(Some(3.0_f32));
/// assert_eq!(Option::from(limit), Some(3.0));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, DeviceRepr)]
#[device_repr(crate = "crate", allow_bool, max_align = 128)]
#[repr(C, u8)]
pub enum DeviceOption<T> {
    /// No value. The tag is 0.
    #[default]
    None,
    /// A value. The tag is 1.
    Some(T),
}

impl<T> From<Option<T>> for DeviceOption<T> {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::None, Self::Some)
    }
}

impl<T> From<DeviceOption<T>> for Option<T> {
    fn from(option: DeviceOption<T>) -> Self {
        match option {
            DeviceOption::None => None,
            DeviceOption::Some(value) => Some(value),
        }
    }
}
