//! Loading: annotated PTX, binaries, symbols, and what cannot be loaded.

use std::process::Command;

use cudarc::driver::PushKernelArg;
use device_repr::{DeviceRepr, Error, Evidence, Module};
use device_repr_tests::fixtures::{DEVICE, LIBRARY_PLAIN};
use device_repr_tests::gpu::{Gpu, ONE, shape};
use device_repr_tests::has_note;
use device_repr_tests::on_both_drivers;
use device_repr_tests::tools::run;

use crate::arguments::Mode;

on_both_drivers! {
    annotated_ptx_gives_any_loader_the_optimised_results,
    symbols_are_checked_written_and_read,
}

#[derive(Debug, PartialEq, DeviceRepr)]
#[repr(C)]
struct Settings {
    gain: f32,
    mode: Mode,
}

fn annotated_ptx_gives_any_loader_the_optimised_results(gpu: &Gpu) {
    let optimised = &DEVICE[..DEVICE.find("// device-repr:types").unwrap()];
    let x = gpu.stream.clone_htod(&Vec::from_iter((0..1000).map(|i| (i as f32).sin()))).unwrap();
    let [plain, annotated] = [optimised, DEVICE].map(|ptx| {
        let add = gpu.context.load_module(ptx.into()).unwrap().load_function("add").unwrap();
        let mut y = gpu.stream.alloc_zeros::<f32>(1000).unwrap();
        let config = shape((1, 1, 1), (1000, 1, 1));
        unsafe {
            gpu.stream
                .launch_builder(&add)
                .arg(&mut y)
                .arg(&x)
                .arg(&0.3_f32)
                .arg(&1000)
                .launch(config)
        }
        .unwrap();
        gpu.stream.clone_dtoh(&y).unwrap()
    });
    assert_eq!(plain, annotated);
    assert_eq!(plain[1], 0.3 * 1.0_f32.sin());
}

fn symbols_are_checked_written_and_read(gpu: &Gpu) {
    let (settings, total) = (
        gpu.module.symbol::<Settings>("settings").unwrap(),
        gpu.module.symbol::<f32>("total").unwrap(),
    );
    for mode in [Mode::Fast, Mode::Exact] {
        settings.write(&gpu.stream, &Settings { gain: 10.0, mode }).unwrap();
        gpu.run("accumulate", (2.0_f32,)).unwrap();
    }
    assert_eq!(total.read(&gpu.stream).unwrap(), 22.0);
    assert_eq!(settings.read(&gpu.stream).unwrap(), Settings { gain: 10.0, mode: Mode::Exact });
    gpu.refused(gpu.module.symbol::<f64>("total"), &["symbol-size"]);
    gpu.refused(gpu.module.symbol::<[f32; 2]>("settings"), &["field-width"]);
}

#[test]
#[ignore = "needs a GPU"]
fn cubins_and_fatbins_are_checked_as_far_as_they_can_be() {
    let gpu = Gpu::real();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("device.ptx"), DEVICE).unwrap();
    let (major, minor) = gpu.context.compute_capability().unwrap();
    // nvcc drops the type comment, and puts PTX beside the fatbin's cubin.
    for (kind, evidence) in [("-cubin", Evidence::Sizes), ("-fatbin", Evidence::Plain)] {
        let arguments = [kind, &format!("-arch=sm_{major}{minor}"), "device.ptx", "-o", "binary"];
        run(Command::new("nvcc").args(arguments).current_dir(&folder)).unwrap();
        let binary = std::fs::read(folder.path().join("binary")).unwrap();
        let out = gpu.stream.alloc_zeros::<i32>(1).unwrap();

        let alone = Module::load(&gpu.context, &binary).unwrap();
        let narrow = alone.kernel("narrow").unwrap();
        assert_eq!(narrow.signature().evidence(), evidence);
        let refusal =
            gpu.refused(unsafe { narrow.launch(&gpu.stream, ONE, (&out,)) }, &["missing-argument"]);
        assert!(has_note(&refusal.0, "fields"));
        gpu.refused(
            unsafe { narrow.launch(&gpu.stream, ONE, (&out, 1_u8)) },
            &["argument-too-small"],
        );
        unsafe { narrow.launch(&gpu.stream, ONE, (&out, 9)) }.unwrap();
        assert_eq!(gpu.stream.clone_dtoh(&out).unwrap(), [9]);
        assert_eq!(alone.kernel("between<8>").unwrap().signature().evidence(), Evidence::Mangled);
        assert!(alone.kernel("narow").unwrap_err().to_string().contains("`narrow`"));
        let launch =
            |name, config| unsafe { alone.kernel(name).unwrap().launch(&gpu.stream, config, ()) };
        gpu.refused(launch("clustered", ONE), &["cluster-size"]);
        gpu.refused(launch("bounded", shape((1, 1, 1), (129, 1, 1))), &["block-over-bounds"]);
        assert_eq!(alone.symbol::<f32>("total").unwrap().read(&gpu.stream).unwrap(), 0.0);
        gpu.refused(alone.symbol::<f64>("total"), &["symbol-size"]);

        let narrow =
            Module::load_with_ptx(&gpu.context, &binary, DEVICE).unwrap().kernel("narrow").unwrap();
        gpu.refused(
            unsafe { narrow.launch(&gpu.stream, ONE, (&out, 1.0_f32)) },
            &["argument-kind"],
        );
        let stale = DEVICE.replace(".param .u32 narrow_param_1", ".param .u64 narrow_param_1");
        for (ptx, name) in [(stale.as_str(), "narrow"), (LIBRARY_PLAIN, "paired")] {
            let module = Module::load_with_ptx(&gpu.context, &binary, ptx).unwrap();
            assert!(matches!(module.kernel(name), Err(Error::Twin { .. })));
        }
        assert!(matches!(
            Module::load(&gpu.context, &binary[..binary.len() - 1]),
            Err(Error::Load { .. })
        ));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_file_loads_however_it_was_saved_or_says_why_not() {
    let gpu = Gpu::real();
    let saved = format!("\u{feff}{}\0", DEVICE.replace('\n', "\r\n"));
    let narrow = Module::load(&gpu.context, saved).unwrap().kernel("narrow").unwrap();
    assert_eq!(narrow.signature().evidence(), Evidence::Typed);
    let error =
        Module::load(&gpu.context, DEVICE.replacen("ret;", "retire;", 1)).unwrap_err().to_string();
    assert!(error.contains("retire") && error.contains("line"), "{error}");
    assert!(matches!(gpu.module.kernel("a\0b"), Err(Error::UnknownName { .. })));
    gpu.run("idle", ()).unwrap();
}
