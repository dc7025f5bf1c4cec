//! Structs of buffers and spans against what nvcc made of `kernels/structs.cu`.

// The structs are only checked here, and never made.
#![allow(dead_code)]

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, UnifiedSlice};
use device_repr::{
    Argument, Arguments, DeviceLayout, DevicePointer, DeviceRepr, Float4, Header, KernelArgument,
    Report, Signatures, Span, SpanMut,
};
use device_repr_tests::fixtures::STRUCTS;

use crate::names;

#[derive(DeviceRepr)]
#[repr(C)]
struct Light {
    colour: Float4,
    range: f32,
}

#[derive(KernelArgument)]
struct Layer<'a, T> {
    weights: &'a CudaView<'a, T>,
    width: u16,
}

/// The parameters are the parts that the tests get wrong.
#[derive(KernelArgument)]
struct Scene<'a, Lights, Weight = f32, Table = &'a UnifiedSlice<f64>> {
    quality: u8,
    lights: Lights,
    pixels: &'a mut CudaViewMut<'a, f32>,
    mask: Option<&'a CudaSlice<i32>>,
    layers: [Layer<'a, Weight>; 2],
    tables: [Table; 3],
    ambient: Float4,
    is_lit: bool,
}

type Lights<'a> = &'a CudaSlice<Light>;

fn check<A: Arguments>(kernel: &str) -> Report {
    Signatures::from_ptx(STRUCTS).unwrap().kernel(kernel).unwrap().check::<A>()
}

#[track_caller]
fn assert_finds(report: Report, name: &str, path: &str) {
    assert_eq!(names(&report).first(), Some(&name), "{report}");
    assert_eq!(report.findings()[0].path(), Some(path), "{report}");
}

#[test]
fn a_struct_is_laid_out_as_nvcc_lays_it_out() {
    #[derive(KernelArgument)]
    struct Unnamed<'a>(&'a CudaSlice<f32>, DevicePointer<f32>, std::marker::PhantomData<u8>);

    #[derive(KernelArgument)]
    #[repr(align(32))]
    struct Wide<'a> {
        x: &'a CudaSlice<f32>,
    }

    for report in [
        check::<(Scene<Lights>,)>("render"),
        check::<(&mut Scene<Lights>,)>("render"),
        check::<(Unnamed,)>("pair"),
        check::<([&CudaSlice<f32>; 2],)>("pair"),
        check::<(Wide,)>("wide"),
    ] {
        assert!(report.findings().is_empty(), "{report}");
        assert!(report.notes().is_empty(), "{report}");
    }
}

#[test]
fn a_finding_names_the_path_to_its_buffer() {
    assert_finds(check::<(Scene<&CudaSlice<f64>>,)>("render"), "buffer-element", "scene.lights[]");
    assert_finds(
        check::<(Scene<&mut CudaSlice<Light>>,)>("render"),
        "mutable-for-const",
        "scene.lights",
    );
    assert_finds(
        check::<(Scene<Lights, f64>,)>("render"),
        "buffer-element",
        "scene.layers[0].weights[]",
    );
    assert_finds(
        check::<(Scene<Lights, f32, &mut CudaSlice<f64>>,)>("render"),
        "mutable-for-const",
        "scene.tables[0]",
    );
}

#[test]
fn swapped_buffers_are_refused_by_their_names() {
    #[derive(KernelArgument)]
    struct Pair<'a> {
        y: &'a CudaSlice<f32>,
        x: &'a CudaSlice<f32>,
    }
    assert_finds(check::<(Pair,)>("pair"), "field-offset", "pair.y");
}

#[test]
fn a_span_matches_a_pointer_and_a_length_of_its_type() {
    for report in [
        check::<(SpanMut<f32>, Span<f32>)>("spans"),
        check::<(&mut SpanMut<f32>, Span<f32>)>("spans"),
        check::<(Span<f32>,)>("slice"),
        check::<(Span<f32, u32>,)>("short_slice"),
        check::<(Span<f32, i32>,)>("signed_slice"),
    ] {
        assert!(report.findings().is_empty(), "{report}");
    }
    assert_finds(check::<(Span<f64>,)>("slice"), "buffer-element", "s.data[]");
    assert_finds(check::<(SpanMut<f32>, SpanMut<f32>)>("spans"), "mutable-for-const", "x.data");
    assert_finds(check::<(Span<f32, u32>,)>("slice"), "field-width", "s.len");
    assert_finds(check::<(Span<f32>,)>("short_slice"), "field-width", "s.len");
    assert!(check::<(Span<f32>,)>("backwards").is_refused());
}

#[test]
fn in_a_header_a_shared_buffer_is_a_pointer_to_const() {
    #[derive(KernelArgument)]
    struct Inputs<'a> {
        x: &'a CudaSlice<f32>,
        y: Option<&'a mut CudaSlice<f32>>,
        rows: &'a CudaSlice<[f32; 3]>,
        pointers: [&'a CudaSlice<DevicePointer<i32>>; 2],
        bytes: device_repr::OpaqueBuffer<&'a CudaSlice<u8>>,
        all: Span<'a, f32, u32>,
    }
    let header = Header::definitions().with::<Inputs>().generate().unwrap();
    for expected in [
        "struct Span_f32_u32 {\n    const float* data;\n    unsigned int len;\n};",
        "struct Inputs {
    const float* x;
    float* y;
    const float (*rows)[3];
    int* const *pointers[2];
    const void* bytes;
    Span_f32_u32 all;
};",
    ] {
        assert!(header.contains(expected), "{header}");
    }
}

#[test]
fn generic_code_that_knows_only_a_layout_can_pass_its_type() {
    fn size<A: Argument>() -> String {
        Header::assertions().with::<A>().generate().unwrap()
    }
    fn with_layout<T: DeviceLayout>() -> [String; 2] {
        [size::<T>(), size::<&T>()]
    }
    assert!(with_layout::<Light>().iter().all(|text| text.contains("sizeof(Light) == 32")));
}
