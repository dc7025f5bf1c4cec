//! Each of the driver's limits: one launch just inside it, and one just past it.

use cudarc::driver::LaunchConfig;
use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use device_repr::{Arguments, Kernel};
use device_repr_tests::gpu::{Gpu, ONE, Refusal, shape};
use device_repr_tests::on_both_drivers;

on_both_drivers! {
    empty_and_oversized_dimensions,
    launch_bounds_registers_and_clusters,
    shared_memory_before_and_after_opting_in,
    a_cooperative_grid_has_to_be_resident,
    warpid_is_not_the_index_of_a_warp_in_its_block,
}

#[track_caller]
fn limit(
    gpu: &Gpu,
    kernel: &Kernel,
    arguments: impl Arguments + Copy,
    [inside, past]: [LaunchConfig; 2],
    name: &str,
) -> Refusal {
    unsafe { kernel.launch(&gpu.stream, inside, arguments) }.unwrap();
    gpu.stream.synchronize().unwrap();
    gpu.refused(unsafe { kernel.launch(&gpu.stream, past, arguments) }, &[name])
}

fn threads(count: u32) -> LaunchConfig {
    shape((1, 1, 1), (count, 1, 1))
}

fn empty_and_oversized_dimensions(gpu: &Gpu) {
    let (idle, one) = (gpu.kernel("idle"), (1, 1, 1));
    let device = |attribute| gpu.context.attribute(attribute).unwrap() as u32;
    let (y, z) =
        (device(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y), device(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z));
    limit(gpu, &idle, (), [ONE, shape((0, 1, 1), one)], "empty-launch");
    limit(gpu, &idle, (), [ONE, shape(one, (1, 0, 1))], "empty-launch");
    limit(gpu, &idle, (), [y, y + 1].map(|y| shape((1, y, 1), one)), "dimension-limit");
    limit(gpu, &idle, (), [z, z + 1].map(|z| shape(one, (1, 1, z))), "dimension-limit");
    limit(gpu, &idle, (), [32, 33].map(|y| shape(one, (32, y, 1))), "dimension-limit");
}

fn launch_bounds_registers_and_clusters(gpu: &Gpu) {
    limit(gpu, &gpu.kernel("bounded"), (), [128, 129].map(threads), "block-over-bounds");
    limit(
        gpu,
        &gpu.kernel("clustered"),
        (),
        [2, 3].map(|x| shape((x, 1, 1), (1, 1, 1))),
        "cluster-size",
    );
    let (hungry, data) = (gpu.kernel("hungry"), gpu.stream.alloc_zeros::<f32>(100).unwrap());
    let most = hungry.function().max_threads_per_block().unwrap() as u32;
    limit(gpu, &hungry, (&data,), [most, most + 1].map(threads), "too-many-registers");
}

fn shared_memory_before_and_after_opting_in(gpu: &Gpu) {
    let (shares, out) = (gpu.kernel("shares"), gpu.stream.alloc_zeros::<f32>(1).unwrap());
    let around = |most: u32| {
        [most, most + 1].map(|shared_mem_bytes| LaunchConfig { shared_mem_bytes, ..ONE })
    };
    let refusal = limit(gpu, &shares, (&out,), around(48 * 1024 - 1024), "shared-memory");
    assert!(refusal.finding().message().contains("1024 static"));
    assert!(refusal.help().contains("set_attribute"));

    let most =
        gpu.context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN).unwrap()
            - 1024;
    shares.function().set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most).unwrap();
    let refusal = limit(gpu, &shares, (&out,), around(most as u32), "shared-memory");
    assert!(refusal.help().contains(&format!("at most {most}")));
}

fn a_cooperative_grid_has_to_be_resident(gpu: &Gpu) {
    let gather = gpu.kernel("gather");
    let each =
        gather.function().occupancy_max_active_blocks_per_multiprocessor(256, 0, None).unwrap();
    let most =
        each * gpu.context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).unwrap() as u32;
    let launch = |blocks| unsafe {
        gather.builder(&gpu.stream).launch_cooperative(shape((blocks, 1, 1), (256, 1, 1)))
    };
    launch(most).unwrap();
    gpu.refused(launch(most + 1), &["cooperative-grid"]);
}

fn warpid_is_not_the_index_of_a_warp_in_its_block(gpu: &Gpu) {
    let mut highest = gpu.stream.alloc_zeros::<u32>(2).unwrap();
    unsafe {
        gpu.kernel("warps").launch(&gpu.stream, shape((4096, 1, 1), (16, 4, 4)), (&mut highest,))
    }
    .unwrap();
    let highest = gpu.stream.clone_dtoh(&highest).unwrap();
    println!("in blocks of 8 warps, %warpid reached {} and the index {}", highest[0], highest[1]);
    assert!(highest[0] > 7 && highest[1] == 7);
}
