//! Unified memory, which the host reads and writes in place.

use cudarc::driver::CudaSlice;
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS;
use cudarc::driver::sys::CUmemAttach_flags::CU_MEM_ATTACH_SINGLE;
use device_repr::Copier;
use device_repr_tests::gpu::{Gpu, ONE, simulator};
use device_repr_tests::on_both_drivers;

use crate::forms::zeros;

on_both_drivers! {
    the_host_waits_for_unified_memory_even_with_one_stream,
    memory_attached_to_another_stream_is_an_error_that_leaves_none_behind,
}

fn the_host_waits_for_unified_memory_even_with_one_stream(gpu: &Gpu) {
    let mut unified = unsafe { gpu.context.alloc_unified::<f32>(1, true) }.unwrap();
    unsafe { gpu.kernel("slow_fill").launch(&gpu.stream, ONE, (&mut unified, 3.0_f32)) }.unwrap();
    assert_eq!(unified.as_slice().unwrap(), [3.0]);
}

fn memory_attached_to_another_stream_is_an_error_that_leaves_none_behind(gpu: &Gpu) {
    let (slow_fill, first, second) = (gpu.kernel("slow_fill"), gpu.new_stream(), gpu.new_stream());
    let mut unified = unsafe { gpu.context.alloc_unified::<f32>(1, true) }.unwrap();
    unified.as_mut_slice().unwrap().fill(1.0);
    unified.attach(&first, CU_MEM_ATTACH_SINGLE).unwrap();

    assert!(unsafe { slow_fill.launch(&second, ONE, (&mut unified, 2.0_f32)) }.is_err());
    assert_eq!(gpu.context.check_err(), Ok(()));
    assert!(unsafe { slow_fill.launch(&second, ONE, (&mut unified, 2.0_f64)) }.is_err());
    assert_eq!(gpu.context.check_err(), Ok(()));
    let mut builder = slow_fill.builder(&second);
    assert!(unsafe { builder.arg(&mut unified).arg(&2.0_f32).launch(ONE) }.is_err());
    assert_eq!(gpu.context.check_err(), Ok(()));

    let (copier, x) = (Copier::new(&second), zeros(&second, 1));
    assert!(copier.copy_into(&x, &mut unified).is_err());
    assert_eq!(gpu.context.check_err(), Ok(()));
    assert!(copier.download_into(&x.slice(..0), &mut unified).is_err());
    assert_eq!(gpu.context.check_err(), Ok(()));
    assert_eq!(unified.as_slice().unwrap(), [1.0]);
}

/// Enough elements for the device to convert them, in several chunks.
const LARGE: usize = 1 << 20;

/// As on Windows and Jetson, where the host may not touch unified memory while any kernel runs.
fn without_concurrent_access() -> Gpu {
    let simulator = simulator();
    simulator.set_attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 0);
    Gpu::on(simulator)
}

#[test]
fn a_narrowing_download_needs_no_concurrent_access() {
    let gpu = without_concurrent_access();
    let wide = gpu.stream.clone_htod(&vec![3.0_f64; LARGE]).unwrap();
    let mut unified = unsafe { gpu.context.alloc_unified::<f32>(LARGE, true) }.unwrap();
    Copier::new(&gpu.stream).lossy().download_into(&wide, &mut unified).unwrap();
    assert!(unified.as_slice().unwrap() == vec![3.0; LARGE]);
}

#[test]
fn a_converting_upload_needs_no_concurrent_access() {
    let gpu = without_concurrent_access();
    let copier = Copier::new(&gpu.stream).lossy();
    let mut unified = unsafe { gpu.context.alloc_unified::<f32>(LARGE, true) }.unwrap();
    copier.upload_into(&vec![3_u8; LARGE], &mut unified).unwrap();
    let wide: CudaSlice<f64> = copier.upload(&unified).unwrap();
    let narrow: CudaSlice<u8> = copier.upload(&unified).unwrap();
    assert!(unified.as_slice().unwrap() == vec![3.0; LARGE]);
    assert!(gpu.stream.clone_dtoh(&wide).unwrap() == vec![3.0; LARGE]);
    assert!(gpu.stream.clone_dtoh(&narrow).unwrap() == vec![3; LARGE]);
}
