//! Whichever driver call fails, an operation says so or does its work, and can be tried again.

use std::sync::Arc;

use cudarc::driver::sys::CUresult::CUDA_ERROR_UNKNOWN;
use cudarc::driver::{CudaSlice, CudaStream};
use device_repr::{Copier, Result};
use device_repr_tests::gpu::Gpu;

use crate::forms::{FORMS, Form, Kernels, zeros};

/// Copies the first element of one buffer to another on a stream, in some way.
type Operation<'a> =
    &'a dyn Fn(&Kernels, &Arc<CudaStream>, &mut CudaSlice<f32>, &CudaSlice<f32>) -> Result<()>;

/// Runs `operation` between a writer and a reader on another stream, with the `failing` call made
/// to fail: its name, and how many of that name come before it. Returns the operation's calls.
fn run(operation: Operation, failing: Option<(&str, usize)>) -> Vec<&'static str> {
    println!("failing: {failing:?}");
    let gpu = Gpu::simulated();
    let (kernels, stream, other) = (Kernels::new(&gpu), gpu.new_stream(), gpu.new_stream());
    let (mut x, mut y) = (zeros(&other, 1), zeros(&other, 1));
    kernels.fill(Form::Cudarc, &other, &mut x, 3.0).unwrap();

    gpu.simulator().take_calls();
    if let Some((call, skip)) = failing {
        gpu.simulator().fail(call, skip, CUDA_ERROR_UNKNOWN);
    }
    let result = operation(&kernels, &stream, &mut y, &x);
    let calls = gpu.simulator().take_calls();
    gpu.simulator().cancel_failure();

    // A `Drop` has nowhere to put an error but the context.
    let left_behind = gpu.context.check_err();
    if result.is_err() || left_behind.is_err() {
        assert!(failing.is_some(), "{result:?}, {left_behind:?}");
        operation(&kernels, &stream, &mut y, &x).unwrap();
    }
    assert_eq!(other.clone_dtoh(&y).unwrap(), [3.0]);
    calls
}

fn fail_each_call(operation: Operation) {
    let calls = run(operation, None);
    assert!(calls.contains(&"cuStreamWaitEvent"), "{calls:?}");
    for (at, &call) in calls.iter().enumerate() {
        let skip = calls[..at].iter().filter(|&&earlier| earlier == call).count();
        run(operation, Some((call, skip)));
    }
}

#[test]
fn a_launch_survives_the_failure_of_each_call() {
    for form in FORMS.into_iter().filter(|&form| form != Form::Cudarc) {
        fail_each_call(&|kernels, stream, y, x| kernels.copy(form, stream, y, x));
    }
}

#[test]
fn a_copy_within_the_device_survives_the_failure_of_each_call() {
    fail_each_call(&|_, stream, y, x| Copier::new(stream).copy_into(x, y));
}

#[test]
fn a_direct_round_trip_survives_the_failure_of_each_call() {
    fail_each_call(&|_, stream, y, x| {
        let copier = Copier::new(stream);
        copier.upload_into(&copier.download::<f32, _>(x)?, y)
    });
}

#[test]
fn a_staged_round_trip_survives_the_failure_of_each_call() {
    fail_each_call(&|_, stream, y, x| {
        let copier = Copier::new(stream).lossy();
        copier.upload_iter_into(copier.download::<f64, _>(x)?, y)
    });
}

/// A plain slice has no event by which the host could wait later.
#[test]
fn an_upload_waits_if_the_driver_does_not_say_whether_its_source_is_pinned() {
    let gpu = Gpu::simulated();
    let mut pinned = unsafe { gpu.context.alloc_pinned_with_flags::<f32>(1, 0) }.unwrap();
    let (source, mut y) = (pinned.as_mut_slice().unwrap(), zeros(&gpu.stream, 1));
    source[0] = 1.0;
    gpu.simulator().keep_failing("cuPointerGetAttributes", CUDA_ERROR_UNKNOWN);
    Copier::new(&gpu.stream).upload_into(&*source, &mut y).unwrap();
    gpu.simulator().cancel_failure();
    source[0] = 2.0;
    assert_eq!(gpu.stream.clone_dtoh(&y).unwrap(), [1.0]);
}
