//! A driver that does nothing, for timing our own work. `main.rs` builds it as `libcuda.so`.

#![allow(non_snake_case)]

macro_rules! calls {
    (nothing: $($name:ident)*) => {$(
        #[no_mangle]
        extern "C" fn $name() -> u32 {
            0
        }
    )*};
    (a handle: $($name:ident)*) => {$(
        #[no_mangle]
        extern "C" fn $name(handle: &mut u64) -> u32 {
            *handle = 1 << 40;
            0
        }
    )*};
}

calls!(nothing: cuInit cuDeviceGet cuCtxSetCurrent cuDevicePrimaryCtxRelease_v2 cuLaunchKernel cuStreamSynchronize);
calls!(nothing: cuModuleUnload cuMemsetD8Async cuMemFree_v2 cuEventDestroy_v2);
calls!(a handle: cuDevicePrimaryCtxRetain cuCtxGetCurrent cuModuleLoadData cuModuleGetFunction cuMemAlloc_v2 cuEventCreate);

#[no_mangle]
extern "C" fn cuDeviceGetAttribute(value: &mut i32) -> u32 {
    *value = 0;
    0
}
