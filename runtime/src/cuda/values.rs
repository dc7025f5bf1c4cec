//! The checks on values for which the driver has to be asked.

use cudarc::driver::CudaStream;

use super::kernel::Inner;
use super::memory::is_reachable;
use super::ordering::Ordering;
use super::stream::make_current;
use crate::argument::Prepared;
use crate::argument::handle::UsedBuffer;
use crate::check::plan::Plan;
use crate::error::Result;
use crate::report::{Finding, Level, Rule};

impl Inner {
    /// Applies the guards on values, and asks the driver about any that look wrong. The stream's
    /// context is current, and stays so.
    ///
    /// # Safety
    ///
    /// `plan` is the one for `launch`, whose arguments are still borrowed.
    #[inline(always)]
    pub unsafe fn check_values(
        &self,
        ordering: &Ordering,
        plan: &Plan,
        launch: &Prepared,
    ) -> Result<()> {
        let mut findings = Vec::new();
        // SAFETY: the caller has passed the plan for `launch`, and still borrows its arguments.
        unsafe { self.checker.check_values(plan, launch, is_reachable, &mut findings) };
        let stream = ordering.stream;
        for buffer in ordering.buffers_if_any_is_special(launch) {
            if buffer.handle.owner().context().cu_ctx() != stream.context().cu_ctx()
                && buffer.handle.size() > 0
                && self.checker.policy().level(Rule::UnreachableBuffer) != Level::Allow
                && !is_reachable(buffer.address)
            {
                findings.push(self.unreachable(stream, launch, buffer));
            }
        }
        if findings.is_empty() {
            return Ok(());
        }
        self.checker.refuse_or_warn_of(findings)?;
        // A logger may have made another context current.
        Ok(make_current(stream.context())?)
    }

    #[cold]
    fn unreachable(&self, stream: &CudaStream, launch: &Prepared, buffer: &UsedBuffer) -> Finding {
        let message = format!(
            "the buffer belongs to a context on device {}, and the kernel runs in another, on device {}, \
             which cannot reach that memory",
            buffer.handle.owner().context().ordinal(),
            stream.context().ordinal(),
        );
        let help = "copy the buffer to the kernel's context, or enable peer access".to_owned();
        self.at_buffer(
            Finding::new(Rule::UnreachableBuffer, message).with_help(help),
            launch,
            buffer,
        )
    }

    /// Makes `finding` name `buffer` as its place.
    pub fn at_buffer(&self, finding: Finding, launch: &Prepared, buffer: &UsedBuffer) -> Finding {
        let index = buffer.parameter;
        let parameter = self.checker.signature().parameters().get(index);
        let field = launch.slots()[index].spec.buffer_at(launch.offset_of(buffer));
        let path = field.map(|field| field.path).unwrap_or_default();
        finding.at(Some(index), parameter.and_then(|parameter| parameter.name()), &path)
    }
}
