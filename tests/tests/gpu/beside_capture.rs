//! Work on one stream leaves the capture of another intact. In the global mode, which is CUDA's
//! default, a wait, an allocation or a free on any thread would invalidate it.

use cudarc::driver::CudaSlice;
use device_repr::Copier;
use device_repr_tests::gpu::{Gpu, ONE};
use device_repr_tests::on_both_drivers;

use crate::capture::capture;
use crate::forms::{FORMS, Kernels, stream_of_second_value, zeros};

on_both_drivers! {
    a_small_copy,
    a_staged_copy_with_new_staging,
    a_copy_of_pinned_memory,
    a_copy_into_unified_memory,
    a_copy_that_does_not_block,
    dropping_a_copier,
    reading_and_writing_a_symbol,
    a_launch_with_a_buffer_of_a_second_context_value,
}

/// Enough `f32`s for the device to convert them, in several chunks.
const LARGE: usize = 1 << 20;

/// Runs `work` on another thread, and then on the capturing one, while a stream is being captured.
#[track_caller]
fn beside_a_capture(gpu: &Gpu, mut work: impl FnMut() + Send) {
    let (stream, accumulate) = (gpu.new_stream(), gpu.kernel("accumulate"));
    let total = gpu.module.symbol::<f32>("total").unwrap();
    let graph = capture(&stream, || {
        unsafe { accumulate.launch(&stream, ONE, (1.0_f32,)) }.unwrap();
        std::thread::scope(|scope| scope.spawn(&mut work).join().unwrap());
        work();
    });
    total.write(&stream, &0.0).unwrap();
    graph.launch().unwrap();
    assert_eq!(total.read(&stream).unwrap(), 1.0);
}

fn a_small_copy(gpu: &Gpu) {
    let stream = gpu.new_stream();
    let (mut x, copier) = (zeros(&stream, 2), Copier::new(&stream));
    beside_a_capture(gpu, || {
        copier.upload_into(&[1.0_f32, 2.0], &mut x).unwrap();
        assert_eq!(stream.clone_dtoh(&x).unwrap(), [1.0, 2.0]);
        assert_eq!(copier.download::<f32, _>(&x).unwrap(), [1.0, 2.0]);
    });
}

fn a_staged_copy_with_new_staging(gpu: &Gpu) {
    let stream = gpu.new_stream();
    let (mut x, copier) = (zeros(&stream, LARGE), Copier::new(&stream).lossy());
    beside_a_capture(gpu, || {
        copier.upload_into(&vec![3_u8; LARGE], &mut x).unwrap();
        assert!(copier.download::<u16, _>(&x).unwrap() == vec![3; LARGE]);
        copier.upload_iter_into([4_u8, 5], &mut x.slice_mut(..2)).unwrap();
        let mut ends = [0.0_f64; 3];
        copier.download_iter_into(&x.slice(..3), &mut ends).unwrap();
        assert_eq!(ends, [4.0, 5.0, 3.0]);
    });
}

fn a_copy_of_pinned_memory(gpu: &Gpu) {
    let stream = gpu.new_stream();
    let (mut x, copier) = (zeros(&stream, 2), Copier::new(&stream));
    let mut source = unsafe { gpu.context.alloc_pinned_with_flags::<f32>(2, 0) }.unwrap();
    let mut target = unsafe { gpu.context.alloc_pinned_with_flags::<f32>(2, 0) }.unwrap();
    source.as_mut_slice().unwrap().fill(3.0);
    beside_a_capture(gpu, || {
        copier.upload_into(&source, &mut x).unwrap();
        copier.download_into(&x, &mut target).unwrap();
    });
    assert_eq!(target.as_slice().unwrap(), [3.0, 3.0]);
}

fn a_copy_into_unified_memory(gpu: &Gpu) {
    let stream = gpu.new_stream();
    let (x, copier) = (stream.clone_htod(&[1.0_f32, 2.0]).unwrap(), Copier::new(&stream));
    let mut unified = unsafe { gpu.context.alloc_unified::<f32>(2, true) }.unwrap();
    beside_a_capture(gpu, || copier.copy_into(&x, &mut unified).unwrap());
    assert_eq!(unified.as_slice().unwrap(), [1.0, 2.0]);
}

fn a_copy_that_does_not_block(gpu: &Gpu) {
    let stream = gpu.new_stream();
    let (mut buffer, copier) = (Some(zeros(&stream, LARGE)), Copier::new(&stream));
    beside_a_capture(gpu, || {
        let (_, x, result) = copier.upload_async(vec![3_u8; LARGE], buffer.take().unwrap()).wait();
        result.unwrap();
        let (x, host, result) = copier.download_async(x, vec![0.0_f64; LARGE]).wait();
        buffer = Some(x);
        result.unwrap();
        assert!(host == vec![3.0; LARGE]);
    });
}

/// Each has staging on the host and on the device, and a conversion kernel.
fn dropping_a_copier(gpu: &Gpu) {
    let stream = gpu.new_stream();
    let mut copiers = vec![Copier::new(&stream), Copier::new(&stream)];
    for copier in &copiers {
        let _: CudaSlice<f32> = copier.upload(&vec![3_u8; LARGE]).unwrap();
    }
    beside_a_capture(gpu, || drop(copiers.pop().unwrap()));
}

fn reading_and_writing_a_symbol(gpu: &Gpu) {
    let (stream, total) = (gpu.new_stream(), gpu.module.symbol::<f32>("total").unwrap());
    beside_a_capture(gpu, || {
        total.write(&stream, &5.0).unwrap();
        assert_eq!(total.read(&stream).unwrap(), 5.0);
    });
}

fn a_launch_with_a_buffer_of_a_second_context_value(gpu: &Gpu) {
    let (kernels, stream) = (Kernels::new(gpu), gpu.new_stream());
    let mut x = zeros(&stream_of_second_value(), 1);
    beside_a_capture(gpu, || {
        for form in FORMS {
            kernels.fill(form, &stream, &mut x, 3.0).unwrap();
        }
    });
    assert_eq!(stream.clone_dtoh(&x).unwrap(), [3.0]);
}
