//! Contexts, and each thread's current one.

use std::ffi::c_void;

use cudarc::driver::sys::CUresult::{self, *};

use super::{Out, call, device};
use crate::Result;
use crate::clock::Clock;
use crate::machine::Machine;
use crate::memory::Kind;
use crate::table::{Handle, new_handle};

pub struct Context {
    pub device: usize,
    /// A primary context keeps its handle when it is destroyed and made again, and changes this.
    id: u64,
    is_primary: bool,
    references: usize,
    /// The work of streams that have been destroyed.
    pub orphaned: Clock,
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
        let (id, orphaned) = (new_handle() as u64, Clock::START);
        self.contexts.insert(Context { device, id, is_primary, references: 0, orphaned })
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
        context.id = new_handle() as u64;
        self.wait_for_context(handle)?;
        for module in self.modules.select(|module| module.context == handle) {
            self.unload(module)?;
        }
        self.streams.retain(|stream| stream.context != handle);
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

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) -> CUresult {
    call("cuDevicePrimaryCtxRetain", |machine| {
        let handle = *context.write(machine.primary_context(device)?);
        machine.contexts.get_mut(handle)?.references += 1;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease_v2(device: i32) -> CUresult {
    call("cuDevicePrimaryCtxRelease", |machine| {
        let handle = machine.primary_context(device)?;
        machine.release_context(handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxCreate_v4(
    context: Out<Handle>,
    _parameters: *const c_void,
    _flags: u32,
    device: i32,
) -> CUresult {
    call("cuCtxCreate", |machine| {
        let handle = *context.write(machine.create_context(device::index(device)?, false));
        machine.contexts.get_mut(handle)?.references = 1;
        machine.caller.context = Some(handle);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxDestroy_v2(context: Handle) -> CUresult {
    call("cuCtxDestroy", |machine| {
        machine.release_context(context)?;
        machine.caller.context.take_if(|current| *current == context);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> CUresult {
    call("cuCtxGetCurrent", |machine| {
        context.write(machine.caller.context.unwrap_or(0));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: Handle) -> CUresult {
    call("cuCtxSetCurrent", |machine| {
        if context == 0 {
            machine.caller.context = None;
            return Ok(());
        }
        machine.contexts.get(context).map_err(|_| CUDA_ERROR_INVALID_CONTEXT)?;
        machine.caller.context = Some(context);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetId(context: Handle, id: Out<u64>) -> CUresult {
    call("cuCtxGetId", |machine| {
        let context = if context == 0 { machine.current_context()? } else { context };
        id.write(machine.contexts.get(context)?.id);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> CUresult {
    call("cuCtxGetStreamPriorityRange", |machine| {
        machine.current_context()?;
        least.write(0);
        greatest.write(-5);
        Ok(())
    })
}

/// Every limit is 8 MiB, which is the default size of the device's heap.
#[unsafe(no_mangle)]
extern "C" fn cuCtxGetLimit(value: Out<usize>, _limit: u32) -> CUresult {
    call("cuCtxGetLimit", |machine| {
        machine.current_context()?;
        value.write(8 << 20);
        Ok(())
    })
}

/// No simulated kernel calls `malloc`, so a limit can always be set. It is not kept.
#[unsafe(no_mangle)]
extern "C" fn cuCtxSetLimit(_limit: u32, _value: usize) -> CUresult {
    call("cuCtxSetLimit", |machine| machine.current_context().map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> CUresult {
    call("cuCtxSynchronize", |machine| {
        let context = machine.current_context()?;
        // This would wait for the captured streams too, so no capture mode allows it.
        let captures = machine.captures.select(|capture| capture.context == context);
        machine.invalidate(&captures, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)?;
        machine.wait_for_context(context)
    })
}
