//! Tests that need nvcc, NVRTC and clang, and no GPU:
//!
//!     eval "$(scripts/cuda-tools)"
//!     cargo test --test tools -- --ignored

mod any_build;
mod binaries;
mod bindings;
mod conversions;
mod dry_run;
mod headers;
mod manual;
mod random_types;
mod toolchain;
mod widened_loads;

use std::process::Command;

use device_repr::Evidence;
use device_repr_tests::cases::assert_verdicts;
use device_repr_tests::conventions;
use device_repr_tests::tools::{Compiler, run, workspace};

const CASES: &str = include_str!("../../kernels/cases.cu");

#[test]
#[ignore = "needs the CUDA compilers"]
fn every_compiler_gives_every_verdict() {
    for compiler in Compiler::ALL {
        let architectures = match compiler {
            Compiler::Nvcc | Compiler::Nvrtc => [75, 120],
            Compiler::NvrtcAt("NVRTC_12") => [52, 120],
            Compiler::NvrtcAt(_) | Compiler::Clang => [52, 90],
        };
        for sm in architectures {
            println!("{compiler:?}, sm_{sm}");
            assert_verdicts(&compiler.expect(CASES, sm, &[]), Evidence::Plain);
            assert_verdicts(&compiler.expect(CASES, sm, &["-DMANGLED"]), Evidence::Mangled);
            assert_verdicts(&compiler.expect(CASES, sm, &["-DMANGLED", "-G"]), Evidence::Typed);
            assert_verdicts(&compiler.typed(CASES, sm), Evidence::Typed);
        }
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn current_compilers_give_the_verdicts_on_conventions() {
    for compiler in Compiler::ALL {
        // Its debug types leave out an anonymous struct inside a union.
        if matches!(compiler, Compiler::NvrtcAt("NVRTC_11")) {
            continue;
        }
        println!("{compiler:?}");
        let ptx = compiler.typed(include_str!("../../kernels/conventions.cu"), 80);
        conventions::assert_verdicts(&ptx, Evidence::Typed);
        conventions::assert_strict_verdicts(&ptx, Evidence::Typed);
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn ptxas_takes_each_form_of_the_memory_table() {
    let (forms, folder) =
        (workspace().join("ptx/tests/ptx/accesses.ptx"), tempfile::tempdir().unwrap());
    run(Command::new("ptxas").arg("-arch=sm_100a").arg(forms).current_dir(&folder)).unwrap();
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn line_information_is_no_evidence_of_types() {
    assert_verdicts(&Compiler::Nvcc.expect(CASES, 80, &["-lineinfo"]), Evidence::Plain);
    assert_verdicts(&Compiler::Nvcc.expect(CASES, 80, &["-G", "-dopt=on"]), Evidence::Plain);
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_parameter_that_either_of_two_entries_could_describe_stays_plain() {
    let source = "struct A { float x[64]; }; struct B { int x[64]; };
        extern \"C\" __global__ void k(A unused, B used, int* out) { *out = used.x[*out]; }";
    let signatures = device_repr::Signatures::from_ptx(Compiler::Nvcc.typed(source, 80)).unwrap();
    let names: Vec<_> =
        signatures.kernels()[0].parameters().iter().map(|parameter| parameter.name()).collect();
    assert_eq!(names, [None, None, Some("out")]);
}
