//! What cudarc's users do around a launch.

use cudarc::driver::sys::{self, CUevent_flags};
use device_repr::DevicePointer;
use device_repr_tests::gpu::{Gpu, ONE};
use device_repr_tests::on_both_drivers;

on_both_drivers! {
    a_stream_waits_for_another_that_writes_its_buffer,
    a_launch_can_be_timed,
    threads_share_a_module_and_its_kernels,
    a_check_alone_serves_a_launch_through_the_driver,
}

fn a_stream_waits_for_another_that_writes_its_buffer(gpu: &Gpu) {
    let (first, second) = (gpu.context.new_stream().unwrap(), gpu.context.new_stream().unwrap());
    let (slow_fill, add) = (gpu.kernel("slow_fill"), gpu.kernel("add"));
    // The second value of the same context has one stream, and so tracks nothing by itself.
    for owner in [first.clone(), device_repr::context(0).unwrap().default_stream()] {
        let (mut x, mut y) =
            (owner.alloc_zeros::<f32>(1).unwrap(), second.alloc_zeros::<f32>(1).unwrap());
        unsafe {
            // The first launch of a kernel loads it, which would wait by itself.
            add.launch(&second, ONE, (&mut y, &x, 1.0_f32, 1_u32)).unwrap();
            slow_fill.launch(&first, ONE, (&mut x, 3.0_f32)).unwrap();
            add.builder(&second).arg(&mut y).arg(&x).arg(&2.0_f32).arg(&1_u32).launch(ONE).unwrap();
        }
        assert_eq!(second.clone_dtoh(&y).unwrap(), [6.0]);
    }
}

fn a_launch_can_be_timed(gpu: &Gpu) {
    let (kernel, mut y) = (gpu.kernel("slow_fill"), gpu.stream.alloc_zeros::<f32>(1).unwrap());
    let mut builder = kernel.builder(&gpu.stream);
    builder.arg(&mut y).arg(&1.0_f32).record_kernel_launch(CUevent_flags::CU_EVENT_DEFAULT);
    let (start, end) = unsafe { builder.launch(ONE) }.unwrap().unwrap();
    assert!(start.elapsed_ms(&end).unwrap() > 0.0);
}

fn threads_share_a_module_and_its_kernels(gpu: &Gpu) {
    let (context, module) = (&gpu.context, &gpu.module);
    std::thread::scope(|scope| {
        for thread in 1..=8_u8 {
            scope.spawn(move || {
                let stream = context.new_stream().unwrap();
                let mut y = stream.alloc_zeros::<f32>(1).unwrap();
                for _ in 0..100 {
                    let add = module.kernel("add").unwrap();
                    unsafe { add.launch(&stream, ONE, (&mut y, 0_u64, f32::from(thread), 1_u32)) }
                        .unwrap();
                }
                assert_eq!(stream.clone_dtoh(&y).unwrap(), [100.0 * f32::from(thread)]);
            });
        }
    });
}

fn a_check_alone_serves_a_launch_through_the_driver(gpu: &Gpu) {
    let (narrow, out) = (gpu.kernel("narrow"), gpu.stream.alloc_zeros::<i32>(1).unwrap());
    let (mut pointer, mut n) = (DevicePointer::new(&out), 5);
    gpu.refused(
        narrow.builder(&gpu.stream).arg(&pointer).arg(&5.0_f32).check(),
        &["argument-kind"],
    );
    narrow.builder(&gpu.stream).arg(&pointer).arg(&n).check().unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&out).unwrap(), [0]);

    let mut config: sys::CUlaunchConfig = unsafe { std::mem::zeroed() };
    (config.gridDimX, config.gridDimY, config.gridDimZ) = ONE.grid_dim;
    (config.blockDimX, config.blockDimY, config.blockDimZ) = ONE.block_dim;
    let mut parameters = [(&raw mut pointer).cast(), (&raw mut n).cast()];
    let function = narrow.function().cu_function();
    unsafe {
        sys::cuLaunchKernelEx(&config, function, parameters.as_mut_ptr(), std::ptr::null_mut())
    }
    .result()
    .unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&out).unwrap(), [5]);
}
