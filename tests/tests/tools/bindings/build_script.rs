//! A project whose build script names its `.cu` files.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use device_repr_tests::tools::{Scratch, run};

pub const BUILD_DEPENDENCY: &str = r#"device-repr = { path = "../../../runtime", default-features = false, features = ["bindings"] }"#;

const BUILD_SCRIPT: &str = r#"fn main() -> device_repr::Result<()> {
    device_repr::Bindings::new().files(["src/scale.cu", "src/other.cu"])
        .nvcc_args(["--options-file", "options.txt"])
        .build("kernels")
}"#;

const HEADER: &str = "struct Gain { float factor; int shift; };";
const SCALE: &str = r#"#include <gain.h>
extern "C" __global__ void scale(float* y, Gain gain, int n) { y[n] *= gain.factor + gain.shift; }"#;
const OTHER: &str = r#"extern "C" __global__ void other(int* y) { *y = 1; }"#;

const PROGRAM: &str = "#![deny(warnings)]
use device_repr::cudarc::driver::LaunchConfig;
device_repr::include_bindings!(mod kernels);
fn main() -> device_repr::Result<()> {
    let context = device_repr::context(0)?;
    let (stream, kernels) = (context.default_stream(), kernels::Kernels::load(&context)?);
    let (mut y, config) = (stream.alloc_zeros::<f32>(1)?, LaunchConfig::for_num_elems(1));
    let gain = kernels::Gain { factor: 2.0, shift: 1 };
    unsafe { kernels.scale(&stream, config, kernels::ScaleArgs { y: &mut y, gain, n: 0 }) }
}";

fn project(name: &str) -> Scratch {
    let dependencies = format!("{}\n[build-dependencies]\n{BUILD_DEPENDENCY}", super::DEPENDENCY);
    let scratch = Scratch::with_dependencies(name, &dependencies);
    scratch.write("build.rs", BUILD_SCRIPT);
    scratch.write("options.txt", "-isystem src");
    scratch.write("src/main.rs", PROGRAM);
    scratch.write("src/gain.h", HEADER);
    scratch.write("src/scale.cu", SCALE);
    scratch.write("src/other.cu", OTHER);
    scratch
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn editing_a_kernel_fails_the_build_at_the_call() {
    let project = project("edited-kernel");
    project.cargo(&["check"]);
    let edits = [
        (
            "src/scale.cu",
            SCALE,
            "int n)",
            "int n, float bias)",
            "main.rs:9:",
            "missing field `bias`",
        ),
        ("src/gain.h", HEADER, "int shift", "float shift", "main.rs:8:", "expected `f32`"),
        ("src/scale.cu", SCALE, "n) { y[n]", "at) { y[at]", "main.rs:9:", "no field named `n`"),
        ("src/scale.cu", SCALE, "float* y", "double* y", "main.rs:9:", "`&mut` buffer of `f64`"),
    ];
    for (path, text, old, new, line, message) in edits {
        project.write(path, &text.replace(old, new));
        let errors = project.try_cargo(&["check"]).unwrap_err();
        assert!(errors.contains(line) && errors.contains(message), "{new}: {errors}");
        project.write(path, text);
    }
    project.cargo(&["check"]);

    project.write("build.rs", &BUILD_SCRIPT.replace("\"kernels\"", "\"renamed\""));
    let errors = project.try_cargo(&["check"]).unwrap_err();
    assert!(errors.contains("call `.build(\"kernels\")` there"), "{errors}");

    project.write("src/other.cu", "__global__ void other( {");
    let errors = project.try_cargo(&["check"]).unwrap_err();
    assert!(errors.contains("other.cu(1): error"), "{errors}");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn only_what_has_changed_is_compiled_again() {
    let project = project("unchanged-kernels");
    let (logger, log) = (project.0.join("logging-nvcc"), project.0.join("nvcc.log"));
    project.write("logging-nvcc", "#!/bin/sh\necho \"$@\" >>nvcc.log\nexec nvcc \"$@\"\n");
    fs::set_permissions(&logger, fs::Permissions::from_mode(0o755)).unwrap();
    let compiled = |architecture: &str| {
        project.write("nvcc.log", "");
        let mut cargo = project.command(&["check"]);
        run(cargo.env("DEVICE_REPR_NVCC", &logger).env("CUDA_COMPUTE_CAP", architecture)).unwrap();
        let log = fs::read_to_string(&log).unwrap();
        let builds = Vec::from_iter(log.lines().filter(|line| !line.contains("--dryrun")));
        let is_built = |name: &&str| builds.iter().any(|line| line.contains(name));
        Vec::from_iter(["scale.cu", "other.cu"].into_iter().filter(is_built))
    };

    compiled("8.6");
    assert_eq!(compiled("80"), ["scale.cu", "other.cu"]);
    assert!(fs::read_to_string(&log).unwrap().contains("-arch=sm_80"));
    project.write("src/other.cu", OTHER);
    assert_eq!(compiled("80"), [""; 0], "a file that is saved unchanged");
    project.write("src/gain.h", &format!("{HEADER} struct Unused;"));
    assert_eq!(compiled("80"), ["scale.cu"]);
    project.write("options.txt", "-isystem src\n-arch=sm_90");
    assert_eq!(compiled("80"), ["scale.cu", "other.cu"]);
    assert!(!fs::read_to_string(&log).unwrap().contains("-arch=sm_80"));
}
