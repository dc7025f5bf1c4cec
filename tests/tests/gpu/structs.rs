//! Structs that borrow buffers, and spans. `ordering.rs` and `capture.rs` run a struct as one form.

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut};
use device_repr::{DeviceLayout, DevicePointer, DeviceRepr, KernelArgument, Span, SpanMut};
use device_repr_tests::gpu::{Gpu, ONE};
use device_repr_tests::on_both_drivers;

use crate::forms::{Form, Kernels, Shift, zeros};

on_both_drivers! {
    every_kind_of_field_arrives,
    one_struct_serves_many_launches_in_both_forms,
    every_buffer_of_a_nested_struct_is_waited_for,
    a_span_brings_its_length,
    a_span_is_waited_for_and_marks_its_buffer,
    a_wrong_struct_is_refused_with_the_path_of_its_field,
    a_buffer_in_a_struct_has_to_be_aligned,
}

#[derive(KernelArgument)]
struct Weighted<'a, T: DeviceLayout> {
    tag: u8,
    values: &'a CudaSlice<T>,
    weight: T,
}

#[derive(Clone, Copy, DeviceRepr)]
#[repr(C)]
struct Extent {
    width: i32,
    height: i32,
}

#[derive(KernelArgument)]
struct Scene<'a, Light: DeviceLayout = f32> {
    id: i16,
    first: Weighted<'a, f32>,
    lights: [&'a CudaSlice<Light>; 2],
    fog: Option<&'a CudaView<'a, f32>>,
    extent: Extent,
    out: &'a mut CudaSlice<f64>,
}

impl<'a, Light: DeviceLayout> Scene<'a, Light> {
    fn new(
        values: &'a CudaSlice<f32>,
        lights: [&'a CudaSlice<Light>; 2],
        out: &'a mut CudaSlice<f64>,
    ) -> Self {
        let first = Weighted { tag: 2, values, weight: 4.0 };
        Self { id: -1, first, lights, fog: None, extent: Extent { width: 0, height: 8 }, out }
    }
}

fn every_kind_of_field_arrives(gpu: &Gpu) {
    let upload = |values: &[f32]| gpu.stream.clone_htod(values).unwrap();
    let (three, five, six) = (upload(&[3.0]), upload(&[5.0]), upload(&[6.0, 7.0]));
    let (seven, mut out) = (six.slice(1..), gpu.stream.alloc_zeros(8).unwrap());
    for (fog, expected) in [(Some(&seven), 7.0), (None, -1.0)] {
        gpu.run("scene", (Scene { fog, ..Scene::new(&three, [&five, &six], &mut out) },)).unwrap();
        assert_eq!(gpu.stream.clone_dtoh(&out).unwrap(), [-1., 2., 3., 4., 5., 6., expected, 8.]);
    }
}

fn one_struct_serves_many_launches_in_both_forms(gpu: &Gpu) {
    let (kernel, stream) = (gpu.kernel("shift_struct"), &gpu.stream);
    let (mut y, x) = (zeros(stream, 1), stream.clone_htod(&[10.0_f32]).unwrap());
    let mut shift = Shift { y: &mut y, x: &x, a: 1.0, n: 1 };
    unsafe { kernel.launch(stream, ONE, (&mut shift,)) }.unwrap();
    assert_eq!(stream.clone_dtoh(shift.y).unwrap(), [11.0]);
    shift.a = 2.0;
    unsafe { kernel.builder(stream).arg(&mut shift).launch(ONE) }.unwrap();
    assert_eq!(stream.clone_dtoh(shift.y).unwrap(), [12.0]);
    unsafe { kernel.builder(stream).arg(Shift { a: 3.0, ..shift }).launch(ONE) }.unwrap();
    assert_eq!(stream.clone_dtoh(&y).unwrap(), [13.0]);
}

/// Each input is written on a stream of its own, so waiting for one does not cover another.
fn every_buffer_of_a_nested_struct_is_waited_for(gpu: &Gpu) {
    let (kernels, scene) = (Kernels::new(gpu), gpu.kernel("scene"));
    let (stream, reader) = (gpu.new_stream(), gpu.new_stream());
    let mut out = reader.alloc_zeros(8).unwrap();
    let [three, five, six, seven] = [3.0, 5.0, 6.0, 7.0].map(|value| {
        let writer = gpu.new_stream();
        let mut buffer = zeros(&writer, 1);
        kernels.fill(Form::Cudarc, &writer, &mut buffer, value).unwrap();
        buffer
    });
    let fog = seven.as_view();
    let arguments = Scene { fog: Some(&fog), ..Scene::new(&three, [&five, &six], &mut out) };
    unsafe { scene.launch(&stream, ONE, (arguments,)) }.unwrap();
    assert_eq!(reader.clone_dtoh(&out).unwrap(), [-1., 2., 3., 4., 5., 6., 7., 8.]);
}

fn a_span_brings_its_length(gpu: &Gpu) {
    let (mut y, x) = (zeros(&gpu.stream, 7), gpu.stream.clone_htod(&[9.0_f32, 1.0, 2.0]).unwrap());
    let (mut middle, pattern) = (y.slice_mut(1..6), x.slice(1..));
    let short = Span::new(&pattern).narrow::<u32>().unwrap();
    gpu.run("repeat", (SpanMut::new(&mut middle), short)).unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&y).unwrap(), [0., 1., 2., 1., 2., 1., 0.]);

    let mut unified = unsafe { gpu.context.alloc_unified::<f32>(3, true) }.unwrap();
    gpu.run("repeat", (SpanMut::new(&mut unified), short)).unwrap();
    assert_eq!(unified.as_slice().unwrap(), [1., 2., 1.]);

    gpu.refused(gpu.run("repeat", (SpanMut::new(&mut y), Span::new(&x))), &["field-width"]);
}

fn a_span_is_waited_for_and_marks_its_buffer(gpu: &Gpu) {
    let (kernels, repeat) = (Kernels::new(gpu), gpu.kernel("repeat"));
    let [first, second, third] = [(); 3].map(|()| gpu.new_stream());
    let (mut x, mut y) = (zeros(&first, 1), zeros(&third, 2));
    kernels.fill(Form::Cudarc, &first, &mut x, 3.0).unwrap();
    let spans = (SpanMut::new(&mut y), Span::new(&x).narrow::<u32>().unwrap());
    unsafe { repeat.launch(&second, ONE, spans) }.unwrap();
    first.memset_zeros(&mut x).unwrap();
    assert_eq!(third.clone_dtoh(&y).unwrap(), [3.0, 3.0]);
}

fn a_wrong_struct_is_refused_with_the_path_of_its_field(gpu: &Gpu) {
    let (values, light) = (zeros(&gpu.stream, 1), gpu.stream.alloc_zeros::<f64>(1).unwrap());
    let mut out = gpu.stream.alloc_zeros(8).unwrap();
    let launch = gpu.run("scene", (Scene::new(&values, [&light, &light], &mut out),));
    let refusal = gpu.refused(launch, &["buffer-element"]);
    assert_eq!(refusal.finding().path(), Some("s.lights[0][]"));
    assert_eq!(gpu.stream.clone_dtoh(&out).unwrap(), [0.0; 8]);
}

fn a_buffer_in_a_struct_has_to_be_aligned(gpu: &Gpu) {
    #[derive(KernelArgument)]
    struct Quads<'a, 'b> {
        v: &'a mut CudaViewMut<'b, f32>,
    }

    let mut floats = zeros(&gpu.stream, 8);
    gpu.run("quad_struct", (Quads { v: &mut floats.slice_mut(4..) },)).unwrap();
    let launch = gpu.run("quad_struct", (Quads { v: &mut floats.slice_mut(3..) },));
    let refusal = gpu.refused(launch, &["misaligned-buffer"]);
    assert_eq!(refusal.finding().path(), Some("quads.v"));
    assert_eq!(gpu.stream.clone_dtoh(&floats).unwrap(), [0., 0., 0., 0., 1., 2., 3., 4.]);
}

#[test]
fn a_buffer_in_a_struct_has_to_be_within_reach() {
    let gpu = Gpu::simulated();
    let far = zeros(&device_repr::context(1).unwrap().default_stream(), 1);
    let (near, mut out) = (zeros(&gpu.stream, 1), gpu.stream.alloc_zeros(8).unwrap());
    let launch = gpu.run("scene", (Scene::new(&near, [&near, &far], &mut out),));
    let refusal = gpu.refused(launch, &["unreachable-buffer"]);
    assert_eq!(refusal.finding().path(), Some("s.lights[1]"));
}

#[test]
fn a_struct_reaches_the_driver_laid_out_as_in_c_with_zeros_for_padding() {
    let gpu = Gpu::simulated();
    let (x, mut out) = (zeros(&gpu.stream, 1), gpu.stream.alloc_zeros(8).unwrap());
    gpu.run("scene", (Scene::new(&x, [&x, &x], &mut out),)).unwrap();
    let (x, out) = (DevicePointer::new(&x).address(), DevicePointer::new(&out).address());
    let words = [0xffff, 2, x, 4.0_f32.to_bits().into(), x, x, 0, 8 << 32, out];
    assert_eq!(
        gpu.simulator().take_launches()[0].parameters,
        [words.map(u64::to_le_bytes).concat()]
    );
}
