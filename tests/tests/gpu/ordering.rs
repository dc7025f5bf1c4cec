//! Launches and copies on several streams keep the order that cudarc's would.

use cudarc::driver::sys::CUresult::CUDA_ERROR_INVALID_VALUE;
use cudarc::driver::{DriverError, PushKernelArg};
use device_repr::Copier;
use device_repr_tests::gpu::{Gpu, ONE};
use device_repr_tests::on_both_drivers;

use crate::forms::{FORMS, Form, Kernels, stream_of_second_value, zeros};

on_both_drivers! {
    a_reader_waits_for_a_writer_in_any_mix_of_forms,
    a_writer_waits_for_a_reader_in_any_mix_of_forms,
    builders_over_the_halves_of_a_buffer_wait_when_they_launch,
    a_builder_waits_again_at_its_second_launch,
    a_builder_that_is_retried_after_an_error_still_waits,
    a_view_of_a_second_context_value_is_ordered,
    a_copier_waits_for_a_buffer_of_a_second_context_value,
    a_launch_waits_for_a_copier_with_a_buffer_of_a_second_context_value,
    a_buffer_is_freed_only_after_a_launch_on_another_stream,
}

fn a_reader_waits_for_a_writer_in_any_mix_of_forms(gpu: &Gpu) {
    let (kernels, first, second) = (Kernels::new(gpu), gpu.new_stream(), gpu.new_stream());
    for owner in [first.clone(), stream_of_second_value()] {
        for writer in FORMS {
            for reader in FORMS {
                let (mut x, mut y) = (zeros(&owner, 1), zeros(&second, 1));
                kernels.fill(writer, &first, &mut x, 3.0).unwrap();
                kernels.copy(reader, &second, &mut y, &x).unwrap();
                assert_eq!(second.clone_dtoh(&y).unwrap(), [3.0], "{writer:?}, then {reader:?}");
            }
        }
    }
}

fn a_writer_waits_for_a_reader_in_any_mix_of_forms(gpu: &Gpu) {
    let (kernels, first, second) = (Kernels::new(gpu), gpu.new_stream(), gpu.new_stream());
    for owner in [first.clone(), stream_of_second_value()] {
        for reader in FORMS {
            for writer in FORMS {
                let (mut x, mut y) = (zeros(&owner, 1), zeros(&first, 1));
                let mut three = zeros(&second, 1);
                kernels.fill(Form::Cudarc, &first, &mut y, 1.0).unwrap();
                kernels.copy(reader, &first, &mut y, &x).unwrap();
                second.memcpy_htod(&[3.0], &mut three).unwrap();
                kernels.copy(writer, &second, &mut x, &three).unwrap();
                assert_eq!(second.clone_dtoh(&x).unwrap(), [3.0]);
                assert_eq!(first.clone_dtoh(&y).unwrap(), [0.0], "{reader:?}, then {writer:?}");
            }
        }
    }
}

/// The halves share one event, so the second launch has to wait for the first before it records.
fn builders_over_the_halves_of_a_buffer_wait_when_they_launch(gpu: &Gpu) {
    let kernels = Kernels::new(gpu);
    let (first, second, third) = (gpu.new_stream(), gpu.new_stream(), gpu.new_stream());
    let (mut whole, zero) = (zeros(&third, 2), zeros(&third, 1));
    let (mut left, mut right) = whole.split_at_mut(1);
    let (mut slow, mut quick) = (kernels.slow_fill.builder(&first), kernels.shift.builder(&second));
    slow.arg(&mut left).arg(&1.0_f32);
    quick.arg(&mut right).arg(&zero).arg(&2.0_f32).arg(&1_u32);
    unsafe { slow.launch(ONE) }.unwrap();
    unsafe { quick.launch(ONE) }.unwrap();
    assert_eq!(third.clone_dtoh(&whole).unwrap(), [1.0, 2.0]);
}

fn a_builder_waits_again_at_its_second_launch(gpu: &Gpu) {
    let kernels = Kernels::new(gpu);
    let (first, second, third) = (gpu.new_stream(), gpu.new_stream(), gpu.new_stream());
    let mut whole = zeros(&third, 2);
    let (mut left, mut right) = whole.split_at_mut(1);
    let add = gpu.kernel("add");
    let mut increment = add.builder(&second);
    increment.arg(&mut right).arg(&0_u64).arg(&1.0_f32).arg(&1_u32);
    unsafe {
        increment.launch(ONE).unwrap();
        kernels.slow_fill.launch(&first, ONE, (&mut left, 1.0_f32)).unwrap();
        increment.launch(ONE).unwrap();
    }
    assert_eq!(third.clone_dtoh(&whole).unwrap(), [1.0, 2.0]);
}

/// A `Drop` that fails leaves its error in the context, and cudarc's next call returns it.
fn a_builder_that_is_retried_after_an_error_still_waits(gpu: &Gpu) {
    let (kernels, first, second) = (Kernels::new(gpu), gpu.new_stream(), gpu.new_stream());
    let (mut x, mut y) = (zeros(&first, 1), zeros(&second, 1));
    kernels.fill(Form::Cudarc, &first, &mut x, 3.0).unwrap();
    gpu.context.record_err::<()>(Err(DriverError(CUDA_ERROR_INVALID_VALUE)));
    let mut builder = kernels.shift.builder(&second);
    builder.arg(&mut y).arg(&x).arg(&0.0_f32).arg(&1_u32);
    assert!(unsafe { builder.launch(ONE) }.is_err());
    unsafe { builder.launch(ONE) }.unwrap();
    assert_eq!(second.clone_dtoh(&y).unwrap(), [3.0]);
}

fn a_view_of_a_second_context_value_is_ordered(gpu: &Gpu) {
    let (kernels, first, second) = (Kernels::new(gpu), gpu.new_stream(), gpu.new_stream());
    let (mut x, mut y) = (zeros(&stream_of_second_value(), 2), zeros(&second, 2));
    unsafe {
        let mut theirs = first.launch_builder(kernels.slow_fill.function());
        theirs.arg(&mut x.slice_mut(1..)).arg(&3.0_f32).launch(ONE).unwrap();
        let arguments = (&mut y.slice_mut(..1), &x.slice(1..), 0.0_f32, 1_u32);
        kernels.shift.launch(&second, ONE, arguments).unwrap();

        kernels.slow_fill.launch(&first, ONE, (&mut x.slice_mut(..1), 4.0_f32)).unwrap();
        let mut theirs = second.launch_builder(kernels.shift.function());
        let (mut to, from) = (y.slice_mut(1..), x.slice(..1));
        theirs.arg(&mut to).arg(&from).arg(&0.0_f32).arg(&1_u32).launch(ONE).unwrap();
    }
    assert_eq!(second.clone_dtoh(&y).unwrap(), [3.0, 4.0]);
}

/// The writer is on the buffer's own stream, where nothing records an event, or on a tracked one.
fn a_copier_waits_for_a_buffer_of_a_second_context_value(gpu: &Gpu) {
    let (kernels, owner, stream) = (Kernels::new(gpu), stream_of_second_value(), gpu.new_stream());
    let copier = Copier::new(&stream);
    for writer in [owner.clone(), gpu.new_stream()] {
        let written = || {
            let mut x = zeros(&owner, 1);
            kernels.fill(Form::Tuple, &writer, &mut x, 3.0).unwrap();
            x
        };
        assert_eq!(copier.download::<f32, _>(&written()).unwrap(), [3.0]);
        assert_eq!(copier.download::<f64, _>(&written()).unwrap(), [3.0]);

        let copied = copier.copy::<f64, _>(&written()).unwrap();
        assert_eq!(stream.clone_dtoh(&copied).unwrap(), [3.0]);

        let (_, downloaded, result) = copier.download_async(written(), vec![0.0_f32]).wait();
        assert_eq!((result.unwrap(), downloaded), ((), vec![3.0]));

        let mut overwritten = written();
        copier.upload_into(&[4.0_f32], &mut overwritten).unwrap();
        gpu.context.synchronize().unwrap();
        assert_eq!(stream.clone_dtoh(&overwritten).unwrap(), [4.0]);
    }
}

fn a_launch_waits_for_a_copier_with_a_buffer_of_a_second_context_value(gpu: &Gpu) {
    let (kernels, first, second) = (Kernels::new(gpu), gpu.new_stream(), gpu.new_stream());
    let (owner, copier) = (stream_of_second_value(), Copier::new(&first));
    for reader in FORMS {
        let (mut source, mut x, mut y) = (zeros(&first, 1), zeros(&owner, 1), zeros(&second, 1));
        kernels.fill(Form::Cudarc, &first, &mut source, 3.0).unwrap();
        copier.copy_into(&source, &mut x).unwrap();
        kernels.copy(reader, &second, &mut y, &x).unwrap();
        assert_eq!(second.clone_dtoh(&y).unwrap(), [3.0], "{reader:?}");
    }
}

/// On a GPU, the next allocation would take the freed memory and be overwritten.
fn a_buffer_is_freed_only_after_a_launch_on_another_stream(gpu: &Gpu) {
    let (kernels, owner, other) = (Kernels::new(gpu), gpu.new_stream(), gpu.new_stream());
    for form in FORMS {
        let mut doomed = zeros(&owner, 1);
        kernels.fill(form, &other, &mut doomed, 3.0).unwrap();
        drop(doomed);
        let next = owner.alloc_zeros::<f32>(1).unwrap();
        gpu.context.synchronize().unwrap();
        assert_eq!(owner.clone_dtoh(&next).unwrap(), [0.0], "{form:?}");
    }
}
