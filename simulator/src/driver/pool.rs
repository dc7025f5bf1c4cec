//! Memory pools. They keep no memory for later, so one is as good as another.

use std::sync::Arc;

use cudarc::driver::sys::CUresult::*;

use super::{Out, answer, device, exports};
use crate::Result;
use crate::machine::Machine;
use crate::memory::Kind;
use crate::queue::Work;
use crate::table::{Handle, new_handle};

impl Machine {
    /// Leaves a new allocation to a graph. It exists only once a launch has reached its node.
    fn leave_to_graph(&mut self, address: u64) -> Result<Arc<()>> {
        let (claim, capture) = (Arc::new(()), self.host_actor("capture of its allocation"));
        let allocation = self.allocation_at(address)?;
        (allocation.is_known, allocation.graph_claim) = (false, Some(Arc::downgrade(&claim)));
        allocation.release(capture.operation);
        self.remember_freed(address);
        Ok(claim)
    }
}

exports!(
    fn cuMemAllocAsync(&mut self, address: Out<u64>, len: usize, stream: Handle) -> Result {
        let (address, stream) = (address.write(0), self.resolve_stream(stream)?);
        let is_captured = self.position(stream)?.is_some();
        if !is_captured {
            self.forbid_beside_capture()?;
        }
        if len == 0 {
            return Ok(());
        }
        *address = self.allocate(Kind::Pool, len, self.streams.get(stream)?.context)?;
        let _claim = if is_captured { Some(self.leave_to_graph(*address)?) } else { None };
        self.submit(stream, Work::Allocate { address: *address, _claim })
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
        if self.position(stream)?.is_some() {
            // A graph can free only what a graph allocates.
            if self.memory.find(address).is_none_or(|allocation| allocation.graph_claim.is_none()) {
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
