//! The path of every launch.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{CudaEvent, CudaStream, LaunchConfig, result, sys};
use smallvec::SmallVec;

use super::driver::is_reachable;
use super::kernel::Inner;
use super::plan::Plan;
use super::tracking::{self, shares_context};
use crate::argument::Slot;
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
    /// Launches if nothing is out of the ordinary, and says whether it has. If not, nothing has
    /// happened, and [`submit`](Self::submit) finds out why.
    ///
    /// The driver's own code leaves ours cold in the caches, so each instruction and branch here
    /// counts. Inlined, it is straight-line code for a tuple. It does not even ask which context is
    /// current: where that matters and it is the wrong one, the driver refuses.
    ///
    /// # Safety
    ///
    /// As for [`submit`](Self::submit).
    #[inline(always)]
    pub unsafe fn submit_quickly(
        &self,
        stream: &CudaStream,
        config: LaunchConfig,
        slots: &[Slot],
    ) -> bool {
        let Some(plan) = self.plans.find(slots) else { return false };
        let mut parameters = [MaybeUninit::uninit(); INLINE];
        let mut is_ordinary = plan.is_ordinary & !self.is_foreign(stream) & (slots.len() <= INLINE);
        for ((slot, expected), parameter) in slots.iter().zip(&plan.arguments).zip(&mut parameters)
        {
            // SAFETY: by our contract.
            let is_ours = unsafe { slot.owner() }.is_none_or(|owner| shares_context(owner, stream));
            is_ordinary &=
                is_ours & !slot.is_tracked() & (slot.address() & expected.misalignment == 0);
            parameter.write(slot.parameter());
        }
        let LaunchConfig { grid_dim: grid, block_dim: block, shared_mem_bytes: shared } = config;
        let (function, queue) = (self.function.cu_function(), stream.cu_stream());
        // SAFETY: the guards are this list's. An ordinary plan has one slot for each parameter, of
        // at least its size, unless the evidence is none and our caller vouches for that.
        unsafe {
            is_ordinary
                && plan.integers().iter().all(|guard| guard.passes(bits(guard, slots)))
                && sys::cuLaunchKernel(
                    function,
                    grid.0,
                    grid.1,
                    grid.2,
                    block.0,
                    block.1,
                    block.2,
                    shared,
                    queue,
                    parameters.as_mut_ptr().cast(),
                    std::ptr::null_mut(),
                )
                .result()
                .is_ok()
        }
    }

    /// # Safety
    ///
    /// The slots' arguments are still borrowed, and the contract of `Kernel::launch` holds.
    pub unsafe fn submit(
        &self,
        stream: &CudaStream,
        config: LaunchConfig,
        slots: &mut [Slot],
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
        slots: &mut [Slot],
        parameters: &mut Parameters,
    ) -> Result<()> {
        let plan = self.plans.get(slots, &self.signature, &self.policy);
        if plan.is_refused {
            return Err(Error::Refused(plan.report.clone()));
        }
        // SAFETY: by our contract, and the plan is this list's.
        unsafe {
            slots.iter_mut().try_for_each(|slot| tracking::before(slot, stream))?;
            let is_suspect =
                slots.iter().any(|slot| slot.owner().is_some_and(|owner| self.is_foreign(owner)))
                    || plan.guards.iter().any(|guard| !guard.passes(bits(guard, slots)));
            if is_suspect {
                self.inspect(plan, slots)?;
            }
        }
        parameters.extend(slots.iter().map(Slot::parameter));
        for &at in &plan.scratch {
            parameters.insert(at, Slot::null_parameter());
        }
        // This also returns any error that the waits left in the context.
        Ok(stream.context().bind_to_thread()?)
    }

    #[inline]
    pub fn is_foreign(&self, stream: &CudaStream) -> bool {
        stream.context().cu_ctx() != self.context.cu_ctx()
    }

    /// Asks the driver about the values that looked wrong.
    ///
    /// # Safety
    ///
    /// The slots have been waited for, their arguments still borrowed, and `plan` is theirs.
    #[cold]
    unsafe fn inspect(&self, plan: &Plan, slots: &[Slot]) -> Result<()> {
        self.context.bind_to_thread()?;
        let matters = |rule| self.policy.level(rule) != Level::Allow && !plan.has_warned(rule);
        let mut findings = Vec::new();
        for guard in plan.guards.iter().filter(|guard| matters(guard.rule())) {
            // SAFETY: by our contract.
            let bits = unsafe { bits(guard, slots) };
            let is_fine = guard.passes(bits)
                || guard.rule() == Rule::LengthForPointer && is_reachable(bits as u64);
            if !is_fine {
                findings.push(guard.finding(&self.signature, bits));
            }
        }
        for (index, slot) in slots.iter().enumerate().filter(|_| matters(Rule::UnreachableBuffer)) {
            // SAFETY: by our contract.
            if let Some(owner) = unsafe { slot.owner() }
                && slot.address() != 0
                && self.is_foreign(owner)
                && !is_reachable(slot.address())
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

/// The address or the integer that `guard` tests.
///
/// # Safety
///
/// The slots have been waited for, their arguments still borrowed, and `guard` was made for their types.
#[inline]
unsafe fn bits(guard: &Guard, slots: &[Slot]) -> u128 {
    let slot = &slots[guard.slot];
    match guard.alignment() {
        Some(_) => slot.address().into(),
        // SAFETY: by our contract; the other guards are only made for integers.
        None => unsafe { slot.integer() },
    }
}
