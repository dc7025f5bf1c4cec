//! The dry run on what each compiler makes of the same kernels.

use device_repr::DryRun;
use device_repr_tests::dry_run::cases::assert_outcomes;
use device_repr_tests::dry_run::indexing::{Kernel, Tally};
use device_repr_tests::tools::Compiler;

const SOURCE: &str = include_str!("../../kernels/dry_run.cu");

fn architectures(compiler: Compiler) -> [u32; 2] {
    match compiler {
        Compiler::Nvcc | Compiler::Nvrtc | Compiler::NvrtcAt("NVRTC_12") => [80, 120],
        Compiler::NvrtcAt(_) | Compiler::Clang => [52, 90],
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn every_compiler_gives_every_outcome() {
    for compiler in Compiler::ALL {
        for sm in architectures(compiler) {
            println!("{compiler:?}, sm_{sm}");
            assert_outcomes(&compiler.expect(SOURCE, sm, &[]), true);
            println!("{compiler:?}, sm_{sm}, -G");
            assert_outcomes(&compiler.expect(SOURCE, sm, &["-G"]), false);
        }
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn random_indexing_kernels_give_no_false_alarm_from_any_compiler() {
    let (definitions, _) = SOURCE.split_once("// The kernels start here.").unwrap();
    let builds = [
        (Compiler::Nvcc, 80, &[][..]),
        (Compiler::Nvrtc, 120, &[]),
        (Compiler::Nvrtc, 80, &["-G"]),
        (Compiler::Clang, 80, &[]),
        (Compiler::Clang, 80, &["-G"]),
    ];
    for (build, (compiler, sm, flags)) in (0..).zip(builds) {
        let kernels: Vec<_> = (0..60).map(|seed| Kernel::new(1000 * build + seed)).collect();
        let source: String = kernels.iter().map(Kernel::cuda).collect();
        let ptx = compiler.expect(&format!("{definitions}{source}"), sm, flags);
        // The debug sections are most of the text, and would be read again for each kernel.
        let ptx = ptx.split(".section").next().unwrap();
        let mut tally = Tally::default();
        for kernel in &kernels {
            kernel.check(DryRun::new(ptx, &kernel.name).unwrap(), &mut tally);
        }
        println!("{compiler:?}, sm_{sm}, {flags:?}: {tally:?}");
        assert!(tally.exact >= 10 && tally.exact >= tally.buffers * 8 / 10, "{tally:?}");
    }
}
