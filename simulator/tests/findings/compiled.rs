//! The kernels of `kernels.cu`, as compilers make them.

use std::path::Path;
use std::process::Command;

use super::check_all;
use crate::case::Case;

/// Each kernel, its blocks and threads, and its finding.
const KERNELS: [(&str, u32, u32, &str); 15] = [
    ("guard_off_by_one", 3, 128, "out-of-bounds"),
    ("missing_bias", 1, 32, "null-access"),
    ("cast_to_pairs", 1, 32, "misaligned-access"),
    ("halo", 1, 64, "shared-memory-overrun"),
    ("local_histogram", 1, 32, "local-overrun"),
    ("reverse", 1, 64, "shared-race"),
    ("warp_in_step", 2, 32, "shared-race"),
    ("histogram", 4, 64, "global-race"),
    ("last_block_sums", 4, 32, "global-race"),
    ("partial_tile", 1, 64, "uninitialised-read"),
    ("sum_in_short_warp", 1, 20, "uninitialised-read"),
    ("barrier_in_branch", 1, 64, "barrier-divergence"),
    ("flag_never_raised", 1, 64, "deadlock"),
    ("index_is_asserted", 1, 16, "failed-assert"),
    ("sum_without_start", 1, 32, "uninitialised-read"),
];

/// From nvcc, for sm_90, with `-lineinfo`.
const CHECKED_IN: &str = include_str!("kernels.ptx");

fn case(build: &str, ptx: &str, kernel: &'static str, is_mended: bool) -> Case {
    let &(_, blocks, threads, _) = KERNELS.iter().find(|entry| entry.0 == kernel).unwrap();
    let twin = if is_mended { ", mended" } else { "" };
    Case {
        kernel,
        grid: [blocks, 1, 1],
        block: [threads, 1, 1],
        input: (0..256).flat_map(|index: i32| (index % 16).to_le_bytes()).collect(),
        output_size: 256 * 4,
        parameters: vec![i32::from(is_mended).to_le_bytes().to_vec()],
        ..Case::new(format!("{kernel}{twin}, {build}"), ptx.to_owned())
    }
}

fn twins(build: &str, ptx: &str) -> Vec<(Case, Option<&'static str>)> {
    let both = |(kernel, _, _, finding)| {
        [(case(build, ptx, kernel, false), Some(finding)), (case(build, ptx, kernel, true), None)]
    };
    KERNELS.into_iter().flat_map(both).collect()
}

#[test]
fn each_mistake_is_found() {
    check_all(twins("checked in", CHECKED_IN));
}

#[test]
fn reports_read_as_they_did() {
    let faults =
        KERNELS.iter().flat_map(|entry| case("", CHECKED_IN, entry.0, false).simulate().faults);
    let reports: Vec<String> = faults.map(|fault| format!("{fault}\n")).collect();
    let (found, pinned) = (reports.join("\n"), include_str!("reports.txt"));
    assert!(found.lines().eq(pinned.lines()), "`reports.txt` does not hold these:\n{found}");
}

#[test]
#[ignore = "needs nvcc and clang"]
fn each_mistake_is_found_in_every_build() {
    let clang = "clang-19 -x cuda --cuda-device-only -nocudainc -nocudalib -S --cuda-gpu-arch=sm_80 \
                 --cuda-feature=+ptx78";
    let builds = [
        "nvcc -ptx -arch=sm_75".to_owned(),
        "nvcc -ptx -arch=sm_90 -G".to_owned(),
        "nvcc -ptx -arch=sm_120".to_owned(),
        "nvcc -ptx -arch=sm_120 -G".to_owned(),
        format!("{clang} -O2"),
        format!("{clang} -O0 -g"),
    ];
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/findings/kernels.cu");
    let compile = |build: &String| {
        let (program, flags) = build.split_once(' ').unwrap();
        let mut compiler = Command::new(program);
        let output =
            compiler.args(flags.split(' ')).arg(&source).args(["-o", "-"]).output().unwrap();
        assert!(output.status.success(), "{build}: {}", String::from_utf8_lossy(&output.stderr));
        twins(build, &String::from_utf8(output.stdout).unwrap())
    };
    check_all(builds.iter().flat_map(compile));
}
