//! The guards on values, and what is logged.

use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaContext, CudaSlice, result, sys};
use device_repr::{DevicePointer, Module, Policy};
use device_repr_tests::fixtures::DEVICE;

use crate::{Gpu, ONE};

#[test]
#[ignore = "needs a GPU"]
fn a_view_has_to_be_aligned_for_its_pointee() {
    let gpu = Gpu::new();
    let mut floats = gpu.stream.alloc_zeros::<f32>(8).unwrap();
    gpu.refused(gpu.run("quad", (&mut floats.slice_mut(3..),)), &["misaligned-buffer"]);
    gpu.run("quad", (&mut floats.slice_mut(4..),)).unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&floats).unwrap(), [0., 0., 0., 0., 1., 2., 3., 4.]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_wider_integer_that_is_let_through_has_to_fit() {
    let gpu = Gpu::new();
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

#[test]
#[ignore = "needs a GPU"]
fn a_length_is_no_pointer_but_null_and_an_address_are() {
    let gpu = Gpu::new();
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

#[test]
#[ignore = "needs a GPU"]
fn a_buffer_of_another_context_is_taken_only_where_the_kernel_reaches_it() {
    let gpu = Gpu::new();
    let other = other_context(&gpu);
    let stream = other.new_stream().unwrap();

    // A device's pool serves all of its contexts.
    let mut pooled = stream.alloc_zeros::<i32>(1).unwrap();
    unsafe { gpu.kernel("narrow").launch(&gpu.stream, ONE, (&mut pooled, 7)) }.unwrap();
    assert_eq!(stream.clone_dtoh(&pooled).unwrap(), [7]);

    other.bind_to_thread().unwrap();
    let private: CudaSlice<i32> =
        unsafe { stream.upgrade_device_ptr(result::malloc_sync(4).unwrap(), 1) };
    gpu.refused(gpu.run("narrow", (&private, 7)), &["unreachable-buffer"]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_stream_of_another_context_is_explained() {
    let gpu = Gpu::new();
    let stream = other_context(&gpu).new_stream().unwrap();
    gpu.refused(unsafe { gpu.kernel("idle").launch(&stream, ONE, ()) }, &["foreign-stream"]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_warning_is_logged_once_for_each_kernel_and_argument_list() {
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
    let gpu = Gpu::new();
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
