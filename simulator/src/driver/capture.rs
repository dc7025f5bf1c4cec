//! The capture of streams into a graph, and what invalidates it.

use std::collections::BTreeSet;

use cudarc::driver::sys::CUresult::{self, *};
use cudarc::driver::sys::CUstreamCaptureMode::{self, *};
use cudarc::driver::sys::CUstreamCaptureStatus::{self, *};

use super::graph::Graph;
use super::stream::Kind;
use super::{Out, answer, array, exports, start_of};
use crate::Result;
use crate::machine::Machine;
use crate::queue::Work;
use crate::table::Handle;

// Values of `CUstreamUpdateCaptureDependencies_flags`.
const ADD: u32 = 0;
const SET: u32 = 1;

pub struct Capture {
    pub context: Handle,
    /// The stream on which it began.
    pub origin: Handle,
    pub is_invalidated: bool,
    thread: Handle,
    mode: CUstreamCaptureMode,
    graph: Handle,
}

/// How far a stream or an event has got in a capture.
#[derive(Clone)]
pub struct Position {
    pub capture: Handle,
    /// The nodes that it comes directly after, each once.
    pub after: Vec<Handle>,
}

impl Position {
    pub fn add(&mut self, nodes: &[Handle]) {
        self.after.extend(nodes);
        self.after.sort_unstable();
        self.after.dedup();
    }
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
        let graph = self.captures.get(position.capture)?.graph;
        position.after = vec![self.add_node(graph, work, position.after)?];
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
    fn close_capture(&mut self, capture: Handle) -> Result<Capture> {
        for stream in self.streams.values_mut() {
            stream.capture.take_if(|position| position.capture == capture);
        }
        self.captures.remove(capture)
    }

    /// Ends a capture without a graph.
    pub fn abandon_capture(&mut self, capture: Handle) -> Result {
        let graph = self.close_capture(capture)?.graph;
        self.destroy_graph(graph)
    }

    /// Whether the caller gets a graph if a capture ends at `end`.
    fn check_end(&self, end: &Position) -> Result {
        let capture = self.captures.get(end.capture)?;
        if capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture.thread != self.caller.id {
            return Err(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
        }
        if capture.is_invalidated {
            return Err(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        }
        // If each node has something after it, all of them lead to the end.
        let nodes = &self.graphs.get(capture.graph)?.nodes;
        let mut followed = BTreeSet::from_iter(&end.after);
        for &node in nodes {
            followed.extend(&self.nodes.get(node)?.after);
        }
        if followed.len() < nodes.len() { Err(CUDA_ERROR_STREAM_CAPTURE_UNJOINED) } else { Ok(()) }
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
            graph: self.graphs.insert(Graph::default()),
        });
        stream.capture = Some(Position { capture, after: Vec::new() });
        Ok(())
    }

    fn cuStreamEndCapture(&mut self, stream: Handle, graph: Out<Handle>) -> Result {
        let graph = graph.write(0);
        let stream = self.resolve_stream(stream)?;
        let end = self.streams.get(stream)?.capture.clone().ok_or(CUDA_ERROR_ILLEGAL_STATE)?;
        if self.captures.get(end.capture)?.origin != stream {
            return Err(self.spoil(stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED));
        }
        if let Err(error) = self.check_end(&end) {
            self.abandon_capture(end.capture)?;
            return Err(error);
        }
        *graph = self.close_capture(end.capture)?.graph;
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

    /// The array of dependencies is the stream's own, and lasts until the next call on the stream.
    fn cuStreamGetCaptureInfo_v2(
        &mut self,
        stream: Handle,
        status: Out<CUstreamCaptureStatus>,
        id: Option<Out<u64>>,
        graph: Option<Out<Handle>>,
        dependencies: Option<Out<*const Handle>>,
        count: Option<Out<usize>>,
    ) -> Result {
        let stream = self.resolve_stream(stream)?;
        self.cuStreamIsCapturing(stream, status)?;
        let (capture, its_graph, after) = match &self.streams.get(stream)?.capture {
            Some(Position { capture, after }) if !self.captures.get(*capture)?.is_invalidated => {
                (*capture, self.captures.get(*capture)?.graph, &after[..])
            }
            _ => (0, 0, &[][..]),
        };
        id.map_or(Ok(()), |id| answer(id, capture as u64))?;
        graph.map_or(Ok(()), |graph| answer(graph, its_graph))?;
        dependencies.map_or(Ok(()), |dependencies| answer(dependencies, start_of(after)))?;
        count.map_or(Ok(()), |count| answer(count, after.len()))
    }

    unsafe fn cuStreamUpdateCaptureDependencies(
        &mut self,
        stream: Handle,
        nodes: *const Handle,
        count: usize,
        flags: u32,
    ) -> Result {
        let stream = self.resolve_stream(stream)?;
        let mut position = self.position(stream)?.ok_or(CUDA_ERROR_ILLEGAL_STATE)?;
        // SAFETY: the caller passes `count` nodes. They may be the stream's own, so they are copied.
        let nodes = unsafe { array(nodes, count) }.to_vec();
        self.check_nodes_of(self.captures.get(position.capture)?.graph, &nodes)?;
        match flags {
            ADD => {}
            SET => position.after.clear(),
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        }
        position.add(&nodes);
        self.streams.get_mut(stream)?.capture = Some(position);
        Ok(())
    }

    fn cuThreadExchangeStreamCaptureMode(&mut self, mode: &mut CUstreamCaptureMode) -> Result {
        std::mem::swap(mode, &mut self.caller.capture_mode);
        Ok(())
    }
);
