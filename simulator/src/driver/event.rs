//! Events, inside and outside a capture.

use std::time::Instant;

use cudarc::driver::sys::CUresult::*;

use super::capture::Position;
use super::stream::Kind;
use super::{Out, answer, exports};
use crate::Result;
use crate::clock::Clock;
use crate::machine::Machine;
use crate::table::Handle;

const BLOCKING_SYNC: u32 = 1;
const DISABLE_TIMING: u32 = 2;

pub struct Event {
    pub context: Handle,
    pub state: State,
    has_timing: bool,
    /// cudarc gives such an event to pinned and unified memory, and waits for it in their `Drop`.
    is_blocking: bool,
}

/// Where an event was last recorded.
#[derive(Clone)]
pub enum State {
    Unrecorded,
    Recorded { clock: Clock, time: Instant, was_polled: bool },
    Captured(Position),
}

impl Machine {
    fn wait_outside_capture(&mut self, stream: Handle, event: Handle) -> Result {
        match self.events.get(event)?.state.clone() {
            State::Unrecorded => {}
            State::Recorded { clock, .. } => self.advance(stream)?.join(&clock),
            State::Captured(position) => {
                if !self.captures.get(position.capture).is_ok_and(|it| !it.is_invalidated) {
                    return Err(CUDA_ERROR_INVALID_VALUE);
                }
                let stream = self.streams.get_mut(stream)?;
                if stream.kind == Kind::Legacy {
                    return self
                        .invalidate(&[position.capture], CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
                }
                // The stream joins the capture.
                stream.capture = Some(position);
            }
        }
        Ok(())
    }

    fn wait_in_capture(&mut self, stream: Handle, mut ours: Position, event: Handle) -> Result {
        let theirs = match self.events.get(event)?.state.clone() {
            State::Unrecorded => return Ok(()),
            State::Recorded { .. } => {
                return Err(self.spoil(stream, CUDA_ERROR_STREAM_CAPTURE_ISOLATION));
            }
            State::Captured(theirs) => theirs,
        };
        if self.captures.get(theirs.capture).is_err() {
            return Err(self.spoil(stream, CUDA_ERROR_INVALID_VALUE));
        }
        if theirs.capture != ours.capture {
            let both = [ours.capture, theirs.capture];
            return self.invalidate(&both, CUDA_ERROR_STREAM_CAPTURE_MERGE);
        }
        ours.add(&theirs.after);
        self.streams.get_mut(stream)?.capture = Some(ours);
        Ok(())
    }

    /// The point that the host would wait for, if it may wait for this event now.
    fn end_of_event(&mut self, event: Handle) -> Result<Clock> {
        let end = match self.events.get(event)?.state.clone() {
            State::Unrecorded => Clock::START,
            State::Recorded { clock, .. } => clock,
            State::Captured(position) => {
                let capture = self.captures.get_mut(position.capture);
                capture.map_err(|_| CUDA_ERROR_INVALID_VALUE)?.is_invalidated = true;
                return Err(CUDA_ERROR_CAPTURED_EVENT);
            }
        };
        self.forbid_beside_capture()?;
        Ok(end)
    }

    fn time_of(&self, event: Handle) -> Result<Instant> {
        let Event { state: State::Recorded { clock, time, .. }, has_timing: true, .. } =
            self.events.get(event)?
        else {
            return Err(CUDA_ERROR_INVALID_HANDLE);
        };
        if self.queue.host.includes_all(clock) { Ok(*time) } else { Err(CUDA_ERROR_NOT_READY) }
    }
}

exports!(
    fn cuEventCreate(&mut self, event: Out<Handle>, flags: u32) -> Result {
        let (context, has_timing) = (self.current_context()?, flags & DISABLE_TIMING == 0);
        let (state, is_blocking) = (State::Unrecorded, flags & BLOCKING_SYNC != 0);
        answer(event, self.events.insert(Event { context, state, has_timing, is_blocking }))
    }

    fn cuEventDestroy_v2(&mut self, event: Handle) -> Result {
        self.events.remove(event).map(drop)
    }

    fn cuEventRecord(&mut self, event: Handle, stream: Handle) -> Result {
        let stream = self.resolve_stream(stream)?;
        if self.events.get(event)?.context != self.streams.get(stream)?.context {
            return Err(self.spoil(stream, CUDA_ERROR_INVALID_HANDLE));
        }
        let state = match self.position(stream)? {
            Some(position) => State::Captured(position),
            None => {
                let clock = self.advance(stream)?.clone();
                State::Recorded { clock, time: Instant::now(), was_polled: false }
            }
        };
        self.events.get_mut(event)?.state = state;
        Ok(())
    }

    /// The one flag, for an event from outside a graph, is not modelled.
    fn cuStreamWaitEvent(&mut self, stream: Handle, event: Handle, flags: u32) -> Result {
        let stream = self.resolve_stream(stream)?;
        match self.position(stream)? {
            _ if flags != 0 => Err(self.not_simulated("a graph's wait for an event outside it")),
            Some(position) => self.wait_in_capture(stream, position, event),
            None => self.wait_outside_capture(stream, event),
        }
    }

    fn cuEventSynchronize(&mut self, event: Handle) -> Result {
        let end = self.end_of_event(event)?;
        self.wait_for(&end);
        if self.events.get(event)?.is_blocking { Ok(()) } else { self.fail_after_fault() }
    }

    /// Work is not ready when it is first asked about, and is done by the second time. So a program
    /// sees both answers, and a loop that polls ends. It would not if this failed after a fault.
    fn cuEventQuery(&mut self, event: Handle) -> Result {
        let end = self.end_of_event(event)?;
        let State::Recorded { was_polled, .. } = &mut self.events.get_mut(event)?.state else {
            return Ok(());
        };
        if !std::mem::replace(was_polled, true) && !self.queue.host.includes_all(&end) {
            return Err(CUDA_ERROR_NOT_READY);
        }
        self.wait_for(&end);
        Ok(())
    }

    /// The time between the two records on the host, since simulated work takes none.
    fn cuEventElapsedTime_v2(&mut self, millis: Out<f32>, start: Handle, end: Handle) -> Result {
        answer(millis, (self.time_of(end)? - self.time_of(start)?).as_secs_f32() * 1e3)
    }

    fn cuEventElapsedTime(&mut self, millis: Out<f32>, start: Handle, end: Handle) -> Result {
        self.cuEventElapsedTime_v2(millis, start, end)
    }
);
