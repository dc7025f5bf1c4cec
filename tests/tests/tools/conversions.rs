//! The conversion kernels that ship with the library.

use std::process::Command;
use std::{env, fs};

use device_repr_tests::tools::{run, workspace};

/// The lines of `ptx` but `.version`, which `scripts/regenerate` lowers for older drivers.
fn lines(ptx: &str) -> Vec<&str> {
    ptx.lines().filter(|line| !line.starts_with(".version")).collect()
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn the_shipped_ptx_is_what_its_source_compiles_to() {
    let folder = workspace().join("runtime/src/cuda/copy");
    let mut nvrtc = Command::new("python3");
    nvrtc.arg(workspace().join("scripts/nvrtc.py"));
    nvrtc.arg(env::var("NVRTC_11").expect("`scripts/cuda-tools` sets NVRTC_11"));
    nvrtc.args(["convert.cu", "-arch=compute_52", "-std=c++17"]).current_dir(&folder);
    let compiled = run(&mut nvrtc).unwrap();
    let shipped = fs::read_to_string(folder.join("convert.ptx")).unwrap();
    assert!(lines(&compiled) == lines(&shipped), "convert.ptx is stale; run `scripts/regenerate`");
}
