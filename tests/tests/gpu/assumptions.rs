//! What we take the driver to do with a binary, and that we learn nothing by making it fail.

use std::process::Command;

use cudarc::driver::LaunchConfig;
use device_repr::{DevicePointer, DryRun, Error, Evidence, Module};
use device_repr_tests::fatbin::{Entry, entries, fatbin, field};
use device_repr_tests::fixtures::MEMORY;
use device_repr_tests::fixtures::binary::{CUBIN, TYPED};
use device_repr_tests::gpu::{Gpu, ONE, shape, simulator};
use device_repr_tests::on_both_drivers;

use crate::binary_oracle::nvcc;

on_both_drivers! {
    a_damaged_cubin_never_reaches_the_driver,
    a_raw_launch_leaves_the_limit_on_shared_memory_to_the_driver,
}

/// An entry's flags for `sm_90a`.
const SPECIFIC: u64 = 0x10_0011;

fn typed_ptx() -> Entry {
    entries(TYPED).into_iter().find(Entry::is_ptx).unwrap()
}

fn number(at: usize, width: usize) -> usize {
    CUBIN[at..at + width].iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

/// Where the header of each section begins.
fn section_headers() -> impl Iterator<Item = usize> {
    (0..number(0x3c, 2)).map(|index| number(0x28, 8) + 64 * index)
}

/// The cubin with a large number in the `width` bytes at `at`.
fn damaged(at: usize, width: usize) -> Vec<u8> {
    let mut cubin = CUBIN.to_vec();
    cubin[at..at + width].fill(0x7e);
    cubin
}

fn a_damaged_cubin_never_reaches_the_driver(gpu: &Gpu) {
    const NO_BITS: usize = 8;
    let in_header = [(0x20, 4), (0x28, 4), (0x36, 2), (0x38, 2), (0x3a, 2), (0x3c, 2), (0x3e, 2)];
    // Each section's name, offset, size and link.
    let with_contents = section_headers().filter(|at| number(at + 4, 4) != NO_BITS);
    let in_sections = with_contents.flat_map(|at| [0, 24, 32, 40].map(|field| (at + field, 4)));
    for (at, width) in in_header.into_iter().chain(in_sections) {
        let cubin = damaged(at, width);
        for image in [fatbin([Entry::cubin(90, &cubin), typed_ptx()]), cubin] {
            let results = [
                Module::load(&gpu.context, &image),
                Module::load_with_ptx(&gpu.context, &image, typed_ptx().text()),
            ];
            for result in results {
                let Err(Error::Load { problem, .. }) = result else { panic!("{at}: {result:?}") };
                assert!(problem.contains("is damaged"), "{at}: {problem}");
            }
        }
    }
}

/// If the driver crashes, the last line of output says on what.
#[test]
#[ignore = "needs a GPU"]
fn no_large_number_in_a_cubins_tables_crashes_the_driver() {
    const TABLES: [usize; 3] = [2, 4, 9];
    let gpu = Gpu::real();
    let tables = section_headers().filter(|at| TABLES.contains(&number(at + 4, 4)));
    let tables = tables.map(|at| number(at + 24, 8)..number(at + 24, 8) + number(at + 32, 8));
    let (mut loaded, mut refused) = (0, 0);
    for at in tables.chain([16..64, number(0x28, 8)..CUBIN.len()]).flat_map(|part| part.step_by(2))
    {
        println!("byte {at}");
        match Module::load(&gpu.context, damaged(at, 2)).and_then(|module| module.kernel("affine"))
        {
            Ok(_) => loaded += 1,
            Err(_) => refused += 1,
        }
    }
    println!("{loaded} loaded, and {refused} were refused");
    assert!(loaded > 0 && refused > 0);
}

fn a_raw_launch_leaves_the_limit_on_shared_memory_to_the_driver(gpu: &Gpu) {
    let (idle, config) = (gpu.kernel("idle"), LaunchConfig { shared_mem_bytes: 100 << 10, ..ONE });
    gpu.refused(unsafe { idle.launch(&gpu.stream, config, ()) }, &["shared-memory"]);
    let seen =
        unsafe { idle.launch_raw(&gpu.stream, config, (), |raw| raw.config.shared_mem_bytes) };
    assert_eq!(seen.unwrap(), 100 << 10);
}

/// compute-sanitizer counts each failed call as an error of the program.
#[test]
fn no_call_fails_for_a_correct_program() {
    for version in [13000, 13020] {
        let simulator = simulator();
        simulator.set_driver_version(version);
        let gpu = Gpu::on(simulator);
        Module::load(&gpu.context, TYPED).unwrap().kernel("reset").unwrap();
        let with_specific = fatbin([typed_ptx(), typed_ptx().with(field::FLAGS, SPECIFIC)]);
        Module::load(&gpu.context, with_specific).unwrap().kernel("affine").unwrap();
        let given = Module::load_with_ptx(&gpu.context, TYPED, typed_ptx().text()).unwrap();
        given.kernel("affine").unwrap();
        if version == 13020 {
            let module = Module::load(&gpu.context, crate::binaries::unreadable(&gpu)).unwrap();
            module.kernel("between<8>").unwrap();
        }
        let memory = Module::load(&gpu.context, MEMORY).unwrap();
        memory.kernel("allocate").unwrap();
        let from_heap = (0x2_0b00_0000_u64, 1_u32);
        unsafe { memory.kernel("fill").unwrap().launch(&gpu.stream, ONE, from_heap) }.unwrap();

        assert_eq!(gpu.simulator().take_failed_calls(), [""; 0]);
        assert!(!gpu.simulator().take_calls().contains(&"cuCtxSetLimit"));
        gpu.expect_fault("unknown-address");
    }
}

#[test]
fn given_ptx_that_lacks_a_parameter_is_found_out() {
    let gpu = Gpu::simulated();
    let stale = typed_ptx().text().replace(",\n.param .u32 affine_param_2", "");
    let error = Module::load_with_ptx(&gpu.context, TYPED, stale).unwrap().kernel("affine");
    assert!(matches!(error, Err(Error::Twin { .. })), "{error:?}");
}

/// The simulator runs the first entry, where a driver would run the second.
#[test]
fn a_wrong_choice_among_look_alikes_never_leaves_the_driver_short_of_parameters() {
    let gpu = Gpu::simulated();
    let ptx = |target, more| {
        let text =
            format!(".version 8.0\n.target {target}\n.entry k(.param .u32 a{more}) {{ ret; }}\n");
        Entry::ptx(90, &text)
    };
    let longer = ptx("sm_90", ", .param .u32 b");
    gpu.simulator().set_code_of_binaries(longer.text());
    let image = fatbin([longer, ptx("sm_90a", "").with(field::FLAGS, SPECIFIC)]);
    let kernel = Module::load(&gpu.context, image).unwrap().kernel("k").unwrap();
    gpu.refused(unsafe { kernel.launch(&gpu.stream, ONE, (1_u32,)) }, &["missing-argument"]);

    // And PTX, where a driver would run the cubin.
    let last = ".param .u64 warp_slot_param_0";
    let longer = typed_ptx().text().replace(last, &format!("{last}, .param .u32 more"));
    gpu.simulator().set_code_of_binaries(&longer);
    let image = fatbin([Entry::cubin(90, CUBIN), Entry::ptx(90, &longer)]);
    let kernel = Module::load(&gpu.context, image).unwrap().kernel("warp_slot").unwrap();
    gpu.refused(unsafe { kernel.launch(&gpu.stream, ONE, (0_u64,)) }, &["missing-argument"]);
}

/// Whether a null pointer is noticed, which takes a dry run.
fn is_dry_run(gpu: &Gpu, module: Module) -> bool {
    let kernel = module.kernel("warp_slot").unwrap();
    unsafe { kernel.launch_raw(&gpu.stream, ONE, (DevicePointer::<u32>::null(),), |_| ()) }.is_err()
}

#[test]
fn given_ptx_is_dry_run_only_for_code_with_its_features() {
    let gpu = Gpu::simulated();
    let plain = typed_ptx().text().to_owned();
    let specific = plain.replace(".target sm_90", ".target sm_90a");
    for (flags, ptx, expected) in [
        (0, &plain, true),
        (0, &specific, false),
        (SPECIFIC, &plain, false),
        (SPECIFIC, &specific, true),
    ] {
        let image = fatbin([Entry::cubin(90, CUBIN).with(field::FLAGS, flags), typed_ptx()]);
        let module = Module::load_with_ptx(&gpu.context, image, ptx).unwrap();
        assert_eq!(is_dry_run(&gpu, module), expected);
    }
}

/// It needs 64 floats for a warp under `sm_90a`, and 32 otherwise.
const BRANCHES: &str = r#"
    extern "C" __global__ void spread(float* y) {
    #ifdef __CUDA_ARCH_FEAT_SM90_ALL
        y[2 * threadIdx.x + 1] = 1;
    #else
        y[threadIdx.x] = 1;
    #endif
    }"#;

#[test]
#[ignore = "needs a GPU"]
fn the_branch_that_is_dry_run_is_the_one_that_runs() {
    let gpu = Gpu::real();
    let build = |kind: &str, codes: &[&str]| {
        let codes = codes.iter().map(|code| format!("-gencode=arch=compute_{code}"));
        nvcc("k.cu", BRANCHES, &Vec::from_iter(codes.chain([kind.to_owned()])))
    };
    // How many floats the kernel writes up to, and the fewest that a launch is accepted with.
    let floats = |module: Module| {
        let (spread, warp) = (module.kernel("spread").unwrap(), shape((1, 1, 1), (32, 1, 1)));
        let mut y = gpu.stream.alloc_zeros::<f32>(64).unwrap();
        let is_accepted = |&len: &usize| unsafe {
            spread.launch(&gpu.stream, warp, (&mut y.slice_mut(..len),)).is_ok()
        };
        let fewest = (1..=64).find(is_accepted).unwrap();
        let written = gpu.stream.clone_dtoh(&y).unwrap().iter().rposition(|&y| y == 1.0).unwrap();
        (written + 1, fewest)
    };
    let (plain, specific) = ("90,code=compute_90", "90a,code=compute_90a");
    let cases: [(&[&str], _); 6] = [
        (&[plain, "90a,code=[sm_90a,compute_90a]"], (64, 64)),
        (&["90,code=[sm_90,compute_90]", specific], (32, 32)),
        (&[plain, specific], (64, 64)),
        (&["90a,code=sm_90a", plain], (64, 1)),
        (&["90,code=[sm_90a,compute_90]", specific], (32, 1)),
        (&[specific, "90,code=[sm_90a,compute_90]"], (32, 1)),
    ];
    for (codes, expected) in cases {
        let module = Module::load(&gpu.context, build("-fatbin", codes)).unwrap();
        assert_eq!(floats(module), expected, "{codes:?}");
    }
    for (cubin, ptx, expected) in [
        ("90,code=sm_90", plain, (32, 32)),
        ("90,code=sm_90", specific, (32, 1)),
        ("90a,code=sm_90a", plain, (64, 1)),
        ("90a,code=sm_90a", specific, (64, 64)),
    ] {
        let (cubin, ptx) = (build("-cubin", &[cubin]), build("-ptx", &[ptx]));
        assert_eq!(floats(Module::load_with_ptx(&gpu.context, cubin, ptx).unwrap()), expected);
    }
}

#[test]
fn a_fatbin_is_dry_run_with_the_ptx_that_its_code_comes_from() {
    let gpu = Gpu::simulated();
    let cubin = Entry::cubin(90, CUBIN).with(field::FLAGS, SPECIFIC);
    let (plain, specific) = (typed_ptx(), typed_ptx().with(field::FLAGS, SPECIFIC));
    for (order, expected) in
        [([&plain, &cubin, &specific], true), ([&cubin, &plain, &specific], false)]
    {
        let module = Module::load(&gpu.context, fatbin(order.map(Entry::clone))).unwrap();
        assert_eq!(is_dry_run(&gpu, module), expected);
    }
}

#[test]
fn without_a_gpu_the_same_ptx_is_dry_run() {
    let store = |target: &str, offset: u32| {
        let text = format!(
            ".version 8.0 .target {target} .entry k(.param .u64 y) {{
                .reg .b64 %y; ld.param.u64 %y, [y]; st.global.u8 [%y+{offset}], 0; }}"
        );
        Entry::ptx(90, &text).with(field::FLAGS, if target == "sm_90a" { SPECIFIC } else { 0 })
    };
    for (entries, bytes) in [
        ([store("sm_90", 0), store("sm_90a", 1)], 2),
        // Of equal entries, the driver takes the first.
        ([store("sm_90", 2), store("sm_90", 3)], 3),
    ] {
        let mut launch = DryRun::new(fatbin(entries), "k").unwrap();
        let y = launch.buffer_mut::<u8>(9);
        assert_eq!(launch.arg(&y).run().unwrap().reach(y).bytes, bytes);
    }
}

/// The driver reads its environment once, so `test` runs itself in a process for each setting. There
/// `takes_ptx` says whether a fatbin's PTX is taken rather than its cubin.
fn assert_forced_compilation(test: &str, takes_ptx: fn() -> bool) {
    const IS_CHILD: &str = "DEVICE_REPR_TEST_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        return println!("takes the PTX: {}", takes_ptx());
    }
    let (new, old) = ("CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT");
    let cases: [(&[(&str, &str)], bool); 6] = [
        (&[], false),
        (&[(new, "1")], true),
        (&[(old, "1")], true),
        (&[(old, " 01x")], true),
        (&[(old, "2")], false),
        (&[(new, "0"), (old, "1")], false),
    ];
    for (variables, expected) in cases {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--nocapture", "--include-ignored", test]).env(IS_CHILD, "1");
        let output = child.envs(variables.iter().copied()).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(text.contains(&format!("takes the PTX: {expected}")), "{variables:?}: {text}");
    }
}

#[test]
fn either_variable_makes_us_judge_the_ptx() {
    assert_forced_compilation("either_variable_makes_us_judge_the_ptx", || {
        let gpu = Gpu::simulated();
        let image = fatbin([Entry::cubin(90, CUBIN), typed_ptx().with(field::SM, 80)]);
        is_dry_run(&gpu, Module::load(&gpu.context, image).unwrap())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn either_variable_makes_the_driver_run_the_ptx() {
    assert_forced_compilation("either_variable_makes_the_driver_run_the_ptx", || {
        let gpu = Gpu::real();
        let codes =
            ["-gencode=arch=compute_90a,code=sm_90a", "-gencode=arch=compute_90,code=compute_90"];
        let image = nvcc("k.cu", BRANCHES, &["-fatbin", codes[0], codes[1]].map(str::to_owned));
        let spread = Module::load(&gpu.context, image).unwrap().kernel("spread").unwrap();
        let mut y = gpu.stream.alloc_zeros::<f32>(2).unwrap();
        unsafe { spread.launch(&gpu.stream, ONE, (&mut y,)) }.unwrap();
        let ran_ptx = gpu.stream.clone_dtoh(&y).unwrap() == [1.0, 0.0];
        assert_eq!(spread.signature().evidence() == Evidence::Plain, ran_ptx);
        ran_ptx
    });
}
