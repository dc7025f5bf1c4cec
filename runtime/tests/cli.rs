//! The command's output, streams and exit codes.

#[cfg(unix)]
mod command;
mod structs;

use std::process::Command;

const DEVICE_REPR: &str = env!("CARGO_BIN_EXE_device-repr");

/// The exit code, standard output and standard error.
fn outcome(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

/// The outcome of a run among the checked-in kernels.
fn run(arguments: &[&str]) -> (i32, String, String) {
    let mut command = Command::new(DEVICE_REPR);
    let kernels = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/kernels");
    outcome(command.args(arguments).current_dir(kernels))
}

#[test]
fn annotate_writes_what_show_reads() {
    let out = concat!(env!("CARGO_TARGET_TMPDIR"), "/library.ptx");
    assert_eq!(run(&["annotate", "library.plain.ptx", "library.debug.ptx", "-o", out]).0, 0);
    let expected = "\
kernel ns::reduce
  evidence: the kernel's debug types
  largest block: (256, 1, 1)
  1. unsigned int* y, 8 bytes, align 8
";
    assert_eq!(run(&["show", out, "reduce"]), (0, expected.to_owned(), String::new()));
    assert!(
        run(&["show", out])
            .1
            .contains("symbol Limits ns::limits, 8 bytes, align 4\n         0  float low")
    );
}

#[test]
fn show_says_why_a_kernel_has_no_safe_launch() {
    for (arguments, reason) in [
        (&["bindings/shapes.ptx", "sample<float>"][..], Some("tex")),
        (&["bindings/shapes.ptx", "sample<int>"], None),
        (&["binary/sm_90.cubin"], Some("does not hold the PTX")),
        (&["binary/typed.fatbin", "affine", "--arch", "sm_80"], Some("does not hold the PTX")),
        (&["binary/typed.fatbin", "affine", "--arch", "sm_90"], None),
    ] {
        let (code, stdout, _) = run(&[&["show"], arguments].concat());
        let said = stdout.split_once("it has no safe launch, since ").map(|(_, why)| why);
        assert_eq!((code, said.is_some()), (0, reason.is_some()), "{stdout}");
        assert!(said.zip(reason).is_none_or(|(said, reason)| said.contains(reason)), "{stdout}");
    }
}

#[test]
fn bindings_prints_the_module_and_warns_of_what_it_leaves_out() {
    let own_type = "Physics=crate::shared_types::Physics";
    let options = ["--include-from", ".", "--family", "offset", "--replace-type", own_type];
    let (code, stdout, stderr) =
        run(&[&["bindings", "bindings/shapes.ptx"], &options[..]].concat());
    assert_eq!((code, stderr.as_str()), (0, ""));
    assert!(stdout == include_str!("../../tests/kernels/bindings/shapes.rs"));

    let (code, stdout, stderr) = run(&["bindings", "binary/typed.fatbin"]);
    assert!(code == 0 && stdout.contains("pub unsafe fn affine("));
    assert!(stderr.starts_with("warning: ") && stderr.contains("is left out"), "{stderr}");
}

#[test]
fn lint_exits_with_1_only_if_it_finds_something() {
    let (code, stdout, _) = run(&["lint", "library.plain.ptx"]);
    assert!(code == 1 && stdout.contains("[warpid-read]"));
    assert_eq!(run(&["lint", "cases.plain.ptx"]).0, 0);
}

#[test]
fn errors_go_to_stderr_and_name_their_cause() {
    let cases: [(&[&str], &str); 8] = [
        (
            &["bindings", "cases.cu", "-o", "./cases.cu", "--", "--no-such-option"],
            "one of the inputs",
        ),
        (&["bindings", "absent.ptx"], "absent.ptx"),
        (&["bindings", "device.ptx", "--replace-type", "Scene"], "names no Rust type"),
        (&["show", "absent.ptx"], "absent.ptx"),
        (&["show", "cases.cu"], "cases.cu: the input is not PTX"),
        (&["show", "library.plain.ptx", "scale"], "ambiguous"),
        (&["annotate", "library.debug.ptx", "library.plain.ptx", "-o", "never.ptx"], "no types"),
        (&["doctor", "--device", "999"], "CUDA"),
    ];
    for (arguments, cause) in cases {
        let (code, _, stderr) = run(arguments);
        assert!(code == 2 && stderr.starts_with("error: ") && stderr.contains(cause), "{stderr}");
    }
}

fn dry_run(line: &str) -> (i32, String, String) {
    run(&["dry-run", "dry_run.ptx"].into_iter().chain(line.split(' ')).collect::<Vec<_>>())
}

#[test]
fn dry_run_prints_how_far_each_buffer_is_reached() {
    let expected = "\
launch of `scatter` accepted
  checked against: a dry run of the kernel's body
  not checked: any access to argument 1 (`out`), since the address depends on data, at dry_run.cu:115

argument 1, `out`, of length 40: what the launch needs depends on data
argument 2, `places`, of length 4000: the launch needs at least 128 bytes
";
    let printed = dry_run("scatter --grid 1 --block 32 out:40 in:4000");
    assert_eq!(printed, (0, expected.to_owned(), String::new()));
}

#[test]
fn dry_run_exits_with_1_for_any_finding() {
    let cases = [
        ("scale --grid 4 --block 256 out:3999 in:4000 2.5 1000", "[out-of-bounds]"),
        ("scale --grid 4 --block 256 out:4000 null -2 0x3e8", "[null-access]"),
        ("scale --grid 4 --block 256 in:4000 in:4000 _ 1000", "[write-through-shared-borrow]"),
        ("quads --grid 1,1 --block 32,1,1 out:128 in:512+4", "[misaligned-access]"),
        ("rotate --grid 1 --block 32 --shared 127 out:128", "[shared-memory-overrun]"),
        ("count --grid 3 --block 32 --cluster 2 out:0 -5", "[cluster-size]"),
    ];
    for (line, finding) in cases {
        let (code, stdout, _) = dry_run(line);
        assert!(code == 1 && stdout.contains(finding), "{line}\n{stdout}");
    }
}

#[test]
fn dry_run_names_the_argument_that_it_cannot_use() {
    let cases = [
        ("count out:4", "takes 2 arguments and was given 1"),
        ("count out:4k 1", "argument 1, `counters`: `out:4k` does not give a buffer's size"),
        ("count out:4 in:4", "argument 2, `n`: the parameter is not a pointer"),
        ("count out:4 2.5", "the parameter is an integer, and `2.5` is not"),
        ("count out:4 4294967296", "does not fit the parameter's 32 bits"),
        ("count out:4 many", "`many` is not an argument"),
        ("nested 7 0", "a struct of 40 bytes; write _ for it"),
        ("count --cluster 1,2,3,4 out:4 1", "one to three whole numbers"),
    ];
    for (line, cause) in cases {
        let (code, _, stderr) = dry_run(&format!("{line} --grid 1 --block 1"));
        assert!(code == 2 && stderr.contains(cause), "{line}\n{stderr}");
    }
}
