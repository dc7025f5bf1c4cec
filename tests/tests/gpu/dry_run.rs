//! The dry run of real launches: what it refuses, and the memory that it must not mistake for wrong.

use std::process::Command;
use std::sync::Arc;

use cudarc::driver::sys::{
    self, CUdevice_attribute, CUgraphInstantiate_flags, CUstreamCaptureMode,
};
use cudarc::driver::{CudaSlice, CudaStream, LaunchConfig};
use device_repr::{
    Arguments, DevicePointer, Error, KernelArgument, Module, ModuleOptions, Policy, Result,
};
use device_repr_tests::fixtures::MEMORY;
use device_repr_tests::gpu::{Gpu, ONE, shape};
use device_repr_tests::on_both_drivers;

on_both_drivers!(
    a_short_buffer_is_refused_with_a_witness,
    a_clean_launch_does_not_vouch_for_one_that_differs,
    a_buffer_in_a_struct_is_known_by_its_length,
    a_write_past_a_view_is_refused_within_its_allocation_too,
    a_read_past_a_view_within_its_allocation_is_doubtful,
    null_host_and_freed_addresses_are_refused,
    a_raw_address_is_held_to_its_allocation,
    missing_shared_memory_is_refused,
    a_failed_assertion_and_a_local_overrun_are_refused,
    a_short_grid_and_a_wrapped_index_are_doubtful,
    a_growing_length_is_refused_at_the_first_value_that_is_too_large,
    a_larger_block_is_checked_against_the_shared_arrays_again,
    dynamic_shared_memory_is_checked_after_a_launch_that_was_proved,
    permuted_lanes_are_followed_in_later_launches_too,
    a_wide_access_has_to_be_aligned,
    a_store_through_a_shared_borrow_matters_only_with_event_tracking,
    an_end_pointer_and_memory_that_the_device_reaches_are_no_findings,
    memory_that_a_capture_allocates_is_no_finding,
    a_refusal_leaves_a_capture_intact,
    threads_share_a_kernel_and_each_gets_its_own_verdict,
    a_module_can_turn_the_dry_run_off,
    addresses_that_come_from_a_kernel_are_no_findings,
);

const BLOCK: LaunchConfig = shape((1, 1, 1), (256, 1, 1));
const GRAPH_FLAGS: CUgraphInstantiate_flags =
    CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;

/// The module with default settings, so that a release build of these tests shows what users get.
fn load(gpu: &Gpu) -> Module {
    Module::load(&gpu.context, MEMORY).unwrap()
}

fn launch(
    module: &Module,
    stream: &CudaStream,
    name: &str,
    arguments: impl Arguments,
) -> Result<()> {
    unsafe { module.kernel(name)?.launch(stream, BLOCK, arguments) }
}

fn floats(stream: &Arc<CudaStream>, len: usize) -> CudaSlice<f32> {
    stream.alloc_zeros(len).unwrap()
}

fn a_short_buffer_is_refused_with_a_witness(gpu: &Gpu) {
    let (module, stream) = (load(gpu), &gpu.stream);
    // The second launch is like the first in all but the buffer's length.
    launch(&module, stream, "fill", (&mut floats(stream, 256), 256_u32)).unwrap();
    let mut short = floats(stream, 128);
    let refusal =
        gpu.refused(launch(&module, stream, "fill", (&mut short, 256_u32)), &["out-of-bounds"]);
    let finding = refusal.finding();
    assert_eq!((finding.argument(), finding.path()), (Some(0), Some("y")));
    assert_eq!(finding.message(), "the kernel writes element 255, and the buffer has 128");
    let witness = finding.witness().unwrap();
    assert!(witness.starts_with("in thread (255, 0, 0) of block (0, 0, 0)"), "{witness}");
    assert!(witness.ends_with("with n = 256"), "{witness}");
    assert!(refusal.help().contains("at least 256 elements in `y`"), "{refusal:?}");
    assert_eq!(stream.clone_dtoh(&short).unwrap(), [0.0; 128]);
    launch(&module, stream, "fill", (&mut short, 128_u32)).unwrap();

    let fill = module.kernel("fill").unwrap().with_policy(Policy::default());
    let mut builder = fill.builder(stream);
    builder.arg(&mut short).arg(&129_u32);
    gpu.refused(unsafe { builder.launch(BLOCK) }, &["out-of-bounds"]);
    gpu.refused(
        unsafe { builder.launch_raw::<()>(BLOCK, |_| panic!("it was called")) },
        &["out-of-bounds"],
    );
}

fn a_clean_launch_does_not_vouch_for_one_that_differs(gpu: &Gpu) {
    let (fill, stream) = (load(gpu).kernel("fill").unwrap(), &gpu.stream);
    let (mut y, mut short) = (floats(stream, 64), floats(stream, 63));
    let run = |config, y: Option<&mut CudaSlice<f32>>, n: u32| unsafe {
        fill.launch(stream, config, (y, n))
    };
    let narrow = shape((1, 1, 1), (64, 1, 1));
    for _ in 0..2 {
        run(BLOCK, Some(&mut y), 64).unwrap();
        run(narrow, Some(&mut y), 65).unwrap();
    }
    gpu.refused(run(BLOCK, Some(&mut y), 65), &["out-of-bounds"]);
    gpu.refused(run(BLOCK, Some(&mut short), 64), &["out-of-bounds"]);
    gpu.refused(run(BLOCK, None, 64), &["null-access"]);

    // The same types and values again, but the memory has gone, or events are tracked by now.
    let raw = DevicePointer::new(&short);
    unsafe { fill.launch(stream, BLOCK, (raw, 1_u32)) }.unwrap();
    drop(short);
    stream.synchronize().unwrap();
    gpu.refused(unsafe { fill.launch(stream, BLOCK, (raw, 1_u32)) }, &["unknown-address"]);
    let through_shared = |stream| unsafe { fill.launch(stream, BLOCK, (&y, 1_u32)) };
    through_shared(stream).unwrap();
    gpu.refused(through_shared(&gpu.new_stream()), &["write-through-shared-borrow"]);
}

fn a_buffer_in_a_struct_is_known_by_its_length(gpu: &Gpu) {
    #[derive(KernelArgument)]
    struct Job<'a> {
        n: u32,
        inputs: [&'a CudaSlice<f32>; 2],
        output: &'a mut CudaSlice<f32>,
    }
    let (module, stream) = (load(gpu), &gpu.stream);
    let (long, short, mut output) = (floats(stream, 10), floats(stream, 9), floats(stream, 10));
    let mut job = Job { n: 9, inputs: [&long, &short], output: &mut output };
    launch(&module, stream, "sum", (&mut job,)).unwrap();
    job.n = 10;
    let refusal = gpu.refused(launch(&module, stream, "sum", (job,)), &["out-of-bounds"]);
    assert_eq!(refusal.finding().path(), Some("job.inputs[1]"));
    assert!(refusal.finding().message().starts_with("the kernel reads element 9"), "{refusal:?}");
}

fn a_write_past_a_view_is_refused_within_its_allocation_too(gpu: &Gpu) {
    let (module, stream) = (load(gpu), &gpu.stream);
    let mut y = floats(stream, 100);
    let mut fill =
        |module: &Module| launch(module, stream, "fill", (&mut y.slice_mut(..50), 51_u32));
    let refusal = gpu.refused(fill(&module), &["out-of-bounds"]);
    assert_eq!(refusal.finding().message(), "the kernel writes element 50, and the view has 50");
    fill(&module.with_policy(Policy::lenient())).unwrap();
}

fn a_read_past_a_view_within_its_allocation_is_doubtful(gpu: &Gpu) {
    let (module, stream) = (load(gpu), &gpu.stream);
    let (x, mut y) = (floats(stream, 100), floats(stream, 101));
    let mut copy =
        |module: &Module, n: u32| launch(module, stream, "copy", (&mut y, &x.slice(..50), n));
    copy(&module, 100).unwrap();
    gpu.refused(copy(&module, 101), &["out-of-bounds"]);
    gpu.refused(copy(&module.with_policy(Policy::strict()), 100), &["outside-view"]);
}

fn null_host_and_freed_addresses_are_refused(gpu: &Gpu) {
    let (module, stream) = (load(gpu), &gpu.stream);
    let fill = |y: DevicePointer<f32>, n: u32| launch(&module, stream, "fill", (y, n));
    fill(DevicePointer::null(), 0).unwrap();
    gpu.refused(fill(DevicePointer::null(), 1), &["null-access"]);
    gpu.refused(
        launch(&module, stream, "fill", (None::<&mut CudaSlice<f32>>, 1_u32)),
        &["null-access"],
    );

    let mut on_host = vec![0.0_f32; 8];
    gpu.refused(
        launch(&module, stream, "fill", (on_host.as_mut_ptr(), 8_u32)),
        &["unknown-address"],
    );

    let buffer = floats(stream, 8);
    let pointer = DevicePointer::new(&buffer);
    fill(pointer, 8).unwrap();
    drop(buffer);
    gpu.refused(fill(pointer, 8), &["unknown-address"]);
}

fn a_raw_address_is_held_to_its_allocation(gpu: &Gpu) {
    let (module, stream) = (load(gpu), &gpu.stream);
    // Allocations of 512 bytes lie end to end, so the overrun lands in a valid neighbour.
    let buffers = [floats(stream, 128), floats(stream, 128)];
    let address = DevicePointer::new(&buffers[0]).address();
    launch(&module, stream, "fill", (address, 128_u32)).unwrap();
    gpu.refused(launch(&module, stream, "fill", (address, 256_u32)), &["out-of-bounds"]);
}

fn missing_shared_memory_is_refused(gpu: &Gpu) {
    let (reverse, mut y) = (load(gpu).kernel("reverse").unwrap(), floats(&gpu.stream, 256));
    let mut with = |shared_mem_bytes| unsafe {
        reverse.launch(&gpu.stream, LaunchConfig { shared_mem_bytes, ..BLOCK }, (&mut y,))
    };
    with(1024).unwrap();
    let refusal = gpu.refused(with(0), &["shared-memory-overrun"]);
    assert!(refusal.help().contains("set `shared_mem_bytes` to at least 1024"), "{refusal:?}");
}

fn a_failed_assertion_and_a_local_overrun_are_refused(gpu: &Gpu) {
    let (module, stream) = (load(gpu), &gpu.stream);
    let mut y = floats(stream, 32);
    launch(&module, stream, "in_fours", (&mut y, 4_u32)).unwrap();
    gpu.refused(launch(&module, stream, "in_fours", (&mut y, 5_u32)), &["failed-assert"]);
    let reverse = module.kernel("reverse_few").unwrap();
    unsafe { reverse.launch(stream, ONE, (&mut y, 16)) }.unwrap();
    gpu.refused(unsafe { reverse.launch(stream, ONE, (&mut y, 17)) }, &["local-overrun"]);
    stream.synchronize().unwrap();
}

fn a_short_grid_and_a_wrapped_index_are_doubtful(gpu: &Gpu) {
    let (module, stream) = (load(gpu), &gpu.stream);
    let strict = load(gpu).with_policy(Policy::strict());
    let mut y = floats(stream, 102_400);
    launch(&module, stream, "fill", (&mut y, 300_u32)).unwrap();
    // The guard would not stop more threads inside a view that the grid fills.
    launch(&strict, stream, "fill", (&mut y.slice_mut(..256), 300_u32)).unwrap();
    gpu.refused(
        launch(&strict, stream, "fill", (&mut y.slice_mut(..300), 300_u32)),
        &["grid-too-small"],
    );

    let (x, config) = (floats(stream, 70_000), shape((400, 1, 1), (256, 1, 1)));
    let mut resample = |module: &Module, from: u32| unsafe {
        module.kernel("resample")?.launch(stream, config, (&mut y, &x, from, 102_400_u32))
    };
    resample(&strict, 40_000).unwrap();
    resample(&module, 70_000).unwrap();
    gpu.refused(resample(&strict, 70_000), &["index-overflow"]);
}

fn a_growing_length_is_refused_at_the_first_value_that_is_too_large(gpu: &Gpu) {
    let (fill, stream) = (load(gpu).kernel("fill_rows").unwrap(), &gpu.stream);
    let (mut y, config) = (floats(stream, 3 * 600), shape((3, 1, 1), (256, 1, 1)));
    for length in 1..=600_u32 {
        unsafe { fill.launch(stream, config, (&mut y, 600_u32, length)) }.unwrap();
        if length % 50 == 0 {
            let mut short = y.slice_mut(..1199 + length as usize);
            let result = unsafe { fill.launch(stream, config, (&mut short, 600_u32, length)) };
            gpu.refused(result, &["out-of-bounds"]);
        }
    }
    gpu.refused(
        unsafe { fill.launch(stream, config, (&mut y, 600_u32, 601_u32)) },
        &["out-of-bounds"],
    );
}

fn a_larger_block_is_checked_against_the_shared_arrays_again(gpu: &Gpu) {
    let (fill, mut y) = (load(gpu).kernel("fill_rows").unwrap(), floats(&gpu.stream, 8));
    let mut with = |threads, length: u32| unsafe {
        fill.launch(&gpu.stream, shape((1, 1, 1), (threads, 1, 1)), (&mut y, 0_u32, length))
    };
    for length in [1, 2, 3] {
        with(256, length).unwrap();
    }
    for length in [4, 5, 6] {
        gpu.refused(with(258, length), &["shared-memory-overrun"]);
    }
    with(256, 7).unwrap();
}

fn dynamic_shared_memory_is_checked_after_a_launch_that_was_proved(gpu: &Gpu) {
    let (halve, mut y) = (load(gpu).kernel("halve").unwrap(), floats(&gpu.stream, 128));
    let mut with = |threads, shared_mem_bytes| unsafe {
        halve.launch(
            &gpu.stream,
            LaunchConfig { shared_mem_bytes, ..shape((1, 1, 1), (threads, 1, 1)) },
            (&mut y,),
        )
    };
    with(64, 256).unwrap();
    with(128, 512).unwrap();
    gpu.refused(with(128, 256), &["shared-memory-overrun"]);
}

fn permuted_lanes_are_followed_in_later_launches_too(gpu: &Gpu) {
    let (fill, stream) = (load(gpu).kernel("fill_scrambled").unwrap(), &gpu.stream);
    let mut y = floats(stream, 256);
    let mut with = |len, n: u32| unsafe {
        fill.launch(stream, shape((2, 1, 1), (128, 1, 1)), (&mut y.slice_mut(..len), n))
    };
    with(256, 256).unwrap();
    for n in 129..256 {
        gpu.refused(with(n - 1, n as u32), &["out-of-bounds"]);
    }
}

fn a_wide_access_has_to_be_aligned(gpu: &Gpu) {
    let (module, stream) = (load(gpu), &gpu.stream);
    let mut y = floats(stream, 8);
    launch(&module, stream, "fill_four", (&mut y.slice_mut(4..),)).unwrap();
    gpu.refused(
        launch(&module, stream, "fill_four", (&mut y.slice_mut(1..),)),
        &["misaligned-access"],
    );
}

fn a_store_through_a_shared_borrow_matters_only_with_event_tracking(gpu: &Gpu) {
    let module = load(gpu);
    let mut y = floats(&gpu.stream, 1);
    launch(&module, &gpu.stream, "fill", (&y, 1_u32)).unwrap();
    let stream = gpu.new_stream();
    launch(&module, &stream, "fill", (&mut y, 1_u32)).unwrap();
    gpu.refused(launch(&module, &stream, "fill", (&y, 1_u32)), &["write-through-shared-borrow"]);
    launch(&module.with_policy(Policy::lenient()), &stream, "fill", (&y, 1_u32)).unwrap();
}

fn an_end_pointer_and_memory_that_the_device_reaches_are_no_findings(gpu: &Gpu) {
    let (module, stream) = (load(gpu), &gpu.stream);
    let y = floats(stream, 100);
    launch(&module, stream, "fill_before", (DevicePointer::new(&y).address() + 400, 100_u32))
        .unwrap();

    let mut pinned = unsafe { gpu.context.alloc_pinned::<f32>(100) }.unwrap();
    launch(&module, stream, "fill", (pinned.as_mut_ptr().unwrap(), 100_u32)).unwrap();
    let unified = unsafe { gpu.context.alloc_unified::<f32>(100, true) }.unwrap();
    launch(&module, stream, "fill", (DevicePointer::new(&unified), 100_u32)).unwrap();

    // A real driver need not place the ranges as we ask.
    fill_across_two_mappings(gpu);
}

#[test]
fn two_mappings_side_by_side_may_be_used_as_one() {
    assert!(fill_across_two_mappings(&Gpu::simulated()), "the mappings are not side by side");
}

/// Launches on two ranges that were reserved and mapped apart. Returns whether the driver put them
/// side by side, so that one launch could use both.
fn fill_across_two_mappings(gpu: &Gpu) -> bool {
    const SIZE: usize = 2 << 20;
    let (module, stream) = (load(gpu), &gpu.stream);
    let first = map(0, SIZE);
    let end_of_first = first + SIZE as u64;
    let are_side_by_side = map(end_of_first, SIZE) == end_of_first;
    if are_side_by_side {
        launch(&module, stream, "fill", (end_of_first - 8, 100_u32)).unwrap();
    }
    launch(&module, stream, "fill", (first, 100_u32)).unwrap();
    stream.synchronize().unwrap();
    are_side_by_side
}

/// Reserves and maps device memory, at `wanted` if the driver will have it so.
fn map(wanted: u64, size: usize) -> u64 {
    let (mut handle, mut address) = (0, 0);
    let mut properties: sys::CUmemAllocationProp = unsafe { std::mem::zeroed() };
    properties.type_ = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
    let flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    let access = sys::CUmemAccessDesc { location: properties.location, flags };
    unsafe {
        sys::cuMemCreate(&mut handle, size, &properties, 0).result().unwrap();
        sys::cuMemAddressReserve(&mut address, size, 0, wanted, 0).result().unwrap();
        sys::cuMemMap(address, size, 0, handle, 0).result().unwrap();
        sys::cuMemSetAccess(address, size, &access, 1).result().unwrap();
    }
    println!("mapped at {address:#x}, having asked for {wanted:#x}");
    address
}

fn memory_that_a_capture_allocates_is_no_finding(gpu: &Gpu) {
    gpu.stop_tracking();
    let (module, stream) = (load(gpu), gpu.new_stream());
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    let mut y = floats(&stream, 100);
    launch(&module, &stream, "fill", (DevicePointer::new(&y), 100_u32)).unwrap();
    launch(&module, &stream, "fill", (&mut y, 100_u32)).unwrap();
    drop(y);
    stream.end_capture(GRAPH_FLAGS).unwrap().unwrap().launch().unwrap();
    stream.synchronize().unwrap();
}

fn a_refusal_leaves_a_capture_intact(gpu: &Gpu) {
    gpu.stop_tracking();
    let (module, stream) = (load(gpu), gpu.new_stream());
    let mut y = floats(&stream, 100);
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    let refusals = [
        launch(&module, &stream, "fill", (&mut y, 101_u32)),
        launch(&module, &stream, "fill", (0_u64, 1_u32)),
    ];
    launch(&module, &stream, "fill", (&mut y, 100_u32)).unwrap();
    stream.end_capture(GRAPH_FLAGS).unwrap().unwrap();
    assert!(refusals.iter().all(|result| matches!(result, Err(Error::Refused(_)))));
}

fn threads_share_a_kernel_and_each_gets_its_own_verdict(gpu: &Gpu) {
    let module = &load(gpu);
    let streams: Vec<_> = (0..4).map(|_| gpu.new_stream()).collect();
    std::thread::scope(|scope| {
        for (thread, stream) in streams.iter().enumerate() {
            scope.spawn(move || {
                let len = 10 + thread as u32;
                let mut y = floats(stream, len as usize);
                for n in (0..20).cycle().take(100) {
                    assert_eq!(launch(module, stream, "fill", (&mut y, n)).is_ok(), n <= len);
                }
            });
        }
    });
}

/// Whether `module` dry-runs, from a launch that is harmless if it goes.
fn dry_runs(gpu: &Gpu, module: Module) -> bool {
    let mut y = floats(&gpu.stream, 2);
    launch(&module, &gpu.stream, "fill", (&mut y.slice_mut(..1), 2_u32)).is_err()
}

fn a_module_can_turn_the_dry_run_off(gpu: &Gpu) {
    let with = |options: ModuleOptions| dry_runs(gpu, options.load(&gpu.context, MEMORY).unwrap());
    assert!(with(ModuleOptions::new().dry_run(true)));
    assert!(!with(ModuleOptions::new().dry_run(false)));
    assert!(with(ModuleOptions::new()));
}

#[test]
fn on_a_device_that_reads_host_memory_a_host_address_is_no_finding() {
    let gpu = Gpu::simulated();
    gpu.simulator()
        .set_attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 1);
    let mut on_host = vec![0.0_f32; 8];
    launch(&load(&gpu), &gpu.stream, "fill", (on_host.as_mut_ptr(), 8_u32)).unwrap();
    gpu.expect_fault("unknown-address");
}

#[test]
fn once_kernels_have_a_heap_an_unknown_address_is_no_finding() {
    let gpu = Gpu::simulated();
    let (module, address) = (load(&gpu), 0x2_0b00_0000_u64);
    gpu.refused(launch(&module, &gpu.stream, "fill", (address, 8_u32)), &["unknown-address"]);
    module.kernel("allocate").unwrap();
    launch(&module, &gpu.stream, "fill", (address, 8_u32)).unwrap();
    gpu.expect_fault("unknown-address");
}

fn addresses_that_come_from_a_kernel_are_no_findings(gpu: &Gpu) {
    // A context of its own, since a device heap hides freed memory from the other tests for good.
    let context = crate::contexts::other_context(gpu);
    let module = ModuleOptions::new().dry_run(true).load(&context, MEMORY).unwrap();
    let stream = &context.default_stream();
    let mut out = stream.alloc_zeros::<u64>(1).unwrap();
    launch(&module, stream, "find_table", (&mut out,)).unwrap();
    launch(&module, stream, "fill", (stream.clone_dtoh(&out).unwrap()[0], 16_u32)).unwrap();

    unsafe { module.kernel("allocate").unwrap().launch(stream, ONE, (&mut out, 400_u32)) }.unwrap();
    launch(&module, stream, "fill", (stream.clone_dtoh(&out).unwrap()[0], 100_u32)).unwrap();
    stream.synchronize().unwrap();
}

/// A process's environment cannot safely be changed beside other tests, so this one runs itself.
#[test]
fn the_environment_variable_overrides_the_program() {
    const VARIABLE: &str = "DEVICE_REPR_DRY_RUN";
    const IS_CHILD: &str = "DEVICE_REPR_TEST_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        let gpu = Gpu::simulated();
        let with = |is_on| ModuleOptions::new().dry_run(is_on).load(&gpu.context, MEMORY).unwrap();
        return println!("dry runs: {:?}", [false, true].map(|is_on| dry_runs(&gpu, with(is_on))));
    }
    for (value, expected) in [
        ("1", "dry runs: [true, true]"),
        ("0", "dry runs: [false, false]"),
        ("", "dry runs: [false, true]"),
        ("perhaps", "DEVICE_REPR_DRY_RUN is \"perhaps\"; set it to 1"),
    ] {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--nocapture", "the_environment_variable_overrides_the_program"])
            .envs([(VARIABLE, value), (IS_CHILD, "1")])
            .output()
            .unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(text.contains(expected), "{text}");
    }
}
