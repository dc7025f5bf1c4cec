//! Copies and memsets.
//!
//! The device reads and writes pinned and unified memory when the copy runs. Pageable memory is
//! read before the call returns, and a copy into it waits.

use cudarc::driver::sys::CUresult::{self, *};

use super::{call, exports};
use crate::fault::Rule;
use crate::machine::Machine;
use crate::queue::Work;
use crate::table::Handle;
use crate::{Fault, Result};

impl Machine {
    /// Queues work on `len` bytes at each of `ends`, which have to be allocated.
    fn submit_copy(&mut self, stream: Handle, ends: &[u64], len: usize, work: Work) -> Result {
        let stream = self.resolve_stream(stream)?;
        if len == 0 {
            return Ok(());
        }
        for &end in ends {
            if self.memory.find(end).is_none_or(|allocation| !allocation.holds(end, len)) {
                return Err(self.spoil(stream, CUDA_ERROR_INVALID_VALUE));
            }
        }
        self.submit(stream, work)
    }

    fn is_pageable(&mut self, address: u64, len: usize) -> bool {
        len > 0 && self.memory.find(address).is_none()
    }

    /// Reports a copy of pageable memory that is being captured, and returns whether it is.
    fn report_if_captured(&mut self, stream: Handle) -> Result<bool> {
        let is_captured = self.is_captured(stream)?;
        if is_captured {
            let fault = Fault::new(Rule::DanglingGraph)
                .saying("a captured copy keeps an address in pageable memory")
                .advising(
                    "copy outside the capture, or from pinned memory that outlives the graph",
                );
            self.memory.faults.stop(fault);
        }
        Ok(is_captured)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyHtoDAsync_v2(
    to: u64,
    from: *const u8,
    len: usize,
    stream: Handle,
) -> CUresult {
    call("cuMemcpyHtoDAsync", |machine| {
        let stream = machine.resolve_stream(stream)?;
        if !machine.is_pageable(from.addr() as u64, len) {
            return machine.cuMemcpyDtoDAsync_v2(to, from.addr() as u64, len, stream);
        }
        machine.report_if_captured(stream)?;
        // SAFETY: the caller passes `len` readable bytes.
        let bytes = unsafe { std::slice::from_raw_parts(from, len) }.to_vec();
        machine.submit_copy(stream, &[to], len, Work::Write { to, bytes })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyDtoHAsync_v2(
    to: *mut u8,
    from: u64,
    len: usize,
    stream: Handle,
) -> CUresult {
    call("cuMemcpyDtoHAsync", |machine| {
        let stream = machine.resolve_stream(stream)?;
        if !machine.is_pageable(to.addr() as u64, len) {
            return machine.cuMemcpyDtoDAsync_v2(to.addr() as u64, from, len, stream);
        }
        machine.submit_copy(stream, &[from], len, Work::Download { from, len })?;
        if machine.report_if_captured(stream)? {
            return Ok(());
        }
        let end = machine.streams.get(stream)?.clock.clone();
        machine.wait_for(&end);
        let bytes = std::mem::take(&mut machine.queue.downloaded);
        if bytes.len() != len {
            return Err(CUDA_ERROR_ILLEGAL_ADDRESS);
        }
        // SAFETY: the caller passes `len` writable bytes.
        unsafe { to.copy_from(bytes.as_ptr(), len) };
        Ok(())
    })
}

exports!(
    fn cuMemcpyDtoDAsync_v2(&mut self, to: u64, from: u64, len: usize, stream: Handle) -> Result {
        self.submit_copy(stream, &[to, from], len, Work::Copy { from, to, len })
    }

    fn cuMemcpyPeerAsync(
        &mut self,
        to: u64,
        _to_context: Handle,
        from: u64,
        _from_context: Handle,
        len: usize,
        stream: Handle,
    ) -> Result {
        self.cuMemcpyDtoDAsync_v2(to, from, len, stream)
    }

    fn cuMemsetD8Async(&mut self, to: u64, value: u8, len: usize, stream: Handle) -> Result {
        self.submit_copy(stream, &[to], len, Work::Write { to, bytes: vec![value; len] })
    }
);
