//! A buffer together with its length.

use std::fmt;
use std::marker::PhantomData;

use device_repr_core::__private::{
    AsBorrows, Borrow, Composite, MAX_ALIGN, Passed, buffer_layout, place, struct_layout, unplaced,
};
use device_repr_core::{DeviceLayout, DevicePointer};

use super::buffer::{Buffer, BufferMut};
use super::handle::Handle;
use super::pass::Pass;
use super::prepared::Prepared;
use super::spec::Spec;
use crate::error::{Error, Result};

/// A `&` buffer that reaches the kernel with its length, so that the length cannot be wrong.
///
/// It matches `cuda::std::span<const T>`, and any `struct { const T* data; size_t len; }` whatever
/// its names. It can be an argument, or a field of a [`KernelArgument`](crate::KernelArgument).
///
/// ```no_run
/// use device_repr::Span;
///
/// let x = device_repr::context(0)?.default_stream().alloc_zeros::<f32>(1000)?;
/// let with_size_t = Span::new(&x);
/// let with_unsigned = Span::new(&x).narrow::<u32>()?;
/// # Ok::<(), device_repr::Error>(())
/// ```
pub struct Span<'a, T, L = usize> {
    buffer: &'a dyn Buffer<T>,
    len: L,
}

/// A [`Span`] of a `&mut` buffer. It matches `cuda::std::span<T>`, and any
/// `struct { T* data; size_t len; }`. Pass it by `&mut` to use it in several launches.
pub struct SpanMut<'a, T, L = usize> {
    // A `&'a mut dyn BufferMut<T>` would keep `'a` from being shortened.
    buffer: Exclusive<'a, T>,
    len: L,
}

/// The buffer of a [`SpanMut`].
struct Exclusive<'a, T> {
    handle: Handle<'a>,
    count: usize,
    elements: PhantomData<&'a mut [T]>,
}

impl<T> Exclusive<'_, T> {
    fn len(&self) -> usize {
        self.count
    }

    #[inline]
    fn mutable_handle(&mut self) -> Handle<'_> {
        match &mut self.handle {
            Handle::Shared(view) => Handle::Shared(view.slice(..)),
            Handle::Mutable(view) => Handle::Mutable(view.slice_mut(..)),
            Handle::Unified(unified) => Handle::Unified(*unified),
        }
    }
}

/// The types of a span's length: `usize`, `u32` and `i32`. It cannot be implemented outside this crate.
pub trait SpanLength: DeviceLayout + Copy + TryFrom<usize> + Sealed {}

pub trait Sealed {}

impl Sealed for usize {}
impl Sealed for u32 {}
impl Sealed for i32 {}
impl SpanLength for usize {}
impl SpanLength for u32 {}
impl SpanLength for i32 {}

impl<'a, T> Span<'a, T> {
    /// A span of all of a slice or view.
    pub fn new(buffer: &'a impl Buffer<T>) -> Self {
        Self { len: buffer.len(), buffer }
    }
}

impl<'a, T> SpanMut<'a, T> {
    /// A span of all of a slice or view.
    pub fn new(buffer: &'a mut impl BufferMut<T>) -> Self {
        let count = buffer.len();
        let buffer = Exclusive { handle: buffer.mutable_handle(), count, elements: PhantomData };
        Self { buffer, len: count }
    }
}

macro_rules! spans {
    ($($span:ident: $borrow:ident, $handle:ident;)*) => {$(
        impl<'a, T, L> $span<'a, T, L> {
            /// The same span with its length as an `N`, for a kernel that takes `unsigned` or `int`.
            ///
            /// # Errors
            ///
            /// [`Error::SpanLength`] if the length does not fit an `N`.
            pub fn narrow<N: SpanLength>(self) -> Result<$span<'a, T, N>> {
                match N::try_from(self.len()) {
                    Ok(len) => Ok($span { buffer: self.buffer, len }),
                    Err(_) => Err(Error::SpanLength { len: self.len(), ty: std::any::type_name::<N>() }),
                }
            }

            /// The number of elements.
            pub fn len(&self) -> usize {
                self.buffer.len()
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }
        }

        impl<T, L> fmt::Debug for $span<'_, T, L> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($span)).field("len", &self.len()).finish_non_exhaustive()
            }
        }

        // SAFETY: a span holds an `L` and a borrow of a `Buffer`. That trait is sealed, and each of
        // its types is `Send` and `Sync` where `T` is both, so the borrow can go to another thread.
        unsafe impl<T: Send + Sync, L: Send> Send for $span<'_, T, L> {}
        // SAFETY: a shared span gives only shared access to its `L` and its `Buffer`. That trait is
        // sealed, and each of its types is `Sync` where `T` is `Send` and `Sync`.
        unsafe impl<T: Send + Sync, L: Sync> Sync for $span<'_, T, L> {}

        impl<T, L> Passed for $span<'_, T, L> {
            type __As = AsBorrows;
        }

        impl<T, L> Composite for $span<'_, T, L> {}

        // SAFETY: the address and the length are written at the offsets that the descriptor gives them.
        unsafe impl<T: DeviceLayout, L: SpanLength> Pass<AsBorrows> for $span<'_, T, L> {
            const SPEC: &'static Spec = &Spec::new(&struct_layout::<Self>(
                stringify!($span),
                MAX_ALIGN,
                1,
                &place(0, [
                    unplaced("data", &buffer_layout(DevicePointer::<T>::LAYOUT, Borrow::$borrow)),
                    unplaced("len", L::LAYOUT),
                ]),
            ));

            #[inline]
            unsafe fn write(&mut self, launch: &mut Prepared, position: usize) {
                let (data, len) = (Self::SPEC.fields()[0], Self::SPEC.fields()[1]);
                // SAFETY: the caller keeps the span's buffer borrowed for as long as `launch` is used.
                unsafe { launch.write_buffer(position + data.offset(), data.layout(), self.buffer.$handle()) };
                launch.write_value(position + len.offset(), &self.len);
            }
        }
    )*};
}

spans! {
    Span: Shared, shared_handle;
    SpanMut: Mutable, mutable_handle;
}

// By hand, since the derives would ask the same of `T`.
impl<T, L: Copy> Copy for Span<'_, T, L> {}

impl<T, L: Copy> Clone for Span<'_, T, L> {
    fn clone(&self) -> Self {
        *self
    }
}
