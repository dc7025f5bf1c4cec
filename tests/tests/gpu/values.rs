//! The guards on values, and what is logged.

use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaContext, CudaSlice, result, sys};
use device_repr::{DevicePointer, Module, Policy};
use device_repr_tests::fixtures::DEVICE;
use device_repr_tests::gpu::{Gpu, ONE};
use device_repr_tests::on_both_drivers;

on_both_drivers! {
    a_view_has_to_be_aligned_for_its_pointee,
    a_wider_integer_that_is_let_through_has_to_fit,
    a_length_is_no_pointer_but_null_and_an_address_are,
    a_buffer_of_another_context_is_taken_only_where_the_kernel_reaches_it,
    a_launch_goes_to_its_stream_whichever_context_is_current,
    a_stream_of_another_context_is_explained,
    a_warning_is_logged_once_for_each_kernel_and_argument_list,
}

fn a_view_has_to_be_aligned_for_its_pointee(gpu: &Gpu) {
    let mut floats = gpu.stream.alloc_zeros::<f32>(8).unwrap();
    gpu.run("quad", (&mut floats.slice_mut(4..),)).unwrap();
    gpu.refused(gpu.run("quad", (&mut floats.slice_mut(3..),)), &["misaligned-buffer"]);
    assert_eq!(gpu.stream.clone_dtoh(&floats).unwrap(), [0., 0., 0., 0., 1., 2., 3., 4.]);
}

fn a_wider_integer_that_is_let_through_has_to_fit(gpu: &Gpu) {
    let (narrow, out) = (
        gpu.kernel("narrow").with_policy(Policy::lenient()),
        gpu.stream.alloc_zeros::<i32>(1).unwrap(),
    );
    for (inside, past) in [(i32::MAX, 1), (i32::MIN, -1)] {
        unsafe { narrow.launch(&gpu.stream, ONE, (&out, i64::from(inside))) }.unwrap();
        assert_eq!(gpu.stream.clone_dtoh(&out).unwrap(), [inside]);
        gpu.refused(
            unsafe { narrow.launch(&gpu.stream, ONE, (&out, i64::from(inside) + past)) },
            &["integer-overflow"],
        );
    }
    gpu.refused(
        narrow.builder(&gpu.stream).arg(&out).arg(&usize::MAX).check(),
        &["integer-overflow"],
    );
}

fn a_length_is_no_pointer_but_null_and_an_address_are(gpu: &Gpu) {
    let y = gpu.stream.alloc_zeros::<f32>(1).unwrap();
    gpu.refused(gpu.run("add", (&y, 1024_usize, 1.0_f32, 1_u32)), &["length-for-pointer"]);
    gpu.run("add", (DevicePointer::new(&y).address(), 0_usize, 5.0_f32, 1_u32)).unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&y).unwrap(), [5.0]);
}

/// A second context on the same device.
fn other_context(gpu: &Gpu) -> Arc<CudaContext> {
    let (mut raw, device) = (std::ptr::null_mut(), gpu.context.cu_device());
    unsafe { sys::cuCtxCreate_v4(&mut raw, std::ptr::null_mut(), 0, device) }.result().unwrap();
    unsafe { CudaContext::from_raw_context(0, device, raw) }.unwrap()
}

fn a_buffer_of_another_context_is_taken_only_where_the_kernel_reaches_it(gpu: &Gpu) {
    let other = other_context(gpu);
    let stream = other.new_stream().unwrap();

    // A device's pool serves all of its contexts.
    let mut pooled = stream.alloc_zeros::<i32>(1).unwrap();
    unsafe { gpu.kernel("narrow").launch(&gpu.stream, ONE, (&mut pooled, 7)) }.unwrap();
    assert_eq!(stream.clone_dtoh(&pooled).unwrap(), [7]);

    // With one GPU, only memory that is mapped without access is out of reach.
    other.bind_to_thread().unwrap();
    let plain: CudaSlice<i32> =
        unsafe { stream.upgrade_device_ptr(result::malloc_sync(4).unwrap(), 1) };
    gpu.run("narrow", (&plain, 8)).unwrap();
    assert_eq!(stream.clone_dtoh(&plain).unwrap(), [8]);

    const SIZE: usize = 2 << 20;
    let (mut handle, mut address) = (0, 0);
    let mut properties: sys::CUmemAllocationProp = unsafe { std::mem::zeroed() };
    properties.type_ = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
    let mapped = unsafe {
        sys::cuMemCreate(&mut handle, SIZE, &properties, 0).result().unwrap();
        sys::cuMemAddressReserve(&mut address, SIZE, 0, 0, 0).result().unwrap();
        sys::cuMemMap(address, SIZE, 0, handle, 0).result().unwrap();
        std::mem::ManuallyDrop::new(stream.upgrade_device_ptr::<i32>(address, 1))
    };
    gpu.refused(gpu.run("narrow", (&*mapped, 9)), &["unreachable-buffer"]);
    let flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    let access = sys::CUmemAccessDesc { location: properties.location, flags };
    unsafe { sys::cuMemSetAccess(address, SIZE, &access, 1) }.result().unwrap();
    gpu.run("narrow", (&*mapped, 9)).unwrap();
    assert_eq!(stream.clone_dtoh(&*mapped).unwrap(), [9]);
}

fn a_launch_goes_to_its_stream_whichever_context_is_current(gpu: &Gpu) {
    let (other, slow_fill) = (other_context(gpu), gpu.kernel("slow_fill"));
    unsafe { gpu.context.disable_event_tracking() };
    for stream in
        [gpu.stream.clone(), gpu.context.per_thread_stream(), gpu.context.new_stream().unwrap()]
    {
        for (current, value) in [(other.cu_ctx(), 1.0_f32), (std::ptr::null_mut(), 2.0)] {
            let mut y = stream.alloc_zeros::<f32>(1).unwrap();
            unsafe { result::ctx::set_current(current) }.unwrap();
            unsafe { slow_fill.launch(&stream, ONE, (&mut y, value)) }.unwrap();
            assert_eq!(stream.clone_dtoh(&y).unwrap(), [value]);
        }
    }
}

fn a_stream_of_another_context_is_explained(gpu: &Gpu) {
    let other = other_context(gpu);
    for stream in [other.default_stream(), other.new_stream().unwrap()] {
        let out = stream.alloc_zeros::<i32>(1).unwrap();
        gpu.refused(
            unsafe { gpu.kernel("narrow").launch(&stream, ONE, (&out, 1)) },
            &["foreign-stream"],
        );
    }
}

fn a_warning_is_logged_once_for_each_kernel_and_argument_list(gpu: &Gpu) {
    struct Recorder(Mutex<Vec<String>>);

    impl log::Log for Recorder {
        fn enabled(&self, _: &log::Metadata) -> bool {
            true
        }

        fn log(&self, record: &log::Record) {
            self.0.lock().unwrap().push(record.args().to_string());
        }

        fn flush(&self) {}
    }

    static LOG: Recorder = Recorder(Mutex::new(Vec::new()));
    log::set_logger(&LOG).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
    let module = Module::load(&gpu.context, DEVICE).unwrap().with_policy(Policy::lenient());
    let out = gpu.stream.alloc_zeros::<i32>(1).unwrap();
    for _ in 0..3 {
        let narrow = module.kernel("narrow").unwrap();
        unsafe {
            narrow.launch(&gpu.stream, ONE, (&out, 1_u32)).unwrap();
            narrow.builder(&gpu.stream).arg(&out).arg(&1_u32).launch(ONE).unwrap();
            narrow.launch(&gpu.stream, ONE, (&out, 1, 2)).unwrap();
            narrow.launch(&gpu.stream, ONE, (&out, 1)).unwrap();
        }
    }
    let log = LOG.0.lock().unwrap();
    assert!(
        matches!(&log[..], [a, b] if a.contains("[signedness]") && b.contains("[extra-argument]")),
        "{log:?}"
    );
}
