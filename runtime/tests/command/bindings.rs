//! What `device-repr bindings` compiles and includes.

use std::process::Command;
use std::{env, fs};

use super::stand_in::{project, script};
use crate::{DEVICE_REPR, outcome};

#[test]
fn two_files_of_one_name_are_not_included_as_one() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["a", "b"] {
        let ptx = format!(".version 8.0\n.target sm_80\n.entry {name}() {{}}\n");
        fs::create_dir(folder.path().join(name)).unwrap();
        fs::write(folder.path().join(name).join("k.ptx"), ptx).unwrap();
    }
    let mut command = Command::new(DEVICE_REPR);
    command.args(["bindings", "a/k.ptx", "b/k.ptx"]).current_dir(&folder);
    assert_eq!(outcome(&mut command).0, 0);
    let (code, _, stderr) = outcome(command.args(["--include-from", "a"]));
    assert!(code == 2 && stderr.contains("`a/k.ptx` and `b/k.ptx` have one name"), "{stderr}");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn only_a_build_for_this_machine_takes_the_architecture_of_its_gpu() {
    let folder = project();
    script(folder.path().join("bin/nvidia-smi"), "echo compute_cap; echo 8.9");
    let path = format!("{}/bin:{}", folder.path().display(), env::var("PATH").unwrap());
    let host = "x86_64-unknown-linux-gnu";
    let other = "aarch64-unknown-linux-gnu";
    for (target, named, chosen) in [(host, "", 89), (other, "", 75), (other, "87", 87)] {
        let mut command = Command::new(DEVICE_REPR);
        command.args(["bindings", "k.cu", "--", "-w", "-DVALUE=1"]).current_dir(&folder);
        // As cargo sets them for a build script.
        command.envs([("CARGO_CFG_TARGET_ARCH", ""), ("HOST", host), ("TARGET", target)]);
        let (_, module, stderr) =
            outcome(command.env("PATH", &path).env("CUDA_COMPUTE_CAP", named));
        assert!(module.contains(&format!(".target sm_{chosen}")), "{target}: {stderr}");
    }
}

#[test]
fn kernels_are_chosen_by_name_and_cudas_own_are_left_out() {
    let folder = tempfile::tempdir().unwrap();
    let cubs = "_ZN3cub17CUB_300001_SM_8006detail11EmptyKernelIvEEvv";
    let symbols = ["blurRows", "blur_y", "_Z4fillIfEvv", "_Z4fillIiEvv", "_ZN4cuda4mineEv", cubs];
    let entries = symbols.map(|symbol| format!(".entry {symbol}() {{ ret; }}\n")).concat();
    let ptx = format!(".version 8.0\n.target sm_80\n.global .f32 _ZN4cuda4gainE;\n{entries}");
    fs::write(folder.path().join("k.ptx"), ptx).unwrap();
    let run = |option: &str, values: &[&str]| {
        let options = values.iter().flat_map(|&value| [option, value]);
        outcome(
            Command::new(DEVICE_REPR)
                .args(["bindings", "k.ptx"])
                .args(options)
                .current_dir(&folder),
        )
    };
    let cases: [(&[&str], &str, &str); 6] = [
        (
            &[],
            "blur_rows blur_y fill_f32 fill_i32 mine",
            "1 of the 6 kernels, which come from CUDA's",
        ),
        (&["blur_*", "cuda::mine"], "blur_rows blur_y mine", "leave out 3 of the 6 kernels"),
        (&["::cuda::mine", "EmptyKernel<void>"], "mine empty_kernel_void", "leave out 4 of"),
        (&["blurRows", "fill<int>"], "blur_rows fill_i32", "leave out 4 of the 6 kernels"),
        (&["fill", "EmptyKernel"], "fill_f32 fill_i32 empty_kernel_void", "leave out 3 of the 6"),
        (&["*"], "blur_rows blur_y fill_f32 fill_i32 mine empty_kernel_void", "pub fn gain("),
    ];
    for (patterns, methods, said) in cases {
        let (code, module, stderr) = run("--kernel", patterns);
        assert_eq!((code, &*stderr), (0, ""), "{patterns:?}");
        let found =
            module.split("pub unsafe fn ").skip(1).map(|rest| rest.split('(').next().unwrap());
        assert_eq!(Vec::from_iter(found).join(" "), methods);
        assert!(module.contains(said) && module.contains("pub fn gain("), "{module}");
    }
    let errors = [
        ("--kernel", "blur_z*", "no kernel is called `blur_z*`; the nearest are `blur_y`"),
        ("--kernel", "*lur*", "only the first `*`"),
        ("--kernel", "fill<Real>", "no typedef or macro"),
        ("--instance", "fill<char>", "a file that is compiled already can get no more instances"),
    ];
    for (option, value, said) in errors {
        let (code, _, stderr) = run(option, &[value]);
        assert!(code == 2 && stderr.contains(said), "{stderr}");
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_choice_of_kernels_decides_which_types_and_templates_count() {
    let folder = tempfile::tempdir().unwrap();
    let source = "struct Kept { int a; }; struct Dropped { int b; };
        __global__ void keep(Kept) {} __global__ void drop(Dropped) {}
        template <class T> __global__ void keep_idle(T*) {}
        template <class T> __global__ void idle(T*) {}
        template <> __global__ void idle(char*);";
    fs::write(folder.path().join("k.cu"), source).unwrap();
    let run = |options: &str| {
        let mut command = Command::new(DEVICE_REPR);
        outcome(command.args(["bindings", "k.cu"]).args(options.split(' ')).current_dir(&folder))
    };
    let (_, module, stderr) = run("--kernel keep*");
    assert!(module.contains("pub struct Kept") && !module.contains("pub struct Dropped"));
    assert!(stderr.contains("`keep_idle` at `k.cu:3`") && stderr.lines().count() == 1, "{stderr}");
    assert!(stderr.contains(r#"`.instances(["keep_idle<T>"])`"#), "{stderr}");
    let errors = [
        ("--kernel idle<int>", "The template `idle` at `k.cu:4` has no instance"),
        ("--instance idle<char>", "add the file that defines it"),
        ("--kernel keep --instance idle<int>", "add \"idle\" to `kernels`"),
    ];
    for (options, said) in errors {
        let (code, _, stderr) = run(options);
        assert!(code == 2 && stderr.contains(said), "{stderr}");
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_warning_is_shown_once_for_all_files_architectures_and_instances() {
    let folder = tempfile::tempdir().unwrap();
    let header = "#warning old\ntemplate <class T> __device__ T f(T x) { return x / 0; }";
    fs::create_dir(folder.path().join("sub")).unwrap();
    fs::write(folder.path().join("h.h"), header).unwrap();
    for (path, header, name) in [("a.cu", "h.h", "a"), ("sub/b.cu", "../h.h", "b")] {
        let kernel = format!("__global__ void {name}(int* y) {{ int spare; *y = f(*y) + f(1l); }}");
        fs::write(folder.path().join(path), format!("#include \"{header}\"\n{kernel}")).unwrap();
    }
    let mut command = Command::new(DEVICE_REPR);
    command.args(["bindings", "a.cu", "sub/b.cu", "--"]).current_dir(&folder);
    command.args([80, 90].map(|sm| format!("-gencode=arch=compute_{sm},code=compute_{sm}")));
    let (code, _, stderr) = outcome(&mut command);
    assert_eq!((code, stderr.lines().count()), (0, 4), "{stderr}");
    for part in
        ["#warning old", "division by zero", "\"spare\"", "also at sub/b.cu(2)", "-diag-suppress"]
    {
        assert_eq!(stderr.matches(part).count(), 1, "{part}: {stderr}");
    }
    assert_eq!(stderr.matches("also at").count(), 1, "{stderr}");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn an_instance_is_made_wherever_and_however_it_can_be() {
    let folder = tempfile::tempdir().unwrap();
    let header = "template <int N> __global__ void __launch_bounds__(96) k(int* y) { *y = N; }
        extern template __global__ void k<1>(int*); extern template __global__ void k<2>(int*);";
    let first = "#include \"k.h\"\ntemplate __global__ void k<2>(int*); // WIDTH\n#define LAST 4";
    let second = "#include \"../k.h\"\n#define WIDTH 3\nconstexpr int LAST = 5;";
    fs::create_dir(folder.path().join("o'neil")).unwrap();
    for (path, text) in [("k.h", header), ("a.cu", first), ("o'neil/b.cu", second)] {
        fs::write(folder.path().join(path), text).unwrap();
    }
    let mut command = Command::new(DEVICE_REPR);
    command.args(["bindings", "a.cu", "o'neil/b.cu"]).current_dir(&folder);
    command.args(
        ["k<1>", "k<2>", "k<WIDTH>", "k<LAST>"].map(|instance| format!("--instance={instance}")),
    );
    let (code, module, stderr) = outcome(&mut command);
    assert_eq!((code, &*stderr), (0, ""));
    assert!((1..=4).all(|n| module.contains(&format!("pub unsafe fn k_{n}("))), "{module}");
    assert_eq!(module.matches(".maxntid 96").count(), 4, "{module}");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_union_of_alternatives_keeps_its_members_though_all_are_floats() {
    let folder = tempfile::tempdir().unwrap();
    let source = "struct Ball { float r; }; struct Cone { float r, h; }; struct Rect { float w, h; };
        struct Shapes {
            union { Ball ball; Cone cone; }; union { Cone tip; Rect rect; };
            union { float side; Rect sides; }; union { Rect size; Rect extent; float2 v; float a[2]; };
        };
        __global__ void k(Shapes shapes) {}";
    fs::write(folder.path().join("k.cu"), source).unwrap();
    let (_, module, stderr) =
        outcome(Command::new(DEVICE_REPR).args(["bindings", "k.cu"]).current_dir(&folder));
    for field in ["anonymous_ball", "anonymous_tip", "anonymous_side", "size"] {
        assert!(module.contains(&format!("pub {field}: ")), "{field}: {stderr}{module}");
    }
}

#[test]
fn on_docs_rs_a_missing_nvcc_points_to_the_recipe() {
    let folder = project();
    let mut command = Command::new(DEVICE_REPR);
    command.args(["bindings", "k.cu"]).current_dir(&folder).env("DEVICE_REPR_NVCC", "./absent");
    assert!(!outcome(command.env_remove("DOCS_RS")).2.contains("docs.rs"));
    let (code, _, stderr) = outcome(command.env("DOCS_RS", "1"));
    assert!(code == 2 && stderr.contains("\"On docs.rs\" in the documentation"), "{stderr}");
}
