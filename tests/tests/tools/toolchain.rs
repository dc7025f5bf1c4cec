//! Typed PTX in one call.

use std::fs;
use std::process::Command;
use std::sync::Mutex;

use cudarc::nvrtc::CompileOptions;
use device_repr::{Error, Evidence, Signatures, toolchain};
use device_repr_tests::cases::assert_verdicts;

use crate::CASES;

#[test]
#[ignore = "needs the CUDA compilers"]
fn nvrtc_keeps_the_options_and_shows_its_errors() {
    let options = ["-DMANGLED", "-lineinfo", "-dopt=on"].map(String::from).to_vec();
    let options = CompileOptions { options, arch: Some("sm_90"), ..CompileOptions::default() };
    let ptx = toolchain::nvrtc(&format!("\u{feff}{CASES}\0"), options).unwrap();
    assert!(ptx.contains(".target sm_90\n") && ptx.contains(".entry _Z"));
    assert_verdicts(&ptx, Evidence::Typed);
    for (source, cause) in [("int x = nonsense;", "\"nonsense\" is undefined"), ("a\0b", "NUL")] {
        assert!(
            toolchain::nvrtc(source, CompileOptions::default())
                .unwrap_err()
                .to_string()
                .contains(cause)
        );
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn nvcc_keeps_the_command_and_shows_its_errors() {
    let folder = tempfile::tempdir().unwrap();
    let hidden =
        "namespace { __global__ void unnamed(int) {} } void use() { unnamed<<<1, 1>>>(0); }";
    fs::write(folder.path().join("my cases.cu"), format!("{CASES}\n{hidden}")).unwrap();
    let mut nvcc = Command::new("nvcc");
    nvcc.args(["-ptx", "-o", "out.ptx", "-lineinfo", "-dopt", "on", "my cases.cu"]);
    let ptx =
        toolchain::nvcc(nvcc.env("NVCC_APPEND_FLAGS", "-arch=sm_89").current_dir(&folder)).unwrap();
    assert!(ptx.contains(".target sm_89\n"));
    assert_eq!(fs::read_to_string(folder.path().join("out.ptx")).unwrap(), ptx);
    assert_verdicts(&ptx, Evidence::Typed);
    assert!(
        toolchain::nvcc(nvcc.arg("-DBase=7")).unwrap_err().to_string().contains("my cases.cu(")
    );
}

#[test]
fn a_missing_nvcc_is_a_clear_error() {
    let error = toolchain::nvcc(&Command::new("no-such-nvcc")).unwrap_err();
    assert!(
        matches!(&error, Error::Compiler { problem, .. } if problem.contains("install the CUDA toolkit")),
        "{error}"
    );
}

#[test]
#[ignore = "needs NVRTC"]
fn deeply_nested_source_compiles_wherever_cudarc_compiles_it() {
    let chain: String = (1..1500).map(|n| format!(" else if (x == {n}) *y = {};", n * 7)).collect();
    let source = format!(
        "extern \"C\" __global__ void pick(int* y, int x) {{ if (x == 0) *y = 3;{chain} }}"
    );
    // The stack of a program's main thread.
    let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(move || {
        cudarc::nvrtc::compile_ptx(&source).unwrap();
        device_repr::toolchain::nvrtc(&source, Default::default()).unwrap()
    });
    let signatures = Signatures::from_ptx(thread.unwrap().join().unwrap()).unwrap();
    assert_eq!(signatures.kernel("pick").unwrap().evidence(), Evidence::Typed);
}

/// A test's thread has the small stack that those of a build script have.
#[test]
#[ignore = "needs NVRTC"]
fn structs_are_read_up_to_the_limit_on_nesting_and_left_untyped_beyond() {
    for (depth, evidence) in [(250, Evidence::Typed), (300, Evidence::Plain)] {
        let nested: String =
            (1..=depth).map(|n| format!("struct S{n} {{ S{} s; }};\n", n - 1)).collect();
        let source = format!(
            "struct S0 {{ int x; }};\n{nested}extern \"C\" __global__ void k(S{depth} s, int* y) {{ *y = *(int*)&s; }}"
        );
        let ptx = device_repr::toolchain::nvrtc(&source, Default::default()).unwrap();
        assert_eq!(Signatures::from_ptx(ptx).unwrap().kernel("k").unwrap().evidence(), evidence);
    }
}

#[test]
#[ignore = "needs nvcc"]
fn a_command_that_only_names_a_ptx_file_gives_ptx() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.cu"), "__global__ void k(int* out) { *out = 1; }").unwrap();
    let ptx =
        toolchain::nvcc(Command::new("nvcc").args(["k.cu", "-o", "k.ptx"]).current_dir(&folder))
            .unwrap();
    assert_eq!(Signatures::from_ptx(&ptx).unwrap().kernels()[0].evidence(), Evidence::Typed);
    assert_eq!(fs::read_to_string(folder.path().join("k.ptx")).unwrap(), ptx);
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_gives_types_to_code_that_only_assembles_when_optimised() {
    let dead_branch = r#"__device__ bool is_large() { return false; }
        extern "C" __global__ void k(int* y) {
            if (is_large()) { __shared__ int large[1 << 20]; large[*y] = 1; *y = large[y[1]]; }
        }"#;
    let simple = r#"extern "C" __global__ void k(int* y) { *y = 1; }"#;
    let cases: [(&str, Option<&str>, &[&str]); 5] = [
        (simple, None, &["-arch=sm_90", "-Xptxas=-O3"]),
        (simple, Some("sm_90a"), &["--ptxas-options=-O3"]),
        (dead_branch, Some("sm_90"), &[]),
        (dead_branch, None, &["--gpu-architecture=sm_90"]),
        (dead_branch, None, &["-arch", "sm_90", "-Xptxas", "-O3"]),
    ];
    for (source, arch, given) in cases {
        let options = given.iter().map(|option| option.to_string()).collect();
        let options = CompileOptions { options, arch, ..CompileOptions::default() };
        let theirs = cudarc::nvrtc::compile_ptx_with_opts(source, options.clone()).unwrap();
        let ours = toolchain::nvrtc(source, options).unwrap();
        assert!(ours.starts_with(&theirs.to_src()), "{given:?}");
        assert_eq!(evidence(&ours), Evidence::Typed, "{given:?}");
    }
}

fn evidence(ptx: &str) -> Evidence {
    Signatures::from_ptx(ptx).unwrap().kernels()[0].evidence()
}

/// Keeps every message of this test program.
struct Messages(Mutex<String>);

impl log::Log for Messages {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        self.0.lock().unwrap().push_str(&record.args().to_string());
    }

    fn flush(&self) {}
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn types_that_cannot_be_had_fail_no_build_and_are_reported() {
    static MESSAGES: Messages = Messages(Mutex::new(String::new()));
    log::set_logger(&MESSAGES).unwrap();
    log::set_max_level(log::LevelFilter::Warn);

    // This is past the limit on nesting.
    let nested: String = (1..300).map(|n| format!("typedef T{} T{n};\n", n - 1)).collect();
    let source = &format!(
        "typedef int T0;\n{nested}extern \"C\" __global__ void k(T299 x, int* y) {{ *y = x; }}"
    );
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.cu"), source).unwrap();
    let by_nvcc = toolchain::nvcc(Command::new("nvcc").args(["-ptx", "k.cu"]).current_dir(&folder));
    let by_nvrtc = toolchain::nvrtc(source, CompileOptions::default());
    for (ptx, product) in [(by_nvcc, "output"), (by_nvrtc, "PTX")] {
        assert_eq!(evidence(&ptx.unwrap()), Evidence::Plain);
        let warning = format!("the {product} is built without types");
        assert!(MESSAGES.0.lock().unwrap().contains(&warning), "{product}");
    }
}
