//! cudarc's buffers as arguments.

use cudarc::driver::{
    CudaSlice, CudaView, CudaViewMut, DeviceSlice, UnifiedSlice, UnifiedView, UnifiedViewMut,
};
use device_repr_core::__private::{AsBorrows, Borrow, buffer_layout};
use device_repr_core::{DeviceLayout, DevicePointer};

use super::Argument;
use super::handle::Handle;
use super::pass::Pass;
use super::prepared::Prepared;
use super::spec::Spec;

/// A cudarc slice or view of `T`s, in device or unified memory. It cannot be implemented outside
/// this crate.
pub trait Buffer<T>: DeviceSlice<T> + Readable<T> {}

/// A [`Buffer`] that can be written: any but a `CudaView` or a `UnifiedView`.
pub trait BufferMut<T>: Buffer<T> + Writable<T> {}

// Other crates cannot name these two, which seals the traits above for every `T`.
pub trait Readable<T> {
    fn shared_handle(&self) -> Handle<'_>;
}

pub trait Writable<T> {
    fn mutable_handle(&mut self) -> Handle<'_>;
}

const SAME_SIZE: &str = "a view of a buffer's bytes is as large as the buffer";

macro_rules! readable {
    ($($device:ty, $unified:ty;)*) => {$(
        impl<T> Buffer<T> for $device {}

        impl<T> Readable<T> for $device {
            #[inline]
            fn shared_handle(&self) -> Handle<'_> {
                // SAFETY: no one reads through the view, so it does not matter what the bytes hold. It
                // is only asked for its address and events.
                Handle::Shared(unsafe { self.transmute(self.num_bytes()) }.expect(SAME_SIZE))
            }
        }

        impl<T> Buffer<T> for $unified {}

        impl<T> Readable<T> for $unified {
            #[inline]
            fn shared_handle(&self) -> Handle<'_> {
                Handle::Unified(self)
            }
        }

        reference!(&$device, Shared, shared_handle);
        reference!(&$unified, Shared, shared_handle);
    )*};
}

macro_rules! writable {
    ($($device:ty, $unified:ty;)*) => {$(
        impl<T> BufferMut<T> for $device {}

        impl<T> Writable<T> for $device {
            #[inline]
            fn mutable_handle(&mut self) -> Handle<'_> {
                let size = self.num_bytes();
                // SAFETY: no one writes through the view, so the elements stay valid `T`s. It is only
                // asked for its address and events.
                Handle::Mutable(unsafe { self.transmute_mut(size) }.expect(SAME_SIZE))
            }
        }

        impl<T> BufferMut<T> for $unified {}

        impl<T> Writable<T> for $unified {
            #[inline]
            fn mutable_handle(&mut self) -> Handle<'_> {
                Handle::Unified(self)
            }
        }

        reference!(&mut $device, Mutable, mutable_handle);
        reference!(&mut $unified, Mutable, mutable_handle);
    )*};
}

/// A `&` or `&mut` reference to a [`Buffer`].
pub trait BufferReference {
    const BORROW: Borrow;

    fn handle(&mut self) -> Handle<'_>;
}

macro_rules! reference {
    ($reference:ty, $borrow:ident, $handle:ident) => {
        impl<T> BufferReference for $reference {
            const BORROW: Borrow = Borrow::$borrow;

            #[inline]
            fn handle(&mut self) -> Handle<'_> {
                (**self).$handle()
            }
        }

        // SAFETY: the launch puts the address of the buffer's first `T` at `position`.
        unsafe impl<T: DeviceLayout> Pass<AsBorrows> for $reference {
            const SPEC: &'static Spec =
                &Spec::new(&buffer_layout(DevicePointer::<T>::LAYOUT, Borrow::$borrow));

            #[inline(always)]
            unsafe fn write(&mut self, launch: &mut Prepared, position: usize) {
                // SAFETY: the caller keeps the buffer borrowed for as long as `launch` is used.
                unsafe {
                    launch.write_buffer(position, <Self as Argument>::SPEC.layout, self.handle())
                }
            }
        }
    };
}

readable! {
    CudaSlice<T>, UnifiedSlice<T>;
    CudaView<'_, T>, UnifiedView<'_, T>;
    CudaViewMut<'_, T>, UnifiedViewMut<'_, T>;
}

writable! {
    CudaSlice<T>, UnifiedSlice<T>;
    CudaViewMut<'_, T>, UnifiedViewMut<'_, T>;
}

// SAFETY: `SPEC` describes a pointer. `Some` writes the buffer's address, and `None` leaves the
// storage zero, which is a null pointer.
unsafe impl<B: BufferReference + Argument> Pass<AsBorrows> for Option<B> {
    const SPEC: &'static Spec = B::SPEC;

    #[inline]
    unsafe fn write(&mut self, launch: &mut Prepared, position: usize) {
        if let Some(buffer) = self {
            // SAFETY: the caller keeps the buffer borrowed for as long as `launch` is used.
            unsafe { buffer.__write(launch, position) }
        }
    }
}
