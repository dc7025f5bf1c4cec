//! The path of every launch.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{CudaEvent, CudaStream, LaunchConfig, result};
use smallvec::SmallVec;

use super::driver::is_reachable;
use super::kernel::Inner;
use super::plan::Plan;
use super::tracking;
use crate::argument::slot::{Content, Value};
use crate::argument::{Slot, Spec};
use crate::check::guard::Guard;
use crate::check::rule::Rule;
use crate::{Error, Finding, Level, Result};

/// How many arguments need no allocation.
pub(super) const INLINE: usize = 32;

/// One pointer for each parameter. A packed buffer would be no faster, and from alignment 32 up
/// the driver's offsets differ from C's.
type Parameters = SmallVec<[*mut c_void; INLINE + 1]>;

#[derive(Clone, Copy, Default)]
pub(super) struct Options {
    pub cooperative: bool,
    pub timing: Option<CUevent_flags>,
}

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
                // SAFETY: by our contract, and the guard was made for this type.
                (Content::Value(value), Some(guard))
                    if unsafe { passes(guard, *value, slot.spec) } =>
                {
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

    /// # Safety
    ///
    /// The slots' arguments are still borrowed, and the contract of `Kernel::launch` holds.
    pub unsafe fn submit(
        &self,
        stream: &CudaStream,
        config: LaunchConfig,
        slots: &[Slot],
        options: Options,
    ) -> Result<Option<(CudaEvent, CudaEvent)>> {
        let mut parameters = Parameters::new();
        // SAFETY: by our contract.
        unsafe { self.prepare(stream, slots, &mut parameters) }?;
        let time = || options.timing.map(|flags| stream.record_event(Some(flags))).transpose();
        let start = time()?;
        let launch = match options.cooperative {
            true => result::launch_cooperative_kernel,
            false => result::launch_kernel,
        };
        let LaunchConfig { grid_dim: grid, block_dim: block, shared_mem_bytes: shared } = config;
        // SAFETY: `prepare` gave each parameter a pointer to at least its size, valid while `slots`
        // is, or else the evidence is none and our caller vouches for that.
        unsafe {
            launch(
                self.function.cu_function(),
                grid,
                block,
                shared,
                stream.cu_stream(),
                &mut parameters,
            )
        }
        .map_err(|error| self.explain(error, stream, config, options.cooperative))?;
        let end = time();
        // SAFETY: by our contract.
        slots.iter().try_for_each(|slot| unsafe { tracking::after(slot, stream) })?;
        Ok(start.zip(end?))
    }

    /// Checks the arguments, makes `stream` wait for the buffers, fills `parameters`, and makes
    /// the stream's context current.
    ///
    /// # Safety
    ///
    /// The slots' arguments are still borrowed.
    pub unsafe fn prepare(
        &self,
        stream: &CudaStream,
        slots: &[Slot],
        parameters: &mut Parameters,
    ) -> Result<()> {
        let plan = self.plans.get(slots, &self.signature, &self.policy);
        if plan.is_refused {
            return Err(Error::Refused(plan.report.clone()));
        }
        // SAFETY: by our contract, and the plan is this list's.
        unsafe {
            slots.iter().try_for_each(|slot| tracking::before(slot, stream))?;
            self.inspect(plan, slots)?;
        }
        parameters.extend(slots.iter().map(Slot::parameter));
        for &at in &plan.scratch {
            parameters.insert(at, Value::ZERO.parameter());
        }
        // This also returns any error that the waits left in the context.
        Ok(stream.context().bind_to_thread()?)
    }

    #[inline]
    pub fn is_foreign(&self, stream: &CudaStream) -> bool {
        stream.context().cu_ctx() != self.context.cu_ctx()
    }

    /// Applies the guards on values, and asks the driver about any that look wrong.
    ///
    /// # Safety
    ///
    /// The slots' arguments are still borrowed, and `plan` is theirs.
    unsafe fn inspect(&self, plan: &Plan, slots: &[Slot]) -> Result<()> {
        let matters = |rule| self.policy.level(rule) != Level::Allow && !plan.has_warned(rule);
        let reaches = |address| self.context.bind_to_thread().map(|()| is_reachable(address));
        let mut findings = Vec::new();
        for (index, (slot, expected)) in slots.iter().zip(&plan.arguments).enumerate() {
            if let Some(guard) = &expected.guard {
                // SAFETY: by our contract.
                let bits = unsafe { bits(slot) };
                if !guard.passes(bits)
                    && matters(guard.rule())
                    && !(guard.rule() == Rule::LengthForPointer && reaches(bits as u64)?)
                {
                    findings.push(guard.finding(&self.signature, bits));
                }
            }
            let Some(buffer) = slot.buffer().filter(|buffer| !buffer.is_empty) else { continue };
            // SAFETY: by our contract.
            let (owner, _) = unsafe { buffer.origin() };
            if self.is_foreign(owner)
                && matters(Rule::UnreachableBuffer)
                && !reaches(buffer.address)?
            {
                findings.push(self.unreachable(index, owner));
            }
        }
        match findings.is_empty() {
            true => Ok(()),
            false => plan.settle(self.signature.report(&self.policy, findings)),
        }
    }

    fn unreachable(&self, index: usize, owner: &CudaStream) -> Finding {
        let message = format!(
            "the buffer belongs to another context, on device {}, which the kernel's, on device {}, cannot reach",
            owner.context().ordinal(),
            self.context.ordinal(),
        );
        let help = "copy it to the kernel's context, or enable peer access".to_owned();
        let name = self.signature.parameters().get(index).and_then(|parameter| parameter.name());
        Finding::new(Rule::UnreachableBuffer, message).with_help(help).at(Some(index), name, "")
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

/// The address or the integer that a guard tests. An empty buffer counts as null, since a kernel
/// reads none of it.
///
/// # Safety
///
/// The slot's argument is still borrowed, and its type has a guard.
unsafe fn bits(slot: &Slot) -> u128 {
    match &slot.content {
        Content::Buffer(buffer) if buffer.is_empty => 0,
        Content::Buffer(buffer) => buffer.address.into(),
        // SAFETY: as in `passes`.
        Content::Value(value) => unsafe { value.integer(slot.spec.layout.size()) },
    }
}
