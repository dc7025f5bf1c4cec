//! A driver that does nothing, for timing our own work. `main.rs` builds it as `libcuda.so`. The
//! simulator would not do, since its own work is far more than ours.

#![allow(non_snake_case)]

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
calls!(cuDevicePrimaryCtxRetain cuCtxGetCurrent cuModuleLoadData cuModuleGetFunction => 0x100_0000_0000 as u64);
calls!(cuMemAllocAsync cuStreamCreate cuEventCreate => 0x100_0000_0000 as u64);
calls!(cuDeviceGet => 0 as i32);

// Every limit is one that a launch of one thread meets.
calls!(cuDeviceGetAttribute cuFuncGetAttribute => 1 as i32);

#[no_mangle]
extern "C" fn cuStreamIsCapturing(_stream: usize, status: &mut u32) -> u32 {
    *status = 0;
    0
}
