//! One buffer for several parameters.

use std::marker::PhantomData;
use std::{fmt, mem, ptr};

use device_repr_core::__private::{AsBorrows, Borrow, Passed, buffer_layout};
use device_repr_core::{DeviceLayout, DevicePointer};

use super::Argument;
use super::buffer::{BufferMut, BufferReference};
use super::handle::Handle;
use super::pass::Pass;
use super::prepared::Prepared;
use super::spec::Spec;

/// A `&mut` buffer that a launch can be given more than once, as a kernel that works in place needs.
///
/// Like a `Cell`, it is written through shared references. Each `&InPlace` counts as the `&mut` buffer,
/// and also fits a `const` pointer. Do not give it to two `__restrict__` pointers: such a kernel may
/// read stale values.
///
/// ```no_run
/// # use device_repr::cudarc::driver::LaunchConfig;
/// # let context = device_repr::context(0)?;
/// # let (stream, config) = (context.default_stream(), LaunchConfig::for_num_elems(8));
/// # let relu = device_repr::Module::load(&context, "")?.safe_kernel("relu")?;
/// let mut x = stream.alloc_zeros::<f32>(8)?;
/// let both = device_repr::InPlace::new(&mut x);
/// relu.launch(&stream, config, (&both, &both, 8_u32))?;
/// # Ok::<(), device_repr::Error>(())
/// ```
pub struct InPlace<'a, T> {
    handle: Handle<'a>,
    elements: PhantomData<&'a mut [T]>,
}

impl<'a, T> InPlace<'a, T> {
    /// Borrows all of a slice or view.
    pub fn new(buffer: &'a mut impl BufferMut<T>) -> Self {
        Self { handle: buffer.mutable_handle(), elements: PhantomData }
    }
}

impl<T> BufferReference for &InPlace<'_, T> {
    const BORROW: Borrow = Borrow::InPlace;

    #[inline]
    fn handle(&mut self) -> Handle<'_> {
        const { assert!(!mem::needs_drop::<Handle>()) };
        // SAFETY: a handle has no destructor, and holds an address, a length and shared references.
        // The host never reaches the elements through one, so two of them alias nothing of Rust's.
        unsafe { ptr::read(&self.handle) }
    }
}

impl<T> Passed for &InPlace<'_, T> {
    type __As = AsBorrows;
}

// SAFETY: the launch puts the address of the buffer's first `T` at `position`.
unsafe impl<T: DeviceLayout> Pass<AsBorrows> for &InPlace<'_, T> {
    const SPEC: &'static Spec =
        &Spec::new(&buffer_layout(DevicePointer::<T>::LAYOUT, Borrow::InPlace));

    #[inline]
    unsafe fn write(&mut self, launch: &mut Prepared, position: usize) {
        // SAFETY: the caller keeps the `InPlace`, and so its buffer, borrowed while `launch` is used.
        unsafe { launch.write_buffer(position, <Self as Argument>::SPEC.layout, self.handle()) }
    }
}

impl<T> fmt::Debug for InPlace<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InPlace").field("bytes", &self.handle.size()).finish_non_exhaustive()
    }
}
