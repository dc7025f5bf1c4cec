//! Launches through the generated `SafeKernels` of `kernels/bindings/shapes.cu`.

use cudarc::driver::{CudaSlice, DeviceRepr};
use device_repr::{
    AssumeConst, Float4, InPlace, LaunchOptions, ModuleOptions, Null, Policy, Span, SpanMut, cast,
    cast_mut,
};
use device_repr_tests::gpu::{Gpu, ONE, shape};
use device_repr_tests::on_both_drivers;
use device_repr_tests::shapes::*;
use half::f16;

on_both_drivers! {
    a_pointer_takes_slices_views_and_null,
    one_buffer_goes_to_two_pointers_in_place,
    a_struct_of_pointers_takes_buffers_and_spans,
    safe_and_unsafe_launches_see_the_same_variables,
    generic_code_needs_only_the_trait_of_its_family,
    a_family_has_those_kernels_that_can_be_checked,
    the_options_and_the_policy_reach_the_launch,
    buffers_of_numbers_are_cast_to_vectors_and_to_unions_of_aliases,
}

fn load(gpu: &Gpu) -> SafeKernels {
    SafeKernels::load(&gpu.context).unwrap()
}

fn upload<T: DeviceRepr>(gpu: &Gpu, values: &[T]) -> CudaSlice<T> {
    gpu.stream.clone_htod(values).unwrap()
}

fn download<T: DeviceRepr>(gpu: &Gpu, buffer: &CudaSlice<T>) -> Vec<T> {
    gpu.stream.clone_dtoh(buffer).unwrap()
}

fn a_pointer_takes_slices_views_and_null(gpu: &Gpu) {
    let (kernels, stream, two) = (load(gpu), &gpu.stream, shape((1, 1, 1), (2, 1, 1)));
    let (mut y, x) = (upload(gpu, &[0.0_f32; 2]), upload(gpu, &[1.0_f32, 2.0]));
    kernels.saxpy(stream, two, SaxpyArgs { y: &mut y, x: Some(&x), a: 1.0, n: 2 }).unwrap();
    let (y_view, x_view) = (&mut y.slice_mut(..1), &x.slice(1..));
    kernels.saxpy(stream, two, SaxpyArgs { y: y_view, x: x_view, a: 10.0, n: 1 }).unwrap();
    kernels.saxpy(stream, two, SaxpyArgs { y: &mut y, x: Null, a: 100.0, n: 2 }).unwrap();
    assert_eq!(download(gpu, &y), [121.0, 102.0]);

    let (mut out, bytes) = (upload(gpu, &[0_u16]), upload(gpu, &[1_u8, 2]));
    let arguments = CopyBytesArgs { out: &mut out, in_: AssumeConst(&bytes), num_bytes: 2 };
    kernels.copy_bytes(stream, two, arguments).unwrap();
    assert_eq!(download(gpu, &out), [0x0201]);
}

fn one_buffer_goes_to_two_pointers_in_place(gpu: &Gpu) {
    let mut y = upload(gpu, &[2.0_f32]);
    let both = InPlace::new(&mut y);
    load(gpu).saxpy(&gpu.stream, ONE, SaxpyArgs { y: &both, x: &both, a: 3.0, n: 1 }).unwrap();
    assert_eq!(download(gpu, &y), [8.0]);
}

fn a_struct_of_pointers_takes_buffers_and_spans(gpu: &Gpu) {
    let (kernels, stream) = (load(gpu), &gpu.stream);
    let (a, b, mut out) = (upload(gpu, &[1.0_f32]), upload(gpu, &[2.0]), upload(gpu, &[0.0]));

    let inputs = [&a, &b].map(|data| FloatsBorrowed { data, len: 1 });
    let mix = MixBorrowed { inputs, out: &mut out, gain: 1.0 };
    kernels.mix(stream, ONE, MixArgs { mix }).unwrap();
    assert_eq!(download(gpu, &out), [3.0]);

    let mut mix = MixBorrowed { inputs: [Span::new(&a), Span::new(&b)], out: &mut out, gain: 2.0 };
    kernels.mix(stream, ONE, MixArgs { mix: &mut mix }).unwrap();
    assert_eq!(download(gpu, mix.out), [6.0]);
}

fn safe_and_unsafe_launches_see_the_same_variables(gpu: &Gpu) {
    let (kernels, stream, mut speed) = (load(gpu), &gpu.stream, upload(gpu, &[0.0_f32]));
    let extra = Physics { gravity: 1.0, steps: 3 };
    kernels.physics().unwrap().write(stream, &Physics { gravity: 10.0, steps: 2 }).unwrap();
    kernels.fall(stream, ONE, FallArgs { speed: &mut speed, extra }).unwrap();
    assert_eq!(download(gpu, &speed), [23.0]);

    unsafe { kernels.unchecked.fall(stream, ONE, FallArgs { speed: &mut speed, extra }) }.unwrap();
    let again = SafeKernels { unchecked: kernels.unchecked.clone() };
    again.kernel_of(SafeKernels::FALL).unwrap().launch(stream, ONE, (&mut speed, extra)).unwrap();
    assert_eq!(kernels.counts().unwrap().read(stream).unwrap(), [0, 0, 3, 0]);
}

fn generic_code_needs_only_the_trait_of_its_family(gpu: &Gpu) {
    fn doubled<T: OffsetElement + DeviceRepr>(gpu: &Gpu, value: T) -> T {
        let mut y = upload(gpu, &[value]);
        load(gpu).offset(&gpu.stream, ONE, OffsetArgs { y: &mut y, by: value }).unwrap();
        download(gpu, &y)[0]
    }
    fn squared<T: AmplifyElement + DeviceRepr>(gpu: &Gpu, factor: T) -> T {
        let mut y = upload(gpu, &[factor]);
        let view = SpanMut::new(&mut y).narrow::<u32>().unwrap();
        let scaling = ScalingBorrowed { view, factor };
        load(gpu).amplify(&gpu.stream, ONE, AmplifyArgs { scaling }).unwrap();
        download(gpu, &y)[0]
    }
    assert_eq!((doubled(gpu, 21), doubled(gpu, f16::ONE)), (42, f16::from_f32(2.0)));
    assert_eq!((squared(gpu, 3), squared(gpu, 0.5)), (9, 0.25));
}

fn a_family_has_those_kernels_that_can_be_checked(gpu: &Gpu) {
    let (kernels, mut out) = (load(gpu), upload(gpu, &[0]));
    kernels.sample(&gpu.stream, ONE, SampleArgs { out: &mut out, texture: 0 }).unwrap();
    assert_eq!(download(gpu, &out), [7]);
    let message = kernels.kernel_of(SafeKernels::SAMPLE_F32).unwrap_err().to_string();
    assert!(message.contains("tex"), "{message}");
}

fn the_options_and_the_policy_reach_the_launch(gpu: &Gpu) {
    let (kernels, mut y) = (load(gpu), upload(gpu, &[0.0_f32; 3]));
    let in_pairs = kernels.with_options(LaunchOptions::new().cluster((2, 1, 1)));
    let arguments = SaxpyArgs { y: &mut y, x: Null, a: 1.0, n: 3 };
    let in_threes = in_pairs.saxpy(&gpu.stream, shape((3, 1, 1), (1, 1, 1)), arguments);
    gpu.refused(in_threes, &["cluster-size"]);

    let strict = SafeKernels::load_with(&gpu.context, &ModuleOptions::new(), &Policy::strict());
    let saxpy = strict.unwrap().kernel_of(SafeKernels::SAXPY).unwrap().clone();
    gpu.refused(
        saxpy.launch(&gpu.stream, ONE, (&y, Null, 1.0_f32, 0_u32)),
        &["shared-for-mutable"],
    );
}

fn buffers_of_numbers_are_cast_to_vectors_and_to_unions_of_aliases(gpu: &Gpu) {
    let strict = SafeKernels::load_with(&gpu.context, &ModuleOptions::new(), &Policy::strict());
    let (kernels, stream) = (strict.unwrap(), &gpu.stream);

    // The kernel uses the aliases of these fields.
    let (mut flat, mut colours) =
        (upload(gpu, &[1.0_f32; 6]), upload(gpu, &[Colour::default(); 2]));
    let sprite = SpriteBorrowed {
        alpha_at_0: 0.0,
        colour: Colour { r: 0.0, g: 3.0, b: 0.0 },
        opacity: 0.5,
        pose: Pose::default(),
        low: Point::default(),
        high: Point { x: 0.0, y: 0.0, z: 20.0 },
        steps: &upload(gpu, &[Point { x: 100, y: 0, z: 0 }]),
        lanes: Lanes { data_3: 4.0, ..Lanes::default() },
    };
    let points = &mut cast_mut(flat.slice_mut(..)).unwrap();
    let arguments = PaintArgs { points, colours: &mut colours, sprite };
    kernels.paint(stream, shape((1, 1, 1), (2, 1, 1)), arguments).unwrap();
    assert_eq!(download(gpu, &flat), [1.0, 113.0, 1.0, 1.0, 113.0, 1.0]);
    assert_eq!(download(gpu, &colours), [Colour { r: 0.0, g: 0.0, b: 7.0 }; 2]);

    // Each cast is written as the compile error advises, here of whole buffers and of views.
    let (mut out, mut sums) = (upload(gpu, &[0.0_f32; 8]), upload(gpu, &[0.0_f32; 4]));
    let means = upload(gpu, &[0.0_f32, 0.0, 0.0, 0.0, 1.0, 2.0, 3.0, 4.0]);
    let halves = upload(gpu, &[f16::ZERO, f16::ONE]);
    let (mut out_view, means_view) = (out.slice_mut(4..), means.slice(4..));
    let arguments = Conv2dArgs {
        dl_dmean2d: &mut cast_mut(out_view.slice_mut(..)).unwrap(),
        means2d: &cast(means_view.slice(..)).unwrap(),
        q4k: &cast(halves.slice(..)).unwrap(),
        quads: QuadsBorrowed { sums: &mut cast_mut(sums.slice_mut(..)).unwrap() },
        slope: Slope { dx: 10.0, d_t: 7.0, dt_: 2.0 },
    };
    kernels.conv2d(stream, ONE, arguments).unwrap();
    assert_eq!((download(gpu, &out)[7], download(gpu, &sums)[0]), (21.0, 5.0));

    for (range, expected) in [(0..6, "the view has 24 bytes"), (1..5, "is aligned to 16")] {
        let message = cast::<Float4, _>(means.slice(range)).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

/// On a GPU it would lose the context.
#[test]
fn a_safe_method_stops_its_kernel_at_the_end_of_a_view() {
    let simulator = device_repr_tests::gpu::simulator();
    let context = device_repr::context(0).unwrap();
    let (stream, options) = (context.default_stream(), ModuleOptions::new().dry_run(false));
    let kernels = SafeKernels::load_with(&context, &options, &Policy::default()).unwrap();
    let mut y = stream.alloc_zeros::<f32>(2).unwrap();
    let arguments = SaxpyArgs { y: &mut y.slice_mut(..1), x: Null, a: 1.0, n: 2 };
    kernels.saxpy(&stream, shape((1, 1, 1), (2, 1, 1)), arguments).unwrap();
    assert_eq!(stream.clone_dtoh(&y).unwrap()[1], 0.0);
    let message = simulator.take_faults()[0].to_string();
    assert!(message.contains("`saxpy` was stopped by its bounds checks"), "{message}");
}
