//! The checks on values that need the driver's word, and their findings.

use cudarc::driver::CudaStream;

use super::driver::is_reachable;
use super::kernel::Inner;
use super::plan::Plan;
use crate::argument::Slot;
use crate::argument::slot::Content;
use crate::check::rule::Rule;
use crate::check::{Finding, Level};
use crate::error::Result;

impl Inner {
    /// Applies the guards on values, and asks the driver about any that look wrong.
    ///
    /// # Safety
    ///
    /// The slots' arguments are still borrowed, and `plan` is theirs.
    pub unsafe fn inspect(&self, plan: &Plan, slots: &[Slot]) -> Result<()> {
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
        // SAFETY: a guarded value is an integer, or the null pointer of a buffer's `None`.
        Content::Value(value) => unsafe { value.integer(slot.spec.layout.size()) },
    }
}
