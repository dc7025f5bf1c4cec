//! Copies and memsets.
//!
//! The device reads and writes pinned and unified memory when the copy runs. Pageable memory is
//! read before the call returns, and a copy into it waits. A capture keeps only its address.

use std::ptr;

use cudarc::driver::sys::CUmemorytype::{
    self, CU_MEMORYTYPE_DEVICE as DEVICE, CU_MEMORYTYPE_HOST as HOST,
};
use cudarc::driver::sys::CUresult::*;

use super::exports;
use super::stream::LEGACY;
use crate::fault::{Rule, Trap};
use crate::machine::Machine;
use crate::memory::contents::Contents;
use crate::memory::{Actor, Use, is_of_host};
use crate::queue::Work;
use crate::table::Handle;
use crate::{Fault, Result};

impl Machine {
    /// Queues work on `len` bytes at each of `ends`, which have to be allocated.
    fn submit_access(&mut self, stream: Handle, ends: &[u64], len: usize, work: Work) -> Result {
        let stream = self.resolve_stream(stream)?;
        if len == 0 {
            return Ok(());
        }
        for &end in ends {
            let found = self.memory.find(end);
            if found.is_none_or(|allocation| len > allocation.len || !allocation.holds(end, len)) {
                return Err(self.spoil(stream, CUDA_ERROR_INVALID_VALUE));
            }
        }
        self.submit(stream, work)
    }

    /// Queues a copy that uses both its ends when it runs. Only an end of the host's may be pageable.
    fn submit_copy(
        &mut self,
        [from, to]: [u64; 2],
        types: [CUmemorytype; 2],
        len: usize,
        stream: Handle,
    ) -> Result {
        let ends = [from, to].into_iter().zip(types);
        let ends =
            ends.filter(|&(end, taken_for)| taken_for == DEVICE || !self.is_pageable(end, len));
        let ends = Vec::from_iter(ends.map(|(end, _)| end));
        self.submit_access(stream, &ends, len, Work::Copy { from, to, len, types })
    }

    fn submit_fill(&mut self, to: u64, element: &[u8], count: usize, stream: Handle) -> Result {
        let len = count.checked_mul(element.len());
        let len = len.filter(|_| to.is_multiple_of(element.len() as u64));
        let len = len.ok_or(CUDA_ERROR_INVALID_VALUE)?;
        self.submit_access(stream, &[to], len, Work::Fill { to, len, element: element.to_vec() })
    }

    /// Runs a memset.
    pub fn fill(&mut self, actor: &Actor, to: u64, len: usize, element: &[u8]) -> Result<(), Trap> {
        let (contents, offset) = self.memory.touch(actor, to, len, Use::Write)?;
        if len == contents.len() && !is_of_host(to) && element.iter().all(|&byte| byte == 0) {
            // New pages take none of the host's memory until they are touched.
            *contents = Contents::zeroed(len);
        } else if let [byte] = *element {
            contents.fill(offset, len, byte);
        } else {
            let run = element.repeat(1024);
            for start in (0..len).step_by(run.len()) {
                contents.write(offset + start, &run[..run.len().min(len - start)]);
            }
        }
        Ok(())
    }

    fn is_pageable(&mut self, address: u64, len: usize) -> bool {
        len > 0 && address != 0 && is_of_host(address) && self.memory.find(address).is_none()
    }

    /// Runs a copy. Only a graph's can have an end in pageable memory.
    pub fn copy(&mut self, actor: &Actor, from: u64, to: u64, len: usize) -> Result<(), Trap> {
        if self.is_pageable(from, len) || self.is_pageable(to, len) {
            let fault = Fault::new(Rule::DanglingGraph)
                .of(&actor.operation)
                .saying("a captured copy keeps an address in pageable memory")
                .advising(
                    "copy outside the capture, or from pinned memory that outlives the graph",
                );
            return Err(self.memory.faults.stop(fault));
        }
        self.memory.copy(actor, from, to, len)
    }

    /// A call without `Async` waits if the work that it has queued uses memory that the host can see.
    fn wait_if_host_sees(&mut self, ends: &[u64]) -> Result {
        if ends.iter().any(|&end| is_of_host(end) && self.memory.find(end).is_some()) {
            self.wait_for_stream(LEGACY)?;
        }
        Ok(())
    }
}

exports!(
    unsafe fn cuMemcpyHtoDAsync_v2(
        &mut self,
        to: u64,
        from: u64,
        len: usize,
        stream: Handle,
    ) -> Result {
        let stream = self.resolve_stream(stream)?;
        if !self.is_pageable(from, len) || self.is_captured(stream)? {
            return self.submit_copy([from, to], [HOST, DEVICE], len, stream);
        }
        let from = ptr::with_exposed_provenance(from as usize);
        // SAFETY: the caller passes `len` readable bytes. Those of padding have some value too, since
        // the compiler cannot see through the library that forwards this call.
        let bytes = unsafe { std::slice::from_raw_parts(from, len) }.to_vec();
        self.submit_access(stream, &[to], len, Work::Write { to, bytes })
    }

    unsafe fn cuMemcpyDtoHAsync_v2(
        &mut self,
        to: u64,
        from: u64,
        len: usize,
        stream: Handle,
    ) -> Result {
        let stream = self.resolve_stream(stream)?;
        if !self.is_pageable(to, len) || self.is_captured(stream)? {
            return self.submit_copy([from, to], [DEVICE, HOST], len, stream);
        }
        self.submit_access(stream, &[from], len, Work::Download { from, len })?;
        self.wait_for(&self.streams.get(stream)?.clock.clone());
        let bytes = std::mem::take(&mut self.queue.downloaded);
        self.fail_after_fault()?;
        if bytes.len() != len {
            return Err(CUDA_ERROR_ILLEGAL_ADDRESS);
        }
        let to = ptr::with_exposed_provenance_mut::<u8>(to as usize);
        // SAFETY: the caller passes `len` writable bytes.
        unsafe { to.copy_from(bytes.as_ptr(), len) };
        Ok(())
    }

    fn cuMemcpyDtoDAsync_v2(&mut self, to: u64, from: u64, len: usize, stream: Handle) -> Result {
        self.submit_copy([from, to], [DEVICE, DEVICE], len, stream)
    }

    unsafe fn cuMemcpyAsync(&mut self, to: u64, from: u64, len: usize, stream: Handle) -> Result {
        // SAFETY: the caller passes `len` bytes at each end.
        unsafe {
            match (self.is_pageable(to, len), self.is_pageable(from, len)) {
                (true, true) => Err(self.not_simulated("a copy with pageable memory at both ends")),
                (true, false) => self.cuMemcpyDtoHAsync_v2(to, from, len, stream),
                (false, true) => self.cuMemcpyHtoDAsync_v2(to, from, len, stream),
                (false, false) => self.cuMemcpyDtoDAsync_v2(to, from, len, stream),
            }
        }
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
        let stream = self.resolve_uncaptured_stream(stream)?;
        self.cuMemcpyDtoDAsync_v2(to, from, len, stream)
    }

    unsafe fn cuMemcpy(&mut self, to: u64, from: u64, len: usize) -> Result {
        // SAFETY: the caller passes `len` bytes at each end.
        unsafe { self.cuMemcpyAsync(to, from, len, LEGACY) }?;
        self.wait_if_host_sees(&[to, from])
    }

    unsafe fn cuMemcpyHtoD_v2(&mut self, to: u64, from: u64, len: usize) -> Result {
        // SAFETY: the caller passes `len` readable bytes.
        unsafe { self.cuMemcpyHtoDAsync_v2(to, from, len, LEGACY) }?;
        self.wait_if_host_sees(&[to, from])
    }

    unsafe fn cuMemcpyDtoH_v2(&mut self, to: u64, from: u64, len: usize) -> Result {
        // SAFETY: the caller passes `len` writable bytes.
        unsafe { self.cuMemcpyDtoHAsync_v2(to, from, len, LEGACY) }?;
        self.wait_if_host_sees(&[to, from])
    }

    fn cuMemcpyDtoD_v2(&mut self, to: u64, from: u64, len: usize) -> Result {
        self.cuMemcpyDtoDAsync_v2(to, from, len, LEGACY)?;
        self.wait_if_host_sees(&[to, from])
    }

    fn cuMemsetD8Async(&mut self, to: u64, value: u8, count: usize, stream: Handle) -> Result {
        self.submit_fill(to, &[value], count, stream)
    }

    fn cuMemsetD16Async(&mut self, to: u64, value: u16, count: usize, stream: Handle) -> Result {
        self.submit_fill(to, &value.to_le_bytes(), count, stream)
    }

    fn cuMemsetD32Async(&mut self, to: u64, value: u32, count: usize, stream: Handle) -> Result {
        self.submit_fill(to, &value.to_le_bytes(), count, stream)
    }

    fn cuMemsetD8_v2(&mut self, to: u64, value: u8, count: usize) -> Result {
        self.cuMemsetD8Async(to, value, count, LEGACY)?;
        self.wait_if_host_sees(&[to])
    }

    fn cuMemsetD16_v2(&mut self, to: u64, value: u16, count: usize) -> Result {
        self.cuMemsetD16Async(to, value, count, LEGACY)?;
        self.wait_if_host_sees(&[to])
    }

    fn cuMemsetD32_v2(&mut self, to: u64, value: u32, count: usize) -> Result {
        self.cuMemsetD32Async(to, value, count, LEGACY)?;
        self.wait_if_host_sees(&[to])
    }
);
