//! The guards on values.

use device_repr::{Checker, DevicePointer, DeviceRepr, Level, Policy, Signatures};
use device_repr_tests::fixtures::MEMORY;
use device_repr_tests::gpu::{Gpu, ONE};
use device_repr_tests::on_both_drivers;

on_both_drivers! {
    a_view_has_to_be_aligned_for_its_pointee,
    a_wider_integer_that_is_let_through_has_to_fit,
    an_integer_of_the_other_sign_has_to_keep_its_value,
    a_length_is_no_pointer_but_null_and_an_address_are,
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

fn an_integer_of_the_other_sign_has_to_keep_its_value(gpu: &Gpu) {
    let mut out = gpu.stream.alloc_zeros::<i32>(1).unwrap();
    gpu.run("narrow", (&mut out, i32::MAX as u32)).unwrap();
    gpu.refused(gpu.run("narrow", (&mut out, 3_000_000_000_u32)), &["sign-change"]);
    // Either policy says that the bits are meant.
    for policy in [Policy::lenient(), Policy::default().with("signedness", Level::Allow).unwrap()] {
        let narrow = gpu.kernel("narrow").with_policy(policy);
        unsafe { narrow.launch(&gpu.stream, ONE, (&mut out, u32::MAX)) }.unwrap();
        assert_eq!(gpu.stream.clone_dtoh(&out).unwrap(), [-1]);
    }

    #[derive(Clone, Copy, DeviceRepr)]
    #[repr(C)]
    struct Job {
        n: i32,
        inputs: [DevicePointer<f32>; 2],
        output: DevicePointer<f32>,
    }
    let sum = Checker::new(Signatures::from_ptx(MEMORY).unwrap().kernel("sum").unwrap());
    let job = |n| (Job { n, inputs: [DevicePointer::null(); 2], output: DevicePointer::null() },);
    sum.with_parameters(job(1), |_| ()).unwrap();
    let refusal = gpu.refused(sum.with_parameters(job(-1), |_| ()), &["sign-change"]);
    assert_eq!(refusal.finding().path(), Some("job.n"));

    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Padded {
        _count: u32,
        pad0: i32,
    }
    let ptx = ".version 8.0\n.entry k(.param .align 4 .b8 p[8]) {}\n// device-repr:types 1\n\
               // t int 4 signed\n// t unsigned 4 unsigned\n// t P 8 struct _count 0 1 pad0 4 2\n\
               // k k a8/4 p 3\n// device-repr:end\n";
    let padded = Checker::new(Signatures::from_ptx(ptx).unwrap().kernel("k").unwrap());
    padded.with_parameters((Padded { _count: 1, pad0: -1 },), |_| ()).unwrap();
    let wrapped = padded.with_parameters((Padded { _count: u32::MAX, pad0: 0 },), |_| ());
    gpu.refused(wrapped, &["sign-change"]);
}

fn a_length_is_no_pointer_but_null_and_an_address_are(gpu: &Gpu) {
    let y = gpu.stream.alloc_zeros::<f32>(1).unwrap();
    gpu.refused(gpu.run("add", (&y, 1024_usize, 1.0_f32, 1_u32)), &["length-for-pointer"]);
    gpu.run("add", (DevicePointer::new(&y).address(), 0_usize, 5.0_f32, 1_u32)).unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&y).unwrap(), [5.0]);
}
