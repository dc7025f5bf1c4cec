//! The capture of streams into a graph, and what invalidates it.

use std::collections::BTreeSet;

use cudarc::driver::sys::CUresult::{self, *};
use cudarc::driver::sys::CUstreamCaptureMode::{self, *};
use cudarc::driver::sys::CUstreamCaptureStatus::{self, *};

use super::graph::Node;
use super::stream::Kind;
use super::{Out, answer, exports};
use crate::Result;
use crate::machine::Machine;
use crate::queue::Work;
use crate::table::Handle;

pub struct Capture {
    pub context: Handle,
    /// The stream on which it began.
    pub origin: Handle,
    pub is_invalidated: bool,
    thread: Handle,
    mode: CUstreamCaptureMode,
    nodes: Vec<Node>,
}

/// How far a stream or an event has got in a capture.
#[derive(Clone)]
pub struct Position {
    pub capture: Handle,
    /// The nodes that it comes directly after.
    pub after: BTreeSet<usize>,
}

impl Machine {
    /// Where `stream` is in its capture, if it is in one that can go on.
    pub fn position(&self, stream: Handle) -> Result<Option<Position>> {
        let Some(position) = &self.streams.get(stream)?.capture else { return Ok(None) };
        if self.captures.get(position.capture)?.is_invalidated {
            return Err(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        }
        Ok(Some(position.clone()))
    }

    /// Adds a node to the capture of `stream`.
    pub fn capture_work(&mut self, stream: Handle, work: Work) -> Result {
        let mut position = self.position(stream)?.ok_or(CUDA_ERROR_ILLEGAL_STATE)?;
        let nodes = &mut self.captures.get_mut(position.capture)?.nodes;
        nodes.push(Node { work, label: self.label, after: position.after });
        position.after = BTreeSet::from([nodes.len() - 1]);
        self.streams.get_mut(stream)?.capture = Some(position);
        Ok(())
    }

    /// Invalidates `captures`, and fails with `error` if there are any.
    pub fn invalidate(&mut self, captures: &[Handle], error: CUresult) -> Result {
        for &capture in captures {
            self.captures.get_mut(capture)?.is_invalidated = true;
        }
        if captures.is_empty() { Ok(()) } else { Err(error) }
    }

    /// Invalidates the capture that `stream` is in, if any, for an `error` on that stream.
    pub fn spoil(&mut self, stream: Handle, error: CUresult) -> CUresult {
        let position = self.streams.get(stream).ok().and_then(|stream| stream.capture.as_ref());
        let captures = Vec::from_iter(position.map(|position| position.capture));
        self.invalidate(&captures, error).err().unwrap_or(error)
    }

    /// Begins a call that may wait, allocate or free. Unless the caller's mode is relaxed, it
    /// invalidates the caller's own strict captures, and in the global mode other threads' too.
    pub fn forbid_beside_capture(&mut self) -> Result {
        let caller = self.caller;
        let spoilt = self.captures.select(|capture| match (caller.capture_mode, capture.mode) {
            (CU_STREAM_CAPTURE_MODE_RELAXED, _) | (_, CU_STREAM_CAPTURE_MODE_RELAXED) => false,
            (CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_GLOBAL) => true,
            _ => capture.thread == caller.id,
        });
        self.invalidate(&spoilt, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
    }

    /// Takes every stream out of a capture.
    pub fn close_capture(&mut self, capture: Handle) -> Result<Capture> {
        for stream in self.streams.values_mut() {
            stream.capture.take_if(|position| position.capture == capture);
        }
        self.captures.remove(capture)
    }
}

exports!(
    fn cuStreamBeginCapture_v2(&mut self, stream: Handle, mode: CUstreamCaptureMode) -> Result {
        let origin = self.resolve_stream(stream)?;
        let stream = self.streams.get_mut(origin)?;
        if stream.kind == Kind::Legacy {
            return Err(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        }
        if stream.capture.is_some() {
            return Err(CUDA_ERROR_ILLEGAL_STATE);
        }
        let capture = self.captures.insert(Capture {
            context: stream.context,
            origin,
            is_invalidated: false,
            thread: self.caller.id,
            mode,
            nodes: Vec::new(),
        });
        stream.capture = Some(Position { capture, after: BTreeSet::new() });
        Ok(())
    }

    fn cuStreamEndCapture(&mut self, stream: Handle, graph: Out<Handle>) -> Result {
        let graph = graph.write(0);
        let stream = self.resolve_stream(stream)?;
        let end = self.streams.get(stream)?.capture.clone().ok_or(CUDA_ERROR_ILLEGAL_STATE)?;
        if self.captures.get(end.capture)?.origin != stream {
            return Err(self.spoil(stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED));
        }
        let capture = self.close_capture(end.capture)?;
        if capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture.thread != self.caller.id {
            return Err(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
        }
        if capture.is_invalidated {
            return Err(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        }
        // If each node has something after it, all of them lead to the end.
        let mut followed = end.after;
        followed.extend(capture.nodes.iter().flat_map(|node| &node.after));
        if followed.len() < capture.nodes.len() {
            return Err(CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
        }
        *graph = self.create_graph(capture.nodes);
        Ok(())
    }

    fn cuStreamIsCapturing(
        &mut self,
        stream: Handle,
        status: Out<CUstreamCaptureStatus>,
    ) -> Result {
        let stream = self.resolve_stream(stream)?;
        if !self.implied_captures(stream)?.is_empty() {
            return Err(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        }
        let Some(Position { capture, .. }) = self.streams.get(stream)?.capture else {
            return answer(status, CU_STREAM_CAPTURE_STATUS_NONE);
        };
        if self.captures.get(capture)?.is_invalidated {
            return answer(status, CU_STREAM_CAPTURE_STATUS_INVALIDATED);
        }
        answer(status, CU_STREAM_CAPTURE_STATUS_ACTIVE)
    }

    fn cuThreadExchangeStreamCaptureMode(&mut self, mode: &mut CUstreamCaptureMode) -> Result {
        std::mem::swap(mode, &mut self.caller.capture_mode);
        Ok(())
    }
);
