//! How one of our launches gets into a recording.

use std::sync::Arc;

use cudarc::driver::sys::CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
use cudarc::driver::{CudaFunction, CudaStream, DriverError};

use super::kernels::Code;
use super::launches::{Argument, Identity, Launch};
use super::loans::Access;
use super::recording::Recording;
use super::stage::refuse_staged;
use crate::argument::Prepared;
use crate::argument::handle::{Order, UsedBuffer};
use crate::check::Checker;
use crate::cuda::LaunchOptions;
use crate::cuda::driver::graph::{position, set_position};
use crate::cuda::ordering::events::tracks_events;
use crate::error::Result;
use crate::report::{Finding, Rule};

/// Refuses a launch on a stream outside any recording, if it is plainly meant for one.
#[inline(always)]
pub(in crate::cuda) fn check_unrecorded(
    checker: &Checker,
    function: &CudaFunction,
    launch: &Prepared,
) -> Result<()> {
    if Recording::is_updating(function) {
        let message = "a graph with this kernel is being updated, and on this stream the launch would run \
                       at once and leave the graph as it is";
        let help = "use the stream that the update's closure is given";
        checker.act_on(vec![Finding::new(Rule::OutsideRecording, message, help)])?;
    }
    refuse_staged(checker, launch)
}

/// A launch whose buffers a recording allows, and that has not been made yet.
pub(in crate::cuda) struct Entry {
    recording: Arc<Recording>,
    identity: Identity,
    kernel: String,
    accesses: Vec<Access>,
}

impl Recording {
    /// Takes the place of `Ordering::begin`. It refuses a buffer that is neither lent nor a temporary, and
    /// gives the others their addresses. The stream's context is current, and stays so.
    #[cold]
    pub(in crate::cuda) fn admit(
        self: Arc<Self>,
        checker: &Checker,
        code: Code,
        stream: &CudaStream,
        options: Option<LaunchOptions>,
        launch: &mut Prepared,
    ) -> Result<Box<Entry>> {
        // Under the lock, since a wait moves a stream on which another thread may be in `Entry::make`.
        self.with_made(|_| launch.fill_addresses(|buffer| self.wait_for(stream, buffer)))?;
        let LaunchOptions { cluster, priority, is_cooperative, is_dependent } =
            options.unwrap_or_default();
        let identity = Identity {
            function: code.function.cu_function().addr(),
            is_safe: code.copies.as_ref().is_some_and(|copies| copies.is_safe),
            buffers: self.arguments(checker, launch)?,
            cluster,
            priority,
            is_cooperative,
            is_dependent,
        };
        if let (Some(earlier), Some(_)) = (&self.earlier, options) {
            self.take_recorded_addresses(checker, earlier.like(&identity), &identity, launch)?;
        }
        self.with_made(|made| {
            made.kernels.add(code);
            Ok(())
        })?;
        let accesses = launch.buffers().iter().map(|it| Access::of(it, it.address)).collect();
        let kernel = checker.signature().name().to_owned();
        Ok(Box::new(Entry { recording: self, identity, kernel, accesses }))
    }

    /// Returns the buffer's address. The events of a view or a temporary order the launch with what
    /// libraries do on forks. No capture can wait for those of another buffer.
    fn wait_for(&self, stream: &CudaStream, buffer: &mut UsedBuffer) -> Result<u64, DriverError> {
        buffer.order = Order::Unordered;
        // An update takes no edges from its capture.
        if !self.stage.has(buffer.handle.owner()) || self.is_update() {
            return Ok(buffer.handle.peek(stream.context())?.address);
        }
        let access = buffer.handle.wait_to_use(stream);
        stream.context().check_err()?;
        if let Some(event) = access.event.filter(|_| tracks_events(stream)) {
            buffer.order = Order::ByEvent(event);
        }
        Ok(access.address)
    }

    fn arguments(&self, checker: &Checker, launch: &Prepared) -> Result<Vec<Argument>> {
        let (mut arguments, mut findings) = (Vec::new(), Vec::new());
        for (buffer, extent) in launch.buffers().iter().zip(launch.extents()) {
            let access = Access::of(buffer, buffer.address);
            let is_lent = extent.size > 0 && self.loans.allow(&access);
            if !is_lent && extent.size > 0 && !self.stage.has(buffer.handle.owner()) {
                findings.push(checker.at_buffer(self.not_lent(access), launch, buffer));
            }
            let address = is_lent.then_some(buffer.address);
            arguments.push(Argument { extent, is_mutable: buffer.is_mutable(), address });
        }
        // These findings are fatal, so no policy lets the launch go on.
        checker.act_on(findings)?;
        Ok(arguments)
    }

    fn not_lent(&self, access: Access) -> Finding {
        let message = if self.loans.allow(&Access { is_write: false, ..access }) {
            "the launch has this buffer with `&mut`, and the graph was lent it only with `&`"
        } else {
            "the graph was not lent this buffer, which could be freed before a replay"
        };
        let help =
            "add it to the buffers of `Graph::record`, or allocate it on the closure's stream";
        Finding::new(Rule::NotLent, message, help)
    }

    /// Gives a launch of an update the temporaries of the one that it replaces, among the `recorded`.
    fn take_recorded_addresses(
        &self,
        checker: &Checker,
        recorded: &[Launch],
        identity: &Identity,
        launch: &mut Prepared,
    ) -> Result<()> {
        let so_far = self.with_made(|made| Ok(made.launches.like(identity).len()))?;
        let Some(replaced) = recorded.get(so_far) else {
            let more = if recorded.is_empty() { "" } else { "further " };
            let message = format!(
                "the graph has no {more}launch of this kernel with these buffers and options"
            );
            let help = "an update changes only values and geometry; record the graph again";
            return checker.act_on(vec![Finding::new(Rule::NotRecorded, message, help)]);
        };
        let mut addresses = replaced.accesses.iter().map(|access| access.range.start);
        launch.fill_addresses(|buffer| Ok(addresses.next().unwrap_or(buffer.address)))
    }
}

impl Entry {
    /// Calls `queue`, which gives the launch to the driver, unless `stream` has left the recording. So
    /// the kernel never runs before a replay.
    #[cold]
    pub fn make(
        self,
        stream: &CudaStream,
        queue: impl FnOnce() -> Result<(), DriverError>,
    ) -> Result<(), DriverError> {
        let Self { recording, identity, kernel, accesses } = self;
        let left = DriverError(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        recording.with_made(|made| {
            let latest = || {
                let position = position(stream)?.filter(|it| it.capture == recording.capture);
                // SAFETY: the capture cannot end under this lock. We assume that no other thread uses
                // the stream meanwhile, as `docs/graphs.md` says.
                position.map(|position| unsafe { position.after() }).ok_or(left)
            };
            let mut after = latest()?;
            let is_on_stage = stream.cu_stream() == recording.stage.stream.cu_stream();
            // The waits name launches that the stream has passed anyway. The driver would keep those
            // edges, and replay a straight line 2.5% slower for them.
            if is_on_stage && after.extract_if(.., |node| made.passed.contains(node)).count() > 0 {
                // SAFETY: the driver has just named the nodes.
                unsafe { set_position(stream, &mut after) }?;
            }
            queue()?;
            let Ok(&[node]) = latest().as_deref() else {
                made.has_lost_launch = true;
                return Err(left);
            };
            if is_on_stage {
                made.passed.extend(after);
            }
            made.launches.add(identity, Launch { node, kernel, accesses });
            Ok(())
        })
    }
}
