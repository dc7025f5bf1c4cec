//! Events, inside and outside a capture.

use std::time::Instant;

use cudarc::driver::sys::CUresult::{self, *};

use super::capture::Position;
use super::graph::Step;
use super::stream::Kind;
use super::{Out, call};
use crate::Result;
use crate::clock::Clock;
use crate::machine::Machine;
use crate::table::Handle;

/// The flag of a record or a wait that becomes a node of a graph, and no edge in it.
const EXTERNAL: u32 = 1;
const DISABLE_TIMING: u32 = 2;

pub struct Event {
    pub context: Handle,
    pub state: State,
    has_timing: bool,
}

/// Where an event was last recorded.
#[derive(Clone)]
pub enum State {
    Unrecorded,
    Recorded { clock: Clock, time: Instant, was_polled: bool },
    Captured(Position),
}

impl State {
    pub fn recorded(clock: Clock) -> Self {
        Self::Recorded { clock, time: Instant::now(), was_polled: false }
    }
}

impl Machine {
    fn record(&mut self, event: Handle, stream: Handle, flags: u32) -> Result {
        let stream = self.resolve_stream(stream)?;
        if self.events.get(event)?.context != self.streams.get(stream)?.context {
            return Err(self.spoil(stream, CUDA_ERROR_INVALID_HANDLE));
        }
        let state = match (self.position(stream)?, flags) {
            (Some(_), EXTERNAL) => return self.capture_step(stream, Step::Record(event)),
            (None, EXTERNAL) => return Err(CUDA_ERROR_ILLEGAL_STATE),
            (Some(position), _) => State::Captured(position),
            (None, _) => State::recorded(self.advance(stream)?.clone()),
        };
        self.events.get_mut(event)?.state = state;
        Ok(())
    }

    fn wait_outside_capture(&mut self, stream: Handle, event: Handle) -> Result {
        match self.events.get(event)?.state.clone() {
            State::Unrecorded => {}
            State::Recorded { clock, .. } => self.advance(stream)?.join(&clock),
            State::Captured(position) => {
                self.captures.get(position.capture).map_err(|_| CUDA_ERROR_INVALID_VALUE)?;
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
        ours.after.extend(theirs.after);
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

#[unsafe(no_mangle)]
extern "C" fn cuEventCreate(event: Out<Handle>, flags: u32) -> CUresult {
    call("cuEventCreate", |machine| {
        let (context, has_timing) = (machine.current_context()?, flags & DISABLE_TIMING == 0);
        event.write(machine.events.insert(Event { context, state: State::Unrecorded, has_timing }));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventDestroy_v2(event: Handle) -> CUresult {
    call("cuEventDestroy", |machine| machine.events.remove(event).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> CUresult {
    call("cuEventRecord", |machine| machine.record(event, stream, 0))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventRecordWithFlags(event: Handle, stream: Handle, flags: u32) -> CUresult {
    call("cuEventRecordWithFlags", |machine| machine.record(event, stream, flags))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> CUresult {
    call("cuStreamWaitEvent", |machine| {
        let stream = machine.resolve_stream(stream)?;
        match (machine.position(stream)?, flags) {
            (Some(_), EXTERNAL) => machine.capture_step(stream, Step::Wait(event)),
            (None, EXTERNAL) => Err(CUDA_ERROR_ILLEGAL_STATE),
            (Some(position), _) => machine.wait_in_capture(stream, position, event),
            (None, _) => machine.wait_outside_capture(stream, event),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventSynchronize(event: Handle) -> CUresult {
    call("cuEventSynchronize", |machine| {
        let end = machine.end_of_event(event)?;
        machine.wait_for(&end);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventQuery(event: Handle) -> CUresult {
    call("cuEventQuery", |machine| {
        let end = machine.end_of_event(event)?;
        let State::Recorded { was_polled, .. } = &mut machine.events.get_mut(event)?.state else {
            return Ok(());
        };
        let was_polled = std::mem::replace(was_polled, true);
        machine.poll(&end, was_polled)
    })
}

/// The time between the two records on the host, since simulated work takes none.
#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime_v2(millis: Out<f32>, start: Handle, end: Handle) -> CUresult {
    call("cuEventElapsedTime", |machine| {
        millis.write((machine.time_of(end)? - machine.time_of(start)?).as_secs_f32() * 1e3);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime(millis: Out<f32>, start: Handle, end: Handle) -> CUresult {
    cuEventElapsedTime_v2(millis, start, end)
}
