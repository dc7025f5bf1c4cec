//! Every form of the safe launch gives the kernel's own result.

#![forbid(unsafe_code)]

use cudarc::driver::sys::CUevent_flags::CU_EVENT_DEFAULT;
use cudarc::driver::{CudaSlice, DeviceRepr};
use device_repr::{
    AssumeConst, DevicePointer, InPlace, KernelArgument, LaunchOptions, Level, Module,
    ModuleOptions, Null, OpaqueBuffer, Policy, SafeKernel, Span, SpanMut, TritonScratch,
};
use device_repr_tests::fixtures::{SAFE, TRITON_SCALE_ADD};
use device_repr_tests::gpu::{Gpu, ONE, shape};
use device_repr_tests::on_both_drivers;

on_both_drivers! {
    tuples_and_builders_take_slices_views_and_null,
    one_list_of_types_serves_buffers_of_any_length,
    structs_and_spans_lend_each_of_their_buffers,
    one_buffer_fills_two_parameters_in_place,
    a_shared_buffer_may_have_any_element,
    a_null_address_is_taken_wherever_it_lies,
    a_pointer_may_lie_in_a_parameter_that_is_out_of_alignment,
    a_triton_kernel_gets_its_scratch,
    extra_arguments_that_a_policy_allows_never_reach_the_copy,
    options_and_timing_reach_the_copy,
    threads_share_a_kernel_from_its_first_launch,
}

/// A kernel of `safe.cu`.
pub fn safe(gpu: &Gpu, name: &str) -> SafeKernel {
    Module::load(&gpu.context, SAFE).unwrap().safe_kernel(name).unwrap()
}

pub fn upload<T: DeviceRepr>(gpu: &Gpu, values: &[T]) -> CudaSlice<T> {
    gpu.stream.clone_htod(values).unwrap()
}

pub fn download<T: DeviceRepr>(gpu: &Gpu, buffer: &CudaSlice<T>) -> Vec<T> {
    gpu.stream.clone_dtoh(buffer).unwrap()
}

fn tuples_and_builders_take_slices_views_and_null(gpu: &Gpu) {
    let (add, stream) = (gpu.module.safe_kernel("add").unwrap(), &gpu.stream);
    let (config, a, n) = (shape((1, 1, 1), (32, 1, 1)), 10.0_f32, 2_u32);
    let (mut y, x) = (upload(gpu, &[0.0_f32; 3]), upload(gpu, &[1.0_f32, 2.0, 3.0]));
    add.launch(stream, config, (&mut y, &x, a, n)).unwrap();
    add.launch(stream, config, (&mut y.slice_mut(1..), &x.slice(1..), a, n)).unwrap();
    assert_eq!(download(gpu, &y), [10.0, 40.0, 30.0]);

    for x in [None, Some(&x), None] {
        add.launch(stream, config, (Some(&mut y), x, a, n)).unwrap();
    }
    let mut builder = add.builder(stream);
    builder.arg(&mut y).arg(Null).arg(&a).arg(&n).check().unwrap();
    (0..2).for_each(|_| assert!(builder.launch(config).unwrap().is_none()));
    assert_eq!(download(gpu, &y), [60.0, 100.0, 30.0]);
}

fn one_list_of_types_serves_buffers_of_any_length(gpu: &Gpu) {
    let embedding = safe(gpu, "embedding");
    for len in [1, 1000, 3] {
        let table = upload(gpu, &Vec::from_iter((0..len).map(|it| it as f32)));
        let (mut y, ids) = (upload(gpu, &[-1.0_f32]), upload(gpu, &[len - 1]));
        embedding.launch(&gpu.stream, ONE, (&mut y, &table, &ids)).unwrap();
        assert_eq!(download(gpu, &y), [(len - 1) as f32]);
    }
}

#[derive(KernelArgument)]
pub struct Lookup<'a> {
    pub ids: &'a CudaSlice<i32>,
    pub tables: [Option<&'a CudaSlice<f32>>; 2],
    pub y: &'a mut CudaSlice<f32>,
}

fn structs_and_spans_lend_each_of_their_buffers(gpu: &Gpu) {
    let (look_up, stream) = (safe(gpu, "look_up"), &gpu.stream);
    let (short, long) = (upload(gpu, &[1.0_f32]), upload(gpu, &[10.0_f32, 20.0, 30.0]));
    let (mut y, ids) = (upload(gpu, &[0.0_f32; 4]), upload(gpu, &[0, 2]));
    let mut lookup = Lookup { ids: &ids, tables: [Some(&short), Some(&long)], y: &mut y };
    look_up.launch(stream, ONE, (&mut lookup,)).unwrap();
    look_up.builder(stream).arg(lookup).launch(ONE).unwrap();
    assert_eq!(download(gpu, &y), [31.0, 0.0, 0.0, 0.0]);

    let spans = (SpanMut::new(&mut y), Span::new(&long).narrow::<u32>().unwrap());
    gpu.module.safe_kernel("repeat").unwrap().launch(stream, ONE, spans).unwrap();
    assert_eq!(download(gpu, &y), [10.0, 20.0, 30.0, 10.0]);
}

fn one_buffer_fills_two_parameters_in_place(gpu: &Gpu) {
    #[derive(KernelArgument)]
    struct Shift<'a> {
        y: &'a InPlace<'a, f32>,
        x: &'a InPlace<'a, f32>,
        a: f32,
        n: u32,
    }

    // The strict policy would object to a `&mut` buffer for the `const` pointer.
    let strict = |name| gpu.module.safe_kernel(name).unwrap().with_policy(Policy::strict());
    let (stream, config) = (gpu.new_stream(), shape((1, 1, 1), (2, 1, 1)));
    let mut y = upload(gpu, &[1.0_f32, 2.0]);
    let both = InPlace::new(&mut y);
    let shift = strict("shift");
    shift.launch(&stream, config, (&both, &both, 1.0_f32, 2_u32)).unwrap();
    shift
        .builder(&stream)
        .arg(&both)
        .arg(Some(&both))
        .arg(&10.0_f32)
        .arg(&2_u32)
        .launch(config)
        .unwrap();
    let whole = Shift { y: &both, x: &both, a: 100.0, n: 2 };
    strict("shift_struct").launch(&stream, config, (whole,)).unwrap();
    assert_eq!(download(gpu, &y), [112.0, 113.0]);
}

fn a_shared_buffer_may_have_any_element(gpu: &Gpu) {
    let (count_set, stream) = (safe(gpu, "count_set"), &gpu.stream);
    let (mut y, flags) = (upload(gpu, &[0; 3]), upload(gpu, &[true, true]));
    count_set.launch(stream, ONE, (&mut y, &flags)).unwrap();
    count_set.launch(stream, ONE, (&mut y.slice_mut(1..), OpaqueBuffer(&flags))).unwrap();
    count_set.launch(stream, ONE, (&mut y.slice_mut(2..), AssumeConst(&flags))).unwrap();
    assert_eq!(download(gpu, &y), [2, 2, 2]);
}

#[derive(Clone, Copy, device_repr::DeviceRepr)]
#[repr(C, packed)]
pub struct Packed {
    pub tag: i32,
    pub x: DevicePointer<f32>,
    pub more: i32,
}

fn a_null_address_is_taken_wherever_it_lies(gpu: &Gpu) {
    let (add, mut y) = (gpu.module.safe_kernel("add").unwrap(), upload(gpu, &[0.0_f32]));
    let x = DevicePointer::null();
    safe(gpu, "packed").launch(&gpu.stream, ONE, (&mut y, Packed { tag: 1, x, more: 2 })).unwrap();
    add.launch(&gpu.stream, ONE, (&mut y, x, 10.0_f32, 1_u32)).unwrap();
    add.launch(&gpu.stream, ONE, (&mut y, 0_u64, 100.0_f32, 1_u32)).unwrap();
    assert_eq!(download(gpu, &y), [113.0]);
}

fn a_pointer_may_lie_in_a_parameter_that_is_out_of_alignment(gpu: &Gpu) {
    // `void k(int value, Packed p) { if (p.y) *p.y = value; }`, where `Packed` is aligned to 4.
    const PTX: &str = "
        .version 8.0
        .target sm_75
        .address_size 64
        .visible .entry k(.param .u32 value, .param .align 4 .b8 p[8]) {
            .reg .b32 %value, %low, %high;
            .reg .b64 %y;
            .reg .pred %has_y;
            ld.param.u32 %value, [value];
            ld.param.u32 %low, [p];
            ld.param.u32 %high, [p+4];
            mov.b64 %y, {%low, %high};
            setp.ne.u64 %has_y, %y, 0;
            @%has_y st.global.u32 [%y], %value;
            ret;
        }";
    #[derive(Clone, Copy, device_repr::DeviceRepr)]
    #[repr(C, packed(4))]
    struct Raw(DevicePointer<i32>);
    #[derive(KernelArgument)]
    struct Lent<'a>(&'a mut CudaSlice<i32>);

    let kernel = Module::load(&gpu.context, PTX).unwrap().safe_kernel("k").unwrap();
    kernel.launch(&gpu.stream, ONE, (7, Raw(DevicePointer::null()))).unwrap();
    let kernel = kernel.with_policy(Policy::default().with("alignment", Level::Allow).unwrap());
    let mut y = upload(gpu, &[0]);
    kernel.launch(&gpu.stream, ONE, (7, Lent(&mut y))).unwrap();
    assert_eq!(download(gpu, &y), [7]);
}

fn a_triton_kernel_gets_its_scratch(gpu: &Gpu) {
    // The fixture is for sm_90a, and uses nothing that later GPUs lack.
    let ptx = TRITON_SCALE_ADD.replace("sm_90a", "sm_90");
    let module = ModuleOptions::new().dry_run(false).load(&gpu.context, ptx).unwrap();
    let (x, mut y) = (upload(gpu, &[1.0_f32, 2.0]), upload(gpu, &[10.0_f32, 20.0]));
    let (config, arguments) =
        (shape((1, 1, 1), (128, 1, 1)), (&x, &mut y, 3.0_f32, 2, TritonScratch));
    module.safe_kernel("scale_add").unwrap().launch(&gpu.stream, config, arguments).unwrap();
    assert_eq!(download(gpu, &y), [13.0, 26.0]);
}

fn extra_arguments_that_a_policy_allows_never_reach_the_copy(gpu: &Gpu) {
    let allow = |policy: Policy, name| policy.with(name, Level::Allow).unwrap();
    let policy = ["extra-argument", "wider-integer"].into_iter().fold(Policy::default(), allow);
    let narrow = gpu.module.safe_kernel("narrow").unwrap().with_policy(policy);
    let (mut out, extra) = (upload(gpu, &[0]), upload(gpu, &[0]));
    narrow.launch(&gpu.stream, ONE, (&mut out, 7_i64, [u64::MAX; 4], &extra)).unwrap();
    assert_eq!(download(gpu, &out), [7]);
}

fn options_and_timing_reach_the_copy(gpu: &Gpu) {
    let (kernel, stream) = (gpu.module.safe_kernel("cluster_shape").unwrap(), &gpu.stream);
    let (mut out, config) = (upload(gpu, &[0_u32; 3]), shape((2, 2, 1), (1, 1, 1)));
    let options = LaunchOptions::new().cluster((2, 1, 1)).priority(-1).programmatic_dependent();
    kernel.launch_with(stream, config, options, (&mut out,)).unwrap();
    assert_eq!(download(gpu, &out), [2, 1, 1]);

    let mut builder = kernel.builder(stream);
    builder.arg(&mut out).record_kernel_launch(CU_EVENT_DEFAULT);
    let options = LaunchOptions::new().cluster((1, 2, 1));
    let (start, end) = builder.launch_with(config, options).unwrap().unwrap();
    assert!(start.elapsed_ms(&end).unwrap() >= 0.0);
    assert_eq!(download(gpu, &out), [1, 2, 1]);
}

fn threads_share_a_kernel_from_its_first_launch(gpu: &Gpu) {
    let (narrow, context) = (&gpu.module.safe_kernel("narrow").unwrap(), &gpu.context);
    std::thread::scope(|scope| {
        for number in 1..5 {
            scope.spawn(move || {
                let stream = context.new_stream().unwrap();
                let mut out = stream.alloc_zeros::<i32>(1).unwrap();
                narrow.launch(&stream, ONE, (&mut out, number)).unwrap();
                assert_eq!(stream.clone_dtoh(&out).unwrap(), [number]);
            });
        }
    });
}
