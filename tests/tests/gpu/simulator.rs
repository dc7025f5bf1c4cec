//! The simulator sees each kind of fault, so its silence in the other tests means something.

use cudarc::driver::PushKernelArg;
use cudarc::driver::sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY;
use device_repr::{DevicePointer, Module};
use device_repr_simulator::Fault;
use device_repr_tests::fixtures::DEVICE;
use device_repr_tests::gpu::{Gpu, ONE, shape};

use crate::capture::capture;
use crate::forms::{Form, Kernels, zeros};

/// Each fault's name, and what took part in it.
fn faults(gpu: &Gpu) -> Vec<String> {
    let faults = gpu.simulator().take_faults();
    let describe = |fault: &Fault| {
        let names: Vec<_> = fault.operations().iter().map(|operation| &*operation.name).collect();
        format!("{}: {}", fault.name(), names.join(", "))
    };
    faults.iter().map(describe).collect()
}

#[test]
fn unordered_work_races_where_it_overlaps_and_writes() {
    let gpu = Gpu::simulated();
    gpu.stop_tracking();
    let (kernels, first, second) = (Kernels::new(&gpu), gpu.new_stream(), gpu.new_stream());
    let (mut x, mut y, mut z) = (zeros(&first, 2), zeros(&first, 1), zeros(&second, 1));

    kernels.copy(Form::Cudarc, &first, &mut y, &x).unwrap();
    kernels.copy(Form::Cudarc, &second, &mut z, &x).unwrap();
    second.memset_zeros(&mut x.slice_mut(1..)).unwrap();
    assert!(faults(&gpu).is_empty());

    kernels.fill(Form::Cudarc, &first, &mut x, 3.0).unwrap();
    second.join(&first).unwrap();
    kernels.copy(Form::Cudarc, &second, &mut z, &x).unwrap();
    assert!(faults(&gpu).is_empty());

    kernels.fill(Form::Cudarc, &first, &mut x, 4.0).unwrap();
    kernels.copy(Form::Cudarc, &second, &mut z, &x).unwrap();
    assert_eq!(faults(&gpu), ["stream-race: slow_fill, shift"]);
}

#[test]
fn a_host_that_does_not_wait_sees_stale_data_and_races() {
    let gpu = Gpu::simulated();
    let mut unified = unsafe { gpu.context.alloc_unified::<f32>(1, true) }.unwrap();
    unified.as_mut_slice().unwrap().fill(1.0);
    // With one stream, cudarc's copy records no event for `as_slice` to wait on.
    gpu.stream.memcpy_htod(&[2.0], &mut unified).unwrap();
    let seen = unified.as_slice().unwrap();
    gpu.simulator().host_reads(seen);
    assert_eq!(seen, [1.0]);
    assert_eq!(faults(&gpu), ["stream-race: host, upload"]);
}

#[test]
fn a_use_after_free_is_seen_whichever_runs_first() {
    let gpu = Gpu::simulated();
    gpu.stop_tracking();
    let (kernels, owner, other) = (Kernels::new(&gpu), gpu.new_stream(), gpu.new_stream());
    for runs_first in [&owner, &other] {
        let mut x = zeros(&owner, 1);
        kernels.fill(Form::Cudarc, &other, &mut x, 3.0).unwrap();
        drop(x);
        runs_first.synchronize().unwrap();
        assert_eq!(faults(&gpu), ["use-after-free: slow_fill, free"]);
    }
}

#[test]
fn an_access_past_an_allocation_is_seen() {
    let gpu = Gpu::simulated();
    let (quad, mut short) = (gpu.kernel("quad"), zeros(&gpu.stream, 3));
    unsafe { gpu.stream.launch_builder(quad.function()).arg(&mut short).launch(ONE) }.unwrap();
    assert_eq!(faults(&gpu), ["out-of-bounds: quad"]);
}

#[test]
fn a_graph_that_outlives_its_kernel_is_seen() {
    let gpu = Gpu::simulated();
    let (stream, module) = (gpu.new_stream(), Module::load(&gpu.context, DEVICE).unwrap());
    let graph = capture(&stream, || {
        unsafe { module.kernel("idle").unwrap().launch(&stream, ONE, ()) }.unwrap();
    });
    drop(module);
    graph.launch().unwrap();
    assert_eq!(faults(&gpu), ["dangling-graph: idle"]);
}

#[test]
fn the_chosen_call_fails_once() {
    let gpu = Gpu::simulated();
    gpu.simulator().fail("cuMemAllocAsync", 1, CUDA_ERROR_OUT_OF_MEMORY);
    let errors = [(); 3].map(|()| gpu.stream.alloc_zeros::<u8>(1).err().map(|error| error.0));
    assert_eq!(errors, [None, Some(CUDA_ERROR_OUT_OF_MEMORY), None]);
}

#[test]
fn a_launch_is_recorded_with_its_bytes_and_is_the_same_in_each_form() {
    let gpu = Gpu::simulated();
    let (narrow, out) = (gpu.kernel("narrow"), gpu.stream.alloc_zeros::<i32>(1).unwrap());
    let (stream, config) = (&gpu.stream, shape((1, 2, 3), (4, 5, 6)));
    unsafe {
        stream.launch_builder(narrow.function()).arg(&out).arg(&-2).launch(config).unwrap();
        narrow.launch(stream, config, (&out, -2)).unwrap();
        narrow.builder(stream).arg(&out).arg(&-2).launch(config).unwrap();
    }
    let launches = gpu.simulator().take_launches();
    let [theirs, tuple, builder] = &launches[..] else { panic!("{launches:?}") };
    let address = DevicePointer::new(&out).address();
    assert_eq!(theirs.parameters, [&address.to_le_bytes()[..], &(-2_i32).to_le_bytes()]);
    assert_eq!((&*theirs.kernel, theirs.grid, theirs.block), ("narrow", [1, 2, 3], [4, 5, 6]));
    assert_eq!([tuple, builder], [theirs; 2]);
}

#[test]
fn a_safe_launch_does_not_hide_a_sum_that_has_no_start() {
    // The checked copy clears `%sum` for a GPU's sake.
    let ptx = ".version 8.0
        .target sm_80
        .address_size 64
        .visible .entry total(.param .u64 y) {
            .reg .f32 %sum; .reg .b32 %round; .reg .b64 %y; .reg .pred %again;
            mov.b32 %round, 0;
        again:
            add.f32 %sum, %sum, 0f3F800000;
            add.u32 %round, %round, 1;
            setp.lt.u32 %again, %round, 4;
            @%again bra again;
            ld.param.u64 %y, [y];
            st.global.f32 [%y], %sum;
            ret;
        }";
    let gpu = Gpu::simulated();
    let total = Module::load(&gpu.context, ptx).unwrap().safe_kernel("total").unwrap();
    total.launch(&gpu.stream, ONE, (&mut zeros(&gpu.stream, 1),)).unwrap();
    let faults = gpu.simulator().take_faults();
    assert_eq!(Vec::from_iter(faults.iter().map(Fault::name)), ["uninitialised-read"]);
}

#[test]
fn a_race_in_a_safe_launch_names_the_variable() {
    let ptx = ".version 8.0
        .target sm_80
        .address_size 64
        .visible .global .align 4 .u32 last[2];
        .visible .entry note(.param .u64 y) {
            .reg .b32 %block, %index; .reg .b64 %at;
            mov.u32 %block, %ctaid.x;
            mov.u32 %index, %tid.x;
            mov.u64 %at, last;
            mad.wide.u32 %at, %index, 4, %at;
            st.global.u32 [%at], %block;
            ret;
        }";
    let gpu = Gpu::simulated();
    let note = Module::load(&gpu.context, ptx).unwrap().safe_kernel("note").unwrap();
    note.launch(&gpu.stream, shape((2, 1, 1), (1, 1, 1)), (&mut zeros(&gpu.stream, 1),)).unwrap();
    let report = gpu.simulator().take_faults()[0].to_string();
    assert!(report.contains("error: the variable `last`: "), "{report}");
}
