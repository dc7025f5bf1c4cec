//! Streams, and the order that the default stream imposes on the blocking ones.

use std::ffi::c_void;

use cudarc::driver::sys::CUresult::*;

use super::capture::Position;
use super::{Out, answer, exports};
use crate::Result;
use crate::clock::{Clock, Stamp};
use crate::machine::Machine;
use crate::queue::Work;
use crate::table::Handle;

/// The handle of the current context's default stream.
pub const LEGACY: Handle = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A context's default stream. It takes turns with every stream but the non-blocking ones.
    Legacy,
    PerThread {
        thread: Handle,
    },
    Blocking,
    NonBlocking,
}

pub struct Stream {
    pub context: Handle,
    pub kind: Kind,
    /// The point at which its work so far is done.
    pub clock: Clock,
    pub capture: Option<Position>,
    last: Option<Stamp>,
}

impl Stream {
    fn takes_turns_with(&self, other: &Self) -> bool {
        let is_blocking = |kind| matches!(kind, Kind::Blocking | Kind::PerThread { .. });
        let is_pair = |first, second| first == Kind::Legacy && is_blocking(second);
        self.context == other.context
            && (is_pair(self.kind, other.kind) || is_pair(other.kind, self.kind))
    }
}

impl Machine {
    /// The stream that the caller means by `handle`, which may name a default stream.
    pub fn resolve_stream(&mut self, handle: Handle) -> Result<Handle> {
        let kind = match handle {
            0 | LEGACY => Kind::Legacy,
            2 => Kind::PerThread { thread: self.caller.id },
            _ => return self.streams.get(handle).map(|_| handle),
        };
        let context = self.current_context()?;
        let found = self.streams.select(|stream| stream.context == context && stream.kind == kind);
        Ok(found.first().copied().unwrap_or_else(|| self.create_stream(context, kind)))
    }

    /// The same, for a call that cannot be captured.
    pub fn resolve_uncaptured_stream(&mut self, handle: Handle) -> Result<Handle> {
        let stream = self.resolve_stream(handle)?;
        if self.is_captured(stream)? {
            return Err(self.spoil(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
        }
        Ok(stream)
    }

    fn create_stream(&mut self, context: Handle, kind: Kind) -> Handle {
        self.streams.insert(Stream {
            context,
            kind,
            clock: Clock::START,
            capture: None,
            last: None,
        })
    }

    /// The captures that any use of `stream` would make it depend on.
    pub fn implied_captures(&self, stream: Handle) -> Result<Vec<Handle>> {
        let stream = self.streams.get(stream)?;
        let others = self.streams.values().filter(|other| stream.takes_turns_with(other));
        Ok(others.filter_map(|other| Some(other.capture.as_ref()?.capture)).collect())
    }

    /// Starts a new operation on a stream that is not being captured, and returns its clock.
    pub fn advance(&mut self, handle: Handle) -> Result<&mut Clock> {
        self.invalidate(&self.implied_captures(handle)?, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)?;
        let stream = self.streams.get(handle)?;
        let mut clock = stream.clock.clone();
        for other in self.streams.values().filter(|other| stream.takes_turns_with(other)) {
            clock.join(&other.clock);
        }
        let stream = self.streams.get_mut(handle)?;
        stream.clock = clock;
        Ok(&mut stream.clock)
    }

    pub fn is_captured(&self, stream: Handle) -> Result<bool> {
        Ok(self.streams.get(stream)?.capture.is_some())
    }

    /// Queues `work` on a stream, or adds it to the stream's capture.
    pub fn submit(&mut self, handle: Handle, work: Work) -> Result {
        if !matches!(work, Work::Allocate { .. } | Work::Free(_)) {
            self.fail_after_fault()?;
        }
        if matches!(work, Work::Kernel { .. }) {
            self.fail_between_turns()?;
        }
        if self.is_captured(handle)? {
            return self.capture_work(handle, work);
        }
        self.advance(handle)?;
        let stream = self.streams.get_mut(handle)?;
        let stamp = self.queue.push(work, self.label, handle, stream.last, &mut stream.clock);
        stream.last = Some(stamp);
        self.run_if_queue_is_full();
        Ok(())
    }

    pub fn remove_stream(&mut self, handle: Handle) -> Result<Stream> {
        let stream = self.streams.remove(handle)?;
        self.queue.retired.extend(stream.last);
        Ok(stream)
    }

    pub fn wait_for_stream(&mut self, stream: Handle) -> Result {
        let stream = self.resolve_uncaptured_stream(stream)?;
        self.forbid_beside_capture()?;
        let end = self.advance(stream)?.clone();
        self.wait_for(&end);
        self.fail_after_fault()
    }
}

exports!(
    fn cuStreamCreate(&mut self, stream: Out<Handle>, flags: u32) -> Result {
        let kind = if flags == 0 { Kind::Blocking } else { Kind::NonBlocking };
        answer(stream, self.create_stream(self.current_context()?, kind))
    }

    fn cuStreamDestroy_v2(&mut self, handle: Handle) -> Result {
        let stream = self.remove_stream(handle)?;
        for capture in self.captures.select(|capture| capture.origin == handle) {
            self.abandon_capture(capture)?;
        }
        self.contexts.get_mut(stream.context)?.orphaned.join(&stream.clock);
        Ok(())
    }

    fn cuStreamCreateWithPriority(&mut self, stream: Out<Handle>, flags: u32) -> Result {
        self.cuStreamCreate(stream, flags)
    }

    fn cuStreamSynchronize(&mut self, stream: Handle) -> Result {
        self.wait_for_stream(stream)
    }

    /// The work runs now, so it is always done.
    fn cuStreamQuery(&mut self, stream: Handle) -> Result {
        self.wait_for_stream(stream)
    }

    /// The stream's work runs now, because the host may wait for the function where no driver sees it.
    /// The function gets a thread of its own, as it may need a lock that the caller holds.
    unsafe fn cuLaunchHostFunc(
        &mut self,
        stream: Handle,
        function: Option<unsafe extern "C" fn(*mut c_void)>,
        data: *mut c_void,
    ) -> Result {
        let function = function.ok_or(CUDA_ERROR_INVALID_VALUE)?;
        let stream = self.resolve_stream(stream)?;
        if self.is_captured(stream)? {
            let error = self.not_simulated("a host function in a graph");
            return Err(self.spoil(stream, error));
        }
        let end = self.advance(stream)?.clone();
        self.wait_for(&end);
        self.fail_after_fault()?;
        let data = data.expose_provenance();
        // SAFETY: the caller passes a function that another thread may call with `data`.
        let call = move || unsafe { function(std::ptr::with_exposed_provenance_mut(data)) };
        self.queue.host_function = Some(std::thread::spawn(call));
        Ok(())
    }
);
