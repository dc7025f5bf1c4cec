//! Memory pools. They keep no memory for later, so one is as good as another.

use cudarc::driver::sys::CUresult::*;

use super::{Out, answer, device, exports};
use crate::Result;
use crate::memory::Kind;
use crate::queue::Work;
use crate::table::{Handle, new_handle};

exports!(
    fn cuMemAllocAsync(&mut self, address: Out<u64>, len: usize, stream: Handle) -> Result {
        let (address, stream) = (address.write(0), self.resolve_stream(stream)?);
        let is_captured = self.is_captured(stream)?;
        if !is_captured {
            self.forbid_beside_capture()?;
        }
        if len == 0 {
            return Ok(());
        }
        *address = self.allocate(Kind::Pool, len, self.streams.get(stream)?.context)?;
        // A graph's allocation exists once the graph is launched.
        self.allocation_at(*address)?.is_known = !is_captured;
        self.submit(stream, Work::Allocate(*address))
    }

    fn cuMemAllocFromPoolAsync(
        &mut self,
        address: Out<u64>,
        len: usize,
        _pool: Handle,
        stream: Handle,
    ) -> Result {
        self.cuMemAllocAsync(address, len, stream)
    }

    fn cuMemFreeAsync(&mut self, address: u64, stream: Handle) -> Result {
        let stream = self.resolve_stream(stream)?;
        if address == 0 {
            return Ok(());
        }
        if self.is_captured(stream)? {
            // A graph can free only what a graph allocates, which is not known yet.
            if self.memory.find(address).is_none_or(|allocation| allocation.is_known) {
                return Err(CUDA_ERROR_INVALID_VALUE);
            }
            return self.submit(stream, Work::Free(address));
        }
        self.forbid_beside_capture()?;
        self.allocation_at(address)?.is_known = false;
        self.submit(stream, Work::Free(address))
    }

    fn cuDeviceGetDefaultMemPool(&mut self, pool: Out<Handle>, device: i32) -> Result {
        answer(pool, 1 + device::index(device)?)
    }

    fn cuDeviceGetMemPool(&mut self, pool: Out<Handle>, device: i32) -> Result {
        self.cuDeviceGetDefaultMemPool(pool, device)
    }

    fn cuDeviceSetMemPool(&mut self, device: i32) -> Result {
        device::index(device).map(drop)
    }

    fn cuMemPoolCreate(&mut self, pool: Out<Handle>) -> Result {
        answer(pool, new_handle())
    }

    fn cuMemPoolDestroy(&mut self) -> Result {
        Ok(())
    }

    fn cuMemPoolSetAttribute(&mut self) -> Result {
        Ok(())
    }

    fn cuMemPoolTrimTo(&mut self) -> Result {
        Ok(())
    }
);
