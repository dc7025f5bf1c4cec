//! Streams, and the order that the default stream imposes on the blocking ones.

use cudarc::driver::sys::CUresult::{self, *};

use super::capture::Position;
use super::graph::Step;
use super::{Out, call};
use crate::Result;
use crate::clock::{Clock, Timeline};
use crate::machine::Machine;
use crate::queue::Work;
use crate::table::Handle;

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
    timeline: Timeline,
    was_polled: bool,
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
            0 | 1 => Kind::Legacy,
            2 => Kind::PerThread { thread: self.caller.id },
            _ => return self.streams.get(handle).map(|_| handle),
        };
        let context = self.current_context()?;
        let found = self.streams.select(|stream| stream.context == context && stream.kind == kind);
        Ok(found.first().copied().unwrap_or_else(|| self.create_stream(context, kind)))
    }

    fn create_stream(&mut self, context: Handle, kind: Kind) -> Handle {
        let (timeline, clock) = (self.queue.new_timeline(), Clock::START);
        let stream = Stream { context, kind, clock, capture: None, timeline, was_polled: false };
        self.streams.insert(stream)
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
        if self.is_captured(handle)? {
            return self.capture_step(handle, Step::Work(work));
        }
        self.advance(handle)?;
        let stream = self.streams.get_mut(handle)?;
        stream.was_polled = false;
        self.queue.push(work, self.label, handle, stream.timeline, &mut stream.clock);
        Ok(())
    }

    /// The point that the host would wait for, if it may wait for this stream now.
    fn end_of_stream(&mut self, stream: Handle) -> Result<Clock> {
        if self.is_captured(stream)? {
            return Err(self.spoil(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
        }
        self.forbid_beside_capture()?;
        self.advance(stream).cloned()
    }

    /// Work is not ready when it is first asked about, and is done by the second time. So a program
    /// sees both answers, and a loop that polls ends.
    pub fn poll(&mut self, end: &Clock, was_polled: bool) -> Result {
        if !was_polled && !self.queue.host.includes_all(end) {
            return Err(CUDA_ERROR_NOT_READY);
        }
        self.wait_for(end);
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> CUresult {
    call("cuStreamCreate", |machine| {
        let kind = if flags == 0 { Kind::Blocking } else { Kind::NonBlocking };
        stream.write(machine.create_stream(machine.current_context()?, kind));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreateWithPriority(stream: Out<Handle>, flags: u32, _: i32) -> CUresult {
    cuStreamCreate(stream, flags)
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamDestroy_v2(handle: Handle) -> CUresult {
    call("cuStreamDestroy", |machine| {
        let stream = machine.streams.remove(handle)?;
        for capture in machine.captures.select(|capture| capture.origin == handle) {
            machine.close_capture(capture)?;
        }
        machine.contexts.get_mut(stream.context)?.orphaned.join(&stream.clock);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetId(stream: Handle, id: Out<u64>) -> CUresult {
    call("cuStreamGetId", |machine| {
        id.write(machine.resolve_stream(stream)? as u64);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(stream: Handle) -> CUresult {
    call("cuStreamSynchronize", |machine| {
        let stream = machine.resolve_stream(stream)?;
        let end = machine.end_of_stream(stream)?;
        machine.wait_for(&end);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamQuery(stream: Handle) -> CUresult {
    call("cuStreamQuery", |machine| {
        let stream = machine.resolve_stream(stream)?;
        let end = machine.end_of_stream(stream)?;
        let was_polled = std::mem::replace(&mut machine.streams.get_mut(stream)?.was_polled, true);
        machine.poll(&end, was_polled)
    })
}
