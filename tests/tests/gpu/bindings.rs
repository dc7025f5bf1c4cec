//! Launches through the generated bindings of `kernels/bindings/shapes.cu`.

use cudarc::driver::{CudaSlice, DeviceRepr};
use device_repr::bindings::{Embedded, Loaded, Unaligned};
use device_repr::{
    AssumeConst, BFloat162, DevicePointer, Float4, LaunchOptions, Module, ModuleOptions, Null,
    Policy, Span, SpanMut,
};
use device_repr_tests::fixtures::SHAPES;
use device_repr_tests::gpu::{Gpu, ONE, shape};
use device_repr_tests::on_both_drivers;
use device_repr_tests::shapes::*;
use half::{bf16, f16};

on_both_drivers! {
    a_pointer_takes_slices_views_null_and_raw_addresses,
    a_shared_buffer_goes_to_a_pointer_without_const_when_asked,
    every_field_arrives_where_the_kernel_reads_it,
    a_struct_of_pointers_takes_buffers_spans_or_addresses,
    the_buffers_of_a_borrowed_struct_are_waited_for,
    variables_have_their_types,
    a_const_variable_can_only_be_read,
    a_default_value_arrives_as_cpp_has_it,
    a_variable_whose_bit_fields_have_changed_is_refused,
    generic_code_reaches_each_kernel_of_a_family,
    kernels_of_one_name_each_have_a_method,
    a_launch_is_still_checked_under_the_policy_of_the_load,
    options_reach_the_launch,
}

fn load(gpu: &Gpu) -> Kernels {
    Kernels::load(&gpu.context).unwrap()
}

fn upload<T: DeviceRepr>(gpu: &Gpu, values: &[T]) -> CudaSlice<T> {
    gpu.stream.clone_htod(values).unwrap()
}

fn download<T: DeviceRepr>(gpu: &Gpu, buffer: &CudaSlice<T>) -> Vec<T> {
    gpu.stream.clone_dtoh(buffer).unwrap()
}

fn a_pointer_takes_slices_views_null_and_raw_addresses(gpu: &Gpu) {
    let (kernels, stream, two) = (load(gpu), &gpu.stream, shape((1, 1, 1), (2, 1, 1)));
    let (mut y, x) = (upload(gpu, &[0.0_f32; 2]), upload(gpu, &[1.0_f32, 2.0]));
    unsafe {
        kernels.saxpy(stream, two, SaxpyArgs { y: &mut y, x: &x, a: 1.0, n: 2 }).unwrap();
        let (y_view, x_view) = (&mut y.slice_mut(..1), &x.slice(1..));
        kernels.saxpy(stream, two, SaxpyArgs { y: y_view, x: x_view, a: 10.0, n: 1 }).unwrap();
        kernels.saxpy(stream, two, SaxpyArgs { y: &mut y, x: Null, a: 100.0, n: 2 }).unwrap();
        let raw = DevicePointer::new(&x);
        kernels.saxpy(stream, two, SaxpyArgs { y: &mut y, x: raw, a: 1000.0, n: 2 }).unwrap();
    }
    assert_eq!(download(gpu, &y), [1121.0, 2102.0]);
}

fn a_shared_buffer_goes_to_a_pointer_without_const_when_asked(gpu: &Gpu) {
    let (mut out, bytes) = (upload(gpu, &[0_u32]), upload(gpu, &[1_u8, 2, 0, 0]));
    let arguments = CopyBytesArgs { out: &mut out, in_: AssumeConst(&bytes), num_bytes: 4 };
    unsafe { load(gpu).copy_bytes(&gpu.stream, shape((1, 1, 1), (4, 1, 1)), arguments) }.unwrap();
    assert_eq!(download(gpu, &out), [0x0201]);
}

fn every_field_arrives_where_the_kernel_reads_it(gpu: &Gpu) {
    let mut bits = Bits { id: -1, ..Bits::default() };
    bits.set_low(5);
    bits.set_offset(-33);
    bits.set_is_on(true);
    bits.set_act(Act::Gelu);
    bits.set_wide(1 << 39);
    let e = Everything {
        bits,
        packed: Packed { tag: 0, value: 7 },
        packed_vector: PackedVector { tag: 0, value: Unaligned(Float4::new(0.0, 0.0, 0.0, 8.0)) },
        spaced: Spaced { value: 9.0, ..Spaced::default() },
        word: Word { real: 10.0 },
        anonymous: EverythingAnonymous { whole: 11 << 16 },
        halves: VecF16x2 { at: [f16::ZERO, f16::from_f32(12.0)] },
        pair: BFloat162::new(bf16::ZERO, bf16::from_f32(13.0)),
        first: HostConfig { level: 14 },
        second: DeviceConfig { level: 15.0 },
        access: Access::Read | Access::Execute,
        side: Side::Right,
        type_: true,
        n_: 19,
        N: 20,
    };
    let mut line = Line::default();
    line.lanes[39] = 21.0;
    let mut out = gpu.stream.alloc_zeros(21).unwrap();
    let arguments = ReadFieldsArgs { out: &mut out, e, line };
    unsafe { load(gpu).read_fields(&gpu.stream, ONE, arguments) }.unwrap();
    let expected: [i64; 21] =
        [-1, 5, -33, 1, 1, 1 << 39, 7, 8, 9, 10, 11, 12, 13, 14, 15, 5, 2, 1, 19, 20, 21];
    assert_eq!(download(gpu, &out), expected.map(|value| value as f64));
}

fn a_struct_of_pointers_takes_buffers_spans_or_addresses(gpu: &Gpu) {
    let (kernels, stream) = (load(gpu), &gpu.stream);
    let (a, b, mut out) = (upload(gpu, &[1.0_f32]), upload(gpu, &[2.0]), upload(gpu, &[0.0]));

    let inputs = [&a, &b].map(|data| FloatsBorrowed { data, len: 1 });
    let mix = MixBorrowed { inputs, out: &mut out, gain: 1.0 };
    unsafe { kernels.mix(stream, ONE, MixArgs { mix }) }.unwrap();
    assert_eq!(download(gpu, &out), [3.0]);

    let mut mix = MixBorrowed { inputs: [Span::new(&a), Span::new(&b)], out: &mut out, gain: 2.0 };
    unsafe { kernels.mix(stream, ONE, MixArgs { mix: &mut mix }) }.unwrap();
    assert_eq!(download(gpu, mix.out), [6.0]);

    let inputs = [&a, &b].map(|data| Floats { data: DevicePointer::new(data), len: 1 });
    let mix = Mix { inputs, out: DevicePointer::new(&out), gain: 3.0 };
    unsafe { kernels.mix(stream, ONE, MixArgs { mix }) }.unwrap();
    assert_eq!(download(gpu, &out), [9.0]);
}

/// The simulator reports an access that no event or stream has ordered.
fn the_buffers_of_a_borrowed_struct_are_waited_for(gpu: &Gpu) {
    let (kernels, [first, second]) = (load(gpu), [gpu.new_stream(), gpu.new_stream()]);
    let [mut a, mut out] = [0, 1].map(|_| first.alloc_zeros::<f32>(1).unwrap());
    unsafe { kernels.saxpy(&first, ONE, SaxpyArgs { y: &mut a, x: Null, a: 4.0, n: 1 }) }.unwrap();
    let mix = MixBorrowed { inputs: [Span::new(&a), Span::new(&a)], out: &mut out, gain: 1.0 };
    unsafe { kernels.mix(&second, ONE, MixArgs { mix }) }.unwrap();
    assert_eq!(first.clone_dtoh(&out).unwrap(), [8.0]);
}

fn variables_have_their_types(gpu: &Gpu) {
    let (kernels, stream, mut speed) = (load(gpu), &gpu.stream, upload(gpu, &[0.0_f32]));
    kernels.physics().unwrap().write(stream, &Physics { gravity: 10.0, steps: 2 }).unwrap();
    let arguments = FallArgs { speed: &mut speed, extra: Physics { gravity: 1.0, steps: 3 } };
    unsafe { kernels.fall(stream, ONE, arguments) }.unwrap();
    assert_eq!(download(gpu, &speed), [23.0]);
    assert_eq!(kernels.counts().unwrap().read(stream).unwrap(), [0, 0, 1, 0]);
}

fn a_const_variable_can_only_be_read(gpu: &Gpu) {
    let module = Module::load(&gpu.context, SHAPES).unwrap();
    let weights = module.symbol::<[f32; 2]>("weights").unwrap();
    let message = weights.write(&gpu.stream, &[1.0; 2]).unwrap_err().to_string();
    assert!(message.contains("`weights` is `const`"), "{message}");
    let untouched = load(gpu).weights().unwrap().read(&gpu.stream).unwrap();
    assert_eq!(weights.read(&gpu.stream).unwrap(), untouched);
}

fn a_default_value_arrives_as_cpp_has_it(gpu: &Gpu) {
    let (mut out, mut tuning) = (upload(gpu, &[0.0_f32]), Tuning { steps: 1, ..Tuning::default() });
    tuning.set_shift(-3);
    unsafe { load(gpu).tune(&gpu.stream, ONE, TuneArgs { out: &mut out, tuning }) }.unwrap();
    assert_eq!(download(gpu, &out), [1.5 * 0.75 + 2.0 - 3.0]);
}

/// It calls what stale bindings would, with the fingerprint that they had recorded.
fn a_variable_whose_bit_fields_have_changed_is_refused(gpu: &Gpu) {
    static EMBEDDED: Embedded = Embedded::new(&[SHAPES.as_bytes()], 0, &[]);
    let loaded = Loaded::new(&EMBEDDED, &gpu.context, &ModuleOptions::new(), &Policy::default());
    let stale = loaded.unwrap().variable::<Bits>(0, "switches", "\nBits = low@16:2 Unsigned");
    assert!(stale.unwrap_err().to_string().contains("stale: `switches` had `Bits = low@16:2"));
    assert_eq!(load(gpu).switches().unwrap().read(&gpu.stream).unwrap().low(), 0);
}

fn generic_code_reaches_each_kernel_of_a_family(gpu: &Gpu) {
    fn clamped<T: ClampElement + DeviceRepr>(gpu: &Gpu, value: T, low: T, high: T) -> T {
        let (mut y, range) = (upload(gpu, &[value]), Range { low, high });
        unsafe { load(gpu).clamp(&gpu.stream, ONE, ClampArgs { y: &mut y, range }) }.unwrap();
        download(gpu, &y)[0]
    }
    fn doubled<T: OffsetElement + DeviceRepr>(gpu: &Gpu, value: T) -> T {
        let mut y = upload(gpu, &[value]);
        unsafe { load(gpu).offset(&gpu.stream, ONE, OffsetArgs { y: &mut y, by: value }) }.unwrap();
        download(gpu, &y)[0]
    }
    fn cubed<T: AmplifyElement + DeviceRepr>(gpu: &Gpu, factor: T) -> T {
        let (kernels, mut y) = (load(gpu), upload(gpu, &[factor]));
        let scaling = ScalingBorrowed { view: ViewBorrowed { data: &mut y, len: 1 }, factor };
        unsafe { kernels.amplify(&gpu.stream, ONE, AmplifyArgs { scaling }) }.unwrap();
        let scaling =
            ScalingBorrowed { view: SpanMut::new(&mut y).narrow::<u32>().unwrap(), factor };
        unsafe { kernels.amplify(&gpu.stream, ONE, AmplifyArgs { scaling }) }.unwrap();
        download(gpu, &y)[0]
    }
    assert_eq!((cubed(gpu, 3), cubed(gpu, 0.5)), (27, 0.125));
    assert_eq!(clamped(gpu, 9, 1, 5), 5);
    assert_eq!(clamped(gpu, 0.25, 0.5, 1.0), 0.5);
    assert_eq!((doubled(gpu, 21), doubled(gpu, f16::ONE)), (42, f16::from_f32(2.0)));
}

fn kernels_of_one_name_each_have_a_method(gpu: &Gpu) {
    let (kernels, stream) = (load(gpu), &gpu.stream);
    let (mut loaded, mut whole, mut real) =
        (upload(gpu, &[0]), upload(gpu, &[0]), upload(gpu, &[0.0]));
    unsafe {
        kernels.shapes_load(stream, ONE, ShapesLoadArgs { out: &mut loaded }).unwrap();
        kernels.fill_i32(stream, ONE, FillI32Args { out: &mut whole }).unwrap();
        kernels.fill_f32(stream, ONE, FillF32Args { out: &mut real }).unwrap();
    }
    let found = (download(gpu, &loaded)[0], download(gpu, &whole)[0], download(gpu, &real)[0]);
    assert_eq!(found, (1, 2, 3.0));
}

fn a_launch_is_still_checked_under_the_policy_of_the_load(gpu: &Gpu) {
    let (dry, four) = (ModuleOptions::new().dry_run(true), shape((1, 1, 1), (4, 1, 1)));
    let kernels = Kernels::load_with(&gpu.context, &dry, &Policy::default()).unwrap();
    let mut y = upload(gpu, &[0.0_f32; 3]);
    let too_long = SaxpyArgs { y: &mut y, x: Null, a: 1.0, n: 4 };
    gpu.refused(unsafe { kernels.saxpy(&gpu.stream, four, too_long) }, &["out-of-bounds"]);

    let policy = Policy::strict();
    let kernels = Kernels::load_with(&gpu.context, &dry, &policy).unwrap();
    let bytes = upload(gpu, &[0_u8; 4]);
    let saxpy = kernels.kernel_of(Kernels::SAXPY).unwrap();
    let shared = unsafe { saxpy.launch(&gpu.stream, four, (&y, Null, 1.0_f32, 0_u32)) };
    gpu.refused(shared, &["shared-for-mutable"]);
    // `AssumeConst` says that it is meant.
    let meant = CopyBytesArgs { out: &mut y, in_: AssumeConst(&bytes), num_bytes: 4 };
    unsafe { kernels.copy_bytes(&gpu.stream, four, meant) }.unwrap();
}

fn options_reach_the_launch(gpu: &Gpu) {
    let (kernels, mut y) = (load(gpu), upload(gpu, &[0.0_f32; 3]));
    let in_pairs = kernels.with_options(LaunchOptions::new().cluster((2, 1, 1)));
    let three_blocks = shape((3, 1, 1), (1, 1, 1));
    let arguments = SaxpyArgs { y: &mut y, x: Null, a: 1.0, n: 3 };
    gpu.refused(unsafe { in_pairs.saxpy(&gpu.stream, three_blocks, arguments) }, &["cluster-size"]);
    let arguments = SaxpyArgs { y: &mut y, x: Null, a: 1.0, n: 3 };
    unsafe { kernels.saxpy(&gpu.stream, three_blocks, arguments) }.unwrap();
    assert_eq!(download(gpu, &y), [1.0; 3]);
}
