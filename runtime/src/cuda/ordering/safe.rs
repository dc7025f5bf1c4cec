//! What a safe launch orders beyond cudarc's rule, so that no buffer is freed under its kernel.
//!
//! A buffer is allocated and freed in the order of its *owner*, the stream that it was allocated on.
//! cudarc makes a free wait for the buffer's events, which is not enough: it stops tracking when the last
//! stream is dropped, and a second reader overwrites the first one's event. So the owner waits for the
//! kernel itself. Unified memory needs none of this, since its free waits for the whole context.

use std::sync::{Mutex, PoisonError};

use cudarc::driver::sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
use cudarc::driver::{CudaStream, DriverError, result};

use super::{Ordering, Refuser, can_join};
use crate::argument::Prepared;
use crate::argument::handle::{Handle, Order, UsedBuffer};
use crate::cuda::driver::capture::is_capturing;
use crate::cuda::driver::context::make_current;
use crate::cuda::driver::stream::{join, wait};
use crate::error::Result;
use crate::report::{Finding, Rule};

/// `CU_STREAM_PER_THREAD`, which means another stream on each thread.
const PER_THREAD: usize = 2;

#[inline]
fn is_same(a: &CudaStream, b: &CudaStream) -> bool {
    a.cu_stream() == b.cu_stream() && a.context().cu_ctx() == b.context().cu_ctx()
}

/// The buffers that another stream than `stream` could free under the kernel.
#[inline]
fn of_other_streams<'a>(
    stream: &CudaStream,
    buffers: &'a [UsedBuffer],
) -> impl Iterator<Item = &'a UsedBuffer> {
    buffers.iter().filter(|UsedBuffer { handle, .. }| {
        !matches!(handle, Handle::Unified(_))
            && !is_same(handle.owner(), stream)
            && handle.size() > 0
    })
}

/// Calls `work` once for each owner of the `buffers`.
#[inline]
fn for_each_owner<'a>(
    buffers: impl Iterator<Item = &'a UsedBuffer>,
    mut work: impl FnMut(&CudaStream) -> Result<(), DriverError>,
) -> Result<(), DriverError> {
    // Most launches have one such owner or none, and to repeat one does no harm.
    let mut previous = None;
    for owner in buffers.map(|buffer| &**buffer.handle.owner()) {
        if previous.replace(owner).is_none_or(|previous| !is_same(previous, owner)) {
            work(owner)?;
        }
    }
    Ok(())
}

/// The owners of a safe launch's buffers, all of which can be made to wait for it.
#[derive(Clone, Copy)]
pub(in crate::cuda) struct Owners {
    /// Whether any is another stream than the launch's.
    has_others: bool,
}

impl Owners {
    /// Adds a finding for each stream that a safe launch cannot be ordered with. The stream's context is
    /// current, and stays so.
    #[inline]
    pub fn judge(
        refuser: &impl Refuser,
        stream: &CudaStream,
        launch: &Prepared,
        findings: &mut Vec<Finding>,
    ) -> Result<Self, DriverError> {
        let mut this = Self { has_others: false };
        if stream.cu_stream().addr() == PER_THREAD {
            findings.push(per_thread("the launch is on"));
            return Ok(this);
        }
        if is_capturing(stream)? {
            findings.push(captured());
            return Ok(this);
        }
        for buffer in of_other_streams(stream, launch.buffers()) {
            this.has_others = true;
            let owner = buffer.handle.owner();
            let finding = if owner.cu_stream().addr() == PER_THREAD {
                per_thread("the buffer was allocated on")
            } else if !can_join(stream, owner)? {
                let message = "the stream that the buffer was allocated on is held by a capture, and so \
                           cannot wait for the kernel";
                let help = "launch before the capture begins, or after it ends";
                Finding::new(Rule::SafeCapture, message, help)
            } else {
                continue;
            };
            findings.push(refuser.at_buffer(finding, launch, buffer));
        }
        Ok(this)
    }

    /// The last step before a safe launch's driver call. No code of the user's runs after it.
    #[inline]
    pub fn before_launch(
        self,
        ordering: &Ordering,
        refuser: &impl Refuser,
        launch: &Prepared,
    ) -> Result<()> {
        let stream = ordering.stream;
        // A logger may have begun a capture by now, or an event may have drawn the stream into one. So
        // would the wait below, for an owner that is being captured.
        if self.has_others || is_capturing(stream)? {
            let mut findings = Vec::new();
            Self::judge(refuser, stream, launch, &mut findings)?;
            refuser.act_on(findings)?;
        }
        // Without an event, nothing else puts the kernel after the buffer's allocation.
        let unordered = of_other_streams(stream, self.buffers(launch))
            .filter(|buffer| matches!(buffer.order, Order::Unordered));
        Ok(for_each_owner(unordered, |owner| join(stream, owner))?)
    }

    /// [`record`](Ordering::record) for a safe launch. When it returns, even with an error, no buffer can be
    /// freed before the kernel has ended.
    #[inline]
    pub fn after_launch(self, ordering: &Ordering, launch: &Prepared) -> Result<()> {
        let stream = ordering.stream;
        let recorded = if ordering.has_special_buffers {
            record_in_turn(ordering, launch)
        } else {
            ordering.record(launch)
        };
        let held_back = for_each_owner(of_other_streams(stream, self.buffers(launch)), |owner| {
            join(owner, stream).and(make_current(stream.context()))
        });
        let outcome = recorded.and(held_back);
        if outcome.is_err() {
            // Then only the host's own wait keeps the buffers. It fails if the context is lost.
            wait(stream)?;
        }
        Ok(outcome?)
    }

    /// All the buffers if any has another owner, and none otherwise.
    #[inline]
    fn buffers(self, launch: &Prepared) -> &[UsedBuffer] {
        if self.has_others { launch.buffers() } else { &[] }
    }
}

/// The host reads unified memory once its one event has passed. Two threads can launch on parts of
/// one buffer at once, so each makes its record stand for the other's as well.
#[cold]
fn record_in_turn(ordering: &Ordering, launch: &Prepared) -> Result<(), DriverError> {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let mut outcome = Ok(());
    for buffer in launch.buffers() {
        if let (Handle::Unified(_), Order::ByEvent(event)) = (&buffer.handle, buffer.order) {
            let (stream, event) = (ordering.stream.cu_stream(), event.cu_event());
            // SAFETY: the stream and the event are borrowed, so both handles are valid.
            let waited =
                unsafe { result::stream::wait_event(stream, event, CU_EVENT_WAIT_DEFAULT) };
            outcome = outcome.and(waited);
        }
    }
    outcome.and(ordering.record(launch))
}

#[cold]
fn per_thread(subject: &str) -> Finding {
    let message = format!(
        "{subject} a per-thread stream, which cudarc does not order with other threads' work"
    );
    Finding::new(Rule::PerThreadStream, message, "use `default_stream` or `new_stream`")
}

#[cold]
fn captured() -> Finding {
    let message = "the stream is being captured, and a graph could run the kernel after its buffers \
                   are freed";
    let help = "record it with `Graph::record`, in place of `begin_capture`";
    Finding::new(Rule::SafeCapture, message, help)
}
