//! Every kind of argument and field arrives with its value, and every wrong one is refused.

use device_repr::{
    DeviceLayout, DeviceOption, DevicePointer, DeviceRepr, Double2, Float3, Float4, Module, Opaque,
    OpaqueBuffer, TritonScratch,
};
use device_repr_tests::fixtures::TRITON_SCALE_ADD;
use device_repr_tests::gpu::{Gpu, ONE, shape};
use device_repr_tests::on_both_drivers;
use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};

on_both_drivers! {
    every_scalar_arrives,
    every_field_arrives,
    a_struct_of_each_alignment_arrives_whole_between_two_ints,
    every_kind_of_buffer_arrives,
    tensor_maps_and_opaque_values_arrive,
    thirty_two_arguments_arrive_in_both_forms,
    a_refusal_runs_nothing_and_leaves_the_context_usable,
    a_triton_kernel_runs_with_its_scratch_filled,
}

fn every_scalar_arrives(gpu: &Gpu) {
    let mut out = gpu.stream.alloc_zeros::<f64>(18).unwrap();
    #[rustfmt::skip]
    let arguments = (
        &mut out, true, -2_i8, 3_u8, -4_i16, 5_u16, -6_i32, 7_u32, -8_i64, 9_usize, 10.5_f32, 11.5_f64,
        f16::from_f32(12.5), bf16::from_f32(13.5), F8E4M3::from_f32(14.0), F8E5M2::from_f32(16.0),
        -17_i128 << 64, Float3::new(0.0, 0.0, 18.0), &Double2::new(0.0, 19.0),
    );
    gpu.run("scalars", arguments).unwrap();
    let expected =
        [1., -2., 3., -4., 5., -6., 7., -8., 9., 10.5, 11.5, 12.5, 13.5, 14., 16., -17., 18., 19.];
    assert_eq!(gpu.stream.clone_dtoh(&out).unwrap(), expected);
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceRepr)]
#[repr(u8)]
pub enum Mode {
    Fast,
    Exact,
}

#[derive(DeviceRepr)]
#[repr(C)]
struct Nothing;

#[derive(DeviceRepr)]
#[repr(C, packed)]
struct Packed(u8, u32);

#[derive(DeviceRepr)]
#[repr(C)]
union Word {
    real: f32,
    bits: u32,
}

#[derive(DeviceRepr)]
#[repr(C)]
pub struct Everything {
    #[device_repr(allow_bool)]
    flag: bool,
    mode: Mode,
    half: f16,
    grid: [[i16; 3]; 2],
    packed: Packed,
    word: Word,
    pointer: DevicePointer<f32>,
    raw: *const i32,
    vector: Float4,
    wide: u128,
    maybe: DeviceOption<i32>,
}

fn every_field_arrives(gpu: &Gpu) {
    let (floats, ints) =
        (gpu.stream.clone_htod(&[0.0_f32, 7.0]).unwrap(), gpu.stream.clone_htod(&[8]).unwrap());
    let everything = Everything {
        flag: true,
        mode: Mode::Exact,
        half: f16::from_f32(3.0),
        grid: [[0; 3], [0, 0, -4]],
        packed: Packed(0, 5),
        word: Word { real: 6.0 },
        pointer: DevicePointer::new(&floats),
        raw: DevicePointer::new(&ints).address() as *const i32,
        vector: Float4::new(0.0, 0.0, 0.0, 9.0),
        wide: 10 << 64,
        maybe: DeviceOption::Some(11),
    };
    let mut out = gpu.stream.alloc_zeros::<f64>(11).unwrap();
    gpu.run("fields", (&mut out, Nothing, &everything)).unwrap();
    assert_eq!(
        gpu.stream.clone_dtoh(&out).unwrap(),
        [1., 1., 3., -4., 5., 6., 7., 8., 9., 10., 11.]
    );
}

fn a_struct_of_each_alignment_arrives_whole_between_two_ints(gpu: &Gpu) {
    fn check<T: DeviceLayout>(gpu: &Gpu, block: T) {
        let size = size_of::<T>();
        let mut out = gpu.stream.alloc_zeros::<i32>(size + 2).unwrap();
        gpu.run(&format!("between<{size}>"), (&mut out, -1, block, -2)).unwrap();
        let expected: Vec<_> = [-1].into_iter().chain(1..=size as i32).chain([-2]).collect();
        assert_eq!(gpu.stream.clone_dtoh(&out).unwrap(), expected);
        println!("align {size}: whole");
    }
    macro_rules! alignments {
        ($($align:tt)*) => {$({
            #[derive(DeviceRepr)]
            #[device_repr(max_align = 128)]
            #[repr(C, align($align))]
            struct Block([u8; $align]);
            check(gpu, Block(std::array::from_fn(|at| at as u8 + 1)));
        })*};
    }
    alignments!(1 2 4 8 16 32 64 128);
}

fn every_kind_of_buffer_arrives(gpu: &Gpu) {
    let (mut y, x) = (
        gpu.stream.alloc_zeros::<f32>(2).unwrap(),
        gpu.stream.clone_htod(&[2.0_f32, 4.0]).unwrap(),
    );
    let mut unified = unsafe { gpu.context.alloc_unified::<f32>(2, true) }.unwrap();
    unified.as_mut_slice().unwrap().fill(8.0);
    let absent = None::<&cudarc::driver::CudaSlice<f32>>;
    gpu.run("add", (&mut y, &x, 1.0_f32, 1_u32)).unwrap();
    gpu.run("add", (&mut y.slice_mut(1..), Some(&x.slice(1..)), 1.0_f32, 1_u32)).unwrap();
    gpu.run("add", (&y, absent, 100.0_f32, 1_u32)).unwrap();
    gpu.run("add", (OpaqueBuffer(&mut y), &unified.slice(1..), 1.0_f32, 1_u32)).unwrap();
    gpu.run("add", (&mut unified, DevicePointer::new(&x), 1.0_f32, 1_u32)).unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&y).unwrap(), [110.0, 4.0]);
    assert_eq!(unified.as_slice().unwrap(), [10.0, 8.0]);
}

fn tensor_maps_and_opaque_values_arrive(gpu: &Gpu) {
    #[repr(C)]
    struct HandWritten(i32, i32);
    unsafe impl cudarc::driver::DeviceRepr for HandWritten {}

    let (mut word, mut int) =
        (gpu.stream.alloc_zeros::<u64>(1).unwrap(), gpu.stream.alloc_zeros::<i32>(1).unwrap());
    let map = cudarc::driver::sys::CUtensorMap { opaque: std::array::from_fn(|at| at as u64) };
    gpu.run("tensor_map", (&mut word, map)).unwrap();
    gpu.run("width", (&mut int, Opaque(&HandWritten(640, 480)))).unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&word).unwrap(), [15]);
    assert_eq!(gpu.stream.clone_dtoh(&int).unwrap(), [640]);
}

fn thirty_two_arguments_arrive_in_both_forms(gpu: &Gpu) {
    let (kernel, y) = (gpu.kernel("takes_32"), &gpu.stream.alloc_zeros::<f32>(1).unwrap());
    let (a, n) = (0.5_f32, 1_u32);
    #[rustfmt::skip]
    let arguments = (
        y, y, a, n, y, y, a, n, y, y, a, n, y, y, a, n, y, y, a, n, y, y, a, n, y, y, a, n, y, y, a, 7_u32,
    );
    gpu.run("takes_32", arguments).unwrap();
    assert_eq!(gpu.stream.clone_dtoh(y).unwrap(), [7.5]);

    let mut builder = kernel.builder(&gpu.stream);
    let declared_after_the_builder = 9_u32;
    for _ in 0..8 {
        builder.arg(y).arg(y).arg(&a).arg(&declared_after_the_builder);
    }
    unsafe { builder.launch(ONE) }.unwrap();
    assert_eq!(gpu.stream.clone_dtoh(y).unwrap(), [9.5]);
    gpu.refused(unsafe { builder.arg(y).launch(ONE) }, &["extra-argument"]);
}

fn a_refusal_runs_nothing_and_leaves_the_context_usable(gpu: &Gpu) {
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Extent {
        height: i32,
        width: i32,
    }

    let (mut y, wide) =
        (gpu.stream.alloc_zeros::<f32>(1).unwrap(), gpu.stream.alloc_zeros::<f64>(1).unwrap());
    gpu.refused(gpu.run("add", (&mut y, 0_u64, 1.0_f64, 1_u32)), &["argument-too-large"]);
    gpu.refused(gpu.run("add", (&mut y, 0_u64, 1.0_f32)), &["missing-argument"]);
    gpu.refused(
        gpu.run("add", (&mut y, 0, 1, 1_usize)),
        &["argument-too-small", "argument-kind", "wider-integer"],
    );
    gpu.refused(gpu.run("add", (&mut y, &wide, 1.0_f32, 1_u32)), &["buffer-element"]);
    gpu.refused(
        gpu.run("width", (0_u64, Extent { height: 1, width: 2 })),
        &["field-offset", "field-offset"],
    );
    gpu.refused(gpu.run("between<16>", (0_u64, 0, [0_u8; 16], 0)), &["alignment"]);
    assert_eq!(gpu.stream.clone_dtoh(&y).unwrap(), [0.0]);
}

fn a_triton_kernel_runs_with_its_scratch_filled(gpu: &Gpu) {
    // The fixture is for sm_90a, and uses nothing that later GPUs lack.
    let module = Module::load(&gpu.context, TRITON_SCALE_ADD.replace("sm_90a", "sm_90")).unwrap();
    let (kernel, config) = (module.kernel("scale_add").unwrap(), shape((1, 1, 1), (128, 1, 1)));
    let (x, mut y) = (
        gpu.stream.clone_htod(&[1.0_f32, 2.0]).unwrap(),
        gpu.stream.clone_htod(&[10.0_f32, 20.0]).unwrap(),
    );
    let refusal = gpu.refused(
        unsafe { kernel.launch(&gpu.stream, config, (&x, &mut y, 3.0_f32, 2)) },
        &["missing-argument"],
    );
    assert!(refusal.help().contains("TritonScratch"));
    let wrong_block = unsafe {
        kernel.launch(
            &gpu.stream,
            shape((1, 1, 1), (127, 1, 1)),
            (&x, &mut y, 3.0_f32, 2, TritonScratch),
        )
    };
    gpu.refused(wrong_block, &["block-not-required"]);
    unsafe { kernel.launch(&gpu.stream, config, (&x, &mut y, 3.0_f32, 2, TritonScratch)) }.unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&y).unwrap(), [13.0, 26.0]);
}
