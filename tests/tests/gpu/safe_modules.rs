//! A checked copy stands in for its original: from any image, with its variables, attributes and geometry.

use cudarc::driver::LaunchConfig;
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
use cudarc::driver::sys::CUfunction_attribute::*;
use cudarc::driver::sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY;
use device_repr::{Error, LaunchOptions, Module, ModuleOptions, Null, Policy, Result, SafeKernel};
use device_repr_tests::fatbin::{Entry, entries, fatbin};
use device_repr_tests::fixtures::SAFE;
use device_repr_tests::fixtures::binary::{CUBIN, LZ4, TYPED};
use device_repr_tests::gpu::{Gpu, ONE, shape};
use device_repr_tests::on_both_drivers;

use crate::safe_forms::{download, upload};

on_both_drivers! {
    safe_and_unsafe_launches_see_the_same_variables,
    a_binary_has_safe_launches_if_its_ptx_is_known,
    a_binary_without_its_ptx_says_so,
    a_variable_that_is_smaller_in_the_binary_is_refused,
    an_uncheckable_kernel_says_why_and_keeps_its_unsafe_launch,
    attributes_reach_the_copy_by_every_route_and_at_any_time,
    the_copy_takes_the_largest_block_and_cooperative_grid,
}

fn safe_and_unsafe_launches_see_the_same_variables(gpu: &Gpu) {
    let (module, stream) = (Module::load(&gpu.context, SAFE).unwrap(), &gpu.stream);
    let (count, which) = (module.safe_kernel("count").unwrap(), upload(gpu, &[3]));
    count.launch(stream, ONE, (&which,)).unwrap();
    module.symbol::<i32>("step").unwrap().write(stream, &10).unwrap();
    unsafe { module.kernel("count").unwrap().launch(stream, ONE, (&which,)) }.unwrap();
    let counts = module.symbol::<[i32; 4]>("counts").unwrap();
    drop(module);
    count.launch(stream, ONE, (&which,)).unwrap();
    drop(count);
    assert_eq!(counts.read(stream).unwrap(), [0, 0, 0, 21]);
}

fn embedded_ptx() -> String {
    entries(TYPED).into_iter().find(Entry::is_ptx).unwrap().text().to_owned()
}

/// A cubin for sm_90, which the simulator runs as its PTX.
fn cubin(gpu: &Gpu) -> Vec<u8> {
    if !gpu.is_simulated() {
        return CUBIN.to_vec();
    }
    gpu.simulator().set_code_of_binaries(&embedded_ptx());
    fatbin([Entry::cubin(90, CUBIN)])
}

fn a_binary_has_safe_launches_if_its_ptx_is_known(gpu: &Gpu) {
    for options in [true, false].map(|is_on| ModuleOptions::new().dry_run(is_on)) {
        for module in [
            options.load(&gpu.context, TYPED),
            options.load(&gpu.context, LZ4),
            options.load_with_ptx(&gpu.context, cubin(gpu), embedded_ptx()),
        ] {
            let (module, mut y) = (module.unwrap(), upload(gpu, &[0.0_f64]));
            module.symbol::<u32>("launches").unwrap().write(&gpu.stream, &4).unwrap();
            module.safe_kernel("reset").unwrap().launch(&gpu.stream, ONE, (&mut y, 0_i16)).unwrap();
            assert_eq!(download(gpu, &y), [4.0]);
        }
    }
}

#[track_caller]
fn assert_uncheckable<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let error = result.unwrap_err();
    assert!(
        matches!(error, Error::Uncheckable { .. }) && error.to_string().contains(words),
        "{error}"
    );
}

fn a_binary_without_its_ptx_says_so(gpu: &Gpu) {
    let for_another = embedded_ptx().replace(".target sm_90", ".target sm_80");
    for module in [
        Module::load(&gpu.context, cubin(gpu)),
        Module::load_with_ptx(&gpu.context, cubin(gpu), for_another),
    ] {
        assert_uncheckable(module.unwrap().safe_kernel("affine"), "the binary lacks the PTX");
    }
}

fn a_variable_that_is_smaller_in_the_binary_is_refused(gpu: &Gpu) {
    let ptx = embedded_ptx().replace(".u32 launches;", ".u32 launches[64];");
    assert_ne!(ptx, embedded_ptx());
    let module = Module::load_with_ptx(&gpu.context, TYPED, ptx).unwrap();
    let (reset, mut y) = (module.safe_kernel("reset").unwrap(), upload(gpu, &[0.0_f64]));
    for _ in 0..2 {
        let launch = reset.launch(&gpu.stream, ONE, (&mut y, 0_i16));
        assert_uncheckable(launch, "`launches` has 256 bytes in the PTX");
    }
}

fn an_uncheckable_kernel_says_why_and_keeps_its_unsafe_launch(gpu: &Gpu) {
    let (module, mut y) = (Module::load(&gpu.context, SAFE).unwrap(), upload(gpu, &[0]));
    assert_uncheckable(module.safe_kernel("allocates"), "`malloc`");
    assert!(matches!(module.safe_kernel("absent"), Err(Error::UnknownName { .. })));
    unsafe { module.kernel("allocates").unwrap().launch(&gpu.stream, ONE, (&mut y,)) }.unwrap();
    assert_eq!(download(gpu, &y), [3]);
}

fn attributes_reach_the_copy_by_every_route_and_at_any_time(gpu: &Gpu) {
    const NAME: &str = "dynamic_shared";
    let routes: [fn(&Module) -> cudarc::driver::CudaFunction; 3] = [
        |module| module.safe_kernel(NAME).unwrap().function().clone(),
        |module| module.kernel(NAME).unwrap().with_policy(Policy::strict()).function().clone(),
        |module| module.cuda_module().load_function(NAME).unwrap(),
    ];
    for route in routes {
        let module = Module::load(&gpu.context, SAFE).unwrap();
        let kernel = module.safe_kernel(NAME).unwrap();
        let launch = |bytes: i32| {
            let (config, mut y) =
                (LaunchConfig { shared_mem_bytes: bytes as u32, ..ONE }, upload(gpu, &[0]));
            kernel.launch(&gpu.stream, config, (&mut y, bytes / 4 - 1)).map(|()| download(gpu, &y))
        };
        assert_eq!(launch(4).unwrap(), [5]);
        let function = route(&module);
        function.set_attribute(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 50).unwrap();
        for bytes in [60_000, 90_000] {
            gpu.refused(launch(bytes), &["shared-memory"]);
            function.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes).unwrap();
            assert_eq!(launch(bytes).unwrap(), [5]);
        }
    }
}

fn the_copy_takes_the_largest_block_and_cooperative_grid(gpu: &Gpu) {
    let hungry = gpu.module.safe_kernel("hungry").unwrap();
    let threads = hungry.function().max_threads_per_block().unwrap() as u32;
    let processors =
        gpu.context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).unwrap() as u32;
    let resident = |threads| {
        let each =
            hungry.function().occupancy_max_active_blocks_per_multiprocessor(threads, 0, None);
        each.unwrap() * processors
    };
    // Every thread writes the zeros that are there already.
    let mut data = upload(gpu, &[0.0_f32; 100]);
    let mut launch = |blocks, threads| {
        let (config, options) = (shape((blocks, 1, 1), (threads, 1, 1)), LaunchOptions::new());
        hungry.launch_with(&gpu.stream, config, options.cooperative(), (&mut data,))
    };
    launch(1, threads).unwrap();
    launch(resident(32), 32).unwrap();
    gpu.refused(launch(resident(32) + 1, 32), &["cooperative-grid"]);
}

/// How many modules `work` has the driver load.
fn loads(gpu: &Gpu, work: impl FnOnce()) -> usize {
    gpu.simulator().take_calls();
    work();
    gpu.simulator().take_calls().into_iter().filter(|&call| call == "cuModuleLoadData").count()
}

#[test]
fn a_copy_is_loaded_once_for_each_list_of_pointers() {
    let gpu = &Gpu::simulated();
    let (mut y, x) = (upload(gpu, &[0.0_f32]), upload(gpu, &[0.0_f32]));
    let (stream, a, n) = (&gpu.stream, 1.0_f32, 1_u32);
    let add = || gpu.module.safe_kernel("add").unwrap();
    assert_eq!(loads(gpu, || drop(add())), 0);
    let mut alike = |add: SafeKernel| {
        add.launch(stream, ONE, (&mut y, &x, a, n)).unwrap();
        add.launch(stream, ONE, (&mut y.slice_mut(..), Null, a, n)).unwrap();
    };
    assert_eq!(loads(gpu, || alike(add())), 1);
    assert_eq!(loads(gpu, || alike(add().with_policy(Policy::lenient()))), 0);
    let both = device_repr::InPlace::new(&mut y);
    assert_eq!(loads(gpu, || add().launch(stream, ONE, (&both, &both, a, n)).unwrap()), 1);
}

#[test]
fn a_failure_of_the_driver_at_the_first_launch_is_not_kept() {
    for call in ["cuModuleGetGlobal", "cuModuleLoadData", "cuMemHostAlloc"] {
        let gpu = &Gpu::simulated();
        let module = Module::load(&gpu.context, SAFE).unwrap();
        let (count, which) = (module.safe_kernel("count").unwrap(), upload(gpu, &[0]));
        gpu.simulator().fail(call, 0, CUDA_ERROR_OUT_OF_MEMORY);
        assert!(
            matches!(count.launch(&gpu.stream, ONE, (&which,)), Err(Error::Driver(_))),
            "{call}"
        );
        count.launch(&gpu.stream, ONE, (&which,)).unwrap();
        let counts = module.symbol::<[i32; 4]>("counts").unwrap();
        assert_eq!(counts.read(&gpu.stream).unwrap(), [1, 0, 0, 0]);
    }
}
