//! What a copy does differently in a graph's recording.

use cudarc::driver::CudaStream;

use crate::cuda::graph::recording::Recording;
use crate::cuda::graph::stage::{OUTSIDE_RECORDING, USE_ITS_STREAM, is_staged};
use crate::error::{Error, Result};

/// Refuses a copy on `stream` unless its buffer, which has this `owner`, is of the stream's recording, or
/// neither is of any.
#[inline]
pub(super) fn check_recording(stream: &CudaStream, owner: &CudaStream) -> Result<()> {
    let problem = match Recording::of(stream)? {
        Some(recording) if recording.is_update() => {
            "the copy is in a graph's update, which changes only launches; leave it out".to_owned()
        }
        Some(recording) if !recording.stage.has(owner) => {
            "the copy is being recorded, and one of its buffers is neither a view that the closure is \
             given nor a temporary; lend that buffer to the graph, and use its view"
                .to_owned()
        }
        None if is_staged(owner) => format!("{OUTSIDE_RECORDING}; {USE_ITS_STREAM}"),
        _ => return Ok(()),
    };
    Err(Error::Copy { problem })
}
