//! The path of a launch that is like one before it.

use std::mem::MaybeUninit;

use cudarc::driver::{CudaStream, LaunchConfig, result};

use super::kernel::Inner;
use super::submit::INLINE;
use crate::argument::slot::{Content, Value};
use crate::argument::{Slot, Spec};
use crate::check::guard::Guard;

impl Inner {
    /// Whether [`submit_quickly`](Self::submit_quickly) may be tried on `stream`.
    #[inline(always)]
    pub fn is_ordinary(&self, stream: &CudaStream) -> bool {
        !self.is_foreign(stream) && !stream.context().is_managing_stream_synchronization()
    }

    /// Launches if nothing is out of the ordinary, and says whether it has. If not, nothing has
    /// happened, and [`submit`](Self::submit) finds out why.
    ///
    /// The driver's own code leaves ours cold in the caches, so each instruction here counts.
    /// Inlined, it is straight-line code for a tuple. It does not even ask which context is
    /// current: where that matters and it is the wrong one, the driver refuses.
    ///
    /// # Safety
    ///
    /// As for [`submit`](Self::submit), and the stream [`is_ordinary`](Self::is_ordinary).
    #[inline(always)]
    pub unsafe fn submit_quickly(
        &self,
        stream: &CudaStream,
        config: LaunchConfig,
        slots: &[Slot],
    ) -> bool {
        let Some(plan) =
            self.plans.find(slots).filter(|plan| plan.is_ordinary && slots.len() <= INLINE)
        else {
            return false;
        };
        // Addresses are copied out, so that a tuple's slots need never be in memory.
        let (mut parameters, mut addresses) =
            ([MaybeUninit::uninit(); INLINE], [MaybeUninit::uninit(); INLINE]);
        let places = parameters.iter_mut().zip(&mut addresses);
        for ((slot, expected), (parameter, address)) in
            slots.iter().zip(&plan.arguments[..slots.len()]).zip(places)
        {
            parameter.write(match (&slot.content, &expected.guard) {
                (Content::Buffer(buffer), _)
                    if buffer.is_ordinary && buffer.address & expected.misalignment == 0 =>
                {
                    std::ptr::from_mut::<u64>(address.write(buffer.address)).cast()
                }
                (Content::Value(value), None) => value.parameter(),
                (Content::Value(value), Some(guard)) => {
                    // SAFETY: by our contract, and the guard was made for this type.
                    if !unsafe { passes(guard, *value, slot.spec) } {
                        return false;
                    }
                    value.parameter()
                }
                _ => return false,
            });
        }
        let LaunchConfig { grid_dim: grid, block_dim: block, shared_mem_bytes: shared } = config;
        // SAFETY: one pointer has been written for each slot.
        let parameters =
            unsafe { std::slice::from_raw_parts_mut(parameters.as_mut_ptr().cast(), slots.len()) };
        // SAFETY: an ordinary plan has one slot for each parameter, of at least its size, unless the
        // evidence is none and our caller vouches for that.
        unsafe {
            result::launch_kernel(
                self.function.cu_function(),
                grid,
                block,
                shared,
                stream.cu_stream(),
                parameters,
            )
        }
        .is_ok()
    }
}

/// Not inlined, since few arguments have such a guard.
///
/// # Safety
///
/// `value` is still borrowed, and `guard` was made for `spec`, which is its type.
#[inline(never)]
unsafe fn passes(guard: &Guard, value: Value, spec: &Spec) -> bool {
    // SAFETY: by our contract. A guard on alignment meets a value only as a buffer's `None`, which
    // is a null pointer of eight bytes.
    guard.passes(unsafe { value.integer(spec.layout.size()) })
}
