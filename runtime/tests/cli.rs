//! The command's output, streams and exit codes.

use std::process::Command;

/// The exit code, standard output and standard error.
fn run(arguments: &[&str]) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_device-repr"));
    let output = command
        .args(arguments)
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/kernels"))
        .output()
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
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
fn lint_exits_with_1_only_if_it_finds_something() {
    let (code, stdout, _) = run(&["lint", "library.plain.ptx"]);
    assert!(code == 1 && stdout.contains("[warpid-read]"));
    assert_eq!(run(&["lint", "cases.plain.ptx"]).0, 0);
}

#[test]
fn errors_go_to_stderr_and_name_their_cause() {
    let cases: [(&[&str], &str); 5] = [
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
