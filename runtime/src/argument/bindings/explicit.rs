//! Arguments that say at the call that something unusual is meant.

use device_repr_core::__private::{AsBorrows, Borrow, Passed, buffer_layout};

use crate::argument::buffer::BufferReference;
use crate::argument::{Argument, Pass, Prepared, Spec};

/// A null pointer, for a parameter or a field that points to any type.
#[derive(Clone, Copy, Debug)]
pub struct Null;

impl Passed for Null {
    type __As = AsBorrows;
}

// SAFETY: the storage is left zero, which is a null pointer.
unsafe impl Pass<AsBorrows> for Null {
    const SPEC: &'static Spec = &Spec::null(1);

    #[inline]
    unsafe fn write(&mut self, _: &mut Prepared, _: usize) {}
}

/// Gives a `&` buffer to a generated binding whose pointer is not `const`, where you know that the
/// kernel only reads it: `AssumeConst(&x)`.
///
/// The launch treats it as the `&` buffer that it is. Other streams may read it meanwhile, so a
/// kernel that does write it has a data race, and the dry run refuses each such write that it sees.
/// [`Policy::strict`](crate::Policy::strict) has no objection to it otherwise.
#[derive(Clone, Copy, Debug)]
pub struct AssumeConst<B>(pub B);

impl<B> Passed for AssumeConst<B> {
    type __As = AsBorrows;
}

// SAFETY: `SPEC` describes a pointer, and the launch puts the buffer's address at `position`.
unsafe impl<B: BufferReference + Argument> Pass<AsBorrows> for AssumeConst<B> {
    const SPEC: &'static Spec = &Spec::new(
        &const {
            let borrow = match B::BORROW {
                Borrow::Shared | Borrow::AssumedConst => Borrow::AssumedConst,
                writable => writable,
            };
            buffer_layout(B::SPEC.layout, borrow)
        },
    );

    #[inline]
    unsafe fn write(&mut self, launch: &mut Prepared, position: usize) {
        // SAFETY: the buffer is borrowed for as long as `self` is, which our caller ensures.
        unsafe { launch.write_buffer(position, <Self as Argument>::SPEC.layout, self.0.handle()) }
    }
}
