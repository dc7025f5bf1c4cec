//! The driver's calls beyond launches, and what becomes of those that are not simulated.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::mpsc::{Sender, channel};

use cudarc::driver::sys::CUresult::*;
use cudarc::driver::sys::{self, CUevent_flags, CUfunc_cache, CUfunction_attribute, CUlimit};
use cudarc::driver::{DevicePtr, result};
use device_repr_simulator::start;

use crate::{Device, alone};

#[test]
fn a_call_that_is_not_simulated_is_named() {
    let (_simulator, device) = (start().unwrap(), Device::open());
    let error = unsafe { sys::cuTexObjectDestroy(1) }.result().unwrap_err();
    assert_eq!(error.0, CUDA_ERROR_NOT_SUPPORTED);
    assert!(error.to_string().contains("`cuTexObjectDestroy` is not simulated"), "{error}");
    device.assert_works();
}

#[test]
fn a_library_says_that_it_is_not_simulated() {
    let printed = alone(&[], || {
        let _simulator = start().unwrap();
        // This is how cudarc finds a library.
        let cublas = unsafe { libloading::Library::new(libloading::library_filename("cublas")) };
        let cublas = cublas.unwrap();
        let create = unsafe { cublas.get::<extern "C" fn(&mut usize) -> u32>("cublasCreate_v2") };
        const NOT_SUPPORTED: u32 = 15;
        assert_eq!(create.unwrap()(&mut 0), NOT_SUPPORTED);

        let cudnn = unsafe { libloading::Library::new(libloading::library_filename("cudnn")) };
        let cudnn = cudnn.unwrap();
        let create = unsafe { cudnn.get::<extern "C" fn(&mut usize) -> u32>("cudnnCreate") };
        assert_eq!(create.unwrap()(&mut 0), 3000);
    });
    assert!(printed.is_none_or(|text| text.contains("cuBLAS is not simulated")));
}

#[test]
fn memory_has_a_stated_limit_which_a_test_can_change() {
    let (simulator, Device { context, stream, .. }) = (start().unwrap(), Device::open());
    for len in [5 << 30, usize::MAX] {
        let error = stream.alloc_zeros::<u8>(len).unwrap_err();
        assert_eq!(error.0, CUDA_ERROR_OUT_OF_MEMORY);
        assert!(error.to_string().contains("a limit of 4294967296 bytes"), "{error}");
    }
    simulator.set_memory_limit(1 << 20);
    let (free, total) = context.mem_get_info().unwrap();
    assert_eq!((total, context.total_mem()), (1 << 20, Ok(1 << 20)));
    let all = stream.alloc_zeros::<u8>(free).unwrap();
    stream.alloc_zeros::<u8>(1).unwrap_err();
    drop(all);
    stream.alloc_zeros::<u8>(free).unwrap();
}

#[test]
fn copies_that_wait_and_memsets_of_each_width_work() {
    let (_simulator, Device { stream, .. }) = (start().unwrap(), Device::open());
    let [first, second] = [(); 2].map(|()| stream.alloc_zeros::<u32>(3000).unwrap());
    let [from, to] = [&first, &second].map(|buffer| buffer.device_ptr(&stream).0);
    let mut seen = [0_u32; 3000];
    unsafe {
        sys::cuMemsetD32_v2(from, 0x0102_0304, 3000).result().unwrap();
        sys::cuMemsetD16_v2(from, 0x0506, 3).result().unwrap();
        result::memset_d8_sync(from + 8, 7, 1).unwrap();
        result::memcpy_htod_sync(from + 12, &[8_u32]).unwrap();
        result::memcpy_dtod_sync(to, from, 12_000).unwrap();
        result::memcpy_dtoh_sync(&mut seen, to).unwrap();
        assert_eq!(sys::cuMemsetD32_v2(from + 2, 0, 1), CUDA_ERROR_INVALID_VALUE);
        assert_eq!(sys::cuMemsetD32_v2(from, 0, 3001), CUDA_ERROR_INVALID_VALUE);
    }
    assert_eq!(seen[..4], [0x0506_0506, 0x0102_0506, 0x0102_0307, 8]);
    assert_eq!(seen[4..], [0x0102_0304; 2996]);
}

#[test]
fn a_device_and_its_context_describe_themselves() {
    let (_simulator, Device { context, stream, .. }) = (start().unwrap(), Device::open());
    assert_eq!(context.name().unwrap(), "device-repr simulator");
    assert_eq!(context.compute_capability(), Ok((9, 0)));
    assert_ne!(context.uuid().unwrap(), result::device::get_uuid(1).unwrap());
    context.set_limit(CUlimit::CU_LIMIT_STACK_SIZE, 4096).unwrap();
    assert_eq!(context.get_limit(CUlimit::CU_LIMIT_STACK_SIZE), Ok(4096));
    context.set_cache_config(CUfunc_cache::CU_FUNC_CACHE_PREFER_L1).unwrap();
    assert_eq!(context.get_cache_config(), Ok(CUfunc_cache::CU_FUNC_CACHE_PREFER_L1));
    let timed = || stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT)).unwrap();
    assert!(timed().elapsed_ms(&timed()).unwrap() >= 0.0);
}

#[test]
fn a_kernel_gives_its_attributes_and_its_occupancy() {
    let (_simulator, device) = (start().unwrap(), Device::open());
    let count = device.module.load_function("count").unwrap();
    assert_eq!([count.ptx_version(), count.binary_version()], [Ok(80), Ok(90)]);
    assert_eq!([count.local_size_bytes(), count.const_size_bytes()], [Ok(0), Ok(0)]);
    let carveout = CUfunction_attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
    count.set_attribute(carveout, 50).unwrap();
    count.set_function_cache_config(CUfunc_cache::CU_FUNC_CACHE_PREFER_SHARED).unwrap();

    extern "C" fn none(_: i32) -> usize {
        0
    }
    assert_eq!(count.occupancy_max_active_blocks_per_multiprocessor(256, 0, None), Ok(8));
    assert_eq!(count.occupancy_max_potential_block_size(none, 0, 0, None), Ok((264, 1024)));
    assert_eq!(count.occupancy_available_dynamic_smem_per_block(12, 32), Ok(18 << 10));
}

#[test]
fn parameters_can_come_in_one_buffer() {
    let (_simulator, device) = (start().unwrap(), Device::open());
    let count = device.module.load_function("count").unwrap();
    let out = device.stream.alloc_zeros::<u32>(4).unwrap();
    let address = out.device_ptr(&device.stream).0;
    let launch = |size: usize| unsafe {
        let mut extra = [1, &raw const address as usize, 2, &raw const size as usize, 0];
        let (function, extra) = (count.cu_function(), extra.as_mut_ptr().cast());
        sys::cuLaunchKernel(function, 1, 1, 1, 4, 1, 1, 0, null_mut(), null_mut(), extra)
    };
    assert_eq!([4, 8].map(launch), [CUDA_ERROR_INVALID_VALUE, CUDA_SUCCESS]);
    assert_eq!(device.stream.clone_dtoh(&out).unwrap(), [0, 1, 2, 3]);
}

#[test]
fn a_host_function_runs_after_its_stream_though_no_call_waits() {
    unsafe extern "C" fn send_last(data: *mut c_void) {
        let (last, sender) = *unsafe { Box::from_raw(data.cast::<(*const u32, Sender<u32>)>()) };
        sender.send(unsafe { *last }).unwrap();
    }

    let (_simulator, device) = (start().unwrap(), Device::open());
    let mut pinned = unsafe { device.context.alloc_pinned::<u32>(4) }.unwrap();
    let (sender, receiver) = channel::<u32>();
    let data = Box::into_raw(Box::new((pinned.as_ptr().unwrap().wrapping_add(3), sender)));
    device.stream.memcpy_dtoh(&device.launch("count", 4).unwrap(), &mut pinned).unwrap();
    unsafe { result::stream::launch_host_function(null_mut(), send_last, data.cast()) }.unwrap();
    assert_eq!(receiver.recv(), Ok(3));
}

#[test]
fn a_result_that_is_optional_may_be_null() {
    let (_simulator, _device) = (start().unwrap(), Device::open());
    let mut greatest = 0;
    unsafe { sys::cuCtxGetStreamPriorityRange(null_mut(), &mut greatest) }.result().unwrap();
    assert_eq!(greatest, -5);
}

#[test]
fn unknown_flags_and_a_null_function_are_refused() {
    let (_simulator, _device) = (start().unwrap(), Device::open());
    unsafe {
        assert_eq!(sys::cuMemAllocManaged(&mut 0, 4, 3), CUDA_ERROR_INVALID_VALUE);
        assert_eq!(sys::cuLaunchHostFunc(null_mut(), None, null_mut()), CUDA_ERROR_INVALID_VALUE);
    }
}

#[test]
fn an_attribute_of_an_unknown_address_is_never_half_written() {
    let (_simulator, _device) = (start().unwrap(), Device::open());
    let mut attribute = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_HOST_POINTER;
    let mut value = u64::MAX;
    let mut place = (&raw mut value).cast();
    let status = unsafe { sys::cuPointerGetAttributes(1, &mut attribute, &mut place, 8) };
    assert_eq!((status, value), (CUDA_ERROR_NOT_SUPPORTED, u64::MAX));
}

#[test]
fn pinned_memory_outlives_the_simulators_state() {
    alone(&[], || {
        let (simulator, device) = (start().unwrap(), Device::open());
        // The allocator would give this much back to the system at once.
        let mut pinned = unsafe { device.context.alloc_pinned::<u8>(40 << 20) }.unwrap();
        let bytes = pinned.as_mut_slice().unwrap();
        bytes[0] = 7;
        simulator.reset();
        assert_eq!(bytes[0], 7);
    });
}
