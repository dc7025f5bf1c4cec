//! Binaries fresh from nvcc, against the PTX of the same source.

use std::fs;
use std::process::Command;

use device_repr::{Evidence, LaunchBounds, Parameter, Signatures};
use device_repr_tests::tools::{Compiler, run};
use tempfile::TempDir;

const LIBRARY: &str = include_str!("../../kernels/library.cu");
const BOUNDS: &str = r#"
    extern "C" __global__ void __launch_bounds__(96) bounded(char, double) {}
    extern "C" __global__ void __cluster_dims__(2, 2, 1) clustered() {}
    extern "C" __global__ void __block_size__((64, 2, 1), (2, 1, 1)) sized() {}"#;

fn folder_with(source: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kernels.cu"), source).unwrap();
    folder
}

/// Runs `command`, whose last word is the file that it writes, and reads that.
fn build(folder: &TempDir, command: &str) -> Signatures {
    let words: Vec<_> = command.split(' ').collect();
    run(Command::new(words[0]).args(&words[1..]).current_dir(folder)).unwrap();
    Signatures::from_image(fs::read(folder.path().join(words[words.len() - 1])).unwrap()).unwrap()
}

fn outline(signatures: &Signatures) -> Vec<(String, Vec<usize>, LaunchBounds)> {
    let mut outline = Vec::new();
    for kernel in signatures.kernels() {
        let sizes = kernel.parameters().iter().map(Parameter::size).collect();
        outline.push((kernel.mangled_name().to_owned(), sizes, kernel.bounds()));
    }
    outline.sort_by(|a, b| a.0.cmp(&b.0));
    outline
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_cubin_has_the_sizes_and_bounds_of_its_ptx() {
    // One kernel of the library has too many bytes of parameters for the usual record.
    for (source, architectures) in [(LIBRARY, [90, 120]), (BOUNDS, [90, 100])] {
        for sm in architectures {
            let ptx = Compiler::Nvcc.expect(source, sm, &[]);
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("kernels.ptx"), &ptx).unwrap();
            let cubin =
                build(&folder, &format!("ptxas -arch=sm_{sm} kernels.ptx -o kernels.cubin"));
            assert_eq!(cubin.architectures(), [format!("sm_{sm}")]);
            assert_eq!(outline(&cubin), outline(&Signatures::from_ptx(ptx).unwrap()));
        }
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn objects_and_libraries_show_their_fatbins() {
    let folder = folder_with(BOUNDS);
    let expected = outline(&build(&folder, "nvcc -ptx -arch=sm_90 kernels.cu -o kernels.ptx"));
    for command in [
        "nvcc -c -arch=sm_90 -Xcompiler -fPIC kernels.cu -o kernels.o",
        "nvcc -lib kernels.o -o kernels.a",
        "cc -shared kernels.o -o kernels.so",
    ] {
        let signatures = build(&folder, command);
        assert_eq!(outline(&signatures), expected, "{command}");
        assert_eq!(signatures.kernel("bounded").unwrap().evidence(), Evidence::Plain);
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn real_debug_builds_for_two_architectures_agree() {
    let folder = folder_with(super::CASES);
    let command = "nvcc -w -G -fatbin -gencode=arch=compute_75,code=sm_75 \
                   -gencode=arch=compute_120,code=[sm_120,compute_120] kernels.cu -o out";
    let signatures = build(&folder, command);
    assert!(signatures.kernels().iter().all(|kernel| kernel.evidence() == Evidence::Typed));
    let reports =
        device_repr::lint(fs::read(folder.path().join("out")).unwrap(), &Default::default());
    let text = format!("{:?}", reports.unwrap());
    assert!(!text.contains("architectures-disagree"), "{text}");
}
