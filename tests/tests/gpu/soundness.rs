//! What the `unsafe` code relies on, where safe code or the driver could undo it.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::num::Wrapping;

use cudarc::driver::{CudaSlice, CudaStream, ValidAsZeroBits};
use device_repr::bindings::{KernelId, Unaligned};
use device_repr::{
    Argument, AssumeConst, Builder, Copier, DeviceLayout, DeviceRepr, DryRun, Error, Kernel,
    KernelArgument, ModuleOptions, Null, Policy, Span,
};
use device_repr_tests::fixtures::MEMORY;
use device_repr_tests::gpu::{Gpu, ONE, shape};
use device_repr_tests::on_both_drivers;
use device_repr_tests::shapes::{
    CopyBytesArgs, Kernels, MixBorrowed, OffsetArgs, OffsetElement, Side,
};

use crate::forms::{self, Form, zeros};

on_both_drivers! {
    a_builder_outlives_the_struct_that_it_was_given,
    the_driver_takes_a_struct_of_arguments_at_any_address,
    a_later_writer_waits_for_a_buffer_that_is_assumed_const,
    the_dry_run_sees_a_write_to_a_buffer_that_is_assumed_const,
    no_guard_reads_a_maybe_uninit,
    a_download_validates_a_generated_enum_through_every_wrapper,
    a_launch_does_not_trust_the_traits_of_bindings,
}

fn a_builder_outlives_the_struct_that_it_was_given(gpu: &Gpu) {
    #[inline(never)]
    fn prepare<'a>(
        kernel: &'a Kernel,
        stream: &'a CudaStream,
        x: &'a CudaSlice<f32>,
        out: &'a mut CudaSlice<f32>,
    ) -> Box<Builder<'a>> {
        let mut builder = kernel.builder(stream);
        builder.arg(MixBorrowed { inputs: [Span::new(x), Span::new(x)], out, gain: 3.0 });
        Box::new(builder)
    }
    let (kernels, stream) = (Kernels::load(&gpu.context).unwrap(), gpu.new_stream());
    let mix = kernels.kernel_of(Kernels::MIX).unwrap();
    let [one, two] = [1.0_f32, 2.0].map(|value| gpu.stream.clone_htod(&[value]).unwrap());
    let (mut first, mut second) = (zeros(&gpu.stream, 1), zeros(&gpu.stream, 1));

    // The second call uses the stack that the first has left.
    let builders =
        [prepare(mix, &stream, &one, &mut first), prepare(mix, &stream, &two, &mut second)];
    for mut builder in builders {
        unsafe { builder.launch(ONE) }.unwrap();
    }
    assert_eq!(gpu.stream.clone_dtoh(&first).unwrap(), [6.0]);
    assert_eq!(gpu.stream.clone_dtoh(&second).unwrap(), [12.0]);
}

/// A launch stores such a struct at a multiple of 8 bytes, whatever its own alignment.
fn the_driver_takes_a_struct_of_arguments_at_any_address(gpu: &Gpu) {
    #[derive(KernelArgument)]
    #[device_repr(max_align = 128)]
    #[repr(align(128))]
    struct Block {
        bytes: [u8; 128],
    }
    #[derive(KernelArgument)]
    struct Stored(i32);

    fn check(gpu: &Gpu, before: impl Argument) {
        let mut out = gpu.stream.alloc_zeros::<i32>(130).unwrap();
        let block = Block { bytes: std::array::from_fn(|at| at as u8 + 1) };
        gpu.run("between<128>", (&mut out, before, block, -2)).unwrap();
        let expected: Vec<_> = [-1].into_iter().chain(1..=128).chain([-2]).collect();
        assert_eq!(gpu.stream.clone_dtoh(&out).unwrap(), expected);
    }
    // Storing the number too moves the block on by 8 bytes.
    check(gpu, -1);
    check(gpu, Stored(-1));
}

/// The simulator reports an access that no event or stream has ordered.
fn a_later_writer_waits_for_a_buffer_that_is_assumed_const(gpu: &Gpu) {
    let (kernels, fills) = (Kernels::load(&gpu.context).unwrap(), forms::Kernels::new(gpu));
    let [first, reader, last] = [(); 3].map(|()| gpu.new_stream());
    let (mut x, mut out) = (zeros(&first, 1), zeros(&reader, 1));
    fills.fill(Form::Cudarc, &first, &mut x, 1.0).unwrap();

    let bytes = device_repr::cast::<u8, f32>(x.as_view()).unwrap();
    let arguments = CopyBytesArgs { out: &mut out, in_: AssumeConst(&bytes), num_bytes: 4 };
    let four = shape((1, 1, 1), (4, 1, 1));
    unsafe { kernels.copy_bytes(&reader, four, arguments) }.unwrap();

    fills.fill(Form::Cudarc, &last, &mut x, 2.0).unwrap();
    assert_eq!(last.clone_dtoh(&x).unwrap(), [2.0]);
    assert_eq!(reader.clone_dtoh(&out).unwrap(), [1.0]);
}

fn the_dry_run_sees_a_write_to_a_buffer_that_is_assumed_const(gpu: &Gpu) {
    let fill = ModuleOptions::new().load(&gpu.context, MEMORY).unwrap().kernel("fill").unwrap();
    let lenient = fill.with_policy(Policy::lenient());
    for is_tracked in [false, true] {
        let stream = if is_tracked { gpu.new_stream() } else { gpu.stream.clone() };
        let mut y = zeros(&stream, 1);
        unsafe { fill.launch(&stream, ONE, (AssumeConst(&mut y), 1_u32)) }.unwrap();
        let launched = unsafe { fill.launch(&stream, ONE, (AssumeConst(&y), 1_u32)) };
        gpu.refused(launched, &["write-through-shared-borrow"]);
        unsafe { lenient.launch(&stream, ONE, (AssumeConst(&y), 1_u32)) }.unwrap();
    }
}

/// The bytes here are initialised, and hold what would be refused if anything read them.
fn no_guard_reads_a_maybe_uninit(gpu: &Gpu) {
    fn check(gpu: &Gpu, address: impl DeviceLayout) -> device_repr::Result<()> {
        let kernel = gpu.kernel("narrow");
        kernel.builder(&gpu.stream).arg(&address).arg(&0_i32).check()
    }
    gpu.refused(check(gpu, Wrapping(1024_u64)), &["length-for-pointer"]);
    check(gpu, MaybeUninit::new(1024_u64)).unwrap();
}

#[test]
fn the_dry_run_does_not_read_a_maybe_uninit() {
    fn is_refused(n: impl Argument) -> bool {
        let mut launch = DryRun::new(MEMORY, "fill").unwrap();
        let y = launch.buffer_mut::<f32>(1);
        launch.block([2, 1, 1]).args((y, n)).run().unwrap().report().is_refused()
    }
    #[derive(KernelArgument)]
    struct Stored<T>(T);

    assert!(is_refused(Wrapping(2_u32)));
    assert!(is_refused(Stored(2_u32)));
    assert!(!is_refused(MaybeUninit::new(2_u32)));
    assert!(!is_refused(Stored(MaybeUninit::new(2_u32))));
}

fn a_download_validates_a_generated_enum_through_every_wrapper(gpu: &Gpu) {
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Like(#[device_repr(like = Side)] u32);

    fn is_invalid<T: DeviceLayout + Send + 'static>(gpu: &Gpu, bits: u32) -> bool {
        let on_device = gpu.stream.clone_htod(&[bits]).unwrap();
        let view = unsafe { on_device.transmute::<T>(1) }.unwrap();
        match Copier::new(&gpu.stream).download::<T, T>(&view) {
            Ok(_) => false,
            Err(Error::InvalidValue { .. }) => true,
            Err(other) => panic!("{other}"),
        }
    }
    // `Side` has the values 1 and 2.
    for (bits, expected) in [(2, false), (3, true)] {
        assert_eq!(is_invalid::<Side>(gpu, bits), expected);
        assert_eq!(is_invalid::<Unaligned<Side>>(gpu, bits), expected);
        assert_eq!(is_invalid::<Wrapping<Side>>(gpu, bits), expected);
        assert_eq!(is_invalid::<Like>(gpu, bits), expected);
        assert!(!is_invalid::<MaybeUninit<Side>>(gpu, bits));
    }
}

/// Those traits are safe to implement, so a wrong impl has to end in a refusal.
fn a_launch_does_not_trust_the_traits_of_bindings(gpu: &Gpu) {
    #[derive(Clone, Copy, DeviceRepr)]
    #[repr(transparent)]
    struct Byte(u8);

    impl OffsetElement for Byte {
        const OFFSET: KernelId<Kernels> = Kernels::OFFSET_I32;
    }
    let kernels = Kernels::load(&gpu.context).unwrap();
    let launched = unsafe { kernels.offset(&gpu.stream, ONE, OffsetArgs { y: Null, by: Byte(1) }) };
    gpu.refused(launched, &["argument-too-small"]);
}

#[test]
fn opaque_bytes_of_any_length_can_be_zero() {
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Blobs(#[device_repr(unsafe(opaque))] [u8; 40], #[device_repr(opaque)] [u8; 33]);

    let Blobs(promised, pod) = device_repr::bindings::zeroed();
    assert_eq!((promised, pod), ([0; 40], [0; 33]));
}

/// It has the path of a type in `device_repr_tests`, and unlike that one it has no zero.
#[derive(DeviceRepr)]
#[repr(u8)]
#[allow(dead_code)]
enum Switch {
    On = 1,
}

#[test]
fn two_fields_that_are_spelled_alike_may_differ_in_whether_zero_is_valid() {
    struct Probe<T>(PhantomData<T>);
    trait Otherwise {
        const CAN_BE_ZERO: bool = false;
    }
    impl<T> Otherwise for Probe<T> {}
    impl<T: ValidAsZeroBits> Probe<T> {
        const CAN_BE_ZERO: bool = true;
    }
    macro_rules! declare {
        () => {
            device_repr_tests::after_a_switch!(WithByte, u8);
            device_repr_tests::after_a_switch!(WithOurs, $crate::soundness::Switch);
        };
    }
    declare!();
    assert_eq!([Probe::<WithByte>::CAN_BE_ZERO, Probe::<WithOurs>::CAN_BE_ZERO], [true, false]);
}
