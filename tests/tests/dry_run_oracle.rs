//! The dry run's arithmetic against a GPU's. It needs compute capability 9.0 or more:
//!
//!     cargo test --release --test dry_run_oracle -- --ignored --nocapture

use cudarc::driver::LaunchConfig;
use device_repr::Module;
use device_repr_tests::dry_run::arithmetic::{
    DEVICE_DIGEST, DIGESTED_SEEDS, HEADER, Kernel, RESULTS, digest,
};

const MODULES: u64 = 5;
const KERNELS_IN_A_MODULE: u64 = 200;

fn on_device(kernels: &[Kernel]) -> Vec<Vec<u64>> {
    let context = device_repr::context(0).unwrap();
    let stream = context.default_stream();
    let text: String = kernels.iter().map(Kernel::for_device).collect();
    let module = Module::load(&context, format!("{HEADER}{text}")).unwrap();
    let run = |kernel: &Kernel| {
        let mut results = stream.alloc_zeros::<u64>(RESULTS).unwrap();
        let (grid_dim, block_dim) = (kernel.grid.into(), kernel.block.into());
        let config = LaunchConfig { grid_dim, block_dim, shared_mem_bytes: kernel.shared };
        let function = module.kernel(&kernel.name).unwrap();
        // SAFETY: one thread stores `RESULTS` values, which the buffer has room for.
        unsafe { function.launch(&stream, config, (kernel.inputs, &mut results)) }.unwrap();
        stream.clone_dtoh(&results).unwrap()
    };
    kernels.iter().map(run).collect()
}

/// Each result of the kernel with each of `seeds`, from the device, where the dry run knows it.
/// Also the first result of each kernel on which the two differ.
fn compare(seeds: std::ops::Range<u64>) -> (Vec<Option<u64>>, Vec<String>) {
    let kernels: Vec<_> = seeds.map(Kernel::new).collect();
    let (mut compared, mut differences) = (Vec::new(), Vec::new());
    for (kernel, real) in kernels.iter().zip(on_device(&kernels)) {
        let dry = kernel.dry_run();
        compared.extend(dry.iter().zip(&real).map(|(dry, &real)| dry.and(Some(real))));
        if let Some(at) = (0..RESULTS).find(|&at| dry[at].is_some_and(|dry| dry != real[at])) {
            let (name, step) = (&kernel.name, &kernel.steps[at]);
            differences.push(format!("{name}, `{step}`: {:x?} against {:x}", dry[at], real[at]));
        }
    }
    (compared, differences)
}

#[test]
#[ignore = "needs a GPU"]
fn random_integer_kernels_give_the_devices_values() {
    let modules = std::thread::scope(|scope| {
        let seeds = |module: u64| module * KERNELS_IN_A_MODULE..(module + 1) * KERNELS_IN_A_MODULE;
        let threads: Vec<_> =
            (0..MODULES).map(|at| scope.spawn(move || compare(seeds(at)))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Vec<_>>()
    });
    let (compared, differences): (Vec<_>, Vec<_>) = modules.into_iter().unzip();
    let (compared, differences) = (compared.concat(), differences.concat());
    let known = compared.iter().flatten().count();
    println!("{known} of {} results are known, and {} differ", compared.len(), differences.len());
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(known > compared.len() / 100 * 95);
}

#[test]
#[ignore = "needs a GPU"]
fn the_digest_for_machines_without_a_gpu_is_the_devices() {
    assert_eq!(digest(compare(DIGESTED_SEEDS).0), DEVICE_DIGEST);
}
