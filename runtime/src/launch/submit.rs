//! The path of every launch. Whatever is not needed for a good one is `#[cold]`.

use std::ffi::c_void;

use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{CudaEvent, CudaStream, LaunchConfig, result};
use smallvec::SmallVec;

use super::driver::is_reachable;
use super::kernel::Inner;
use super::plan::Plan;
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
        let is_tracked = unsafe { self.prepare(stream, slots, &mut parameters) }?;
        let time = || options.timing.map(|flags| stream.record_event(Some(flags))).transpose();
        let start = time()?;
        let LaunchConfig { grid_dim: grid, block_dim: block, shared_mem_bytes: shared } = config;
        let (function, queue) = (self.function.cu_function(), stream.cu_stream());
        // SAFETY: `prepare` gave each parameter a pointer to at least its size, valid while `slots`
        // is, or else the evidence is none and our caller vouches for that.
        let mut launch = || unsafe {
            match options.cooperative {
                true => result::launch_cooperative_kernel(
                    function,
                    grid,
                    block,
                    shared,
                    queue,
                    &mut parameters,
                ),
                false => {
                    result::launch_kernel(function, grid, block, shared, queue, &mut parameters)
                }
            }
        };
        // Asking which context is current costs more than all our checks. Where that matters and
        // it is the wrong one, the driver refuses the launch, so we ask only then.
        if launch().is_err() {
            stream.context().bind_to_thread()?;
            launch().map_err(|error| self.explain(error, stream, config, options.cooperative))?;
        }
        let end = time();
        if is_tracked {
            for slot in slots {
                // SAFETY: by our contract.
                if let (Some(event), Some(owner)) = unsafe { (slot.event(), slot.owner()) } {
                    record(event, owner, stream)?;
                }
            }
        }
        Ok(start.zip(end?))
    }

    /// Checks the arguments, makes `stream` wait for the buffers, and fills `parameters`. Returns
    /// whether there are events to record.
    ///
    /// # Safety
    ///
    /// The slots' arguments are still borrowed.
    #[inline(always)]
    pub unsafe fn prepare(
        &self,
        stream: &CudaStream,
        slots: &mut [Slot],
        parameters: &mut Parameters,
    ) -> Result<bool> {
        let plan = self.plans.get(slots, &self.signature, &self.policy);
        if plan.is_refused {
            return Err(Error::Refused(plan.report.clone()));
        }
        let (mut is_tracked, mut is_suspect) = (false, false);
        parameters.extend(slots.iter_mut().zip(&plan.arguments).map(|(slot, expected)| {
            // SAFETY: by our contract.
            unsafe {
                is_tracked |= slot.wait(stream);
                is_suspect |= slot.owner().is_some_and(|owner| self.is_foreign(owner));
            }
            is_suspect |= slot.address() & expected.misalignment != 0;
            slot.parameter()
        }));
        for &at in &plan.scratch {
            parameters.insert(at, Slot::null_parameter());
        }
        if is_tracked || self.is_foreign(stream) {
            // This also returns any error that the waits left in the context.
            stream.context().bind_to_thread()?;
        }
        // SAFETY: by our contract, and the guards are this list's.
        is_suspect |=
            plan.integers().iter().any(|guard| !guard.passes(unsafe { bits(guard, slots) }));
        if is_suspect {
            // SAFETY: as above.
            unsafe { self.inspect(plan, slots) }?;
        }
        Ok(is_tracked)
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

/// Marks a buffer as in use on `stream`. An event can only be recorded in its own context, so a
/// peer's buffer is marked through its own stream.
fn record(event: &CudaEvent, owner: &CudaStream, stream: &CudaStream) -> Result<()> {
    if event.context() == stream.context() {
        return Ok(event.record(stream)?);
    }
    owner.join(stream)?;
    Ok(event.record(owner)?)
}
