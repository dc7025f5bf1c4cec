//! Contexts, and each thread's current one.

use std::collections::BTreeMap;
use std::ffi::c_void;

use cudarc::driver::sys::CUlimit::*;
use cudarc::driver::sys::CUresult::*;

use super::{Out, answer, device, exports};
use crate::Result;
use crate::clock::Clock;
use crate::machine::Machine;
use crate::memory::Kind;
use crate::table::Handle;

pub struct Context {
    pub device: usize,
    is_primary: bool,
    references: usize,
    /// The work of streams that have been destroyed.
    pub orphaned: Clock,
    /// The limits that have been set, by their numbers.
    limits: BTreeMap<u32, usize>,
    cache_config: u32,
}

impl Context {
    pub fn limit(&self, limit: u32) -> usize {
        let default = if limit == CU_LIMIT_STACK_SIZE as u32 { 1 << 10 } else { 8 << 20 };
        self.limits.get(&limit).copied().unwrap_or(default)
    }

    pub fn is_active(&self) -> bool {
        self.references > 0
    }
}

impl Machine {
    /// The calling thread's context.
    pub fn current_context(&self) -> Result<Handle> {
        let handle = self.caller.context.ok_or(CUDA_ERROR_INVALID_CONTEXT)?;
        match self.contexts.get(handle) {
            Ok(Context { references: 1.., .. }) => Ok(handle),
            _ => Err(CUDA_ERROR_CONTEXT_IS_DESTROYED),
        }
    }

    pub fn device_of(&self, context: Handle) -> Result<usize> {
        Ok(self.contexts.get(context)?.device)
    }

    /// Makes the host wait for all of a context's work.
    pub fn wait_for_context(&mut self, context: Handle) -> Result {
        let mut end = self.contexts.get(context)?.orphaned.clone();
        for stream in self.streams.values().filter(|stream| stream.context == context) {
            end.join(&stream.clock);
        }
        self.wait_for(&end);
        Ok(())
    }

    fn create_context(&mut self, device: usize, is_primary: bool) -> Handle {
        self.contexts.insert(Context {
            device,
            is_primary,
            references: 0,
            orphaned: Clock::START,
            limits: BTreeMap::new(),
            cache_config: 0,
        })
    }

    fn primary_context(&mut self, device: i32) -> Result<Handle> {
        let device = device::index(device)?;
        let found = self.contexts.select(|context| context.is_primary && context.device == device);
        Ok(found.first().copied().unwrap_or_else(|| self.create_context(device, true)))
    }

    /// Gives up one reference. With the last, all that the context owns goes too.
    fn release_context(&mut self, handle: Handle) -> Result {
        let context = self.contexts.get_mut(handle)?;
        context.references = context.references.checked_sub(1).ok_or(CUDA_ERROR_INVALID_CONTEXT)?;
        if context.references > 0 {
            return Ok(());
        }
        self.wait_for_context(handle)?;
        for module in self.modules.select(|module| module.context == handle) {
            self.unload(module)?;
        }
        for stream in self.streams.select(|stream| stream.context == handle) {
            self.remove_stream(stream)?;
        }
        self.events.retain(|event| event.context != handle);
        let free = self.host_actor("end of the context").operation;
        for allocation in self.memory.allocations() {
            // Pools and mappings belong to the device.
            let is_owned = !matches!(allocation.kind, Kind::Pool | Kind::Mapped { .. });
            if allocation.context == handle && allocation.is_known && is_owned {
                allocation.is_known = false;
                allocation.release(free.clone());
            }
        }
        Ok(())
    }
}

exports!(
    fn cuDevicePrimaryCtxRetain(&mut self, context: Out<Handle>, device: i32) -> Result {
        let handle = *context.write(self.primary_context(device)?);
        self.contexts.get_mut(handle)?.references += 1;
        Ok(())
    }

    fn cuDevicePrimaryCtxRelease_v2(&mut self, device: i32) -> Result {
        let handle = self.primary_context(device)?;
        self.release_context(handle)
    }

    fn cuCtxCreate_v4(
        &mut self,
        context: Out<Handle>,
        _parameters: *const c_void,
        _flags: u32,
        device: i32,
    ) -> Result {
        let handle = *context.write(self.create_context(device::index(device)?, false));
        self.contexts.get_mut(handle)?.references = 1;
        self.caller.context = Some(handle);
        Ok(())
    }

    fn cuCtxCreate_v3(
        &mut self,
        context: Out<Handle>,
        affinities: *const c_void,
        _count: i32,
        flags: u32,
        device: i32,
    ) -> Result {
        self.cuCtxCreate_v4(context, affinities, flags, device)
    }

    fn cuCtxCreate_v2(&mut self, context: Out<Handle>, flags: u32, device: i32) -> Result {
        self.cuCtxCreate_v4(context, std::ptr::null(), flags, device)
    }

    fn cuCtxDestroy_v2(&mut self, context: Handle) -> Result {
        self.release_context(context)?;
        self.caller.context.take_if(|current| *current == context);
        Ok(())
    }

    fn cuCtxGetCurrent(&mut self, context: Out<Handle>) -> Result {
        answer(context, self.caller.context.unwrap_or(0))
    }

    fn cuCtxSetCurrent(&mut self, context: Handle) -> Result {
        if context != 0 && self.contexts.get(context).is_err() {
            return Err(CUDA_ERROR_INVALID_CONTEXT);
        }
        self.caller.context = (context != 0).then_some(context);
        Ok(())
    }

    fn cuCtxGetStreamPriorityRange(
        &mut self,
        least: Option<Out<i32>>,
        greatest: Option<Out<i32>>,
    ) -> Result {
        self.current_context()?;
        least.map_or(Ok(()), |least| answer(least, 0))?;
        greatest.map_or(Ok(()), |greatest| answer(greatest, -5))
    }

    fn cuCtxGetDevice(&mut self, device: Out<i32>) -> Result {
        answer(device, self.device_of(self.current_context()?)? as i32)
    }

    fn cuCtxGetLimit(&mut self, value: Out<usize>, limit: u32) -> Result {
        answer(value, self.contexts.get(self.current_context()?)?.limit(limit))
    }

    // Of the limits and the choice of cache, only the heap's size has an effect.
    fn cuCtxSetLimit(&mut self, limit: u32, value: usize) -> Result {
        self.contexts.get_mut(self.current_context()?)?.limits.insert(limit, value);
        Ok(())
    }

    fn cuCtxGetCacheConfig(&mut self, config: Out<u32>) -> Result {
        answer(config, self.contexts.get(self.current_context()?)?.cache_config)
    }

    fn cuCtxSetCacheConfig(&mut self, config: u32) -> Result {
        self.contexts.get_mut(self.current_context()?)?.cache_config = config;
        Ok(())
    }

    /// The flags say how the host waits, which changes no result.
    fn cuCtxSetFlags(&mut self) -> Result {
        self.current_context().map(drop)
    }

    fn cuCtxSynchronize(&mut self) -> Result {
        let context = self.current_context()?;
        // This would wait for the captured streams too, so no capture mode allows it.
        let captures = self.captures.select(|capture| capture.context == context);
        self.invalidate(&captures, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)?;
        self.wait_for_context(context)?;
        self.fail_after_fault()
    }
);
