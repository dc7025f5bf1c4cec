//! A binary that is loaded without its PTX. The simulator runs only PTX that we can read, so a test of
//! any other binary tells it what that holds.

use cudarc::driver::PushKernelArg;
use cudarc::nvrtc::Ptx;
use device_repr::{DevicePointer, DeviceRepr, Evidence, Module, ModuleOptions};
use device_repr_tests::fatbin::{Entry, entries, fatbin, field};
use device_repr_tests::fixtures::DEVICE;
use device_repr_tests::fixtures::binary::{CUBIN, TYPED};
use device_repr_tests::gpu::{Gpu, ONE, shape, simulator};
use device_repr_tests::has_note;
use device_repr_tests::on_both_drivers;

on_both_drivers! {
    a_typed_fatbin_refuses_swapped_fields_and_runs_the_right_launch,
    any_loader_takes_a_typed_fatbin,
    a_launch_is_judged_by_the_code_that_this_device_runs,
    a_missing_kernel_is_placed_among_the_architectures,
    embedded_ptx_is_dry_run,
    given_ptx_speaks_for_bounds_and_body_only_on_its_own_architecture,
    what_follows_the_first_fatbin_is_ignored,
}

#[derive(Clone, Copy, DeviceRepr)]
#[repr(C)]
struct Affine {
    scale: f32,
    shift: f32,
}

const AFFINE: Affine = Affine { scale: 2.0, shift: 1.0 };

fn a_typed_fatbin_refuses_swapped_fields_and_runs_the_right_launch(gpu: &Gpu) {
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Swapped {
        shift: f32,
        scale: f32,
    }

    let module = Module::load(&gpu.context, TYPED).unwrap();
    let (affine, config) = (module.kernel("affine").unwrap(), shape((1, 1, 1), (2, 1, 1)));
    let mut y = gpu.stream.clone_htod(&[3.0_f32, 4.0]).unwrap();
    let swapped = Swapped { shift: 1.0, scale: 2.0 };
    let launch = unsafe { affine.launch(&gpu.stream, config, (&mut y, swapped, 2_u32)) };
    gpu.refused(launch, &["field-offset", "field-offset"]);
    unsafe { affine.launch(&gpu.stream, config, (&mut y, AFFINE, 2_u32)) }.unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&y).unwrap(), [7.0, 9.0]);

    gpu.refused(module.symbol::<Swapped>("defaults"), &["field-offset", "field-offset"]);
    module.symbol::<Affine>("defaults").unwrap();
}

fn any_loader_takes_a_typed_fatbin(gpu: &Gpu) {
    let module = gpu.context.load_module(Ptx::from_binary(TYPED.to_vec())).unwrap();
    let affine = module.load_function("affine").unwrap();
    let mut y = gpu.stream.clone_htod(&[3.0_f32]).unwrap();
    unsafe { gpu.stream.launch_builder(&affine).arg(&mut y).arg(&AFFINE).arg(&1).launch(ONE) }
        .unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&y).unwrap(), [7.0]);
}

fn a_launch_is_judged_by_the_code_that_this_device_runs(gpu: &Gpu) {
    let store = Module::load(&gpu.context, TYPED).unwrap().kernel("store_index").unwrap();
    let mut out = gpu.stream.alloc_zeros::<i32>(1).unwrap();
    // This is what the code for sm_80 takes.
    gpu.refused(
        unsafe { store.launch(&gpu.stream, ONE, (&mut out, 5_i32)) },
        &["argument-too-small"],
    );
    unsafe { store.launch(&gpu.stream, ONE, (&mut out, 5_i64)) }.unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&out).unwrap(), [5]);
}

fn a_missing_kernel_is_placed_among_the_architectures(gpu: &Gpu) {
    let error =
        Module::load(&gpu.context, TYPED).unwrap().kernel("only_old").unwrap_err().to_string();
    println!("{error}");
    assert!(error.contains("built for sm_80, sm_90, sm_90 (PTX), and this device runs"));
    assert!(error.ends_with("`only_old` is only in the code for sm_80"));
    let error = gpu.module.kernel("absent").unwrap_err().to_string();
    assert!(error.contains("built for sm_90 (PTX)"), "{error}");
}

fn embedded_ptx_is_dry_run(gpu: &Gpu) {
    let module = ModuleOptions::new().dry_run(true).load(&gpu.context, TYPED).unwrap();
    let (affine, config) = (module.kernel("affine").unwrap(), shape((1, 1, 1), (128, 1, 1)));
    let mut y = gpu.stream.alloc_zeros::<f32>(100).unwrap();
    let launch = unsafe { affine.launch(&gpu.stream, config, (&mut y, AFFINE, 101_u32)) };
    gpu.refused(launch, &["out-of-bounds"]);
}

fn given_ptx_speaks_for_bounds_and_body_only_on_its_own_architecture(gpu: &Gpu) {
    // Unlike the binary, this PTX demands 64 threads, and gives each one 8 bytes of `y`.
    let entry = entries(TYPED).into_iter().find(Entry::is_ptx).unwrap();
    let ptx = entry.text().replace(".maxntid 128", ".reqntid 64").replace(", 4;", ", 8;");
    let launch = |target, threads| {
        let ptx = ptx.replace(".target sm_90", target);
        let module = ModuleOptions::new().dry_run(true).load_with_ptx(&gpu.context, TYPED, ptx);
        let affine = module.unwrap().kernel("affine").unwrap();
        let mut y = gpu.stream.alloc_zeros::<f32>(64).unwrap();
        let config = shape((1, 1, 1), (threads, 1, 1));
        unsafe { affine.launch(&gpu.stream, config, (&mut y, AFFINE, 64_u32)) }
    };
    gpu.refused(launch(".target sm_90", 32), &["block-not-required"]);
    gpu.refused(launch(".target sm_90", 64), &["out-of-bounds"]);
    launch(".target sm_80", 32).unwrap();
    launch(".target sm_80", 64).unwrap();
}

fn what_follows_the_first_fatbin_is_ignored(gpu: &Gpu) {
    let module = Module::load(&gpu.context, [TYPED, b"more"].concat()).unwrap();
    assert_eq!(module.kernel("affine").unwrap().signature().evidence(), Evidence::Typed);
}

/// `device.ptx`, in an entry of a kind that only the driver can read.
pub fn unreadable(gpu: &Gpu) -> Vec<u8> {
    gpu.simulator().set_code_of_binaries(DEVICE);
    fatbin([Entry::ptx(90, DEVICE).with(field::KIND, 99)])
}

fn with_an_old_driver() -> Gpu {
    let simulator = simulator();
    simulator.set_driver_version(12020);
    Gpu::on(simulator)
}

#[test]
fn a_cubin_is_checked_on_an_old_driver() {
    let gpu = with_an_old_driver();
    let ptx = entries(TYPED).into_iter().find(Entry::is_ptx).unwrap();
    gpu.simulator().set_code_of_binaries(ptx.text());
    let image = fatbin([Entry::cubin(90, CUBIN), ptx.with(field::KIND, 99)]);
    let module = Module::load(&gpu.context, image).unwrap();
    let (affine, mut y) =
        (module.kernel("affine").unwrap(), gpu.stream.alloc_zeros::<f32>(1).unwrap());
    assert_eq!(affine.signature().evidence(), Evidence::Sizes);
    assert_eq!(affine.signature().bounds().max_block, Some([128, 1, 1]));
    gpu.refused(
        unsafe { affine.launch(&gpu.stream, ONE, (&mut y, AFFINE)) },
        &["missing-argument"],
    );
    assert_eq!(module.kernel("reset").unwrap().signature().evidence(), Evidence::Mangled);
}

#[test]
fn ptx_for_another_architecture_than_the_cubin_is_not_dry_run() {
    let gpu = Gpu::simulated();
    let ptx = entries(TYPED).into_iter().find(Entry::is_ptx).unwrap();
    let launch_with_ptx_for = |sm| {
        let image = fatbin([Entry::cubin(90, CUBIN), ptx.clone().with(field::SM, sm)]);
        let module = ModuleOptions::new().dry_run(true).load(&gpu.context, image).unwrap();
        let null = DevicePointer::<u32>::null();
        let kernel = module.kernel("warp_slot").unwrap();
        unsafe { kernel.launch_raw(&gpu.stream, ONE, (null,), |_| ()) }
    };
    gpu.refused(launch_with_ptx_for(90), &["null-access"]);
    launch_with_ptx_for(80).unwrap();
}

#[test]
fn the_driver_describes_what_we_cannot_read() {
    let gpu = Gpu::simulated();
    let module = Module::load(&gpu.context, unreadable(&gpu)).unwrap();
    assert!(module.signatures().is_none());
    let (narrow, out) =
        (module.kernel("narrow").unwrap(), gpu.stream.alloc_zeros::<i32>(1).unwrap());
    assert_eq!(narrow.signature().evidence(), Evidence::Sizes);
    let launch = unsafe { narrow.launch(&gpu.stream, ONE, (&out, 1_u8)) };
    assert!(has_note(&gpu.refused(launch, &["argument-too-small"]).0, "sm_90 (kind 99)"));
    assert_eq!(module.kernel("between<8>").unwrap().signature().evidence(), Evidence::Mangled);
    assert!(module.kernel("absent").unwrap_err().to_string().contains("sm_90 (kind 99)"));

    let launch =
        |name, config| unsafe { module.kernel(name).unwrap().launch(&gpu.stream, config, ()) };
    gpu.refused(launch("clustered", ONE), &["cluster-size"]);
    gpu.refused(launch("bounded", shape((1, 1, 1), (129, 1, 1))), &["block-over-bounds"]);
}

#[test]
fn an_older_driver_gives_nothing_and_the_launch_goes_ahead() {
    let gpu = with_an_old_driver();
    let narrow = Module::load(&gpu.context, unreadable(&gpu)).unwrap().kernel("narrow").unwrap();
    assert_eq!(narrow.signature().evidence(), Evidence::None);
    let mut out = gpu.stream.alloc_zeros::<i32>(1).unwrap();
    unsafe { narrow.launch(&gpu.stream, ONE, (&mut out, 9)) }.unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&out).unwrap(), [9]);
}

#[test]
fn the_driver_wins_where_it_runs_other_code_than_we_expect() {
    let gpu = Gpu::simulated();
    let expected = DEVICE
        .replace(".param .u32 narrow_param_1", ".param .u64 narrow_param_1")
        .replace(".entry idle", ".entry renamed");
    gpu.simulator().set_code_of_binaries(DEVICE);
    let image = fatbin([Entry::ptx(90, &expected)]);
    let module = Module::load(&gpu.context, image).unwrap();
    let mut out = gpu.stream.alloc_zeros::<i32>(1).unwrap();
    unsafe { module.kernel("narrow").unwrap().launch(&gpu.stream, ONE, (&mut out, 9)) }.unwrap();
    let report = module.kernel("idle").unwrap().signature().check::<()>();
    assert!(has_note(&report, "the driver runs other code"), "{report}");
    assert!(module.kernel("renamed").is_err());
}
