//! `toolchain::nvcc` writes what nvcc alone would, with types in it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use device_repr::{DevicePointer, Evidence, Signatures, toolchain};
use device_repr_tests::fatbin::{entries, fatbin};
use device_repr_tests::tools::run;
use object::{Object, ObjectSection};
use tempfile::TempDir;

const SOURCE: &str = r#"
struct Params { float dt; unsigned n; };
__device__ unsigned counter = 3;
__device__ float zeroed[4];
__constant__ Params defaults;
extern "C" __global__ void step(float* y, Params params) {
    y[counter++] = params.dt * defaults.dt + zeroed[params.n];
    printf("%u\n", params.n);
}
"#;

const TWO_ARCHITECTURES: &str =
    "-gencode arch=compute_90,code=[sm_90,compute_90] -gencode arch=compute_80,code=sm_80";

/// A folder with `source` in `k.cu`, and an empty folder `out`.
fn project(source: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.cu"), format!("#include <cstdio>\n{source}")).unwrap();
    fs::create_dir(folder.path().join("out")).unwrap();
    folder
}

fn nvcc(folder: &TempDir, arguments: &str) -> Command {
    let mut command = Command::new("nvcc");
    command.args(arguments.split_whitespace()).current_dir(folder);
    command
}

/// The files of a project, by their paths in it.
fn files(project: &TempDir) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for folder in ["", "out"] {
        for entry in fs::read_dir(project.path().join(folder)).unwrap() {
            let entry = entry.unwrap();
            if let Ok(bytes) = fs::read(entry.path()) {
                let path = Path::new(folder).join(entry.file_name());
                files.insert(path.display().to_string(), bytes);
            }
        }
    }
    files
}

fn evidence(image: impl AsRef<[u8]>, kernel: &str) -> Evidence {
    Signatures::from_image(image).unwrap().kernel(kernel).unwrap().evidence()
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn every_kind_of_command_writes_the_files_that_nvcc_does() {
    let cases = [
        ("-ptx k.cu -MD -MF out/k.d", "k.ptx"),
        ("--ptx --output-directory out k.cu -Xcicc -O3 --ptxas-options -lineinfo", "out/k.ptx"),
        ("-cubin -o k.bin k.cu --compiler-options -MD --keep-dir out", "k.bin"),
        ("-cubin k.cu --keep --keep-dir out", "k.cubin"),
        ("-dc k.cu -o out/k.o -MMD -lineinfo", "out/k.o"),
        (&format!("-fatbin k.cu --threads 2 {TWO_ARCHITECTURES}"), "k.fatbin"),
    ];
    for (arguments, product) in cases {
        let (theirs, ours) = (project(SOURCE), project(SOURCE));
        run(&mut nvcc(&theirs, arguments)).unwrap();
        let ptx = toolchain::nvcc(&nvcc(&ours, arguments)).unwrap();
        let (theirs, ours) = (files(&theirs), files(&ours));
        assert!(ours.keys().eq(theirs.keys()), "{arguments}: {:?}", ours.keys());
        assert_eq!(ours.get("out/k.d"), theirs.get("out/k.d"), "{arguments}");
        assert_eq!(evidence(&ours[product], "step"), Evidence::Typed, "{arguments}");
        assert_eq!(evidence(&ptx, "step"), Evidence::Typed, "{arguments}");
        assert!(!ptx.contains(".target sm_90"), "{arguments} did not give the oldest PTX");
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_command_that_names_no_output_writes_nothing() {
    for arguments in ["k.cu", "-ptx k.cu -o -", "-ptx k.cu -o /dev/null"] {
        let folder = project(SOURCE);
        let ptx = toolchain::nvcc(&nvcc(&folder, arguments)).unwrap();
        assert_eq!(evidence(ptx, "step"), Evidence::Typed, "{arguments}");
        assert!(files(&folder).keys().eq(["k.cu"]), "{arguments}");
    }
}

/// The machine code of each function in a cubin.
fn machine_code(cubin: &[u8]) -> BTreeMap<String, Vec<u8>> {
    let file = object::File::parse(cubin).unwrap();
    let code = file.sections().filter(|section| section.name().unwrap().starts_with(".text."));
    code.map(|section| (section.name().unwrap().into(), section.data().unwrap().into())).collect()
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn types_change_no_machine_code() {
    let library = include_str!("../../kernels/library.cu");
    let library =
        format!("{library} extern \"C\" __global__ void step(int* y) {{ *y = counter; }}");
    for (source, flags) in [
        (SOURCE, "-arch=sm_80"),
        (SOURCE, "-arch=sm_90 -rdc=true"),
        (SOURCE, "-arch=sm_120 -lineinfo"),
        (&library, "-arch=sm_90"),
    ] {
        let folder = project(source);
        run(&mut nvcc(&folder, &format!("-cubin {flags} k.cu -o plain"))).unwrap();
        toolchain::nvcc(&nvcc(&folder, &format!("-cubin {flags} k.cu -o typed"))).unwrap();
        let files = files(&folder);
        let code = machine_code(&files["typed"]);
        assert!(
            code.contains_key(".text.step") && code == machine_code(&files["plain"]),
            "{flags}"
        );
        assert_eq!(evidence(&files["typed"], "step"), Evidence::Typed, "{flags}");
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn typed_modules_link_together_even_where_their_types_are_the_same() {
    let folder = project(SOURCE);
    let instance = "template <class T> __global__ void fill(T* y) { *y = 1; }
        template __global__ void fill<short>(short*);";
    for name in ["a.cu", "b.cu"] {
        fs::write(folder.path().join(name), instance).unwrap();
    }
    toolchain::nvcc(&nvcc(&folder, "-dc -arch=sm_80 k.cu a.cu b.cu")).unwrap();
    let link = nvcc(&folder, "-dlink -cubin -arch=sm_80 k.o a.o b.o -o all.cubin");
    assert_eq!(toolchain::nvcc(&link).unwrap(), "");
    let linked = &files(&folder)["all.cubin"];
    assert_eq!([evidence(linked, "step"), evidence(linked, "fill")], [Evidence::Typed; 2]);
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn private_kernels_and_variables_keep_their_types_and_names() {
    // With nothing external in the file, its id is new in each run.
    let source = "
        static __device__ float add(float x) { return x + 1; }
        namespace ns { static __device__ float table[2]; }
        static __device__ int counter;
        template <float F(float)> static __global__ void map(float* y) { *y = F(ns::table[counter++]); }
        static __global__ void plain(float* y) { ns::table[0] = *y; }
        static void __attribute__((used)) launch() { map<add><<<1, 1>>>(0); plain<<<1, 1>>>(0); }";
    for flags in ["", "-rdc=true"] {
        let folder = project(source);
        let ptx = |more| run(&mut nvcc(&folder, &format!("-ptx k.cu -o - {flags} {more}")));
        let annotated = device_repr::annotate(ptx("").unwrap(), ptx("-G").unwrap()).unwrap();
        assert!(annotated.contains("_INTERNAL_"));
        let signatures = Signatures::from_ptx(annotated).unwrap();
        for name in ["map", "plain"] {
            assert_eq!(signatures.kernel(name).unwrap().evidence(), Evidence::Typed, "{name}");
        }
        for name in ["ns::table", "counter"] {
            assert_eq!(signatures.symbol(name).unwrap().evidence(), Evidence::Typed, "{name}");
        }
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn the_debug_macro_changes_no_type() {
    let source = r#"
        #ifdef __CUDACC_DEBUG__
        typedef int Element;
        #else
        typedef float Element;
        #endif
        extern "C" __global__ void k(Element* y) { *y = 1; }"#;
    let by_nvcc = toolchain::nvcc(&nvcc(&project(source), "-ptx k.cu")).unwrap();
    for ptx in [by_nvcc, toolchain::nvrtc(source, Default::default()).unwrap()] {
        let report =
            Signatures::from_ptx(ptx).unwrap().kernels()[0].check::<(DevicePointer<f32>,)>();
        assert!(report.evidence() == Evidence::Typed && report.findings().is_empty(), "{report}");
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_struct_that_is_only_pointed_to_has_members() {
    let source = r#"struct Unread { short first; }; extern "C" __global__ void k(Unread*) {}"#;
    let ptx = toolchain::nvcc(&nvcc(&project(source), "-ptx k.cu")).unwrap();
    assert!(Signatures::from_ptx(ptx).unwrap().kernels()[0].to_string().contains("short first"));
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn nvcc_gives_the_details_of_the_stored_file() {
    let comment = |ptx: &str| ptx[ptx.find("// device-repr:types").unwrap()..].to_owned();
    let folder = project(include_str!("../../kernels/details.cu"));
    let ptx = toolchain::nvcc(&nvcc(&folder, "-ptx k.cu")).unwrap();
    assert_eq!(comment(&ptx), comment(include_str!("../../kernels/formats/details-2.ptx")));
}

#[test]
fn a_missing_folder_is_not_taken_for_a_missing_toolkit() {
    let error = toolchain::nvcc(Command::new("nvcc").current_dir("no-such-folder")).unwrap_err();
    assert!(error.to_string().contains("`no-such-folder`, which is not a folder"), "{error}");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn each_variant_of_an_architecture_keeps_its_own_types() {
    let source = r#"
        #ifdef __CUDA_ARCH_FEAT_SM90_ALL
        struct Params { int specific; };
        #else
        struct Params { float plain; };
        #endif
        extern "C" __global__ void k(Params params, Params* out) { *out = params; }"#;
    let plain = "-gencode arch=compute_90,code=[sm_90,compute_90]";
    let specific = "-gencode arch=compute_90a,code=[sm_90a,compute_90a]";
    let shown = |image: &[u8]| Signatures::from_image(image).unwrap().kernels()[0].to_string();
    for both in [format!("{plain} {specific}"), format!("{specific} {plain}")] {
        let folder = project(source);
        let ptx = toolchain::nvcc(&nvcc(&folder, &format!("-fatbin k.cu {both}"))).unwrap();
        assert!(ptx.contains(".target sm_90\n") && shown(ptx.as_bytes()).contains("float plain"));

        let entries = entries(&files(&folder)["k.fatbin"]);
        assert_eq!(entries.len(), 4);
        for entry in entries {
            let image = fatbin([entry]);
            let signatures = Signatures::from_image(&image).unwrap();
            let is_specific = signatures.architectures()[0].starts_with("sm_90a");
            let field = if is_specific { "int specific" } else { "float plain" };
            assert!(shown(&image).contains(field), "{both}: {:?}", signatures.architectures());
        }
    }
}
