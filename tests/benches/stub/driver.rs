//! A driver that does nothing, for timing our own work. `mod.rs` builds it as `libcuda.so`. The
//! simulator would not do, since its own work is far more than ours.

#![allow(non_snake_case)]

use std::sync::atomic::{AtomicU64, Ordering};

/// Defines calls that succeed, and write `$value` through their first parameter if there is one.
macro_rules! calls {
    ($($name:ident)* => nothing) => {$(
        #[no_mangle]
        extern "C" fn $name() -> u32 {
            0
        }
    )*};
    ($($name:ident)* => $value:literal as $ty:ty) => {$(
        #[no_mangle]
        extern "C" fn $name(result: &mut $ty) -> u32 {
            *result = $value;
            0
        }
    )*};
}

calls!(cuInit cuCtxSetCurrent cuCtxSynchronize cuDevicePrimaryCtxRelease_v2 cuModuleUnload => nothing);
calls!(cuLaunchKernel cuMemsetD8Async cuMemFreeAsync cuThreadExchangeStreamCaptureMode => nothing);
calls!(cuStreamSynchronize cuStreamWaitEvent cuStreamDestroy_v2 cuEventRecord cuEventDestroy_v2 => nothing);
calls!(cuMemFreeHost cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 => nothing);
calls!(cuDevicePrimaryCtxRetain cuCtxGetCurrent cuModuleLoadData cuModuleGetFunction => 0x100_0000_0000 as u64);
calls!(cuStreamCreate cuEventCreate cuMemHostGetDevicePointer_v2 => 0x100_0000_0000 as u64);
calls!(cuDeviceGet => 0 as i32);

// The device has every feature, and limits that all the benchmarks' launches meet.
calls!(cuDeviceGetAttribute => 0x10_0000 as i32);

/// A kernel takes any block, and needs no cluster and no shared memory.
#[no_mangle]
extern "C" fn cuFuncGetAttribute(value: &mut i32, attribute: u32) -> u32 {
    const MAX_THREADS_PER_BLOCK: u32 = 0;
    *value = if attribute == MAX_THREADS_PER_BLOCK { 1024 } else { 0 };
    0
}

/// Buffers have no memory behind them, but they do not overlap.
#[no_mangle]
extern "C" fn cuMemAllocAsync(address: &mut u64, size: u64) -> u32 {
    static NEXT: AtomicU64 = AtomicU64::new(0x100_0000_0000);
    *address = NEXT.fetch_add(size.next_multiple_of(512), Ordering::Relaxed);
    0
}

/// The host reads this memory, so it is real.
#[no_mangle]
extern "C" fn cuMemHostAlloc(address: &mut *mut u64, size: usize) -> u32 {
    *address = vec![0; size.div_ceil(8)].leak().as_mut_ptr();
    0
}

/// A module has no variables.
#[no_mangle]
extern "C" fn cuModuleGetGlobal_v2() -> u32 {
    const NOT_FOUND: u32 = 500;
    NOT_FOUND
}

#[no_mangle]
extern "C" fn cuStreamIsCapturing(_stream: usize, status: &mut u32) -> u32 {
    *status = 0;
    0
}
