//! Raising a value's alignment, so that a kernel loads it in few instructions.

use core::fmt::Debug;
use core::hash::Hash;
use core::ops::{Deref, DerefMut};

use crate::derive::{AnyBytes, ZeroValid, field};
use crate::descriptor::{Described, DeviceLayout, Kind, Layout};

/// The default cap on alignment. By-value structs aligned to 64 or 128 corrupted the next argument
/// on CUDA 7 to 9.1.
pub const MAX_ALIGN: usize = 32;

/// What [`Aligned`] is called in C++, before its arguments.
pub const ALIGNED_NAME: &str = "device_repr::Aligned";

/// A `T` aligned to at least `N` bytes, where `N` is a power of two up to 32.
///
/// [`best_aligned!`](crate::best_aligned) picks `N`. A generated header calls the C++
/// type `device_repr::Aligned<T, N>`, and its content `value`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Aligned<T, const N: usize>
where
    Align<N>: Alignment,
{
    align: [<Align<N> as Alignment>::Marker; 0],
    value: T,
}

/// The type [`Aligned<T, N>`](Aligned), with `N` the size of `T` rounded up to a power of two, and
/// at most 32. `T` cannot depend on a generic parameter.
///
/// ```
/// use device_repr_core::best_aligned;
///
/// assert_eq!(align_of::<best_aligned!([f32; 3])>(), 16);
/// assert_eq!(align_of::<best_aligned!([f32; 100])>(), 32);
/// ```
#[macro_export]
macro_rules! best_aligned {
    ($ty:ty) => {
        $crate::Aligned<$ty, { $crate::__private::best_align(::core::mem::size_of::<$ty>()) }>
    };
}

/// The next power of two of `size`, up to the cap.
pub const fn best_align(size: usize) -> usize {
    if size > MAX_ALIGN { MAX_ALIGN } else { size.next_power_of_two() }
}

/// The number `N` as a type, for the bound on [`Aligned`].
#[derive(Clone, Copy, Debug)]
pub struct Align<const N: usize>;

/// The alignments that [`Aligned`] offers: `Align<1>`, `Align<2>` and so on to `Align<32>`.
#[diagnostic::on_unimplemented(message = "`Aligned` takes 1, 2, 4, 8, 16 or 32, not `{Self}`")]
pub trait Alignment: sealed::Sealed {
    #[doc(hidden)]
    type Marker: Copy + Debug + Eq + Hash + Send + Sync + Unpin;
}

mod sealed {
    pub trait Sealed {}

    macro_rules! markers {
        ($($name:ident $align:literal)*) => {$(
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            #[repr(align($align))]
            pub struct $name;

            impl Sealed for super::Align<$align> {}

            impl super::Alignment for super::Align<$align> {
                type Marker = $name;
            }
        )*};
    }

    markers!(A1 1 A2 2 A4 4 A8 8 A16 16 A32 32);
}

impl<T, const N: usize> Aligned<T, N>
where
    Align<N>: Alignment,
{
    /// Wraps a value.
    pub const fn new(value: T) -> Self {
        Self { align: [], value }
    }

    /// Unwraps the value.
    pub fn into_inner(self) -> T {
        self.value
    }
}

impl<T, const N: usize> From<T> for Aligned<T, N>
where
    Align<N>: Alignment,
{
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T, const N: usize> Deref for Aligned<T, N>
where
    Align<N>: Alignment,
{
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T, const N: usize> DerefMut for Aligned<T, N>
where
    Align<N>: Alignment,
{
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

crate::__implement!(#[diagnostic::do_not_recommend]
    [<T, const N: usize>] Aligned<T, N>, [T: DeviceLayout, Align<N>: Alignment,],
    described [T: Described, Align<N>: Alignment,], zero [T: ZeroValid], any [T: AnyBytes],
    &Layout {
        // It is the field that holds this which needs `allow_bool`.
        is_bool: T::__LAYOUT.is_bool,
        cuda: Some(ALIGNED_NAME),
        ..Layout::new::<Self>(Kind::Struct(&[field("value", 0, T::__LAYOUT, true)]))
    }
);
