//! The parameters that Triton adds to a kernel.

use device_repr_core::__private::{AsBorrows, Passed};

use super::pass::Pass;
use super::prepared::Prepared;
use super::spec::Spec;

/// Fills the two scratch pointers that Triton 3.6 appends to a kernel's parameters with null.
///
/// That is right while the kernel's metadata gives `global_scratch_size` and
/// `profile_scratch_size` as 0. Otherwise pass buffers in their place.
#[derive(Clone, Copy, Debug)]
pub struct TritonScratch;

impl Passed for TritonScratch {
    type __As = AsBorrows;
}

// SAFETY: the storage is left zero, which is a null pointer.
unsafe impl Pass<AsBorrows> for TritonScratch {
    const SPEC: &'static Spec = &Spec::null(2);

    #[inline]
    unsafe fn write(&mut self, _: &mut Prepared, _: usize) {}
}
