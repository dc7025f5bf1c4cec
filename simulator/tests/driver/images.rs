//! What a module can be loaded from.

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUresult::*;
use cudarc::driver::{CudaContext, DriverError, PushKernelArg};
use cudarc::nvrtc::Ptx;
use device_repr_simulator::start;

use crate::{Device, FOUR_THREADS, PTX};

fn binary(name: &str) -> Ptx {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/kernels/binary");
    Ptx::from_binary(std::fs::read(format!("{folder}/{name}")).unwrap())
}

fn load(image: impl Into<Ptx>) -> Result<Device, DriverError> {
    let device = Device::open();
    Ok(Device { module: device.context.load_module(image.into())?, ..device })
}

#[test]
fn ptx_loads_however_it_was_saved() {
    let _simulator = start().unwrap();
    let saved = format!("\u{feff}{}", PTX.replace('\n', "\r\n"));
    let in_latin_1 = [b"// caf\xe9\n", PTX.as_bytes(), b"\0"].concat();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a café.ptx");
    std::fs::write(&file, &saved).unwrap();
    for image in [saved.into(), Ptx::from_binary(in_latin_1), Ptx::from_file(file)] {
        load(image).unwrap().assert_works();
    }
}

#[test]
fn a_fatbin_runs_its_ptx_however_that_is_compressed() {
    let _simulator = start().unwrap();
    for name in ["typed.fatbin", "zstd.fatbin", "lz4.fatbin"] {
        let Device { stream, module, .. } = load(binary(name)).unwrap();
        let (affine, mut y) = (module.load_function("affine"), stream.clone_htod(&[3.0_f32; 4]));
        let (affine, y) = (affine.unwrap(), y.as_mut().unwrap());
        let scale_and_shift = u64::from(2.0_f32.to_bits()) | u64::from(1.0_f32.to_bits()) << 32;
        let mut builder = stream.launch_builder(&affine);
        unsafe { builder.arg(&mut *y).arg(&scale_and_shift).arg(&4).launch(FOUR_THREADS) }.unwrap();
        assert_eq!(stream.clone_dtoh(y).unwrap(), [7.0; 4], "{name}");
    }
}

#[test]
fn an_image_that_cannot_run_says_why() {
    let _simulator = start().unwrap();
    for (image, code, reason) in [
        (binary("sm_90.cubin"), CUDA_ERROR_NO_BINARY_FOR_GPU, "only machine code"),
        (binary("lto.fatbin"), CUDA_ERROR_NO_BINARY_FOR_GPU, "only machine code"),
        (Ptx::from_binary(Vec::new()), CUDA_ERROR_INVALID_PTX, ""),
        (Ptx::from_file("absent.ptx"), CUDA_ERROR_FILE_NOT_FOUND, "absent.ptx cannot be read"),
        (PTX.replace('}', "").into(), CUDA_ERROR_INVALID_PTX, "line"),
    ] {
        let error = load(image).err().unwrap();
        assert!(error.0 == code && error.to_string().contains(reason), "{error}");
    }
}

#[test]
fn any_target_loads_until_a_test_chooses_a_device() {
    let simulator = start().unwrap();
    let loads = |target| load(PTX.replace("sm_80", target)).is_ok();
    let targets = ["sm_75", "sm_86", "sm_90a", "sm_100f", "sm_120"];
    assert_eq!(targets.map(loads), [true; 5]);

    simulator.set_compute_capability((8, 6)).unwrap();
    assert_eq!(targets.map(loads), [true, true, false, false, false]);
    let context = CudaContext::new(0).unwrap();
    assert_eq!(context.compute_capability(), Ok((8, 6)));
    assert_eq!(
        context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        Ok(99 << 10)
    );
    assert!(simulator.set_compute_capability((6, 1)).unwrap_err().to_string().contains("7.5, 8.0"));
}

#[test]
fn a_kernel_with_more_shared_arrays_than_a_device_takes_is_refused() {
    let _simulator = start().unwrap();
    for (target, bytes, fits) in [
        ("sm_80", 49_152_u64, true),
        // ptxas would refuse this, and an H200's driver takes it.
        ("sm_80", 80_000, true),
        ("sm_80", 280_000, false),
        ("sm_90a", 1 << 32, false),
    ] {
        let array = format!(".shared .b8 tile[{bytes}]; st.shared.u8 [tile], 1; ret;");
        let device = load(PTX.replace("sm_80", target).replacen("ret;", &array, 1)).unwrap();
        match device.run("count", 4) {
            Ok(_) => assert!(fits, "{bytes} bytes"),
            Err(error) => assert!(!fits && error.to_string().contains("shared arrays"), "{error}"),
        }
    }
}
