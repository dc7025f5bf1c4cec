//! Taking the driver's place, or saying why not.

use std::process::Command;

use cudarc::driver::CudaContext;
use device_repr_simulator::{start, start_if_no_gpu};
use tempfile::TempDir;

use crate::{Device, alone};

const VARIABLE: &str = "DEVICE_REPR_SIMULATOR";

/// A folder with a driver that has `devices` devices, and nothing else.
#[cfg(target_os = "linux")]
fn other_driver(devices: i32) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let source = format!(
        "#[no_mangle] extern \"C\" fn cuInit(_: u32) -> u32 {{ 0 }}
         #[no_mangle] extern \"C\" fn cuDeviceGetCount(n: &mut i32) -> u32 {{ *n = {devices}; 0 }}"
    );
    std::fs::write(folder.path().join("cuda.rs"), source).unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args(["--crate-type=cdylib", "-Clink-arg=-Wl,-soname,libcuda.so.1", "cuda.rs"]);
    assert!(rustc.current_dir(&folder).status().unwrap().success());
    std::os::unix::fs::symlink("libcuda.so", folder.path().join("libcuda.so.1")).unwrap();
    folder
}

#[cfg(target_os = "linux")]
fn beside_a_driver(devices: i32, variable: &str, body: impl FnOnce()) {
    let driver = other_driver(devices);
    alone(&[("LD_LIBRARY_PATH", driver.path().to_str().unwrap()), (VARIABLE, variable)], body);
}

#[test]
#[cfg(target_os = "linux")]
fn it_takes_the_place_of_an_installed_driver() {
    beside_a_driver(7, "", || {
        let simulator = start().unwrap();
        assert!(simulator.is_simulated());
        Device::open().assert_works();
    });
}

#[test]
#[cfg(target_os = "linux")]
fn it_fails_once_another_driver_is_loaded() {
    beside_a_driver(7, "", || {
        assert_eq!(CudaContext::device_count(), Ok(7));
        let error = start().unwrap_err().to_string();
        assert!(error.contains("call `start` before") && error.contains(VARIABLE), "{error}");
        assert_eq!(CudaContext::device_count(), Ok(7));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn the_variable_sends_a_test_to_the_real_driver() {
    beside_a_driver(7, "0", || {
        let simulator = start().unwrap();
        assert!(!simulator.is_simulated() && simulator.take_faults().is_empty());
        assert!(simulator.allow("shared-race").is_ok() && simulator.allow("nothing").is_err());
        assert_eq!(CudaContext::device_count(), Ok(7));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_program_can_prefer_a_gpu() {
    beside_a_driver(7, "", || {
        assert!(!start_if_no_gpu().unwrap().is_simulated());
        assert_eq!(CudaContext::device_count(), Ok(7));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_driver_without_a_device_is_no_gpu() {
    beside_a_driver(0, "", || {
        let _simulator = start_if_no_gpu().unwrap();
        Device::open().assert_works();
    });
}

#[test]
fn it_starts_after_cudarc_has_found_no_driver() {
    alone(&[], || {
        if unsafe { cudarc::driver::sys::is_culib_present() } {
            return;
        }
        assert!(std::panic::catch_unwind(|| CudaContext::new(0).is_ok()).is_err());
        let _simulator = start().unwrap();
        Device::open().assert_works();
    });
}

#[test]
fn a_value_of_the_variable_that_means_nothing_is_an_error() {
    alone(&[(VARIABLE, "perhaps")], || {
        assert!(start().unwrap_err().to_string().contains("is \"perhaps\"; set it to 1"));
    });
}

#[test]
#[cfg(unix)]
fn it_leaves_no_file_behind() {
    let folder = TempDir::with_prefix("a folder é").unwrap();
    alone(&[("TMPDIR", folder.path().to_str().unwrap())], || drop(start().unwrap()));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
#[cfg(unix)]
fn a_temporary_folder_that_cannot_be_used_is_named() {
    alone(&[("TMPDIR", "/no/such/folder")], || {
        let error = start().unwrap_err().to_string();
        assert!(error.contains("/no/such/folder") && error.contains("set TMPDIR"), "{error}");
    });
}
